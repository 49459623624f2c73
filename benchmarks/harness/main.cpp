// Measures Tenure, client-go and the floor on one control plane. benchmarks/run builds and starts it.

#include <curl/curl.h>

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <fstream>
#include <future>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "caches.hpp"
#include "controllers.hpp"
#include "fence.hpp"
#include "handover.hpp"
#include "heartbeats.hpp"
#include "listing.hpp"
#include "local.hpp"
#include "managed_load.hpp"
#include "planned.hpp"
#include "plot.hpp"
#include "renewals.hpp"
#include "slow_store.hpp"
#include "timers.hpp"
#include "witness.hpp"
#include "wrappers.hpp"

namespace bench {
namespace {

struct group {
  const char* name;
  const char* about;
  void (*measure)(const testbed&, const plan&, report&);
};

// Those with many Leases come last, since they leave the server with much garbage to collect.
constexpr std::array groups{
    group{"handover", "graceful handover, beside bare writes", measure_handover},
    group{"planned", "a planned handover among four replicas", measure_planned},
    group{"timers", "client-go's handover, crash failover, requests a minute, an idle standby", measure_timers},
    group{"slow", "the slowest write that a term survives, beside kube-scheduler", measure_slow_store},
    group{"run", "handover between two `tenure run`, also on a crowded host, and its wake-ups", measure_wrappers},
    group{"resume", "resume after a crash", measure_resume},
    group{"witness", "a crash with a witness, and an idle one", measure_witness},
    group{"heartbeats", "a dead node, a frozen leader, a dead deputy and an outage, with heartbeats",
          measure_heartbeats},
    group{"lossy", "heartbeats on a lossy link and a busy machine", measure_lossy_link},
    group{"fence", "bound and fenced writes, and a fenced handover", measure_fence},
    group{"spread", "spreading Leases over replicas", measure_spread},
    group{"controllers", "`publisher` beside kube-controller-manager's root CA publisher", measure_controllers},
    group{"cache", "a cache of Pods, custom resources and Secrets, beside client-go's", measure_caches},
    group{"micro", "the state machine, the driver and term.valid(), timed and under callgrind", measure_micro},
    group{"footprint", "the smallest program, and compile times", measure_footprint},
    group{"wire", "one renewal on the wire", measure_wire},
    group{"many", "many Leases in one process", measure_many},
    group{"link", "many Leases with work, on a slow link", measure_link},
    group{"join", "a second replica joins a spread of many Leases", measure_join},
    group{"list", "`tenure list` of very many Leases", measure_listing},
    group{"stop", "the stop of a manager with very many Leases", measure_stop}};

struct settings {
  bool quick = false;
  bool update_docs = false;
  std::filesystem::path output = ".";
  std::set<std::string_view> chosen;

