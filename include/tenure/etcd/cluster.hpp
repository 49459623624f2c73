#pragma once

#include <memory>
#include <string>
#include <utility>

#include <tenure/election/failure.hpp>
#include <tenure/elector/detail/precompiled.hpp>
#include <tenure/etcd/connect_options.hpp>
#include <tenure/lock/concept.hpp>

namespace tenure::detail::etcd {
class gateway;
class key_lister;
class stored_key;
}  // namespace tenure::detail::etcd

namespace tenure::etcd {

class cluster;

/// An etcd key as a `watchable_lock`; `cluster::key` makes one. A version is the key's `mod_revision`. It keeps its
/// cluster's connections alive. No member blocks, and replies come on the cluster's threads. Copies name the same key.
class key_lock {
 public:
  /// The key.
  [[nodiscard]] std::string name() const;

  /// A linearizable read of the key.
  void read(duration limit, const read_reply& reply) const;

  /// One transaction, which is applied only if the key does not exist.
  void create(const record& value, duration limit, const write_reply& reply) const;

  /// One request if this lock has just seen or written version `expected`; otherwise it reads first.
  void replace(const store_version& expected, const record& value, duration limit, const write_reply& reply) const;

  /// Reports each change until the handle is destroyed. A report that is already under way may still arrive.
  [[nodiscard]] std::shared_ptr<void> watch(const watch_sink& sink) const;
  /// Looks at etcd's last 50,000 revisions, or at those since the last compaction if they are fewer.
  void read_history(const store_version& before, duration limit, const read_reply& reply) const;

 private:
  friend cluster;
  explicit key_lock(std::shared_ptr<detail::etcd::stored_key> key) noexcept : key_{std::move(key)} {}

  std::shared_ptr<detail::etcd::stored_key> key_;
};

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
  friend detail::etcd::key_lister;
  friend cluster connect(const connect_options& options);
  explicit cluster(std::shared_ptr<detail::etcd::gateway> gateway) noexcept : gateway_{std::move(gateway)} {}

  std::shared_ptr<detail::etcd::gateway> gateway_;
};

}  // namespace tenure::etcd

#ifdef TENURE_SEPARATE_COMPILATION
extern template std::shared_ptr<tenure::detail::election>
tenure::detail::make_election<tenure::etcd::key_lock, tenure::boot_clock>(tenure::etcd::key_lock&, election_setup&);
#else
#include <tenure/etcd/detail/cluster.ipp>
#endif
