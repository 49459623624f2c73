#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include <tenure/detail/term/term_state.hpp>
#include <tenure/elector/detail/precompiled.hpp>
#include <tenure/elector/overrun.hpp>
#include <tenure/policy/clock.hpp>

namespace tenure::testing {

/// A clock that moves only when told to. Copies share one time, and are thread-safe.
/// Electors that are due at one instant act one after another, in the order in which they were started.
/// Under it, work that overruns is recorded and the process lives.
class manual_clock {
  struct waiter {
    instant deadline = never;
    bool parked = false;
    bool rung = false;
  };

  struct shared {
    std::atomic<instant> now{instant{std::chrono::hours{1}}};
    std::atomic<wall_time> wall_at_zero{std::chrono::sys_days{std::chrono::year{2030} / 1 / 1}};
    std::mutex mutex;  // Guards all below, and changes of the time.
    std::condition_variable changed;
    std::list<waiter> waiters;
    std::vector<overrun> overruns;
    std::vector<detail::pending_stop> stops;
  };

 public:
  static constexpr bool is_steady = true;  ///< `now` never goes back.

  /// It moves only in `advance` and `jump`.
  [[nodiscard]] instant now() const noexcept { return state_->now.load(); }

  /// Starts in the year 2030, and moves with `now`.
  [[nodiscard]] wall_time wall_now() const noexcept {
    return state_->wall_at_zero.load() + std::chrono::floor<wall_time::duration>(now().time_since_epoch());
  }

  /// Returns when the electors on this clock have done all that is due. It does not wait for work or callbacks,
  /// which run on threads of their own: wait for those by what they do.
  void settle() const {
    std::unique_lock lock{state_->mutex};
    settle(lock);
  }

  /// Moves time forward, settling at each deadline on the way and at the end.
  void advance(duration span) const {
    std::unique_lock lock{state_->mutex};
    const instant target = detail::after(now(), span);
    for (settle(lock); now() < target; settle(lock)) {
      instant next = target;
      for (const auto& w : state_->waiters) next = std::min(next, w.deadline);
      move_to(next);
    }
  }

  /// Moves time forward in one step, as a frozen process would find it, and then settles.
  void jump(duration span) const {
    std::unique_lock lock{state_->mutex};
    settle(lock);
    move_to(detail::after(now(), span));
    settle(lock);
  }

  /// Steps the wall clock alone, in either direction.
  void step_wall_clock(std::chrono::microseconds by) const {
    const std::lock_guard lock{state_->mutex};
    state_->wall_at_zero.store(state_->wall_at_zero.load() + by);
  }

  /// Each time that work would have ended the process.
  [[nodiscard]] std::vector<overrun> overruns() const {
    const std::lock_guard lock{state_->mutex};
    return state_->overruns;
  }

  /// Its owner counts as busy whenever it is not waiting, and time does not move while anyone is busy.
  class alarm {
   public:
    /// From now on the clock waits for the caller.
    explicit alarm(const manual_clock& time) : state_{time.state_} {
      const std::lock_guard lock{state_->mutex};
      self_ = state_->waiters.emplace(state_->waiters.end());
    }
    alarm(const alarm&) = delete;
    alarm& operator=(const alarm&) = delete;
    ~alarm() {
      const std::lock_guard lock{state_->mutex};
      state_->waiters.erase(self_);
      state_->changed.notify_all();
    }

    /// Returns once the clock has come to `deadline`, or on a ring.
    void wait_until(instant deadline) {
      std::unique_lock lock{state_->mutex};
      self_->rung = self_->rung || state_->now.load() >= deadline;
      self_->deadline = deadline;
      self_->parked = true;
      state_->changed.notify_all();
      state_->changed.wait(lock, [this] { return self_->rung; });
      self_->parked = self_->rung = false;
    }

    /// Ends the present wait, or else the next.
    void ring() {
      const std::lock_guard lock{state_->mutex};
      self_->rung = true;
      state_->changed.notify_all();
    }

   private:
    std::shared_ptr<shared> state_;
    std::list<waiter>::iterator self_;
  };

 private:
  friend struct detail::overrun_recorder<manual_clock>;

  /// The driver leaves it to a worker to stop a token, but a test may check that token as soon as the clock settles.
  friend void settle_after(const manual_clock& time, const detail::pending_stop& stop) {
    const std::lock_guard lock{time.state_->mutex};
    time.state_->stops.push_back(stop);
  }

  /// Wakes one waiter at a time, so that the scheduler does not decide who acts first.
  void settle(std::unique_lock<std::mutex>& lock) const {
    auto& waiters = state_->waiters;
    const auto at_rest = [](const waiter& w) { return w.parked && !w.rung; };
    while (true) {
      state_->changed.wait(lock, [&] { return std::all_of(waiters.begin(), waiters.end(), at_rest); });
      std::erase_if(state_->stops, [](const auto& stop) { return !stop.imminent(); });
      if (!state_->stops.empty()) {
        state_->changed.wait_for(lock, std::chrono::microseconds{50});
        continue;
      }
      const auto due =
          std::find_if(waiters.begin(), waiters.end(), [&](const waiter& w) { return w.deadline <= now(); });
      if (due == waiters.end()) return;
      due->rung = true;
      state_->changed.notify_all();
    }
  }

  void move_to(instant time) const { state_->now.store(std::max(time, now())); }

  std::shared_ptr<shared> state_ = std::make_shared<shared>();
};

}  // namespace tenure::testing

template <>
struct tenure::detail::overrun_recorder<tenure::testing::manual_clock> {
  static void record(const testing::manual_clock& time, const overrun& late) {
    const std::lock_guard lock{time.state_->mutex};
    time.state_->overruns.push_back(late);
  }
};

#ifdef TENURE_SEPARATE_COMPILATION
namespace tenure::detail {
extern template std::shared_ptr<runtime> make_runtime(testing::manual_clock&);
}  // namespace tenure::detail
#endif
