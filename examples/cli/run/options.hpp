#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <tenure/election/heartbeat.hpp>
#include <tenure/election/timings.hpp>
#include <tenure/log_queue.hpp>

#include "cli/chosen_lock.hpp"

namespace cli::wrapper {

struct health_options {
  std::string command{};  ///< A shell line. Empty for no checks.
  tenure::duration period{};
  tenure::duration timeout{};
  std::size_t failures = 3;
  tenure::duration start_period{};
};

/// The flags of `tenure run`, checked and with their defaults filled in. docs/command.md describes them.
struct run_options {
  std::vector<std::string> command{};
  bool quiet = false;

  lock_flags lock{};
  std::string identity{};
  tenure::timings timings{};
  tenure::heartbeat_options heartbeat{};
  tenure::duration wait = tenure::unbounded;
  std::optional<tenure::duration> wall_clock_skew{};
  bool rejoin = false;
  bool refuse_handover = false;
  std::string note{};
  std::string resume_file{};  ///< Empty for none.
  bool leave_to_witness = false;

  tenure::duration grace_period{};
  std::optional<int> stop_signal{};
  std::optional<int> step_down_signal{};
  bool signal_command_only = false;
  bool wait_for_daemons = true;
  health_options health{};
  std::string cleanup_command{};  ///< A shell line. Empty for none.
  std::optional<tenure::duration> cleanup_timeout{};

  std::string probe_address{};
  std::string metrics_address{};
  bool events = false;
  std::string leader_label{};  ///< `KEY[=VALUE]`.

  /// Zero if there is no clean-up.
  [[nodiscard]] tenure::duration cleanup_limit() const {
    return cleanup_command.empty() ? tenure::duration::zero() : cleanup_timeout.value_or(std::chrono::seconds{10});
  }
};

/// Campaigns, and runs the command in each term. Gives the exit code. Call it before any thread is started.
int supervise(const run_options& options);

/// The command shares stderr and may fill it at any moment. Whoever has to kill, release or exit must not wait for
/// that.
inline tenure::log_queue make_log(const run_options& options) {
  return tenure::log_queue{[quiet = options.quiet](const tenure::event& news) {
    if (!quiet || news.severity() != tenure::severity::info) tenure::log_to_stderr{}(news);
  }};
}

}  // namespace cli::wrapper
