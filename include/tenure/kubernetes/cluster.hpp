#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/kubernetes/connect_options.hpp>
#include <tenure/kubernetes/detail/names.hpp>
#include <tenure/kubernetes/detail/session.hpp>
#include <tenure/kubernetes/lease_lock.hpp>

namespace tenure::kubernetes {

class client;
class cluster;

/// Reads the kubeconfig or the pod's service account, and the environment. Sends no request and waits for no plugin,
/// so it succeeds while the server is away. Throws `settings_error`, naming the file and the key.
[[nodiscard]] inline cluster connect(const connect_options& options = {});

/// The way to one API server. Cheap to copy and thread-safe. Copies, and the locks and clients made from them, share
/// credentials and connections, which close when the last is gone; no destructor waits for that.
/// A forked child may destroy its parent's cluster, but must `connect` again to send requests.
class cluster {
 public:
  /// The Lease `name` in the default namespace. Sends nothing. Throws `settings_error` if no Lease can have the name.
  [[nodiscard]] lease_lock lease(std::string_view name) const { return lease({}, name); }

  /// The same in `namespace_name`, or in the default namespace if that is empty.
  [[nodiscard]] lease_lock lease(std::string_view namespace_name, std::string_view name) const {
    if (namespace_name.empty()) namespace_name = session_->default_namespace;
    detail::kube::check_namespace(namespace_name);
    detail::kube::check_lease_name(name);
    return lease_lock{
        std::make_shared<detail::kube::lease_endpoint>(session_, std::string{namespace_name}, std::string{name})};
  }

  /// Never empty.
  [[nodiscard]] std::string default_namespace() const { return session_->default_namespace; }

  /// The API server's URL, with its port and any path prefix.
  [[nodiscard]] std::string server() const { return session_->server; }

 private:
  friend client;
  friend cluster connect(const connect_options& options);
  explicit cluster(std::shared_ptr<detail::kube::session> session) noexcept : session_{std::move(session)} {}

  std::shared_ptr<detail::kube::session> session_;
};

inline cluster connect(const connect_options& options) {
  return cluster{std::make_shared<detail::kube::session>(options)};
}

}  // namespace tenure::kubernetes
