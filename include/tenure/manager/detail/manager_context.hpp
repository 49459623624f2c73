#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/async/retry.hpp>
#include <tenure/detail/async/revocable.hpp>
#include <tenure/detail/log/event_log.hpp>
#include <tenure/detail/text/exception.hpp>
#include <tenure/elector/detail/runtime.hpp>
#include <tenure/manager/detail/manager_setup.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

class group;

using manager_lock = std::unique_lock<std::mutex>;

/// Whether a manager is stopping, since when and why, and the outcome so far. Its caller holds the manager's mutex.
class stop_state {
 public:
  stop_state(const runtime& clock, const event_log& log) : clock_{clock}, log_{log} {}

  /// `halt` is called as the stop begins, on whichever thread causes it.
  void on_stop(std::function<void()> halt) { halt_ = std::move(halt); }

  /// The token may be seen stopped before its callback reaches us.
  void follow(std::stop_token token) { token_ = std::move(token); }

  [[nodiscard]] bool requested() const { return began_at_.has_value() || token_.stop_requested(); }
  [[nodiscard]] const std::optional<instant>& began_at() const { return began_at_; }
  [[nodiscard]] const manager_outcome& result() const { return result_; }

  void request() {
    begin([] { return "asked to stop"; });
  }

  void note_loss(const std::string& lease) {
    result_.reason = end_reason::lost;
    begin([&] { return "the Lease " + in_quotes(lease) + " was lost"; });
  }

  /// `runnable` is empty for the manager itself.
  void note_error(const std::string& runnable, const std::exception_ptr& error, bool excused) {
    constexpr std::size_t most_outlived = 1000;
    auto& errors = result_.errors;
    if (!requested() && errors.size() >= most_outlived) errors.erase(errors.begin());
    excused = excused || requested();
    retry_for_memory([&] { errors.push_back({runnable, describe(error), error, excused}); });
    const auto culprit = [&] { return runnable.empty() ? "the manager" : in_quotes(runnable); };
    const auto message = [&] {
      return culprit() + ": " + errors.back().message + (excused ? " (while stopping, so no further failure)" : "");
    };
    log_.say(event_kind::work_failed, message, "runnable", runnable);
    if (excused) return;
    result_.reason = end_reason::work_failed;
    begin([&] { return culprit() + " failed"; });
  }

  void note_unreleased(const std::string& lease) {
    retry_for_memory([&] { result_.unreleased.push_back(lease); });
  }

 private:
  template <class Why>
  void begin(const Why& why) {
    if (began_at_) return;
    began_at_ = clock_.now();
    log_.say(event_kind::info, [&] { return std::string{"the manager is stopping: "} + why(); });
    std::exchange(halt_, nullptr)();
  }

  const runtime& clock_;
  const event_log& log_;
  std::function<void()> halt_;
  std::stop_token token_;
  std::optional<instant> began_at_;
  manager_outcome result_;
};

/// What the parts of one manager share. Its groups keep it alive.
struct manager_context : std::enable_shared_from_this<manager_context> {
  static constexpr std::size_t most_waiting_events = 65536;  ///< Enough for the stop of 10,000 elections.

  /// Takes the options and the callbacks out of `setup`.
  explicit manager_context(manager_setup& setup)
      : threads{setup.threads},
        clock{setup.clock},
        make_election{std::exchange(setup.make_election, nullptr)},
        make_lock{std::exchange(setup.make_lock, nullptr)},
        steering{std::exchange(setup.options.steering, nullptr)},
        on_overrun{std::exchange(setup.options.on_overrun, nullptr)},
        before_work{std::exchange(setup.options.before_work, nullptr)},
        ready_to_lead{std::exchange(setup.options.ready_to_lead, nullptr)},
        log{std::make_shared<event_log>(std::exchange(setup.options.on_event, nullptr), threads->workers(),
                                        most_waiting_events, setup.options.identity)},
        options{std::move(setup.options)},
        waits{setup.waits},
        plan{std::move(setup.plan)} {}

  /// Waits on `changed` until `condition` holds, or until `deadline` on the manager's clock.
  template <class Condition>
  void wait_until(manager_lock& lock, instant deadline, const Condition& condition) {
    const auto done = [&] { return condition() || threads->now() >= deadline; };
    if (done()) return;
    const auto alarm = retry_for_memory([&] {
      return threads->call_at(deadline, [self = shared_from_this()] {
        const std::lock_guard ringing{self->mutex};
        self->changed.notify_all();
      });
    });
    changed.wait(lock, done);
  }

  /// Under the mutex. Empty text ends the runnable's fault.
  void note_fault(const std::string& runnable, const std::string& why) {
    if (!why.empty()) faults[runnable] = why;
    const bool has_news = !why.empty() || faults.erase(runnable) > 0;
    has_faults = !faults.empty();
    if (has_news && !stop.requested()) on_fault();
  }

  const std::shared_ptr<runtime> threads;
  const std::function<moment()> clock;

  // The user's code, which the manager's destructor revokes.
  revocable<election_factory> make_election;
  revocable<lock_maker> make_lock;
  revocable<tenure::steering> steering;
  revocable<overrun_handler> on_overrun;
  revocable<decltype(manager_options::before_work)> before_work;
  revocable<std::function<bool()>> ready_to_lead;
  const std::shared_ptr<event_log> log;  ///< Of the manager and all its elections.

  const manager_options options;  ///< Without the callbacks.
  const bool waits;
  const std::vector<stop_step> plan;
  std::atomic<bool> has_faults{false};  ///< What `faults` says, for those who cannot take the mutex.

  /// Guards all below, the groups and their registry. No user's code runs under it.
  std::mutex mutex;
  /// Whoever waits on it tests something that takes constant time, for it is signalled several times for each Lease.
  std::condition_variable changed;
  stop_state stop{*threads, *log};
  bool started = false;
  /// False until the stop plan reaches a release that does not come directly after leader work.
  bool may_release = *std::next(std::ranges::find(plan, stop_step{stage::leader})) == std::nullopt;
  std::vector<const group*> to_unsteer;       ///< Groups that have stopped, and whose steering is yet to end.
  std::map<std::string, std::string> faults;  ///< Why this replica is unfit to lead, by the runnable that says so.
  std::function<void()> on_fault;             ///< Tells the registry, which is there until the stop.
  std::function<bool()> stages_ready;         ///< Asks the registry, which is there until the stop.
};

}  // namespace tenure::detail
