#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <utility>

#include <tenure/detail/async/retry.hpp>

namespace tenure::detail {

/// The workers: threads for users' code. Thread-safe. No job may throw.
///
/// A *job* is expected to end by itself, as a callback does. It gets a new thread if all are taken, and waits for one
/// only if none can be had. *Work* runs until it is told to stop, so it gets a thread at once or is refused. Work
/// never takes the last thread, which leaves one for the jobs that stop it and report on it.
///
/// Idle threads end by themselves, and each keeps the pool alive.
class thread_pool : public std::enable_shared_from_this<thread_pool> {
 public:
  using job_list = std::list<std::function<void()>>;

  /// Puts `job` in memory, so that posting it needs no more.
  [[nodiscard]] static job_list prepare(std::function<void()> job) {
    job_list one;
    one.push_back(std::move(job));
    return one;
  }

  /// Never drops `job`, and so sleeps while there is no memory to queue it.
  template <class Job>
  void post(const Job& job) {
    post_all(retry_for_memory([&] { return prepare(job); }));
  }

  /// Neither sleeps nor throws. Jobs are numbered from 1 and taken up in that order; it gives the last one's number.
  std::uint64_t post_all(job_list jobs);

  /// Gives each piece of `work` a thread of its own, or else starts none of it.
  [[nodiscard]] bool try_start(job_list work);

  /// Tries again to find a thread for the jobs that wait, up to the number `last`. False if some still have none.
  bool retry(std::uint64_t last = UINT64_MAX);

  /// Whether there is any worker, or one can be had now.
  [[nodiscard]] bool ensure_a_thread();

  /// Keeps a thread for jobs until `unreserve`. Meanwhile `on_shortage` is called whenever a job has to wait, and
  /// should have `retry` called later. Throws `std::system_error` if no thread can be had.
  void reserve(std::function<void()> on_shortage);

  void unreserve();

 private:
  void add_thread();
  bool try_add_thread();

  // One free thread is enough: before it runs a job, it finds another for the rest.
  bool find_a_thread();

  /// Sees that whatever waits is taken up, and unlocks.
  void dispatch(std::unique_lock<std::mutex>& lock);

  /// False if this thread is no longer needed.
  bool await_job(std::unique_lock<std::mutex>& lock);

  void serve();

  std::mutex mutex_;  // Guards all below.
  std::condition_variable posted_;
  job_list jobs_;
  job_list work_;  // Each of these has a claim on one of the free threads.
  std::uint64_t jobs_taken_ = 0;
  std::size_t threads_ = 0;
  std::size_t free_ = 0;
  std::size_t working_ = 0;  // Threads that work has taken or claimed.
  std::size_t reservations_ = 0;
  std::shared_ptr<const std::function<void()>> on_shortage_;
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/detail/async/thread_pool.ipp>
#endif
