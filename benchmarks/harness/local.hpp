#pragma once

#include <csignal>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "plan.hpp"
#include "probes.hpp"
#include "report.hpp"
#include "testbed.hpp"

// The microbenchmarks, and what the library costs to compile and to ship.

namespace bench {

inline std::string output_of(const std::vector<std::string>& command) {
  auto result = support::run(command, {}, 4 * support::patience);
  if (result.code != 0) throw std::runtime_error{command.front() + " failed:\n" + result.out + result.err};
  return std::move(result.out);
}

inline void measure_micro(const testbed& /*bed*/, const plan& size, report& out) {
  struct cost {
    double time = 0, allocations = 0, instructions = 0, indirect = 0, locked = 0;
  };
  std::map<std::string, cost> costs;
  const auto timed = json::parse(
      output_of({program("microbenchmarks"), "--benchmark_format=json", "--benchmark_min_time=" + size.micro_seconds}));
  for (const auto& run : timed.at("benchmarks")) {
    costs[run.at("run_name").get<std::string>()] = {run.at("cpu_time").get<double>() / 1e9,
                                                    run.at("allocations").get<double>()};
  }
  std::istringstream counts{output_of({TENURE_SOURCE_DIR "/benchmarks/count-calls", program("microbenchmarks")})};
  for (std::string name; counts >> name;) {
    auto& counted = costs.at(name);
    counts >> counted.instructions >> counted.indirect >> counted.locked;
  }

  const auto add = [&](const std::string& figure, const cost& found) {
    out.add({figure, time_text(found.time) + ", " + fixed(found.instructions) + " instructions, " +
                         fixed(found.allocations) + " allocations"});
  };
  add("A renewal in the state machine", costs.at("renewal"));
  add("A turn of the driver", costs.at("turn"));
  out.add_detail({"Indirect calls in that turn, with a user's lock and clock", fixed(costs.at("turn").indirect)});
  const auto& valid = costs.at("valid");
  out.add({"`term.valid()`", time_text(valid.time), "clock read: " + time_text(costs.at("clock_read").time)});
  out.add_detail({"Locked instructions in it", fixed(valid.locked)});
}

inline std::string footprint_source(const std::string& name) {
  return TENURE_SOURCE_DIR "/benchmarks/footprint/" + name;
}

inline double seconds_to_compile(const std::string& unit, const std::vector<std::string>& flags) {
  const support::scratch folder;
  std::vector<std::string> command{
      TENURE_COMPILER, "-std=c++20", "-c", "-o", folder / "unit.o", footprint_source(unit + ".cpp")};
  command.insert(command.end(), flags.begin(), flags.end());
  std::istringstream includes{TENURE_INCLUDES};
  for (std::string path; std::getline(includes, path, ':');) command.push_back("-I" + path);
  const auto before = cpu_time_of_ended_children();
  output_of(command);
  return seconds(cpu_time_of_ended_children() - before);
}

inline void measure_footprint(const testbed& bed, const plan& /*size*/, report& out) {
  const support::process smallest{{program("smallest")},
                                  {.environment = {"KUBECONFIG=" + bed.kubeconfig(testbed::plain)}}};
  if (!smallest.wait_for_text(support::stream::out, "leading")) {
    throw std::runtime_error{"the smallest program never led:\n" + smallest.err()};
  }
  std::this_thread::sleep_for(2500ms);  // It renews.
  const double resident = peak_resident_mib(smallest);
  smallest.stop(SIGTERM);
  const double megabytes = static_cast<double>(std::filesystem::file_size(program("smallest"))) / 1e6;
  out.add({"The README's program", fixed(megabytes, 2) + " MB stripped, " + fixed(resident, 1) + " MiB resident"});

  // The least of three, since these times are short and vary.
  const auto least_time = [](const std::string& unit, const std::vector<std::string>& flags) {
    return std::min(
        {seconds_to_compile(unit, flags), seconds_to_compile(unit, flags), seconds_to_compile(unit, flags)});
  };
  const auto separately = [&](const std::string& unit) {
    return time_text(least_time(unit, {"-O2", "-DTENURE_SEPARATE_COMPILATION"}));
  };
  const auto add = [&](const std::string& what, const std::string& unit) {
    out.add({"Compiling " + what + " separately", separately(unit),
             "header-only, one trial: " + time_text(seconds_to_compile(unit, {"-O2"}))});
  };
  add("it", "readme");
  add("a manager program", "manager");
  out.add({"Compiling a typed reconciler separately", separately("typed_reconciler"),
           "as JSON: " + separately("json_reconciler")});
  out.add({"Compiling seven standard headers", time_text(least_time("standard_headers", {"-O2"}))});
}

}  // namespace bench
