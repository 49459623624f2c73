// Never two leaders, and no needless loss. The timings are 15 s, 10 s and 2 s unless a test says otherwise.

#include "unit/core/rig.hpp"

using namespace rig;

TEST_CASE("a leader whose requests fail or hang is lost at the renew deadline, before a rival starts") {
  const world w;
  replica a{w, "a"};
  replica b{w, "b"};
  const auto term = a.lead();
  b.start();
  SECTION("every request hangs") { a.lock.block(); }
  SECTION("reads work, and writes fail") { a.lock.fail(requests::writes); }
  SECTION("every write conflicts") { a.lock.conflict(fake_lock::always); }
  SECTION("the store asks for an hour's patience") {
    a.lock.fail(requests::all, fake_lock::always, {tenure::errc::throttled, "later", false, 1h});
  }

  w.clock.advance(10s - 1ns);
  CHECK(term.valid());
  CHECK_FALSE(term.finish_token().stop_requested());
  w.clock.advance(1ns);
  CHECK_FALSE(term.valid());
  CHECK(term.lost_token().stop_requested());
  CHECK(term.finish_token().stop_requested());
  CHECK(a.elector.join().exit_code() == 75);
  CHECK(a.lock.count() > 3);
  CHECK(a.lock.count() < 40);
  check_takes_over_after(b, 5s);
  CHECK(b.terms.await().token() > term.token());
}

TEST_CASE("a term counts from when its write was sent") {
  const world w;
  replica a{w, "a"};
  a.lock.delay_reply();
  a.start();
  w.clock.advance(1s);
  CHECK_FALSE(a.leads());
  a.lock.heal();
  const auto term = a.terms.await();
  CHECK(term.time_left() == 9s);

  a.lock.delay_reply();
  w.clock.advance(2s);
  a.lock.heal();
  w.clock.settle();
  CHECK(term.time_left() == 9s);
}

TEST_CASE("an acknowledgement that comes after the deadline revives nothing") {
  const world w;
  replica a{w, "a"};
  const auto term = a.lead();
  a.lock.delay_reply(fake_lock::always);
  w.clock.advance(10s);
  a.lock.heal();
  CHECK(a.elector.join().reason == tenure::end_reason::lost);
  CHECK_FALSE(term.valid());
}

TEST_CASE("a term that was seen invalid cannot be extended") {
  const manual_clock clock;
  tenure::detail::clocked_term state{clock, "x", tenure::fencing_token{1}, clock.now() + 1s,
                                     std::make_shared<tenure::detail::thread_pool>()};
  CHECK(state.extend(clock.now() + 2s));
  clock.advance(2s);
  CHECK_FALSE(state.valid());
  CHECK_FALSE(state.extend(clock.now() + 10s));
  CHECK_FALSE(state.valid());
}

TEST_CASE("a record that names us proves nothing") {
  const world w;
  w.store.overwrite(foreign(w, "a", 15s));
  replica a{w, "a"};
  replica b{w, "b"};
  a.lock.block(requests::writes);
  a.start();
  b.start();
  CHECK_THAT(a.await(event_kind::warning).message, support::contains("same identity"));
  check_takes_over_after(b, 15s);
  a.lock.heal();
  w.clock.advance(1min);
  CHECK(a.elector.status().terms == 0);
  CHECK(w.store.holder() == "b");
}

TEST_CASE("an acquisition whose reply was lost is written again, and that write is the token") {
  const world w;
  replica a{w, "a"};
  a.lock.lose_reply();
  a.start();
  const auto first = w.store.peek().value();
  CHECK(first.value.holder == "a");
  CHECK_FALSE(a.leads());
  w.clock.advance(3s);
  CHECK(a.terms.await().token() > first.version);
}

TEST_CASE("two electors with one identity exclude each other") {
  const world w;
  replica a{w, "same"};
  replica b{w, "same"};
  const auto term = a.lead();
  b.start();
  w.clock.advance(1min);
  CHECK(term.valid());
  CHECK(b.elector.status().terms == 0);
  CHECK_THAT(b.await(event_kind::warning).message, support::contains("same identity"));
  a.stop();
  CHECK(b.leads());
}

TEST_CASE("a standby waits by the record's duration, not by its own") {
  const world w;
  replica a{w, "a", {.timings = {30s, 20s, 10s}}};
  replica b{w, "b", {.timings = {5s, 3s, 1s}}};
  a.lead();
  b.start();
  w.clock.advance(2min);
  CHECK(b.elector.status().terms == 0);
  a.lock.block();
  SECTION("as it stands") {}
  SECTION("although an edit shortens it") {
    w.edit([](auto& r) { r.lease_duration = 1s; });
  }
  check_takes_over_after(b, 30s);
}

