#pragma once

// For probes and metrics, add <tenure/manager/probe_server.hpp>; for flags, <tenure/manager/settings.hpp>.

#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/detail/os/home_process.hpp>
#include <tenure/elector.hpp>
#include <tenure/manager/detail/manager_setup.hpp>
#include <tenure/manager/detail/runnable_traits.hpp>
#include <tenure/manager/health.hpp>
#include <tenure/manager/options.hpp>
#include <tenure/manager/runnable.hpp>
#include <tenure/manager/stop_plan.hpp>

namespace tenure {
namespace detail {

class group;
class supervisor;

/// A `manager`, whatever its policies, so that all but its constructor is compiled once. `manager` documents the
/// members. Thread-safe.
class any_manager {
 public:
  /// Throws `settings_error`.
  explicit any_manager(manager_setup setup);
  any_manager(const any_manager&) = delete;
  any_manager& operator=(const any_manager&) = delete;
  ~any_manager();

  std::shared_ptr<group> add(runnable what) const;
  manager_outcome run(const std::stop_token& stop) const;
  void start(const std::stop_token& stop) const;
  void request_stop() const;
  void set_note(std::string text) const;
  manager_outcome join() const;
  [[nodiscard]] tenure::health health() const;

  /// Without the callbacks.
  [[nodiscard]] const manager_options& options() const noexcept;

 private:
  /// A call keeps a copy, since a runnable may destroy the manager.
  [[nodiscard]] std::shared_ptr<supervisor> kept() const noexcept { return supervisor_; }

  std::shared_ptr<supervisor> supervisor_;
  home_process home_;
};

}  // namespace detail

/// The runnables of one stage, or the leader work of one Lease. `manager::add` gives it.
/// A cheap, thread-safe handle that stays safe to use after its manager. An empty one does nothing.
class runnable_group {
 public:
  runnable_group() = default;

  /// The manager makes these.
  explicit runnable_group(std::shared_ptr<detail::group> state) noexcept : state_{std::move(state)} {}

  /// False if it is empty.
  explicit operator bool() const noexcept { return state_ != nullptr; }

  /// Stops this group for good, within the grace period, and concludes its Lease. The rest of the manager goes on.
  /// What had not started never will. It waits for no runnable.
  void request_stop() const;

  /// `request_stop`, and every caller returns only when the group has ended. From one of the group's own runnables
  /// it requests the stop, and throws `std::logic_error`.
  void stop_and_wait() const;

  /// As `elector::step_down`, if the group has an election. Its runnables are called again in its next term.
  void step_down() const;

  /// As `elector::hand_over`. False too if the group has no election.
  bool hand_over(const handover_options& how = {}) const;

  /// As `elector::set_note`, for this group's Lease alone, until `manager::set_note` replaces it.
  void set_note(const std::string& text) const;

  friend bool operator==(const runnable_group&, const runnable_group&) = default;

 private:
  std::shared_ptr<detail::group> state_;
};

/// Starts an operator's runnables in stages, runs an election for each Lease that they need, and stops them in the
/// order of `Plan`. It is started once, by `run` or `start`, and runs until a stop, a runnable's error or a loss.
///
/// `Locks` makes the locks, as `kubernetes::cluster` does. Its members must be thread-safe:
///
///     Lock lease(const std::string& namespace_name, const std::string& name) const;
///     std::string default_namespace() const;  // optional
///
/// Every member is thread-safe. In a forked child, `request_stop` and the destructor do nothing, and no other member
/// may be called.
template <class Locks, class Clock = boot_clock, class Release = release_on_cancel, class Shutdown = stop_and_wait,
          class Plan = default_stop_plan>
class manager {
  static_assert(sizeof(detail::manager_check<Locks, Clock, Release, Shutdown, Plan>) > 0);

 public:
  /// Sends nothing and starts no thread. Throws `settings_error`.
  explicit manager(Locks source, manager_options options = {}, Clock time = {}, Release release = {},
                   Shutdown shutdown = {}, Plan /*plan*/ = {})
      : state_{assemble(source, options, time, release, shutdown)} {}

  manager(const manager&) = delete;
  manager& operator=(const manager&) = delete;

