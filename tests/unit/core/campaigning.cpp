// Starting, rejoining, stepping down and following.

#include <list>

#include "unit/core/rig.hpp"

using namespace rig;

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

TEST_CASE("a read that overtakes a sound watch does not delay the next handover") {
  const world w;
  replica a{w, "a"};
  replica b{w, "b"};
  a.lead();
  b.start();
  w.clock.advance(57s);
  b.lock.silence_watches();
  const auto reads = b.lock.count(requests::reads);
  w.clock.advance(3s);
  REQUIRE(b.lock.count(requests::reads) == reads + 1);
  b.lock.heal();
  a.stop();
  CHECK(b.leads());
}

TEST_CASE("a watch that is overtaken before it has lived for L is replaced only after a pause") {
  const tenure::instant opened{};
  tenure::detail::jitter random{1};
  tenure::detail::watch_state watch{true};
  watch.open();
  watch.hear(opened);
  const auto now = opened + 15s - 1ns;
  watch.overtake(now, 15s, random);
  CHECK(watch.open_at() >= now + 50ms);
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
