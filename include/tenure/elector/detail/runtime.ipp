#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/detail/os/started_programs.hpp>
#include <tenure/elector/detail/runtime.hpp>

namespace tenure::detail {

/// Asks the workers again and again for a thread, while jobs wait for one. Wake it when a shortage begins.
class shortage_retry final : public timed_job {
 public:
  explicit shortage_retry(std::shared_ptr<runtime> threads) : runtime_{std::move(threads)} {}

  std::optional<instant> run() override {
    return runtime_->workers()->retry() ? never : runtime_->now() + shortage_pause;
  }

 private:
  std::shared_ptr<runtime> runtime_;
};

/// Hands an action to the workers at its time.
class delayed_call final : public timed_job {
 public:
  delayed_call(std::shared_ptr<runtime> threads, instant due, std::function<void()> action)
      : runtime_{std::move(threads)}, due_{due} {
    action_.push_back(std::move(action));
  }

  std::optional<instant> run() override {
    if (runtime_->now() < due_) return due_;
    runtime_->workers()->post_all(std::move(action_));
    return std::nullopt;
  }

 private:
  std::shared_ptr<runtime> runtime_;
  instant due_;
  thread_pool::job_list action_;
};

/// Keeps its thread from ending.
class idle_job final : public timed_job {
 public:
  std::optional<instant> run() override { return never; }
};

TENURE_INLINE runtime::runtime() : workers_{std::make_shared<thread_pool>()} {}
TENURE_INLINE runtime::~runtime() = default;

TENURE_INLINE std::shared_ptr<void> runtime::keep_running() {
  const std::lock_guard lock{mutex_};
  if (auto token = running_.lock()) return token;
  mark_started_programs();
  const auto retry = std::make_shared<shortage_retry>(shared_from_this());
  auto watchdog_kept = run_on(watchdog_thread(), retry);
  auto driver_kept = run_on(driver_thread(), std::make_shared<idle_job>());
  workers_->reserve([self = shared_from_this(), retry] { self->watchdog_thread().wake(*retry); });
  auto let_go = [pool = workers_, watchdog_kept, driver_kept](void* /*runtime*/) mutable {
    pool->unreserve();
    watchdog_kept.reset();  // Here, since `running_` keeps this function.
    driver_kept.reset();
  };
  std::shared_ptr<void> token{this, std::move(let_go)};
  running_ = token;
  return token;
}

TENURE_INLINE std::shared_ptr<void> runtime::run_on(timer& thread, const std::shared_ptr<timed_job>& job) {
  thread.add(job);
  return {job.get(), [self = shared_from_this(), &thread, job](void* /*job*/) { thread.cancel(*job); }};
}

TENURE_INLINE std::shared_ptr<void> runtime::call_at(instant due, std::function<void()> action) {
  return run_on(watchdog_thread(), std::make_shared<delayed_call>(shared_from_this(), due, std::move(action)));
}

}  // namespace tenure::detail
