#pragma once

#include <list>
#include <string>
#include <thread>

#include "replica.hpp"
#include "report.hpp"
#include "support/fixture/proxy.hpp"

// The slowest write that a term survives. The trials run side by side, each with a Lease and a proxy of its own.

namespace bench {

/// A leader whose requests can be slowed. Both kinds exit when they lose their term.
class slowed_leader {
 public:
  slowed_leader(const testbed& bed, subject who, const tenure::timings& timings, duration round_trip)
      : round_trip_{round_trip},
        proxy_{bed.cluster().port()},
        leader_{bed, {.who = who, .timings = timings, .port = proxy_.port()}} {
    leader_.await_term();
  }

  void slow_down() { proxy_.set_latency(round_trip_ / 2); }

  [[nodiscard]] duration round_trip() const { return round_trip_; }
  [[nodiscard]] bool leads() const { return leader_.process().running(); }

 private:
  duration round_trip_;
  support::proxy proxy_;
  replica leader_;
};

/// The longest round trip up to which all of `trials`, which are in rising order, still lead.
inline duration slowest_survived(const std::list<slowed_leader>& trials) {
  duration slowest{};
  for (const auto& trial : trials) {
    if (!trial.leads()) break;
    slowest = trial.round_trip();
  }
  return slowest;
}

inline void measure_slow_store(const testbed& bed, const plan& size, report& out) {
  const auto& timings = size.slow_store_timings;
  std::list<slowed_leader> ours;
  std::list<slowed_leader> theirs;
  for (const int percent : size.slow_store_percents) {
    const duration round_trip = timings.renew_deadline * percent / 100;
    ours.emplace_back(bed, subject::tenure, timings, round_trip);
    theirs.emplace_back(bed, subject::scheduler, timings, round_trip);
  }
  for (auto& trial : ours) trial.slow_down();
  for (auto& trial : theirs) trial.slow_down();
  std::this_thread::sleep_for(4 * timings.renew_deadline);

  const auto in_words = [&](duration span) {
    return tenure::format_rounded(span) + " (" + fixed(seconds(span) / seconds(timings.renew_deadline), 2) + " D)";
  };
  out.add({"The slowest write that a term survives", in_words(slowest_survived(ours)),
           "client-go: " + in_words(slowest_survived(theirs))});
}

}  // namespace bench
