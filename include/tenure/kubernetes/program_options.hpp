#pragma once

#include <functional>
#include <string>

#include <tenure/kubernetes/cluster.hpp>
#include <tenure/manager/operator_settings.hpp>
#include <tenure/manager/options.hpp>

namespace tenure::kubernetes {

/// How an `operator_program` differs from the usual.
struct program_options {
  std::string about{};           ///< The first lines of `--help`.
  operator_settings defaults{};  ///< An empty `resource_name` means the program's name.

  /// The default of `--watch-namespaces`: names with commas between them, or `*` for all. Empty means its own.
  std::string namespaces{};

  std::string memory = "128Mi";  ///< The limit in its manifests.

  /// May change the manager's options before that is made, as to add a `fence`.
  std::function<void(manager_options&, const cluster&)> configure{};
};

}  // namespace tenure::kubernetes
