#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include <tenure/detail/async/retry.hpp>
#include <tenure/detail/async/thread_pool.hpp>

namespace tenure::detail {

/// Runs jobs one at a time and in order, on workers. Jobs that still wait when it is destroyed do not run.
/// Thread-safe.
class strand : public std::enable_shared_from_this<strand> {
 public:
  /// Behind a job that is stuck, only the newest `most_waiting` are kept.
  explicit strand(std::shared_ptr<thread_pool> pool, std::size_t most_waiting = 1024)
      : pool_{std::move(pool)}, most_waiting_{most_waiting} {}

  /// Gets all the memory that `enqueue` needs: for `job`, which must not throw, and for the request for a worker.
  [[nodiscard]] thread_pool::job_list prepare(std::function<void()> job) {
    auto both = thread_pool::prepare(std::move(job));
    // Weakly, or a pool that never gets a thread and its strand would keep each other for ever.
    both.emplace_back([weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->serve();
    });
    return both;
  }

  /// Queues what `prepare` gave, if anything. Neither sleeps nor throws.
  void enqueue(thread_pool::job_list prepared) {
    std::unique_lock lock{mutex_};
    if (closed_ || prepared.empty()) return;
    if (jobs_.size() == most_waiting_) jobs_.pop_front();
    jobs_.splice(jobs_.end(), prepared, prepared.begin());
    if (running()) return;
    const bool asked_before = std::exchange(worker_asked_, true);
    lock.unlock();
    if (asked_before) {
      pool_->retry();
    } else {
      pool_->post_all(std::move(prepared));
    }
  }

  /// Waits until all jobs have run, or until `deadline`. A job does not wait for itself. If no worker can be had,
  /// the jobs run on this thread.
  void flush(std::chrono::steady_clock::time_point deadline) {
    std::unique_lock lock{mutex_};
    const auto done = [this] { return runner_ == std::this_thread::get_id() || (!running() && jobs_.empty()); };
    while (!idle_.wait_until(lock, std::min(deadline, std::chrono::steady_clock::now() + shortage_pause), done)) {
      if (std::chrono::steady_clock::now() >= deadline) return;
      if (!running() && !pool_->retry()) drain(lock);
    }
  }

  /// Drops the jobs that have not begun, and all later ones. Waits for one that runs on another thread.
  void close() {
    std::unique_lock lock{mutex_};
    closed_ = true;
    jobs_.clear();
    idle_.wait(lock, [this] { return !running() || runner_ == std::this_thread::get_id(); });
  }

  /// Whether the caller is one of the jobs.
  [[nodiscard]] bool runs_here() const {
    const std::lock_guard lock{mutex_};
    return runner_ == std::this_thread::get_id();
  }

 private:
  [[nodiscard]] bool running() const { return runner_ != std::thread::id{}; }

  void serve() {
    std::unique_lock lock{mutex_};
    worker_asked_ = false;
    if (!running()) drain(lock);
  }

  void drain(std::unique_lock<std::mutex>& lock) {
    runner_ = std::this_thread::get_id();
    while (!jobs_.empty()) {
      auto job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      std::exchange(job, nullptr)();
      lock.lock();
    }
    runner_ = {};
    idle_.notify_all();
  }

  const std::shared_ptr<thread_pool> pool_;
  const std::size_t most_waiting_;
  mutable std::mutex mutex_;  // Guards all below.
  std::condition_variable idle_;
  thread_pool::job_list jobs_;
  std::thread::id runner_;
  bool worker_asked_ = false;
  bool closed_ = false;
};

}  // namespace tenure::detail
