#pragma once

#include <chrono>
#include <memory>
#include <utility>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/log/event_log.hpp>
#include <tenure/log.hpp>

namespace tenure {

/// An observer that never blocks: it passes events to another, in order, on a library thread. Electors, managers and
/// caches queue their own events so; this is for events of yours. Thread-safe, and copies share one queue.
class log_queue {
 public:
  /// Starts no thread. While `next` is stuck, only the newest 1024 events are kept.
  explicit log_queue(observer next = log_to_stderr{}) : log_{std::make_shared<detail::event_log>(std::move(next))} {}

  /// Queues the event.
  void operator()(const event& happened) const { log_->report(happened); }

  /// Waits until all events have been passed on, for `limit` at most. Those that wait when the last copy goes are lost.
  void flush(duration limit = std::chrono::seconds{1}) const { log_->flush(detail::deadline_in(limit)); }

 private:
  std::shared_ptr<detail::event_log> log_;
};

}  // namespace tenure
