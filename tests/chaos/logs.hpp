#pragma once

#include <algorithm>
#include <cctype>
#include <chrono>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/election/timestamp.hpp>

#include "history.hpp"
#include "support/fixture/history.hpp"

// The terms of one process, from what it wrote.
namespace chaos {

/// `origin` is the run's beginning on CLOCK_MONOTONIC. Work that never said `stopped` ran while the process lived.
inline std::vector<term> contender_terms(lane who, std::string_view output, std::chrono::nanoseconds origin,
                                         moment last_alive) {
  std::vector<term> terms;
  bool working = false;
  for (const auto& line : support::parse_lines(output)) {
    const moment at = line.at - origin;
    if (line.event == "started") terms.push_back({who, at, at, at, line.token});
    auto& present = terms.at(terms.size() - 1);
    if (line.event == "tick") present.valid_until = at;
    present.end = at;
    working = line.event != "stopped";
  }
  if (working) terms.back().end = std::max(terms.back().end, last_alive);
  return terms;
}

/// The time of a klog line, `I1225 05:56:26.123456 ...`, in UTC. It has no year, so its date is taken from `nearby`.
inline std::optional<tenure::wall_time> klog_time(const std::string& line, tenure::wall_time nearby) {
  if (line.size() < 21) return std::nullopt;
  const auto of_day = tenure::parse_timestamp("1970-01-01T" + line.substr(6, 15) + 'Z');
  if (!of_day) return std::nullopt;
  return *of_day + std::chrono::round<std::chrono::days>(nearby - *of_day);
}

struct process_life {
  std::vector<term> terms{};
  bool deposed = false;  ///< It outlived the last Lease that it had written.
};

/// Reads the log of a kube-scheduler that ran with `--vmodule=leaderelection=5`, from `born` until it was told to
/// stop or last seen alive. `origin` is the run's beginning.
///
/// client-go goes on leading when it is paused or cut off, and counts from replies. So a term is taken to last only
/// while a write covers it: for L from the log line before that write, which is the latest time known to precede it.
inline process_life scheduler_terms(const std::string& log, tenure::wall_time origin, moment born, moment until) {
  process_life life;
  auto& terms = life.terms;
  moment previous = born;
  moment gave_up = until;
  std::istringstream lines{log};
  for (std::string line; std::getline(lines, line);) {
    if (line.find(" leaderelection.go:") == std::string::npos) continue;
    const auto time = klog_time(line, origin + std::chrono::floor<std::chrono::microseconds>(previous));
    if (!time) continue;
    const moment at = *time - origin;
    for (char& c : line) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    const auto says = [&](std::string_view words) { return line.find(words) != std::string::npos; };
    if (says("failed to renew lease")) gave_up = std::min(gave_up, at);
    const moment covered = previous + timings.lease_duration;
    if (says("successfully acquired lease") || says("successfully renewed lease")) {
      life.deposed = covered < until;
      const bool continues = !terms.empty() && at <= terms.back().end;
      if (!continues && at < covered) terms.push_back({scheduler_lane, at});
      if (continues || at < covered) terms.back().end = covered;
    }
    previous = at;
  }
  std::erase_if(terms, [&](const term& one) { return one.start >= gave_up; });
  for (auto& one : terms) one.valid_until = one.end = std::min(one.end, gave_up);
  return life;
}

}  // namespace chaos
