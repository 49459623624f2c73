#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

#include <tenure/election/duration_text.hpp>
#include <tenure/election/timings.hpp>

namespace bench {

using namespace std::chrono_literals;
using tenure::duration;

/// Trials that mostly wait for timers: `lanes` Leases side by side, with `each` trials in a row on each.
struct batch {
  int lanes = 1;
  int each = 1;
  tenure::timings timings{};
};

/// For the witness's group.
struct witness_plan {
  int crashes = 200;
  int other_crashes = 5;  ///< With many Leases, and as many with a large leader.
  std::size_t leases = 100;
  int resident_mib = 4096;
  duration idle_window = 40s;
  tenure::timings scheduler_timings = tenure::presets::tolerant;
};

/// For the two groups of the heartbeats.
struct heartbeat_plan {
  int silences = 30;  ///< Dead nodes, and as many frozen leaders.
  int deputy_strikes = 200;
  duration quiet_window = 60s;
  duration lossy_window = 10min;
};

/// For the cache's group.
struct cache_plan {
  std::size_t pods = 10'000;  ///< Compared with a tenth as many. There are a fifth as many custom resources.
  std::size_t secrets = 300;
  std::size_t events = 1000;
  int rounds = 3;
};

/// How much is measured. The defaults are the full run.
struct plan {
  int handovers = 200;  ///< Half as many are made under the manager, and a quarter at tolerant timings.
  batch scheduler_handovers{5, 16};
  batch tolerant_scheduler_handovers{8, 1, tenure::presets::tolerant};
  batch crashes{4, 4};  ///< For Tenure, and as many for the scheduler.

  tenure::timings steady{};  ///< While requests are counted, and under many Leases and spreading.
  duration request_window = 60s;
  duration idle_window = 40s;  ///< It ends before the deadlines for reading credentials and the Lease again.

  int wrapper_handovers = 100;
  int other_processes = 5000;
  duration wrapper_window = 30s;

  int wire_rounds = 5;
  int wire_renewals = 150;
  duration wire_period = 10ms;

  int many_leases = 1000;  ///< Compared with a tenth as many.
  duration many_window = 60s;
  duration link_window = 20s;  ///< Two renew deadlines.

  tenure::timings slow_store_timings{};
  std::vector<int> slow_store_percents{25, 35, 45, 48, 52, 60};  ///< Round trips, as parts of D.

  int listed_leases = 10'000;  ///< Compared with a tenth as many.
  int listings = 15;

  int resumes = 20;
  witness_plan witness{};
  heartbeat_plan heartbeats{};
  int fenced_writes = 500;  ///< And as many that are plain, and that are bound.
  int spreads = 3;
  int spread_leases = 30;
  std::size_t namespaces = 10'000;  ///< For the publisher, and a tenth as many.
  int short_rounds = 5;             ///< Of publishing, at the smaller size.
  int long_rounds = 3;
  int repairs = 11;
  cache_plan cache{};
  std::string micro_seconds = "0.5";
};

/// Every step once or twice, on short timers.
inline plan quick_plan() {
  constexpr tenure::timings brisk{15s, 10s, 250ms};
  return {.handovers = 4,
          .scheduler_handovers = {1, 1, brisk},
          .tolerant_scheduler_handovers = {1, 1, brisk},
          .crashes = {1, 1, {4s, 2500ms, 250ms}},
          .steady = brisk,
          .request_window = 2s,
          .idle_window = 1s,
          .wrapper_handovers = 3,
          .other_processes = 50,
          .wrapper_window = 2s,
          .wire_rounds = 1,
          .wire_renewals = 50,
          .wire_period = 10ms,
          .many_leases = 20,
          .many_window = 1s,
          .link_window = 1s,
          .slow_store_timings = {4s, 2500ms, 500ms},
          .slow_store_percents = {30},
          .listed_leases = 100,
          .listings = 1,
          .resumes = 2,
          .witness = {2, 1, 5, 64, 1s, {4s, 2500ms, 250ms}},
          .heartbeats = {1, 3, 2s, 2s},
          .fenced_writes = 10,
          .spreads = 1,
          .spread_leases = 6,
          .namespaces = 100,
          .short_rounds = 2,
          .long_rounds = 1,
          .repairs = 2,
          .cache = {200, 10, 10, 1},
          .micro_seconds = "0.01"};
}

}  // namespace bench
