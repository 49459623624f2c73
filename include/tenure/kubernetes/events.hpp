#pragma once

#include <memory>

#include <tenure/election/event.hpp>
#include <tenure/kubernetes/client.hpp>
#include <tenure/log.hpp>

namespace tenure::detail::kube {
class lease_events;
}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

/// An observer that records "<identity> became leader" and "<identity> stopped leading" as Events on the Lease, as
/// client-go does, and passes every event on to `next`. Needs the right to `create` events in the Lease's namespace.
///
/// It is best effort: one attempt, on a thread of its own, in bursts of 25 for a Lease and then one in five minutes.
/// No handover waits for it. The end of an elector or manager, after the release, waits at most a second.
/// `next` hears of a failure along with the following event, at most once a minute.
/// Copies share one queue, and are thread-safe.
class event_recorder {
 public:
  /// Sends nothing, and starts no thread.
  explicit event_recorder(const cluster& of, observer next = log_to_stderr{});

  /// The observer's call.
  void operator()(const event& happened) const;

 private:
  std::shared_ptr<detail::kube::lease_events> events_;
  observer next_;
};

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/events/events.ipp>
#endif
