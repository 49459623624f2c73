#pragma once

#include <chrono>
#include <memory>
#include <stdexcept>

#include <tenure/election/time.hpp>
#include <tenure/kubernetes/client.hpp>
#include <tenure/kubernetes/fence_manifests.hpp>
#include <tenure/term.hpp>

namespace tenure::detail::kube {
class fence_gate;
}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

/// How long a term may take to pass a `fence`. Its Lease is renewed meanwhile.
struct fence_options {
  /// In all, while requests fail or a server's cache lags. One request gets a sixth of it, and at least 5 s.
  duration limit = std::chrono::seconds{30};
  /// For a fault that looks like a wrong installation. A server that has just started, or has just been given the
  /// manifests, shows such faults for a moment.
  duration settling_time = std::chrono::seconds{5};
};

/// A term could not pass its fence. The text names the cause and the cure.
class fence_error : public std::runtime_error {
 public:
  /// Takes the text.
  using std::runtime_error::runtime_error;
};

/// Makes the API server refuse the writes of a term once a later term has begun. Set it as the `before_work` of an
/// elector or a manager. Every client that is `bound_to` one of their terms is then fenced.
///
/// The process must run as a ServiceAccount whose `fence_manifests` are installed. Copies are thread-safe, and enter
/// the terms that wait together in one write, so use one fence for all of a process's Leases.
class fence {
 public:
  /// Asks the server, in the background, which account this is, so that no handover waits for that.
  /// Throws `settings_error`.
  explicit fence(const cluster& of, const fence_options& options = {});

  /// Enters the term in the ledger, and returns once the server admits it and refuses others. It also returns when the
  /// term finishes first, and ends the term if a later one has entered. Otherwise it throws `fence_error`.
  void operator()(const term& begun) const;

 private:
  std::shared_ptr<detail::kube::fence_gate> gate_;
};

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/fence/fence.ipp>
#endif
