#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/detail/term/access.hpp>
#include <tenure/elector/detail/any_elector.hpp>
#include <tenure/elector/detail/bound_election.hpp>
#include <tenure/elector/detail/runtime.hpp>
#include <tenure/elector/options.hpp>
#include <tenure/elector/status.hpp>
#include <tenure/policy/checks.hpp>
#include <tenure/shutdown_signal.hpp>
#include <tenure/term.hpp>

namespace tenure {

/// The threads that run elections: one for the state machines, the watchdog and one worker, which exist while some
/// elector runs, and more workers for users' code as needed. Give copies of one driver to many electors and they share
/// all of these, with their renewals spread over the retry period and their releases paced.
/// Thread-safe; its electors keep it alive.
template <class Clock = boot_clock>
class driver {
  static_assert(sizeof(detail::clock_check<Clock>) > 0);

 public:
  /// Starts no thread.
  explicit driver([[maybe_unused]] Clock time = {}) {
    if constexpr (clock_policy<Clock>) state_ = detail::make_runtime(time);
  }

 private:
  friend struct detail::access;
  std::shared_ptr<detail::runtime> state_;
};

/// Campaigns for one lock, and runs work while it leads. It is started once, by `run` or `start`.
///
/// Every member is thread-safe. In a forked child the election is the parent's alone: `request_stop`, `step_down`,
/// `set_deference` and the destructor do nothing there, and no other member may be called.
template <class Lock, class Clock = boot_clock, class Release = release_on_cancel, class Shutdown = stop_and_wait>
class elector {
  static_assert(sizeof(detail::policy_check<Lock, Clock, Release, Shutdown>) > 0);

 public:
  /// Sends nothing and starts no thread. Throws `settings_error`.
  explicit elector(Lock store, elector_options options = {}, Clock time = {}, Release release = {},
                   Shutdown shutdown = {});

  /// Shares the threads of `shared` with its other electors.
  elector(Lock store, elector_options options, const driver<Clock>& shared, Release release = {},
          Shutdown shutdown = {});

  elector(const elector&) = delete;
  elector& operator=(const elector&) = delete;

  /// Requests a stop, and waits for the work (its guards too) and for running callbacks. It does not wait for the
  /// lock: a release that takes over 250 ms goes on in the background, so `join` first if the process is to exit.
  /// Afterwards no callback runs or exists, but for the caller's own. From the work, which it cannot wait for, it calls
  /// `on_stopped_leading` itself, and the lease is released once the work has ended.
  ~elector();

  /// Campaigns until `stop`, and calls `work` on this thread in each term. Returning or throwing from `work` ends the
  /// term, and the elector too unless the term was stepped down from, or lost under `rejoin`.
  /// Under `stop_and_detach`, `work` runs on a library thread instead and may outlive the call.
  /// If the election's own threads cannot be had within a second, the outcome is `work_failed`, with the cause.
  template <std::invocable<term> Work>
  outcome run(std::stop_token stop, Work work) {
    return run_here(std::move(stop), shareable(std::move(work)));
  }

  /// Campaigns in the background until `stop` or `request_stop`. A term lasts until it is told to finish.
  /// Throws `std::system_error` if the election's own threads cannot be had within a second.
  void start(std::stop_token stop = {}) { run_behind(std::move(stop), nullptr); }

  /// As `run`, but it returns at once and calls `work` on a library thread.
  template <std::invocable<term> Work>
  void start(std::stop_token stop, Work work) {
    run_behind(std::move(stop), shareable(std::move(work)));
  }

  /// Asks the elector to stop. It never blocks. No term starts afterwards; a present one is finished and concluded as
  /// the policies say.
  void request_stop() { state_.request_stop(); }

  /// Finishes the present term, if any, and campaigns again once others have had time to take over: 3 R, or the
  /// deference if one is set. It never blocks.
  template <std::same_as<Shutdown> Policy = Shutdown>  // A template, so that only a call is refused.
  void step_down() {
    static_assert(
        !sound || requires { requires Policy::waits; },
        "stepping down would start a new term while the last still works; use stop_and_wait");
    state_.step_down();
  }

  /// From now on, leaves a released or absent lease to others for `wait`. An expired one is still taken at once.
  void set_deference(duration wait) { state_.set_deference(wait); }

