// Runnables, and how they start.

#include <atomic>
#include <functional>
#include <memory>

#include "unit/manager/bench.hpp"

namespace bench {

TEST_CASE("each stage waits until the one before is ready, and a standby is warm before it campaigns") {
  rig::journal<ready_signal> signals;
  pod a;
  a.add("leader");
  for (const stage which : {stage::tasks, stage::caches, stage::webhooks, stage::probes}) {
    const std::string name{to_string(which)};
    const auto slow = [&, work = a.worker(name)](const term& current, const ready_signal& ready) {
      signals.add(ready);
      work(current);
    };
    a.manager.add(name, slow, {which});
  }
  a.manager.start();
  lines started;
  for (const std::string name : {"probes", "webhooks", "caches", "tasks"}) {
    a.await(name + " started");
    started.push_back(name);
    a.clock.advance(1min);
    CHECK(a.order_of("started") == started);
    CHECK(a.manager.health().readiness.at(1).reason == "waiting for \"" + name + '"');
    CHECK(a.locks.lease("main").count() == 0);
    signals.await(std::ssize(started))();
  }
  a.await("leader started");
  CHECK(a.manager.health().ready());
  CHECK(a.stop().exit_code() == 0);
  CHECK(a.order_of("stopped") == lines{"leader", "tasks", "caches", "webhooks", "probes"});
}

TEST_CASE("a cache that never syncs takes no Lease, and holds up neither a stop nor a failure") {
  pod a{{.shutdown_delay = 10s, .ready_timeout = 30s}};
  a.manager.add("cold", [work = a.worker("cold")](const term& t, const ready_signal&) { work(t); }, {stage::caches});
  a.add("task", {stage::tasks});
  a.add("leader");
  a.manager.start();
  a.await("cold started");
  a.clock.advance(30s - 1ns);
  CHECK(a.manager.health().readiness.at(2).ok);

  SECTION("stopped") { CHECK(a.stop().exit_code() == 0); }
  SECTION("timed out") {
    a.clock.advance(1ns);
    const auto outcome = a.manager.join();
    CHECK(outcome.exit_code() == 1);
    REQUIRE(outcome.errors.size() == 1);
    CHECK(outcome.errors[0].runnable == "cold");
    CHECK(outcome.errors[0].message == "not ready within 30s");
  }
  CHECK(a.diary.all() == lines{"cold started", "cold stopped"});
  CHECK(a.locks.lease("main").count() == 0);
}

TEST_CASE("a runnable that returns ends only itself, and a term ends when all of its runnables have") {
  gate done;
  pod a;
  a.manager.add("loader", [](const term&, const ready_signal&) {}, {stage::caches});
  a.add("server", {stage::webhooks});
  a.manager.add("short", [](const term&) {});
  a.manager.add("long", [&](const term&) { done.wait(); });
  a.start();
  a.await_event("\"short\" has returned");
  CHECK(a.holder() == "a");
  CHECK(a.manager.health().leading());

  done.open();
  a.await_event("main ended");
  CHECK(a.holder().empty());
  CHECK(a.manager.health().ready());
  CHECK_FALSE(a.saw("server stopped"));

  a.add("later");
  a.await("later started");
  CHECK(a.holder() == "a");
  CHECK(a.stop().exit_code() == 0);
}

TEST_CASE("runnables can be added after the start, but not after the stop") {
  pod a;
  a.start();
  const auto first = a.add("first");
  a.await("first started");
  CHECK(a.add("second") == first);
  a.add("task", {stage::tasks});
  a.add("third", own("other"));
  for (const std::string name : {"second", "task", "third"}) a.await(name + " started");
  CHECK(a.holder("other") == "a");

  pod b{{.identity = "b"}, a.locks.peer(), a.clock};
  b.add("early");
  b.start();
  b.add("late");
  CHECK(b.diary.all().empty());
  a.stop();
  b.await("early started");
  b.await("late started");

  CHECK_FALSE(a.add("too late", {stage::tasks}));
  CHECK_FALSE(a.saw("too late started"));
}

TEST_CASE("a cache that is added late holds up a new election, for a bounded time") {
  gate synced;
  pod a;
  a.start();
  a.manager.add("cache", ready_after(synced), {stage::caches});
  a.add("leader");
  a.clock.advance(1min);
  CHECK_FALSE(a.manager.health().ready());
  CHECK(a.locks.lease("main").count() == 0);

  SECTION("synced") {
    synced.open();
    a.await("leader started");
  }
  SECTION("timed out") {
    REQUIRE(eventually([&] {
      a.clock.advance(1min);
      return !a.manager.health().readiness.at(2).ok;
    }));
    synced.open();
    CHECK(a.manager.join().errors.at(0).runnable == "cache");
    CHECK(a.locks.lease("main").count() == 0);
  }
}

TEST_CASE("a manager that is stopped before it starts runs nothing") {
  pod a;
  a.add("server", {stage::probes});
  a.add("leader");
  const std::stop_source stop;
  std::stop_source{stop}.request_stop();
  CHECK_THROWS_AS(a.manager.join(), std::logic_error);
  CHECK(a.manager.run(stop.get_token()).exit_code() == 0);
  CHECK(a.diary.all().empty());
  CHECK(a.locks.lease("main").count() == 0);
  CHECK_THROWS_AS(a.manager.start(), std::logic_error);
}

namespace {

struct controller {
  std::shared_ptr<std::atomic<int>> runs;
  void run(const term& current) const {
    ++*runs;
    current.wait();
  }
};

struct choosy : controller {
  bool needs = true;
  [[nodiscard]] bool need_leader_election() const { return needs; }
};

struct leased final : choosy {
  tenure::lease_spec lease;
  [[nodiscard]] const tenure::lease_spec& leader_election_lease() const { return lease; }
};

void free_function(const term& current) { current.wait(); }

}  // namespace

TEST_CASE("objects run however they are held, where their members say, and die with the manager") {
  const auto runs = std::make_shared<std::atomic<int>>(0);
  controller mine{runs};
  {
    pod a;
    const auto leaders = a.manager.add("value", controller{runs});
    CHECK(a.manager.add("ref", std::ref(mine)) == leaders);
    CHECK(a.manager.add("pointer", &mine) == leaders);
    CHECK(a.manager.add("function", free_function) == leaders);
    CHECK(a.manager.add("unique", std::make_unique<choosy>(choosy{{runs}, true})) == leaders);
    CHECK(a.manager.add("unnamed", leased{{{runs}, true}, {}}) == leaders);
    CHECK(a.manager.add("shared", std::make_shared<choosy>(choosy{{runs}, false})) == a.add("task", {stage::tasks}));
    CHECK(a.manager.add("own", leased{{{runs}, true}, {"other"}}) == a.add("beside", own("other")));
    a.start();
    CHECK(eventually([&] { return *runs == 7; }));
  }
  CHECK(runs.use_count() == 2);
}

TEST_CASE("contradictory runnables are refused by name, and leave no trace") {
  pod a;
  const auto refused = [&](const std::string& name, auto what, tenure::placement where, const std::string& why) {
    CHECK_THROWS_MATCHES(a.manager.add(name, std::move(what), std::move(where)), tenure::settings_error,
                         Catch::Matchers::Predicate<tenure::settings_error>([&](const auto& error) {
                           return std::string{error.what()}.find(why) != std::string::npos;
                         }));
  };
  const controller plain;
  const auto slow = tenure::presets::tolerant;
  a.add("first", own("shared"));
  refused("first", plain, {stage::tasks}, "\"first\" was added before");
  refused("", plain, {}, "name of a runnable");
  refused("x", static_cast<controller*>(nullptr), {}, "\"x\" is null");
  refused("x", leased{{{}, false}, {"other"}}, {}, "\"x\" needs no election, but names a Lease");
  refused("x", plain, {stage::caches, {"other"}}, "needs no election, but names a Lease");
  refused("x", choosy{{}, false}, {stage::leader}, "its need_leader_election() is false");
  refused("x", choosy{{}, true}, {stage::tasks}, "its need_leader_election() is true");
  refused("x", leased{{}, {"one"}}, own("two"), "another Lease than its leader_election_lease()");
  refused("x", plain, {.lease = {.namespace_name = "shop"}}, "gives it no name");
  refused("x", plain, {.lease = {"shared", "default", slow}}, R"("default/shared" other timings than "first")");
  refused("x", plain, {.lease = {"main", "default", slow}}, "the manager's Lease \"main\" with other timings");
  refused("x", plain, {.lease = {"other", "", tenure::timings{1s, 2s, 3s}}}, "\"x\" has bad timings");
  CHECK(a.manager.health().leases.size() == 1);
  CHECK(a.add("x"));

  decltype(a.manager) nameless{{}, {.on_event = {}}};
  CHECK_THROWS_WITH(nameless.add("x", plain), contains("set manager_options::lease"));
}

TEST_CASE("bad options are refused at construction, by name") {
  CHECK_THROWS_WITH(pod({.grace_period = 0s}), contains("grace period"));
  CHECK_THROWS_WITH(pod({.shutdown_delay = 25s}), contains("shutdown delay (25s)"));
  CHECK_THROWS_WITH(pod({.shutdown_delay = -1s}), contains("shutdown delay (-1s)"));
  CHECK_THROWS_WITH(pod({.ready_timeout = 0s}), contains("ready timeout"));
  CHECK_THROWS_WITH(pod({.timings = {5s, 10s, 2s}}), contains("lease duration"));
}

}  // namespace bench
