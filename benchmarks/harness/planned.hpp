#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "bare_writer.hpp"
#include "replica.hpp"
#include "report.hpp"

// A planned handover among four replicas, by `tenure handover`.

namespace bench {

inline void measure_planned(const testbed& bed, const plan& size, report& out) {
  constexpr std::size_t count = 4;
  const lease prize{testbed::plain};
  const auto identity = [](std::size_t index) { return "replica-" + std::to_string(index); };
  std::vector<replica> replicas;
  for (std::size_t index = 0; index < count; ++index) {
    replicas.emplace_back(bed, contest{.prize = prize,
                                       .timings = {15s, 10s, 250ms},
                                       .flags = {"--identity=" + identity(index), "--note=" + identity(index)}});
    replicas.back().await_campaign();
  }
  const auto kubeconfig = "--kubeconfig=" + bed.kubeconfig(prize.space);
  const auto index_of = [](const json& holder) { return std::stoul(holder.get<std::string>().substr(8)); };

  bare_writer floor_writer{bed, {testbed::plain}};
  samples floor;
  samples gaps;
  int as_chosen = 0;
  std::size_t leader = 0;
  for (int trial = 0; trial < size.handovers; ++trial) {
    std::this_thread::sleep_for(50ms);
    floor.add(floor_writer.put());
    const std::size_t chosen = (leader + 1 + static_cast<std::size_t>(trial) % (count - 1)) % count;
    const auto asked_at = support::monotonic_now();
    const auto done =
        support::run({program("tenure"), "handover", prize.name, "--to=" + identity(chosen), kubeconfig, "-o", "json"});
    if (done.code != 0 && done.code != 75) throw std::runtime_error{"no handover: " + done.out + done.err};
    const auto stopped = support::expect_event(replicas[leader].process(), "stopped", {.after = asked_at});
    leader = index_of(json::parse(done.out).at("holder"));
    const auto started = support::expect_event(replicas.at(leader).process(), "started", {.after = asked_at});
    out.require(started.at > stopped.at, "a successor began before the last leader's work had ended");
    gaps.add(seconds(started.at - stopped.at));
    as_chosen += leader == chosen ? 1 : 0;
  }

  out.add({"A planned handover", gaps.summary(), "bare write: " + time_text(floor.median())});
  out.add({"The chosen standby led", std::to_string(as_chosen) + " of " + std::to_string(size.handovers)});
}

}  // namespace bench
