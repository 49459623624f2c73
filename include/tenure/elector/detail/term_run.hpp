#pragma once

#include <atomic>
#include <concepts>
#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <utility>

#include <tenure/detail/term/work_scope.hpp>
#include <tenure/detail/text/exception.hpp>
#include <tenure/elector/detail/election_parts.hpp>

namespace tenure::detail {

/// Takes one term through the user's code, on workers, and tells the driver by commands how that went:
///
///     the body: note the term, `before_work`, `on_started_leading`, the work function
///     once the body has ended and *finish* has come: `on_stopped_leading`
///     from *finish*: the shutdown policy; once all work and writes have ended: the release policy
class term_run : public std::enable_shared_from_this<term_run> {
 public:
  term_run(std::shared_ptr<election_parts> parts, std::shared_ptr<term_state> state)
      : parts_{std::move(parts)}, state_{std::move(state)} {
    state_->set_preparing(parts_->before_work.given());
    const term handle{state_};
    body_guard_ = handle.hold(parts_->work.given() ? "the work function" : "on_started_leading");
    if (parts_->on_stopped_leading.given()) stop_guard_ = handle.hold("the work until on_stopped_leading");
  }

  [[nodiscard]] const std::shared_ptr<term_state>& state() const noexcept { return state_; }

  /// On the driver's thread. If the body can get no thread, the election stands back.
  void start() {
    wanted_ = parts_->progress.begin_term(weak_from_this(), state_);
    if (!wanted_) return;
    body_launched_ = launch([self = shared_from_this()] { self->run_body(); });
    if (!body_launched_) stand_back();
  }

  /// On the driver's thread. A body that is still waiting for a thread after a whole retry period is given up.
  void note_renewal() {
    if (!body_taken_.load() && ++renewals_before_body_ > 1 && !finished_ && withdraw_body()) stand_back();
  }

  /// On the driver's thread. Signals *finish*, after which `ended_holding` or `ended_releasing` follows, if the
  /// shutdown policy waits. Later calls do nothing. It needs no memory.
  void finish() {
    if (std::exchange(finished_, true)) return;
    state_->signal_finish();
    if (body_withdrawn_ || withdraw_body()) return end_without_workers();
    if (!body_launched_) end_body();
    body_ended_first_ = --before_stop_ == 0;
    tells_of_loss_ = parts_->settings.waits_for_work && parts_->on_lost && state_->lost();
    if (!body_ended_first_ && !tells_of_loss_ && !parts_->wind_down.given()) return await_drain();
    self_ = shared_from_this();
    parts_->threads->workers()->post_all(std::move(after_finish_));
  }

  /// For a destructor that cannot wait for the body: calls `on_stopped_leading` now, unless that has been done.
  void stop_work_early() {
    state_->finish();
    stop_work();
  }

  /// Returns once `on_stopped_leading` has, or when it is known not to be needed.
  void await_stop() {
    std::unique_lock lock{mutex_};
    stopped_.wait(lock, [this] { return stage_ == stage::stopped; });
  }

  /// Whether the caller is this term's shutdown or release policy.
  [[nodiscard]] bool policy_runs_here() const { return callback_scope::inside(this); }

 private:
  enum class stage { waiting, started, stopping, stopped };

  bool launch(std::function<void()> body) {
    if (parts_->work_on_caller) {
      parts_->progress.hand_to_caller(std::move(body));
      return true;
    }
    auto one = thread_pool::prepare(std::move(body));
    if (!parts_->start_is_brief) return parts_->threads->workers()->try_start(std::move(one));
    parts_->threads->workers()->post_all(std::move(one));
    return true;
  }

  void stand_back() {
    constexpr auto why = "no thread can be had for the work";
    if (!parts_->settings.waits_for_work) parts_->progress.note_error(std::make_exception_ptr(std::runtime_error{why}));
    parts_->stand_back(why);
  }

  /// Takes back a body that has not begun, if the workers have no thread for it.
  bool withdraw_body() {
    if (!parts_->start_is_brief || !body_launched_ || body_taken_.load() || parts_->threads->workers()->retry())
      return false;
    body_withdrawn_ = !body_taken_.exchange(true);
    return body_withdrawn_;
  }

  /// Nobody was given the term, so there is nothing to wait for. A user's release policy cannot be asked.
  void end_without_workers() {
    stop_work();
    body_guard_.reset();
    if (!parts_->settings.waits_for_work) return;
    const bool release = parts_->settings.releases && !parts_->conclude.given() && state_->valid();
    parts_->progress.end_term();
    parts_->commands.send(release ? command_box::ended_releasing : command_box::ended_holding);
  }

  [[nodiscard]] bool may_work() const {
    return !parts_->commands.stop_requested() && !state_->finishing() && state_->valid();
  }

  void run_body() {
    if (body_taken_.exchange(true)) return;
    note_in_journal();
    if (may_work() && prepare() && may_work() && advance(stage::waiting, stage::started)) {
      state_->set_preparing(false);
      attempt([this] {
        const term handle{state_};
        if (const auto on_started = parts_->on_started_leading.borrow()) (*on_started)(handle);
        const auto work = parts_->work.borrow();
        if (!work || !may_work()) return;
        (*work)(handle);
        if (parts_->commands.stop_requested()) return parts_->commands.send(command_box::stop);
        // Otherwise the driver is about to hear of the loss, and the work has returned because of that.
        if (state_->valid()) parts_->commands.send(command_box::work_done);
      });
    }
    end_body();
  }

