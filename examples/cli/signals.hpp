#pragma once

#include <pthread.h>
#include <unistd.h>
#include <csignal>

#include "cli/posix.hpp"

namespace cli {

/// Takes signals as events on the main thread. They are blocked, not handled, which works in PID 1 too, and leaves
/// the command the dispositions that `tenure` was given. Make it before any thread.
class signal_queue {
 public:
  signal_queue() {
    sigfillset(&taken_);
    for (const int crash : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) sigdelset(&taken_, crash);
    ::pthread_sigmask(SIG_BLOCK, &taken_, nullptr);
    static_cast<void>(::signal(SIGCHLD, SIG_DFL));  // Ignoring it would discard the command's exit status.
    static_cast<void>(::signal(SIGTERM, SIG_DFL));  // A loss is announced with it.
  }

  /// The next signal from outside. 0 after `limit`, after `wake`, or when a child has changed its state.
  [[nodiscard]] int next(tenure::duration limit) const {
    const timespec span = as_timespec(limit);
    siginfo_t about{};
    const int number = ::sigtimedwait(&taken_, &about, &span);
    const bool own_write_failed = (number == SIGPIPE || number == SIGXFSZ) && about.si_pid == ::getpid();
    return number < 0 || number == SIGCHLD || own_write_failed ? 0 : number;
  }

  /// From any thread.
  static void wake() noexcept { ::kill(::getpid(), SIGCHLD); }

  /// Whoever started `tenure` did so with this signal ignored, as `nohup` and a script's `&` do.
  [[nodiscard]] static bool is_ignored(int number) noexcept {
    struct sigaction action{};
    return ::sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
  }

 private:
  sigset_t taken_{};
};

}  // namespace cli
