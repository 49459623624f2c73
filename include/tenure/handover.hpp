#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <type_traits>
#include <utility>

#include <tenure/detail/handover/asker.hpp>
#include <tenure/elector/options.hpp>
#include <tenure/handover_result.hpp>
#include <tenure/lock/detail/lock_follower.hpp>
#include <tenure/steps/detail/ownership.hpp>

namespace tenure {

/// What `request_handover` asks for, and how.
struct handover_request {
  std::string to{};  ///< The identity of the standby that is to lead. Empty means any.
  /// How long a standby has to come forward; at most 24 h. Unset means the leader's lease duration.
  std::optional<duration> wait{};
  /// Withdraws the request, unless the leader has accepted it, and ends the wait.
  std::stop_token stop{};
  duration request_limit = std::chrono::seconds{10};       ///< For each read and write.
  duration retry_period = std::chrono::milliseconds{500};  ///< Between reads, if the lock cannot be watched.
  /// Called with the successor's identity when the leader is seen to have accepted, and its work is being finished.
  std::function<void(const std::string&)> on_accepted{};
};

/// Asks whoever leads on `store` to hand over to a standby, and blocks until that one leads, or until it is certain
/// that the leader stays. Once a standby has come forward, it waits for as long as the leader's work takes to end.
///
/// It starts no thread, and needs `store` to itself while it runs. Bad settings
/// throw `settings_error` before any request; all else is in the result. A leader's own work, for which this would
/// wait, calls `elector::hand_over` instead.
template <class Lock, clock_policy Clock = boot_clock>
  requires lock<std::remove_reference_t<Lock>>
handover_result request_handover(Lock&& store, const handover_request& how = {}, const Clock& time = {}) {
  detail::validate_handover({how.to, how.wait});
  detail::validate_period(how.request_limit, "request limit");
  detail::validate_period(how.retry_period, "retry period");
  detail::lock_follower follower{store, time, {how.request_limit, how.retry_period, 4 * how.retry_period}};
  detail::asker asking{how.to, how.wait, time.now()};
  bool has_told = false;
  for (std::optional state{follower.read()};;) {
    if (how.stop.stop_requested()) asking.give_up();
    if (auto result = asking.on_state(*state, follower.now())) return std::move(*result);
    if (how.on_accepted && !asking.successor().empty() && !std::exchange(has_told, true)) {
      how.on_accepted(asking.successor());
    }
    if (const auto& next = asking.outgoing()) {
      const auto answer = detail::await_replace(store, next->version, next->value, how.request_limit);
      asking.on_answer(answer, time.now());
      state.reset();
    } else {
      state = follower.next(asking.look_again_at(time.now()), how.stop);
    }
    if (!state) state = follower.read();
  }
}

}  // namespace tenure
