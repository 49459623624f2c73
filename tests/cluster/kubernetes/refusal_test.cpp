// What a real API server says of a write reaches the user, and a Secret's values do not.

#include <tenure/kubernetes/reconcile.hpp>

#include "common.hpp"
#include "support/fixture/proxy.hpp"

namespace kube_test {
namespace {

json sample_deployment(const json& more) {
  auto made = json::parse(R"({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}, "spec": {
      "selector": {"matchLabels": {"a": "b"}},
      "template": {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "a", "image": "a"}]}}}})");
  made["metadata"]["annotations"]["long"] = std::string(20'000, 'x');
  made.merge_patch(more);
  return made;
}

/// Has a policy judge the Secrets of the site, and quote the password in doing so.
void install_talkative_policy(const site& here, const std::string& action) {
  const k8s::client api{here.cluster};
  const json name{{"name", here.space + (action == "Deny" ? "-deny" : "-warn")}};
  auto policy = json::parse(R"json({"spec": {
      "matchConstraints": {"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"],
                                              "resources": ["secrets"]}]},
      "validations": [{"messageExpression": "'weak password ' + oldObject.data.password", "reason": "Forbidden"}]}})json");
  policy["metadata"] = name;
  policy["spec"]["validations"][0]["expression"] = "!('" + action + "' in object.data)";
  body_of(api.create({"admissionregistration.k8s.io/v1", "validatingadmissionpolicies"}, policy));
  body_of(api.create({"admissionregistration.k8s.io/v1", "validatingadmissionpolicybindings"},
                     {{"metadata", name}, {"spec", {{"policyName", name["name"]}, {"validationActions", {action}}}}}));
}

}  // namespace

TEST_CASE("an eviction that a budget refuses comes back at once") {
  const site here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  const k8s::client api{here.connect({.port = proxy.port()})};
  const k8s::resource budgets{"policy/v1", "poddisruptionbudgets", here.space};
  auto pod = sample_deployment(json::object())["spec"]["template"];
  pod["metadata"]["name"] = "a";
  pod["metadata"]["labels"]["app"] = "a";
  body_of(api.create({"v1", "pods", here.space}, pod));
  body_of(api.patch_status(
      {"v1", "pods", here.space}, "a",
      R"({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}})"_json));
  body_of(api.create(budgets, R"({"metadata": {"name": "a"},
                                  "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "a"}}}})"_json));
  body_of(api.patch_status(budgets, "a", {{"status", {{"observedGeneration", 1}}}}));

  const auto before = proxy.requests().size();
  const auto refused = api.create({"v1", "pods", here.space, "eviction"},
                                  R"({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "a"}})"_json);
  CHECK(refused.status == 429);
  CHECK_THAT(error_of(refused).message, contains("disruption budget"));
  CHECK(proxy.requests().size() == before + 1);
}

TEST_CASE("a field that the kind does not have is an error that names it, unless the call says otherwise") {
  const site here;
  const collected<tenure::event> log;
  const k8s::client api{here.connect({}, {.on_event = log})};
  const k8s::resource deployments{"apps/v1", "deployments", here.space};
  const json slip{{"spec", {{"replica", 2}}}};
  const auto mistyped = sample_deployment(slip);
  CHECK_THAT(error_of(api.create(deployments, mistyped)).message, contains("spec.replica"));
  CHECK(api.get(deployments, "a").not_found());

  body_of(api.create(deployments, mistyped, {.field_validation = k8s::field_validation::ignore}));
  for (const auto& reply :
       {api.update(deployments, mistyped), api.patch(deployments, "a", slip),
        api.patch(deployments, "a", slip, k8s::patch_type::strategic), api.apply(deployments, mistyped),
        api.modify(deployments, "a", [&](json& object) { object.merge_patch(slip); })}) {
    CHECK_THAT(error_of(reply).message, contains("spec.replica"));
  }
  CHECK_THAT(error_of(api.patch_status(deployments, "a", {{"status", {{"phaze", "x"}}}})).message,
             contains("status.phaze"));

  const k8s::call_options lenient{.field_validation = k8s::field_validation::warn};
  for (int i = 0; i < 3; ++i)
    body_of(api.modify(deployments, "a", [&](json& object) { object.merge_patch(slip); }, lenient));
  body_of(api.patch(deployments, "a", {{"spec", {{"other", 1}}}}, k8s::patch_type::merge, lenient));
  CHECK_THAT(log.at(0).message, contains(R"(the server warns: unknown field "spec.replica")"));
  CHECK_THAT(log.at(1).message, contains("spec.other"));
  CHECK(log.size() == 2);
}

