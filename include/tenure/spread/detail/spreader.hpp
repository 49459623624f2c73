#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <tenure/election/detail/event_buffer.hpp>
#include <tenure/election/timings.hpp>
#include <tenure/elector/status.hpp>
#include <tenure/spread/detail/membership.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::spreading {

/// The most even assignment that the members' abilities allow, and of those, the one that moves the fewest leases.
/// A member that anyone shuns gets nothing new.
///
/// It depends on nothing but `members`. Carrying out part of it favours no other assignment more than this one, so
/// members who learn of the moves at different times still agree on it.
assignment assign(const member_map& members);

struct spreader_settings {
  std::string id{};
  std::string identity{};
  tenure::timings timings{};
  duration move_delay{};
  duration handover_hold{};
};

/// What the driver must do after a step, once it has set each election's deference by `is_ours`.
struct spread_actions {
  std::vector<std::string> step_down{};
  std::optional<member> announce{};
  std::vector<member_seen> evict{};
  instant wake_at = never;
};

/// Every decision of one member of a spread group. Like `machine`, it reads no clock and sends nothing.
/// None of its decisions bears on safety: it says who should try, and only the lease says who leads.
class spreader {
 public:
  /// This member's own elections, by lease.
  using statuses = std::map<std::string, election_status>;

  explicit spreader(spreader_settings settings) : settings_{std::move(settings)} {}

  /// A `step` must follow.
  void hear(member_report report, instant now) {
    if (auto* seen = std::get_if<member_seen>(&report)) {
      if (seen->value.id == settings_.id) return;
      auto& known = others_[seen->value.id];
      const auto dies_at = after(now, seen->value.lease_duration);
      if (known.last.version != seen->version) known = {.last = std::move(*seen), .heard_at = now, .evict_at = dies_at};
    } else if (const auto* gone = std::get_if<member_gone>(&report)) {
      others_.erase(gone->id);
    } else if (const auto* fault = std::get_if<failure>(&report)) {
      events_.report("keep up with the spread group", *fault, now);
    } else {
      listed_ = true;
    }
  }

  spread_actions step(const statuses& elections, instant now) {
    member_map members;
    for (const auto& [id, known] : others_) {
      if (known.is_alive(now)) members.emplace(id, known.last.value);
    }
    judge_handovers(elections, members, now);
    note_terms(elections);
    note_holds(elections, now);
    note_catching_up(elections, now);
    const member self = describe(elections, members, now);
    members.emplace(self.id, self);
    if (listed_ && members != members_) replan(std::move(members));

    const duration burst = std::min(burst_of(elections.size()), settings_.timings.retry_period / 8);
    spread_actions todo{
        .step_down = give_up(elections, now), .announce = announcement(self, burst, now), .evict = take_dead(now)};
    // Elections do not say when they change, so they are looked at; soon, if we have just changed one.
    duration pause = settings_.timings.retry_period / 8;
    if (moves_wait_) pause = std::clamp(turn_pause, burst, pause);
    if (!todo.step_down.empty()) pause = burst;
    todo.wake_at = std::min(announce_at_, now + pause);
    return todo;
  }

  /// Whether to take `lease` as soon as it is vacant. Otherwise its assignee gets R to come first.
  [[nodiscard]] bool is_ours(const std::string& lease) const { return assignee(lease) == settings_.id; }

  /// Both are empty until the group has been listed.
  [[nodiscard]] const member_map& members() const { return members_; }
  [[nodiscard]] const assignment& plan() const { return plan_; }

  /// What to report. The caller clears it.
  [[nodiscard]] std::vector<event>& events() { return events_.events(); }

 private:
  /// A replica starts or stops its elections in a burst, and a plan made from half of that would be a poor one. Each
  /// step and each announcement goes through all of them, so with many it waits for longer.
  static constexpr duration burst_of(std::size_t elections) {
    return std::max<duration>(std::chrono::milliseconds{2},
                              std::chrono::microseconds{100} * static_cast<int>(elections));
  }

  /// Leases whose work we have stopped, and that nobody leads yet. More would only queue at the store, leaderless.
  static constexpr std::size_t most_moving = 32;

  /// The same while renewals are behind. Each move costs the store several requests, which go ahead of them.
  static constexpr std::size_t most_moving_when_behind = 4;

  /// How soon to look again while moves wait for their turn.
  static constexpr duration turn_pause = std::chrono::milliseconds{25};

