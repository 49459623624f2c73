// Filling a cache from a real API server, with objects of real size.

#include <atomic>
#include <filesystem>
#include <iterator>
#include <thread>

#include <tenure/manager.hpp>

#include "on_cluster.hpp"
#include "support/fixture/proxy.hpp"

namespace widgets {
namespace {

/// Runs a cache, and is made when that is ready.
struct filled {
  explicit filled(const k8s::cache& cache)
      : thread{[this, cache](const std::stop_token& stop) {
          cache.run_until(stop, tenure::ready_signal{[this] { is_ready = true; }});
        }} {
    REQUIRE(eventually([this] { return is_ready.load(); }));
  }

  std::atomic<bool> is_ready{false};
  std::jthread thread;
};

std::ptrdiff_t thread_count() {
  return std::distance(std::filesystem::directory_iterator{"/proc/self/task"}, std::filesystem::directory_iterator{});
}

}  // namespace

TEST_CASE_METHOD(support::site,
                 "a slow reader gets all of a list that is many times its buffer, and metadata costs little") {
  const k8s::client api{cluster};
  const k8s::resource maps{"v1", "configmaps", space};
  const k8s::resource secrets{"v1", "secrets", space};
  const json bulk{{"a", std::string(200'000, 'A')}};
  constexpr std::size_t count = 40;
  for (std::size_t i = 0; i < count; ++i) {
    for (const auto& kind : {maps, secrets})
      must(api.create(kind, {{"metadata", {{"name", "n" + std::to_string(i)}}}, {"data", bulk}}));
  }
  support::proxy network{server.port()};
  journal log;
  const k8s::cache cache{connect({.port = network.port()}), {.on_event = log.observer()}};

  SECTION("whole") {
    for (const auto& kind : {maps, secrets})
      cache.watch(kind, {.transform = [](json&) { std::this_thread::sleep_for(10ms); }});
    const filled running{cache};
    for (const auto& kind : {maps, secrets}) {
      const auto all = cache.list(kind);
      CHECK(std::ranges::count_if(all, [&](const json& it) { return it.at("data") == bulk; }) == count);
    }
  }
  SECTION("as metadata") {
    cache.watch(k8s::metadata_of(secrets));
    const filled running{cache};
    must(api.patch(secrets, "n0", {{"metadata", {{"labels", {{"x", "y"}}}}}}));
    CHECK(eventually([&] { return cache.list({k8s::metadata_of(secrets), "x=y"}).size() == 1; }));
    CHECK(cache.list(k8s::metadata_of(secrets)).size() == count);
    CHECK(network.counts().bytes_to_client < 100'000);
  }
  SECTION("a list is compressed") {
    CHECK(must(k8s::client{connect({.port = network.port()})}.list(maps))["items"].size() == count);
    CHECK(network.counts().bytes_to_client < 800'000);
  }
  CHECK(log.take().empty());
}

// The server has streaming lists on etcd 3.5, where tests/matrix runs this too.
TEST_CASE_METHOD(support::site, "a cache is filled by a streaming list if the server has them, and else by a list") {
  const k8s::client api{cluster};
  const k8s::resource maps{"v1", "configmaps", space};
  for (const char* name : {"a", "b"}) must(api.create(maps, config_map(name)));
  const auto offer = server.request("GET", "/api/v1/namespaces/" + space +
                                               "/configmaps?watch=true&timeoutSeconds=5&allowWatchBookmarks=true"
                                               "&sendInitialEvents=true&resourceVersionMatch=NotOlderThan");
  const bool has_streaming = contains("k8s.io/initial-events-end").match(offer.body);
  CAPTURE(has_streaming);

  const support::proxy proxy{server.port(), server.server_ca()};
  const k8s::cache cache{connect({.port = proxy.port()})};
  cache.watch(maps);
  const filled running{cache};
  CHECK(cache.list(maps).size() == 2);
  const auto is_watch = [](const auto& it) { return contains("watch=").match(it.target); };
  CHECK(std::ranges::all_of(proxy.requests(), is_watch) == has_streaming);
  must(api.remove(maps, "a"));
  CHECK(eventually([&] { return !cache.get(maps, "a"); }));
}

TEST_CASE_METHOD(support::site,
                 "a large and busy kind is not read from etcd, and the cache starts with all that was stored") {
  const k8s::client api{cluster};
  const k8s::resource maps{"v1", "configmaps", space};
  for (int i = 0; i < 600; ++i) must(api.create(maps, config_map("n" + std::to_string(i))));
  std::atomic<int> stored{0};
  const std::jthread busy{[&](const std::stop_token& stop) {
    while (!stop.stop_requested())
      stored += api.patch(maps, "n0", {{"data", {{"a", std::to_string(stored + 1)}}}}) ? 1 : 0;
  }};
  // On a starved machine the watch cache may stay behind for a moment.
  CHECK(eventually([&] {
    const support::proxy proxy{server.port(), server.server_ca()};
    const k8s::cache cache{connect({.port = proxy.port()})};
    cache.watch(maps);
    const int before = stored;
    const filled running{cache};
    CHECK(cache.list(maps).size() == 600);
    CHECK(std::stoi(cache.get(maps, "n0").value()["data"]["a"].get<std::string>()) >= before);
    return std::ranges::none_of(proxy.requests(),
                                [](const auto& it) { return it.target.find("limit=500") != std::string::npos; });
  }));
}

TEST_CASE_METHOD(support::site,
                 "one controller serves many namespaces on few threads, and one without rights holds up no other") {
  const k8s::client admin{cluster};
  const auto token = server.service_account(space, "operator");
  const auto allow = [&](const std::string& home) {
    const k8s::resource bindings{"rbac.authorization.k8s.io/v1", "rolebindings", home};
    must(admin.create(bindings,
                      {{"metadata", {{"name", "operator"}}},
                       {"roleRef", {{"kind", "ClusterRole"}, {"name", "cluster-admin"}}},
                       {"subjects", {{{"kind", "ServiceAccount"}, {"namespace", space}, {"name", "operator"}}}}}));
  };
  texts homes(30);
  for (auto& home : homes) {
    home = server.new_namespace();
    must(admin.create({"v1", "configmaps", home}, config_map("owner")));
    if (&home != &homes.front()) allow(home);
  }
  const auto threads_before = thread_count();
  journal log;
  const k8s::resource accounts{"v1", "serviceaccounts"};
  const k8s::cache cache{connect({token}), {.on_event = log.observer(), .namespaces = homes}};
  tenure::manager manager{cluster, {.lease = "main", .on_event = {}}};
  manager.add("cache", cache);
  manager.add(
      "maps",
      k8s::controller{cache, k8s::resource{"v1", "configmaps"}, {.owns = {accounts}}, [&](k8s::request& r) {
                        r.ensure(accounts,
                                 {{"apiVersion", "v1"}, {"kind", "ServiceAccount"}, {"metadata", {{"name", "child"}}}});
                      }});
  manager.start();
  const auto is_served = [&](const std::string& home) {
    return !admin.get({"v1", "serviceaccounts", home}, "child").error;
  };
  CHECK(eventually([&] { return std::all_of(homes.begin() + 1, homes.end(), is_served); }));
  CHECK(manager.health().ready());
  CHECK(thread_count() - threads_before < 20);
  CHECK(eventually([&] { return log.has(R"(grant "list" on configmaps in namespace ")" + homes.front() + '"'); }));
  CHECK_THROWS_WITH(cache.get(accounts, {homes.front(), "child"}), contains("grant"));
  allow(homes.front());
  CHECK(eventually([&] { return is_served(homes.front()); }));
}

TEST_CASE_METHOD(support::site, "an optional kind is followed as its CRD comes and goes") {
  const k8s::client api{cluster};
  const k8s::resource gizmos{"test.example.com/v1", "gizmos", space};
  const k8s::cache cache{cluster, {.on_event = {}}};
  cache.watch(k8s::if_installed(gizmos));
  const filled running{cache};
  CHECK_FALSE(cache.is_installed(gizmos));
  install_kind(api, "gizmos", "Gizmo");
  must(api.create(
      gizmos,
      R"({"apiVersion": "test.example.com/v1", "kind": "Gizmo", "metadata": {"name": "g"}, "size": 1e20})"_json));
  REQUIRE(eventually([&] { return cache.is_installed(gizmos) && cache.get(gizmos, "g"); }));
  CHECK(cache.get(gizmos, "g").value()["size"] == 1e20);
  must(api.remove({"apiextensions.k8s.io/v1", "customresourcedefinitions"}, "gizmos.test.example.com"));
  CHECK(eventually([&] { return !cache.is_installed(gizmos) && cache.list(gizmos).empty(); }));
}

}  // namespace widgets
