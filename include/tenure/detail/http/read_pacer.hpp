#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include <tenure/detail/http/exchange.hpp>
#include <tenure/election/time.hpp>

namespace tenure::detail::http {

/// When to read busy streams again. Waking the threads that a line passes through costs more than the line does, so
/// in a steady flow a few lines are left to gather. A lone line, a short burst and a flood are read at once. Pure.
class read_pacer {
 public:
  static constexpr duration spacing = std::chrono::milliseconds{40};
  static constexpr int burst = 32;
  /// With this much in one read, waiting saves nothing, and the socket's buffer might fill.
  static constexpr std::size_t flood_bytes = std::size_t{64} << 10U;

  /// All that had come, `bytes` in all, has just been read.
  [[nodiscard]] clock::time_point next_read(std::size_t bytes, clock::time_point now) noexcept {
    if (bytes == 0 || bytes >= flood_bytes) return now;
    paced_until_ = std::clamp(paced_until_, now - burst * spacing, now) + spacing;
    return paced_until_ > now ? now + spacing : now;
  }

 private:
  clock::time_point paced_until_;
};

}  // namespace tenure::detail::http