  /// Requests a stop, waits for it, and destroys the runnables. From one of those, it only requests the stop.
  /// Afterwards no callback runs or exists, but for the caller's own.
  ~manager() = default;

  /// Adds a runnable, before or after the start, and gives the group that it joined. That is empty, and the runnable
  /// never runs, if the manager or the group has been stopped. Throws `settings_error`, and then adds nothing.
  ///
  /// A runnable is a callable, or an object with a member `run`, as `void(term)` or `void(term, ready_signal)`; or a
  /// pointer or `std::ref` to one. It gets a library thread, returns after *finish*, and fails by throwing. Leader
  /// work is called once in each term. Other work gets a term that is never lost. `add` also asks an object for:
  ///
  ///     bool need_leader_election() const;         // optional; false makes it a task for every replica
  ///     lease_spec leader_election_lease() const;  // optional; a Lease of its own
  ///
  /// An object that chooses its own stage, or is several runnables, has this instead, and calls `add` for each:
  ///
  ///     runnable_group add_to(manager&, std::string name, placement, const manager_options&);
  template <class Runnable>
  runnable_group add(std::string name, Runnable what, placement where = {}) {
    if constexpr (requires { detail::object_in(what).add_to(*this, name, where, state_.options()); }) {
      detail::check_not_null(name, what);
      return detail::object_in(what).add_to(*this, name, where, state_.options());
    } else {
      return runnable_group{state_.add(detail::make_runnable(std::move(name), std::move(what), std::move(where)))};
    }
  }

  /// `start`, then `join`.
  manager_outcome run(const std::stop_token& stop) { return state_.run(stop); }

  /// Runs in the background, until `stop` or `request_stop`. If its own threads cannot be had within a second, it
  /// ends as `work_failed`, with the cause.
  void start(const std::stop_token& stop = {}) { state_.start(stop); }

  /// Asks the manager to stop, and waits for no runnable and no lock. Readiness fails at once, and nothing starts
  /// afterwards.
  void request_stop() { state_.request_stop(); }

  /// As `elector::set_note`, for each Lease, also those that are added later.
  void set_note(std::string text) { state_.set_note(std::move(text)); }

  /// Blocks until every stage has ended, and gives queued log lines up to two seconds more.
  /// Throws `std::logic_error` before `start`, and from the manager's own runnables.
  manager_outcome join() { return state_.join(); }

  /// For probes and metrics. It waits for no runnable and no lock.
  [[nodiscard]] tenure::health health() const { return state_.health(); }

  /// The holder's name in every Lease.
  [[nodiscard]] const std::string& identity() const noexcept { return state_.options().identity; }

 private:
  /// Takes its arguments.
  static detail::manager_setup assemble(Locks& source, manager_options& options, Clock& time, Release& release,
                                        Shutdown& shutdown) {
    if constexpr (detail::sound_manager_policies<Locks, Clock, Release, Shutdown, Plan>) {
      if constexpr (requires { source.default_namespace(); }) {
        if (options.namespace_name.empty()) options.namespace_name = source.default_namespace();
      }
      const auto locks = std::make_shared<const Locks>(std::move(source));
      auto make_election = [locks, release = std::move(release), shutdown = std::move(shutdown)](
                               const detail::lease_id& id, any_lock* wrapped, detail::election_setup& setup) {
        setup.policies = detail::erase_policies(release, shutdown);
        if (wrapped != nullptr) return detail::make_election<any_lock, Clock>(*wrapped, setup);
        auto store = locks->lease(id.namespace_name, id.name);
        return detail::make_election<decltype(store), Clock>(store, setup);
      };
      auto make_lock = [locks](const detail::lease_id& id) {
        return any_lock{locks->lease(id.namespace_name, id.name)};
      };
      const auto read_clock = [time] { return detail::moment{time.now(), time.wall_now()}; };
      const auto& steps = detail::plan_traits<Plan>::steps;
      return {detail::make_runtime(time),  std::move(options), std::move(make_election),
              std::move(make_lock),        read_clock,         Shutdown::waits,
              {steps.begin(), steps.end()}};
    } else {
      return {};  // The class has said what is wrong.
    }
  }

  detail::any_manager state_;
};

}  // namespace tenure

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/manager/detail/manager.ipp>
#endif
