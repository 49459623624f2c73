#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>
#include <csignal>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <stop_token>

#include <tenure/detail/os/thread.hpp>
#include <tenure/election/outcome.hpp>

namespace tenure {
namespace detail {

/// Turns signals into a stop request. A handler works on whichever thread takes the signal, and in PID 1.
/// It is never destroyed, as a signal may come during exit.
class signal_relay {
 public:
  static std::stop_token token() {
    static std::mutex mutex;
    const std::lock_guard lock{mutex};
    const auto* relay = current().load();
    if (relay == nullptr || relay->process_ != ::getpid()) relay = install();
    return relay->source_.get_token();
  }

 private:
  static std::atomic<signal_relay*>& current() noexcept {
    static constinit std::atomic<signal_relay*> relay{nullptr};
    return relay;
  }

  static signal_relay* install() {
    auto* relay = new signal_relay;
    ::sem_init(&relay->wake_, 0, 0);
    // It may throw, so it comes before the handlers that need it.
    start_thread("tenure-signal", [relay] { relay->relay(); }).detach();
    current().store(relay);
    struct sigaction action{};
    action.sa_handler = &handle;
    action.sa_flags = SA_RESTART;
    for (const int number : {SIGTERM, SIGINT}) ::sigaction(number, &action, nullptr);
    ::sem_post(&relay->wake_);
    return relay;
  }

  static void handle(int number) noexcept {
    auto* const relay = current().load();
    if (relay->process_ != ::getpid()) {  // A forked child, which never asked for this.
      static_cast<void>(::signal(number, SIG_DFL));
      static_cast<void>(::raise(number));
      return;
    }
    if (relay->seen_.exchange(true)) std::_Exit(exit_codes::failed);
    const int saved = errno;
    ::sem_post(&relay->wake_);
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

  const pid_t process_ = ::getpid();
  std::stop_source source_;
  std::atomic<bool> seen_{false};
  sem_t wake_{};
};

}  // namespace detail

/// A token that SIGTERM or SIGINT stops. A second signal exits at once with code 1, releasing nothing.
/// The first call replaces the handlers of both, whichever threads already run; later calls give the same token.
[[nodiscard]] inline std::stop_token shutdown_signal() { return detail::signal_relay::token(); }

}  // namespace tenure
