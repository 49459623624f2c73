#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "bare_writer.hpp"
#include "replica.hpp"
#include "report.hpp"

// How fast Tenure passes a Lease on. These trials run one at a time.

namespace bench {

inline void measure_handover(const testbed& bed, const plan& size, report& out) {
  auto& times = out.handovers;
  bare_writer floor{bed, {testbed::plain}};
  relay standard{bed, {}};
  relay tolerant{bed, {.timings = tenure::presets::tolerant}};
  relay managed{bed, {.flags = {"--manager"}}};
  // The standby opens its watch. Then the bare write and the handover each find the machine idle.
  const auto settle = [&] {
    std::this_thread::sleep_for(50ms);
    times.floor.add(floor.put());
    std::this_thread::sleep_for(25ms);
  };
  for (int trial = 0; trial < size.handovers; ++trial) {
    times.standard.add(standard.hand_over(settle));
    if (trial % 2 == 0) times.managed.add(managed.hand_over(settle));
    if (trial % 4 == 0) times.tolerant.add(tolerant.hand_over(settle));
  }

  out.add({"Default timings", times.standard.summary(), "bare write: " + times.floor.summary()});
  out.add({"Tolerant timings", times.tolerant.summary()});
  out.add_detail({"Under the manager", times.managed.summary()});
}

inline void measure_resume(const testbed& bed, const plan& size, report& out) {
  const support::scratch folder;
  const contest rules{.flags = {"--resume-file=" + folder / "resume"}};
  std::optional<replica> leader{std::in_place, bed, rules};
  leader->await_term();
  samples trials;
  for (int trial = 0; trial < size.resumes; ++trial) {
    std::this_thread::sleep_for(50ms);
    leader.reset();  // With SIGKILL.
    const auto spawned = support::monotonic_now();
    trials.add(seconds(leader.emplace(bed, rules).await_term() - spawned));
  }
  out.add({"Resuming, from the process's start", trials.summary()});
}

/// Waits until each replica leads its even share of `leases`, and gives the time at which the last term began.
inline std::chrono::nanoseconds await_even_shares(const std::list<replica>& group, int leases) {
  std::chrono::nanoseconds settled{};
  const auto has_its_share = [&](const replica& member) {
    std::set<std::string> held;
    for (const auto& line : support::parse_lines(member.process().out())) {
      if (line.event == "stopping") held.erase(line.lease);
      if (line.event != "started") continue;
      held.insert(line.lease);
      settled = std::max(settled, line.at);
    }
    return held.size() * group.size() == static_cast<std::size_t>(leases);
  };
  if (support::eventually([&] { return std::ranges::all_of(group, has_its_share); })) return settled;
  throw std::runtime_error{"the Leases were never spread evenly. A replica wrote:\n" + group.back().process().err()};
}

inline void measure_spread(const testbed& bed, const plan& size, report& out) {
  samples trials;
  for (int trial = 0; trial < size.spreads; ++trial) {
    contest rules{.timings = size.steady, .flags = {"--manager", "--spread=" + unique_name("group")}};
    for (int more = 1; more < size.spread_leases; ++more) rules.flags.push_back("--name=" + unique_name("lease"));
    std::list<replica> group;
    group.emplace_back(bed, rules);
    await_even_shares(group, size.spread_leases);
    const auto joined = support::monotonic_now();
    while (group.size() < 3) group.emplace_back(bed, rules);
    trials.add(seconds(await_even_shares(group, size.spread_leases) - joined));
  }
  out.add({std::to_string(size.spread_leases) + " Leases spread from one replica to three", trials.summary()});
}

}  // namespace bench