  /// Asks a standby to take over the present term, and steps down once one has come forward. It never blocks. If none
  /// does, the term goes on, with a warning. False if there is no term, or it has been told to finish. Throws
  /// `settings_error` for bad options, and if the lock, the policies or `allow_handover` rule a handover out.
  bool hand_over(const handover_options& how = {}) { return state_.hand_over(how); }

  /// Replaces `elector_options::note`, for the present term at once, and for later ones. It never blocks. Throws
  /// `settings_error` as the constructor would, and then the old note stays.
  void set_note(std::string text) { state_.set_note(std::move(text)); }

  /// Blocks until the elector has ended, and gives queued callbacks and log lines up to two seconds more.
  /// Throws `std::logic_error` before `start`, and from the elector's own work or callbacks.
  outcome join();

  /// The term, while it is valid.
  [[nodiscard]] std::optional<term> current_term() const { return state_.current_term(); }

  /// For probes and metrics.
  [[nodiscard]] election_status status() const;

  /// The holder's name in the record.
  [[nodiscard]] const std::string& identity() const noexcept { return state_.identity(); }

 private:
  friend struct detail::access;
  static constexpr bool sound = detail::sound_policies<Lock, Clock, Release, Shutdown>;

  template <class Time>
  static std::shared_ptr<detail::election> assemble(Lock& store, elector_options& options, Time& time, Release& release,
                                                    Shutdown& shutdown);
  outcome run_here(std::stop_token stop, detail::work_function work);
  void run_behind(std::stop_token stop, detail::work_function work);

  template <class Work>
  static detail::work_function shareable(Work work) {
    return [shared = std::make_shared<Work>(std::move(work))](const term& current) { std::invoke(*shared, current); };
  }

  detail::any_elector state_;
};

template <class Lock, class Clock, class... Policies>
elector(Lock, elector_options, driver<Clock>, Policies...) -> elector<Lock, Clock, Policies...>;

// Not inline, so that `extern template class` spares a unit the code of the election.

template <class Lock, class Clock, class Release, class Shutdown>
elector<Lock, Clock, Release, Shutdown>::elector(Lock store, elector_options options, Clock time, Release release,
                                                 Shutdown shutdown)
    : state_{assemble(store, options, time, release, shutdown)} {}

template <class Lock, class Clock, class Release, class Shutdown>
elector<Lock, Clock, Release, Shutdown>::elector(Lock store, elector_options options, const driver<Clock>& shared,
                                                 Release release, Shutdown shutdown)
    : state_{assemble(store, options, shared, release, shutdown)} {}

template <class Lock, class Clock, class Release, class Shutdown>
elector<Lock, Clock, Release, Shutdown>::~elector() = default;

/// Takes its arguments. `time` is a clock or a driver.
template <class Lock, class Clock, class Release, class Shutdown>
template <class Time>
std::shared_ptr<detail::election> elector<Lock, Clock, Release, Shutdown>::assemble(Lock& store,
                                                                                    elector_options& options,
                                                                                    Time& time, Release& release,
                                                                                    Shutdown& shutdown) {
  if constexpr (sound) {
    detail::election_setup setup{detail::access::state(driver<Clock>(std::move(time))), std::move(options),
                                 detail::erase_policies(std::move(release), std::move(shutdown))};
    return detail::make_election<Lock, Clock>(store, setup);
  } else {
    return nullptr;  // The class has said what is wrong.
  }
}

template <class Lock, class Clock, class Release, class Shutdown>
outcome elector<Lock, Clock, Release, Shutdown>::join() {
  return state_.join();
}

template <class Lock, class Clock, class Release, class Shutdown>
election_status elector<Lock, Clock, Release, Shutdown>::status() const {
  return state_.status();
}

template <class Lock, class Clock, class Release, class Shutdown>
outcome elector<Lock, Clock, Release, Shutdown>::run_here(std::stop_token stop, detail::work_function work) {
  return state_.run(std::move(stop), std::move(work));
}

template <class Lock, class Clock, class Release, class Shutdown>
void elector<Lock, Clock, Release, Shutdown>::run_behind(std::stop_token stop, detail::work_function work) {
  state_.start(std::move(stop), std::move(work));
}

}  // namespace tenure
