#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <tenure/election/detail/event_buffer.hpp>
#include <tenure/election/timings.hpp>
#include <tenure/elector/status.hpp>
#include <tenure/spread/detail/member_table.hpp>

namespace tenure::detail::spreading {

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
  explicit spreader(spreader_settings settings) : settings_{std::move(settings)} {}

  /// A `step` must follow.
  void hear(member_report report, instant now);

  /// `elections` are this member's own, by lease.
  spread_actions step(const std::map<std::string, election_status>& elections, instant now);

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

  /// A lease of ours that the plan gives to another.
  struct handover {
    std::string to{};
    instant planned_at{};
    std::optional<std::uint64_t> ended_term{};  ///< Set once we have stepped down.
  };

  /// For how long a member that failed to take a lease over is offered no other.
  struct exclusion {
    instant until = long_ago;
    duration length{};
  };

  /// A term of ours that began by a planned handover, which the plan must not undo at once.
  struct hold {
    std::uint64_t term = 0;
    instant until = long_ago;
  };

  void note_holds(const std::map<std::string, election_status>& elections, instant now);

  [[nodiscard]] std::string assignee(const std::string& lease) const;

  /// An elector whose term has ended lets others go first, so until one has, it cannot run that lease.
  void note_terms(const std::map<std::string, election_status>& elections);

  void note_catching_up(const std::map<std::string, election_status>& elections, instant now);

  /// Whether to keep quiet about a lease that another leads. That leader would step down for an elector that does not
  /// yet listen, or while the store is busy with the first reads and watches of our other electors.
  [[nodiscard]] bool is_too_early_for(const std::string& lease, const election_status& status, instant now) const;

  [[nodiscard]] member describe(const std::map<std::string, election_status>& elections, const member_map& others,
                                instant now) const;

  void replan(member_map members);

  /// A move waits until the plan has stood for the delay, and until every member has shown life since it was made:
  /// a plan that counts a dead member would only have to be undone.
  std::vector<std::string> give_up(const std::map<std::string, election_status>& elections, instant now);

  [[nodiscard]] bool renewals_are_behind(const std::map<std::string, election_status>& elections) const;

  [[nodiscard]] std::size_t count_moving(const std::map<std::string, election_status>& elections) const;

  [[nodiscard]] bool is_moot(const std::string& lease, const handover& move,
                             const std::map<std::string, election_status>& elections) const;

  void judge_handovers(const std::map<std::string, election_status>& elections, const member_map& others, instant now);

  /// Each time for four times as long, so that a member that has healed gets its share, and one that has not costs
  /// ever less.
  void shun(const member& absentee, const std::string& lease, instant now);

  std::optional<member> announcement(const member& self, duration burst, instant now);

  spreader_settings settings_;
  event_buffer events_;
  member_table others_;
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
#include <tenure/spread/detail/spreader.ipp>
#endif
