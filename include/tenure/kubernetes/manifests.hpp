#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <tenure/kubernetes/objects.hpp>
#include <tenure/kubernetes/resource.hpp>
#include <tenure/manager/operator_settings.hpp>

namespace tenure::kubernetes {

/// An operator, as far as its manifests must know it.
struct deployment_plan {
  std::string name{};            ///< Of its account, its rights and its Deployment.
  std::string namespace_name{};  ///< Where it runs.
  std::string image{};           ///< Whose entry point is the program.

  /// Where it has those rights whose kind names no namespace. Empty means in all.
  std::vector<std::string> namespaces{};

  std::vector<nlohmann::json> definitions{};  ///< Its CRDs.
  std::vector<right> rights{};                ///< Besides those for its Lease and that Lease's Events.
  /// Further Leases that it campaigns for. One without a name stands for shards, which may use any in its namespace.
  std::vector<object_key> leases{};

  operator_settings settings{};          ///< With which it is to run.
  operator_settings defaults{};          ///< The program's. Each setting that differs from these becomes a flag.
  std::vector<std::string> arguments{};  ///< The program's own flags.
  bool heartbeats = false;               ///< On the UDP port 7946 of each Pod.
  std::string memory = "128Mi";          ///< Its limit. A cache of many objects needs more.
};

/// The CRDs, the account, the least rights, and a Deployment of two replicas with a witness, probes and a disruption
/// budget. The Namespaces must exist. Throws `settings_error`.
[[nodiscard]] std::vector<nlohmann::json> manifests_for(const deployment_plan& plan);

/// As YAML documents, for `kubectl apply -f -`.
[[nodiscard]] std::string to_yaml(const std::vector<nlohmann::json>& objects);

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/program/manifests.ipp>
#endif
