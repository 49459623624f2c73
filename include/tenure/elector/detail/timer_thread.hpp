#pragma once

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <utility>

#include <tenure/detail/async/retry.hpp>
#include <tenure/detail/async/thread_pool.hpp>
#include <tenure/detail/os/thread.hpp>
#include <tenure/policy/clock.hpp>

namespace tenure::detail {

/// Something that a `timer_thread` runs again and again.
class timed_job {
 public:
  virtual ~timed_job() = default;

  /// Never blocks. Gives the time of the next run, or nothing after the last. If it throws `std::bad_alloc`, it is
  /// run again shortly.
  virtual std::optional<instant> run() = 0;

 private:
  friend class timer;
  template <clock_policy>
  friend class timer_thread;
  using queue = std::multimap<instant, std::shared_ptr<timed_job>>;
  std::optional<queue::iterator> place_;  // Guarded by the thread's mutex.
  std::atomic<bool> cancelled_{false};
};

/// A `timer_thread`, whatever its clock. Thread-safe.
class timer {
 public:
  virtual ~timer() = default;

  /// Runs `job` soon. Throws `std::system_error` if this is the only job, and no thread or descriptor can be had.
  virtual void add(const std::shared_ptr<timed_job>& job) = 0;

  /// Runs `job` soon, unless it has had its last run.
  virtual void wake(timed_job& job) = 0;

  /// Starts no further run of `job`.
  void cancel(timed_job& job) {
    job.cancelled_.store(true);
    wake(job);
  }
};

/// One thread for any number of jobs. It exists only while it has some, and keeps them and itself alive.
template <clock_policy Clock>
class timer_thread final : public timer, public std::enable_shared_from_this<timer_thread<Clock>> {
 public:
  timer_thread(const char* name, Clock time, std::shared_ptr<thread_pool> pool = std::make_shared<thread_pool>())
      : name_{name}, clock_{std::move(time)}, pool_{std::move(pool)} {}

  void add(const std::shared_ptr<timed_job>& job) override {
    const std::lock_guard lock{mutex_};
    if (!alarm_) {
      auto alarm = std::make_shared<typename Clock::alarm>(clock_);
      start_thread(name_, [self = this->shared_from_this()] { self->serve(); }).detach();
      alarm_ = std::move(alarm);
    }
    job->place_ = queue_.emplace(clock_.now(), job);
    alarm_->ring();
  }

  void wake(timed_job& job) override {
    std::unique_lock lock{mutex_};
    if (!job.place_) return;
    reschedule(job, std::min(clock_.now(), (*job.place_)->first));
    const auto alarm = alarm_;
    lock.unlock();  // Or the thread would wake only to wait for it.
    alarm->ring();
  }

 private:
  // Reuses the node, so that a turn allocates nothing.
  void reschedule(timed_job& job, instant due) {
    auto node = queue_.extract(*job.place_);
    node.key() = due;
    job.place_ = queue_.insert(std::move(node));
  }

  void serve() {
    std::unique_lock lock{mutex_};
    while (!queue_.empty()) {
      const instant due = queue_.begin()->first;
      if (due <= clock_.now()) {
        take_turn(*queue_.begin()->second, lock);
      } else {
        lock.unlock();
        alarm_->wait_until(due);
        lock.lock();
      }
    }
    alarm_.reset();
  }

  void take_turn(timed_job& job, std::unique_lock<std::mutex>& lock) {
    reschedule(job, never);
    lock.unlock();
    const auto next = run(job);
    lock.lock();
    if (next) return reschedule(job, std::min(*next, (*job.place_)->first));
    auto finished = std::move(queue_.extract(*std::exchange(job.place_, std::nullopt)).mapped());
    lock.unlock();
    retire(std::move(finished));
    lock.lock();
  }

  std::optional<instant> run(timed_job& job) {
    try {
      return job.cancelled_.load() ? std::nullopt : job.run();
    } catch (const std::bad_alloc&) {
      return clock_.now() + shortage_pause;
    }
  }

  /// Destroying a job may run users' destructors, for which the other jobs should not wait. So a worker does it.
  /// With no worker at all no election runs, and the job would stay in the pool for ever.
  void retire(std::shared_ptr<timed_job> finished) {
    if (!pool_->ensure_a_thread()) return;
    // Without memory, it is destroyed here instead.
    had_memory_for([&] { pool_->post_all(thread_pool::prepare([retired = std::move(finished)] {})); });
  }

  const char* name_;
  Clock clock_;
  std::shared_ptr<thread_pool> pool_;
  std::mutex mutex_;  // Guards the two below.
  timed_job::queue queue_;
  std::shared_ptr<typename Clock::alarm> alarm_;  // Set while the thread runs.
};

}  // namespace tenure::detail
