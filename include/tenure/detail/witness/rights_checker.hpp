#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/detail/async/scoped_thread.hpp>
#include <tenure/detail/text/exception.hpp>
#include <tenure/election/detail/jitter.hpp>
#include <tenure/election/event.hpp>
#include <tenure/resume/witnessed_lock.hpp>

namespace tenure::detail {

/// Runs locks' `rights_check`s one after another, on a thread of its own, and reports those that fail. A check that
/// the store does not answer is tried again. Its members are for one thread.
class rights_checker {
 public:
  /// `report` is called on the checker's thread.
  explicit rights_checker(observer report) : report_{std::move(report)} {}

  /// The check runs once `start` has succeeded.
  void add(const std::string& lease, rights_check check) {
    const std::lock_guard guard{mutex_};
    waiting_.insert_or_assign(lease, std::move(check));
    added_.notify_one();
  }

  /// Starts the thread, if there is anything to check. Throws `std::system_error`.
  void start() {
    const std::lock_guard guard{mutex_};
    if (thread_ || waiting_.empty()) return;
    thread_.emplace("tenure-rights", [this](const std::stop_token& stop) { serve(stop); });
  }

 private:
  void serve(const std::stop_token& stop) {
    using namespace std::chrono_literals;
    jitter random{0};
    unsigned failures = 0;
    std::unique_lock guard{mutex_};
    while (added_.wait(guard, stop, [this] { return !waiting_.empty(); }) && !stop.stop_requested()) {
      auto next = waiting_.extract(waiting_.begin());
      guard.unlock();
      const bool answered = perform(next.key(), next.mapped(), stop);
      guard.lock();
      failures = answered ? 0 : failures + 1;
      if (answered) continue;
      waiting_.insert(std::move(next));
      added_.wait_for(guard, stop, random.backoff(failures, 1s, 30s), [] { return false; });
    }
  }

  [[nodiscard]] bool perform(const std::string& lease, const rights_check& check, const std::stop_token& stop) const {
    std::optional<failure> fault;
    try {
      fault = check(stop);
    } catch (...) {
      fault = failure{errc::rejected, describe(std::current_exception())};
    }
    if (!fault) return true;
    if (fault->code != errc::forbidden && fault->code != errc::rejected && fault->code != errc::corrupt) return false;
    const std::string what = fault->code == errc::forbidden ? "a release would be refused: "
                                                            : "cannot tell whether a release would be allowed: ";
    report_({.kind = event_kind::error, .message = what + fault->message, .lease = lease, .error = fault});
    return true;
  }

  const observer report_;
  std::mutex mutex_;  // Guards `waiting_`.
  std::condition_variable_any added_;
  std::map<std::string, rights_check> waiting_;
  std::optional<scoped_thread> thread_;  // Last, so that it is joined first.
};

}  // namespace tenure::detail
