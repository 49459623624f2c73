#pragma once

#include <csignal>

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <tenure/election/outcome.hpp>

#include "history.hpp"

namespace chaos {

/// A release must spare the successor the wait for expiry, which takes at least L less R.
inline constexpr moment longest_handover = timings.lease_duration - 2 * timings.retry_period;

/// From the end of the last fault: one wait for the holder, one for a bid whose reply was lost or for a Lease that
/// client-go cleared, and as much again for backing off.
inline constexpr moment longest_recovery = 3 * timings.lease_duration;

/// How long work may run after a pause, while its watchdog wakes. It gets no authority in that time.
inline constexpr moment time_to_wake = 500ms;

struct finding {
  moment at{};
  std::string text{};
};

struct verdict {
  std::vector<finding> violations{};
  std::vector<finding> excused{};    ///< Overlaps that no lease can prevent.
  std::vector<moment> handovers{};   ///< The gaps after an undisturbed graceful stop or handover.
  std::vector<moment> witnessed{};   ///< The gaps after an undisturbed crash beside a witness.
  std::vector<moment> recoveries{};  ///< The other gaps, less what faults excuse.
};

/// A process may end as it was told to, or for the loss of its term.
inline std::vector<finding> unexpected_exits(const std::vector<process_exit>& exits) {
  namespace codes = tenure::exit_codes;
  std::vector<finding> found;
  for (const auto& e : exits) {
    const bool as_told = e.signal_sent != 0 && (e.code == codes::ok || e.code == 128 + e.signal_sent);
    if (e.who == scheduler_lane || as_told || e.code == codes::lost || e.code == codes::overrun) continue;
    found.push_back({e.at, name_of(e.who) + " exited with code " + std::to_string(e.code)});
  }
  return found;
}

/// Judges a history: terms do not overlap, tokens rise, gaps are bounded, and processes end as documented.
class checker {
 public:
  [[nodiscard]] static verdict judge(const history& run) {
    checker self{run};
    self.check_pairs();
    self.check_gaps();
    for (auto& one : unexpected_exits(run.exits)) self.verdict_.violations.push_back(std::move(one));
    self.check_requests();
    self.check_paddings();
    return std::move(self.verdict_);
  }

 private:
  explicit checker(const history& run) : run_{run} {}

  static std::string title(const term& one) {
    return name_of(one.who) + "'s term" + (one.token ? ' ' + one.token->to_string() : "");
  }

  void violation(moment at, std::string text) { verdict_.violations.push_back({at, std::move(text)}); }

  /// `who` was paused, or just waking, all the way from `from` to `to`.
  [[nodiscard]] bool asleep(lane who, moment from, moment to) const {
    return std::ranges::any_of(run_.faults, [&](const fault& f) {
      return f.kind == fault_kind::pause && f.whom == who && f.from <= from && to <= f.to + time_to_wake;
    });
  }

  /// A deposed client-go leader clears its successor's Lease as it exits, and client-go takes a cleared one at once.
  [[nodiscard]] bool cleared_by_client_go(const term& earlier, const term& later) const {
    return later.who == scheduler_lane && std::ranges::any_of(run_.exits, [&](const process_exit& e) {
             return e.deposed && e.signal_sent != SIGKILL && earlier.start - timings.renew_deadline <= e.at &&
                    e.at <= later.start && later.start <= e.at + timings.lease_duration;
           });
  }

  void check_pairs() {
    auto terms = run_.terms;
    // Paused just before it printed `started`, so that line is misdated.
    std::erase_if(terms, [&](const term& t) { return t.valid_until == t.start && asleep(t.who, t.start, t.end); });
    for (auto later = terms.begin(); later != terms.end(); ++later) {
      for (auto earlier = terms.begin(); earlier != later; ++earlier) {
        if (later->start < earlier->end) check_overlap(*earlier, *later);
        if (later->token && earlier->token && *later->token <= *earlier->token) {
          violation(later->start, title(*later) + " has no greater token than " + title(*earlier));
        }
      }
    }
  }

  void check_overlap(const term& earlier, const term& later) {
    const bool both_valid = later.start < earlier.valid_until;
    const auto text = title(later) + " began " +
                      (both_valid ? text_of(earlier.valid_until - later.start) + " before the authority of "
                                  : text_of(earlier.end - later.start) + " before the work of ") +
                      title(earlier) + " ended";
    if (!both_valid && asleep(earlier.who, later.start, earlier.end)) {
      verdict_.excused.push_back({later.start, text + ": it was paused, and claimed no authority on waking"});
    } else if (cleared_by_client_go(earlier, later)) {
      verdict_.excused.push_back({later.start, text + ": a deposed scheduler had cleared the Lease"});
    } else {
      violation(later.start, text);
    }
  }

