#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <set>
#include <tuple>

#include <yaml-cpp/yaml.h>

#include <tenure/detail/config.hpp>
#include <tenure/detail/text/json_string.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/elector/detail/beat_link.hpp>
#include <tenure/kubernetes/detail/api/built_in_kinds.hpp>
#include <tenure/kubernetes/detail/api/names.hpp>
#include <tenure/kubernetes/detail/cache/metadata.hpp>
#include <tenure/kubernetes/manifests.hpp>
#include <tenure/manager/settings.hpp>

namespace tenure::detail::kube {

/// Verbs by namespace, and then by group, resource and name. An empty namespace is the whole cluster, and an empty name
/// is any.
using grants =
    std::map<std::string, std::map<std::tuple<std::string, std::string, std::string>, std::set<std::string>>>;

inline grants grants_for(const kubernetes::deployment_plan& plan) {
  grants all;
  const auto grant = [&all](const std::string& home, const kubernetes::right& wanted, const std::string& only = {}) {
    const auto& kind = wanted.kind;
    const auto resource = kind.plural + (kind.subresource.empty() ? "" : '/' + kind.subresource);
    all[home][{group_of(kind.api_version), resource, only}].insert(wanted.verbs.begin(), wanted.verbs.end());
  };
  for (const auto& each : plan.rights) {
    const bool is_anywhere =
        each.kind.namespace_name.empty() && !is_cluster_wide(each.kind) && !plan.namespaces.empty();
    for (const auto& home : is_anywhere ? plan.namespaces : std::vector{each.kind.namespace_name}) grant(home, each);
  }
  const auto& settings = plan.settings;
  const auto& home = settings.resource_namespace.empty() ? plan.namespace_name : settings.resource_namespace;
  const kubernetes::resource leases{"coordination.k8s.io/v1", "leases"};
  auto held = plan.leases;
  held.push_back({home, settings.resource_name});
  for (const auto& each : held) {
    const auto& place = each.namespace_name.empty() ? home : each.namespace_name;
    grant(place, {{"v1", "events"}, {"create", "patch"}});
    grant(place, {leases, {"create"}});  // Kubernetes cannot limit this by name.
    grant(place, {leases, {"get", "watch", "update"}}, each.name);
    if (each.name.empty()) grant(place, {leases, {"list", "patch", "delete"}});
  }
  return all;
}

/// One Role for each namespace, and one ClusterRole, with their bindings. Outside the account's namespace their names
/// have it too, since another may have a namesake.
inline std::vector<json> roles_for(const kubernetes::deployment_plan& plan) {
  const std::string group = "rbac.authorization.k8s.io";
  std::vector<json> all;
  for (const auto& [home, rules] : grants_for(plan)) {
    const std::string kind = home.empty() ? "ClusterRole" : "Role";
    json role{{"apiVersion", group + "/v1"}, {"kind", kind}};
    role["metadata"]["name"] = home == plan.namespace_name ? plan.name : plan.namespace_name + ':' + plan.name;
    if (!home.empty()) role["metadata"]["namespace"] = home;
    json binding = role;
    binding["kind"] = kind + "Binding";
    binding["roleRef"] = {{"apiGroup", group}, {"kind", kind}, {"name", role["metadata"]["name"]}};
    binding["subjects"][0] = {{"kind", "ServiceAccount"}, {"name", plan.name}, {"namespace", plan.namespace_name}};
    for (const auto& [what, verbs] : rules) {
      const auto& [of_group, resource, only] = what;
      json rule{{"apiGroups", json::array({of_group})}, {"resources", json::array({resource})}, {"verbs", verbs}};
      if (!only.empty()) rule["resourceNames"] = json::array({only});
      role["rules"].push_back(std::move(rule));
    }
    all.insert(all.end(), {role, binding});
  }
  return all;
}

/// Null if it serves nothing outside its Pod.
inline json port_of(const char* name, const std::string& address) {
  std::uint16_t number = 0;
  if (address.empty() || address == "0") return nullptr;
  if (!parse_number(std::string_view{address}.substr(address.rfind(':') + 1), number) || number == 0) {
    throw settings_error{"the address " + in_quotes(address) + " needs a port of its own to be deployed"};
  }
  if (address.starts_with("127.") || address.starts_with("localhost:") || address.starts_with("[::1]")) {
    if (std::string_view{name} == "probes")
      throw settings_error{"the kubelet cannot reach probes at the loopback address " + in_quotes(address)};
    return nullptr;
  }
  return {{"name", name}, {"containerPort", number}};
}

inline json container_for(const kubernetes::deployment_plan& plan, const char* name,
                          const std::vector<std::string>& arguments) {
  json container{{"name", name}, {"image", plan.image}};
  for (const auto& each : arguments) {
    std::string literal;  // The kubelet would put a variable's value in place of `$(NAME)`.
    for (const char c : each) literal.append(c == '$' ? 2 : 1, c);
    container["args"].push_back(std::move(literal));
  }
  container["volumeMounts"][0] = {{"name", "resume"}, {"mountPath", "/var/run/" + plan.name}};
  container["securityContext"] =
      R"({"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}})"_json;
  return container;
}