TEST_CASE("a record without a duration is waited out by our own, and an absurd one is reported") {
  const world w;
  replica b{w, "b"};
  SECTION("none") {
    w.store.overwrite(foreign(w, "x", 0s));
    b.start();
    check_takes_over_after(b, 15s);
  }
  SECTION("68 years") {
    w.store.overwrite(foreign(w, "x", 2147483647s));
    b.start();
    CHECK_THAT(b.await(event_kind::warning).message, support::contains("absurd"));
    w.clock.advance(1h);
    CHECK_FALSE(b.leads());
  }
}

TEST_CASE("wall clocks decide nothing") {
  const world w;
  replica a{w, "a"};
  replica b{w, "b"};
  const auto term = a.lead();
  b.start();
  for (const auto step : {1h, -2h, 1h}) {
    w.clock.step_wall_clock(step);
    for (int i = 0; i < 15; ++i) {
      const auto before = w.store.peek()->value.renew_time.value();
      w.clock.advance(2s);
      // client-go compares whole seconds.
      REQUIRE(floor<std::chrono::seconds>(*w.store.peek()->value.renew_time) > floor<std::chrono::seconds>(before));
    }
  }
  CHECK(term.valid());
  CHECK(b.elector.status().terms == 0);
  CHECK(w.clock.overruns().empty());
}

TEST_CASE("with a stated skew, a long-dead holder is not waited for again") {
  const world w;
  w.store.overwrite(foreign(w, "x", 15s));
  w.clock.advance(14s);
  replica b{w, "b", {.wall_clock_skew = 2s}};
  b.start();
  check_takes_over_after(b, 3s);
}

TEST_CASE("a fractional lease duration is published rounded up") {
  const world w;
  const auto [given, published] = GENERATE(std::pair{1500ms, 2s}, std::pair{2999ms, 3s}, std::pair{3001ms, 4s});
  replica a{w, "a", {.timings = tenure::scaled_timings(given)}};
  a.lead();
  CHECK(w.store.peek()->value.lease_duration == published);
}

TEST_CASE("a frozen leader's first look at its term finds it invalid") {
  const world w;
  replica a{w, "a"};
  replica b{w, "b"};
  const auto term = a.lead();
  b.start();
  w.clock.jump(30s);
  CHECK_FALSE(term.valid());
  CHECK(b.leads());
  CHECK(a.elector.join().exit_code() == 75);
  CHECK(w.store.holder() == "b");
}

TEST_CASE("work that outlasts a loss overruns before a rival may start, and is named") {
  const world w;
  replica a{w, "a"};
  const auto guard = a.lead().hold("the slow flush");
  a.lock.block();
  w.clock.advance(14100ms - 1ns);
  CHECK(w.clock.overruns().empty());
  w.clock.advance(1ns);
  REQUIRE(w.clock.overruns().size() == 1);
  CHECK(w.clock.overruns()[0].after_loss);
  CHECK_THAT(to_string(w.clock.overruns()[0]), support::contains("\"the slow flush\""));
}

TEST_CASE("the overrun deadline counts from the first send that carried the record's second") {
  const world w;
  replica a{w, "a", {.timings = {5s, 3s, 250ms}}};
  const auto term = a.lead();
  w.clock.advance(750ms);
  CHECK(term.time_left() == 3s);
  CHECK(term.time_to_overrun() == 4700ms - 750ms);
  w.clock.advance(250ms);
  CHECK(term.time_to_overrun() == 4700ms);
}

TEST_CASE("a record that somebody else changes ends the term, and standbys wait the holder out") {
  const world w;
  replica a{w, "a"};
  replica b{w, "b"};
  const auto term = a.lead();
  b.start();
  w.clock.advance(1s);
  SECTION("deleted") { w.store.erase(); }
  SECTION("cleared") {
    w.edit([](auto& r) { r.holder.clear(); });
  }
  SECTION("replaced by an empty one") { w.store.overwrite({}); }
  SECTION("given to the standby") {
    w.edit([](auto& r) { r.holder = "b"; });
  }
  SECTION("given to a stranger for a second") { w.store.overwrite(foreign(w, "x", 1s)); }

  w.clock.advance(1s);
  CHECK(term.lost());
  CHECK(a.elector.join().exit_code() == 75);
  check_takes_over_after(b, 14s);
  CHECK(b.terms.await().token() > term.token());
}

TEST_CASE("a newcomer tells a clearing from a release") {
  const world w;
  replica a{w, "a"};
  replica b{w, "b"};
  a.lead();
  a.lock.block();
  w.edit([](auto& r) { r.holder.clear(); });
  SECTION("a clearing is waited out") {
    b.start();
    check_takes_over_after(b, 15s);
  }
  SECTION("a later client-go holder's release is not, although the old mark is still there") {
    w.edit([](auto& r) { ++r.transitions; });
    b.start();
    CHECK(b.leads());
  }
}

TEST_CASE("a record deleted again and again never has two leaders, and gets one back") {
  const world w;
  replica a{w, "a", {.rejoin = true}};
  replica b{w, "b", {.rejoin = true}};
  a.lead();
  b.start();
  for (int i = 0; i < 12; ++i) {
    w.store.erase();
    w.clock.advance(3s);
    REQUIRE_FALSE(a.leads());
    REQUIRE_FALSE(b.leads());
  }
  a.await(event_kind::stopped_leading);
  w.clock.advance(30s);
  CHECK(a.leads() != b.leads());
}

