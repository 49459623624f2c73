#pragma once

#include <algorithm>
#include <utility>

#include <range/v3/action/sort.hpp>
#include <range/v3/algorithm/adjacent_find.hpp>
#include <range/v3/range/conversion.hpp>
#include <range/v3/view/filter.hpp>
#include <range/v3/view/transform.hpp>

#include <tenure/detail/config.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/kubernetes/detail/voters/voter_documents.hpp>
#include <tenure/kubernetes/voters.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

using kubernetes::block_detail;
using kubernetes::block_reason;

/// The condition's status, with the reason and the message that its writer gave.
inline std::string describe_condition(const node_condition& condition) {
  constexpr std::size_t longest = 300;
  std::string why = condition.reason;
  if (!condition.message.empty()) why += (why.empty() ? "" : ": ") + condition.message;
  return condition.type + " is " + (condition.status.empty() ? "missing" : condition.status) +
         (why.empty() ? "" : " (" + why.substr(0, longest) + ')');
}

inline kubernetes::voter_block block_for(const etcd_member& node, block_reason reason, block_detail kind,
                                         const std::string& what, const node_condition& condition) {
  return {reason, printable(node.name + ' ' + what), node.name, kind, condition.reason, condition.message};
}

/// Why the heartbeat of `vote` proves nothing about the present, if so. No heartbeat at all is no doubt.
inline std::optional<std::string> doubt_about_heartbeat(const node_condition& vote, duration stale_after,
                                                        wall_time now) {
  if (!vote.has_heartbeat || stale_after == unbounded) return std::nullopt;
  if (!vote.heartbeat) return "the lastHeartbeatTime of " + vote.type + " is not a time";
  const auto limit = std::chrono::floor<wall_time::duration>(stale_after);
  const auto when = vote.type + " was last confirmed at " + format_timestamp(*vote.heartbeat) + ", more than " +
                    format_duration(stale_after);
  if (*vote.heartbeat < now - limit) return when + " ago";
  if (*vote.heartbeat > now + limit) return when + " from now; check the clocks";
  return std::nullopt;
}

/// Nothing if the node votes and will go on voting.
inline std::optional<kubernetes::voter_block> judge_vote(const etcd_member& node, duration stale_after, wall_time now) {
  const auto block = [&](block_detail kind, const std::string& what) {
    const auto condition = node.votes() ? "" : ": " + describe_condition(node.vote);
    return block_for(node, block_reason::not_a_voter, kind, what + condition, node.vote);
  };
  if (node.is_being_deleted) return block(block_detail::deleting, "is being deleted");
  if (!node.removed_by.empty()) {
    return block(block_detail::removed, "has been removed from etcd, says its annotation " + node.removed_by);
  }
  if (!node.removal_asked_by.empty()) {
    return block(block_detail::removal_requested,
                 "is to be removed from etcd, says its annotation " + node.removal_asked_by);
  }
  if (node.votes()) {
    const auto doubt = doubt_about_heartbeat(node.vote, stale_after, now);
    if (!doubt) return std::nullopt;
    return block(block_detail::stale, "has a stale vote: " + *doubt);
  }
  if (node.vote.reason == "Unhealthy") return block(block_detail::unhealthy, "is unhealthy, and may still vote");
  if (node.vote.reason == "NotAMember") return block(block_detail::not_a_member, "has the label but is not in etcd");
  const bool is_learner = node.vote.reason == "MemberIsLearner";
  return block(is_learner ? block_detail::learner : block_detail::none, "is a member but not a voter");
}

/// Gives when the state shows that the voters last changed, if ever.
inline std::optional<wall_time> update_state(kubernetes::voter_judgement& judged,
                                             const std::optional<std::string>& last_state, wall_time now) {
  auto state = last_state ? decode_voter_state(*last_state) : voter_state{judged.voters, std::nullopt};
  if (!state) {
    judged.blocks.push_back(
        {kubernetes::block_reason::corrupt_state,
         "the state of the last pass is corrupt, or from a later release; remove it once the voters have settled"});
    return std::nullopt;
  }
  if (state->voters != judged.voters) state = {judged.voters, now};
  judged.cooldown_checked = true;
  judged.state = encode_voter_state(*state);
  return state->changed_at;
}

