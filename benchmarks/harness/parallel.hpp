#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <future>
#include <vector>

namespace bench {

/// Calls `write` with each number below `count`, from several threads.
inline void in_parallel(std::size_t count, const std::function<void(std::size_t)>& write) {
  std::atomic<std::size_t> next{0};
  std::vector<std::future<void>> writers(8);
  for (auto& each : writers) {
    each = std::async(std::launch::async, [&] {
      for (auto number = next++; number < count; number = next++) write(number);
    });
  }
  for (auto& each : writers) each.get();
}

}  // namespace bench
