#pragma once

#include <tenure/kubernetes/typed_controller.hpp>

namespace website {

namespace k8s = tenure::kubernetes;
using nlohmann::json;

struct spec {
  std::string html{};
  std::string image = "nginx";
  int replicas = 1;
};
TENURE_FIELDS(spec, (html, k8s::required, k8s::description("The page that is served.")), image,
              (replicas, k8s::minimum(0)));

struct status {
  k8s::conditions conditions{};
};
TENURE_FIELDS(status, (conditions, k8s::column("Ready")));

// A Website's name becomes a label's value.
using kind = k8s::custom_resource<"example.com/v1", "Website", spec, status, k8s::max_name_size<63>>;

inline const k8s::controller_options options{.owns = {k8s::deployments, k8s::config_maps}, .workers = 4};

inline json config_map(const std::string& name, const json& data) {
  return {{"apiVersion", "v1"}, {"kind", "ConfigMap"}, {"metadata", {{"name", name}}}, {"data", data}};
}

inline json deployment(const std::string& name, const spec& wanted) {
  json made{{"metadata", {{"name", name}}}, {"spec", {{"replicas", wanted.replicas}}}};
  json& pod = made["spec"]["template"];
  made["spec"]["selector"]["matchLabels"] = pod["metadata"]["labels"] = {{"example.com/website", name}};
  pod["spec"]["volumes"][0] = {{"name", "html"}, {"configMap", {{"name", name + "-html"}}}};
  json& server = pod["spec"]["containers"][0] = {{"name", "server"}, {"image", wanted.image}};
  server["volumeMounts"][0] = {{"name", "html"}, {"mountPath", "/usr/share/nginx/html"}};
  return made;
}

inline void reconcile(k8s::request_for<kind>& r) {
  if (r.deleted()) return;
  // All Websites share the ConfigMap `websites`, so no owner reference can take an entry out. The finalizer does.
  const auto& [home, name] = r.key;
  const auto maps = k8s::config_maps.in(home);
  if (r.being_deleted()) {
    const auto unlisted = r.api.patch(maps, "websites", {{"data", {{name, nullptr}}}});
    if (!unlisted.not_found()) k8s::must(unlisted);
    r.remove_finalizer("example.com/directory");
    return;
  }
  r.add_finalizer("example.com/directory");
  if (r.cache.get(maps, "websites").value_or(json{})["data"][name] != r.spec.image) {
    k8s::must(
        r.api.apply(maps, config_map("websites", {{name, r.spec.image}}), {.field_manager = name, .force = true}));
  }
  r.ensure(maps, config_map(name + "-html", {{"index.html", r.spec.html}}));
  const int ready = r.ensure(k8s::deployments, deployment(name, r.spec)).value("/status/readyReplicas"_json_pointer, 0);

  const auto* const reason = ready >= r.spec.replicas ? "Serving" : "Starting";
  const auto message = std::to_string(ready) + " of " + std::to_string(r.spec.replicas) + " replicas are ready";
  if (r.status.conditions.set({"Ready", ready >= r.spec.replicas, reason, message}))
    r.events.normal(r.object, reason, message);
}

}  // namespace website
