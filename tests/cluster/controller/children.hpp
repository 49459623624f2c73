#pragma once

#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

namespace widgets {

/// Children as people write them, by their plural. Few are spelt as the server stores them.
inline std::vector<std::pair<std::string, nlohmann::json>> ordinary_children() {
  using nlohmann::json;
  const auto pod = R"({"metadata": {"labels": {"app": "a"}, "annotations": {}, "creationTimestamp": null}, "spec": {
    "hostNetwork": false, "nodeSelector": {"disk": "ssd"}, "securityContext": {}, "imagePullSecrets": [],
    "tolerations": [{"key": "spot", "operator": "Exists"}],
    "volumes": [{"name": "tmp", "emptyDir": {}}, {"name": "config", "configMap": {"name": "a"}}],
    "containers": [{"name": "main", "image": "none", "args": ["--port", "80"], "stdin": false,
      "env": [{"name": "EMPTY", "value": ""}, {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
      "ports": [{"name": "http", "containerPort": 80}], "readinessProbe": {"httpGet": {"port": "http"}},
      "volumeMounts": [{"name": "tmp", "mountPath": "/tmp", "readOnly": false}],
      "resources": {"requests": {"cpu": "0.5", "memory": "1024Mi"}, "limits": {"cpu": 1}}},
      {"name": "side", "image": "none", "resources": {}}]}})"_json;
  auto job_pod = pod;
  job_pod["spec"]["restartPolicy"] = "Never";
  const json selector{{"matchLabels", {{"app", "a"}}}};
  const auto claim = R"({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}})"_json;
  const json claims = json::array({{{"metadata", {{"name", "data"}}}, {"spec", claim}}});

  std::vector<std::pair<std::string, json>> all;
  const auto add = [&](const char* api_version, const char* plural, const char* kind, json rest) {
    rest.update({{"apiVersion", api_version}, {"kind", kind}});
    rest["metadata"] = {{"name", "child"}, {"labels", {{"app", "a"}}}};
    all.emplace_back(plural, std::move(rest));
  };
  const char* const rbac = "rbac.authorization.k8s.io/v1";
  add("v1", "configmaps", "ConfigMap",
      R"({"data": {"a": "1", "empty": ""}, "binaryData": {}, "immutable": false})"_json);
  add("v1", "secrets", "Secret", R"({"data": {"a": "YQ==", "b": "Yg=="}})"_json);
  add("v1", "serviceaccounts", "ServiceAccount",
      R"({"automountServiceAccountToken": false, "imagePullSecrets": [{"name": "a"}], "secrets": [{"name": "a"}]})"_json);
  add("v1", "services", "Service", R"({"spec": {"selector": {"app": "a"}, "publishNotReadyAddresses": false, "ports": [
      {"name": "http", "port": 80, "targetPort": "http"}, {"name": "dns", "port": 53, "protocol": "UDP"}]}})"_json);
  add("v1", "persistentvolumeclaims", "PersistentVolumeClaim", {{"spec", claim}});
  add(rbac, "roles", "Role", R"({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]})"_json);
  add(rbac, "rolebindings", "RoleBinding",
      R"({"roleRef": {"kind": "Role", "name": "a"}, "subjects": [{"kind": "User", "name": "a"}]})"_json);
  add("networking.k8s.io/v1", "networkpolicies", "NetworkPolicy", R"({"spec": {"podSelector": {}, "egress": [],
      "ingress": [{"from": [{"podSelector": {"matchLabels": {"app": "a"}}}], "ports": [{"port": 80}]}]}})"_json);
  add("networking.k8s.io/v1", "ingresses", "Ingress", R"({"spec": {"rules": [{"host": "a.invalid", "http": {"paths": [
      {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "a", "port": {"number": 80}}}}]}}]}})"_json);
  add("policy/v1", "poddisruptionbudgets", "PodDisruptionBudget",
      {{"spec", {{"maxUnavailable", 0}, {"selector", selector}}}});
  add("apps/v1", "deployments", "Deployment",
      {{"spec",
        {{"replicas", 0}, {"paused", false}, {"strategy", json::object()}, {"selector", selector}, {"template", pod}}},
       {"status", json::object()}});
  add("apps/v1", "statefulsets", "StatefulSet",
      {{"spec", {{"serviceName", "a"}, {"selector", selector}, {"template", pod}, {"volumeClaimTemplates", claims}}}});
  add("batch/v1", "cronjobs", "CronJob",
      {{"spec", {{"schedule", "@daily"}, {"suspend", false}, {"jobTemplate", {{"spec", {{"template", job_pod}}}}}}}});
  add("test.example.com/v1", "gadgets", "Gadget",
      R"({"spec": {"size": 1, "ratio": 0.5, "on": false, "parts": [{"name": "a"}], "map": {"a": {"b": ""}}, "none": {}}})"_json);
  return all;
}

}  // namespace widgets
