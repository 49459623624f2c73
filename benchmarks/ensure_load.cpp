// ensure-load KUBECONFIG: prints the seconds that `ensure` takes for five children that are as they should be.
// It uses only what the last release had too, so that it can be built against either.

#include <cstdio>
#include <exception>
#include <string>
#include <utility>
#include <vector>

#include <tenure/kubernetes.hpp>
#include <tenure/kubernetes/controller.hpp>
#include <tenure/manager.hpp>

#include "real_objects.hpp"
#include "timed.hpp"

namespace {

namespace k8s = tenure::kubernetes;
using nlohmann::json;

std::vector<std::pair<k8s::resource, json>> children_in(const std::string& home) {
  auto deployment = R"({"kind": "Deployment", "spec": {"selector": {"matchLabels": {"app": "shop"}},
                        "template": {"metadata": {"labels": {"app": "shop"}}}}})"_json;
  deployment["spec"]["template"]["spec"] = bench::pod_spec();
  std::vector<std::pair<k8s::resource, json>> all{
      {{"apps/v1", "deployments", home}, deployment},
      {{"v1", "services", home},
       R"({"kind": "Service", "spec": {"selector": {"app": "shop"}, "ports": [{"port": 80}]}})"_json},
      {{"v1", "configmaps", home}, {{"kind", "ConfigMap"}, {"data", {{"settings", std::string(2000, 'x')}}}}},
      {{"v1", "secrets", home}, R"({"kind": "Secret", "data": {"password": "c2VjcmV0"}})"_json},
      {{"v1", "serviceaccounts", home}, {{"kind", "ServiceAccount"}}}};
  for (auto& [kind, child] : all) child.update({{"apiVersion", kind.api_version}, {"metadata", {{"name", "shop"}}}});
  return all;
}

}  // namespace

int main(int argc, char** argv) try {
  const auto cluster = k8s::connect({.kubeconfig = argc > 1 ? argv[1] : ""});
  const auto children = children_in(cluster.default_namespace());
  const k8s::resource owners{"v1", "podtemplates", cluster.default_namespace()};
  k8s::must(k8s::client{cluster}.create(
      owners, {{"metadata", {{"name", "shop"}}}, {"template", {{"spec", bench::pod_spec()}}}}));
  k8s::controller_options options;
  for (const auto& each : children) options.owns.emplace_back(each.first);

  const k8s::cache cache{cluster};
  tenure::manager manager{cluster, {.leader_election = false, .on_event = {}}};
  manager.add("cache", cache);
  manager.add("owners", k8s::controller{cache, owners, options, [&](k8s::request& r) {
                                          std::printf("%.9f\n", bench::seconds_each([&] {
                                                        for (const auto& [kind, child] : children)
                                                          r.ensure(kind, child);
                                                      }));
                                          manager.request_stop();
                                        }});
  return manager.run({}).exit_code();
} catch (const std::exception& error) {
  std::fprintf(stderr, "ensure-load: %s\n", error.what());
  return 1;
}
