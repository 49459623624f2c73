#pragma once

#include <string>

#include <nlohmann/json.hpp>

namespace bench {

/// That of an ordinary server with a sidecar. As the API server gives it, such a Pod is about 9 KB of JSON.
inline nlohmann::json pod_spec() {
  auto container =
      R"({"image": "registry.example.com/shop/server:1.42.0", "args": ["--listen=:8080", "--log-format=json"],
    "ports": [{"name": "http", "containerPort": 8080}, {"name": "metrics", "containerPort": 9090}],
    "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
    "readinessProbe": {"httpGet": {"path": "/readyz", "port": "http"}},
    "livenessProbe": {"httpGet": {"path": "/healthz", "port": "http"}},
    "securityContext": {"runAsNonRoot": true, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
    "volumeMounts": [{"name": "settings", "mountPath": "/etc/shop"}, {"name": "scratch", "mountPath": "/tmp"}]})"_json;
  for (int i = 0; i < 11; ++i) {
    container["env"].push_back({{"name", "SHOP_SETTING_" + std::to_string(i)},
                                {"value", "https://service-" + std::to_string(i) + ".example.com/api"}});
  }
  auto spec =
      R"({"volumes": [{"name": "settings", "configMap": {"name": "shop"}}, {"name": "scratch", "emptyDir": {}}]})"_json;
  for (const char* name : {"server", "sidecar"}) {
    container["name"] = name;
    spec["containers"].push_back(container);
    container["ports"] = R"([{"name": "proxy", "containerPort": 8443}, {"name": "admin", "containerPort": 9901}])"_json;
  }
  return spec;
}

}  // namespace bench
