#pragma once

#include <exception>

#include <tenure/detail/async/callback_scope.hpp>
#include <tenure/detail/async/thread_pool.hpp>
#include <tenure/detail/config.hpp>
#include <tenure/detail/os/thread.hpp>

namespace tenure::detail {

TENURE_INLINE std::uint64_t thread_pool::post_all(job_list jobs) {
  std::unique_lock lock{mutex_};
  jobs_.splice(jobs_.end(), jobs);
  const std::uint64_t last = jobs_taken_ + jobs_.size();
  dispatch(lock);
  return last;
}

TENURE_INLINE bool thread_pool::try_start(job_list work) {
  const std::lock_guard lock{mutex_};
  while (free_ < work_.size() + work.size() || threads_ <= working_ + work.size()) {
    if (!try_add_thread()) return false;
  }
  working_ += work.size();
  work_.splice(work_.end(), work);
  posted_.notify_one();
  return true;
}

TENURE_INLINE bool thread_pool::retry(std::uint64_t last) {
  const std::lock_guard lock{mutex_};
  return jobs_.empty() || jobs_taken_ >= last || find_a_thread();
}

TENURE_INLINE bool thread_pool::ensure_a_thread() {
  const std::lock_guard lock{mutex_};
  return threads_ > 0 || try_add_thread();
}

TENURE_INLINE void thread_pool::reserve(std::function<void()> on_shortage) {
  auto handler = std::make_shared<const std::function<void()>>(std::move(on_shortage));
  const std::lock_guard lock{mutex_};
  if (threads_ == working_) add_thread();
  ++reservations_;
  on_shortage_ = std::move(handler);
}

TENURE_INLINE void thread_pool::unreserve() {
  const std::lock_guard lock{mutex_};
  if (--reservations_ > 0) return;
  on_shortage_.reset();
  posted_.notify_all();
}

TENURE_INLINE void thread_pool::add_thread() {
  start_thread("tenure-worker", [self = shared_from_this()] { self->serve(); }).detach();
  ++threads_;
  ++free_;
}

TENURE_INLINE bool thread_pool::try_add_thread() {
  try {
    add_thread();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

TENURE_INLINE bool thread_pool::find_a_thread() {
  if (free_ <= work_.size()) return try_add_thread();
  posted_.notify_one();
  return true;
}

TENURE_INLINE void thread_pool::dispatch(std::unique_lock<std::mutex>& lock) {
  if (!work_.empty()) posted_.notify_one();
  const bool found = jobs_.empty() || find_a_thread();
  const auto tell = found ? nullptr : on_shortage_;
  lock.unlock();
  if (tell) (*tell)();
}

TENURE_INLINE bool thread_pool::await_job(std::unique_lock<std::mutex>& lock) {
  const auto any = [this] { return !work_.empty() || !jobs_.empty(); };
  while (!posted_.wait_for(lock, std::chrono::seconds{1}, any)) {
    if (reservations_ == 0 || free_ > 1) return false;
    posted_.wait(lock);
  }
  return true;
}

TENURE_INLINE void thread_pool::serve() {
  std::unique_lock lock{mutex_};
  while (await_job(lock)) {
    const bool is_work = !work_.empty();
    auto& queue = is_work ? work_ : jobs_;
    auto job = std::move(queue.front());
    queue.pop_front();
    if (!is_work) ++jobs_taken_;
    --free_;
    dispatch(lock);
    {
      const callback_scope scope;
      std::exchange(job, nullptr)();
    }
    lock.lock();
    ++free_;
    if (is_work) --working_;
  }
  --free_;
  --threads_;
}

}  // namespace tenure::detail