  [[nodiscard]] bool includes(const group& each) const {
    if (!chosen.empty()) return chosen.contains(each.name);
    return !quick || (each.measure != measure_footprint && each.measure != measure_heartbeats);
  }
};

int usage(std::FILE* to, int code) {
  std::fputs(
      "usage: benchmarks/run [--quick] [--update-docs] [--output FOLDER] [GROUP...]\n"
      "  --quick        a few trials on short timers, without footprint and heartbeats: checks the counts, and its "
      "times mean "
      "nothing\n"
      "  --update-docs  puts the main figures into docs/benchmarks.md\n"
      "  --output       where benchmarks.md and benchmarks.svg go\n"
      "Groups, all by default:\n",
      to);
  for (const auto& each : groups) std::fprintf(to, "  %-14s %s\n", each.name, each.about);
  return code;
}

std::string first_line(const std::vector<std::string>& command) {
  const auto text = output_of(command);
  return text.substr(0, text.find('\n'));
}

std::string circumstances(const settings& given, const testbed& bed) {
  const std::string command = given.quick ? "benchmarks/run --quick" : "benchmarks/run";
  const auto etcd = bed.cluster().etcd().post("/v3/maintenance/status", "{}").json().at("version").get<std::string>();
  return "Measured by `" + command + "` on " + std::to_string(std::thread::hardware_concurrency()) + " cores of " +
         field_of("/proc/cpuinfo", "model name") + ", with " + first_line({TENURE_COMPILER, "--version"}) +
         ",\nlibcurl " + curl_version_info(CURLVERSION_NOW)->version + ", " +
         first_line({support::require_program("kube-scheduler"), "--version"}) + " and etcd " + etcd + ".\n";
}

void write_file(const std::filesystem::path& path, const std::string& text) {
  if (!(std::ofstream{path} << text << std::flush)) throw std::runtime_error{"cannot write " + path.string()};
  std::fprintf(stderr, "Wrote %s\n", path.c_str());
}

int run(const settings& given) {
  const std::filesystem::path docs = TENURE_SOURCE_DIR "/docs";
  for (const auto& each : groups) {  // Fail before the wait.
    if (given.update_docs) with_part(support::read_file(docs / "benchmarks.md"), each.name, "");
  }
  static_cast<void>(support::require_program("kube-scheduler"));
  const auto began = std::chrono::steady_clock::now();
  const auto say = [&](const std::string& what) {
    std::fprintf(stderr, "[%3.0f s] %s\n", seconds(std::chrono::steady_clock::now() - began), what.c_str());
  };

  say("starting etcd and kube-apiserver");
  const testbed bed;
  const auto size = given.quick ? quick_plan() : plan{};
  report out;
  std::vector<std::pair<std::string, std::string>> parts{{"machine", circumstances(given, bed)}};
  std::string results = parts.front().second;
  for (const auto& each : groups) {
    if (!given.includes(each)) continue;
    say(std::string{each.name} + ": " + each.about);
    try {
      auto done = std::async(std::launch::async, [&] { each.measure(bed, size, out); });
      while (done.wait_for(20s) != std::future_status::ready) say(std::string{each.name} + " goes on");
      done.get();
    } catch (const std::exception& error) {
      out.require(false, std::string{each.name} + ": " + error.what());
    }
    const auto rows = out.take_rows();
    parts.emplace_back(each.name, table_of(rows.manual));
    results.append("\n## ").append(each.name).append("\n\n").append(table_of(rows.all));
  }
  say("done");

  std::fputs(results.c_str(), stdout);
  write_file(given.output / "benchmarks.md", results);
  write_file(given.output / "benchmarks.svg", plot(out.handovers));
  for (const auto& failure : out.failures()) std::fprintf(stderr, "FAILED: %s\n", failure.c_str());
  if (!out.failures().empty()) return 1;
  if (given.update_docs) {
    auto page = support::read_file(docs / "benchmarks.md");
    for (const auto& [name, text] : parts) page = with_part(page, name, text);
    write_file(docs / "benchmarks.md", page);
    const bool has_both_sides = !out.handovers.standard.values().empty() && !out.handovers.scheduler.values().empty();
    if (has_both_sides) write_file(docs / "benchmarks.svg", plot(out.handovers));
  }
  return 0;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::settings given;
  for (int index = 1; index < argc; ++index) {
    const std::string_view word = argv[index];
    if (word == "--help") return bench::usage(stdout, 0);
    if (word == "--quick") {
      given.quick = true;
    } else if (word == "--update-docs") {
      given.update_docs = true;
    } else if (word == "--output" && index + 1 < argc) {
      given.output = argv[++index];
    } else if (std::ranges::any_of(bench::groups, [&](const auto& each) { return word == each.name; })) {
      given.chosen.insert(word);
    } else {
      std::fprintf(stderr, "`%s` is unknown, or lacks its value\n", argv[index]);
      return bench::usage(stderr, 2);
    }
  }
  if (given.update_docs && given.quick) {
    std::fputs("--update-docs needs real figures: leave out --quick\n", stderr);
    return 2;
  }
  try {
    const auto has_nodes = [&](const auto& each) {
      return each.measure == bench::measure_heartbeats && given.includes(each);
    };
    if (std::ranges::any_of(bench::groups, has_nodes)) support::enter_own_network();
    std::filesystem::create_directories(given.output);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    return bench::run(given);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "FAILED: %s\n", error.what());
    return 1;
  }
}
