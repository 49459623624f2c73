#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <string>
#include <vector>

#include "checker.hpp"
#include "history.hpp"

// Judges whether the example operator acted on each edit in time.
namespace chaos {

/// Longer than the contenders', since a term's time limits each write, and these are up to a megabyte.
inline constexpr tenure::timings operator_timings = tenure::constant_timings<8s, 5s, 1s>;

/// For an edit that no fault holds up. Nearly all of it is room for a loaded machine.
inline constexpr moment longest_reaction = 10s;

/// One wait for the holder, and one for a bid whose reply was lost.
inline constexpr moment longest_takeover = 2 * operator_timings.lease_duration;

/// A silently dead watch is replaced within 20 s. The rest is for requests that meet dead connections, and back off.
inline constexpr moment longest_reconnection = 30s;

enum class edit_kind {
  website,     ///< A new `spec.html`, which the ConfigMap must come to show.
  config_map,  ///< Another page in the ConfigMap, which must be undone.
};

struct edit {
  std::string site{};
  edit_kind kind = edit_kind::website;
  std::size_t size = 0;
  moment made{};   ///< When the server acknowledged it.
  moment until{};  ///< When the ConfigMap was seen to be right, or else the last look at it.
  bool shown = false;
};

struct operator_history {
  moment length{};
  std::vector<edit> edits{};
  std::vector<fault> faults{};
  std::vector<process_exit> exits{};
  std::vector<std::string> wrong_at_end{};  ///< The Websites whose ConfigMap stayed wrong after the last fault.
};

struct convergence {
  std::vector<finding> violations{};
  std::vector<moment> times{};              ///< Of every edit that showed.
  std::vector<moment> undisturbed_times{};  ///< Of those that had only `longest_reaction`.
};

/// When the operator must have got over a fault.
inline moment recovered_from(const fault& one) {
  const bool breaks_watches =
      one.kind == fault_kind::silence || one.kind == fault_kind::partition || one.kind == fault_kind::restart;
  return one.to + (breaks_watches ? longest_reconnection : longest_takeover);
}

/// When an edit must show: `longest_reaction` after it was made, or after the recovery from each fault that began
/// before that time was up. A standby's fault counts too, since that replica may be the next to lead.
inline moment deadline_of(moment made, std::vector<fault> faults) {
  std::ranges::sort(faults, {}, &fault::from);
  moment deadline = made + longest_reaction;
  for (const auto& one : faults) {
    if (one.from <= deadline) deadline = std::max(deadline, recovered_from(one) + longest_reaction);
  }
  return deadline;
}

inline std::string title_of(const edit& one) {
  return "an edit of " + std::to_string(one.size) + " bytes to " +
         (one.kind == edit_kind::website ? "Website " : "the ConfigMap of ") + one.site;
}

/// Of `election_faults`, only those of the servers reach the operator.
inline convergence judge_convergence(const operator_history& run, const std::vector<fault>& election_faults) {
  auto faults = run.faults;
  std::ranges::copy_if(election_faults, std::back_inserter(faults),
                       [](const fault& one) { return one.whom == servers_lane; });
  convergence judged{unexpected_exits(run.exits)};
  for (const auto& one : run.edits) {
    const moment took = one.until - one.made;
    auto begun = faults;
    std::erase_if(begun, [&](const fault& f) { return f.from > one.until; });
    const moment allowed = deadline_of(one.made, begun) - one.made;
    if (one.shown) judged.times.push_back(took);
    if (one.shown && allowed == longest_reaction) judged.undisturbed_times.push_back(took);
    if (one.shown && took <= allowed) continue;
    judged.violations.push_back({one.made, title_of(one) + (one.shown ? " took " : " had not converged after ") +
                                               text_of(took) + "; " + text_of(allowed) + " is allowed"});
  }
  for (const auto& site : run.wrong_at_end) {
    judged.violations.push_back({run.length, site + "'s ConfigMap was wrong when the faults had ended"});
  }
  if (run.edits.empty()) judged.violations.push_back({run.length, "no Website was ever edited"});
  return judged;
}

}  // namespace chaos
