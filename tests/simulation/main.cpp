// Runs the election's state machine through seeded schedules of faults, or through every interleaving.

#include <cstdio>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "command_line.hpp"
#include "search.hpp"

namespace {

using namespace simulation;

constexpr std::string_view usage = R"(usage: simulate seeds COUNT [FIRST]       run COUNT seeded schedules
       simulate trace SEED                print one schedule, step by step
       simulate search DEPTH [INCIDENTS]  try every sequence of DEPTH moves, with at most INCIDENTS (2) incidents
)";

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
  const auto numbers = numbers_in(words);
  if (!numbers) return std::nullopt;
  if (verb != "search") return seeded_runs{"simulate"}.obey(verb, *numbers);
  const auto depth = numbers->front();
  const auto incidents = numbers->size() == 2 ? numbers->back() : 2;
  if (depth > 100 || incidents > 100) return std::nullopt;
  return run_search(static_cast<int>(depth), static_cast<int>(incidents));
}

}  // namespace

int main(int argc, char** argv) {
  if (const auto code = argc < 3 ? std::nullopt : run(argv[1], {argv + 2, argv + argc})) return *code;
  std::fputs(std::string{usage}.c_str(), stderr);
  return exit_codes::usage;
}