/// `base`, with those of the leader's settings that a witness heeds.
inline operator_settings witnessing(const operator_settings& leader, operator_settings base) {
  base.witness = true;
  base.resume_file = leader.resume_file;
  base.trust_volume = leader.trust_volume;
  base.witness_delay = leader.witness_delay;
  base.grace_period = leader.grace_period;
  base.log_format = leader.log_format;
  return base;
}

inline json pod_for(const kubernetes::deployment_plan& plan, const json& selector) {
  auto settings = plan.settings;
  settings.resume_file = "/var/run/" + plan.name + "/resume";
  auto arguments = plan.arguments;
  for (auto& each : to_flags(settings, plan.defaults)) arguments.push_back(std::move(each));

  json program = container_for(plan, "operator", arguments);
  program["resources"] = {{"requests", {{"cpu", "10m"}, {"memory", plan.memory}}},
                          {"limits", {{"memory", plan.memory}}}};
  if (auto probes = port_of("probes", settings.health_probe_bind_address); !probes.is_null()) {
    program["ports"].push_back(std::move(probes));
    program["livenessProbe"]["httpGet"] = {{"path", "/healthz"}, {"port", "probes"}};
    program["readinessProbe"] = {{"httpGet", {{"path", "/readyz"}, {"port", "probes"}}}, {"periodSeconds", 2}};
  }
  if (auto metrics = port_of("metrics", settings.metrics_bind_address); !metrics.is_null())
    program["ports"].push_back(std::move(metrics));
  if (plan.heartbeats) {
    program["env"] = R"([{"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
                         {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}])"_json;
    program["args"].push_back("--leader-elect-heartbeat-address=[$(POD_IP)]:7946");
    program["ports"].push_back({{"name", "heartbeats"}, {"containerPort", 7946}, {"protocol", "UDP"}});
  }

  // A native sidecar starts before the operator, and is stopped after it.
  json witness = container_for(plan, "witness", to_flags(witnessing(settings, plan.defaults), plan.defaults));
  witness["restartPolicy"] = "Always";
  witness["volumeMounts"][0]["readOnly"] = true;
  witness["resources"] = R"({"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"memory": "64Mi"}})"_json;

  // The replicas go on different nodes where there are several, so that one failure leaves a standby.
  auto pod =
      R"({"securityContext": {"runAsNonRoot": true, "runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}},
                 "volumes": [{"name": "resume", "emptyDir": {}}],
                 "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "kubernetes.io/hostname",
                     "whenUnsatisfiable": "ScheduleAnyway", "matchLabelKeys": ["pod-template-hash"]}]})"_json;
  pod["topologySpreadConstraints"][0]["labelSelector"] = selector;
  pod["serviceAccountName"] = plan.name;
  // The releases may take four seconds more than the grace period.
  pod["terminationGracePeriodSeconds"] = std::chrono::ceil<std::chrono::seconds>(settings.grace_period).count() + 5;
  pod["initContainers"][0] = std::move(witness);
  pod["containers"][0] = std::move(program);
  return pod;
}

