#pragma once

#include <cstdint>
#include <sstream>
#include <string>

#include <tenure/kubernetes.hpp>

#include "support/fixture/control_plane.hpp"
#include "support/site.hpp"
#include "unit/controller/widgets.hpp"

namespace widgets {

using support::eventually;

inline k8s::cluster connect_to(const support::control_plane& plane, const support::kubeconfig_options& as = {}) {
  return k8s::connect({.kubeconfig = plane.kubeconfig(as)});
}

/// Installs a CRD without a schema, unless it is there, and waits until it is served.
inline void install_kind(const k8s::client& api, const std::string& plural, const std::string& kind) {
  json version{{"name", "v1"}, {"served", true}, {"storage", true}};
  version["subresources"]["status"] = json::object();
  version["schema"]["openAPIV3Schema"] = {{"type", "object"}, {"x-kubernetes-preserve-unknown-fields", true}};
  json definition{{"metadata", {{"name", plural + ".test.example.com"}}}};
  definition["spec"] = {{"group", "test.example.com"},
                        {"scope", "Namespaced"},
                        {"names", {{"plural", plural}, {"kind", kind}}},
                        {"versions", json::array({version})}};
  const auto made = api.create({"apiextensions.k8s.io/v1", "customresourcedefinitions"}, definition);
  REQUIRE((made || made.conflict()));
  REQUIRE(eventually([&] { return !api.list({"test.example.com/v1", plural}).error; }));
}

/// The sum of the samples of a Prometheus page whose lines have all of `parts`.
inline double sum_of(const std::string& page, const texts& parts) {
  double sum = 0;
  std::istringstream lines{page};
  for (std::string line; std::getline(lines, line);) {
    const auto is_there = [&](const std::string& part) { return line.find(part) != std::string::npos; };
    if (!line.starts_with('#') && std::ranges::all_of(parts, is_there)) sum += std::stod(line.substr(line.rfind(' ')));
  }
  return sum;
}

/// How many requests with that verb the server has answered for a resource since it started.
inline double requests_for(const support::control_plane& plane, const std::string& plural, const texts& verbs) {
  const auto page = plane.request("GET", "/metrics").body;
  double sum = 0;
  for (const auto& verb : verbs) {
    sum += sum_of(page, {"apiserver_request_total{", ",resource=\"" + plural + '"', "verb=\"" + verb + '"'});
  }
  return sum;
}

inline const texts write_verbs{"POST", "PUT", "PATCH", "APPLY", "DELETE"};

}  // namespace widgets
