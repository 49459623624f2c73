#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <tenure/detail/async/callback_scope.hpp>
#include <tenure/detail/async/retry.hpp>
#include <tenure/detail/term/term_writes.hpp>
#include <tenure/election/mark.hpp>
#include <tenure/election/store_version.hpp>
#include <tenure/policy/clock.hpp>

namespace tenure::detail {

class thread_pool;

/// A token that a job on a worker is to stop.
struct pending_stop {
  std::stop_token token{};
  std::shared_ptr<thread_pool> pool{};  ///< Null if there is no such job.
  std::uint64_t job = 0;

  /// Whether it is worth waiting for: the token is not stopped yet, and the job has a thread.
  [[nodiscard]] bool imminent() const;
};

/// What all handles of one term share: its deadlines, its two signals, and the work that holds it. Thread-safe.
class term_state {
 public:
  using hold_id = std::list<std::string>::iterator;

  /// `owners` are those that wait for the term's work, and so for its stop callbacks.
  term_state(std::string lease, fencing_token token, instant valid_until, std::shared_ptr<thread_pool> pool,
             const callback_owners& owners = {});
  virtual ~term_state();

  [[nodiscard]] virtual instant now() const noexcept = 0;

  /// Returns after `span`, or at *finish*.
  virtual void sleep_for(duration span) = 0;

  [[nodiscard]] const std::string& lease() const noexcept { return lease_; }
  [[nodiscard]] const fencing_token& token() const noexcept { return token_; }

  /// Whoever finds the deadline passed latches that, so an extension that races with it cannot undo what it saw.
  [[nodiscard]] bool valid() noexcept {
    for (instant until = valid_until_.load(); now() >= until;) {
      if (valid_until_.compare_exchange_weak(until, long_ago)) return false;
    }
    return true;
  }

  /// False if the term has been seen invalid.
  [[nodiscard]] bool extend(instant until) noexcept {
    instant before = valid_until_.load();
    return before != long_ago && valid_until_.compare_exchange_strong(before, until);
  }

  void invalidate() noexcept { valid_until_.store(long_ago); }
  [[nodiscard]] instant valid_until() const noexcept { return valid_until_.load(); }

  /// As `valid_until`, but as if a deputy would go on answering. It need be set only where there are heartbeats.
  [[nodiscard]] instant lease_valid_until() const noexcept {
    return std::max(valid_until(), lease_valid_until_.load());
  }
  void set_lease_valid_until(instant until) noexcept { lease_valid_until_.store(until); }

  /// Tell the watchdog after moving it earlier.
  void set_work_deadline(instant deadline) noexcept { work_deadline_.store(deadline, std::memory_order_release); }
  [[nodiscard]] instant work_deadline() const noexcept { return work_deadline_.load(); }

  /// Set it before anyone else knows the term.
  void set_id(term_id id) noexcept { id_ = id; }
  [[nodiscard]] term_id id() const noexcept { return id_; }

  /// How long work may run after *finish*. Set it before anyone else knows the term.
  void set_grace_period(duration period) noexcept { grace_period_ = period; }

  /// What is left of the grace period: all of it until *finish*.
  [[nodiscard]] duration grace_left() const;

  /// For a manager, whose stages share one grace period. It replaces the deadline that was given before.
  void end_grace_by(instant deadline);

  /// How long the library may keep the term's work waiting, from now. It is `unbounded` until *finish*.
  /// Afterwards each wait gets half of the time that is left, so no number of them makes the work overrun.
  [[nodiscard]] duration longest_wait() const;

  /// Those that wait for the term's work.
  [[nodiscard]] const callback_owners& owners() const noexcept { return owners_; }

  [[nodiscard]] std::stop_token finish_token() noexcept { return lend(finish_); }
  [[nodiscard]] std::stop_token lost_token() noexcept { return lend(lost_); }
  [[nodiscard]] bool finishing() const noexcept { return finishing_.load() || lost(); }
  [[nodiscard]] bool lost() const noexcept { return is_lost_.load(); }

  /// Signals *finish*. It needs no memory, runs no stop callback, and waits for nothing, not even for the token.
  void signal_finish();

  /// Signals *finish* and *lost*, in the same way.
  void lose();

  /// Waits until the tokens show what has been signalled, unless no worker can be had to stop them. It does not wait
  /// for stop callbacks. Not for the driver or the watchdog.
  void await_tokens() const;

  /// `signal_finish`, and then `await_tokens`.
  void finish();

