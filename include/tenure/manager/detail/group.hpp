#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <iterator>
#include <list>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/async/callback_scope.hpp>
#include <tenure/detail/term/access.hpp>
#include <tenure/detail/term/work_scope.hpp>
#include <tenure/elector/detail/any_elector.hpp>
#include <tenure/elector/detail/watchdog.hpp>
#include <tenure/manager/detail/manager_context.hpp>
#include <tenure/manager/detail/runnable_traits.hpp>
#include <tenure/manager/health.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// Runnables that start and stop together: a stage, or the leader work of one Lease. This class runs them, each on a
/// worker of its own, in the terms that a `local_group` or an `elected_group` provides.
/// Unless a member says otherwise, its caller holds the manager's mutex.
class group : public std::enable_shared_from_this<group> {
 public:
  enum class state { waiting, open, stopping, ended };

  group(std::shared_ptr<manager_context> context, stage which, std::string name)
      : context_{std::move(context)}, stage_{which}, name_{std::move(name)} {}
  group(const group&) = delete;
  group& operator=(const group&) = delete;
  virtual ~group() = default;

  [[nodiscard]] stage which() const { return stage_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] state current() const { return state_; }
  [[nodiscard]] bool empty() const { return members_.empty(); }
  [[nodiscard]] bool stopped() const { return state_ >= state::stopping; }

  /// From the start of a term until its work, guards included, has ended.
  [[nodiscard]] bool working() const { return term_.has_value(); }

  /// Whether the group stopped by itself, because all of its runnables had returned.
  [[nodiscard]] bool spent() const { return spent_; }

  /// Whether every runnable that was due to start has said that it is ready.
  [[nodiscard]] bool ready() const { return unready_ == 0; }

  /// What its first runnable was placed with, if anything.
  [[nodiscard]] decltype(runnable::steering) own_steering() const {
    return members_.empty() ? decltype(runnable::steering){} : members_.front().what.steering;
  }

  void list_unready(std::vector<std::string>& names) const {
    for (const auto& one : members_) {
      if (!one.ready) names.push_back(one.what.name);
    }
  }

  [[nodiscard]] leadership standing() const {
    auto status = has_election() ? elector()->status() : election_status{};
    if (!has_election() && working()) status.role = stopped() ? role::finishing : role::leader;
    if (state_ == state::ended) status.role = role::ended;
    status.lease = name_;
    status.identity = context_->options.identity;
    if (status.work_fault.empty()) status.work_fault = fault_;
    const bool serving = status.role == role::leader && !stopped() && working() && ready();
    return {std::move(status), serving};
  }

  void add(runnable& what) {
    members_.push_back({std::move(what)});
    if (working()) start_members(std::prev(members_.end()));
  }

  void start() {
    if (state_ != state::waiting) return;
    state_ = state::open;
    try {
      open();
    } catch (...) {
      end();
      throw;
    }
  }

  /// Signals *finish*, and starts nothing more.
  void stop() {
    if (stopped()) return;
    if (context_->steering.given() || !own_steering().expired())
      retry_for_memory([this] { context_->to_unsteer.push_back(this); });
    if (state_ == state::waiting) return end();
    state_ = state::stopping;
    close();
  }

  /// Its turn to stop is yet to come, but what its work begins from now on must fit the grace period.
  void expect_limit(instant deadline) {
    if (working()) access::state(*term_)->end_grace_by(std::min(deadline, limit_));
  }

  /// Work that still runs at `deadline` ends the process.
  void limit(instant deadline) {
    if (!working() || deadline >= limit_) return;
    limit_ = deadline;
    access::state(*term_)->end_grace_by(deadline);
    auto& threads = *context_->threads;
    retry_for_memory([&] {
      if (watchdog_) return;
      auto made = std::make_shared<watchdog>(context_->threads, overrun_notice(context_->options.timings),
                                             context_->on_overrun.weak());
      threads.watchdog_thread().add(made);
      watchdog_ = std::move(made);
    });
    if (!has_election()) access::state(*term_)->set_work_deadline(deadline);
    watchdog_->guard(access::state(*term_), deadline);
    threads.watchdog_thread().wake(*watchdog_);
  }

  /// For leader work, about once a second while a runnable has a fault, and then once with empty text.
  void weigh_fault(const std::string& why) {
    const bool was_failing = !fault_.empty();
    fault_ = counts_against_us(!why.empty()) ? why : std::string{};
    if (was_failing || fault_.empty()) return;
    context_->log->say(event_kind::error, [&] { return "the leader of " + name_ + " is not ready, since " + why; });
  }

  /// Concludes the Lease, if that was put off until now.
  virtual void release() {}

  // Without the mutex.

  [[nodiscard]] bool has_election() const { return elector() != nullptr; }

  /// Only if there is an election.
  [[nodiscard]] virtual election_handle handle() const { return {}; }

  void step_down() const {
    if (!has_election()) return;
    if (!context_->waits) throw std::logic_error{"manager: stepping down needs a shutdown policy that waits"};
    elector()->step_down();
  }

  [[nodiscard]] bool hand_over(const handover_options& how) const {
    return has_election() && elector()->hand_over(how);
  }

  /// With the mutex or without.
  void set_note(const std::string& text) const { has_election() ? elector()->set_note(text) : validate_note(text); }

  /// Destroys the runnables, and whatever else is the user's. The group must have ended.
  void dismiss() {
    for (auto& one : members_) one.what.body.reset();
    if (has_election()) elector()->dismiss();
  }

  void stop_alone() {
    const std::lock_guard lock{context_->mutex};
    stopped_alone_ = true;
    stop();
    if (!has_election()) limit(after(context_->threads->now(), context_->options.grace_period));
    release();
    context_->changed.notify_all();
  }

