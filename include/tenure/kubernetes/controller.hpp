#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <tenure/kubernetes/cache.hpp>
#include <tenure/kubernetes/controller_options.hpp>
#include <tenure/kubernetes/reconcile.hpp>
#include <tenure/manager/runnable.hpp>

namespace tenure::detail::kube {
class controller_core;
class controller_threads;
class harness_state;
}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

/// A callable that takes a `request&`, and gives a `result`, or nothing for `done`.
template <class F>
concept reconciler = detail::kube::reconciles<F, request>;

/// Calls a reconciler for each object of a kind: at the start of each term, and whenever the object, or something
/// that concerns it, has changed. It is a runnable for leader work. Cheap to copy and thread-safe; copies are one
/// controller.
///
/// No key is reconciled twice at once. Different keys are, if there are several workers. At *finish* it takes no
/// further key, and its work ends with the last running call.
class controller {
 public:
  /// Asks `shared` to watch all that it needs. Sends nothing and starts no thread. Throws `settings_error`.
  template <reconciler Reconcile>
  controller(const cache& shared, const selection& own, controller_options options, Reconcile reconcile) {
    create(shared, own, std::move(options), [held = std::make_shared<Reconcile>(std::move(reconcile))](request& asked) {
      return detail::kube::result_of(*held, asked);
    });
  }

  /// Has `key` reconciled, for a cause outside the cluster. It never blocks. False if this replica does not lead for
  /// that key now, and then nothing is remembered: the next term begins with every object anyway.
  /// A key without a namespace is in the controller's. Throws `std::invalid_argument` for one that fits no object.
  bool trigger(const object_key& key) const;  // NOLINT(modernize-use-nodiscard)

  /// All that it needs for its kinds and its helpers, and what its options add.
  [[nodiscard]] std::vector<right> rights() const;

  /// Works for one term. It is ready once every object is queued. A controller with shards needs a manager.
  void run(const term& during, const ready_signal& ready = ready_signal{nullptr}) const;

  /// How `manager::add` gives it a name, and a runnable and a Lease for each shard. Gives the group of the first.
  template <class Manager>
  auto add_to(Manager& manager, const std::string& name, const placement& where, const manager_options& managed) const {
    const auto parts = divide(name, where, managed);
    auto first = manager.add(parts.front().name, parts.front().body, parts.front().where);
    for (auto next = parts.begin() + 1; next != parts.end(); ++next) manager.add(next->name, next->body, next->where);
    return first;
  }

 private:
  friend detail::kube::harness_state;

  struct part {
    std::string name;
    std::function<void(const term&, const ready_signal&)> body;
    placement where;
  };

  void create(const cache& shared, const selection& own, controller_options options,
              std::function<result(request&)> reconcile);
  void run_shard(const term& during, std::uint32_t index, const ready_signal& ready) const;
  [[nodiscard]] std::vector<part> divide(const std::string& name, const placement& where,
                                         const manager_options& managed) const;

  std::shared_ptr<detail::kube::controller_core> core_;
  std::shared_ptr<detail::kube::controller_threads> threads_;
};

/// The metrics of all controllers that share a cache, in Prometheus's text format and under controller-runtime's
/// names, and how stale each of the cache's selections may be. Give it to `probe_endpoints::more_metrics`.
[[nodiscard]] std::string controller_metrics(const cache& shared);

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/controller/controller.ipp>
#include <tenure/kubernetes/detail/controller/request.ipp>
#endif
