// Controllers on a real API server, whose link or whose store misbehaves.

#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <thread>

#include <tenure/manager.hpp>
#include <tenure/manager/probes.hpp>

#include "on_cluster.hpp"
#include "support/fixture/proxy.hpp"
#include "support/promtool.hpp"

namespace widgets {
namespace {

/// A namespace, and a cache of its ConfigMaps behind a proxy that can spoil requests. Leases go past the proxy.
struct spoilt_site : support::site {
  const k8s::resource maps{"v1", "configmaps", space};
  const k8s::resource secrets{"v1", "secrets", space};
  const k8s::client admin{cluster};
  support::proxy proxy{server.port(), server.server_ca()};
  const k8s::cluster spoilt = connect_to(server, {.port = proxy.port()});
  journal log;
  const k8s::cache cache{spoilt, {.on_event = log.observer()}};
};

/// A replica whose controller only writes down its calls.
struct recording_replica {
  recording_replica(const spoilt_site& site, const std::string& identity)
      : proxy{site.server.port(), site.server.server_ca()},
        cache{connect_to(site.server, {.port = proxy.port()}), {.on_event = {}}},
        manager{site.cluster,
                {.lease = "main", .identity = identity, .timings = {20s, 15s, 500ms}, .on_event = log.observer()}} {
    manager.add("cache", cache);
    manager.add("maps", k8s::controller{cache, site.maps, {}, [this](k8s::request& r) { calls.add(r.key.name); }});
    manager.start();
    REQUIRE(eventually([&] { return manager.health().ready(); }));
  }

  void refuse_watches() {
    proxy.intercept({.target_part = "watch=1", .status = 403, .body = "no more", .times = 1000});
  }

  [[nodiscard]] std::string why_unready() const {
    return tenure::answer_probe(manager.health(), "/readyz/started").body;
  }

  [[nodiscard]] double staleness() const {
    return sum_of(k8s::controller_metrics(cache), {"tenure_cache_staleness_seconds{", R"(resource="configmaps")"});
  }

