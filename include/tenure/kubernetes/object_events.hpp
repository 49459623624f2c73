#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include <tenure/election/event.hpp>
#include <tenure/kubernetes/client.hpp>
#include <tenure/log.hpp>

namespace tenure::detail::kube {
class event_writer;
}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

/// Records Events on your own objects, for `kubectl describe` to show. Needs the rights to `create` and `patch` events
/// in the objects' namespaces, and in `default` for objects that have none.
///
/// Recording never waits: a thread of its own makes one attempt at each write. A repeated Event raises the count of
/// the first. From the tenth message for one object and reason in ten minutes, they are combined into one Event.
/// For each object and type, a burst of 25 writes is allowed, and then one in five minutes.
///
/// Copies share one queue, and are thread-safe. The last one's destructor waits up to a second for the queue.
class object_events {
 public:
  /// `component` is shown as the Events' source. `on_event` hears of failures, at most once a minute, and may be empty.
  /// Sends nothing, and starts no thread.
  object_events(client api, std::string component, observer on_event = log_to_stderr{});

  /// `object` is as the server gave it: it needs its `apiVersion`, `kind` and `metadata`. `reason` is one word in
  /// UpperCamelCase. `message` is cut to 1024 bytes.
  void normal(const nlohmann::json& object, std::string_view reason, std::string_view message) const;

  /// The same for something that went wrong.
  void warning(const nlohmann::json& object, std::string_view reason, std::string_view message) const;

  /// Waits until each queued write has been tried. False if `limit` passed first.
  bool flush(duration limit = std::chrono::seconds{30}) const;

 private:
  std::string component_;
  std::shared_ptr<detail::kube::event_writer> writer_;
};

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/events/object_events.ipp>
#endif
