#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <tenure/kubernetes.hpp>
#include <tenure/kubernetes/client.hpp>
#include <tenure/kubernetes/fence_manifests.hpp>

#include "support/fixture/control_plane.hpp"
#include "writes.hpp"

namespace chaos {

/// Creates the ConfigMap `chaos` and a fenced account that may patch it. Gives that account's token.
inline std::string set_up_fenced_writers(const support::control_plane& cluster) {
  auto token = cluster.service_account("default", "writer", {support::rbac_rule{}, {"", {"configmaps"}, {"patch"}}});
  cluster.apply(tenure::kubernetes::fence_manifests({"writer", "default"}));
  cluster.apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: chaos}");
  return token;
}

/// Follows that ConfigMap, on a thread of its own.
class write_log {
 public:
  write_log(const support::control_plane& cluster, std::function<moment()> now)
      : api_{tenure::kubernetes::connect({.kubeconfig = cluster.kubeconfig()})}, now_{std::move(now)} {}

  /// Stops following, and gives the versions that it saw.
  [[nodiscard]] std::vector<written_state> finish() {
    watcher_ = {};
    return std::move(states_);
  }

 private:
  void note(const tenure::kubernetes::change& seen) {
    if (!seen.object.contains("data")) return;
    auto& state = states_.emplace_back(written_state{now_()});
    for (const auto& [key, count] : seen.object.at("data").items()) {
      state.counts[tenure::store_version::parse(key.substr(1)).value()] = count.get<std::string>();
    }
  }

  tenure::kubernetes::client api_;
  std::function<moment()> now_;
  std::vector<written_state> states_;
  std::jthread watcher_{[this](const std::stop_token& stop) {
    api_.watch({"v1", "configmaps", "default"}, {.field_selector = "metadata.name=chaos"}, stop,
               [this](const auto& seen) { note(seen); });
  }};
};

}  // namespace chaos
