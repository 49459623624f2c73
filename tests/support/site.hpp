#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <tenure/kubernetes.hpp>

#include "support/catch.hpp"
#include "support/fixture/control_plane.hpp"

namespace support {

/// A new namespace on the shared control plane, and an administrator's connection to it. Link `tenure_cluster` and
/// `tenure::kubernetes_compiled`.
struct site {
  control_plane& server = control_plane::shared();
  std::string space = server.new_namespace();
  tenure::kubernetes::cluster cluster = connect();

  /// Writes a kubeconfig for this namespace, and gives its path.
  [[nodiscard]] std::string write_kubeconfig(kubeconfig_options as = {}) const {
    as.namespace_name = space;
    return server.kubeconfig(as);
  }

  [[nodiscard]] tenure::kubernetes::cluster connect(const kubeconfig_options& as = {},
                                                    tenure::kubernetes::connect_options options = {}) const {
    options.kubeconfig = write_kubeconfig(as);
    return tenure::kubernetes::connect(options);
  }

  /// Throws if there is no such Lease.
  [[nodiscard]] nlohmann::json stored(const std::string& lease) const {
    return server.request("GET", lease_path(space, lease)).json();
  }

  [[nodiscard]] std::string holder(const std::string& lease) const { return stored(lease)["spec"]["holderIdentity"]; }

  void edit(const std::string& lease, const std::string& patch) const {
    REQUIRE(server.request("PATCH", lease_path(space, lease), patch).ok());
  }

  void erase(const std::string& lease) const { REQUIRE(server.request("DELETE", lease_path(space, lease)).ok()); }

  /// Runs kubectl in this namespace, and gives its output.
  std::string kubectl(std::vector<std::string> arguments) const {  // NOLINT(modernize-use-nodiscard)
    arguments.insert(arguments.begin(),
                     {require_program("kubectl"), "--kubeconfig", write_kubeconfig(), "--cache-dir", ""});
    const auto done = run(arguments);
    INFO(done.err);
    REQUIRE(done.code == 0);
    return done.out;
  }
};

}  // namespace support
