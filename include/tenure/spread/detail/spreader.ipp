#pragma once

#include <algorithm>
#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <tenure/detail/config.hpp>
#include <tenure/spread/detail/assignment.hpp>
#include <tenure/spread/detail/spreader.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::spreading {

inline bool is_led_by_any(const member_map& members, const std::string& lease) {
  return std::ranges::any_of(members, [&](const auto& each) { return each.second.leads.contains(lease); });
}

TENURE_INLINE void spreader::hear(member_report report, instant now) {
  if (auto* seen = std::get_if<member_seen>(&report)) {
    if (seen->value.id != settings_.id) others_.see(std::move(*seen), now);
  } else if (const auto* gone = std::get_if<member_gone>(&report)) {
    others_.forget(gone->id);
  } else if (const auto* fault = std::get_if<failure>(&report)) {
    events_.report("keep up with the spread group", *fault, now);
  } else {
    listed_ = true;
  }
}

TENURE_INLINE spread_actions spreader::step(const std::map<std::string, election_status>& elections, instant now) {
  auto members = others_.alive(now);
  judge_handovers(elections, members, now);
  note_terms(elections);
  note_holds(elections, now);
  note_catching_up(elections, now);
  const member self = describe(elections, members, now);
  members.emplace(self.id, self);
  if (listed_ && members != members_) replan(std::move(members));

  const duration burst = std::min(burst_of(elections.size()), settings_.timings.retry_period / 8);
  spread_actions todo{.step_down = give_up(elections, now),
                      .announce = announcement(self, burst, now),
                      .evict = others_.take_dead(now, settings_.timings.lease_duration)};
  // Elections do not say when they change, so they are looked at; soon, if we have just changed one.
  duration pause = settings_.timings.retry_period / 8;
  if (moves_wait_) pause = std::clamp(turn_pause, burst, pause);
  if (!todo.step_down.empty()) pause = burst;
  todo.wake_at = std::min(announce_at_, now + pause);
  return todo;
}

TENURE_INLINE std::string spreader::assignee(const std::string& lease) const {
  const auto found = plan_.find(lease);
  return found != plan_.end() ? found->second : std::string{};
}

TENURE_INLINE void spreader::note_terms(const std::map<std::string, election_status>& elections) {
  std::erase_if(led_last_, [&](const std::string& lease) { return !elections.contains(lease); });
  for (const auto& [lease, status] : elections) {
    if (status.role == role::leader) led_last_.insert(lease);
    if (status.role == role::standby && !status.leader.empty()) led_last_.erase(lease);
  }
}

TENURE_INLINE void spreader::note_holds(const std::map<std::string, election_status>& elections, instant now) {
  std::erase_if(holds_, [&](const auto& entry) {
    const auto ours = elections.find(entry.first);
    return ours == elections.end() || ours->second.terms != entry.second.term;
  });
  for (const auto& [lease, status] : elections) {
    if (status.handed_over) holds_.try_emplace(lease, hold{status.terms, after(now, settings_.handover_hold)});
  }
}

TENURE_INLINE void spreader::note_catching_up(const std::map<std::string, election_status>& elections, instant now) {
  const auto count = static_cast<std::size_t>(
      std::ranges::count_if(elections, [](const auto& each) { return each.second.catching_up; }));
  if (std::exchange(catching_up_, count) == count) return;
  busy_until_ = count == 0 ? long_ago : after(now, settings_.timings.retry_period);
}

TENURE_INLINE bool spreader::is_too_early_for(const std::string& lease, const election_status& status,
                                              instant now) const {
  if (status.catching_up) return true;
  return now < busy_until_ && status.role != role::leader && !announced_.runs(lease);
}

inline bool could_lead(const election_status& standby) {
  return standby.role != role::ended && !standby.stalled && !standby.fault && standby.work_fault.empty();
}

TENURE_INLINE member spreader::describe(const std::map<std::string, election_status>& elections,
                                        const member_map& others, instant now) const {
  member self{settings_.id, settings_.identity, published_duration(settings_.timings)};
  for (const auto& [lease, status] : elections) {
    if (is_too_early_for(lease, status, now) && is_led_by_any(others, lease)) continue;
    if (status.role == role::leader) {
      self.leads.insert(lease);
    } else if (could_lead(status) && !led_last_.contains(lease)) {
      self.stands_by.insert(lease);
    }
  }
  for (const auto& [id, held] : exclusions_) {
    if (now < held.until) self.shuns.insert(id);
  }
  return self;
}

