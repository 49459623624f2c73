#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "cli/posix.hpp"

namespace cli {

/// The controlling terminal, if there is one. Only its foreground group may read it, so the command's group has to
/// borrow it. SIGTTOU must be blocked.
class terminal {
 public:
  terminal() = default;
  terminal(const terminal&) = delete;
  terminal& operator=(const terminal&) = delete;
  ~terminal() { take_back(); }

  [[nodiscard]] bool exists() const noexcept { return static_cast<bool>(device_); }

  /// Both input and output are the terminal, so we are no part of a pipeline whose other parts may need it.
  [[nodiscard]] bool is_ours_alone() const noexcept {
    return ::tcgetpgrp(STDIN_FILENO) == home_ && ::tcgetpgrp(STDOUT_FILENO) == home_;
  }

  /// False if we are in the background ourselves. Async-signal-safe.
  bool lend_to(pid_t group) noexcept {
    borrower_ = group;
    const pid_t foreground = ::tcgetpgrp(device_.get());
    return foreground == group || (foreground == home_ && ::tcsetpgrp(device_.get(), group) == 0);
  }

  void take_back() const noexcept {
    if (borrower_ > 0 && ::tcgetpgrp(device_.get()) == borrower_) ::tcsetpgrp(device_.get(), home_);
  }

 private:
  descriptor device_{::open("/dev/tty", O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)};
  pid_t home_ = ::getpgrp();
  pid_t borrower_ = 0;
};

}  // namespace cli
