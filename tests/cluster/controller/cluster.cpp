// The laws of the fake API, the cache and shards, on a real API server.

#include <atomic>
#include <list>
#include <thread>

#include <tenure/manager.hpp>

#include "on_cluster.hpp"
#include "support/fixture/proxy.hpp"
#include "unit/controller/laws.hpp"
#include "unit/controller/overlaps.hpp"

namespace widgets {
namespace {

struct real_workshop : support::site {
  real_workshop() { install_kind(api, "widgets", "Widget"); }

  k8s::client api{cluster};
  k8s::resource kind{widget_kind.api_version, "widgets", space};
  k8s::resource maps{"v1", "configmaps", space};
  journal log;
};

}  // namespace

TEST_CASE("a real API server keeps the laws of the fake one") {
  const real_workshop w;
  check_api_laws(w.api, w.space);
}

TEST_CASE("a cache names a missing CRD and a missing right, and fills once they are there") {
  real_workshop w;
  const auto token =
      w.server.service_account(w.space, "reader", {{"test.example.com", {"gadgets"}, {"list", "watch"}}});
  const k8s::cache cache{connect_to(w.server, {token}), {.on_event = w.log.observer()}};
  cache.watch(k8s::resource{"test.example.com/v1", "gadgets", w.space});
  cache.watch(w.maps);
  must(w.api.create(w.maps, config_map("m")));
  std::atomic<bool> is_ready{false};
  const std::jthread running{
      [&](const std::stop_token& stop) { cache.run_until(stop, tenure::ready_signal{[&] { is_ready = true; }}); }};
  CHECK(eventually([&] { return w.log.has("that it is installed") && w.log.has(R"(grant "list" on configmaps)"); }));
  w.server.grant(w.space, "reader", {{"", {"configmaps"}, {"list", "watch"}}});
  CHECK_FALSE(is_ready);
  install_kind(w.api, "gadgets", "Gadget");
  REQUIRE(eventually([&] { return is_ready.load(); }));
  CHECK_FALSE(cache.get(w.maps, "m").value()["metadata"].contains("managedFields"));
}

TEST_CASE("a reconciler sees its own writes though its watches are dead") {
  real_workshop w;
  support::proxy network{w.server.port(), w.server.server_ca()};
  const k8s::cache cache{connect_to(w.server, {.port = network.port()}), {.on_event = w.log.observer()}};
  const k8s::resource pods{"v1", "pods", w.space};
  cache.watch(w.maps, {.keep_managed_fields = true});
  cache.watch(pods);
  w.server.service_account(w.space, "default");
  must(w.api.create(w.kind, widget("a")));
  std::atomic<bool> is_armed{false};
  const auto expect = [&](bool holds, const char* what) { w.log.add(std::string{holds ? "ok: " : "WRONG: "} + what); };
  const k8s::controller controller{
      cache, w.kind, {}, [&](k8s::request& r) {
        if (!is_armed) return;
        static_cast<void>(r.api.list(w.maps, {}, {.limit = 200ms}));  // Its own connections are dead too, at first.
        must(r.api.list(w.maps, {}, {.limit = 1s}));
        is_armed = false;
        const auto child = r.ensure(w.maps, config_map("child"));
        expect(r.cache.get(w.maps, "child").value() == child, "a creation");
        must(r.api.remove(w.maps, "child"));
        expect(!r.cache.get(w.maps, "child"), "a deletion");
        json pod{{"metadata", {{"name", "p"}}}};
        pod["spec"] = {{"nodeName", "n"}, {"containers", {{{"name", "c"}, {"image", "i"}}}}};
        must(r.api.create(pods, pod));
        must(r.api.remove(pods, "p"));
        expect(k8s::being_deleted(r.cache.get(pods, "p").value()), "a graceful deletion");
        must(r.api.remove(pods, "p", k8s::delete_options{.grace_period = 0s}));
        expect(!r.cache.get(pods, "p"), "its end");
        r.add_finalizer("example.com/hold");
        must(r.api.remove(r.kind, "a"));
        r.object = r.cache.get(r.kind, "a").value();
        r.remove_finalizer("example.com/hold");
        expect(!r.cache.get(r.kind, "a"), "the last finalizer");
      }};
  tenure::manager manager{w.cluster, {.lease = "main", .on_event = {}}};
  manager.add("cache", cache);
  manager.add("writer", controller);
  manager.start();
  REQUIRE(eventually([&] { return manager.health().leading(); }));
  must(w.api.create(w.maps, config_map("heard")));
  REQUIRE(eventually([&] { return cache.get(w.maps, "heard").has_value(); }));
  network.intercept({.target_part = "watch=1", .action = support::interference::stall, .times = 1000});
  network.silence_open_connections();
  must(w.api.create(w.maps, config_map("unheard")));
  is_armed = true;
  controller.trigger({w.space, "a"});
  const bool has_ended = eventually([&] { return w.log.has("ok: the last finalizer") || w.log.has("WRONG"); });
  const bool was_right = has_ended && !w.log.has("WRONG");
  CAPTURE(w.log.take());
  CHECK(was_right);
  CHECK_FALSE(cache.get(w.maps, "unheard"));
}

TEST_CASE("an object that cannot be decoded is named, is not taken for deleted, and stops no other") {
  real_workshop w;
  auto deep = widget("deep");
  json* inner = &deep["spec"];
  for (int level = 0; level < 250; ++level) inner = &(*inner)["x"];
  *inner = 1;
  static_cast<void>(w.api.create(w.kind, deep));  // The reply is too deep as well.
  must(w.api.create(w.kind, widget("plain")));
  journal calls;
  const k8s::cache cache{w.cluster, {.on_event = w.log.observer()}};
  tenure::manager manager{w.cluster, {.leader_election = false, .on_event = {}}};
  manager.add("cache", cache);
  manager.add("all", k8s::controller{cache, w.kind, {}, [&](k8s::request& r) { calls.add(r.key.name); }});
  manager.start();
  CHECK(eventually([&] { return calls.has("plain") && w.log.has("/deep\" failed"); }));
  CHECK_FALSE(calls.has("deep"));
  CHECK_THROWS_WITH(cache.get(w.kind, "deep"), contains("nested"));
  must(w.api.patch(w.kind, "deep", {{"spec", {{"x", nullptr}}}}));
  CHECK(eventually([&] { return calls.has("deep"); }));
}

TEST_CASE("one option spreads shards over the replicas, with no key in two places") {
  real_workshop w;
  const auto names = numbered(24);
  for (const auto& name : names) must(w.api.create(w.kind, widget(name)));
  overlaps running;
  std::list<tenure::manager<k8s::cluster>> replicas;
  for (const char* id : {"a", "b", "c"}) {
    const k8s::cache cache{w.cluster, {.on_event = {}}};
    auto& manager = replicas.emplace_back(
        w.cluster, tenure::manager_options{.identity = id, .timings = {60s, 40s, 500ms}, .on_event = {}});
    manager.add("cache", cache);
    manager.add("busy", k8s::controller{cache, w.kind, {.workers = 2, .shards = 4}, running.reconciler(id)});
    manager.start();
    CHECK(eventually([&] { return running.is_spread(names.size(), replicas.size()); }));
  }
  replicas.pop_front();
  CHECK(eventually([&] { return running.is_spread(names.size(), 2); }));
  CHECK(running.count() == 0);
  replicas.clear();
  const auto leases = must(w.api.list({"coordination.k8s.io/v1", "leases", w.space}))["items"];
  CHECK(names_of(leases) == texts{"busy-0", "busy-1", "busy-2", "busy-3"});
}

}  // namespace widgets
