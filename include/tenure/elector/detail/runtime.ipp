#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/detail/os/started_programs.hpp>
#include <tenure/elector/detail/runtime.hpp>

namespace tenure::detail {

/// A job that is no more than a function.
class function_job final : public timed_job {
 public:
  explicit function_job(std::function<std::optional<instant>()> step) : step_{std::move(step)} {}

  std::optional<instant> run() override { return step_(); }

 private:
  std::function<std::optional<instant>()> step_;
};

TENURE_INLINE runtime::runtime() : workers_{std::make_shared<thread_pool>()} {}
TENURE_INLINE runtime::~runtime() = default;

TENURE_INLINE std::shared_ptr<void> runtime::keep_running() {
  const std::lock_guard lock{mutex_};
  if (auto token = running_.lock()) return token;
  mark_started_programs();
  // Woken when a shortage begins, it asks the workers again and again for a thread, while jobs wait for one.
  const auto retry = std::make_shared<function_job>(
      [self = shared_from_this()] { return self->workers_->retry() ? never : self->now() + shortage_pause; });
  auto watchdog_kept = run_on(watchdog_thread(), retry);
  auto driver_kept = run_on(driver_thread(), std::make_shared<function_job>([] { return never; }));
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
  auto post_when_due = [self = shared_from_this(), due,
                        job = thread_pool::prepare(std::move(action))]() mutable -> std::optional<instant> {
    if (self->now() < due) return due;
    self->workers_->post_all(std::move(job));
    return std::nullopt;
  };
  return run_on(watchdog_thread(), std::make_shared<function_job>(std::move(post_when_due)));
}

}  // namespace tenure::detail
