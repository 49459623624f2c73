#pragma once

#include <pthread.h>
#include <csignal>

#include <optional>
#include <thread>
#include <utility>

#include <tenure/detail/os/process_wide.hpp>

namespace tenure::detail {

/// Blocks every signal but those that report a crash, on this thread, while it lives.
class signals_blocked {
 public:
  signals_blocked() noexcept {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int crash : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) sigdelset(&blocked, crash);
    pthread_sigmask(SIG_BLOCK, &blocked, &before_);
  }
  signals_blocked(const signals_blocked&) = delete;
  signals_blocked& operator=(const signals_blocked&) = delete;
  ~signals_blocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

  [[nodiscard]] const sigset_t& before() const noexcept { return before_; }

 private:
  sigset_t before_{};
};

/// On a library thread, the signal mask of the program's thread that it descends from.
TENURE_PROCESS_WIDE thread_local std::optional<sigset_t> program_signal_mask_v1;

/// Starts a thread that takes no signals, SIGPIPE included. `name` is a literal of at most 15 characters.
template <class Body>
[[nodiscard]] std::thread start_thread(const char* name, Body body) {
  const signals_blocked inherited;
  return std::thread{
      [name, mask = program_signal_mask_v1.value_or(inherited.before()), body = std::move(body)]() mutable {
        pthread_setname_np(pthread_self(), name);
        program_signal_mask_v1 = mask;
        body();
      }};
}

}  // namespace tenure::detail
