#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <tenure/elector/options.hpp>
#include <tenure/elector/steering.hpp>

namespace tenure {

/// How a `manager` is set up.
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
  /// As for the elector: called in each term of each Lease, before its runnables. Needs `leader_election`.
  std::function<void(const term&)> before_work{};
  std::string note{};          ///< As for the elector: published with each term of each Lease.
  bool allow_handover = true;  ///< As for the elector.
  /// As for the elector. It is asked only while the manager itself is ready.
  std::function<bool()> ready_to_lead{};
  heartbeat_options heartbeat{};  ///< As for the elector. One port serves all the Leases.
};

/// What a runnable threw, or that it was not ready in time.
struct runnable_error {
  std::string runnable{};      ///< Empty if the manager itself, its steering or its `before_work` failed.
  std::string message{};       ///< The exception's text, or what was not ready.
  std::exception_ptr error{};  ///< For `std::rethrow_exception`.
  bool excused = false;        ///< It came after a stop, a step-down or a loss, and so is no failure.
};

/// How a manager ended.
struct manager_outcome {
  end_reason reason = end_reason::stopped;  ///< `stopped`, `work_failed` or `lost`. A loss outranks a failure.
  /// In order of arrival. Of excused errors from terms that the manager outlived, only the latest 1000 are kept.
  std::vector<runnable_error> errors{};
  /// The Leases, as `namespace/name`, whose term ended in the stop with no confirmed release, whatever the cause. Their
  /// next leader may have to wait for expiry. They do not change the exit code.
  std::vector<std::string> unreleased{};

  /// One of `exit_codes`, for `main` to return.
  [[nodiscard]] int exit_code() const noexcept { return outcome{.reason = reason}.exit_code(); }
};

}  // namespace tenure
