#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <span>
#include <system_error>

#include <tenure/detail/os/descriptor.hpp>

namespace tenure::detail {

/// Waits for one of `interests`, or for the deadline. May return early.
inline void poll_until(std::span<pollfd> interests, std::chrono::steady_clock::time_point deadline) noexcept {
  namespace chrono = std::chrono;
  const auto now = chrono::steady_clock::now();
  const auto wait = chrono::ceil<chrono::milliseconds>(std::clamp(deadline, now, now + chrono::hours{1}) - now);
  for (auto& interest : interests) interest.revents = 0;
  ::poll(interests.data(), interests.size(), static_cast<int>(wait.count()));
}

/// Wakes a thread that waits in `poll_until`. Any thread may ring, and ringing never blocks.
class doorbell {
 public:
  doorbell() : counter_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)} {
    if (!counter_) throw std::system_error{errno, std::generic_category(), "eventfd"};
  }

  void ring() const noexcept { ::eventfd_write(counter_.get(), 1); }

  void clear() const noexcept {
    eventfd_t rings = 0;
    ::eventfd_read(counter_.get(), &rings);
  }

  [[nodiscard]] pollfd interest() const noexcept { return {.fd = counter_.get(), .events = POLLIN, .revents = 0}; }

  /// Waits for a ring, which it does not clear, or for the deadline. May return early.
  void wait_until(std::chrono::steady_clock::time_point deadline) const noexcept {
    auto ringing = interest();
    poll_until({&ringing, 1}, deadline);
  }

 private:
  descriptor counter_;
};

}  // namespace tenure::detail
