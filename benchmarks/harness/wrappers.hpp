#pragma once

#include <csignal>

#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

#include "bare_writer.hpp"
#include "probes.hpp"
#include "report.hpp"
#include "support/fixture/history.hpp"

// What `tenure run` adds to an election.

namespace bench {

inline void await_line(const support::process& child, support::stream from, const std::string& text) {
  if (child.wait_for_text(from, text)) return;
  throw std::runtime_error{"a process never said \"" + text + "\". It wrote:\n" + child.err()};
}

/// Its command is a shell that says "started", and then sleeps.
inline support::process start_wrapper(const testbed& bed, const lease& prize, duration retry_period) {
  return support::process{{program("tenure"), "run", prize.name, "--kubeconfig=" + bed.kubeconfig(prize.space),
                           "--retry-period=" + tenure::format_duration(retry_period), "--", "sh", "-c",
                           "echo started; exec sleep 600"}};
}

/// From SIGTERM to the leading wrapper until the standby's command has printed its line.
inline void measure_wrapper_handover(const testbed& bed, const plan& size, report& out, const std::string& figure) {
  const lease prize{testbed::plain};
  bare_writer floor{bed, {testbed::plain}};
  samples writes;
  samples handovers;
  auto leader = start_wrapper(bed, prize, 2s);
  await_line(leader, support::stream::out, "started");
  for (int trial = 0; trial < size.wrapper_handovers; ++trial) {
    auto standby = start_wrapper(bed, prize, 2s);
    await_line(standby, support::stream::err, "waiting for");
    std::this_thread::sleep_for(50ms);
    writes.add(floor.put());
    std::this_thread::sleep_for(25ms);
    const auto signalled = support::monotonic_now();
    leader.signal(SIGTERM);
    await_line(standby, support::stream::out, "started");
    handovers.add(seconds(support::monotonic_now() - signalled));
    leader.wait();
    leader = std::move(standby);
  }
  leader.stop(SIGTERM);
  out.add({figure, handovers.summary(), "bare write: " + time_text(writes.median())});
}

/// The election's threads wake as they do in any program. Nothing else should.
inline void measure_wrapper_wake_ups(const testbed& bed, const plan& size, report& out) {
  const lease prize{testbed::audited};
  const auto wrapper = start_wrapper(bed, prize, size.steady.retry_period);
  await_line(wrapper, support::stream::out, "started");
  std::this_thread::sleep_for(2s);  // The threads that logged the start end.

  const auto main_thread = proc_of(wrapper) / "task" / std::to_string(wrapper.id());
  const auto keeper = "/proc/" + std::to_string(std::stoi(support::read_file(main_thread / "children")));
  const auto own_wake_ups = [&] {
    const char* const field = "voluntary_ctxt_switches";
    return std::stol(field_of(main_thread / "status", field)) + std::stol(field_of(keeper + "/status", field));
  };
  const auto own_before = own_wake_ups();
  const auto all_before = wake_ups(wrapper);
  const auto from = wall_now();
  std::this_thread::sleep_for(size.wrapper_window);
  const auto own = own_wake_ups() - own_before;
  const auto all = wake_ups(wrapper) - all_before;
  const auto renewals = bed.requests(prize, from, wall_now()).updates;
  wrapper.stop(SIGTERM);

  out.add_detail(
      {"Wake-ups beyond the election's, without a health check",
       std::to_string(own) + " in " + std::to_string(renewals) + " renewals",
       "the election: " + fixed(static_cast<double>(all - own) / static_cast<double>(renewals), 1) + " a renewal"});
  out.require(renewals > 0, "a wrapper did not renew");
}

inline void measure_wrappers(const testbed& bed, const plan& size, report& out) {
  measure_wrapper_wake_ups(bed, size, out);
  measure_wrapper_handover(bed, size, out, "A stop under `tenure run`");

  // The shell reaps them, since the first process of a container may not.
  const auto count = std::to_string(size.other_processes);
  const support::process crowd{{"sh", "-c",
                                "trap 'kill 0; trap \"\" TERM; wait; exit' USR1; trap : TERM; for i in $(seq " + count +
                                    "); do sleep 600 & done; echo crowded; wait"}};
  await_line(crowd, support::stream::out, "crowded");
  measure_wrapper_handover(bed, size, out, "Beside " + count + " other processes");
  crowd.stop(SIGUSR1);
}

}  // namespace bench
