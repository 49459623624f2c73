#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include <tenure/election/failure.hpp>
#include <tenure/election/time.hpp>

// Who really votes in etcd, as a pure function. `voters_gate.hpp` feeds it from a cluster.
namespace tenure::kubernetes {

/// What the cluster should look like. The defaults suit k3s and RKE2.
struct voter_rules {
  std::size_t target = 3;  ///< How many voters the cluster should have. At least 1.
  bool swap = false;       ///< A swap holds a new voter, so one more is expected.
  /// Marks a member, as `key=value`; a bare key means `key=true`. k3s sets it on learners too, and never removes it.
  std::string label = "node-role.kubernetes.io/etcd=true";
  std::string condition = "EtcdIsVoter";         ///< `True` on a member that votes.
  duration cooldown = std::chrono::minutes{10};  ///< How long a change of voters blocks, by the wall clock.
  /// A vote blocks if its condition's `lastHeartbeatTime` is older than this, by the wall clock. k3s refreshes that
  /// every five minutes. Above zero; `unbounded` takes a vote of any age.
  duration stale_after = std::chrono::minutes{15};

  /// `target`, and one more during a swap.
  [[nodiscard]] std::size_t expected_voters() const noexcept { return target + (swap ? 1 : 0); }
};

/// Why the gate blocks. Later releases may add values.
enum class block_reason {
  not_a_voter,    ///< A node has the label, but cannot be counted on to vote. `block_detail` says why.
  not_ready,      ///< A voter's `Ready` condition is missing or not `True`.
  voter_count,    ///< There are more or fewer voters than expected.
  cooldown,       ///< The set of voters changed a short while ago.
  corrupt_state,  ///< The state of the last pass cannot be decoded.
  unreadable,     ///< The Nodes could not be read, or the state could not be read or saved.
};

/// As the command prints it.
[[nodiscard]] constexpr std::string_view to_string(block_reason reason) noexcept {
  switch (reason) {
    case block_reason::not_a_voter: return "not_a_voter";
    case block_reason::not_ready: return "not_ready";
    case block_reason::voter_count: return "voter_count";
    case block_reason::cooldown: return "cooldown";
    case block_reason::corrupt_state: return "corrupt_state";
    case block_reason::unreadable: break;
  }
  return "unreadable";
}

/// What lies behind `block_reason::not_a_voter`. Later releases may add values.
enum class block_detail {
  none,               ///< The block is of another kind, or the condition gives no reason that is known here.
  learner,            ///< It is a member that has not been promoted yet.
  unhealthy,          ///< It is a member that failed a health check, and may well still vote.
  not_a_member,       ///< etcd does not list it.
  stale,              ///< The condition is `True`, but its heartbeat is too old, far ahead, or unreadable.
  deleting,           ///< The Node is being deleted.
  removal_requested,  ///< An annotation asks k3s to remove the member.
  removed,            ///< An annotation says that k3s has removed the member.
};

/// As the command prints it.
[[nodiscard]] constexpr std::string_view to_string(block_detail detail) noexcept {
  switch (detail) {
    case block_detail::learner: return "learner";
    case block_detail::unhealthy: return "unhealthy";
    case block_detail::not_a_member: return "not_a_member";
    case block_detail::stale: return "stale";
    case block_detail::deleting: return "deleting";
    case block_detail::removal_requested: return "removal_requested";
    case block_detail::removed: return "removed";
    case block_detail::none: break;
  }
  return "none";
}

/// One reason to leave the control plane alone.
struct voter_block {
  block_reason reason = block_reason::unreadable;  ///< The kind of block.
  std::string message{};                           ///< Safe to print.
  std::string node{};                              ///< Empty unless it concerns one.
  block_detail detail = block_detail::none;
  std::string condition_reason{};   ///< The `reason` of the condition that blocks, as the Node has it, or empty.
  std::string condition_message{};  ///< Likewise its `message`.
};

/// What the last pass left behind.
struct voter_memory {
  bool kept = false;                   ///< False if no state is kept, which leaves the cooldown unchecked.
  std::optional<std::string> state{};  ///< The last judgement's `state`. None on the first pass, which is settled.
};

/// The result of one pass.
struct [[nodiscard]] voter_judgement {
  /// The nodes that have the label and the condition, sorted. One that is stale or leaving is listed, and blocks.
  std::vector<std::string> voters{};
  std::size_t expected_voters = 0;    ///< As the rules give it.
  std::vector<voter_block> blocks{};  ///< Every reason to leave the control plane alone.
  bool cooldown_checked = false;      ///< False if there was no state to check it by.
  /// What to keep for the next pass, as JSON. None if no state is kept, or if the old state must stay as it is.
  std::optional<std::string> state{};

  /// Whether it is safe to touch the control plane.
  [[nodiscard]] bool is_clear() const noexcept { return blocks.empty() && !voters.empty(); }
};

/// Throws `settings_error`.
void validate(const voter_rules& rules);

/// Judges a whole `NodeList`, as the API or `kubectl get nodes -o json` gives it. Anything else is `unreadable`, one
/// page of a longer list included. Throws only `settings_error`.
voter_judgement judge_voters(const nlohmann::json& node_list, const voter_rules& rules, const voter_memory& memory,
                             wall_time now);

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/voters/voters.ipp>
#endif
