#pragma once

#include <chrono>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include <tenure/elector/options.hpp>
#include <tenure/elector/steering.hpp>

namespace tenure {

struct manager_options {
  std::string lease{};           ///< The manager's Lease. It is taken only if some leader work has none of its own.
  std::string namespace_name{};  ///< Of Leases that name none. Empty means the lock source's default.
  bool leader_election = true;   ///< False runs all leader work without any Lease: for one replica, or development.
  std::string identity{};        ///< For every election. Empty means `default_identity()`.
  tenure::timings timings{};     ///< Of Leases that have none of their own.
  /// For the whole stop, releases aside. Work that outlasts it ends the process. May be `unbounded`.
  duration grace_period = std::chrono::seconds{25};
  /// From the stop until anything but leader work is stopped. Readiness fails meanwhile. Part of the grace period.
  duration shutdown_delay{};
  /// How long each stage may take to become ready before the manager fails. May be `unbounded`.
  duration ready_timeout = std::chrono::minutes{2};
  bool rejoin = false;  ///< A lost Lease stops only its own group, which campaigns again. Otherwise the manager stops.
  std::optional<duration> wall_clock_skew{};  ///< As for the elector.
  resume_file resume{};                       ///< As for the elector.
  tenure::steering steering{};                ///< Called for each election, before it starts.
  overrun_handler on_overrun{};               ///< Called for each group that overruns.
  observer on_event = log_to_stderr{};        ///< The manager's events and those of all its elections. May be empty.
};

/// What a runnable threw, or that it was not ready in time.
struct runnable_error {
  std::string runnable{};  ///< Empty if the manager itself, or its steering, failed.
  std::string message{};
  std::exception_ptr error{};
  bool excused = false;  ///< It came after a stop, a step-down or a loss, and so is no failure.
};

/// How a manager ended.
struct manager_outcome {
  end_reason reason = end_reason::stopped;  ///< `stopped`, `work_failed` or `lost`. A loss outranks a failure.
  /// In order of arrival. Of excused errors from terms that the manager outlived, only the latest 1000 are kept.
  std::vector<runnable_error> errors{};

  [[nodiscard]] int exit_code() const noexcept { return outcome{.reason = reason}.exit_code(); }
};

namespace detail {

inline manager_options checked(manager_options options, bool waits) {
  if (options.identity.empty()) options.identity = default_identity();
  validate_identity(options.identity);
  validate(options.timings);
  validate_grace_period(options.grace_period);
  validate_skew(options.wall_clock_skew);
  if (options.shutdown_delay < duration::zero() || options.shutdown_delay >= options.grace_period) {
    throw settings_error{"the shutdown delay (" + format_duration(options.shutdown_delay) +
                         ") must be at least 0s and shorter than the grace period (" +
                         format_duration(options.grace_period) + ")"};
  }
  if (options.ready_timeout <= duration::zero()) {
    throw settings_error{"the ready timeout (" + format_duration(options.ready_timeout) + ") must be longer than 0s"};
  }
  if (!waits && (options.rejoin || options.steering)) {
    throw settings_error{"rejoin and steering need a shutdown policy that waits, or two terms' work could overlap"};
  }
  return options;
}

}  // namespace detail
}  // namespace tenure