TENURE_INLINE void spreader::replan(member_map members) {
  if (members.size() != members_.size()) {
    events_.say(event_kind::info, "members in the spread group: " + std::to_string(members.size()));
  }
  members_ = std::move(members);
  plan_ = assign(members_);
}

TENURE_INLINE std::vector<std::string> spreader::give_up(const std::map<std::string, election_status>& elections,
                                                         instant now) {
  std::erase_if(handovers_, [&](const auto& entry) { return is_moot(entry.first, entry.second, elections); });
  const instant all_heard_at = others_.all_heard_at(now);
  std::size_t moving = count_moving(elections);
  const std::size_t most = renewals_are_behind(elections) ? most_moving_when_behind : most_moving;
  moves_wait_ = false;
  std::vector<std::string> leases;
  for (const auto& [lease, status] : elections) {
    const auto to = assignee(lease);
    if (status.role != role::leader || to.empty() || to == settings_.id) continue;
    if (const auto held = holds_.find(lease); held != holds_.end() && now < held->second.until) continue;
    auto& move = handovers_.try_emplace(lease, handover{to, now}).first->second;
    if (move.ended_term || now < after(move.planned_at, settings_.move_delay) || all_heard_at <= move.planned_at) {
      continue;
    }
    if (moving >= most) {
      moves_wait_ = true;
      continue;
    }
    ++moving;
    move.ended_term = status.terms;
    leases.push_back(lease);
    events_.say(event_kind::info, "handing " + in_quotes(lease) + " to " + in_quotes(members_.at(to).identity), {},
                {{"successor", members_.at(to).identity}});
  }
  return leases;
}

/// A term that is renewed on time always has D - R left, less a round trip.
TENURE_INLINE bool spreader::renewals_are_behind(const std::map<std::string, election_status>& elections) const {
  const duration on_time = settings_.timings.renew_deadline - settings_.timings.retry_period;
  return std::ranges::any_of(
      elections, [&](const auto& entry) { return entry.second.token && entry.second.time_left < on_time * 3 / 4; });
}

TENURE_INLINE std::size_t spreader::count_moving(const std::map<std::string, election_status>& elections) const {
  std::size_t moving = 0;
  for (const auto& [lease, move] : handovers_) {
    const election_status& status = elections.at(lease);
    if (move.ended_term != status.terms) continue;  // The move has not begun, or we lead again.
    const bool has_successor = status.role == role::standby && !status.leader.empty();
    if (!has_successor && status.role != role::ended) ++moving;
  }
  return moving;
}

TENURE_INLINE bool spreader::is_moot(const std::string& lease, const handover& move,
                                     const std::map<std::string, election_status>& elections) const {
  const auto ours = elections.find(lease);
  const auto receiver = members_.find(move.to);
  if (ours == elections.end() || receiver == members_.end()) return true;
  if (!move.ended_term) return ours->second.role != role::leader || assignee(lease) != move.to;
  // A receiver that backs out after we have stepped down still answers for it.
  return assignee(lease) != move.to && receiver->second.runs(lease);
}

TENURE_INLINE void spreader::judge_handovers(const std::map<std::string, election_status>& elections,
                                             const member_map& others, instant now) {
  std::erase_if(exclusions_, [&](const auto& entry) { return !others_.knows(entry.first); });
  std::erase_if(handovers_, [&](const auto& entry) {
    const std::string& lease = entry.first;
    const handover& move = entry.second;
    const auto ours = elections.find(lease);
    const auto receiver = others.find(move.to);
    if (!move.ended_term || ours == elections.end() || receiver == others.end()) return false;
    if (receiver->second.leads.contains(lease)) return true;
    if (ours->second.terms == *move.ended_term && !is_led_by_any(others, lease)) return false;
    shun(receiver->second, lease, now);
    return true;
  });
}

TENURE_INLINE void spreader::shun(const member& absentee, const std::string& lease, instant now) {
  auto& held = exclusions_[absentee.id];
  if (now < held.until) return;
  held.length = 4 * std::clamp<duration>(held.length, settings_.timings.lease_duration, std::chrono::years{1});
  held.until = after(now, held.length);
  events_.say(event_kind::warning,
              in_quotes(absentee.identity) + " did not take over " + in_quotes(lease) +
                  ", so it is offered nothing for " + format_rounded(held.length),
              {}, {{"successor", absentee.identity}});
}

TENURE_INLINE std::optional<member> spreader::announcement(const member& self, duration burst, instant now) {
  if (self != announced_) announce_at_ = std::min(announce_at_, now + burst);
  if (now < announce_at_) return std::nullopt;
  announce_at_ = now + settings_.timings.retry_period;
  return announced_ = self;
}

}  // namespace tenure::detail::spreading
