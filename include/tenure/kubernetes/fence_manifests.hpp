#pragma once

#include <string>
#include <vector>

namespace tenure::kubernetes {

/// Whose writes a fence checks, and which.
struct fence_scope {
  std::string service_account{};  ///< The ServiceAccount that the replicas run as.
  std::string namespace_name{};   ///< That account's namespace.
  /// Each `PLURAL` of any group, `PLURAL.GROUP` or `*.GROUP`, with its subresources. Empty means every resource.
  std::vector<std::string> resources{};
};

/// The YAML that a cluster's administrator applies, once, so that the account can use a `fence`. It needs no cluster.
/// Throws `settings_error` for a name that is not valid.
[[nodiscard]] std::string fence_manifests(const fence_scope& scope);

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/fence/fence_manifests.ipp>
#endif
