#pragma once

#include <poll.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <csignal>

#include <array>
#include <cstdint>
#include <utility>

#include <tenure/detail/os/boot_time.hpp>

#include "cli/posix.hpp"

namespace cli {

/// Kills a process group when `tenure` cannot: because it is frozen or starved at a deadline, or dead.
///
/// A small process in a session of its own does that. Should it be killed together with `tenure`, the kernel stands
/// in: closing one end of a pipe signals the owner of the other, and here that is SIGKILL for the group.
class keeper {
 public:
  /// Make it before any thread or connection, so that its process inherits neither.
  keeper() {
    pipe_ends orders{O_NONBLOCK};
    const descriptor timer{checked(::timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC), "cannot create a timer")};
    id_ = checked(::fork(), "cannot start a process");
    if (id_ == 0) {
      for (const auto* end : {&orders.writer, &tripwire_.reader, &tripwire_.writer}) ::close(end->get());
      keep(orders.reader.get(), timer.get());
    }
    orders_ = std::move(orders.writer);
  }
  keeper(const keeper&) = delete;
  keeper& operator=(const keeper&) = delete;
  ~keeper() {
    orders_ = {};
    ::waitpid(id_, nullptr, 0);
  }

  /// Called by the group's first process before it executes anything, so that nothing ever runs unguarded.
  /// Async-signal-safe.
  [[nodiscard]] bool enlist(pid_t group, tenure::instant deadline) const noexcept {
    for (const auto* end : {&tripwire_.reader, &tripwire_.writer}) {
      ::fcntl(end->get(), F_SETOWN, -group);
      ::fcntl(end->get(), F_SETSIG, SIGKILL);
      ::fcntl(end->get(), F_SETFL, O_ASYNC);
    }
    return kill_at(group, deadline);
  }

  /// Replaces the last order. False if the keeper is gone, or has stopped listening. Never blocks.
  [[nodiscard]] bool kill_at(pid_t group, tenure::instant deadline) const noexcept {
    const order next{group, deadline.time_since_epoch().count()};
    return ::write(orders_.get(), &next, sizeof next) == sizeof next;
  }

  /// The group is empty, so its number may soon be another's.
  void stand_down() const noexcept { static_cast<void>(kill_at(0, tenure::never)); }

 private:
  struct order {
    std::int64_t group = 0;
    std::int64_t deadline = tenure::unbounded.count();
  };

  [[noreturn]] static void keep(int orders, int timer) noexcept {
    sigset_t all;
    sigfillset(&all);
    ::sigprocmask(SIG_SETMASK, &all, nullptr);
    ::setsid();
    ::prctl(PR_SET_NAME, "lease-keeper");
    for (order last;;) {
      const auto size = ::read(orders, &last, sizeof last);
      if (size > 0) continue;
      const bool orphaned = size == 0;
      if (orphaned || tenure::detail::boot_time().time_since_epoch().count() >= last.deadline) {
        if (last.group > 0) ::kill(static_cast<pid_t>(-last.group), SIGKILL);
        if (orphaned) ::_exit(0);
        last = {};
      }
      const itimerspec alarm{{}, as_timespec(tenure::duration{last.deadline})};
      ::timerfd_settime(timer, TFD_TIMER_ABSTIME, &alarm, nullptr);
      std::array<pollfd, 2> news{{{orders, POLLIN, 0}, {timer, POLLIN, 0}}};
      ::poll(news.data(), news.size(), -1);
    }
  }

  pipe_ends tripwire_;
  descriptor orders_;
  pid_t id_ = 0;
};

}  // namespace cli