inline void check_plan(const kubernetes::deployment_plan& plan) {
  auto names = plan.namespaces;
  names.insert(names.end(), {plan.name, plan.namespace_name});
  for (const auto& name : names) {
    if (!is_name_part(name) || name.size() > 63) {
      throw settings_error{in_quotes(name) + " is not a name of lower-case letters, digits and hyphens"};
    }
  }
  if (plan.image.empty() || printable(plan.image) != plan.image || plan.image.find(' ') != std::string::npos) {
    throw settings_error{in_quotes(plan.image) + " is not the name of an image"};
  }
  if (!plan.settings.leader_elect) throw settings_error{"a Deployment has two replicas, so it needs leader election"};
  const auto& given = plan.settings;
  for (const auto& [name, is_set] : {std::pair{"kubeconfig", !given.kubeconfig.empty()},
                                     {"context", !given.context.empty()},
                                     {"leader-elect-identity", !given.identity.empty()},
                                     {"leader-elect-resume-file", !given.resume_file.empty()},
                                     {"leader-elect-heartbeat-address", !given.heartbeat_address.empty()},
                                     {"leader-elect-witness", given.witness}}) {
    if (is_set) throw settings_error{std::string{"--"} + name + " cannot go into a Deployment"};
  }
  if (!plan.heartbeats && given.heartbeat_timeout != heartbeat_options{}.timeout)
    throw settings_error{"--leader-elect-heartbeat-timeout needs --heartbeats"};
  if (plan.heartbeats && given.witness_delay > duration::zero())
    throw settings_error{"heartbeats rule out a witness's delay, since a deputy would not wait for it"};
  validate_heartbeat({.timeout = given.heartbeat_timeout});
  static_cast<void>(resolve({given.preset, given.lease_duration, given.renew_deadline, given.retry_period}));
  if (plan.settings.grace_period == unbounded) throw settings_error{"a Pod needs a grace period that ends"};
}

/// Text is always quoted, and so is a key unless it surely reads as text.
inline void emit(YAML::Emitter& out, const json& value) {
  constexpr auto keywords =
      std::to_array<std::string_view>({"y", "n", "on", "off", "yes", "no", "true", "false", "null"});
  if (value.is_string()) {
    out << YAML::DoubleQuoted << valid_text(value.get_ref<const std::string&>());
  } else if (value.is_array()) {
    out << (std::none_of(value.begin(), value.end(), [](const json& it) { return it.is_structured(); }) ? YAML::Flow
                                                                                                        : YAML::Block)
        << YAML::BeginSeq;
    for (const json& each : value) emit(out, each);
    out << YAML::EndSeq;
  } else if (value.is_object()) {
    out << (value.empty() ? YAML::Flow : YAML::Block) << YAML::BeginMap;
    for (const auto& [name, each] : value.get_ref<const json::object_t&>()) {
      const auto lower = lower_case(name);
      const bool is_plain = is_name_part(lower) && lower.front() >= 'a' && std::ranges::count(keywords, lower) == 0;
      is_plain ? void(out << name) : emit(out, name);
      emit(out, each);
    }
    out << YAML::EndMap;
  } else {
    value.is_null() ? out << YAML::Null : out << value.dump();
  }
}

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE std::vector<nlohmann::json> manifests_for(const deployment_plan& plan) {
  using nlohmann::json;
  detail::kube::check_plan(plan);
  const auto object = [&](const char* api_version, const char* kind) {
    return json{{"apiVersion", api_version},
                {"kind", kind},
                {"metadata", {{"name", plan.name}, {"namespace", plan.namespace_name}}}};
  };
  const json selector{{"matchLabels", {{"app", plan.name}}}};
  auto all = plan.definitions;
  all.push_back(object("v1", "ServiceAccount"));
  for (auto& each : detail::kube::roles_for(plan)) all.push_back(std::move(each));

  json& deployment =
      all.emplace_back(object("apps/v1", "Deployment"))["spec"] = {{"replicas", 2}, {"selector", selector}};
  // A standby is ready, so a new Pod is warm before an old one is told to stop.
  deployment["strategy"]["rollingUpdate"] = {{"maxUnavailable", 0}, {"maxSurge", 1}};
  deployment["template"] = {{"metadata", {{"labels", selector["matchLabels"]}}},
                            {"spec", detail::kube::pod_for(plan, selector)}};
  // A drain takes one replica at a time, and is not held up by one that is broken anyway.
  all.emplace_back(object("policy/v1", "PodDisruptionBudget"))["spec"] = {
      {"maxUnavailable", 1}, {"unhealthyPodEvictionPolicy", "AlwaysAllow"}, {"selector", selector}};
  return all;
}

TENURE_INLINE std::string to_yaml(const std::vector<nlohmann::json>& objects) {
  std::string text;
  for (const auto& each : objects) {
    YAML::Emitter out;
    detail::kube::emit(out, each);
    // YAML would fold or refuse some characters that the emitter leaves bare. They can be only within quotes.
    text += "---\n";
    for (std::string_view lines = out.c_str(); !lines.empty(); text += '\n')
      detail::append_escaped(text, detail::take_field(lines, '\n'));
  }
  return text;
}

}  // namespace tenure::kubernetes
