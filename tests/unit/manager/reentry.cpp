// Calls of a manager from inside its callbacks, and what is left after its destructor.

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <thread>

#include "unit/manager/bench.hpp"

namespace bench {
namespace {

struct calling_shutdown {
  static constexpr bool waits = true;
  std::function<void()> visit;
  [[nodiscard]] tenure::work_ended wind_down(const tenure::running_work& work) const {
    visit();
    return work.wait();
  }
};

using calling_manager =
    tenure::manager<tenure::testing::fake_locks, rig::manual_clock, tenure::release_on_cancel, calling_shutdown>;

/// Shared with the callbacks, which outlive a manager that one of them destroys.
struct call_scene {
  std::string place;
  std::string call;
  tenure::testing::fake_locks locks;
  std::optional<calling_manager> manager;
  tenure::runnable_group group;
  gate armed;
  rig::journal<std::string> log;
  std::atomic<bool> visited{false};

  void make_call() {
    if (call == "request_stop") manager->request_stop();
    if (call == "add") manager->add("more", [](const term& current) { current.wait(); }, own("other"));
    if (call == "health") log.add(manager->health().leases.at(0).election.identity + manager->identity());
    if (call == "start") manager->start();
    if (call == "join") manager->join();
    if (call == "step_down") group.step_down();
    if (call == "stop the group") group.request_stop();
    if (call == "stop_and_wait") group.stop_and_wait();
    if (call == "destroy") manager.reset();
  }

  void visit(const std::string& here) {
    log.add(here);
    if (here != place || visited.exchange(true)) return;
    armed.wait();
    try {
      make_call();
      log.add("returned");
    } catch (const std::logic_error&) {
      log.add("refused");
    }
  }
};

}  // namespace

TEST_CASE("each call of a manager from each callback returns, and the Lease is released") {
  const auto s = std::make_shared<call_scene>();
  s->place = GENERATE(as<std::string>{}, "task", "steering", "leader", "observer", "stop callback", "policy");
  s->call = GENERATE(as<std::string>{}, "request_stop", "add", "health", "start", "join", "step_down", "stop the group",
                     "stop_and_wait", "destroy");
  CAPTURE(s->place, s->call);
  const auto await = [s](const std::string& wanted) { s->log.await([&](const auto& line) { return line == wanted; }); };
  const auto steering = [s](const tenure::election_handle&) {
    s->visit("steering");
    return std::shared_ptr<void>{};
  };
  s->manager.emplace(
      s->locks,
      tenure::manager_options{
          .lease = "main", .steering = steering, .on_event = [s](const tenure::event&) { s->visit("observer"); }},
      rig::manual_clock{}, tenure::release_on_cancel{}, calling_shutdown{[s] { s->visit("policy"); }});
  s->manager->add("task", [s](const term&) { s->visit("task"); }, {stage::tasks});
  s->group = s->manager->add("leader", [s, await](const term& current) {
    const std::stop_callback on_finish{current.finish_token(), [&] { s->visit("stop callback"); }};
    s->visit("leader");
    current.wait();
    await("stop callback");
  });
  std::stop_source stop;
  s->manager->start(stop.get_token());
  await(s->place == "steering" ? s->place : "leader");

  // The observer may join, since the manager never waits for it.
  const bool joins = s->place == "observer" && s->call == "join";
  if (joins || s->place == "stop callback" || s->place == "policy") stop.request_stop();
  s->armed.open();
  const bool in_group = s->place == "leader" || s->place == "stop callback" || s->place == "policy";
  const bool refused = s->call == "start" || (s->call == "join" && !joins) || (s->call == "stop_and_wait" && in_group);
  CHECK(s->log.await([](const auto& line) { return line == "returned" || line == "refused"; }) ==
        (refused ? "refused" : "returned"));
  stop.request_stop();
  s->manager.reset();
  s->group.stop_and_wait();
  s->group = {};
  CHECK(s->locks.lease("main").holder().empty());
  if (s->call != "destroy") return;
  const auto log = s->log.all();
  CHECK(std::count(std::ranges::find(log, "returned"), log.end(), "observer") == 0);
}

TEST_CASE("a runnable that steps down and then returns or throws is called again") {
  const bool throws = GENERATE(false, true);
  gate added;
  tenure::runnable_group mine;
  pod a;
  mine = a.manager.add("leader", [&](const term&) {
    a.diary.add("called");
    added.wait();
    mine.step_down();
    if (throws) throw std::runtime_error{"unfit"};
  });
  added.open();
  a.start();
  for (int terms = 1; terms <= 20; ++terms) {
    a.events.await([](const std::string& line) { return line.ends_with("released the lease"); }, terms);
    REQUIRE(a.manager.health().ready());
    REQUIRE(a.manager.health().leases.at(0).election.role != tenure::role::ended);
    a.clock.advance(6s);
  }
  CHECK(a.stop().exit_code() == 0);
}

TEST_CASE("all that a manager was given is destroyed with it, by its destroyer") {
  rig::journal<std::thread::id> destroyers;
  const auto note = [&] {
    return std::shared_ptr<void>{nullptr, [&](void*) { destroyers.add(std::this_thread::get_id()); }};
  };
  const bool started = GENERATE(true, false);
  tenure::runnable_group kept;
  {
    calling_manager manager{{},
                            {.lease = "main",
                             .steering = [held = note()](const auto&) { return std::shared_ptr<void>{}; },
                             .on_overrun = [held = note()](const auto&) {},
                             .on_event = [held = note()](const auto&) {}},
                            {},
                            {},
                            {[held = note()] {}}};
    kept = manager.add("leader", [held = note()](const term& current) { current.wait(); });
    if (started) manager.start();
    REQUIRE(eventually([&] { return manager.health().leading() == started; }));
  }
  CHECK(destroyers.all() == std::vector(5, std::this_thread::get_id()));
}

TEST_CASE("a Lease that stays held is counted in the outcome and the log") {
  pod a;
  for (const std::string name : {"one", "two", "three"}) a.add(name, own(name));
  a.locks.lease("rival's").overwrite({.holder = "x", .lease_duration = 1h});
  a.add("standby", own("rival's"));
  a.start();
  for (const std::string name : {"one", "two", "three"}) a.await(name + " started");
  a.locks.lease("one").block();
  a.locks.lease("three").fail();
  a.manager.request_stop();
  a.events.await([](const std::string& line) { return line.ends_with("the work has ended"); }, 3);
  a.clock.advance(4s);
  auto outcome = a.manager.join();
  std::ranges::sort(outcome.unreleased);
  CHECK(outcome.unreleased == lines{"default/one", "default/three"});
  CHECK(outcome.exit_code() == 0);
  a.await_event("warning: 2 Leases were not released");
}

}  // namespace bench
