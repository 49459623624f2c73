#pragma once

#include <chrono>
#include <exception>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/detail/async/repeating_task.hpp>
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
    if (task_) task_->wake();
  }

  /// Starts the thread, if there is anything to check. Throws `std::system_error`.
  void start() {
    const std::lock_guard guard{mutex_};
    if (task_ || waiting_.empty()) return;
    task_.emplace([this](const std::stop_token& stop) { return check_next(stop); });
  }

 private:
  repeating_task::pause check_next(const std::stop_token& stop) {
    std::unique_lock guard{mutex_};
    if (waiting_.empty()) return {};
    auto next = waiting_.extract(waiting_.begin());
    guard.unlock();
    failures_ = perform(next.key(), next.mapped(), stop) ? 0 : failures_ + 1;
    if (failures_ == 0) return {duration::zero()};
    guard.lock();
    waiting_.insert(std::move(next));
    return {random_.backoff(failures_, std::chrono::seconds{1}, std::chrono::seconds{30})};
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
  jitter random_{0};  // This and the next are only for the task.
  unsigned failures_ = 0;
  std::mutex mutex_;  // Guards `waiting_`.
  std::map<std::string, rights_check> waiting_;
  std::optional<repeating_task> task_;  // Last, so that it ends first.
};

}  // namespace tenure::detail
