#pragma once

#include <memory>
#include <string>

#include <tenure/election/failure.hpp>
#include <tenure/etcd/connect_options.hpp>
#include <tenure/etcd/key_lock.hpp>

namespace tenure::detail::etcd {
class gateway;
struct cluster_access;
}  // namespace tenure::detail::etcd

namespace tenure::etcd {

class cluster;

/// Reads the files and the proxy variables. Sends no request, so it succeeds while etcd is away.
/// Throws `settings_error`, naming the setting.
[[nodiscard]] cluster connect(const connect_options& options);

/// The way to one etcd cluster, of version 3.4 or later. Cheap to copy and thread-safe. Copies, and the locks made
/// from them, share connections and at most two threads for each endpoint; no destructor waits for those.
class cluster {
 public:
  /// The lock stored under the key `name`. Sends nothing. Throws `settings_error` if `name` is empty.
  [[nodiscard]] key_lock key(std::string name) const;

 private:
  friend detail::etcd::cluster_access;
  friend cluster connect(const connect_options& options);
  explicit cluster(std::shared_ptr<detail::etcd::gateway> gateway) noexcept;

  std::shared_ptr<detail::etcd::gateway> gateway_;
};

}  // namespace tenure::etcd

namespace tenure::detail::etcd {

/// Lets the library send requests that concern no single key.
struct cluster_access {
  static const std::shared_ptr<gateway>& gateway_of(const tenure::etcd::cluster& of) noexcept { return of.gateway_; }
};

}  // namespace tenure::detail::etcd

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/etcd/detail/cluster.ipp>
#endif
