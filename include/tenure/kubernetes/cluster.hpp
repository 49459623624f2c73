#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/kubernetes/connect_options.hpp>
#include <tenure/kubernetes/lease_lock.hpp>

namespace tenure::detail::kube {
class connection;
}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

class client;
class cluster;

/// Reads the kubeconfig or the pod's service account, and the environment. Sends no request and waits for no plugin,
/// so it succeeds while the server is away. Throws `settings_error`, naming the file and the key.
[[nodiscard]] cluster connect(const connect_options& options = {});

/// The way to one API server. Cheap to copy and thread-safe. Copies, and the locks and clients made from them, share
/// credentials and connections, which close when the last is gone; no destructor waits for that.
/// A forked child may destroy its parent's cluster, but must `connect` again to send requests.
class cluster {
 public:
  /// The Lease `name` in the default namespace. Sends nothing. Throws `settings_error` if no Lease can have the name.
  [[nodiscard]] lease_lock lease(std::string_view name) const { return lease({}, name); }

  /// The same in `namespace_name`, or in the default namespace if that is empty.
  [[nodiscard]] lease_lock lease(std::string_view namespace_name, std::string_view name) const;

  /// Never empty.
  [[nodiscard]] std::string default_namespace() const;

  /// The API server's URL, with its port and any path prefix.
  [[nodiscard]] std::string server() const;

  /// Blocks until the exec plugin's first run has ended, which takes at most `plugin_limit`, or until `stop` is
  /// requested. Returns at once if there is no plugin. A program that sends one request and exits should call this
  /// first, or the plugin's time counts against the request's. If the run failed, the request says why.
  void wait_for_credentials(const std::stop_token& stop = {}) const;

 private:
  friend client;
  friend cluster connect(const connect_options& options);
  explicit cluster(std::shared_ptr<detail::kube::connection> link) noexcept : connection_{std::move(link)} {}

  std::shared_ptr<detail::kube::connection> connection_;
};

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/cluster.ipp>
#endif
