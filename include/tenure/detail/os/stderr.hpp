#pragma once

#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstddef>
#include <cstdio>
#include <string_view>

#include <tenure/detail/os/process_wide.hpp>

namespace tenure::detail {

/// Whether each line on stderr must be a JSON object.
TENURE_PROCESS_WIDE std::atomic<bool> stderr_is_json_v1{false};

/// Writes to stderr past stdio, whose lock another thread may hold, and never waits long for a reader. Thread-safe.
class stderr_writer {
 public:
  /// Waits at most a second for stderr to take `text`, and otherwise drops it. A later line says how many were dropped.
  void write(std::string_view text) noexcept {
    // Once stderr has been found stuck, nothing waits for it until it has taken a line again.
    const auto deadline = clock::now() + (dropped_.load() == 0 ? patience : clock::duration::zero());
    if (!take_turn(deadline)) {
      ++dropped_;
      return;
    }
    if (!confess_drops(deadline) || !send(text, deadline)) ++dropped_;
    writer_.store(0);
  }

 private:
  using clock = std::chrono::steady_clock;
  static constexpr clock::duration patience = std::chrono::seconds{1};

  /// One thread writes at a time, or two could see room for one line, and the second would block.
  bool take_turn(clock::time_point deadline) noexcept {
    const pid_t self = ::getpid();
    while (writer_.exchange(self) == self) {
      if (clock::now() >= deadline) return false;
      ::poll(nullptr, 0, 1);
    }
    return true;
  }

  bool confess_drops(clock::time_point deadline) noexcept {
    const std::size_t count = dropped_.load();
    if (count == 0) return true;
    const bool as_json = stderr_is_json_v1.load();
    const char* const opening = as_json ? R"({"severity":"warning","kind":"warning","message":")" : "tenure warning: ";
    std::array<char, 128> line{};
    std::snprintf(line.data(), line.size(), "%s%zu lines were dropped, as stderr took none%s\n", opening, count,
                  as_json ? "\"}" : "");
    if (!send(line.data(), deadline)) return false;
    dropped_ -= count;
    return true;
  }

  static bool send(std::string_view text, clock::time_point deadline) noexcept {
    while (!text.empty()) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - clock::now()).count();
      pollfd room{.fd = STDERR_FILENO, .events = POLLOUT, .revents = 0};
      // `poll` itself is refused under a descriptor limit of zero, and the write is then made without asking.
      const int ready = ::poll(&room, 1, left > 0 ? static_cast<int>(left) : 0);
      if (ready == 0) return false;
      if (ready < 0 && errno == EINTR) continue;
      // On a user's thread, SIGPIPE would end the process.
      if ((room.revents & (POLLERR | POLLHUP)) != 0) return false;
      const auto part = text.substr(0, PIPE_BUF);  // A pipe that has any room has this much.
      const auto count = ::write(STDERR_FILENO, part.data(), part.size());
      if (count > 0) {
        text.remove_prefix(static_cast<std::size_t>(count));
      } else if (left <= 0 || (errno != EINTR && errno != EAGAIN)) {
        return false;
      }
    }
    return true;
  }

  std::atomic<pid_t> writer_{0};  // A process and not a flag, so that a fork in mid-line leaves the child its turn.
  std::atomic<std::size_t> dropped_{0};
};

TENURE_PROCESS_WIDE stderr_writer stderr_writer_v1;

}  // namespace tenure::detail
