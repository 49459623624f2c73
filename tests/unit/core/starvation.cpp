// Whole lives of an elector and of a manager, in which the first, second, third... request for a thread, a descriptor
// or memory fails. Their lease lasts an hour, so nothing here is a timeout.

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <thread>

#include <tenure/lock/detail/await.hpp>
#include <tenure/lock/file_lock.hpp>

#include "support/scratch.hpp"
#include "support/shortage.hpp"
#include "unit/core/remote_lock.hpp"
#include "unit/manager/bench.hpp"

namespace starvation {

using namespace std::chrono_literals;
using rig::fake_lock;
using shortage::acting_as;
using shortage::for_good;
using shortage::remote_lock;
using shortage::resource;
using support::contains;
using support::eventually;

constexpr tenure::timings quick{1h, 50min, 5ms};

struct remote_store {
  fake_lock record;
  [[nodiscard]] remote_lock lease(const std::string& /*space*/, const std::string& /*name*/) const { return {record}; }
};

struct local_store {
  std::shared_ptr<support::scratch> folder = std::make_shared<support::scratch>();
  [[nodiscard]] tenure::file_lock lease(const std::string& /*space*/, const std::string& /*name*/) const {
    const acting_as constructor{false};
    return tenure::file_lock{*folder / "lock"};
  }
};

/// What a replica's own code sees. It allocates nothing.
struct observations {
  std::atomic<int> working{0};
  std::atomic<int> begun{0};
  std::atomic<int> starts_less_stops{0};
  std::atomic<bool> complained{false};
  std::atomic<bool> rival_works{false};
  std::atomic<bool> overlapped{false};

  /// It ends only through a stop callback, which needs a worker.
  auto work() {
    return [this](const tenure::term& term) {
      ++working;
      ++begun;
      if (rival_works) overlapped = true;
      std::atomic<bool> told{false};
      {
        const std::stop_callback on_finish{term.finish_token(), [&told] {
                                             told = true;
                                             told.notify_one();
                                           }};
        told.wait(false);
      }
      --working;
    };
  }

  auto observer() {
    return [this](const tenure::event& happened) {
      using enum tenure::event_kind;
      if (happened.kind == warning || happened.kind == error || happened.kind == work_failed) complained = true;
    };
  }
};

template <class Store>
struct lone_elector {
  lone_elector(const Store& store, observations& saw)
      : seen{saw},
        elector{store.lease({}, {}),
                {.identity = "a",
                 .timings = quick,
                 .on_started_leading = [&saw](const tenure::term&) { ++saw.starts_less_stops; },
                 .on_stopped_leading = [&saw] { --saw.starts_less_stops; },
                 .on_event = saw.observer()}} {}

  void start() {
    try {
      elector.start({}, seen.work());
    } catch (const std::system_error&) {
      CHECK(elector.join().reason == tenure::end_reason::work_failed);
    }
  }
  void step_down() { elector.step_down(); }
  [[nodiscard]] tenure::election_status status() const { return elector.status(); }
  int stop() {
    elector.request_stop();
    return elector.join().exit_code();
  }

  static constexpr int runnables = 1;
  observations& seen;
  tenure::elector<decltype(std::declval<Store>().lease({}, {}))> elector;
};

template <class Store>
struct whole_manager {
  whole_manager(const Store& store, observations& seen)
      : manager{store, {.lease = "main", .identity = "a", .timings = quick, .on_event = seen.observer()}} {
    manager.add("cache", [](const tenure::term& term) { term.wait(); }, {tenure::stage::caches});
    manager.add("first", seen.work());
    group = manager.add("second", seen.work());
  }

  void start() { manager.start(); }
  void step_down() const { group.step_down(); }
  [[nodiscard]] tenure::election_status status() const { return manager.health().leases.at(0).election; }
  int stop() {
    manager.request_stop();
    return manager.join().exit_code();
  }

