#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include "parallel.hpp"
#include "plan.hpp"
#include "probes.hpp"
#include "report.hpp"
#include "testbed.hpp"

// How the time and memory of `tenure list` grow with the number of Leases.

namespace bench {

/// A new namespace with held Leases, as client-go would leave them.
inline std::string namespace_with_leases(const testbed& bed, int count) {
  auto space = bed.cluster().new_namespace();
  const auto now = tenure::format_timestamp(wall_now());
  in_parallel(static_cast<std::size_t>(count), [&](std::size_t index) {
    const auto name = "listed-" + std::to_string(index);
    const json spec{{"holderIdentity", name + "_6b1f0c1e-52a7-4c4e-9d3b-0a8f5c7e2d94"},
                    {"leaseDurationSeconds", 15},
                    {"acquireTime", now},
                    {"renewTime", now}};
    const json object{{"metadata", {{"name", name}}}, {"spec", spec}};
    static_cast<void>(bed.cluster().request("POST", support::lease_path(space), object.dump()).json());
  });
  return space;
}

struct listing_cost {
  samples wall, cpu, mib;

  [[nodiscard]] std::string text() const {
    return time_text(wall.median()) + ", " + time_text(cpu.median()) + " of CPU, " + fixed(mib.median(), 1) + " MiB";
  }
};

/// `peak-memory` reports the peak, which sampling from here would miss.
inline void list_once(const testbed& bed, const std::string& space, int count, listing_cost& cost) {
  const std::vector<std::string> command{program("peak-memory"), program("tenure"), "list", "--kubeconfig",
                                         bed.kubeconfig(space)};
  const auto cpu_before = cpu_time_of_ended_children();
  const auto began = std::chrono::steady_clock::now();
  const auto ended = support::run(command);
  cost.wall.add(seconds(std::chrono::steady_clock::now() - began));
  cost.cpu.add(seconds(cpu_time_of_ended_children() - cpu_before));
  const auto rows = std::ranges::count(ended.out, '\n') - 1;
  if (ended.code != 0 || rows != count) {
    throw std::runtime_error{"tenure list gave " + std::to_string(rows) + " of " + std::to_string(count) +
                             " Leases:\n" + ended.err};
  }
  cost.mib.add(std::stod(ended.err.substr(ended.err.rfind("peak KiB ") + 9)) / 1024);
}

inline void measure_listing(const testbed& bed, const plan& size, report& out) {
  const int many = size.listed_leases;
  const int few = many / 10;
  const auto with_none = namespace_with_leases(bed, 0);
  const auto with_few = namespace_with_leases(bed, few);
  const auto with_many = namespace_with_leases(bed, many);
  listing_cost of_none;
  listing_cost of_few;
  listing_cost of_many;
  for (int trial = 0; trial < size.listings; ++trial) {  // In turn, so that all meet the same server.
    list_once(bed, with_none, 0, of_none);
    list_once(bed, with_few, few, of_few);
    list_once(bed, with_many, many, of_many);
  }

  // What the empty list costs would hide a faster growth.
  const auto growth = [&](samples listing_cost::* part) {
    const double base = (of_none.*part).median();
    return ((of_many.*part).median() - base) / ((of_few.*part).median() - base);
  };
  const double wall = growth(&listing_cost::wall);
  const double cpu = growth(&listing_cost::cpu);
  const double memory = growth(&listing_cost::mib);
  out.add({"`tenure list` of " + std::to_string(many) + " Leases", of_many.text() + of_many.wall.count_text()});
  out.add_detail({"Of " + std::to_string(few), of_few.text(), "of none: " + of_none.text()});
  out.add_detail(
      {"Growth beyond the empty list, for ten times the Leases",
       times_text(wall) + " the time, " + times_text(cpu) + " the CPU, " + times_text(memory) + " the memory"});
}

}  // namespace bench
