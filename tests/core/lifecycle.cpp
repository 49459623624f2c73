// Starting, stopping, stepping down and being destroyed, in every state.

#include <future>
#include <list>
#include <memory>
#include <optional>
#include <thread>

#include "core/rig.hpp"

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

TEST_CASE("after a long outage the elector rejoins, but only once its work has ended") {
  const world w;
  replica a{w, "a", {.rejoin = true}};
  const auto first = a.lead();
  auto guard = first.hold();
  a.lock.fail();
  w.clock.advance(11s);
  a.lock.heal();
  w.clock.advance(2s);
  CHECK_FALSE(a.leads());

  a.lock.fail();
  guard.reset();
  a.await(event_kind::stopped_leading);
  w.clock.advance(30s);
  CHECK(a.elector.status().role == tenure::role::standby);
  CHECK(a.elector.status().fault);
  a.lock.heal();
  w.clock.advance(2s);
  CHECK(a.leads());
  CHECK(a.terms.await(2).token() > first.token());
  CHECK_FALSE(first.valid());
}

TEST_CASE("stepping down hands over, and the elector stays a candidate") {
  const world w;
  replica a{w, "a"};
  a.lead();
  SECTION("to a standby") {
    replica b{w, "b"};
    b.start();
    a.elector.step_down();
    b.terms.await();
    CHECK(b.stop().released);
    CHECK(a.leads());
  }
  SECTION("to nobody") {
    a.elector.step_down();
    a.await(event_kind::released);
    check_takes_over_after(a, 6s);
  }
}

TEST_CASE("a deferring standby leaves a released lease to others, but not an expired one") {
  const world w;
  replica a{w, "a"};
  replica b{w, "b"};
  a.lead();
  b.elector.set_deference(2s);
  b.start();
  SECTION("released") {
    a.stop();
    check_takes_over_after(b, 2s);
  }
  SECTION("expired") {
    a.lock.block();
    check_takes_over_after(b, 15s);
  }
}

TEST_CASE("a follower reports each leader and never writes") {
  const world w;
  journal<std::string> leaders;
  replica follower{w, "f", {.campaign = false, .on_new_leader = [&](const std::string& name) { leaders.add(name); }}};
  follower.start();
  for (const auto* name : {"a", "b"}) {
    replica leader{w, name};
    leader.lead();
    leader.stop();
  }
  w.clock.advance(1min);
  follower.stop();
  leaders.await(4);
  CHECK(leaders.all() == std::vector<std::string>{"a", "", "b", ""});
  CHECK(follower.lock.count(requests::writes) == 0);
}

TEST_CASE("a standby that cannot campaign says so once a minute, and does not hurry") {
  const world w;
  journal<tenure::failure> errors;
  replica a{w, "a", {.on_error = [&](const tenure::failure& f) { errors.add(f); }}};
  a.lock.fail(requests::writes, fake_lock::always, {tenure::errc::forbidden, "no create", false});
  a.start();
  w.clock.advance(90s);
  CHECK(a.elector.status().fault->code == tenure::errc::forbidden);
  CHECK(a.lock.count() < 200);
  a.stop();
  errors.await(2);
  CHECK(errors.all().size() == 2);
}

TEST_CASE("callbacks may stop, step down from and destroy their elector") {
  const world w;
  std::optional<replica> a;
  gate done;
  const auto start_with = [&](tenure::elector_options options) {
    a.emplace(w, "a", std::move(options));
    a->elector.start();
  };

  SECTION("stop") {
    start_with({.on_started_leading = [&](auto) { a->elector.request_stop(); }});
    CHECK(a->elector.join().released);
  }
  SECTION("step down") {
    start_with({.on_started_leading = [&](auto) { a->elector.step_down(); },
                .on_stopped_leading = [&] { a->elector.request_stop(); }});
    CHECK(a->elector.join().released);
  }
  SECTION("join is refused") {
    start_with({.on_started_leading = [&](auto) { a->elector.join(); }});
    CHECK_THROWS_AS(std::rethrow_exception(a->elector.join().error), std::logic_error);
  }
  SECTION("destroy") {
    gate started;
    start_with({.on_started_leading =
                    [&](auto) {
                      started.wait();
                      a.reset();
                      done.open();
                    },
                .on_event = nullptr});
    started.open();
    done.wait();
    CHECK(support::eventually([&] { return w.store.holder().empty(); }));
  }
}

TEST_CASE("an elector destroyed while leading stops its work and releases, and its term stays usable") {
  const world w;
  auto a = std::make_unique<replica>(w, "a");
  const auto term = a->lead();
  const auto lock = a->lock;
  SECTION("the lock answers") {}
  SECTION("the lock answers late") { lock.block(); }
  a.reset();
  CHECK(term.finishing());
  lock.heal();
  CHECK(support::eventually([&] { return w.store.holder().empty(); }));
  CHECK_FALSE(term.valid());
  CHECK_FALSE(term.sleep_for(1h));
  CHECK(term.time_left() == 0s);
}

TEST_CASE("an elector's callbacks are destroyed with it, by its destroyer") {
  const world w;
  journal<std::thread::id> destroyers;
  const auto capture = [&] {
    return
        [note = std::shared_ptr<void>{nullptr, [&](void*) { destroyers.add(std::this_thread::get_id()); }}](auto...) {};
  };
  auto a = std::make_unique<replica>(w, "a",
                                     tenure::elector_options{.on_stopped_leading = capture(), .on_overrun = capture()});
  a->elector.start({}, [kept = capture()](const tenure::term& term) { term.wait(); });
  a->terms.await();
  if (GENERATE(true, false)) a->lock.block();
  const auto lock = a->lock;
  a.reset();
  CHECK(destroyers.all() == std::vector(3, std::this_thread::get_id()));
  lock.heal();
}