TEST_CASE("a condition is stored on a kind whose conditions have no observedGeneration") {
  const site here;
  const k8s::client api{here.cluster};
  const k8s::resource deployments{"apps/v1", "deployments", here.space};
  auto object = body_of(api.create(deployments, sample_deployment(json::object())));
  for (const auto* type : {"First", "Second"})
    k8s::set_condition(object, {.type = type, .status = true, .reason = "Why"});
  CHECK(body_of(api.patch_status(deployments, "a", {{"status", object["status"]}}))["status"]["conditions"].size() ==
        2);
  object["metadata"].erase("resourceVersion");
  body_of(api.update_status(deployments, object));
  object["status"]["phaze"] = "x";
  CHECK_THAT(error_of(api.update_status(deployments, object)).message, contains("status.phaze"));
}

TEST_CASE("each warning is logged once, also a Lease's, and however a proxy has joined them") {
  const site here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  const collected<tenure::event> log;
  const auto cluster = here.connect({.port = proxy.port()}, {.on_event = log});
  as<tenure::written>(create(here.cluster.lease("x"), held_by("a")));
  proxy.intercept({.status = 200,
                   .body = here.stored("x").dump(),
                   .headers = {R"(warning: 299 - "say \"one\", please", 299 - "two")", "Warning: junk"},
                   .times = 2});
  for (int i = 0; i < 2; ++i) as<tenure::snapshot>(fetch(cluster.lease("x")));
  proxy.intercept({.status = 200, .body = "{}", .headers = {R"(Warning: 299 - "two")", R"(Warning: 299 - "three")"}});
  body_of(k8s::client{cluster}.get({"v1", "configmaps", here.space}, "a"));
  CHECK_THAT(log.at(0).message, contains("get leases") && contains(R"(warns: say "one", please)"));
  CHECK_THAT(log.at(1).message, contains("warns: two"));
  CHECK_THAT(log.at(2).message, contains("get configmaps") && contains("warns: three"));
}

TEST_CASE("no refusal of a write to a Secret shows a value, and each still names its cause") {
  const site here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  const collected<tenure::event> log;
  const k8s::client api{here.connect({.port = proxy.port()}, {.on_event = log})};
  const k8s::resource secrets{"v1", "secrets", here.space};
  const auto secret = [](const json& more) {
    json made{{"apiVersion", "v1"}, {"kind", "Secret"}, {"metadata", {{"name", "a"}}}};
    made.merge_patch(more);
    return made;
  };
  const auto check_text = [](const std::string& text, const std::string& cause) {
    CHECK_THAT(text, contains(cause) && !contains("hunter2") && !contains("aHVudGVyMg") && !contains("86753"));
  };
  const auto check = [&](const k8s::response& reply, const std::string& cause) {
    check_text(error_of(reply).message, cause);
    check_text(reply.body.dump(), "");
  };
  body_of(api.create(secrets, secret({{"stringData", {{"password", "hunter2"}}}})));
  const json number{{"stringData", {{"pin", 86753}}}};

  check(api.patch(secrets, "a", {{"data", {{"other", "hunter2!"}}}}), "illegal base64 data");
  check(api.patch(secrets, "a", number), "cannot unmarshal number");
  check(api.patch(secrets, "a", number, k8s::patch_type::strategic), "patch: Invalid value");
  check(api.patch(secrets, "a", {{"dta", {{"other", "hunter2"}}}}), R"(unknown field "dta")");
  check(api.patch(secrets, "a", R"([{"op": "add", "path": "/data/x", "value": 86753}])"_json, k8s::patch_type::json),
        "Invalid value");
  check(api.apply(secrets, secret(number)), ".stringData.pin: expected string");
  check(api.update(secrets, secret(number)), "cannot unmarshal number");
  check(api.patch(secrets, "a", {{"type", "other"}}), "field is immutable");
  check(api.create(secrets, secret({{"metadata", {{"name", "b"}}}, {"type", "kubernetes.io/tls"}})),
        "data[tls.key]: Required");
  check(api.create(secrets, secret(json::object())), "already exists");
  CHECK(api.patch(secrets, "none", json::object()).not_found());
  proxy.intercept({.status = 413, .body = R"(too large: {"stringData":{"password":"hunter2"}})"});
  check(api.patch(secrets, "a", json::object()), "HTTP 413");
  const json denial{{"kind", "Status"},
                    {"reason", "hunter2 is weak"},
                    {"message", R"(admission webhook "strength" denied the request: hunter2 is weak)"}};
  proxy.intercept({.status = 403, .body = denial.dump()});
  check(api.patch(secrets, "a", json::object()), "strength");

  if (api.list({"admissionregistration.k8s.io/v1", "validatingadmissionpolicies"}).no_route()) return;  // Before 1.30.
  for (const auto* action : {"Deny", "Warn"}) install_talkative_policy(here, action);
  const auto dry_patch = [&](const char* key) {
    return api.patch(secrets, "a", {{"data", {{key, ""}}}}, k8s::patch_type::merge, {.dry_run = true});
  };
  REQUIRE(eventually([&] { return !dry_patch("Deny") && dry_patch("Warn") && log.size() > 0; }));
  check(dry_patch("Deny"), here.space + "-deny");
  check_text(log.at(0).message, here.space + "-warn");
}

}  // namespace kube_test
