#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <tenure/elector/status.hpp>

namespace tenure {

/// One of the things that `/healthz` or `/readyz` asks.
struct health_check {
  std::string name{};    ///< As in `/readyz/NAME`.
  bool ok = true;        ///< Whether it passes.
  std::string reason{};  ///< Why not.
};

/// One election, as `/leader` and `/metrics` see it.
struct leadership {
  election_status election{};  ///< The election's state and counters.
  bool serving = false;        ///< Leading, before *finish*, and the work has recovered its state.
};

/// The answers to every probe at one moment. Append checks of your own before serving it.
struct health {
  std::vector<health_check> liveness{};   ///< The checks of `/healthz`.
  std::vector<health_check> readiness{};  ///< The checks of `/readyz`.
  std::vector<leadership> leases{};       ///< One for each election.

  /// Whether every liveness check passes. If not, the process should be restarted.
  [[nodiscard]] bool live() const { return std::ranges::all_of(liveness, &health_check::ok); }

  /// Standbys are ready, or a rolling update could not go on.
  [[nodiscard]] bool ready() const { return std::ranges::all_of(readiness, &health_check::ok); }

  /// Serving under every Lease whose election has not ended, and under one at least.
  [[nodiscard]] bool leading() const {
    const auto holds_back = [](const leadership& one) { return !one.serving && one.election.role != role::ended; };
    return std::ranges::any_of(leases, &leadership::serving) && std::ranges::none_of(leases, holds_back);
  }
};

namespace detail {

inline health_check check_that(std::string name, bool ok, std::string reason) {
  return {std::move(name), ok, ok ? std::string{} : std::move(reason)};
}

/// `unready` says what the start still waits for, if anything.
inline health assess(std::vector<leadership> leases, std::string unready, bool stopping) {
  std::string stalled;
  for (const auto& one : leases) {
    if (one.election.stalled) stalled += (stalled.empty() ? "" : ", ") + one.election.lease;
    if (unready.empty() && !one.election.work_fault.empty() && one.election.role != role::ended) {
      unready = one.election.lease + ": " + one.election.work_fault;
    }
  }
  return {.liveness = {{.name = "ping"},
                       check_that("leader-election", stalled.empty(), "the election loop has stalled for " + stalled)},
          .readiness = {{.name = "ping"},
                        check_that("started", unready.empty(), unready),
                        check_that("shutdown", !stopping, "shutting down")},
          .leases = std::move(leases)};
}

}  // namespace detail

/// The health of a bare elector, from its `status()`. Pass `recovered = false` while the term's work is not yet fit
/// to serve.
[[nodiscard]] inline health health_of(election_status status, bool recovered = true) {
  const role current = status.role;
  const bool stopping = status.stopping || current == role::ended;
  return detail::assess({{std::move(status), current == role::leader && recovered}},
                        current == role::idle ? "the elector has not started" : "", stopping);
}

}  // namespace tenure
