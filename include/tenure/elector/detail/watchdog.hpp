#pragma once

#include <algorithm>
#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <tenure/detail/os/started_programs.hpp>
#include <tenure/detail/text/exception.hpp>
#include <tenure/election/outcome.hpp>
#include <tenure/elector/detail/runtime.hpp>
#include <tenure/elector/overrun.hpp>
#include <tenure/log.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// Keeps one term's deadlines even if the driver is stuck. It runs on the watchdog's thread, calls no user's code, and
/// waits for nothing. It sleeps until the deadlines that it last saw, so renewals need not wake it.
class watchdog final : public timed_job {
 public:
  /// The message and `handler` get `notice` before the process ends.
  watchdog(std::shared_ptr<runtime> threads, duration notice, std::weak_ptr<const overrun_handler> handler)
      : runtime_{std::move(threads)}, notice_{notice}, handler_{std::move(handler)} {}

  /// Signals the loss of `guarded` and keeps its work deadline; or, given `limit`, only ends work that outlasts that.
  /// Any thread may call it, and should wake the job afterwards.
  void guard(std::shared_ptr<term_state> guarded, std::optional<instant> limit = {}) {
    const std::lock_guard lock{mutex_};
    term_ = std::move(guarded);
    limit_ = limit;
  }

  /// Makes the next run the last, unless the process is already ending. Wake the job afterwards.
  void dismiss() {
    const std::lock_guard lock{mutex_};
    dismissed_ = true;
  }

  std::optional<instant> run() override {
    if (exit_at_ && runtime_->now() >= *exit_at_) exit_with_programs(exit_codes::overrun);
    if (exit_at_) return exit_at_;
    const std::lock_guard lock{mutex_};
    if (dismissed_) return std::nullopt;
    if (!term_) return never;

    // The time first: a deadline read after it cannot be older than it.
    const instant now = runtime_->now();
    const bool valid = term_->valid();
    const instant deadline = limit_.value_or(term_->work_deadline());
    const bool overran = now >= deadline && term_->has_work();
    // Before anything that needs memory. A process that was frozen past its deadline still gets a moment to say why.
    if (overran && !runtime_->records_overruns()) {
      term_->invalidate();
      exit_at_ = std::max(deadline + notice_, runtime_->now() + std::chrono::milliseconds{10});
    }
    if (!valid && !limit_ && !term_->lost()) term_->lose();
    if (overran) return report({term_->lease(), term_->running_work(), !valid});
    const instant lapse = valid ? term_->valid_until() : never;
    return now < deadline ? std::min(lapse, deadline) : lapse;
  }

 private:
  /// Unlike `thread_pool::post`, it throws where that would wait for memory.
  void post(std::function<void()> job) const { runtime_->workers()->post_all(thread_pool::prepare(std::move(job))); }

  instant report(const overrun& late) {
    if (!exit_at_) {
      runtime_->record(late);
      term_.reset();
      return never;
    }
    // The message and the handler each get a thread, since either may block. The process ends once both are over.
    const std::shared_ptr<void> ending{nullptr, [](void* /*nothing*/) { exit_with_programs(exit_codes::overrun); }};
    post([late, line = to_string(late) + "; exiting with code 70", ending] {
      log_directly(line, late.lease, {{"exit_code", exit_codes::overrun}});
    });
    post([handler = handler_, late, ending] {
      try {
        if (const auto call = handler.lock()) (*call)(late);
      } catch (...) {
        log_directly("tenure: the overrun handler threw: " + printable(describe(std::current_exception())), late.lease);
      }
    });
    return *exit_at_;
  }

  const std::shared_ptr<runtime> runtime_;
  const duration notice_;
  const std::weak_ptr<const overrun_handler> handler_;
  std::optional<instant> exit_at_;
  std::mutex mutex_;  // Guards all below.
  std::shared_ptr<term_state> term_;
  std::optional<instant> limit_;
  bool dismissed_ = false;
};

}  // namespace tenure::detail
