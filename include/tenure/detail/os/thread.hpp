#pragma once

#include <pthread.h>
#include <sys/prctl.h>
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

/// Linux 6.17 and later hash a process's sleeping threads into a few lists for each CPU, and each wake-up walks one.
/// With thousands of threads, waking them all would take quadratic time. This asks for `lists`, a power of two, unless
/// there are more already. It may take some milliseconds, and other kernels refuse it.
inline void widen_futex_hash(unsigned long lists) noexcept {
  constexpr int futex_hash = 78;  // By number, since older headers lack them.
  constexpr unsigned long set_slots = 1;
  constexpr unsigned long get_slots = 2;
  const int present = ::prctl(futex_hash, get_slots, 0UL, 0UL, 0UL);
  if (present > 0 && std::cmp_less(present, lists)) ::prctl(futex_hash, set_slots, lists, 0UL, 0UL);
}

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
