#pragma once

#include <sys/timerfd.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <tenure/policy/clock.hpp>
#include <tenure/term.hpp>

#include "cli/run/posix.hpp"

namespace cli::wrapper {

/// The time at which the work must be killed. It is one timer in the kernel, which `tenure` sets and both it and the
/// keeper wait for. So it runs out whichever of them is frozen, and putting it off wakes neither. Thread-safe.
class kill_timer {
 public:
  /// A clean-up gets up to half of the time that a loss leaves, and the work is killed that much earlier.
  kill_timer(duration work_after_loss, duration cleanup_limit)
      : time_to_die_{std::min<duration>(work_after_loss / 5, 1s)},
        time_to_clean_{std::min(cleanup_limit, work_after_loss / 2)} {}

  [[nodiscard]] pollfd interest() const noexcept { return timer_.readable(); }
  /// A second timer, for the clean-up, which `run_out` leaves alone.
  [[nodiscard]] pollfd cleanup_interest() const noexcept { return cleanup_timer_.readable(); }

  [[nodiscard]] bool has_run_out() const noexcept {
    pollfd state = interest();
    return ::poll(&state, 1, 0) == 1;
  }

  /// From now on it runs out shortly before a rival may take over from `current`.
  void follow(const tenure::term& current) {
    const std::lock_guard lock{mutex_};
    term_ = current;
    has_been_run_out_ = false;
    set(kill_time(current));
  }

  /// Takes the term's latest renewal or heartbeat into account.
  void adjust() noexcept {
    const std::lock_guard lock{mutex_};
    if (!term_) return;
    // A reading is too early by any pause within it, so an earlier time needs a second one.
    const auto is_earlier = [&](instant read) { return read < deadline_ - 1ms; };
    instant next = kill_time(*term_);
    if (is_earlier(next)) next = std::max(next, kill_time(*term_));
    if (is_earlier(next) || (next > deadline_ && term_->valid())) set(next);
  }

  /// Runs out at once, and stays so until the next `follow`.
  void run_out() {
    const std::lock_guard lock{mutex_};
    has_been_run_out_ = true;
    set_timer(timer_, instant{});
  }

 private:
  /// When work would overrun, less time for a large process to die. The clock is read first, so delay makes it earlier.
  [[nodiscard]] instant kill_time(const tenure::term& current) const noexcept {
    const instant before = now();
    return before + std::min<duration>(current.time_to_overrun(), 24h) - time_to_die_;
  }

  void set(instant deadline) noexcept {
    deadline_ = deadline;
    if (!has_been_run_out_) set_timer(timer_, deadline - time_to_clean_);
    if (time_to_clean_ > 0s) set_timer(cleanup_timer_, deadline + time_to_die_ / 2);
  }

  static void set_timer(const descriptor& timer, instant deadline) noexcept {
    const itimerspec alarm{{}, as_timespec(deadline.time_since_epoch())};
    ::timerfd_settime(timer.get(), TFD_TIMER_ABSTIME, &alarm, nullptr);
  }

  static descriptor make_timer() {
    return descriptor{checked(::timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC), "cannot create a timer")};
  }

  const duration time_to_die_;
  const duration time_to_clean_;
  const descriptor timer_ = make_timer();
  const descriptor cleanup_timer_ = make_timer();
  std::mutex mutex_;  // Guards all below.
  std::optional<tenure::term> term_;
  instant deadline_;
  bool has_been_run_out_ = false;
};

/// The elector's clock: `tenure::boot_clock`, which also keeps the kill timer in step with the term.
/// The elector goes to sleep after each renewal, so no other thread has to wake for one. It rings its watchdog's alarm
/// before it sends a write that brings the deadline forward, so the timer has moved by then.
struct renewal_clock : tenure::boot_clock {
  std::weak_ptr<kill_timer> timer;  // It holds a term, which holds this clock.

  class alarm {
   public:
    explicit alarm(const renewal_clock& time) : timer_{time.timer}, alarm_{time} {}

    void wait_until(instant deadline) {
      adjust_timer();
      alarm_.wait_until(deadline);
    }
    void ring() {
      adjust_timer();
      alarm_.ring();
    }

   private:
    void adjust_timer() const {
      if (const auto alive = timer_.lock()) alive->adjust();
    }

    std::weak_ptr<kill_timer> timer_;
    tenure::boot_clock::alarm alarm_;
  };
};

}  // namespace cli::wrapper
