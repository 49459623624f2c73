#pragma once

#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <concepts>
#include <condition_variable>
#include <cstdint>
#include <ctime>
#include <mutex>
#include <system_error>
#include <utility>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/os/descriptor.hpp>
#include <tenure/election/time.hpp>

namespace tenure {
namespace detail {

template <class C>
concept declares_steady = requires { requires C::is_steady; };

template <class C>
concept tells_time = requires(const C& source) {
  { source.now() } -> std::same_as<instant>;
  { source.wall_now() } -> std::same_as<wall_time>;
};

template <class C>
concept has_alarm = std::constructible_from<typename C::alarm, const C&> && requires(typename C::alarm& alarm) {
  alarm.wait_until(instant{});
  alarm.ring();
};

inline wall_time system_time() noexcept {
  return std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
}

}  // namespace detail

/// The time, and wake-ups at a deadline. Copies tell the same time. Every member is thread-safe and must not throw.
///
///     static constexpr bool is_steady = true;  // now() never steps, in either direction
///     instant now() const;
///     wall_time wall_now() const;              // written into records; decides nothing by default
///     class alarm {
///       explicit alarm(const Clock&);          // may throw
///       void wait_until(instant);              // one thread; returns at that time, on a ring, or spuriously
///       void ring();                           // any thread; ends the present wait, or else the next
///     };
template <class C>
concept clock_policy =
    std::copy_constructible<C> && detail::declares_steady<C> && detail::tells_time<C> && detail::has_alarm<C>;

/// `std::chrono::steady_clock`. It stands still while the machine is suspended, which stretches a term.
struct steady_clock {
  static constexpr bool is_steady = true;  ///< `now` never steps.

  /// The time by which terms are judged.
  [[nodiscard]] static instant now() noexcept { return instant{std::chrono::steady_clock::now().time_since_epoch()}; }

  /// The system's calendar time.
  [[nodiscard]] static wall_time wall_now() noexcept { return detail::system_time(); }

  /// Lets one thread sleep until a deadline, or until another wakes it.
  class alarm {
   public:
    /// It needs no descriptor.
    explicit alarm(const steady_clock& /*clock*/) {}

    /// Returns at `deadline`, or on a ring.
    void wait_until(instant deadline) {
      std::unique_lock lock{mutex_};
      const std::chrono::steady_clock::time_point until{
          std::min(deadline.time_since_epoch(), detail::deadline_in(unbounded).time_since_epoch())};
      rang_.wait_until(lock, until, [this] { return rung_; });
      rung_ = false;
    }

    /// Ends the present wait, or else the next. Thread-safe.
    void ring() {
      const std::lock_guard lock{mutex_};
      rung_ = true;
      rang_.notify_one();
    }

   private:
    std::mutex mutex_;  // Guards `rung_`.
    std::condition_variable rang_;
    bool rung_ = false;
  };
};

/// The default clock: steady, and it counts the time that the machine spends suspended.
struct boot_clock {
  static constexpr bool is_steady = true;  ///< `now` never steps.

  /// `CLOCK_BOOTTIME`, by which terms are judged.
  [[nodiscard]] static instant now() noexcept {
    timespec reading{};
    ::clock_gettime(CLOCK_BOOTTIME, &reading);
    return instant{std::chrono::seconds{reading.tv_sec} + duration{reading.tv_nsec}};
  }

  /// The system's calendar time.
  [[nodiscard]] static wall_time wall_now() noexcept { return detail::system_time(); }

  /// Unlike a condition variable, it goes off at once when a suspend has passed its deadline.
  class alarm {
   public:
    /// Throws `std::system_error` if it can get no descriptor.
    explicit alarm(const boot_clock& /*clock*/) : timer_{::timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC)} {
      if (!timer_) throw std::system_error{errno, std::generic_category(), "tenure cannot create a timer"};
    }

    /// Returns at `deadline`, or on a ring.
    void wait_until(instant deadline) {
      std::unique_lock lock{mutex_};
      if (std::exchange(rung_, false)) return;
      arm(deadline);
      waiting_ = true;
      lock.unlock();
      std::uint64_t expirations = 0;
      [[maybe_unused]] const auto woken = ::read(timer_.get(), &expirations, sizeof expirations);
      lock.lock();
      waiting_ = rung_ = false;
    }

    /// Ends the present wait, or else the next. Thread-safe.
    void ring() {
      std::unique_lock lock{mutex_};
      if (std::exchange(rung_, true) || !waiting_) return;
      // Unlocked, or the waiter would wake only to wait for the mutex. If it has moved on, its next wait ends early.
      lock.unlock();
      arm(instant{});
    }

   private:
    void arm(instant deadline) {
      // Zero would disarm it, and `time_t` may have 32 bits.
      const auto since_boot = std::clamp<duration>(deadline.time_since_epoch(), duration{1}, std::chrono::years{30});
      const auto seconds = std::chrono::floor<std::chrono::seconds>(since_boot);
      itimerspec setting{};
      setting.it_value = {static_cast<std::time_t>(seconds.count()), static_cast<long>((since_boot - seconds).count())};
      ::timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
    }

    detail::descriptor timer_;
    std::mutex mutex_;  // Guards the two below.
    bool waiting_ = false;
    bool rung_ = false;
  };
};

}  // namespace tenure
