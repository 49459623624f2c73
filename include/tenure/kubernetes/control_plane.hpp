#pragma once

#include <concepts>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <tenure/kubernetes/client.hpp>
#include <tenure/kubernetes/cluster.hpp>
#include <tenure/kubernetes/fake_api_options.hpp>

namespace tenure::detail::kube {
class local_cluster;

/// A CRD that takes any fields.
nlohmann::json definition_without_schema(const kubernetes::resource& what, const testing::fake_kind& as);
}  // namespace tenure::detail::kube

namespace tenure::testing {

/// What a `control_plane` runs.
struct control_plane_options {
  std::vector<std::filesystem::path> crds{};  ///< YAML or JSON files, or folders of them, to `install`.
  /// Runs `kube-controller-manager`, so that children go with their owner, and a deleted Namespace is emptied.
  bool garbage_collector = false;
  std::vector<std::string> api_server_flags{};  ///< Further ones for `kube-apiserver`.
};

/// A real `etcd` and `kube-apiserver` on loopback, for tests, as envtest is for Go. It takes the programs from the
/// folder `$KUBEBUILDER_ASSETS`, or else from `PATH`. They and their files go with the last copy, and the programs also
/// with this process, however it ends. There is no node, so no Pod runs. Cheap to copy and thread-safe.
class control_plane {
 public:
  /// Returns when the server is ready, which takes a few seconds. Throws `std::runtime_error` with the cause.
  explicit control_plane(const control_plane_options& options = {});

  /// An administrator's connection, whose namespace is `default`.
  [[nodiscard]] kubernetes::cluster cluster() const;
  /// The same as a client.
  [[nodiscard]] kubernetes::client client() const;
  /// The path of a kubeconfig for that connection, to give to `kubectl` or to a program under test.
  [[nodiscard]] std::string kubeconfig() const;

  /// Applies the CRDs in a file, or in each file of a folder, and returns when they are served. Other objects there are
  /// left out. Throws `std::runtime_error`.
  void install(const std::filesystem::path& crds) const;
  /// The same for one CRD, such as a `custom_resource`'s `definition()`.
  template <std::same_as<nlohmann::json> Json>
  void install(const Json& crd) const {
    install_one(crd);
  }

  /// As `fake_api::define`: installs a CRD that takes any fields.
  void define(const kubernetes::resource& what, const fake_kind& as) const;

 private:
  void install_one(const nlohmann::json& crd) const;

  std::shared_ptr<detail::kube::local_cluster> state_;
};

}  // namespace tenure::testing

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/fake/control_plane.ipp>
#endif
