// Runs the election's state machine through seeded schedules of faults, or through every interleaving.

#include <charconv>
#include <cstdio>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schedule.hpp"
#include "search.hpp"

namespace {

using namespace simulation;

constexpr std::string_view usage = R"(usage: simulate seeds COUNT [FIRST]       run COUNT seeded schedules
       simulate trace SEED                print one schedule, step by step
       simulate search DEPTH [INCIDENTS]  try every sequence of DEPTH moves, with at most INCIDENTS (2) incidents
)";

void print(const std::string& words) {
  std::fputs(words.c_str(), stdout);
  std::fflush(stdout);
}

void print_count(std::uint64_t count, std::string_view of_what) {
  const auto digits = std::to_string(count);
  print(std::string(12 - std::min<std::size_t>(digits.size(), 12), ' ') + digits + "  " + std::string{of_what} + '\n');
}

void print(const tally& counts) {
  print_count(counts.steps, "steps of an elector");
  print_count(counts.terms, "terms");
  print_count(counts.losses, "terms lost");
  print_count(counts.releases, "releases");
  print_count(counts.overruns, "processes ended by their watchdog");
  print_count(counts.edits, "edits and deletions");
  print_count(counts.late_commits, "writes applied after their sender had moved on");
  print("No rule was broken. Overlaps within the stated limits:\n");
  for (std::size_t i = 1; i < excuse_names.size(); ++i) print_count(counts.overlaps.at(i), excuse_names.at(i));
}

int trace(std::uint64_t seed) {
  std::string lines;
  tally counts;
  try {
    schedule{seed, counts, &lines}.run();
  } catch (const violation& broken) {
    print(lines + "FAILED: " + broken.what() + " (simulate trace " + std::to_string(seed) + ")\n");
    return 1;
  }
  print(lines);
  return 0;
}

int run_seeds(std::uint64_t count, std::uint64_t first) {
  tally counts;
  for (std::uint64_t i = 0; i < count; ++i) {
    try {
      schedule{first + i, counts}.run();
    } catch (const violation&) {
      trace(first + i);
      return 1;
    }
  }
  print_count(count, "schedules");
  print(counts);
  return 0;
}

int run_search(int depth, int incidents) {
  tally counts;
  for (const auto& start : openings::all) {
    search explorer{start, depth, incidents};
    try {
      print_count(explorer.run(counts), "states after: " + std::string{start.name});
    } catch (const violation& broken) {
      print(explorer.trace() + "FAILED: " + broken.what() + " (after: " + std::string{start.name} + ")\n");
      return 1;
    }
  }
  print(counts);
  return 0;
}

std::optional<int> run(std::string_view verb, const std::vector<std::string_view>& words) {
  std::vector<std::uint64_t> numbers;
  for (const auto word : words) {
    const auto [end, error] = std::from_chars(word.begin(), word.end(), numbers.emplace_back());
    if (error != std::errc{} || end != word.end()) return std::nullopt;
  }
  if (numbers.size() > 2) return std::nullopt;
  const auto second_or = [&](std::uint64_t fallback) { return numbers.size() == 2 ? numbers[1] : fallback; };
  if (verb == "trace" && numbers.size() == 1) return trace(numbers[0]);
  if (verb == "seeds" && numbers[0] > 0) return run_seeds(numbers[0], second_or(1));
  if (verb != "search" || numbers[0] > 100 || second_or(2) > 100) return std::nullopt;
  return run_search(static_cast<int>(numbers[0]), static_cast<int>(second_or(2)));
}

}  // namespace

int main(int argc, char** argv) {
  if (const auto code = argc < 3 ? std::nullopt : run(argv[1], {argv + 2, argv + argc})) return *code;
  std::fputs(std::string{usage}.c_str(), stderr);
  return exit_codes::usage;
}
