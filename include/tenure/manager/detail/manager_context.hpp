#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/async/revocable.hpp>
#include <tenure/detail/log/event_log.hpp>
#include <tenure/elector/detail/runtime.hpp>
#include <tenure/manager/detail/manager_setup.hpp>
#include <tenure/manager/detail/stop_state.hpp>

namespace tenure::detail {

class group;

using manager_lock = std::unique_lock<std::mutex>;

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
        may_release{setup.plan.releases_at_once} {}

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
  std::atomic<bool> has_faults{false};  ///< What `faults` says, for those who cannot take the mutex.

  /// Guards all below, the groups and their registry. No user's code runs under it.
  std::mutex mutex;
  /// Whoever waits on it tests something that takes constant time, for it is signalled several times for each Lease.
  std::condition_variable changed;
  stop_state stop{*threads, *log};
  bool may_release;                           ///< False until the stop plan reaches a release that it puts off.
  std::vector<const group*> to_unsteer;       ///< Groups that have stopped, and whose steering is yet to end.
  std::string note = options.note;            ///< For the groups that are yet to be made.
  std::map<std::string, std::string> faults;  ///< Why this replica is unfit to lead, by the runnable that says so.
  std::function<void()> on_fault;             ///< Tells the registry, which is there until the stop.
  std::function<bool()> stages_ready;         ///< Asks the registry, which is there until the stop.
};

}  // namespace tenure::detail
