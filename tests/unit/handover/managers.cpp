// Notes and planned handovers under the manager and the spread.

#include <atomic>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include <tenure/manager.hpp>
#include <tenure/manager/probes.hpp>
#include <tenure/spread.hpp>
#include <tenure/spread/memory_members.hpp>
#include <tenure/testing/fake_locks.hpp>

#include "unit/core/rig.hpp"

namespace {

using namespace std::chrono_literals;
using tenure::testing::fake_locks;
using tenure::testing::manual_clock;
using test_manager = tenure::manager<fake_locks, manual_clock>;

void idle_work(const tenure::term& term) { term.wait(); }

/// Lets time pass in small steps, since the managers' threads do not keep the clock waiting.
bool comes_about(const manual_clock& clock, const std::function<bool()>& condition) {
  return support::eventually([&] {
    clock.advance(50ms);
    return condition();
  });
}

tenure::election_status standing(const test_manager& of) { return of.health().leases.at(0).election; }

}  // namespace

TEST_CASE("a manager publishes its note on each Lease, and /leader shows it on a standby") {
  const manual_clock clock;
  const fake_locks locks;
  const auto note_on = [&](const std::string& name) {
    return tenure::note_of(locks.lease(name).peek().value_or(tenure::snapshot{}).value);
  };
  test_manager first{locks.peer(), {.lease = "one", .identity = "a", .on_event = {}, .note = "a's \"place\""}, clock};
  first.add("work", idle_work);
  first.start();
  REQUIRE(support::eventually([&] { return note_on("one") == "a's \"place\""; }));
  test_manager second{locks.peer(), {.lease = "one", .identity = "b", .on_event = {}}, clock};
  second.add("work", idle_work);
  second.start();
  REQUIRE(support::eventually([&] { return standing(second).leader == "a"; }));
  CHECK_THAT(tenure::answer_probe(second.health(), "/leader").body, support::contains(R"("note":"a's \"place\"")"));

  first.set_note("moved");
  const auto late = first.add("late", idle_work, {.lease = {.name = "two"}});
  CHECK(support::eventually([&] { return note_on("one") == "moved" && note_on("two") == "moved"; }));
  late.set_note("its own");
  CHECK(support::eventually([&] { return note_on("two") == "its own"; }));
  CHECK(note_on("one") == "moved");
  CHECK_THROWS_AS(first.set_note(std::string(4097, 'x')), tenure::settings_error);
}

TEST_CASE("a manager comes forward only while it is ready, and its work runs again in a later term") {
  const manual_clock clock;
  const fake_locks locks;
  rig::journal<std::string> said;
  rig::journal<tenure::ready_signal> signals;
  std::atomic<bool> is_willing = true;
  std::atomic<int> calls = 0;
  test_manager first{locks.peer(), {.lease = "one", .identity = "a", .on_event = {}}, clock};
  const auto group = first.add("work", [&](const tenure::term& term) {
    ++calls;
    term.wait();
  });
  first.start();
  REQUIRE(support::eventually([&] { return calls == 1; }));
  test_manager second{locks.peer(),
                      {.lease = "one",
                       .identity = "b",
                       .ready_timeout = tenure::unbounded,
                       .on_event = [&](const tenure::event& happened) { said.add(happened.message); },
                       .ready_to_lead = [&] { return is_willing.load(); }},
                      clock};
  const auto rival = second.add("work", idle_work);
  second.start();
  REQUIRE(support::eventually([&] { return standing(second).leader == "a"; }));

  const bool has_cold_cache = GENERATE(false, true);
  is_willing = has_cold_cache;
  const auto cache = [&](const tenure::term& term, const tenure::ready_signal& ready) {
    signals.add(ready);
    term.wait();
  };
  second.add("cache", cache, {.stage = tenure::stage::caches});
  if (!has_cold_cache) signals.await()();
  REQUIRE(group.hand_over({.wait = 24h}));
  said.await([](const std::string& line) { return line.starts_with("not ready to lead"); });
  CHECK(first.health().leading());

  is_willing = true;
  signals.await()();
  REQUIRE(comes_about(clock, [&] { return second.health().leading() && standing(first).leader == "b"; }));
  CHECK(first.health().ready());
  REQUIRE(rival.hand_over({.to = "a", .wait = 24h}));
  CHECK(comes_about(clock, [&] { return calls == 2; }));
}

TEST_CASE("a spread leaves a lease that was handed over where it is, until the hold ends") {
  const manual_clock clock;
  const tenure::memory_members members;
  const fake_locks locks;
  struct member {
    member(const std::string& identity, const tenure::memory_members& in, const fake_locks& on,
           const manual_clock& time)
        : spread{in, {.identity = identity, .on_event = {}, .handover_hold = 2min}, time},
          manager{on.peer(), {.identity = identity, .steering = spread.steering(), .on_event = {}}, time} {
      for (const char* name : {"one", "two"}) groups.push_back(manager.add(name, idle_work, {.lease = {.name = name}}));
      manager.start();
    }
    tenure::spread<tenure::memory_members, manual_clock> spread;
    test_manager manager;
    std::vector<tenure::runnable_group> groups;
  };
  const auto holders = [&] { return locks.lease("one").holder() + locks.lease("two").holder(); };
  const auto is_even = [&] { return holders() == "ab" || holders() == "ba"; };
  const member a{"a", members, locks, clock};
  const member b{"b", members, locks, clock};
  REQUIRE(comes_about(clock, is_even));

  // Both leases go to one replica, each by a handover, as when the other's node is drained.
  const auto move = [&](const member& from, std::size_t index, const std::string& to) {
    const auto store = locks.lease(index == 0 ? "one" : "two");
    REQUIRE(comes_about(clock, [&] { return from.groups[index].hand_over({.to = to, .wait = 24h}); }));
    REQUIRE(comes_about(clock, [&] { return store.holder() == to; }));
  };
  const std::size_t of_a = holders() == "ab" ? 0 : 1;
  move(a, of_a, "b");
  const auto moved_at = clock.now();
  const auto moved = locks.lease(of_a == 0 ? "one" : "two");
  const auto transitions = moved.peek()->value.transitions;

  // The spread may give the other lease back, which is then moved too.
  while (clock.now() < moved_at + 110s) {
    clock.advance(1s);
    if (is_even()) move(a, 1 - of_a, "b");
  }
  CHECK(moved.peek()->value.transitions == transitions);
  CHECK(comes_about(clock, [&] {
    clock.advance(1s);
    return is_even();
  }));
}
