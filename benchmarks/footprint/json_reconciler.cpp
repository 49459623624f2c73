// The controller of examples/operator, written with JSON in place of structs. It is only compiled.

#include <string>

#include <tenure/kubernetes/controller.hpp>
#include <tenure/kubernetes/kinds.hpp>
#include <tenure/kubernetes/object_events.hpp>

namespace {

namespace k8s = tenure::kubernetes;
using nlohmann::json;

json config_map(const std::string& name, const json& data) {
  return {{"apiVersion", "v1"}, {"kind", "ConfigMap"}, {"metadata", {{"name", name}}}, {"data", data}};
}

json deployment(const std::string& name, const json& wanted) {
  json made{{"metadata", {{"name", name}}}, {"spec", {{"replicas", wanted.at("replicas")}}}};
  json& pod = made["spec"]["template"];
  made["spec"]["selector"]["matchLabels"] = pod["metadata"]["labels"] = {{"example.com/website", name}};
  pod["spec"]["volumes"][0] = {{"name", "html"}, {"configMap", {{"name", name + "-html"}}}};
  json& server = pod["spec"]["containers"][0] = {{"name", "server"}, {"image", wanted.at("image")}};
  server["volumeMounts"][0] = {{"name", "html"}, {"mountPath", "/usr/share/nginx/html"}};
  return made;
}

void reconcile(k8s::request& r, const k8s::object_events& events) {
  if (r.deleted()) return;
  const auto& [home, name] = r.key;
  const auto maps = k8s::config_maps.in(home);
  if (r.being_deleted()) {
    const auto unlisted = r.api.patch(maps, "websites", {{"data", {{name, nullptr}}}});
    if (!unlisted.not_found()) k8s::must(unlisted);
    r.remove_finalizer("example.com/directory");
    return;
  }
  r.add_finalizer("example.com/directory");
  const json spec = r.object.at("spec");
  if (r.cache.get(maps, "websites").value_or(json{})["data"][name] != spec.at("image")) {
    k8s::must(
        r.api.apply(maps, config_map("websites", {{name, spec.at("image")}}), {.field_manager = name, .force = true}));
  }
  r.ensure(maps, config_map(name + "-html", {{"index.html", spec.at("html")}}));
  const int ready = r.ensure(k8s::deployments, deployment(name, spec)).value("/status/readyReplicas"_json_pointer, 0);

  const int wanted = spec.at("replicas");
  const auto* const reason = ready >= wanted ? "Serving" : "Starting";
  const auto message = std::to_string(ready) + " of " + std::to_string(wanted) + " replicas are ready";
  if (k8s::set_condition(r.object, {"Ready", ready >= wanted, reason, message}))
    events.normal(r.object, reason, message);
  r.write_status();
}

}  // namespace

k8s::controller make_controller(const k8s::cache& cache, const k8s::object_events& events) {
  return {cache,
          k8s::resource{"example.com/v1", "websites"},
          {.owns = {k8s::deployments, k8s::config_maps}, .workers = 4},
          [events](k8s::request& r) { reconcile(r, events); }};
}
