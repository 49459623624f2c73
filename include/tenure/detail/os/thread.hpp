#pragma once

#include <pthread.h>
#include <csignal>

#include <thread>
#include <utility>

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

 private:
  sigset_t before_{};
};

/// Starts a thread that takes no signals, SIGPIPE included. `name` is a literal of at most 15 characters.
template <class Body>
[[nodiscard]] std::thread start_thread(const char* name, Body body) {
  const signals_blocked inherited;
  return std::thread{[name, body = std::move(body)]() mutable {
    pthread_setname_np(pthread_self(), name);
    body();
  }};
}

}  // namespace tenure::detail