TEST_CASE("a notification that destroys the elector still waits for the work") {
  const world w;
  std::optional<replica> a;
  journal<std::string> order;
  a.emplace(w, "a",
            tenure::elector_options{.on_stopped_leading = [&] { order.add("stopped"); },
                                    .on_error =
                                        [&](auto&) {
                                          order.await();
                                          a.reset();
                                          order.add("destroyed");
                                        }});
  a->lead();
  a->lock.fail(requests::writes, 1);
  w.clock.advance(2s);
  order.add("armed");
  order.await(3);
  CHECK(order.all() == std::vector<std::string>{"armed", "stopped", "destroyed"});
}

TEST_CASE("an elector is started once") {
  const world w;
  replica a{w, "a"};
  CHECK(a.elector.status().role == tenure::role::idle);
  CHECK_THROWS_AS(a.elector.join(), std::logic_error);
  a.start();
  CHECK_THROWS_AS(a.elector.start(), std::logic_error);
}

TEST_CASE("bad settings are refused by name, before any request") {
  const world w;
  const auto refuses = [&](const tenure::elector_options& options, const std::string& name) {
    CHECK_THROWS_WITH(tenure::elector(w.store, options, w.clock), support::contains(name));
  };
  refuses({.identity = "\xFF"}, "identity");
  refuses({.timings = {.lease_duration = 500ms}}, "lease duration (500ms)");
  refuses({.timings = {.retry_period = 9s}}, "retry period (9s)");
  refuses({.grace_period = 0s}, "grace period");
  refuses({.wall_clock_skew = -1s}, "wall clock skew");
  CHECK(w.store.count() == 0);
}

TEST_CASE("electors on one driver spread their renewals over the period") {
  const manual_clock clock;
  const tenure::driver shared{clock};
  std::vector<fake_lock> locks(100);
  std::list<tenure::elector<fake_lock, manual_clock>> electors;
  for (const auto& lock : locks)
    electors.emplace_back(lock, tenure::elector_options{.on_event = nullptr}, shared).start();
  const auto writes = [&] {
    std::size_t total = 0;
    for (const auto& lock : locks) total += lock.count(requests::writes);
    return total;
  };
  clock.advance(2s);
  for (int slice = 0; slice < 10; ++slice) {
    const auto before = writes();
    clock.advance(200ms);
    CHECK(writes() - before >= 8);
    CHECK(writes() - before <= 12);
  }
}

namespace {

struct stale_proof {
  static constexpr bool releases = true;
  std::optional<tenure::work_ended> kept;
  void conclude(tenure::held_lease& lease, tenure::work_ended proof) {
    if (kept) return lease.release(std::move(*kept));
    kept = std::move(proof);
  }
};

struct sticking_lock : fake_lock {
  std::shared_ptr<gate> entered = std::make_shared<gate>();
  std::shared_ptr<gate> unstuck = std::make_shared<gate>();
  void replace(const tenure::store_version& /*expected*/, const tenure::record& /*value*/, tenure::duration /*limit*/,
               const tenure::write_reply& /*reply*/) const {
    entered->open();
    unstuck->wait();
    throw std::runtime_error{"broken"};
  }
};

}  // namespace

TEST_CASE("another term's proof releases nothing") {
  const world w;
  basic_replica<stale_proof> a{w, "a"};
  a.lead();
  a.elector.step_down();
  a.await(event_kind::stopped_leading);
  CHECK(w.store.holder() == "a");
  w.clock.advance(21s);
  a.terms.await(2);
  CHECK_FALSE(a.stop().released);
  CHECK_THAT(a.await(event_kind::warning).message, support::contains("another term"));
  CHECK(w.store.holder() == "a");
}

TEST_CASE("stop_and_detach signals and returns at once, and let_expire writes nothing") {
  const world w;
  using detaching = basic_replica<tenure::let_expire, tenure::stop_and_detach>;
  CHECK_THROWS_WITH(detaching(w, "a", {.rejoin = true}), support::contains("rejoin"));
  detaching a{w, "a"};
  replica b{w, "b"};
  const auto term = a.lead();
  const auto guard = term.hold();
  b.start();
  CHECK(a.stop().exit_code() == 0);
  CHECK(term.lost_token().stop_requested());
  CHECK(a.lock.count(requests::writes) == 1);
  check_takes_over_after(b, 15s);
  w.clock.advance(1min);
  CHECK(w.clock.overruns().empty());
}

TEST_CASE("a lock that blocks the driver delays no loss, and shows as a stall") {
  const sticking_lock lock;
  journal<tenure::term> terms;
  tenure::elector elector{lock,
                          {.timings = {1h, 2s, 100ms},
                           .on_started_leading = [&](const tenure::term& term) { terms.add(term); },
                           .on_event = nullptr}};
  elector.start();
  const auto term = terms.await();
  lock.entered->wait();
  gate lost;
  const std::stop_callback on_lost{term.lost_token(), [&] { lost.open(); }};
  lost.wait();
  CHECK(support::eventually([&] { return elector.status().stalled; }));
  lock.unstuck->open();
  CHECK(elector.join().exit_code() == 75);
}
