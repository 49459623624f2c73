#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include <tenure/detail/async/thread_pool.hpp>
#include <tenure/detail/term/term_state.hpp>
#include <tenure/elector/detail/precompiled.hpp>
#include <tenure/elector/detail/release_queue.hpp>
#include <tenure/elector/detail/timer_thread.hpp>
#include <tenure/elector/overrun.hpp>

namespace tenure::detail {

/// What the electors of one `driver` share: a clock, the driver's thread, the watchdog's thread, and the workers.
/// Thread-safe. Its virtual members are not on the renew path.
class runtime : public std::enable_shared_from_this<runtime> {
 public:
  runtime();
  virtual ~runtime();

  [[nodiscard]] virtual instant now() const noexcept = 0;
  [[nodiscard]] virtual timer& driver_thread() const noexcept = 0;
  [[nodiscard]] virtual timer& watchdog_thread() const noexcept = 0;
  [[nodiscard]] const std::shared_ptr<thread_pool>& workers() const noexcept { return workers_; }

  [[nodiscard]] virtual std::shared_ptr<term_state> open_term(std::string lease, fencing_token token,
                                                              instant valid_until,
                                                              const callback_owners& owners) const = 0;

  /// Under the manual clock an overrun is recorded, and the process lives.
  [[nodiscard]] virtual bool records_overruns() const noexcept = 0;
  virtual void record(const overrun& late) const = 0;

  /// While the token lives, both threads run and a worker is kept for jobs, so that stopping needs no new thread or
  /// descriptor. Throws `std::system_error` if they cannot be had.
  [[nodiscard]] std::shared_ptr<void> keep_running();

  /// Has a worker call `action` at `due`, unless the token has been dropped.
  [[nodiscard]] std::shared_ptr<void> call_at(instant due, std::function<void()> action);

  /// Numbers the driver's elections, from zero.
  [[nodiscard]] std::uint32_t count_election() noexcept { return elections_++; }

  /// For the driver's thread alone.
  [[nodiscard]] release_queue& releases() noexcept { return releases_; }

 private:
  [[nodiscard]] std::shared_ptr<void> run_on(timer& thread, const std::shared_ptr<timed_job>& job);

  const std::shared_ptr<thread_pool> workers_;
  release_queue releases_;
  std::atomic<std::uint32_t> elections_{0};
  std::mutex mutex_;  // Guards `running_`.
  std::weak_ptr<void> running_;
};

/// The runtime on a particular clock.
template <clock_policy Clock>
class clocked_runtime final : public runtime {
 public:
  explicit clocked_runtime(Clock time) : clock_{std::move(time)} {}

  [[nodiscard]] const Clock& clock() const noexcept { return clock_; }
  [[nodiscard]] instant now() const noexcept override { return clock_.now(); }
  [[nodiscard]] timer& driver_thread() const noexcept override { return *driver_; }
  [[nodiscard]] timer& watchdog_thread() const noexcept override { return *watchdog_; }

  [[nodiscard]] std::shared_ptr<term_state> open_term(std::string lease, fencing_token token, instant valid_until,
                                                      const callback_owners& owners) const override {
    return std::make_shared<clocked_term<Clock>>(clock_, std::move(lease), std::move(token), valid_until, workers(),
                                                 owners);
  }

  [[nodiscard]] bool records_overruns() const noexcept override { return has_recorder; }
  void record([[maybe_unused]] const overrun& late) const override {
    if constexpr (has_recorder) overrun_recorder<Clock>::record(clock_, late);
  }

 private:
  static constexpr bool has_recorder =
      requires(const Clock& time) { overrun_recorder<Clock>::record(time, overrun{}); };

  Clock clock_;
  std::shared_ptr<timer> driver_ = std::make_shared<timer_thread<Clock>>("tenure-driver", clock_, workers());
  std::shared_ptr<timer> watchdog_ = std::make_shared<timer_thread<Clock>>("tenure-watchdog", clock_, workers());
};

/// Takes `time`. Not inline, so that `extern template` spares a unit the code of the threads.
template <class Clock>
std::shared_ptr<runtime> make_runtime(Clock& time) {
  return std::make_shared<clocked_runtime<Clock>>(std::move(time));
}

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/elector/detail/runtime.ipp>
#endif
