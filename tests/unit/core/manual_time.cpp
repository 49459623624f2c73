// The manual clock, on which the other tests' outcomes depend.

#include <list>
#include <numeric>
#include <thread>

#include "unit/core/rig.hpp"

using namespace rig;

TEST_CASE("those that are due at one instant act one after another, in the order in which they started") {
  constexpr std::size_t actors = 8;
  constexpr std::size_t rounds = 20;
  const manual_clock clock;
  const auto began = clock.now();
  journal<std::size_t> turns;
  std::list<std::jthread> threads;
  for (std::size_t actor = 0; actor < actors; ++actor) {
    threads.emplace_back([&, actor, alarm = std::make_unique<manual_clock::alarm>(clock)]() mutable {
      for (std::size_t round = 0; round < rounds; ++round) {
        const auto due = began + std::chrono::seconds{round + 1};
        while (clock.now() < due) alarm->wait_until(due);
        turns.add((round * actors) + actor);
      }
      alarm.reset();
    });
  }
  clock.advance(std::chrono::seconds{rounds});

  std::vector<std::size_t> in_order(actors * rounds);
  std::iota(in_order.begin(), in_order.end(), std::size_t{0});
  CHECK(turns.all() == in_order);
}