  support::proxy proxy;
  journal log;
  journal calls;
  k8s::cache cache;
  tenure::manager<k8s::cluster> manager;
};

}  // namespace

TEST_CASE_METHOD(spoilt_site,
                 "whatever a controller waits for in the library, a stop or a handover ends in a release") {
  using support::interference;
  const k8s::client unbound{spoilt};
  const json change{{"data", {{"a", "2"}}}};
  const k8s::call_options for_long{.limit = 10min};
  const support::interception throttled{"PATCH", {}, interference::answer, 429, {}, {"Retry-After: 20"}, 1000};
  const support::interception conflicting{"PUT", {}, interference::answer, 409, "{}", {}, 100'000};
  const support::interception silent_read{"GET", "secrets/a", interference::stall, 0, {}, {}, 1000};
  const support::interception silent_list{"GET", "secrets?limit", interference::stall, 0, {}, {}, 1000};
  const support::interception silent_write{"PATCH", {}, interference::stall, 0, {}, {}, 1000};
  struct wait {
    support::interception fault;
    std::function<void(k8s::request&)> call;
  };
  const std::map<std::string, wait> waits{
      {"a 429", {throttled, [&](auto& r) { must(r.api.patch(maps, "a", change, {}, for_long)); }}},
      {"an unbound 429", {throttled, [&](auto&) { must(unbound.patch(maps, "a", change, {}, for_long)); }}},
      {"conflicts",
       {conflicting, [&](auto& r) { must(r.api.modify(maps, "a", [&](json& it) { it.update(change); }, for_long)); }}},
      {"a write", {silent_write, [&](auto& r) { must(r.api.patch(maps, "a", change)); }}},
      {"many reads",
       {silent_read,
        [&](auto& r) {
          for (int i = 0; i < 100; ++i) CHECK_FALSE(r.api.get(secrets, "a"));
        }}},
      {"a refresh", {silent_list, [&](auto& r) { CHECK(r.cache.refresh(secrets)); }}},
      {"a mapping's read",
       {silent_read, [&](auto&) { must(admin.create(secrets, {{"metadata", {{"name", "a"}}}})); }}}};
  const auto& [name, waiting] = *std::next(waits.begin(), GENERATE(range(0, 7)));
  const bool by_handover = GENERATE(false, true);
  CAPTURE(name, by_handover);

  // The term is so long that only the grace period limits a call. An overrun would end this process.
  constexpr auto grace = 4s;
  const tenure::manager_options options{
      .lease = "main", .timings = {300s, 200s, 200ms}, .grace_period = grace, .on_event = {}};
  const auto map = [&](json&) {
    must(unbound.get(secrets, "a"));
    return std::vector<k8s::object_key>{};
  };
  tenure::manager leader{cluster, options};
  leader.add("cache", cache);
  const auto group = leader.add("maps", k8s::controller{cache, maps, {.watches = {{secrets, map}}}, waiting.call});
  leader.start();
  REQUIRE(eventually([&] { return leader.health().leading(); }));
  tenure::manager standby{cluster, options};
  standby.add("idle", [](const tenure::term& during) { during.wait(); });
  standby.start();

  proxy.intercept(waiting.fault);
  must(admin.create(maps, config_map("a")));
  REQUIRE(eventually([&] { return std::ranges::any_of(proxy.requests(), &support::seen_request::intercepted); }));
  by_handover ? static_cast<void>(group.hand_over()) : leader.request_stop();
  CHECK(eventually([&] { return standby.health().leading(); }, 25s));  // Less than any call's own limit.
  leader.request_stop();
  const auto outcome = leader.join();
  CHECK((outcome.exit_code() == 0 && outcome.unreleased.empty()));
}

TEST_CASE_METHOD(spoilt_site, "a create with generateName whose outcome is unknown is asked after by its own name") {
  const bool commits = GENERATE(false, true);
  proxy.intercept({.method = "POST",
                   .action = commits ? support::interference::lose_reply : support::interference::answer,
                   .body = R"({"kind":"Status","message":"failed calling webhook"})",
                   .times = 5});
  cache.watch(secrets);
  must(admin.create(maps, config_map("a")));
  const auto lists = [&] {
    return std::ranges::count_if(proxy.requests("GET"), [](const support::seen_request& each) {
      return each.target.find("/secrets?limit=500") != std::string::npos;
    });
  };
  std::atomic<std::ptrdiff_t> lists_to_fill{-1};  // None, if the server has streaming lists.
  std::atomic<bool> has_child{false};
  tenure::manager manager{cluster, {.lease = "main", .on_event = {}}};
  manager.add("cache", cache);
  manager.add("maps", k8s::controller{cache, maps, {}, [&](k8s::request& r) {
                                        if (lists_to_fill < 0) lists_to_fill = lists();
                                        const json child{{"metadata", {{"generateName", std::string(70, 'x')}}}};
                                        if (r.cache.list(secrets).empty())
                                          must(r.api.create(secrets, child, {.limit = 2s}));
                                        has_child = true;
                                      }});
  manager.start();
  REQUIRE(eventually([&] { return has_child.load(); }));
  auto children = must(admin.list(secrets))["items"];
  REQUIRE(children.size() == 1);
  CHECK(k8s::key_of(children[0]).name.size() == 63);
  // One list comes before the term's first generated name. The failure adds none.
  CHECK(lists() == lists_to_fill + 1);
}

TEST_CASE("a write that a webhook holds up for longer than its term allows names that cause, and its cure") {
  const auto& plane = support::control_plane::shared();
  const k8s::resource maps{"v1", "configmaps", plane.new_namespace()};
  const auto cluster = connect_to(plane, {.namespace_name = maps.namespace_name});
  support::proxy webhook{plane.port()};
  webhook.set(support::fault::black_hole);
  auto configuration = R"({"webhooks": [{"name": "down.example.com", "failurePolicy": "Ignore", "sideEffects": "None",
      "admissionReviewVersions": ["v1"],
      "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}]}]})"_json;
  configuration["metadata"]["name"] = maps.namespace_name;
  configuration["webhooks"][0]["clientConfig"]["url"] = "https://127.0.0.1:" + std::to_string(webhook.port());
  configuration["webhooks"][0]["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"] = maps.namespace_name;
  must(k8s::client{cluster}.create({"admissionregistration.k8s.io/v1", "validatingwebhookconfigurations"},
                                   configuration));

  k8s::response reply;
  tenure::elector elector{cluster.lease("main"), {.on_event = {}}};
  static_cast<void>(elector.run({}, [&](const tenure::term& during) {
    static_cast<void>(eventually([&] {
      reply = k8s::client{cluster}.bound_to(during).create(maps, config_map("a"), {.dry_run = true});
      return webhook.counts().connections > 0;
    }));
  }));
  REQUIRE(reply.error);
  CHECK_THAT(reply.error->message, contains("admission webhook") && contains("timeoutSeconds"));
}

TEST_CASE_METHOD(spoilt_site,
                 "a leader whose cache is not current fails readiness, and hands over only to a fit standby") {
  recording_replica first{*this, "first"};
  REQUIRE(eventually([&] { return first.manager.health().leading(); }));
  recording_replica second{*this, "second"};
  first.refuse_watches();
  second.refuse_watches();

  REQUIRE(eventually([&] { return !first.manager.health().ready(); }));
  CHECK_THAT(first.why_unready(), contains("the cache of configmaps is not current") && contains("no more"));
  CHECK(first.staleness() >= 20);
  support::check_metrics(k8s::controller_metrics(first.cache));
  REQUIRE(eventually([&] { return second.log.has("not coming forward"); }));
  CHECK(first.manager.health().leading());
  CHECK(second.manager.health().ready());

  must(admin.create(maps, config_map("missed")));
  second.proxy.clear_interceptions();
  CHECK(eventually([&] { return second.calls.has("missed"); }));
  CHECK_FALSE(first.calls.has("missed"));
  CHECK(second.staleness() < first.staleness());
  CHECK(eventually([&] { return first.manager.health().ready(); }));
}

TEST_CASE_METHOD(spoilt_site, "a change shows that a cache is current, though the store's version cannot be had") {
  proxy.intercept({.target_part = "watch=1", .status = 500, .times = 2});  // The first is the streaming list.
  proxy.intercept({.target_part = "tenure-version-probe", .status = 500, .times = 1000});
  cache.watch(maps);
  const std::jthread running{[&](const std::stop_token& stop) { cache.run_until(stop); }};
  const auto staleness = [&] { return sum_of(k8s::controller_metrics(cache), {"tenure_cache_staleness_seconds{"}); };
  const auto is_probe = [](const support::seen_request& it) { return it.target.find("probe") != std::string::npos; };
  REQUIRE(eventually([&] { return std::ranges::any_of(proxy.requests(), is_probe) && staleness() > 3; }));
  must(admin.create(maps, config_map("a")));
  CHECK(eventually([&] { return staleness() < 3; }));
}

TEST_CASE("after a restore from a backup, a cache and a watch list again") {
  support::control_plane plane;
  const k8s::resource maps{"v1", "configmaps", plane.new_namespace()};
  const k8s::resource nodes{"v1", "nodes"};
  const auto cluster = connect_to(plane);
  const k8s::client api{cluster};
  for (const auto* name : {"deleted", "changed"}) must(api.create(maps, config_map(name)));
  plane.back_up();

  journal log;
  journal seen;
  const k8s::cache cache{cluster, {.on_event = log.observer()}};
  cache.watch(k8s::resource{"v1", "configmaps"});
  cache.watch(nodes);
  const std::jthread running{
      [&](const std::stop_token& stop) { cache.run_until(stop, tenure::ready_signal{[&] { seen.add("ready"); }}); }};
  const std::jthread watching{[&](const std::stop_token& stop) {
    api.watch(maps, {}, stop, [&](k8s::change heard) {
      if (!heard.error) seen.add("+~-."[static_cast<int>(heard.kind)] + heard.object["metadata"]["name"].dump());
    });
  }};
  REQUIRE(eventually([&] { return seen.has("ready") && seen.has(".null"); }));
  must(api.remove(maps, "deleted"));
  for (int i = 0; i < 300; ++i) must(api.patch(maps, "changed", {{"data", {{"a", "after " + std::to_string(i)}}}}));
  must(api.create(nodes, {{"metadata", {{"name", "undone"}}}}));
  must(api.create(maps, config_map("undone")));
  REQUIRE(eventually([&] { return cache.get(maps, "undone") && cache.get(nodes, "undone") && seen.has("undone"); }));
  static_cast<void>(seen.take());

  plane.restore();
  must(api.create(maps, config_map("new")));
  CHECK(eventually([&] { return names_of(cache.list(maps)) == texts{"changed", "deleted", "new"}; }));
  CHECK(cache.get(maps, "changed").value()["data"]["a"] == "1");
  CHECK(eventually([&] { return cache.list(nodes).empty(); }));
  CHECK(eventually([&] { return log.has("version has gone back"); }));
  CHECK(eventually([&] {
    return seen.has(R"(-"undone")") && seen.has(R"(+"deleted")") && seen.has(R"(~"changed")") && seen.has(R"(+"new")");
  }));
}

}  // namespace widgets