  void wait() {
    if (callback_scope::inside(this)) {
      throw std::logic_error{"manager: a runnable cannot wait for its own group; use request_stop()"};
    }
    manager_lock lock{context_->mutex};
    ended_.wait(lock, [this] { return state_ == state::ended; });
  }

 protected:
  struct member {
    runnable what;
    std::uint64_t calls = 0;  // So that a signal from an earlier term says nothing.
    bool ready = true;        // Also before it is first due to start.
  };
  using member_iterator = std::list<member>::iterator;

  /// Null under no Lease.
  [[nodiscard]] virtual const any_elector* elector() const { return nullptr; }
  /// Begins a term, or the campaign for one.
  virtual void open() = 0;
  /// Has the present term, if any, finish, and calls `end` when all is over.
  virtual void close() = 0;
  /// Sees to it that the runnables from `first` on are launched.
  virtual void start_members(member_iterator first) = 0;
  /// Whether the fault is to fail readiness by now.
  [[nodiscard]] virtual bool counts_against_us(bool has_fault) = 0;
  /// Whether some runnables still wait for a thread.
  [[nodiscard]] virtual bool has_unlaunched() const { return false; }

  [[nodiscard]] manager_context& context() const { return *context_; }
  [[nodiscard]] callback_owners owners() const { return {this, context_.get()}; }
  [[nodiscard]] bool stopped_alone() const { return stopped_alone_; }
  [[nodiscard]] const term& present_term() const { return *term_; }

  void begin_term(const term& begun) {
    if (stopped() || context_->stop.requested()) return stop();
    term_ = begun;
    start_members(members_.begin());
  }

  /// Gives each runnable from `first` on a thread. False if that cannot be done, and then none of them runs.
  [[nodiscard]] bool launch(member_iterator first) {
    if (first == members_.end()) return true;
    for (auto one = first; one != members_.end(); ++one) {
      ++one->calls;
      set_ready(*one, false);
    }
    try {
      thread_pool::job_list calls;
      for (auto one = first; one != members_.end(); ++one) {
        auto guard = term_->hold(one->what.name);
        if (!guard) return true;  // The term is over, so there is nothing to start.
        calls.push_back(call_of(*one, std::move(guard)));
      }
      if (!context_->threads->workers()->try_start(std::move(calls))) return false;
    } catch (const std::bad_alloc&) {
      return false;
    }
    for (auto one = first; one != members_.end(); ++one) {
      ++running_;
      set_ready(*one, !one->what.signals_ready);
    }
    return true;
  }

  /// The term's work has ended.
  void end_term() {
    term_.reset();
    limit_ = never;
    if (const auto job = std::exchange(watchdog_, nullptr)) {
      job->dismiss();
      context_->threads->watchdog_thread().wake(*job);
    }
    context_->changed.notify_all();
  }

  void end() {
    state_ = state::ended;
    end_term();
    ended_.notify_all();
  }

  /// A callback that runs `action` under the mutex, and does not keep the group alive.
  template <class Action>
  auto guarded(Action action) {
    return [weak = weak_from_this(), action](auto&&... arguments) {
      const auto self = weak.lock();
      if (!self) return;
      const std::lock_guard lock{self->context_->mutex};
      action(arguments...);
    };
  }

 private:
  void set_ready(member& one, bool is_ready) {
    if (std::exchange(one.ready, is_ready) == is_ready) return;
    if (!is_ready) {
      ++unready_;
    } else if (--unready_ == 0) {
      context_->changed.notify_all();
    }
  }

  std::function<void()> call_of(member& one, work_guard guard) {
    ready_signal signal{guarded([this, &one, call = one.calls] {
      if (call == one.calls) set_ready(one, true);
    })};
    fault_signal::listen(signal,
                         guarded([this, &one](const std::string& why) { context_->note_fault(one.what.name, why); }));
    return [self = shared_from_this(), &one, body = one.what.body, during = *term_, signal,
            held = std::make_shared<work_guard>(std::move(guard))]() mutable {
      self->returned(one, during, self->call(std::move(body), during, signal));
      held->reset();
    };
  }

  /// Without the mutex. Gives what the runnable threw.
  std::exception_ptr call(std::shared_ptr<runnable::body_type> body, const term& during,
                          const ready_signal& signal) const {
    try {
      const callback_scope scope{owners()};
      const work_scope working{during};
      (*std::exchange(body, nullptr))(during, signal);
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  /// Without the mutex.
  void returned(member& one, const term& during, const std::exception_ptr& error) {
    const std::lock_guard lock{context_->mutex};
    --running_;
    context_->note_fault(one.what.name, {});
    // An elector knows that its term is to end before the term shows it.
    const bool told_to =
        stopped() || (has_election() && elector()->told_to_end()) || during.finishing() || !during.valid();
    if (error) context_->stop.note_error(one.what.name, error, told_to);
    if (told_to) return;
    if (!error) {
      set_ready(one, true);
      const auto message = [&] { return in_quotes(one.what.name) + " has returned"; };
      context_->log->say(event_kind::info, message, "runnable", one.what.name);
    }
    if (running_ > 0 || stage_ != stage::leader || has_unlaunched()) return;
    spent_ = true;
    stop();
    context_->changed.notify_all();
  }

  const std::shared_ptr<manager_context> context_;
  const stage stage_;
  const std::string name_;
  std::condition_variable ended_;
  std::list<member> members_;
  std::optional<term> term_;
  std::string fault_;  // While it fails readiness.
  instant limit_ = never;
  std::shared_ptr<watchdog> watchdog_;  // For `limit_`.
  std::size_t running_ = 0;
  std::size_t unready_ = 0;
  state state_ = state::waiting;
  bool spent_ = false;
  bool stopped_alone_ = false;
};

}  // namespace tenure::detail
