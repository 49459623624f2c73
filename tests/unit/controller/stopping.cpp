// A controller's stop, on the fake API and fake locks.

#include <sys/resource.h>

#include <atomic>
#include <future>
#include <stdexcept>

#include <tenure/manager.hpp>
#include <tenure/spread/shards.hpp>
#include <tenure/testing/fake_locks.hpp>

#include "overlaps.hpp"
#include "support/fixture/process.hpp"
#include "widgets.hpp"

namespace widgets {

using support::eventually;
using tenure::testing::fake_locks;

TEST_CASE("changes that were heard on standby are mapped once for all shards, and hold up neither replay nor stop") {
  constexpr int changes = 100;
  workshop w;
  w.make({"a", "b"});
  const fake_locks locks;
  tenure::manager first{locks, {.lease = "main", .on_event = {}}};
  for (const auto& shard : tenure::shards("main-mapped", 16)) {
    first.add(shard.lease, [](const tenure::term& during) { during.wait(); }, {.lease = {shard.lease}});
  }
  first.start();
  REQUIRE(eventually([&] { return first.health().leading(); }));

  std::atomic<int> mappings{0};
  std::promise<void> may_go_on;
  const auto map = [&, gate = may_go_on.get_future().share()](json& object) {
    ++mappings;
    gate.wait();
    return std::vector<k8s::object_key>{{.name = "for-" + k8s::key_of(object).name}};
  };
  tenure::manager second{locks.peer(), {.lease = "main", .on_event = {}}};
  second.add("cache", w.cache);
  second.add("mapped", w.recorder({.watches = {{map_kind, map}}, .shards = 16}));
  second.start();
  REQUIRE(eventually([&] { return second.health().ready(); }));
  for (const auto& name : numbered(changes)) must(w.api.create(map_kind, config_map(name)));
  must(w.api.create({"v1", "configmaps", "default"}, config_map("last")));
  REQUIRE(eventually([&] { return w.cache.get(map_kind, "last").has_value(); }));
  first.request_stop();

  CHECK(eventually([&] { return second.health().leading() && w.calls.has("a") && w.calls.has("b") && mappings > 0; }));
  CHECK(mappings == 1);
  SECTION("each reaches its key") {
    may_go_on.set_value();
    texts all;
    CHECK(eventually([&] {
      for (const auto& call : w.calls.take()) all.push_back(call);
      return std::ranges::count_if(all, [](const auto& call) { return call.starts_with("for-"); }) > changes;
    }));
    CHECK(mappings == changes + 1);
  }
  SECTION("a stop ends them") {
    second.request_stop();
    CHECK(eventually([&] {
      return std::ranges::count(second.health().leases, tenure::role::ended,
                                [](const auto& each) { return each.election.role; }) == 15;
    }));
    may_go_on.set_value();
    const auto outcome = second.join();
    CHECK((outcome.exit_code() == 0 && outcome.unreleased.empty()));
    CHECK(mappings == 1);
  }
}

TEST_CASE("a stop wakes each idle worker a few times, and not once for each of the others") {
  constexpr long workers = 400;
  const auto sleeps = [] {
    rusage used{};
    ::getrusage(RUSAGE_SELF, &used);
    return used.ru_nvcsw;
  };
  workshop w;
  tenure::manager manager{fake_locks{}, {.lease = "main", .on_event = {}}};
  manager.add("cache", w.cache);
  manager.add("idle", w.recorder({.workers = workers}));
  manager.start();
  REQUIRE(eventually([&] { return manager.health().leading(); }));
  const long before = sleeps();
  manager.request_stop();
  CHECK(manager.join().exit_code() == 0);
  CHECK(sleeps() - before < workers * workers / 8);
}

TEST_CASE("a reconciler, a mapping or a transform that waits for its own group is refused, as a runnable is") {
  const std::string culprit = GENERATE("reconciler", "mapping", "transform");
  workshop w;
  tenure::runnable_group controllers;
  tenure::runnable_group caches;
  const auto wait_if = [&](const char* who, const tenure::runnable_group& own) {
    try {
      if (culprit == who) own.stop_and_wait();
    } catch (const std::logic_error& refused) {
      w.calls.add(refused.what());
    }
  };
  w.cache.watch(map_kind, {.transform = [&](json&) { wait_if("transform", caches); }});
  const auto map = [&](json&) {
    wait_if("mapping", controllers);
    return std::vector<k8s::object_key>{{.name = "a"}};
  };
  tenure::manager manager{fake_locks{}, {.lease = "main", .on_event = {}}};
  caches = manager.add("cache", w.cache);
  controllers =
      manager.add("own", k8s::controller{w.cache, widget_kind, {.watches = {{map_kind, map}}}, [&](k8s::request&) {
                                           wait_if("reconciler", controllers);
                                         }});
  manager.start();
  REQUIRE(eventually([&] { return manager.health().leading(); }));
  must(w.api.create(map_kind, config_map("one")));
  CHECK(eventually([&] { return w.calls.has("cannot wait for its own group"); }));
  manager.request_stop();
  CHECK(manager.join().exit_code() == 0);
}

}  // namespace widgets
