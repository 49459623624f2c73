#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <thread>
#include <variant>
#include <vector>

#include "cli/chosen_lock.hpp"
#include "cli/run/candidate.hpp"
#include "cli/run/keeper.hpp"
#include "cli/run/routing.hpp"
#include "cli/run/surroundings.hpp"

namespace cli::wrapper {

/// The parts of `tenure run` that last as long as its process. The first three come before any thread.
struct replica {
  /// Touches no Lease. Throws `tenure::settings_error`.
  replica(const run_options& given, tenure::log_queue to);

  void say(tenure::event_kind kind, std::string text) const;

  /// No term starts after this, and readiness fails.
  void leave_election();

  const run_options& options;
  surroundings around;
  wrapper::keeper keeper;

  tenure::log_queue log;
  chosen_lock lock;
  candidate election;
  std::atomic<bool> serving = false;  ///< The command runs, and has passed a health check if it has one.
  std::atomic<bool> leaving = false;
  std::vector<std::jthread> probe_servers;
  pod_label label;
};

/// With `--wait`, waits for an exec plugin's first run, whose time must not count. Gives the exit code if we are told
/// to exit meanwhile.
[[nodiscard]] std::optional<int> await_credentials(replica& self);

/// Waits for a term that is neither `previous` nor finishing. Gives the exit code if there is to be none.
[[nodiscard]] std::variant<tenure::term, int> stand_by(replica& self, const std::optional<tenure::term>& previous);

/// Runs the command in `current` until no work is left. Gives the exit code, or nothing to be a standby again.
/// An exception would release the Lease under a running command. Terminating leaves both to the keeper.
[[nodiscard]] std::optional<int> lead(replica& self, const tenure::term& current) noexcept;

}  // namespace cli::wrapper
