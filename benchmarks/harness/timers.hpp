#pragma once

#include <cstddef>
#include <future>
#include <list>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <tenure/detail/http/exchange.hpp>

#include "probes.hpp"
#include "replica.hpp"
#include "report.hpp"

// Figures that timers decide. Their trials run side by side, each on a Lease of its own.

namespace bench {

template <class Trial>
std::future<samples> start_batch(const testbed& bed, subject who, batch size, Trial trial) {
  const auto lane = [&bed, who, size, trial] {
    relay runners{bed, {.who = who, .timings = size.timings}};
    samples found;
    for (int done = 0; done < size.each; ++done) found.add(trial(runners));
    return found;
  };
  return std::async(std::launch::async, [size, lane] {
    std::list<std::future<samples>> lanes;
    for (int started = 0; started < size.lanes; ++started) {
      if (started > 0) std::this_thread::sleep_for(1s);  // A scheduler takes much CPU to start.
      lanes.push_back(std::async(std::launch::async, lane));
    }
    samples all;
    for (auto& each : lanes) all.add(each.get());
    return all;
  });
}

struct activity {
  request_counts requests;
  long wake_ups = 0;  ///< Of the last replica.
};

/// What `count` replicas do in a span of time, once they have settled.
inline activity observe(const testbed& bed, const contest& rules, int count, duration window) {
  std::list<replica> group;
  for (int started = 0; started < count; ++started) {
    const auto spawned = wall_now();
    group.emplace_back(bed, rules).await_campaign();
    const bool will_watch = rules.who == subject::tenure && (started > 0 || count == 1);
    if (will_watch &&
        !support::eventually([&] { return bed.requests(rules.prize, spawned, wall_now()).watches > 0; })) {
      throw std::runtime_error{"a standby never opened a watch"};
    }
  }
  std::this_thread::sleep_for(2s);  // The threads that logged their start end.
  const auto& last = group.back().process();
  const auto before = wake_ups(last);
  const auto from = wall_now();
  std::this_thread::sleep_for(window);
  const auto woken = wake_ups(last) - before;
  return {bed.requests(rules.prize, from, from + std::chrono::floor<wall_time::duration>(window)), woken};
}

inline std::future<activity> start_trio(const testbed& bed, subject who, const plan& size) {
  return std::async(std::launch::async, observe, std::cref(bed), contest{who, {testbed::audited}, size.steady}, 3,
                    size.request_window);
}

/// A standby behind a Lease that is held for an hour and never changes.
inline std::future<activity> start_idler(const testbed& bed, subject who, const plan& size) {
  const lease held{testbed::audited};
  const json wanted{{"metadata", {{"name", held.name}}},
                    {"spec",
                     {{"holderIdentity", "somebody"},
                      {"leaseDurationSeconds", 3600},
                      {"renewTime", tenure::format_timestamp(wall_now())}}}};
  static_cast<void>(bed.cluster().request("POST", support::lease_path(held.space), wanted.dump()).json());
  return std::async(std::launch::async, observe, std::cref(bed), contest{who, held, size.steady}, 1, size.idle_window);
}

inline void measure_timers(const testbed& bed, const plan& size, report& out) {
  const auto hand_over = [](relay& runners) { return runners.hand_over([&] { runners.sleep_to_a_random_phase(); }); };
  const auto crash = [](relay& runners) { return runners.crash(); };
  auto tolerant = start_batch(bed, subject::scheduler, size.tolerant_scheduler_handovers, hand_over);
  auto standard = start_batch(bed, subject::scheduler, size.scheduler_handovers, hand_over);
  auto our_crashes = start_batch(bed, subject::tenure, size.crashes, crash);
  auto their_crashes = start_batch(bed, subject::scheduler, size.crashes, crash);
  auto our_trio = start_trio(bed, subject::tenure, size);
  auto their_trio = start_trio(bed, subject::scheduler, size);
  auto our_idler = start_idler(bed, subject::tenure, size);
  auto their_idler = start_idler(bed, subject::scheduler, size);

  auto& times = out.handovers;
  times.scheduler = standard.get();
  times.tolerant_scheduler = tolerant.get();
  out.add({"client-go's stop, default timings", times.scheduler.summary()});
  out.add({"client-go's stop, tolerant timings", times.tolerant_scheduler.summary()});

  out.add({"A crash: the wait beyond L", our_crashes.get().summary(), "client-go: " + their_crashes.get().summary()});

  const auto trio = our_trio.get();
  const auto a_minute = [&](const activity& seen) {
    return static_cast<double>(seen.requests.all()) * 60 / seconds(size.request_window);
  };
  out.add(
      {"Requests a minute, three replicas", fixed(a_minute(trio)), "client-go: " + fixed(a_minute(their_trio.get()))});
  const auto renewals_due = static_cast<std::size_t>(size.request_window / size.steady.retry_period);
  const auto routine_reads = static_cast<std::size_t>(2 * (size.request_window / 1min));
  out.require(trio.requests.updates > 0 && trio.requests.updates <= renewals_due + 1,
              "the leader wrote " + std::to_string(trio.requests.updates) + " times, with " +
                  std::to_string(renewals_due) + " renewals due");
  const auto from_standbys = trio.requests.all() - trio.requests.updates;
  out.require(from_standbys <= routine_reads, "two standbys sent " + std::to_string(from_standbys) + " requests");

  const auto idle = our_idler.get();
  out.add({"An idle standby, in " + tenure::format_duration(size.idle_window),
           std::to_string(idle.wake_ups) + " wake-ups, " + std::to_string(idle.requests.all()) + " requests",
           "client-go: " + std::to_string(their_idler.get().requests.all()) + " requests"});
  // A silent watch may be dead, and is replaced. The first one is a few seconds old when the window opens.
  const auto replacements = static_cast<std::size_t>((size.idle_window + 5s) / tenure::detail::http::longest_quiet);
  out.require(idle.requests.all() == idle.requests.watches && idle.requests.watches <= replacements,
              "an idle standby did more than replace its silent watch");
  out.add_detail({"A standby's wake-ups for each renewal that it sees",
                  fixed(static_cast<double>(trio.wake_ups) / static_cast<double>(trio.requests.updates), 1)});
}

}  // namespace bench
