#pragma once

#include <memory>
#include <string>

#include <tenure/elector/detail/precompiled.hpp>
#include <tenure/lock/concept.hpp>

namespace tenure::detail::etcd {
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
  explicit key_lock(std::shared_ptr<detail::etcd::stored_key> key) noexcept;

  std::shared_ptr<detail::etcd::stored_key> key_;
};

}  // namespace tenure::etcd

#ifdef TENURE_SEPARATE_COMPILATION
extern template std::shared_ptr<tenure::detail::election>
tenure::detail::make_election<tenure::etcd::key_lock, tenure::boot_clock>(tenure::etcd::key_lock&, election_setup&);
#else
#include <tenure/etcd/detail/key_lock.ipp>
#endif
