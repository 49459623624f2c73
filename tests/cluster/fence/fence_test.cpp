// The fence on a real API server, under an account that has only the printed rights and those of its work.

#include <csignal>
#include <future>

#include <tenure/manager.hpp>

#include "common.hpp"
#include "support/fixture/history.hpp"
#include "support/fixture/proxy.hpp"

namespace kube_test {

/// Installs a custom kind with `status` and `scale`, and lets the operator write it and what else the test needs.
inline k8s::resource allow_every_write(const fenced_shop& here) {
  const auto group = here.space + ".example.com";
  auto definition = json::parse(R"({"spec": {"scope": "Namespaced", "names": {"plural": "widgets", "kind": "Widget"},
      "versions": [{"name": "v1", "served": true, "storage": true,
        "subresources": {"status": {}, "scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}},
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}})");
  definition["metadata"]["name"] = "widgets." + group;
  definition["spec"]["group"] = group;
  body_of(here.admin.create({"apiextensions.k8s.io/v1", "customresourcedefinitions"}, definition));
  plane().apply(
      "{apiVersion: v1, kind: List, items: [{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, "
      "metadata: {name: " +
      here.space +
      "}, rules: [{apiGroups: [''], resources: [nodes], verbs: [create]}]}, "
      "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: " +
      here.space + "}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: " + here.space +
      "}, subjects: [{kind: ServiceAccount, name: operator, namespace: " + here.space + "}]}]}");
  plane().grant(
      here.space, "operator",
      {{"apps", {"*"}, {"*"}}, {group, {"*"}, {"*"}}, {"", {"pods", "pods/eviction", "pods/exec"}, {"create"}}});
  k8s::resource widgets{group + "/v1", "widgets", here.space};
  REQUIRE(eventually([&] { return here.admin.get(widgets, "none").not_found(); }));
  return widgets;
}

TEST_CASE("every kind of write is refused for an old term, and admitted for the new") {
  const fenced_shop here;
  const auto widgets = allow_every_write(here);
  const json pod_spec = json::parse(R"({"containers": [{"name": "c", "image": "none"}]})");
  int trial = 0;
  const auto check = [&](const std::string& what, const std::function<k8s::response(const k8s::client&)>& write) {
    INFO(what);
    const auto lease = "lease-" + std::to_string(++trial);
    const replica old{here.own.lease(lease), here.fence};
    const auto old_term = old.term();
    here.depose(lease);
    const replica successor{here.own.lease(lease), here.fence};
    const auto new_term = successor.term();

    REQUIRE(old_term.valid());
    const auto refused = write(here.api.bound_to(old_term));
    INFO(error_of(refused).message);
    CHECK(refused.refusal == k8s::refusal::fenced);
    CHECK_FALSE(old_term.valid());
    CHECK(eventually([&] { return old_term.lost(); }));
    return write(here.api.bound_to(new_term));
  };

  for (const auto& kind : {k8s::resource{"apps/v1", "deployments", here.space}, widgets}) {
    INFO(kind.plural);
    json object{{"apiVersion", kind.api_version}, {"kind", kind.plural == "widgets" ? "Widget" : "Deployment"}};
    object["metadata"]["name"] = "a";
    object["spec"]["replicas"] = 1;
    object["spec"]["selector"]["matchLabels"]["app"] = "a";
    object["spec"]["template"] = {{"metadata", {{"labels", {{"app", "a"}}}}}, {"spec", pod_spec}};
    const auto replicas = [](const char* part, int count) { return json{{part, {{"replicas", count}}}}; };
    const auto set_to = [](const char* part, int count) { return [=](json& old) { old[part]["replicas"] = count; }; };
    const auto replace = json::parse(R"([{"op": "replace", "path": "/spec/replicas", "value": 4}])");
    auto scale = kind;
    scale.subresource = "scale";
    auto status = kind;
    status.subresource = "status";

    body_of(check("create", [&](auto& api) { return api.create(kind, object); }));
    body_of(check("update", [&](auto& api) { return api.modify(kind, "a", set_to("spec", 2)); }));
    body_of(check("merge patch", [&](auto& api) { return api.patch(kind, "a", replicas("spec", 3)); }));
    body_of(check("JSON patch", [&](auto& api) { return api.patch(kind, "a", replace, k8s::patch_type::json); }));
    body_of(check("apply", [&](auto& api) { return api.apply(kind, object, {.force = true}); }));
    body_of(check("update status", [&](auto& api) { return api.modify(status, "a", set_to("status", 1)); }));
    body_of(check("patch status", [&](auto& api) { return api.patch_status(kind, "a", replicas("status", 2)); }));
    body_of(check("update scale", [&](auto& api) { return api.modify(scale, "a", set_to("spec", 5)); }));
    body_of(check("patch scale", [&](auto& api) { return api.patch(scale, "a", replicas("spec", 6)); }));
    body_of(check("delete", [&](auto& api) { return api.remove(kind, "a"); }));
    body_of(check("create by apply", [&](auto& api) { return api.apply(kind, object); }));
    body_of(check("delete a collection", [&](auto& api) { return api.remove_collection(kind, {}); }));
  }

  const json named{{"metadata", {{"name", here.space}}}};
  auto pod = named;
  pod["spec"] = pod_spec;
  body_of(here.admin.create({"v1", "pods", here.space}, pod));
  auto eviction = named;
  eviction.update({{"apiVersion", "policy/v1"}, {"kind", "Eviction"}});
  // Admitted, it gets as far as finding that the Pod has no node.
  CHECK(check("exec", [&](auto& api) { return api.create({"v1", "pods", here.space, "exec"}, named); }).status == 400);
  body_of(check("eviction", [&](auto& api) { return api.create({"v1", "pods", here.space, "eviction"}, eviction); }));
  body_of(check("cluster-scoped create", [&](auto& api) { return api.create({"v1", "nodes"}, named); }));
  body_of(check("strategic patch", [&](auto& api) {
    return api.patch(here.maps, "data", {{"data", {{"a", "b"}}}}, k8s::patch_type::strategic);
  }));
  body_of(here.write(here.api, "of no term"));
}

inline void race_late_writes(int fenced_trials) {
  const bool is_held = GENERATE(true, false);  // Otherwise its leader is frozen, with its term checked.
  const bool is_fenced = GENERATE(true, false);
  CAPTURE(is_held, is_fenced);
  const fenced_shop here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  const auto far = here.as_operator(proxy.port());
  const before_work old_gate = is_fenced ? fenced_shop::fence_of(far) : before_work{};
  const before_work new_gate = is_fenced ? here.fence : before_work{};

  const int trials = is_fenced ? fenced_trials : 3;
  int landed = 0;
  for (int trial = 0; trial < trials; ++trial) {
    replica old{here.own.lease("x"), old_gate};
    const auto old_api = k8s::client{far}.bound_to(old.term());
    if (is_held) proxy.intercept({.target_part = "/configmaps/", .action = support::interference::hold});
    auto late =
        std::async(is_held ? std::launch::async : std::launch::deferred, [&] { return here.write(old_api, "old"); });
    await_interceptions(proxy);

    here.depose("x");
    replica successor{here.own.lease("x"), new_gate};
    body_of(here.write(here.api.bound_to(successor.term()), "new"));
    proxy.release_held();
    CHECK(late.get().status == (is_fenced ? 403 : 200));
    if (here.value() == "old") ++landed;
    successor.elector.request_stop();
    REQUIRE(successor.elector.join().released);
  }
  CHECK(landed == (is_fenced ? 0 : trials));
}

TEST_CASE("a write that arrives after the successor has begun lands only without the fence") { race_late_writes(10); }

TEST_CASE("none of 200 late writes lands with the fence", "[.long]") { race_late_writes(200); }

TEST_CASE("a term that finds a later one in the ledger ends at once, and starts no work") {
  const fenced_shop here;
  const json later = json::array({here.space + "/x/99999999999999999999999"});
  here.set_entries(later);
  replica old{here.own.lease("x"), here.fence};
  CHECK(old.end_without_work().reason == tenure::end_reason::lost);
  CHECK(old.terms.size() == 0);
  CHECK(here.entries() == later);
  CHECK_THAT(old.log(), contains("the later term 99999999999999999999999") && contains("kubectl patch role"));
}

TEST_CASE("a term that is frozen while it enters does not replace a later one") {
  const fenced_shop here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  proxy.intercept({.method = "PATCH", .action = support::interference::hold});
  replica old{here.own.lease("x"), fenced_shop::fence_of(here.as_operator(proxy.port()))};
  await_interceptions(proxy);
  here.depose("x");
  const replica successor{here.own.lease("x"), here.fence};
  const auto expected = json::array({fenced_shop::entry_of(successor.term())});
  proxy.release_held();
  REQUIRE(here.entries() == expected);
  CHECK(old.end_without_work().reason == tenure::end_reason::lost);
  CHECK(old.terms.size() == 0);
}

TEST_CASE("a deleted Lease, and a reinstalled policy, leave the fence standing") {
  const fenced_shop here;
  const replica old{here.own.lease("x"), here.fence};
  const auto old_api = here.api.bound_to(old.term());
  SECTION("Lease") {
    here.erase("x");
    body_of(here.write(old_api, "no successor yet"));
    // Only a forged release lets a successor in while the old term goes on.
    auto lease = here.cluster.lease("x");
    const auto forged = tenure::detail::released_record({.nonce = 1, .holder = "forger"}, {});
    as<tenure::written>(tenure::detail::await_create(lease, forged, patience));
  }
  SECTION("policy") {
    body_of(here.admin.remove(here.policy_bindings, here.policy));
    body_of(here.admin.remove(here.policies, here.policy));
    const auto before = here.entries();
    plane().apply(here.manifests);
    CHECK(here.entries() == before);
    here.depose("x");
  }
  const replica successor{here.own.lease("x"), here.fence};
  body_of(here.write(here.api.bound_to(successor.term()), "new"));
  // The server reloads its policies once a second, so it may notice the removal only now.
  CHECK(eventually([&] { return here.write(old_api, "old", {.dry_run = true}).deposed(); }));
  CHECK(here.value() == "new");
}

TEST_CASE("the fence holds on two API servers") {
  const fenced_shop here;
  const support::reserved_port port;
  const auto second_server = plane().start_another_server(port);
  const auto second = here.as_operator(port.number());
  const auto second_fence = fenced_shop::fence_of(second);
  const auto both = [&](const tenure::term& term) {
    here.fence(term);
    second_fence(term);
  };
  for (int trial = 0; trial < 6; ++trial) {
    // The old term writes to one server, and its successor passes the barrier on that one, and enters through the
    // other.
    const k8s::client api{trial % 2 == 0 ? here.own : second};
    const replica old{here.own.lease("x"), trial % 2 == 0 ? here.fence : second_fence};
    const auto old_api = api.bound_to(old.term());
    here.depose("x");
    replica successor{second.lease("x"), both};
    body_of(here.write(api.bound_to(successor.term()), "new"));
    CHECK(here.write(old_api, "old").refusal == k8s::refusal::fenced);
    successor.elector.request_stop();
    REQUIRE(successor.elector.join().released);
  }
  CHECK(here.value() == "new");
}

TEST_CASE("a narrowed fence checks its resources, and its clients write no others") {
  const std::string resource = GENERATE("configmaps", "*.apps", "controllerrevisions.apps", "controllerrevisions");
  CAPTURE(resource);
  const fenced_shop here{{resource}};
  plane().grant(here.space, "operator", {{"", {"secrets"}, {"create"}}, {"apps", {"*"}, {"*"}}});
  const k8s::resource revisions{"apps/v1", "controllerrevisions", here.space};
  const json object{{"metadata", {{"name", "a"}}}, {"data", json::object()}};
  const replica old{here.own.lease("x"), here.fence};
  const auto old_api = here.api.bound_to(old.term());
  here.depose("x");
  const replica successor{here.own.lease("x"), here.fence};
  static_cast<void>(successor.term());
  CHECK_THAT(error_of(old_api.create({"v1", "secrets", here.space}, object)).message,
             contains("the fence does not check"));
  CHECK(here.admin.get({"v1", "secrets", here.space}, "a").not_found());
  CHECK(old_api.create(resource == "configmaps" ? here.maps : revisions, object).refusal == k8s::refusal::fenced);
}

TEST_CASE("a fenced client neither changes nor deletes what a misspelt fence leaves out") {
  const fenced_shop here{{"configmap"}};
  const replica leader{here.own.lease("x"), here.fence};
  const auto api = here.api.bound_to(leader.term());
  for (const auto& reply :
       {here.write(api, "late"), api.remove(here.maps, "data"), api.remove_collection(here.maps, {})}) {
    CHECK_THAT(error_of(reply).message, contains("the fence does not check"));
    CHECK_FALSE(error_of(reply).may_have_committed);
  }
  CHECK(here.value().is_null());
}

TEST_CASE("a fenced client's first deletion may be of a Pod that is terminating") {
  const fenced_shop here;
  plane().apply(
      "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: pods, namespace: " + here.space +
      "}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, "
      "subjects: [{kind: ServiceAccount, name: operator}]}");
  const k8s::resource pods{"v1", "pods", here.space};
  body_of(here.admin.create(pods, R"({"metadata": {"name": "p"}, "spec": {"nodeName": "n",
      "serviceAccountName": "operator", "containers": [{"name": "c", "image": "none"}]}})"_json));
  body_of(here.admin.remove(pods, "p"));
  REQUIRE(eventually([&] { return static_cast<bool>(here.api.get(pods, "p")); }));
  const replica leader{here.own.lease("x"), here.fence};
  body_of(here.api.bound_to(leader.term()).remove(pods, "p"));
  CHECK(body_of(here.admin.get(pods, "p"))["metadata"]["deletionGracePeriodSeconds"] == 30);
}

TEST_CASE("a fenced client sends no write to an admission policy, which no policy checks") {
  const fenced_shop here;
  plane().apply("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: " + here.space +
                "}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, "
                "subjects: [{kind: ServiceAccount, name: operator, namespace: " +
                here.space + "}]}");
  REQUIRE(eventually([&] { return static_cast<bool>(here.api.get(here.policies, here.policy)); }));
  const replica leader{here.own.lease("x"), here.fence};
  const auto api = here.api.bound_to(leader.term());
  CHECK_THAT(error_of(api.remove(here.policy_bindings, here.policy)).message, contains("the fence does not check"));
  body_of(here.admin.get(here.policy_bindings, here.policy));
  body_of(api.create({"authentication.k8s.io/v1", "tokenreviews"}, {{"spec", {{"token", "none"}}}}));
}

TEST_CASE("a manager's terms enter together on a slow link, before any of their work") {
  constexpr std::size_t leases = 64;
  const fenced_shop here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  support::proxy network{proxy.port()};
  network.set_latency(25ms);
  const auto far = here.as_operator(network.port());
  const replica proof_that_it_is_in_force{here.own.lease("first"), here.fence};
  static_cast<void>(proof_that_it_is_in_force.term());
  proxy.intercept({.method = "GET", .action = support::interference::hold});
  const collected<tenure::term> entering;
  const auto gate = [entering, fence = fenced_shop::fence_of(far)](const tenure::term& term) {
    entering(term);
    fence(term);
  };
  const collected<k8s::response> replies;
  tenure::manager manager{here.own, {.timings = {150s, 100s, 20s}, .on_event = {}, .before_work = gate}};
  for (std::size_t index = 0; index < leases; ++index) {
    const auto name = "shard-" + std::to_string(index);
    const auto work = [&, name](const tenure::term& term) {
      replies(k8s::client{far}.bound_to(term).create(here.maps, {{"metadata", {{"name", name}}}}));
      term.wait();
    };
    manager.add(name, work, {.lease = {.name = name}});
  }
  auto ended = std::async(std::launch::async, [&] { return manager.run({}); });
  await_interceptions(proxy);
  static_cast<void>(entering.at(leases - 1));
  CHECK(replies.size() == 0);
  CHECK_FALSE(manager.health().leading());
  // So that the barrier is tried again for terms that have entered already.
  proxy.intercept({.target_part = "dryRun", .times = 2});
  proxy.release_held();
  CHECK(eventually([&] { return replies.size() == leases; }));
  manager.request_stop();
  CHECK(ended.get().exit_code() == 0);
  for (const auto& reply : replies.all()) body_of(reply);
  CHECK(here.entries().size() == leases + 1);
  CHECK(std::ranges::count_if(proxy.requests("PATCH"), [](const auto& sent) { return sent.body != "{}"; }) <= 4);
  CHECK(proxy.requests("PATCH").size() < leases / 2);
}

TEST_CASE("the entries of Leases that are gone do not pile up") {
  const fenced_shop here;
  const bool may_list = GENERATE(true, false);
  support::proxy proxy{plane().port(), plane().server_ca()};
  if (!may_list) proxy.intercept({.target_part = "/leases?", .status = 403, .times = 1000});
  const auto fence = fenced_shop::fence_of(here.as_operator(proxy.port()));
  const replica lasting{here.own.lease("lasting"), fence};
  const auto entry = fenced_shop::entry_of(lasting.term());
  for (int job = 0; job < 40; ++job) {
    const auto name = "job-" + std::to_string(job);
    replica passing{here.own.lease(name), fence};
    static_cast<void>(passing.term());
    passing.elector.request_stop();
    passing.elector.join();
    here.erase(name);
  }
  const auto entries = here.entries();
  CHECK(entries.size() < 20);
  CHECK(std::count(entries.begin(), entries.end(), entry) == 1);
}

TEST_CASE("contenders that spread their Leases write through the fence") {
  const fenced_shop here;
  const auto start = [&] {
    return support::process{{TENURE_BIN_DIR "/contender", "--name=a", "--name=b", "--spread=shop", "--write=data",
                             "--fence", "--kubeconfig=" + plane().kubeconfig({here.token, 0, here.space})}};
  };
  const auto await_writes = [&](const support::contender_line& started) {
    const auto key = 't' + started.token.to_string();
    CHECK(eventually([&] {
      return std::stoi(body_of(here.admin.get(here.maps, "data")).value("data", json::object()).value(key, "0")) >= 3;
    }));
    const auto entries = here.entries();
    CHECK(std::count(entries.begin(), entries.end(),
                     here.space + '/' + started.lease + '/' + started.token.to_string()) == 1);
  };
  plane().grant(here.space, "operator", {{.verbs = {"patch", "delete"}}});
  const auto first = start();
  for (const auto* lease : {"a", "b"}) await_writes(support::expect_event(first, "started", {lease}));
  const auto second = start();
  await_writes(support::expect_event(second, "started"));
  CHECK(first.stop(SIGTERM) == 0);
  for (const auto* lease : {"a", "b"}) await_writes(support::expect_event(second, "started", {lease}));
  CHECK(second.stop(SIGTERM) == 0);
}

}  // namespace kube_test
