#pragma once

#include <chrono>
#include <ctime>

namespace bench {

/// User and system time together, on a thread's or a process's CPU clock.
inline std::chrono::nanoseconds cpu_time(clockid_t clock) {
  timespec used{};
  ::clock_gettime(clock, &used);
  return std::chrono::seconds{used.tv_sec} + std::chrono::nanoseconds{used.tv_nsec};
}

}  // namespace bench
