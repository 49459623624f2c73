#pragma once

#include <memory>
#include <string>

#include <tenure/detail/os/process.hpp>
#include <tenure/kubernetes/cluster.hpp>
#include <tenure/log.hpp>
#include <tenure/term.hpp>

namespace tenure {
namespace detail::kube {
class label_keeper;
}  // namespace detail::kube

namespace kubernetes {

/// Which label a `leader_label` keeps, and on which Pod.
struct leader_label_options {
  /// Required. A leader takes `key=value` from the other Pods that its election has put it on.
  std::string key{};
  std::string value = "true";           ///< The label's value.
  std::string pod{};                    ///< This process's Pod. Empty means `$POD_NAME`, or else the host name.
  std::string namespace_name{};         ///< Empty means the cluster's default.
  observer on_event = log_to_stderr{};  ///< May be empty.
};

/// Keeps a label on the leader's own Pod, for a Service to select. This is routing, not exclusion: requests can still
/// reach a Pod that no longer leads, so check the term for each. It never delays or ends a term.
///
/// Needs the rights to `list`, `watch` and `patch` Pods. Failures go to the observer and are retried. Thread-safe.
/// In a forked child the destructor does nothing, and no other member may be called.
class leader_label {
 public:
  /// Starts to remove the label from this Pod, where an earlier container may have left it. Throws `settings_error`.
  leader_label(const cluster& of, leader_label_options options);

  leader_label(const leader_label&) = delete;
  leader_label& operator=(const leader_label&) = delete;

  /// Removes the label, for which it waits up to two seconds.
  ~leader_label();

  /// Until `current` is told to finish, keeps the label off the election's other Pods, and then on this one. Never
  /// blocks. A term that is over is ignored.
  void show(const term& current);

  /// The same, but keeps it off this Pod too: for while the work recovers its state, before it calls `show`.
  void clear(const term& current);

  /// Blocks until the API server has the labels as they should be now. False if that takes longer than `limit`.
  [[nodiscard]] bool wait(duration limit);

 private:
  std::unique_ptr<detail::kube::label_keeper> keeper_;
  detail::home_process home_;
};

}  // namespace kubernetes
}  // namespace tenure

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/label/leader_label.ipp>
#endif