  /// False if `before_work` threw.
  bool prepare() {
    return attempt([this] {
      if (const auto before_work = parts_->before_work.borrow()) (*before_work)(term{state_});
    });
  }

  void end_body() {
    if (--before_stop_ == 0) stop_work();
    body_guard_.reset();
  }

  void note_in_journal() {
    const auto& journal = parts_->journal;
    if (!journal) return;
    state_->writes().journal = journal;
    try {
      journal->note(state_->lease(), state_->id());
      parts_->threads->workers()->post([journal] { journal->sync(); });
    } catch (const std::exception&) {
      parts_->reports->warn("a successor will not be able to resume this term: ", std::current_exception());
    }
  }

  bool advance(stage from, stage to) {
    const std::lock_guard lock{mutex_};
    if (stage_ != from) return false;
    stage_ = to;
    stopped_.notify_all();
    return true;
  }

  /// Of all callers, one goes through.
  void stop_work() {
    if (!advance(stage::waiting, stage::stopping)) {
      if (!advance(stage::started, stage::stopping)) return;
      state_->await_tokens();
      attempt([this] {
        if (const auto on_stopped = parts_->on_stopped_leading.borrow()) (*on_stopped)();
      });
    }
    advance(stage::stopping, stage::stopped);
    stop_guard_.reset();
  }

  /// False if `work` threw.
  template <std::invocable Work>
  bool attempt(const Work& work) {
    try {
      const callback_scope scope{parts_->owners};
      const work_scope working{term{state_}};
      work();
      return true;
    } catch (...) {
      report_failure(std::current_exception());
      return false;
    }
  }

  void report_failure(const std::exception_ptr& error) {
    auto& commands = parts_->commands;
    const bool excused = commands.told_to_end();
    retry_for_memory([&] {
      parts_->reports->report({.kind = event_kind::work_failed,
                               .message = describe(error) + (excused ? " (after a requested stop, so no failure)" : ""),
                               .token = state_->token()});
    });
    parts_->progress.note_error(error);
    if (!excused) {
      commands.send(command_box::work_failed);
    } else if (commands.stop_requested()) {
      commands.send(command_box::stop);  // The token's own command may not have come yet.
    }
  }

  /// A policy is the user's code, and may block or throw.
  template <std::invocable Call>
  void consult_policy(const Call& call) {
    try {
      const callback_scope for_election{parts_->owners};
      const callback_scope for_term{{this}};
      call();
    } catch (...) {
      policy_threw_ = true;
      parts_->reports->warn("the lease is left to expire, since a policy threw: ", std::current_exception());
    }
  }

  void wind_down() {
    state_->await_tokens();
    if (body_ended_first_) stop_work();
    if (tells_of_loss_) parts_->on_lost();
    const auto policy = wanted_ ? parts_->wind_down.borrow() : nullptr;
    if (policy) consult_policy([&] { proof_ = (*policy)(running_work{state_}); });
    await_drain();
  }

  /// Whatever the shutdown policy did, nothing is concluded before the work has ended.
  void await_drain() {
    if (!parts_->settings.waits_for_work) return;
    self_ = shared_from_this();
    state_->when_drained(std::move(after_drain_));
  }

  void drained() {
    state_->await_tokens();
    state_->writes().close_and_wait();
    std::function<void()> next;
    retry_for_memory([&] { next = [self = shared_from_this()] { self->conclude(); }; });
    if (parts_->on_drained) parts_->on_drained(next);
    if (next) next();
  }

  void conclude() {
    // With heartbeats a term can be lost while most of its lease is left.
    const bool may_hold_lease = state_->valid() || parts_->has_heartbeats();
    const bool release = parts_->settings.releases && !policy_threw_ && may_hold_lease && release_policy_agrees();
    parts_->progress.end_term();
    parts_->commands.send(release ? command_box::ended_releasing : command_box::ended_holding);
  }

  bool release_policy_agrees() {
    const auto policy = wanted_ ? parts_->conclude.borrow() : nullptr;
    if (!policy) return true;
    held_lease lease{*state_};
    consult_policy([&] { (*policy)(lease, proof_ ? std::move(*proof_) : running_work{state_}.wait()); });
    return lease.releasing() && !policy_threw_;
  }

  const std::shared_ptr<election_parts> parts_;
  const std::shared_ptr<term_state> state_;
  work_guard body_guard_;
  work_guard stop_guard_;                // Until `on_stopped_leading` has returned.
  std::atomic<int> before_stop_{2};      // The body's end, and *finish*.
  std::atomic<bool> body_taken_{false};  // By a worker, or back by the driver.

  // Written by the driver.
  bool wanted_ = false;
  bool body_launched_ = false;
  bool body_withdrawn_ = false;
  unsigned renewals_before_body_ = 0;
  bool finished_ = false;
  bool body_ended_first_ = false;  // Before *finish*.
  bool tells_of_loss_ = false;

  // Made beforehand, so that a term can end without memory. `self_` keeps this object for the one that is posted.
  std::shared_ptr<term_run> self_;
  thread_pool::job_list after_finish_ = thread_pool::prepare([this] { std::exchange(self_, nullptr)->wind_down(); });
  thread_pool::job_list after_drain_ = thread_pool::prepare([this] { std::exchange(self_, nullptr)->drained(); });

  // For the policies, which run one after the other.
  std::optional<work_ended> proof_;
  bool policy_threw_ = false;

  std::mutex mutex_;  // Guards `stage_`.
  std::condition_variable stopped_;
  stage stage_ = stage::waiting;
};

}  // namespace tenure::detail