  void check_gaps() {
    const term* last = nullptr;
    for (const auto& next : run_.terms) {
      if (last == nullptr || next.start >= last->valid_until) check_gap(last, next.start, true);
      if (last == nullptr || next.valid_until > last->valid_until) last = &next;
    }
    check_gap(last, run_.length, false);
  }

  void check_gap(const term* last, moment to, bool closed) {
    if (last != nullptr && handed_over(*last, to)) {
      if (closed) verdict_.handovers.push_back(to - last->end);
      if (to - last->end <= longest_handover) return;
      return violation(last->end, "nobody led for " + text_of(to - last->end) + " after a graceful stop");
    }
    if (last != nullptr && crashed_beside_witness(*last, to)) {
      if (closed) verdict_.witnessed.push_back(to - last->end);
      if (to - last->end <= longest_handover) return;
      return violation(last->end, "nobody led for " + text_of(to - last->end) + " after a crash with a witness");
    }
    // The longest stretch of the gap that is free of faults.
    moment calm_since = last != nullptr ? last->valid_until : moment{};
    moment longest{};
    auto faults = run_.faults;
    std::erase_if(faults, [](const fault& f) { return f.whom == witnesses_lane; });  // An election needs no witness.
    std::ranges::sort(faults, {}, &fault::from);
    for (const auto& f : faults) {
      if (f.from >= to) break;
      longest = std::max(longest, f.from - calm_since);
      calm_since = std::max(calm_since, f.to);
    }
    longest = std::max(longest, to - calm_since);
    if (closed && last != nullptr) verdict_.recoveries.push_back(longest);
    if (longest > longest_recovery) violation(to, "nobody led for " + text_of(longest) + " without any fault");
  }

  static bool is_graceful(const fault& f) { return f.kind == fault_kind::stop || f.kind == fault_kind::handover; }

  static bool is_near(const fault& f, const term& last, moment next_start) {
    return f.from <= next_start && last.end - timings.retry_period <= f.to;
  }

  /// The term was ended by SIGKILL beside a witness, and no other fault was near enough to get in the way.
  [[nodiscard]] bool crashed_beside_witness(const term& last, moment next_start) const {
    const auto kills_it = [&](const fault& f) {
      return f.kind == fault_kind::kill && f.whom == last.who && last.start <= f.from &&
             f.from <= last.end + timings.retry_period;
    };
    const auto disturbs = [&](const fault& f) { return !kills_it(f) && is_near(f, last, next_start); };
    return is_witnessed(last.who) && std::ranges::any_of(run_.faults, kills_it) &&
           std::ranges::none_of(run_.faults, disturbs);
  }

  /// The term was ended by SIGTERM or a planned handover, and no other kind of fault was near enough to get in the way.
  [[nodiscard]] bool handed_over(const term& last, moment next_start) const {
    const auto stops_it = [&](const fault& f) {
      return is_graceful(f) && f.whom == last.who && last.start <= f.from && f.from <= last.end;
    };
    const auto disturbs = [&](const fault& f) {
      return !is_graceful(f) && f.whom != witnesses_lane && is_near(f, last, next_start);
    };
    const auto lost_it = [&](const process_exit& e) {
      return e.who == last.who && e.code != 0 && last.end <= e.at && e.at <= next_start;
    };
    return std::ranges::any_of(run_.faults, stops_it) && std::ranges::none_of(run_.faults, disturbs) &&
           std::ranges::none_of(run_.exits, lost_it);
  }

  /// Exit code 0 says that another leads, and 1 that the leader is undisturbed.
  void check_requests() {
    for (const auto& asked : run_.requests) {
      const auto is_other_fault = [&](const fault& f) {
        return f.kind != fault_kind::handover && f.from <= asked.to + timings.retry_period && asked.from <= f.to;
      };
      const auto begins_meanwhile = [&](const term& t) {
        return asked.from <= t.start && t.start <= asked.to + timings.lease_duration;
      };
      const auto outlasts_it = [&](const term& t) {
        return t.who == asked.leader && t.start <= asked.from && t.valid_until >= asked.to;
      };
      if (std::ranges::any_of(run_.faults, is_other_fault)) continue;
      if (asked.code == tenure::exit_codes::ok && std::ranges::none_of(run_.terms, begins_meanwhile)) {
        violation(asked.to, "a handover was reported, and no term began");
      }
      if (asked.code == tenure::exit_codes::failed && std::ranges::none_of(run_.terms, outlasts_it)) {
        violation(asked.to, "a handover was refused, and yet " + name_of(asked.leader) + "'s term ended");
      }
    }
  }

  void check_paddings() {
    for (const auto& one : run_.paddings) {
      if (one.dropped) violation(one.at, "the Lease lost an annotation of " + std::to_string(one.size) + " bytes");
    }
  }

  const history& run_;
  verdict verdict_;
};

}  // namespace chaos
