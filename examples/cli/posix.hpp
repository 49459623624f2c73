#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <ctime>
#include <system_error>

#include <tenure/detail/os/descriptor.hpp>
#include <tenure/election/time.hpp>

namespace cli {

using tenure::detail::descriptor;

/// Gives a system call's result, or throws if it failed.
inline int checked(int result, const char* doing) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), doing};
  return result;
}

struct pipe_ends {
  explicit pipe_ends(int flags = 0) {
    std::array<int, 2> ends{};
    checked(::pipe2(ends.data(), O_CLOEXEC | flags), "cannot create a pipe");
    reader = descriptor{ends[0]};
    writer = descriptor{ends[1]};
  }

  descriptor reader;
  descriptor writer;
};

/// At least a nanosecond, since zero disarms a timer.
inline timespec as_timespec(tenure::duration span) noexcept {
  span = std::max(span, tenure::duration{1});
  const auto seconds = std::chrono::floor<std::chrono::seconds>(span);
  return {seconds.count(), (span - seconds).count()};
}

}  // namespace cli