TEST_CASE("no single fault ends a term") {
  const world w;
  replica a{w, "a"};
  const auto term = a.lead();
  SECTION("a request stalls") { a.lock.block(requests::all, 1); }
  SECTION("a request fails") { a.lock.fail(requests::all, 1); }
  SECTION("a reply is garbage") { a.lock.fail(requests::all, 1, {tenure::errc::corrupt, "an HTML page"}); }
  SECTION("the store asks for a minute") { a.lock.fail(requests::all, 1, {tenure::errc::throttled, "", false, 1min}); }
  SECTION("a renewal commits and its reply is lost") { a.lock.lose_reply(); }
  SECTION("a write conflicts") { a.lock.conflict(); }
  SECTION("somebody edits the metadata") {
    w.edit([](auto&) {});
  }
  SECTION("somebody removes the mark") {
    w.edit([](auto& r) { r.mark.reset(); });
  }
  w.clock.advance(1min);
  CHECK(term.valid());
  CHECK(w.store.peek()->value.mark.has_value());
  CHECK_FALSE(a.elector.status().fault);
}

TEST_CASE("a term outlives any outage that its timings say it will") {
  const auto timings = GENERATE(tenure::presets::standard, tenure::presets::tolerant, tenure::presets::single_node);
  const bool hangs = GENERATE(true, false);
  const world w;
  replica a{w, "a", {.timings = timings}};
  const auto term = a.lead();
  w.clock.advance(timings.retry_period - 1ms);
  hangs ? a.lock.lose_reply(fake_lock::always) : a.lock.fail();
  w.clock.advance(tolerances_of(timings).api_outage);
  a.lock.heal();
  w.clock.advance(timings.lease_duration);
  CHECK(term.valid());
  CHECK(tolerances_of(tenure::presets::tolerant).api_outage > 60s);
}

TEST_CASE("failover does not depend on the watch") {
  const world w;
  replica a{w, "a"};
  replica b{w, "b"};
  a.lead();
  b.start();
  tenure::duration notice = 2400ms;
  SECTION("it ends once") {
    b.lock.fail_watches({tenure::errc::unavailable, "410 Gone"});
    b.lock.heal();
  }
  SECTION("it is forbidden") { b.lock.fail_watches(); }
  SECTION("it is silent") {
    b.lock.silence_watches();
    notice = 7500ms;
  }
  w.clock.advance(1min);
  CHECK(b.elector.status().terms == 0);
  CHECK(b.lock.count() < 40);
  CHECK(a.stop().released);
  w.clock.advance(notice);
  CHECK(b.leads());
}

TEST_CASE("a leader and two standbys make 32 requests a minute") {
  const world w;
  replica a{w, "a"};
  replica b{w, "b"};
  replica c{w, "c"};
  a.lead();
  b.start();
  c.start();
  const auto total = [&] { return a.lock.count() + b.lock.count() + c.lock.count(); };
  const auto before = total();
  w.clock.advance(10min);
  CHECK(total() - before == 320);
  CHECK(a.elector.status().renewals == 300);
}

TEST_CASE("blocked callbacks delay no renewal, no deadline and no signal") {
  const world w;
  gate unblocked;
  const auto block = [&](const auto&...) { unblocked.wait(); };
  replica a{w, "a", {.on_started_leading = block, .on_new_leader = block, .on_error = block, .on_event = block}};
  const auto term = a.lead();
  const std::stop_callback on_finish{term.finish_token(), block};
  const std::stop_callback on_lost{term.lost_token(), block};
  a.elector.request_stop();
  w.clock.advance(10s);
  CHECK(term.finish_token().stop_requested());
  CHECK(a.elector.status().renewals == 5);
  a.lock.fail();
  w.clock.advance(10s);
  CHECK(term.lost_token().stop_requested());
  w.clock.advance(5s);
  CHECK(w.clock.overruns().size() == 1);
  unblocked.open();
}

TEST_CASE("work that sees its term revoked before the driver does, and returns, leaves a rejoining elector running") {
  const world w;
  tenure::elector elector{w.store.peer(), {.rejoin = true, .on_event = {}}, w.clock};
  journal<tenure::term> terms;
  elector.start({}, [&](const tenure::term& term) {
    const bool is_first = terms.all().empty();
    if (is_first) tenure::detail::access::state(term)->invalidate();
    terms.add(term);
    if (!is_first) term.wait();
  });
  const auto first = terms.await();
  REQUIRE(support::eventually([&] { return !tenure::detail::access::state(first)->has_work(); }));
  REQUIRE(support::eventually([&] {
    w.clock.advance(1s);
    return terms.all().size() > 1 || elector.status().role == tenure::role::ended;
  }));
  CHECK(terms.all().size() == 2);
  elector.request_stop();
  elector.join();
}
