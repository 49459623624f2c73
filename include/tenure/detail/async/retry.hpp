#pragma once

#include <chrono>
#include <new>
#include <system_error>
#include <thread>

namespace tenure::detail {

/// The pause before asking again for a thread, a descriptor or memory that could not be had.
inline constexpr std::chrono::milliseconds shortage_pause{20};

/// Calls `step` once. False if it threw `std::bad_alloc`.
template <class Step>
bool had_memory_for(const Step& step) {
  try {
    step();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

/// Calls `step` until it gets the memory that it needs, so `step` must change nothing if it throws `std::bad_alloc`.
/// It sleeps, so it is not for the driver or the watchdog, nor for the holder of a mutex that they take.
template <class Step>
decltype(auto) retry_for_memory(const Step& step) {
  while (true) {
    try {
      return step();
    } catch (const std::bad_alloc&) {
      std::this_thread::sleep_for(shortage_pause);
    }
  }
}

/// Calls `step` again while it throws `std::system_error`, as it does for want of a thread or a descriptor. After a
/// second the error is let through.
template <class Step>
decltype(auto) retry_briefly(const Step& step) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{1};
  while (true) {
    try {
      return step();
    } catch (const std::system_error&) {
      if (std::chrono::steady_clock::now() >= deadline) throw;
      std::this_thread::sleep_for(shortage_pause);
    }
  }
}

}  // namespace tenure::detail
