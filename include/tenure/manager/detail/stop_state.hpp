#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/detail/async/retry.hpp>
#include <tenure/detail/log/event_log.hpp>
#include <tenure/detail/text/exception.hpp>
#include <tenure/elector/detail/runtime.hpp>
#include <tenure/manager/options.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// Whether a manager is stopping, since when and why, and the outcome so far. Its caller holds the manager's mutex.
class stop_state {
 public:
  stop_state(const runtime& clock, const event_log& log) : clock_{clock}, log_{log} {}

  /// `halt` is called as the stop begins, on whichever thread causes it.
  void on_stop(std::function<void()> halt) { halt_ = std::move(halt); }

  /// The token may be seen stopped before its callback reaches us.
  void follow(std::stop_token token) { token_ = std::move(token); }

  [[nodiscard]] bool requested() const { return began_at_.has_value() || token_.stop_requested(); }
  [[nodiscard]] const std::optional<instant>& began_at() const { return began_at_; }
  [[nodiscard]] const manager_outcome& result() const { return result_; }

  void request() {
    begin([] { return "asked to stop"; });
  }

  void note_loss(const std::string& lease) {
    result_.reason = end_reason::lost;
    begin([&] { return "the Lease " + in_quotes(lease) + " was lost"; });
  }

  /// `runnable` is empty for the manager itself.
  void note_error(const std::string& runnable, const std::exception_ptr& error, bool excused) {
    constexpr std::size_t most_outlived = 1000;
    auto& errors = result_.errors;
    if (!requested() && errors.size() >= most_outlived) errors.erase(errors.begin());
    excused = excused || requested();
    retry_for_memory([&] { errors.push_back({runnable, describe(error), error, excused}); });
    const auto culprit = [&] { return runnable.empty() ? "the manager" : in_quotes(runnable); };
    const auto message = [&] {
      return culprit() + ": " + errors.back().message + (excused ? " (while stopping, so no further failure)" : "");
    };
    log_.say(event_kind::work_failed, message, "runnable", runnable);
    if (excused) return;
    result_.reason = end_reason::work_failed;
    begin([&] { return culprit() + " failed"; });
  }

  void note_unreleased(const std::string& lease) {
    retry_for_memory([&] { result_.unreleased.push_back(lease); });
  }

 private:
  template <class Why>
  void begin(const Why& why) {
    if (began_at_) return;
    began_at_ = clock_.now();
    log_.say(event_kind::info, [&] { return std::string{"the manager is stopping: "} + why(); });
    std::exchange(halt_, nullptr)();
  }

  const runtime& clock_;
  const event_log& log_;
  std::function<void()> halt_;
  std::stop_token token_;
  std::optional<instant> began_at_;
  manager_outcome result_;
};

}  // namespace tenure::detail
