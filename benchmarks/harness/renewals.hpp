#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>

#include "bare_writer.hpp"
#include "probes.hpp"
#include "replica.hpp"
#include "report.hpp"

// What renewals cost on the wire. Nothing else runs meanwhile.

namespace bench {

/// One run of `lease-load`. Costs are for each renewal.
struct load {
  std::string prefix = unique_name("load") + '-';
  double renewals = 0;
  double cpu = 0;
  double allocations = 0;  ///< Beyond the JSON parser's.
  double resident_mib = 0;
  std::size_t most_connections = 0;
  int lost = 0;
  wall_time from, to;

  load(const testbed& bed, const std::string& space, int leases, duration period, long wanted) {
    const support::process child{{program("lease-load"), bed.kubeconfig(space), prefix, std::to_string(leases),
                                  tenure::format_duration(period), std::to_string(wanted),
                                  bare_writer{bed, {space}}.last_reply()}};
    const auto give_up = std::chrono::steady_clock::now() + period * wanted / leases + support::patience;
    std::optional<std::string> line;
    while (!line) {
      if (!child.running() || std::chrono::steady_clock::now() > give_up) {
        throw std::runtime_error{"lease-load gave no result. It wrote:\n" + child.err()};
      }
      most_connections = std::max(most_connections, tcp_connections(child));
      line = child.wait_for_text(support::stream::out, "renewals", 1s);
    }
    const auto result = json::parse(*line);
    renewals = result.at("renewals").get<double>();
    cpu = result.at("cpu_ns").get<double>() / 1e9 / renewals;
    allocations =
        result.at("allocations").get<double>() / renewals - result.at("parser_allocations_each").get<double>();
    resident_mib = peak_resident_mib(child);
    lost = result.at("lost").get<int>();
    from = wall_time{wall_time::duration{result.at("from_us").get<long>()}};
    to = wall_time{wall_time::duration{result.at("to_us").get<long>()}};
  }
};

inline void measure_wire(const testbed& bed, const plan& size, report& out) {
  // It is frozen between its rounds, and its deadline outlasts that.
  const contest rival{subject::scheduler, {testbed::audited}, {20min, 10min, size.wire_period}};
  const replica scheduler{bed, rival};
  scheduler.await_term();
  const auto cpu_per_scheduler_renewal = [&] {
    const auto from = wall_now();
    const auto before = cpu_time(scheduler.process());
    const auto renewals = [&] { return bed.requests(rival.prize, from, wall_now()).updates; };
    scheduler.process().thaw();
    std::this_thread::sleep_for(size.wire_period * size.wire_renewals);
    if (!support::eventually([&] { return renewals() > 0; })) throw std::runtime_error{"the scheduler does not renew"};
    scheduler.process().freeze();
    return seconds(cpu_time(scheduler.process()) - before) / static_cast<double>(renewals());
  };

  samples ours, theirs, floor, handed, allocations;
  double renewals = 0, requests = 0;
  for (int round = 0; round < size.wire_rounds; ++round) {
    theirs.add(cpu_per_scheduler_renewal());
    const double bare = cpu_per_bare_put(bed, testbed::audited, size.wire_renewals, size.wire_period);
    const load run{bed, testbed::audited, 1, size.wire_period, size.wire_renewals};
    floor.add(bare);
    handed.add(cpu_per_handed_put(bed, testbed::audited, size.wire_renewals, size.wire_period));
    ours.add(run.cpu);
    allocations.add(run.allocations);
    const auto sent = static_cast<double>(bed.requests({testbed::audited, run.prefix + '0'}, run.from, run.to).all());
    // A renewal may be in flight at either end of the span.
    out.require(std::abs(sent - run.renewals) <= 2,
                fixed(run.renewals) + " renewals took " + fixed(sent) + " requests");
    renewals += run.renewals;
    requests += sent;
  }

  out.add_detail({"Requests for one renewal", fixed(requests / renewals, 1)});
  out.add({"CPU for one renewal", time_text(ours.median()),
           "bare write: " + time_text(floor.median()) + ", or " + time_text(handed.median()) +
               " through a second thread; client-go: " + time_text(theirs.median())});
  const auto extra = std::lround(allocations.median());
  out.add({"Allocations beyond libcurl's and the parser's", std::to_string(extra)});
  out.require(extra > 0 && extra <= 5, "a renewal on the wire allocates " + std::to_string(extra) + " times");
}

/// The share of a load's last renewals that fell in the busiest tenth of the period.
inline double busiest_tenth(const testbed& bed, const load& run, duration period) {
  std::array<double, 10> tenths{};
  double all = 0;
  const auto list = bed.read({testbed::plain, ""});
  for (const auto& item : list.at("items")) {
    if (!item.at("metadata").at("name").get<std::string>().starts_with(run.prefix)) continue;
    const auto phase = time_in(item.at("spec").at("renewTime")).time_since_epoch() % period;
    ++tenths.at(static_cast<std::size_t>(phase * 10 / period));
    ++all;
  }
  return *std::ranges::max_element(tenths) / all;
}

inline void measure_many(const testbed& bed, const plan& size, report& out) {
  const auto period = size.steady.retry_period;
  const auto rounds = size.many_window / period;
  const int many = size.many_leases, few = many / 10;
  // At the same rate, for a sixth of the time before and again after.
  const auto bare = [&] {
    return cpu_per_bare_put(bed, testbed::plain, static_cast<int>(many * rounds / 6), period / many, 8);
  };
  const load small{bed, testbed::plain, few, period, few * rounds / 6};
  const double floor_before = bare();
  const load large{bed, testbed::plain, many, period, many * rounds};
  const double floor = (floor_before + bare()) / 2;

  out.add({std::to_string(many) + " Leases for " + tenure::format_duration(size.many_window),
           std::to_string(large.lost) + " lost, " + fixed(large.resident_mib, 1) + " MiB, " +
               std::to_string(large.most_connections) + " connections"});
  out.add({"CPU for each renewal", time_text(large.cpu), "bare write: " + time_text(floor)});
  out.add_detail({"The same with " + std::to_string(few) + " Leases", time_text(small.cpu)});
  out.add({"Memory for each further Lease",
           fixed((large.resident_mib - small.resident_mib) * 1024 / (many - few), 1) + " KiB"});
  out.add_detail({"Renewals in the busiest tenth of the period", fixed(busiest_tenth(bed, large, period) * 100) + '%',
                  "even: 10%"});
}

}  // namespace bench