  /// For the election, before anyone else knows the term. `tell` hears why it was revoked, and must not block.
  void on_revoked(std::function<void(const std::string&)> tell) { on_revoked_ = std::move(tell); }

  /// Ends the term as lost, since a store has shown a later one. It does nothing to a term that has ended.
  void revoke(const std::string& why);

  /// True until a `before_work` has let the work start. Meanwhile nothing else may be given the term.
  [[nodiscard]] bool preparing() const noexcept { return preparing_.load(); }
  void set_preparing(bool is_preparing) noexcept { preparing_.store(is_preparing); }

  [[nodiscard]] term_writes& writes() noexcept { return writes_; }

  /// Counts `name` as work until `drop`. Refused once the term is finishing or invalid.
  [[nodiscard]] std::optional<hold_id> hold(std::string name);
  void drop(hold_id held) noexcept;

  [[nodiscard]] bool has_work() const;
  [[nodiscard]] std::vector<std::string> running_work() const;

  /// Returns when no work runs and none can start.
  void wait_until_drained() const;

  /// Has a worker call `then` once no work runs, and takes no thread until then. Call it after *finish*.
  void when_drained(std::function<void()> then);
  /// The same, and it needs no memory.
  void when_drained(std::list<std::function<void()>> then);

 protected:
  virtual void tell_clock(const pending_stop& stop) const = 0;

  template <class Clock>
  void sleep_on(const Clock& time, duration span) {
    const instant deadline = after(time.now(), span);
    typename Clock::alarm alarm{time};
    std::unique_lock lock{mutex_};
    const auto sleeper = sleepers_.emplace(sleepers_.end(), [&alarm] { alarm.ring(); });
    lock.unlock();
    while (!finishing_.load() && time.now() < deadline) alarm.wait_until(deadline);
    lock.lock();
    sleepers_.erase(sleeper);
    lock.unlock();
    await_tokens();
  }

 private:
  struct stop_signal {
    std::stop_source source;
    bool lent = false;                     // Somebody has a token, and so may have a stop callback.
    std::list<std::function<void()>> job;  // Stops `source`. Empty once the signal has been raised.
    pending_stop pending;
  };

  std::stop_token lend(stop_signal& signal) noexcept;
  void raise(stop_signal& signal);
  void announce_if_drained(std::unique_lock<std::mutex>& lock);

  const std::string lease_;
  const fencing_token token_;
  const std::shared_ptr<thread_pool> pool_;
  const callback_owners owners_;
  std::function<void(const std::string&)> on_revoked_;
  term_writes writes_;
  term_id id_;
  duration grace_period_ = unbounded;
  std::atomic<instant> valid_until_;
  std::atomic<instant> lease_valid_until_{long_ago};
  std::atomic<instant> work_deadline_{never};
  std::atomic<bool> preparing_{false};
  std::atomic<bool> finishing_{false};
  std::atomic<bool> is_lost_{false};

  mutable std::mutex mutex_;  // Guards all below.
  mutable std::condition_variable drained_;
  instant finished_at_ = never;
  instant grace_ends_ = never;
  instant shared_grace_ends_ = never;
  stop_signal finish_;
  stop_signal lost_;
  std::list<std::string> holds_;
  std::list<std::function<void()>> sleepers_;
  std::list<std::function<void()>> after_drain_;
};

/// A term on a particular clock.
template <clock_policy Clock>
class clocked_term final : public term_state {
 public:
  clocked_term(Clock time, std::string lease, fencing_token token, instant valid_until,
               std::shared_ptr<thread_pool> pool, const callback_owners& owners = {})
      : term_state{std::move(lease), std::move(token), valid_until, std::move(pool), owners}, clock_{std::move(time)} {}

  [[nodiscard]] instant now() const noexcept override { return clock_.now(); }

  void sleep_for(duration span) override {
    // A boot timer would cost each sleeper a descriptor. A suspend that matters ends the term, and that wakes it.
    if constexpr (std::is_same_v<Clock, boot_clock>) {
      sleep_on(steady_clock{}, span);
    } else {
      sleep_on(clock_, span);
    }
  }

 private:
  void tell_clock([[maybe_unused]] const pending_stop& stop) const override {
    if constexpr (requires { settle_after(clock_, stop); }) had_memory_for([&] { settle_after(clock_, stop); });
  }

  [[no_unique_address]] Clock clock_;
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/detail/term/term_state.ipp>
#endif
