// The leader's label through seeded schedules of faults.
// TENURE_ROUTING_SEEDS sets how many, and TENURE_ROUTING_FIRST_SEED where they begin.

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>

#include "simulation/routing/world.hpp"
#include "support/catch.hpp"
#include "support/environment.hpp"

namespace {

std::optional<std::string> broken_promise(std::uint64_t seed, routing::tally& counts, std::string* trace = nullptr) {
  try {
    routing::world{seed, counts, trace}.run();
  } catch (const simulation::violation& broken) {
    return broken.what();
  }
  return std::nullopt;
}

std::string trace_of(std::uint64_t seed) {
  routing::tally counts;
  std::string lines;
  if (const auto broken = broken_promise(seed, counts, &lines)) {
    lines += "FAILED: " + *broken + " (TENURE_ROUTING_FIRST_SEED=" + std::to_string(seed) + ")\n";
  }
  return lines;
}

}  // namespace

TEST_CASE("the label keeps its promises through any schedule of faults") {
  constexpr std::uint64_t usual_seeds = 400;
  const auto first = support::number_from("TENURE_ROUTING_FIRST_SEED", 0);
  const auto seeds = support::number_from("TENURE_ROUTING_SEEDS", usual_seeds);
  routing::tally counts;
  for (auto seed = first; seed < first + seeds; ++seed) {
    if (const auto broken = broken_promise(seed, counts)) {
      std::fputs(trace_of(seed).c_str(), stdout);
      FAIL("seed " << seed << ": " << *broken);
    }
  }
  if (seeds < usual_seeds) return;
  CHECK(counts.election.losses > 0);
  CHECK(counts.late_puts > 0);
  CHECK(counts.late_removals > 0);
  CHECK(counts.conflicts > 0);
  CHECK(counts.predecessors_cleared > 0);
  CHECK(counts.stale_calls > 0);
  for (const auto checks : counts.rests) CHECK(checks > 0);
}

TEST_CASE("a seed decides the whole run") {
  CHECK(trace_of(1) == trace_of(1));
  CHECK(trace_of(1) != trace_of(2));
}
