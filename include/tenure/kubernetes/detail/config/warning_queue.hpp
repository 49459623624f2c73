#pragma once

#include <cstddef>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include <tenure/detail/http/background_threads.hpp>
#include <tenure/election/event.hpp>

namespace tenure::detail::kube {

inline void warn(const observer& listener, std::string message) noexcept {
  try {
    if (listener) listener(event{.kind = event_kind::warning, .message = std::move(message)});
  } catch (...) {  // NOLINT(bugprone-empty-catch): the observer is where this would be reported.
  }
}

/// Gives warnings to an observer on a thread that lasts only while there are some, so that an observer that blocks
/// holds up nothing. Past a bound, the oldest are dropped. Thread-safe.
class warning_queue : public std::enable_shared_from_this<warning_queue> {
 public:
  explicit warning_queue(observer listener) : listener_{std::move(listener)} {}

  void add(std::string message) {
    if (!listener_) return;
    const std::lock_guard lock{mutex_};
    if (waiting_.size() == most_waiting) waiting_.pop_front();
    waiting_.push_back(std::move(message));
  }

  /// Starts the delivery, which ends early when `owner` is stopped. False if there is no thread to be had.
  [[nodiscard]] bool deliver(const std::shared_ptr<http::worker_signals>& owner) {
    const std::lock_guard lock{mutex_};
    if (waiting_.empty() || is_delivering_) return true;
    try {
      http::background_threads::of_this_process().start("tenure-warn", owner, [self = shared_from_this(), owner] {
        while (auto message = self->take()) {
          if (!owner->stopping) warn(self->listener_, std::move(*message));
        }
      });
    } catch (const std::exception&) {
      return false;
    }
    is_delivering_ = true;
    return true;
  }

 private:
  static constexpr std::size_t most_waiting = 256;

  std::optional<std::string> take() {
    const std::lock_guard lock{mutex_};
    is_delivering_ = !waiting_.empty();
    if (waiting_.empty()) return std::nullopt;
    auto first = std::move(waiting_.front());
    waiting_.pop_front();
    return first;
  }

  observer listener_;
  std::mutex mutex_;  // Guards the two below.
  std::deque<std::string> waiting_;
  bool is_delivering_ = false;
};

}  // namespace tenure::detail::kube
