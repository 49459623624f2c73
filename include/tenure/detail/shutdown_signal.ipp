#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <csignal>

#include <atomic>
#include <cerrno>
#include <mutex>

#include <tenure/detail/async/retry.hpp>
#include <tenure/detail/config.hpp>
#include <tenure/detail/os/process_wide.hpp>
#include <tenure/detail/os/started_programs.hpp>
#include <tenure/detail/os/thread.hpp>
#include <tenure/election/outcome.hpp>
#include <tenure/shutdown_signal.hpp>

namespace tenure {
namespace detail {

class signal_relay;
TENURE_PROCESS_WIDE per_process<signal_relay> signal_relay_v1;

/// Turns signals into a stop request, which its own thread makes. A handler works on whichever thread takes the
/// signal, and in PID 1.
class signal_relay {
 public:
  std::stop_token token() {
    const std::lock_guard lock{mutex_};
    if (!installed_) install();
    return source_.get_token();
  }

 private:
  void install() {
    ::sem_init(&wake_, 0, 0);
    // Starting the thread may throw, so it comes before the handlers that need the thread.
    retry_briefly([this] { start_thread("tenure-signal", [this] { relay(); }).detach(); });
    installed_ = true;
    struct sigaction action{};
    action.sa_handler = &handle;
    action.sa_flags = SA_RESTART;
    for (const int number : {SIGTERM, SIGINT}) ::sigaction(number, &action, nullptr);
    ::sem_post(&wake_);
  }

  static void handle(int number) noexcept {
    auto* const self = signal_relay_v1.find();
    if (self == nullptr || !self->installed_) {  // A forked child, which never asked for this.
      static_cast<void>(::signal(number, SIG_DFL));
      static_cast<void>(::raise(number));
      return;
    }
    if (self->seen_.exchange(true)) exit_with_programs(exit_codes::failed);
    const int saved = errno;
    ::sem_post(&self->wake_);
    errno = saved;
  }

  /// This thread takes the two signals itself, in case every other thread blocks them. It stays for the second.
  [[noreturn]] void relay() {
    while (::sem_wait(&wake_) != 0) {  // Until the handlers are installed.
    }
    sigset_t ours;
    sigemptyset(&ours);
    for (const int number : {SIGTERM, SIGINT}) sigaddset(&ours, number);
    ::pthread_sigmask(SIG_UNBLOCK, &ours, nullptr);
    while (true) {
      if (::sem_wait(&wake_) == 0) source_.request_stop();
    }
  }

  std::mutex mutex_;  // Guards the installation.
  std::atomic<bool> installed_{false};
  std::atomic<bool> seen_{false};
  std::stop_source source_;
  sem_t wake_{};
};

}  // namespace detail

TENURE_INLINE std::stop_token shutdown_signal() { return detail::signal_relay_v1.get().token(); }

}  // namespace tenure
