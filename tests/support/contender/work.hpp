#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <functional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <tenure/term.hpp>

namespace contender {

/// What a contender does while it leads: print when it starts, acts and stops.
struct work {
  std::string name;
  tenure::duration drain{};
  bool ticks = false;
  bool throw_on_stop = false;
  std::size_t resident_mib = 0;
  /// If set, runs on a thread of its own until the work stops.
  std::function<void(const std::stop_token&, const tenure::term&)> beside{};

  void operator()(const tenure::term& term) const {
    print("started", term, monotonic::now());
    auto other_thread = beside ? std::jthread{beside, term} : std::jthread{};
    const std::vector<char> ballast(resident_mib << 20U, 1);
    if (!ballast.empty()) std::fprintf(stderr, "resident at %p\n", static_cast<const void*>(ballast.data()));
    while (term.sleep_for(ticks ? tick_period : tenure::unbounded)) tick(term);
    term.wait();

    const auto told = monotonic::now();
    print("stopping", term, told);
    for (auto left = drain; left > tenure::duration::zero(); left = drain - (monotonic::now() - told)) {
      std::this_thread::sleep_for(std::min(left, tick_period));
      tick(term);
    }
    other_thread = {};
    print("stopped", term, monotonic::now());
    if (throw_on_stop) throw std::runtime_error{"the work was stopped"};
  }

 private:
  using monotonic = std::chrono::steady_clock;
  static constexpr tenure::duration tick_period = std::chrono::milliseconds{10};

  void tick(const tenure::term& term) const {
    const auto now = monotonic::now();  // Before the check, so that a pause cannot date a tick past its term.
    if (ticks && term.valid()) print("tick", term, now);
  }

  void print(const char* event, const tenure::term& term, monotonic::time_point at) const {
    const auto nanos = std::to_string(tenure::duration{at.time_since_epoch()}.count());
    std::printf("%s %s %s %s\n", event, name.c_str(), term.token().to_string().c_str(), nanos.c_str());
    std::fflush(stdout);
  }
};

}  // namespace contender
