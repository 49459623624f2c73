#pragma once

#include <memory>

#include <tenure/detail/term/access.hpp>
#include <tenure/elector/detail/precompiled.hpp>
#include <tenure/elector/detail/runtime.hpp>
#include <tenure/policy/checks.hpp>
#include <tenure/policy/clock.hpp>

namespace tenure {

/// The threads that run elections: one for the state machines, the watchdog and one worker, which exist while some
/// elector runs, and more workers for users' code as needed. Give copies of one driver to many electors and they share
/// all of these, with their renewals spread over the retry period and their releases paced.
/// Thread-safe; its electors keep it alive.
template <class Clock = boot_clock>
class driver {
  static_assert(sizeof(detail::clock_check<Clock>) > 0);

 public:
  /// Starts no thread.
  explicit driver([[maybe_unused]] Clock time = {}) {
    if constexpr (clock_policy<Clock>) state_ = detail::make_runtime(time);
  }

 private:
  friend struct detail::access;
  std::shared_ptr<detail::runtime> state_;
};

}  // namespace tenure