inline void judge_cooldown(kubernetes::voter_judgement& judged, wall_time changed_at, duration cooldown,
                           wall_time now) {
  if (cooldown == duration::zero()) return;
  const wall_time ends = changed_at + std::chrono::ceil<wall_time::duration>(cooldown);
  if (now >= ends) return;
  judged.blocks.push_back({kubernetes::block_reason::cooldown,
                           "the voters changed at " + format_timestamp(changed_at) + ", and the cooldown of " +
                               format_duration(cooldown) + " lasts until " + format_timestamp(ends)});
}

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE void validate(const voter_rules& rules) {
  constexpr std::size_t most_voters = 1000;
  if (rules.target == 0 || rules.target > most_voters) throw settings_error{"the target must be 1 to 1000 voters"};
  if (!detail::kube::label_pair{rules.label}.is_valid()) {
    throw settings_error{"the label " + in_quotes(rules.label) + " must be a label's KEY or KEY=VALUE"};
  }
  if (rules.condition.empty()) throw settings_error{"the condition must not be empty"};
  if (rules.cooldown < duration::zero()) {
    throw settings_error{"the cooldown (" + format_duration(rules.cooldown) + ") is negative"};
  }
  if (rules.stale_after <= duration::zero()) {
    throw settings_error{"the age at which a vote is stale (" + format_duration(rules.stale_after) +
                         ") must be above 0s"};
  }
}

TENURE_INLINE voter_judgement judge_voters(const nlohmann::json& node_list, const voter_rules& rules,
                                           const voter_memory& memory, wall_time now) {
  namespace kube = detail::kube;
  using ranges::views::filter;
  using ranges::views::transform;
  using member = kube::etcd_member;
  validate(rules);
  voter_judgement judged{.expected_voters = rules.expected_voters()};
  const auto unreadable = [&](const std::string& why) {
    judged.blocks.push_back({block_reason::unreadable, why});
    return judged;
  };
  if (!kube::is_whole_node_list(node_list)) return unreadable("this is not a whole list of Nodes");

  const kube::label_pair label{rules.label};
  const auto members = node_list["items"].get_ref<const kube::json::array_t&>() |
                       filter([&](const kube::json& node) { return label.is_on(node); }) |
                       transform([&](const kube::json& node) { return member{node, rules.condition}; }) |
                       ranges::to<std::vector>() | ranges::actions::sort(ranges::less{}, &member::name);
  if (const auto twin = ranges::adjacent_find(members, {}, &member::name); twin != members.end()) {
    return unreadable("the Node " + in_quotes(twin->name) + " is listed twice");
  }

  // Stale and leaving voters stay in the list: 0.1 lists them too, and may share the state that is made from it.
  judged.voters = members | filter(&member::votes) | transform(&member::name) | ranges::to<std::vector>();
  for (const member& node : members) {
    if (auto block = kube::judge_vote(node, rules.stale_after, now)) judged.blocks.push_back(std::move(*block));
    if (node.votes() && !node.ready.is_true()) {
      judged.blocks.push_back(kube::block_for(node, block_reason::not_ready, block_detail::none,
                                              "is a voter but not Ready: " + kube::describe_condition(node.ready),
                                              node.ready));
    }
  }
  if (judged.voters.size() != judged.expected_voters) {
    judged.blocks.push_back({block_reason::voter_count, "the number of voters is " +
                                                            std::to_string(judged.voters.size()) + ", and should be " +
                                                            std::to_string(judged.expected_voters)});
  }
  // A promotion shows on its Node, also without state. A voter that has gone shows only in the state.
  auto changed_at = memory.kept ? kube::update_state(judged, memory.state, now) : std::nullopt;
  for (const member& node : members) changed_at = std::max(changed_at, node.vote.transition);
  if (changed_at) kube::judge_cooldown(judged, *changed_at, rules.cooldown, now);
  return judged;
}

}  // namespace tenure::kubernetes
