// Stopping and releasing, in every state.

#include <future>
#include <thread>

#include "unit/core/rig.hpp"

using namespace rig;

TEST_CASE("a stop renews until the work has ended, and only then releases") {
  const world w;
  replica a{w, "a", {.grace_period = tenure::unbounded}};
  replica b{w, "b"};
  const auto term = a.lead();
  b.start();
  auto guard = term.hold();
  REQUIRE(guard);

  a.elector.request_stop();
  w.clock.advance(30s);
  CHECK(term.finish_token().stop_requested());
  CHECK_FALSE(term.hold());
  CHECK(term.valid());
  CHECK(a.elector.status().role == tenure::role::finishing);
  CHECK(w.store.holder() == "a");

  guard.reset();
  const auto outcome = a.elector.join();
  CHECK(outcome.exit_code() == 0);
  CHECK(outcome.released);
  CHECK(b.leads());
  CHECK_FALSE(term.valid());
  CHECK_FALSE(term.lost_token().stop_requested());
  CHECK(w.store.peek()->value.transitions == 1);
}

TEST_CASE("a loss while the work winds down is still a loss") {
  const world w;
  replica a{w, "a", {.rejoin = true}};
  const auto term = a.lead();
  auto guard = term.hold();
  a.elector.request_stop();
  a.lock.block();
  w.clock.advance(10s);
  CHECK(term.lost_token().stop_requested());
  guard.reset();
  CHECK(a.elector.join().exit_code() == 75);
}

TEST_CASE("work that outlasts the grace period overruns, and its lease is not released") {
  const world w;
  replica a{w, "a"};
  const auto guard = a.lead().hold("deaf");
  a.elector.request_stop();
  w.clock.advance(25s - 1ns);
  CHECK(w.clock.overruns().empty());
  w.clock.advance(1ns);
  REQUIRE(w.clock.overruns().size() == 1);
  CHECK_FALSE(w.clock.overruns()[0].after_loss);
  CHECK(w.store.holder() == "a");
}

TEST_CASE("run calls the work on its own thread, and returns as the work ends") {
  const world w;
  replica a{w, "a"};
  replica b{w, "b"};
  std::stop_source stop;
  const auto run = [&](const std::function<void(const tenure::term&)>& body) {
    auto outcome = a.elector.run(stop.get_token(), [&, caller = std::this_thread::get_id()](const tenure::term& term) {
      CHECK(std::this_thread::get_id() == caller);
      b.start();
      body(term);
    });
    CHECK(outcome.released);
    CHECK(b.leads());
    return outcome;
  };

  SECTION("by returning") {
    CHECK(run([](auto&) {}).reason == tenure::end_reason::work_done);
  }
  SECTION("by throwing") {
    const auto outcome = run([](auto&) { throw std::runtime_error{"disk full"}; });
    CHECK(outcome.exit_code() == 1);
    CHECK_THROWS_WITH(std::rethrow_exception(outcome.error), "disk full");
    CHECK(a.await(event_kind::work_failed).message == "disk full");
  }
  SECTION("by throwing after a stop") {
    const auto outcome = run([&](const tenure::term& term) {
      stop.request_stop();
      term.wait();
      throw std::runtime_error{"stopped"};
    });
    CHECK(outcome.exit_code() == 0);
    CHECK(a.events.all().back().kind == event_kind::ended);
    CHECK_THAT(a.await(event_kind::work_failed).message, support::contains("stopped"));
  }
}

TEST_CASE("sleep_for follows the elector's clock, and ends at finish") {
  const world w;
  replica a{w, "a"};
  const auto term = a.lead();
  auto nap = std::async(std::launch::async, [&] { return term.sleep_for(1h); });
  const auto began = w.clock.now();
  while (nap.wait_for(0s) != std::future_status::ready) w.clock.advance(10min);
  CHECK(nap.get());
  CHECK(w.clock.now() - began >= 1h);

  nap = std::async(std::launch::async, [&] { return term.sleep_for(std::chrono::hours::max()); });
  a.elector.request_stop();
  CHECK_FALSE(nap.get());
}

TEST_CASE("a stop with a renewal in flight still releases") {
  const world w;
  replica a{w, "a"};
  a.lead();
  SECTION("that was applied") { a.lock.lose_reply(); }
  SECTION("that arrives later") { a.lock.block(requests::writes, 1); }
  w.clock.advance(2s);
  CHECK(a.stop().released);
  a.lock.heal();
  CHECK(w.store.holder().empty());
  CHECK(w.store.peek()->value.mark->state == tenure::mark_state::released);
}

TEST_CASE("a stop during the acquiring write runs no work and leaves nothing held") {
  const world w;
  if (GENERATE(true, false)) w.store.overwrite({});
  replica a{w, "a"};
  SECTION("that was applied") { a.lock.delay_reply(); }
  SECTION("that arrives later") { a.lock.block(requests::writes, 1); }
  a.start();
  CHECK(a.stop().exit_code() == 0);
  a.lock.heal();
  CHECK(w.store.holder().empty());
  CHECK(a.terms.all().empty());
  replica b{w, "b"};
  b.lead();
}

TEST_CASE("a stopped standby writes nothing") {
  const world w;
  replica a{w, "a"};
  replica b{w, "b"};
  SECTION("stopped before it starts") {
    b.elector.request_stop();
    b.start();
  }
  SECTION("stopped while it waits") {
    a.lead();
    b.start();
  }
  CHECK(b.stop().exit_code() == 0);
  CHECK(b.lock.count(requests::writes) == 0);
}

TEST_CASE("a standby that is stopped just as the leader releases leaves nothing held") {
  for (int round = 0; round < 50; ++round) {
    const world w;
    replica a{w, "a"};
    replica b{w, "b"};
    a.lead();
    b.start();
    a.elector.request_stop();
    if (round % 2 == 0) a.events.await([](auto& e) { return e.kind == event_kind::stopped_leading; });
    b.stop();
    a.elector.join();
    REQUIRE(w.store.holder().empty());
  }
}

TEST_CASE("a release is bounded, and each start has exactly one stop") {
  const world w;
  journal<int> stops;
  replica a{w, "a", {.on_stopped_leading = [&] { stops.add(1); }}};
  a.lead();
  SECTION("it hangs") { a.lock.block(); }
  SECTION("it fails") { a.lock.fail(); }
  w.clock.advance(3s);
  a.elector.request_stop();
  a.await(event_kind::stopped_leading);
  w.clock.advance(4s);
  CHECK(a.elector.status().role == tenure::role::ended);
  CHECK_FALSE(a.elector.join().released);
  CHECK(stops.all().size() == 1);
}

TEST_CASE("a release never clears somebody else's record") {
  const world w;
  replica a{w, "a"};
  a.lead();
  const auto usurper = foreign(w, GENERATE("x", "a"), 14s);
  w.store.overwrite(usurper);
  CHECK_FALSE(a.stop().released);
  CHECK(w.store.peek()->value == usurper);
}

TEST_CASE("on_stopped_leading comes at finish, and the lease is held until it returns") {
  const world w;
  journal<std::string> holders;
  tenure::work_guard guard;
  replica a{w,
            "a",
            {.on_started_leading =
                 [&](const tenure::term& term) {
                   guard = term.hold();
                   holders.add("held");
                 },
             .on_stopped_leading =
                 [&] {
                   guard.reset();
                   w.clock.advance(20s);
                   holders.add(w.store.holder());
                 }}};
  a.lead();
  holders.await();
  CHECK(a.stop().released);
  CHECK(holders.await(2) == "a");
}