  /// Like a standby, we judge another member on our own steady clock, from when we saw its record change, and by the
  /// duration in that record.
  struct peer {
    member_seen last{};
    instant heard_at{};
    instant evict_at{};

    [[nodiscard]] bool is_alive(instant now) const { return now < after(heard_at, last.value.lease_duration); }
  };

  /// A lease of ours that the plan gives to another.
  struct handover {
    std::string to{};
    instant planned_at{};
    std::optional<std::uint64_t> ended_term{};  ///< Set once we have stepped down.
    std::uint64_t request_failures = 0;         ///< Our elector's count at that time.
  };

  /// For how long a member that failed to take a lease over is offered no other.
  struct exclusion {
    instant until = long_ago;
    duration length{};
    instant excused_until = never;  ///< Set at the first handover that it misses after one that it took.
  };

  /// A term of ours that began by a planned handover, which the plan must not undo at once.
  struct hold {
    std::uint64_t term = 0;
    instant until = long_ago;
  };

  static bool is_led_by_any(const member_map& members, const std::string& lease) {
    return std::ranges::any_of(members, [&](const auto& each) { return each.second.leads.contains(lease); });
  }

  static bool could_lead(const election_status& standby) {
    return standby.role != role::ended && !standby.stalled && !standby.fault && standby.work_fault.empty();
  }

  void note_holds(const statuses& elections, instant now) {
    std::erase_if(holds_, [&](const auto& entry) {
      const auto ours = elections.find(entry.first);
      return ours == elections.end() || ours->second.terms != entry.second.term;
    });
    for (const auto& [lease, status] : elections) {
      if (status.handed_over) holds_.try_emplace(lease, hold{status.terms, after(now, settings_.handover_hold)});
    }
  }

  [[nodiscard]] std::string assignee(const std::string& lease) const {
    const auto found = plan_.find(lease);
    return found != plan_.end() ? found->second : std::string{};
  }

  /// An elector whose term has ended lets others go first, so until one has, it cannot run that lease.
  void note_terms(const statuses& elections) {
    std::erase_if(led_last_, [&](const std::string& lease) { return !elections.contains(lease); });
    for (const auto& [lease, status] : elections) {
      if (status.role == role::leader) led_last_.insert(lease);
      if (status.role == role::standby && !status.leader.empty()) led_last_.erase(lease);
    }
  }

  void note_catching_up(const statuses& elections, instant now) {
    const auto count = static_cast<std::size_t>(
        std::ranges::count_if(elections, [](const auto& each) { return each.second.catching_up; }));
    if (std::exchange(catching_up_, count) == count) return;
    busy_until_ = count == 0 ? long_ago : after(now, settings_.timings.retry_period);
  }

  /// Whether to keep quiet about a lease that another leads. That leader would step down for an elector that does not
  /// yet listen, or while the store is busy with the first reads and watches of our other electors.
  [[nodiscard]] bool is_too_early_for(const std::string& lease, const election_status& status, instant now) const {
    if (status.catching_up) return true;
    return now < busy_until_ && status.role != role::leader && !announced_.runs(lease);
  }

  [[nodiscard]] member describe(const statuses& elections, const member_map& others, instant now) const {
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

  void replan(member_map members) {
    if (members.size() != members_.size()) {
      events_.say(event_kind::info, "members in the spread group: " + std::to_string(members.size()));
    }
    members_ = std::move(members);
    plan_ = assign(members_);
  }

  /// A move waits until the plan has stood for the delay, and until every member has shown life since it was made:
  /// a plan that counts a dead member would only have to be undone.
  std::vector<std::string> give_up(const statuses& elections, instant now) {
    std::erase_if(handovers_, [&](const auto& entry) { return is_moot(entry.first, entry.second, elections); });
    instant all_heard_at = never;
    for (const auto& [id, known] : others_) {
      if (known.is_alive(now)) all_heard_at = std::min(all_heard_at, known.heard_at);
    }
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
      move.request_failures = status.request_failures;
      leases.push_back(lease);
      events_.say(event_kind::info, "handing " + in_quotes(lease) + " to " + in_quotes(members_.at(to).identity), {},
                  {{"successor", members_.at(to).identity}});
    }
    return leases;
  }