  static constexpr int runnables = 2;
  tenure::manager<Store> manager;
  tenure::runnable_group group;
};

/// A start as a standby, a takeover, a step-down, and then a stop or a loss.
template <template <class> class Replica, class Store>
void live(resource what, std::size_t nth, std::size_t count, bool ends_in_loss) {
  CAPTURE(nth, count, ends_in_loss);
  const Store store;
  auto admin = store.lease({}, {});
  const auto stored = [&] { return std::get<tenure::snapshot>(tenure::detail::await_read(admin, support::patience)); };
  observations seen;
  tenure::elector rival{store.lease({}, {}),
                        {.identity = "b",
                         .timings = quick,
                         .on_started_leading = [&](const tenure::term&) { seen.rival_works = true; },
                         .on_stopped_leading = [&] { seen.rival_works = false; },
                         .on_event = nullptr}};
  rival.start();
  REQUIRE(eventually([&] { return seen.rival_works.load(); }));

  Replica<Store> replica{store, seen};
  const shortage::plan starved{what, nth, count};
  const auto as_replica = [](const auto& call) {
    const acting_as under_test{true};
    return call();
  };
  // A shortage that passes must end in work, unless it ended the election. One that stays must be told of.
  const auto gave_up = [&] {
    const auto status = replica.status();
    if (!seen.complained) return false;
    if (status.role == tenure::role::ended) return count == for_good || what == resource::memory;
    return count == for_good && (status.fault || stored().value.holder != "a");
  };
  const auto works_in_term = [&](int begun_before) {
    const auto works = [&] { return seen.begun > begun_before && seen.working == Replica<Store>::runnables; };
    REQUIRE(eventually([&] { return works() || gave_up(); }));
    return works();
  };

  as_replica([&] { replica.start(); });
  rival.request_stop();
  REQUIRE(rival.join().released);
  bool works = works_in_term(0);
  if (works) {
    const int begun = seen.begun;
    as_replica([&] { replica.step_down(); });
    works = works_in_term(begun);
  }
  const bool loses = works && ends_in_loss;
  if (loses) {
    REQUIRE(eventually([&] {
      const tenure::record usurper{.holder = "x", .lease_duration = 1h};
      return std::holds_alternative<tenure::written>(
          tenure::detail::await_replace(admin, stored().version, usurper, support::patience));
    }));
    REQUIRE(eventually([&] { return seen.working == 0 || gave_up(); }));
  }
  const int code = as_replica([&] { return replica.stop(); });

  CHECK(seen.working == 0);
  CHECK(seen.starts_less_stops == 0);
  CHECK_FALSE(seen.overlapped);
  if (what == resource::threads || !seen.complained) CHECK(stored().value.holder != "a");
  if (!seen.complained) CHECK(code == (loses ? 75 : 0));
}

/// Goes on until a life no longer reaches the request that is to fail. Long sweeps take larger steps as they go.
template <template <class> class Replica, class Store>
void sweep(resource what, std::size_t count, std::size_t least_requests) {
  std::size_t nth = 1;
  for (bool reached = true; reached; nth += 1 + (nth / 32)) {
    // Early requests are the same in both endings.
    const bool both = what == resource::threads;
    reached = false;
    for (const bool ends_in_loss : {false, true}) {
      if (!both && ends_in_loss != (nth % 2 == 0)) continue;
      live<Replica, Store>(what, nth, count, ends_in_loss);
      reached = reached || shortage::refusals() > 0;
    }
  }
  CHECK(nth > least_requests);
}

TEST_CASE("a thread that outlives its shortage takes no part in the next") {
  rig::gate next_begun;
  std::thread straggler;
  {
    const shortage::plan earlier{resource::threads, 2, for_good};
    const acting_as under_test{true};
    straggler = std::thread{[&] {
      next_begun.wait();
      std::thread{[] {}}.join();
    }};
  }
  const shortage::plan next{resource::threads, 2, for_good};
  next_begun.open();
  straggler.join();

  const acting_as under_test{true};
  CHECK_NOTHROW(std::thread{[] {}}.join());
  CHECK_THROWS_AS(std::thread{[] {}}.join(), std::system_error);
}

TEST_CASE("an elector short of threads works or releases") {
  sweep<lone_elector, remote_store>(resource::threads, GENERATE(std::size_t{1}, for_good), 4);
}

TEST_CASE("a manager short of threads works or releases") {
  sweep<whole_manager, remote_store>(resource::threads, GENERATE(std::size_t{1}, for_good), 7);
}

TEST_CASE("an elector short of descriptors works or says why not") {
  sweep<lone_elector, local_store>(resource::descriptors, GENERATE(std::size_t{1}, for_good), 15);
}

TEST_CASE("a manager short of descriptors works or says why not") {
  sweep<whole_manager, local_store>(resource::descriptors, GENERATE(std::size_t{1}, for_good), 15);
}

TEST_CASE("an elector short of memory works or lets go") {
  sweep<lone_elector, remote_store>(resource::memory, GENERATE(std::size_t{1}, std::size_t{4}), 50);
}

TEST_CASE("a manager short of memory works or lets go") {
  sweep<whole_manager, remote_store>(resource::memory, GENERATE(std::size_t{1}, std::size_t{4}), 50);
}

TEST_CASE("a replica that cannot start its work stands back, says so, and recovers") {
  const rig::world w;
  rig::replica a{w, "a"};
  std::optional<shortage::plan> starved{std::in_place, resource::threads, 4, for_good};  // After its own three.
  const auto deference = GENERATE(0ms, 1ms);
  a.elector.set_deference(deference);
  {
    const acting_as under_test{true};
    a.start();
  }
  w.clock.advance(deference);
  a.await(tenure::event_kind::released);
  CHECK_THAT(a.await(tenure::event_kind::warning).message, contains("no thread can be had for the work"));
  const auto health = tenure::health_of(a.elector.status());
  CHECK_THAT(health.readiness.at(1).reason, contains("no thread"));
  CHECK(health.live());
  w.clock.advance(6s - 1ns);
  CHECK(a.elector.status().terms == 1);

  SECTION("a healthy rival takes over") {
    rig::replica b{w, "b"};
    b.lead();
    w.clock.advance(1min);
    CHECK_FALSE(tenure::health_of(a.elector.status()).ready());
    starved.reset();
    w.clock.advance(2s);
  }
  SECTION("there is none") {
    starved.reset();
    w.clock.advance(1ns);
    CHECK(a.terms.await().valid());
  }
  CHECK(tenure::health_of(a.elector.status()).ready());
}

TEST_CASE("a manager holds only the Leases whose work it can run") {
  constexpr std::size_t leases = 20;
  const auto add_all = [](bench::pod& to) {
    for (std::size_t i = 0; i < leases; ++i) to.add(std::to_string(i), bench::own(std::to_string(i)));
  };
  const auto started = [](const bench::pod& one) { return one.order_of("started").size(); };
  bench::pod a;
  add_all(a);
  const shortage::plan starved{resource::threads, 13, for_good};
  {
    const acting_as under_test{true};
    a.manager.start();
  }
  a.await_event("no thread can be had for the work");
  CHECK_FALSE(a.manager.health().ready());

  bench::pod b{{.identity = "b"}, a.locks.peer(), a.clock};
  add_all(b);
  b.start();
  REQUIRE(eventually([&] { return started(a) + started(b) == leases; }));
  for (std::size_t i = 0; i < leases; ++i) {
    const auto name = std::to_string(i);
    CHECK(a.holder(name) == (a.saw(name + " started") ? "a" : "b"));
  }
  CHECK(a.stop().exit_code() == 0);
}

TEST_CASE("a manager whose only thread for jobs is stuck lets its Lease go") {
  const remote_store store;
  std::atomic<bool> blocked{true};
  std::atomic<bool> worked{false};
  const auto stuck = [&](const tenure::event& /*happened*/) { blocked.wait(true); };
  tenure::manager manager{store, {.lease = "main", .identity = "a", .timings = quick, .on_event = stuck}};
  manager.add("work", [&](const tenure::term& term) {
    worked = true;
    term.wait();
  });
  {
    // It gets the driver, the watchdog, its own thread, and one for jobs.
    const shortage::plan starved{resource::threads, 5, for_good};
    const acting_as under_test{true};
    manager.start();
    const auto status = [&] { return manager.health().leases.at(0).election; };
    CHECK(eventually([&] { return !status().work_fault.empty() && store.record.holder().empty(); }, 30s));
    CHECK_FALSE(worked);
  }
  blocked = false;
  blocked.notify_all();
  CHECK(eventually([&] { return worked.load(); }));
  manager.request_stop();
  CHECK(manager.join().exit_code() == 0);
}

TEST_CASE("a task that can get no thread waits for one, and is not ready meanwhile") {
  bench::pod a;
  a.add("task", {tenure::stage::tasks});
  std::optional<shortage::plan> starved{std::in_place, resource::threads, 5, for_good};  // After its own four.
  {
    const acting_as under_test{true};
    a.manager.start();
  }
  a.await_event("no thread can be had for \"task\"");
  CHECK(a.manager.health().readiness.at(1).reason == "waiting for \"task\"");
  starved.reset();
  a.clock.advance(1s);
  a.await("task started");
}

TEST_CASE("a callback that found no thread gets one when there is one") {
  const rig::world w;
  rig::gate unstuck;
  rig::gate stuck;
  rig::journal<std::string> leaders;
  rig::replica a{w,
                 "a",
                 {.campaign = false,
                  .on_new_leader = [&](const std::string& leader) { leaders.add(leader); },
                  .on_event =
                      [&](const tenure::event&) {
                        stuck.open();
                        unstuck.wait();
                      }}};
  std::optional<shortage::plan> starved{std::in_place, resource::threads, 4, for_good};
  {
    const acting_as under_test{true};
    a.start();
  }
  stuck.wait();  // The only worker.
  w.store.overwrite(rig::foreign(w, "x", 15s));
  w.clock.advance(1s);
  CHECK(leaders.all().empty());
  starved.reset();
  w.clock.advance(1s);
  CHECK(leaders.await() == "x");
  unstuck.open();
}

}  // namespace starvation
