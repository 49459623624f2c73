#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tenure/election/failure.hpp>
#include <tenure/election/store_version.hpp>
#include <tenure/election/time.hpp>

namespace tenure {

/// What an elector is doing.
enum class role {
  idle,       ///< Not started.
  standby,    ///< Following the leader, or trying to acquire.
  leader,     ///< In a valid term, before *finish*.
  finishing,  ///< Between *finish* or a loss and the end of the work and the release.
  ended,      ///< Over for good, so `join` returns.
};

/// The value's name.
[[nodiscard]] constexpr std::string_view to_string(role current) noexcept {
  switch (current) {
    case role::idle: return "idle";
    case role::standby: return "standby";
    case role::leader: return "leader";
    case role::finishing: return "finishing";
    case role::ended: return "ended";
  }
  return "unknown";
}

/// Acknowledged renewals, by how long the store took to answer.
struct latency_histogram {
  /// The upper bound of each bucket but the last.
  static constexpr std::array<std::chrono::milliseconds, 12> bounds = [] {
    using ms = std::chrono::milliseconds;
    return std::array{ms{1},   ms{2},   ms{5},   ms{10},   ms{25},   ms{50},
                      ms{100}, ms{250}, ms{500}, ms{1000}, ms{2500}, ms{5000}};
  }();

  /// Those within each bound and above the one before. The last has those above all bounds.
  std::array<std::uint64_t, bounds.size() + 1> counts{};
  duration sum{};  ///< Of all that are counted.
};

/// An elector at one moment, for probes and metrics. To decide whether to act, ask the `term`.
struct election_status {
  std::string lease{};                   ///< The lock's name.
  std::string identity{};                ///< This elector's.
  tenure::role role = role::idle;        ///< What this elector is doing.
  std::string leader{};                  ///< The holder when last seen; empty for none.
  std::optional<fencing_token> token{};  ///< While our term is valid.
  duration time_left{};                  ///< Until our lease lapses, if no further renewal succeeds.
  std::int32_t transitions = 0;          ///< The record's count of changes of leader.
  std::uint64_t terms = 0;               ///< Those that this elector began.
  std::uint64_t renewals = 0;            ///< Those that were acknowledged.
  std::uint64_t renewal_failures = 0;    ///< Attempts to renew that failed.
  std::uint64_t request_failures = 0;    ///< Of all reads and writes, renewals included.
  latency_histogram renewal_latency{};   ///< How long the acknowledged ones took.
  std::optional<failure> fault{};        ///< Why requests are failing, while they are.
  bool stalled = false;                  ///< The election loop is more than a renew deadline late: fail liveness.
  /// Why this replica is unfit for the work, such as that no thread could be had for it: fail readiness.
  std::string work_fault{};
  std::string note{};        ///< What `leader` has published in its present term; empty for none.
  bool stopping = false;     ///< The elector has been asked to stop: fail readiness.
  bool handed_over = false;  ///< Our present term began with another's planned handover.
  bool catching_up = false;  ///< A new standby has yet to read the record, or to hear from its watch.
  bool bidding = false;      ///< A standby has sent a write that may yet begin its term.
  /// For a standby: when the holder's record runs out, if the holder's wall clock is right.
  std::optional<wall_time> leader_expiry{};
  /// For a standby: no holder has been seen to write, and by the wall clock none will. The wait goes on all the same.
  bool looks_abandoned = false;
  /// The identity of the leader's deputy; empty for none. It is unset without heartbeats.
  std::optional<std::string> deputy{};
};

}  // namespace tenure
