#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <utility>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/async/scoped_thread.hpp>
#include <tenure/election/time.hpp>

namespace tenure::detail {

/// Runs a step that may block, such as a request, again and again on a thread of its own. Each step says when the next
/// is due. The destructor stops the step's token, and waits for the step. Thread-safe.
class repeating_task {
 public:
  struct pause {
    duration length = unbounded;
    std::stop_token or_until{};
  };
  using step = std::function<pause(const std::stop_token&)>;

  /// The first step is due at once. Throws `std::system_error` if no thread can be had.
  explicit repeating_task(step body) : body_{std::move(body)} {}

  /// Makes another step due, also if one is running.
  void wake() {
    const std::lock_guard lock{mutex_};
    is_due_ = true;
    is_idle_ = false;
    changed_.notify_all();
  }

  /// Waits, for `limit` at most, until nothing but `wake` can make a step due.
  void await_idle(duration limit) {
    std::unique_lock lock{mutex_};
    changed_.wait_until(lock, deadline_in(limit), [this] { return is_idle_; });
  }

 private:
  void serve(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const pause next = body_(stop);
      const std::stop_callback on_token{next.or_until, [this] { wake(); }};
      std::unique_lock lock{mutex_};  // After the callback, whose destructor waits for it to run.
      is_idle_ = !is_due_ && next.length == unbounded;
      if (is_idle_) changed_.notify_all();
      changed_.wait_until(lock, stop, deadline_in(next.length), [this] { return is_due_; });
      is_due_ = false;
    }
  }

  const step body_;
  std::mutex mutex_;  // Guards the two flags.
  std::condition_variable_any changed_;
  bool is_due_ = false;
  bool is_idle_ = false;
  scoped_thread thread_{"tenure-task", [this](const std::stop_token& stop) { serve(stop); }};
};

}  // namespace tenure::detail
