#pragma once

#include <memory>
#include <string>
#include <utility>

#include <tenure/elector/detail/precompiled.hpp>
#include <tenure/lock/concept.hpp>

namespace tenure::detail::kube {
class lease_endpoint;
}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

class cluster;

/// A `coordination.k8s.io/v1` Lease as a `watchable_lock`; `cluster::lease` makes one. It keeps its cluster's
/// connections alive. No member blocks, and replies come on the cluster's threads. Copies name the same Lease.
///
/// A request that still waits for a connection may be superseded by a later one on this lock or a copy. It is then
/// never sent, and gets a failure that did not commit.
class lease_lock {
 public:
  /// Ends its watch when the last copy is destroyed. A report that is already under way may still arrive.
  using watch_handle = std::shared_ptr<void>;

  /// `namespace/name`.
  [[nodiscard]] std::string name() const;

  /// Needs the right to `get`.
  void read(duration limit, const read_reply& reply) const;

  /// Needs the right to `create`.
  void create(const record& value, duration limit, const write_reply& reply) const;

  /// Needs the right to `update`. It is one request if this lock has just seen or written version `expected`, and
  /// otherwise reads first. Writing what is already stored may give `expected` again, and a Lease that was deleted
  /// may give `conflict`.
  void replace(const store_version& expected, const record& value, duration limit, const write_reply& reply) const;

  /// Needs the right to `watch`. Reports nothing at first if the Lease is absent.
  [[nodiscard]] watch_handle watch(const watch_sink& sink) const;
  /// Needs the right to `watch`. The API server remembers at least 75 s, unless it has started since.
  void read_history(const store_version& before, duration limit, const read_reply& reply) const;

 private:
  friend cluster;
  explicit lease_lock(std::shared_ptr<detail::kube::lease_endpoint> lease) noexcept : lease_{std::move(lease)} {}

  std::shared_ptr<detail::kube::lease_endpoint> lease_;
};

static_assert(watchable_lock<lease_lock>);

}  // namespace tenure::kubernetes

#ifdef TENURE_SEPARATE_COMPILATION
extern template std::shared_ptr<tenure::detail::election>
tenure::detail::make_election<tenure::kubernetes::lease_lock, tenure::boot_clock>(tenure::kubernetes::lease_lock&,
                                                                                  election_setup&);
#else
#include <tenure/kubernetes/detail/lease/lease_lock.ipp>
#endif
