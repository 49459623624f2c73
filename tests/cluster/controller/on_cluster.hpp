#pragma once

#include <cstdint>
#include <sstream>
#include <string>

#include <tenure/kubernetes.hpp>
#include <tenure/kubernetes/control_plane.hpp>

#include "support/fixture/control_plane.hpp"
#include "support/site.hpp"
#include "unit/controller/widgets.hpp"

namespace widgets {

using support::eventually;

inline k8s::cluster connect_to(const support::control_plane& plane, const support::kubeconfig_options& as = {}) {
  return k8s::connect({.kubeconfig = plane.kubeconfig(as)});
}

/// As `testing::control_plane::define`, on the server that the tests share.
inline void install_kind(const k8s::client& api, const std::string& plural, const std::string& kind) {
  const k8s::resource served{"test.example.com/v1", plural};
  must(api.apply({"apiextensions.k8s.io/v1", "customresourcedefinitions"},
                 tenure::detail::kube::definition_without_schema(served, {kind})));
  REQUIRE(eventually([&] { return !api.list(served).error; }));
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
