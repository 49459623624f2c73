#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <concepts>

namespace bench {

/// The median of five rounds of 50 ms, after one call that is not timed.
template <std::invocable Step>
double seconds_each(Step step) {
  using clock = std::chrono::steady_clock;
  step();
  std::array<double, 5> rounds{};
  for (double& each : rounds) {
    const auto began = clock::now();
    int calls = 0;
    for (; clock::now() - began < std::chrono::milliseconds{50}; ++calls) step();
    each = std::chrono::duration<double>{clock::now() - began}.count() / std::max(calls, 1);
  }
  std::ranges::sort(rounds);
  return rounds[2];
}

}  // namespace bench