  /// A term that is renewed on time always has D - R left, less a round trip.
  [[nodiscard]] bool renewals_are_behind(const statuses& elections) const {
    const duration on_time = settings_.timings.renew_deadline - settings_.timings.retry_period;
    return std::ranges::any_of(
        elections, [&](const auto& entry) { return entry.second.token && entry.second.time_left < on_time * 3 / 4; });
  }

  [[nodiscard]] std::size_t count_moving(const statuses& elections) const {
    std::size_t moving = 0;
    for (const auto& [lease, move] : handovers_) {
      const election_status& status = elections.at(lease);
      if (move.ended_term != status.terms) continue;  // The move has not begun, or we lead again.
      const bool has_successor = status.role == role::standby && !status.leader.empty();
      if (!has_successor && status.role != role::ended) ++moving;
    }
    return moving;
  }

  [[nodiscard]] bool is_moot(const std::string& lease, const handover& move, const statuses& elections) const {
    const auto ours = elections.find(lease);
    const auto receiver = members_.find(move.to);
    if (ours == elections.end() || receiver == members_.end()) return true;
    if (!move.ended_term) return ours->second.role != role::leader || assignee(lease) != move.to;
    // A receiver that backs out after we have stepped down still answers for it.
    return assignee(lease) != move.to && receiver->second.runs(lease);
  }

  void judge_handovers(const statuses& elections, const member_map& others, instant now) {
    std::erase_if(exclusions_, [&](const auto& entry) { return !others_.contains(entry.first); });
    std::erase_if(handovers_, [&](const auto& entry) {
      const std::string& lease = entry.first;
      const handover& move = entry.second;
      const auto ours = elections.find(lease);
      const auto receiver = others.find(move.to);
      if (!move.ended_term || ours == elections.end() || receiver == others.end()) return false;
      auto& excused_until = exclusions_[move.to].excused_until;
      if (receiver->second.leads.contains(lease)) {
        excused_until = never;
        return true;
      }
      if (ours->second.terms == *move.ended_term && !is_led_by_any(others, lease)) return false;
      // If the store failed us, the release may not have landed, and an expired lease goes to anybody. That excuses
      // one round of handovers, so that a store which keeps failing cannot hide a member that never comes.
      if (excused_until == never) excused_until = after(now, 2 * duration{settings_.timings.lease_duration});
      const bool store_failed = ours->second.request_failures != move.request_failures;
      if (!store_failed || now >= excused_until) shun(receiver->second, lease, now);
      return true;
    });
  }

  /// Each time for four times as long, so that a member that has healed gets its share, and one that has not costs
  /// ever less.
  void shun(const member& absentee, const std::string& lease, instant now) {
    auto& held = exclusions_[absentee.id];
    if (now < held.until) return;
    held.length = 4 * std::clamp<duration>(held.length, settings_.timings.lease_duration, std::chrono::years{1});
    held.until = after(now, held.length);
    events_.say(event_kind::warning,
                in_quotes(absentee.identity) + " did not take over " + in_quotes(lease) +
                    ", so it is offered nothing for " + format_rounded(held.length),
                {}, {{"successor", absentee.identity}});
  }

  std::optional<member> announcement(const member& self, duration burst, instant now) {
    if (self != announced_) announce_at_ = std::min(announce_at_, now + burst);
    if (now < announce_at_) return std::nullopt;
    announce_at_ = now + settings_.timings.retry_period;
    return announced_ = self;
  }

  /// The records of the dead. One that stays is given again after L.
  std::vector<member_seen> take_dead(instant now) {
    std::vector<member_seen> dead;
    for (auto& [id, known] : others_) {
      if (now < known.evict_at) continue;
      known.evict_at = after(now, settings_.timings.lease_duration);
      dead.push_back(known.last);
    }
    return dead;
  }

  spreader_settings settings_;
  event_buffer events_;
  std::map<std::string, peer> others_;  // By id.
  bool listed_ = false;
  std::size_t catching_up_ = 0;    // How many of our electors are.
  instant busy_until_ = long_ago;  // R after that last changed, so that one that is stuck holds up no other.
  member_map members_;
  assignment plan_;
  std::map<std::string, handover> handovers_;    // By lease.
  std::map<std::string, exclusion> exclusions_;  // By id.
  std::map<std::string, hold> holds_;            // By lease.
  std::set<std::string> led_last_;
  bool moves_wait_ = false;
  member announced_;
  instant announce_at_ = never;
};

}  // namespace tenure::detail::spreading

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/spread/detail/assignment.ipp>
#endif
