// Controllers on their own threads, under managers, with the fake API and fake locks.

#include <atomic>
#include <future>
#include <list>
#include <map>
#include <set>
#include <thread>

#include <tenure/manager.hpp>
#include <tenure/spread.hpp>
#include <tenure/spread/memory_members.hpp>
#include <tenure/testing/fake_locks.hpp>

#include "overlaps.hpp"
#include "support/fixture/process.hpp"
#include "support/shortage.hpp"
#include "widgets.hpp"

namespace widgets {

using support::eventually;
using tenure::testing::fake_locks;
using fake_manager = tenure::manager<fake_locks>;

TEST_CASE("workers share the keys, and no key is with two at once") {
  workshop w;
  const auto names = numbered(20);
  w.make(names);
  overlaps running;
  const k8s::controller controller{w.cache, widget_kind, {.workers = 4}, [&](k8s::request& r) {
                                     const overlaps::visit inside{running, r.key.name};
                                     static_cast<void>(eventually([&] { return running.most_at_once() == 4; }));
                                     r.object["status"]["size"] = r.object["spec"]["size"];
                                     r.write_status();
                                   }};
  fake_manager manager{{}, {.lease = "main", .on_event = {}}};
  manager.add("cache", &w.cache);
  manager.add("sizes", &controller);
  manager.start();
  for (int size = 2; size <= 10; ++size) {
    for (const auto& name : names) w.resize(name, size);
  }
  CHECK(eventually([&] { return manager.health().leading(); }));
  CHECK(eventually([&] { return w.cache.list({widget_kind, "", "status.size=10"}).size() == names.size(); }));
  CHECK(running.most_at_once() == 4);
  CHECK(running.count() == 0);
  CHECK_THAT(k8s::controller_metrics(w.cache), contains(R"(controller="sizes")"));
}

TEST_CASE("at finish no further key is taken, and the Lease goes only after the running call") {
  workshop w;
  w.make({"a", "b"});
  const fake_locks locks;
  std::promise<void> may_end;
  const k8s::controller slow{w.cache, widget_kind, {}, [&](k8s::request& r) {
                               w.calls.add("first " + r.key.name);
                               r.term.wait();
                               w.log.add("finishing");
                               may_end.get_future().wait();
                               must(r.api.create(map_kind, config_map("last-word")));
                               w.calls.add("first ended");
                             }};
  fake_manager first{locks, {.lease = "main", .on_event = {}}};
  first.add("cache", w.cache);
  first.add("slow", slow);
  first.start();
  REQUIRE(eventually([&] { return w.calls.has("first a"); }));

  const k8s::cache warm{w.api};
  fake_manager second{locks.peer(), {.lease = "main", .on_event = {}}};
  second.add("cache", warm);
  second.add("quick",
             k8s::controller{warm, widget_kind, {}, [&](k8s::request& r) { w.calls.add("second " + r.key.name); }});
  second.start();
  CHECK(eventually([&] { return second.health().ready(); }));
  CHECK(warm.list(widget_kind).size() == 2);
  first.request_stop();
  CHECK(eventually([&] { return w.log.has("finishing"); }));
  CHECK_FALSE(eventually([&] { return w.calls.has("second"); }, 200ms));
  may_end.set_value();
  CHECK(first.join().exit_code() == 0);
  CHECK(eventually([&] { return w.calls.has("second b"); }));
  CHECK(w.calls.take() == texts{"first a", "first ended", "second a", "second b"});
}

TEST_CASE("timers run while workers sleep, and a controller works again in its next term") {
  workshop w;
  w.make({"a"});
  std::atomic<int> calls{0};
  const bool by_resync = GENERATE(false, true);
  const k8s::controller_options options{.workers = 2, .resync = by_resync ? 2ms : tenure::unbounded};
  fake_manager manager{{}, {.lease = "main", .timings = {60s, 40s, 100ms}, .on_event = {}}};
  manager.add("cache", w.cache);
  const auto group = manager.add("timed", k8s::controller{w.cache, widget_kind, options, [&](k8s::request& r) {
                                                            if (++calls > 3) w.calls.add(r.term.token().to_string());
                                                            if (!by_resync && calls % 2 == 0) throw calls.load();
                                                            return by_resync ? k8s::done : k8s::again_after(2ms);
                                                          }});
  manager.start();
  std::set<std::string> terms;
  const auto has_worked_in = [&](std::size_t count) {
    return eventually([&] {
      for (const auto& token : w.calls.take()) terms.insert(token);
      return terms.size() == count;
    });
  };
  REQUIRE(has_worked_in(1));
  group.step_down();
  CHECK(has_worked_in(2));
}

TEST_CASE("a stuck mapping holds up no watch, and a late controller waits for its own") {
  workshop w;
  w.make({"a"});
  std::promise<void> may_end;
  const auto stuck = [&, ended = may_end.get_future().share()](json&) {
    w.log.add("stuck");
    ended.wait();
    return std::vector<k8s::object_key>{};
  };
  fake_manager manager{{}, {.lease = "main", .on_event = {}}};
  manager.add("cache", w.cache);
  manager.add("idle", [](const tenure::term& during) { during.wait(); });
  manager.start();
  REQUIRE(eventually([&] { return manager.health().leading(); }));
  w.server.fail({.plural = "configmaps", .status = 403, .times = tenure::testing::fake_fault::always});
  manager.add("late", w.recorder({.watches = {{map_kind, stuck}}}));
  CHECK(eventually([&] { return w.log.has("cannot list configmaps"); }));
  CHECK_FALSE(w.calls.has("a"));
  w.server.heal();
  CHECK(eventually([&] { return w.calls.has("a"); }));

  CHECK(w.api.create(map_kind, config_map("one")));
  CHECK(eventually([&] { return w.log.has("stuck"); }));
  CHECK(w.api.create(map_kind, config_map("two")));
  CHECK(eventually([&] { return w.cache.get(map_kind, "two").has_value(); }));
  may_end.set_value();
}

TEST_CASE("a controller whose cache nobody runs fails, and says so") {
  workshop w;
  fake_manager manager{{}, {.lease = "main", .on_event = {}}};
  manager.add("lonely", w.recorder());
  CHECK_THAT(manager.run({}).errors.at(0).message, contains("cache is not running"));
}

TEST_CASE("a controller that cannot have its threads says so, and leaves the work to another replica") {
  workshop w;
  w.make({"a"});
  const shortage::plan failing{shortage::resource::threads, GENERATE(1U, 2U), shortage::for_good};
  const auto starved = w.recorder({.owns = {map_kind}, .workers = 2});
  const fake_locks locks;
  fake_manager first{locks, {.lease = "main", .timings = {1h, 40min, 100ms}, .on_event = {}}};
  first.add("cache", w.cache);
  first.add("starved", [&](const tenure::term& during) {
    const shortage::acting_as under_test{true};
    starved.run(during);
  });
  CHECK_THAT(first.run({}).errors.at(0).message, contains("the controller's workers"));
  CHECK(w.calls.take().empty());

  fake_manager second{locks.peer(), {.lease = "main", .on_event = {}}};
  second.add("cache", w.cache);
  second.add("fed", starved);
  second.start();
  CHECK(eventually([&] { return w.calls.has("a"); }));
}

TEST_CASE("shards move between replicas under load, and no key is ever in two places") {
  workshop w;
  const auto names = numbered(40);
  w.make(names);
  const fake_locks locks;
  const tenure::memory_members members;
  overlaps running;

  struct replica {
    replica(workshop& in, const fake_locks& over, const tenure::memory_members& among, overlaps& seen, std::string id)
        : cache{in.api},
          group{among, {.identity = id, .timings = {60s, 40s, 100ms}, .on_event = {}}},
          manager{over.peer(),
                  {.lease = "shop",
                   .identity = id,
                   .timings = {60s, 40s, 100ms},
                   .steering = group.steering(),
                   .on_event = {}}} {
      manager.add("cache", cache);
      manager.add("busy", k8s::controller{cache, widget_kind, {.workers = 3, .shards = 6}, seen.reconciler(id)});
      manager.start();
    }

    k8s::cache cache;
    tenure::spread<tenure::memory_members> group;
    fake_manager manager;
  };

  std::list<replica> replicas;
  for (const char* id : {"a", "b", "c"}) {
    replicas.emplace_back(w, locks, members, running, id);
    CHECK(eventually([&] { return running.is_spread(names.size(), replicas.size()); }));
  }
  replicas.pop_front();
  CHECK(eventually([&] { return running.is_spread(names.size(), 2); }));
  CHECK(running.count() == 0);
  for (const auto& name : names) {
    CHECK(running.lease_of(name) == "default/shop-busy-" + std::to_string(tenure::shard_of("default/" + name, 6)));
  }
}

}  // namespace widgets
