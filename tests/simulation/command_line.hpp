#pragma once

// What the simulating programs share: their arguments, their runs of seeds, and their summaries.

#include <charconv>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schedule.hpp"

namespace simulation {

inline void print(const std::string& words) {
  std::fputs(words.c_str(), stdout);
  std::fflush(stdout);
}

inline void print_count(std::uint64_t count, std::string_view of_what) {
  const auto digits = std::to_string(count);
  print(std::string(12 - std::min<std::size_t>(digits.size(), 12), ' ') + digits + "  " + std::string{of_what} + '\n');
}

inline void print(const tally& counts) {
  print_count(counts.steps, "steps of an elector");
  print_count(counts.terms, "terms");
  print_count(counts.losses, "terms lost");
  print_count(counts.releases, "releases");
  print_count(counts.witness_releases, "of them by a witness");
  print_count(counts.handovers, "planned handovers");
  print_count(counts.refused_handovers, "requests for one that left the leader undisturbed");
  print_count(counts.deputy_takeovers, "takeovers by a deputy");
  print_count(counts.overruns, "processes ended by their watchdog");
  print_count(counts.edits, "edits and deletions");
  print_count(counts.late_commits, "writes applied after their sender had moved on");
  print("No rule was broken. Overlaps within the stated limits:\n");
  for (std::size_t i = 1; i < excuse_names.size(); ++i) print_count(counts.overlaps.at(i), excuse_names.at(i));
}

/// Nothing unless `words` are one or two numbers.
inline std::optional<std::vector<std::uint64_t>> numbers_in(const std::vector<std::string_view>& words) {
  std::vector<std::uint64_t> numbers;
  for (const auto word : words) {
    const auto [end, error] = std::from_chars(word.begin(), word.end(), numbers.emplace_back());
    if (error != std::errc{} || end != word.end()) return std::nullopt;
  }
  if (numbers.empty() || numbers.size() > 2) return std::nullopt;
  return numbers;
}

/// The verbs `seeds` and `trace`. Each member returns an exit code.
struct seeded_runs {
  std::string program;
  store_maker make_store = nullptr;

  /// Nothing for another verb, or for numbers that do not suit it.
  [[nodiscard]] std::optional<int> obey(std::string_view verb, const std::vector<std::uint64_t>& numbers) const {
    if (verb == "trace" && numbers.size() == 1) return trace(numbers[0]);
    if (verb == "seeds" && numbers[0] > 0) return run(numbers[0], numbers.size() == 2 ? numbers[1] : 1);
    return std::nullopt;
  }

  [[nodiscard]] int trace(std::uint64_t seed) const {
    std::string lines;
    tally counts;
    try {
      schedule{seed, counts, &lines, make_store}.run();
    } catch (const violation& broken) {
      print(lines + "FAILED: " + broken.what() + " (" + program + " trace " + std::to_string(seed) + ")\n");
      return 1;
    }
    print(lines);
    return 0;
  }

  [[nodiscard]] int run(std::uint64_t count, std::uint64_t first) const {
    tally counts;
    for (std::uint64_t i = 0; i < count; ++i) {
      try {
        schedule{first + i, counts, nullptr, make_store}.run();
      } catch (const violation&) {
        if (trace(first + i) == 0) print("FAILED: seed " + std::to_string(first + i) + ", but not when traced\n");
        return 1;
      }
    }
    print_count(count, "schedules");
    print(counts);
    return 0;
  }
};

}  // namespace simulation
