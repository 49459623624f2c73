#pragma once

#include <bit>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <new>
#include <utility>

#include <tenure/detail/async/retry.hpp>
#include <tenure/detail/os/thread.hpp>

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

  /// Never drops `job`, and so waits if there is no memory to queue it. False if it has to wait for a thread.
  template <class Job>
  bool post(Job job) {
    job_list one;
    retry_for_memory([&] { one.emplace_back(std::move(job)); });
    return post_all(std::move(one));
  }

  /// As `post`, for jobs that are already in memory.
  bool post_all(job_list jobs) {
    std::unique_lock lock{mutex_};
    jobs_.splice(jobs_.end(), jobs);
    return dispatch(lock);
  }

  /// Gives each piece of `work` a thread of its own, or else starts none of it.
  [[nodiscard]] bool try_start(job_list work) {
    const std::lock_guard lock{mutex_};
    while (free_ < work_.size() + work.size() || threads_ <= working_ + work.size()) {
      if (!try_add_thread()) return false;
    }
    working_ += work.size();
    work_.splice(work_.end(), work);
    posted_.notify_one();
    return true;
  }

  /// Tries again to find a thread for the jobs that wait. False if some still have none.
  bool retry() {
    const std::lock_guard lock{mutex_};
    return jobs_.empty() || find_a_thread();
  }

  /// Whether there is any worker, or one can be had now.
  [[nodiscard]] bool ensure_a_thread() {
    const std::lock_guard lock{mutex_};
    return threads_ > 0 || try_add_thread();
  }

  /// Keeps a thread for jobs until `unreserve`. Meanwhile `on_shortage` is called whenever a job has to wait, and
  /// should have `retry` called later. Throws `std::system_error` if no thread can be had.
  void reserve(std::function<void()> on_shortage) {
    auto handler = std::make_shared<const std::function<void()>>(std::move(on_shortage));
    const std::lock_guard lock{mutex_};
    if (threads_ == working_) add_thread();
    ++reservations_;
    on_shortage_ = std::move(handler);
  }

  void unreserve() {
    const std::lock_guard lock{mutex_};
    if (--reservations_ > 0) return;
    on_shortage_.reset();
    posted_.notify_all();
  }

 private:
  void add_thread() {
    start_thread("tenure-worker", [self = shared_from_this(), count = threads_] {
      constexpr std::size_t many = 256;
      if (count >= many && std::has_single_bit(count)) widen_futex_hash(2 * count);
      self->serve();
    }).detach();
    ++threads_;
    ++free_;
  }

  bool try_add_thread() {
    try {
      add_thread();
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  // One free thread is enough: before it runs a job, it finds another for the rest.
  bool find_a_thread() {
    if (free_ <= work_.size()) return try_add_thread();
    posted_.notify_one();
    return true;
  }

  /// Sees that whatever waits is taken up, and unlocks. False if a job has no thread.
  bool dispatch(std::unique_lock<std::mutex>& lock) {
    if (!work_.empty()) posted_.notify_one();
    const bool found = jobs_.empty() || find_a_thread();
    const auto tell = found ? nullptr : on_shortage_;
    lock.unlock();
    if (tell) (*tell)();
    return found;
  }

  /// False if this thread is no longer needed.
  bool await_job(std::unique_lock<std::mutex>& lock) {
    const auto any = [this] { return !work_.empty() || !jobs_.empty(); };
    while (!posted_.wait_for(lock, std::chrono::seconds{1}, any)) {
      if (reservations_ == 0 || free_ > 1) return false;
      posted_.wait(lock);
    }
    return true;
  }

  void serve() {
    std::unique_lock lock{mutex_};
    while (await_job(lock)) {
      const bool is_work = !work_.empty();
      auto& queue = is_work ? work_ : jobs_;
      auto job = std::move(queue.front());
      queue.pop_front();
      --free_;
      dispatch(lock);
      std::exchange(job, nullptr)();
      lock.lock();
      ++free_;
      if (is_work) --working_;
    }
    --free_;
    --threads_;
  }

  std::mutex mutex_;  // Guards all below.
  std::condition_variable posted_;
  job_list jobs_;
  job_list work_;  // Each of these has a claim on one of the free threads.
  std::size_t threads_ = 0;
  std::size_t free_ = 0;
  std::size_t working_ = 0;  // Threads that work has taken or claimed.
  std::size_t reservations_ = 0;
  std::shared_ptr<const std::function<void()>> on_shortage_;
};

}  // namespace tenure::detail
