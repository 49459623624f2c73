#pragma once

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <system_error>
#include <utility>

#include <tenure/detail/async/retry.hpp>
#include <tenure/manager/detail/group_registry.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// Starts and stops a manager's groups on a thread of its own, which holds the manager's mutex except while it waits or
/// steers. The public members are for users' threads, which call them without that mutex.
class supervisor : public std::enable_shared_from_this<supervisor> {
 public:
  explicit supervisor(manager_setup& setup) : context_{std::make_shared<manager_context>(setup)} {
    context_->stop.on_stop([this] { halt(); });  // Called at the latest by `dismiss`.
  }

  [[nodiscard]] const manager_options& options() const { return context_->options; }
  [[nodiscard]] group_registry& groups() { return groups_; }

  void start(const std::stop_token& stop) {
    {
      const std::lock_guard lock{context_->mutex};
      if (std::exchange(context_->started, true)) throw std::logic_error{"manager: started twice; make a new one"};
      context_->stop.follow(stop);
    }
    try {
      retry_briefly([&] { start_threads(stop); });
    } catch (const std::exception&) {
      manager_lock lock{context_->mutex};
      context_->stop.note_error({}, std::current_exception(), false);
      wind_down(lock);  // Nothing has started, so this waits for nothing.
      lock.unlock();
      context_->log->flush();
    }
  }

  void request_stop() {
    const std::lock_guard lock{context_->mutex};
    context_->stop.request();
  }

  manager_outcome join() {
    manager_lock lock{context_->mutex};
    if (!context_->started) throw std::logic_error{"manager: join() before start()"};
    if (callback_scope::inside(context_.get())) {
      throw std::logic_error{"manager: join() from its own runnable; use request_stop()"};
    }
    ended_changed_.wait(lock, [this] { return ended_; });
    auto result = context_->stop.result();
    lock.unlock();
    context_->log->flush();
    return result;
  }

  /// The manager is being destroyed. Afterwards no callback runs or exists, but for the caller's own. Neither does a
  /// runnable, unless the stop has to wait for the caller.
  void dismiss() {
    request_stop();
    if (!callback_scope::inside(context_.get())) dismiss_groups();
    context_->make_election.revoke();
    context_->make_lock.revoke();
    context_->steering.revoke();
    context_->on_overrun.revoke();
    context_->before_work.revoke();
    context_->ready_to_lead.revoke();
    context_->log->close();
  }

  [[nodiscard]] tenure::health health() const {
    const std::lock_guard lock{context_->mutex};
    std::string waiting;
    for (const auto& name : groups_.unready()) waiting += (waiting.empty() ? "waiting for " : ", ") + in_quotes(name);
    if (waiting.empty() && !came_up_) waiting = "starting";
    return assess(groups_.standings(), waiting, stopping());
  }

 private:
  /// All that a stop will need is taken now, and kept to the end.
  void start_threads(const std::stop_token& stop) {
    auto kept = context_->threads->keep_running();
    const bool started = context_->threads->workers()->try_start(
        {[self = shared_from_this(), stop, kept = std::move(kept)] { self->supervise(stop); }});
    if (!started) throw std::system_error{EAGAIN, std::generic_category(), "tenure cannot start a thread"};
  }

  void supervise(const std::stop_token& stop) {
    const callback_scope scope{{context_.get()}};
    const std::stop_callback on_stop{stop, [this] { request_stop(); }};
    manager_lock lock{context_->mutex};
    try {
      run_until_stop(lock);
    } catch (...) {
      if (!lock) lock.lock();
      context_->stop.note_error({}, std::current_exception(), false);
    }
    wind_down(lock);
  }

  void wind_down(manager_lock& lock) {
    context_->stop.request();
    lock.unlock();
    steered_.clear();  // This runs the user's destructors.
    lock.lock();
    follow_plan(lock);
    const int code = context_->stop.result().exit_code();
    const auto farewell = [code] { return "the manager ended with code " + std::to_string(code); };
    context_->log->say(event_kind::ended, farewell, "exit_code", code);
    ended_ = true;
    ended_changed_.notify_all();
  }

  void dismiss_groups() {
    manager_lock lock{context_->mutex};
    ended_changed_.wait(lock, [this] { return ended_ || !context_->started; });
    lock.unlock();
    // Every group has ended, and none can be added, so nothing else touches what follows.
    for (const auto& one : groups_.all()) one->dismiss();
    groups_.close_layouts();
  }

  // The start.

  /// Starts the stages in order, and then each election as its leader work is added. Returns when the manager is to
  /// stop. May throw what the user's steering throws.
  void run_until_stop(manager_lock& lock) {
    for (const stage which : {stage::probes, stage::webhooks, stage::caches, stage::tasks}) start_stage(lock, which);
    while (!stopping()) {
      if (!context_->to_unsteer.empty()) {
        unsteer_stopped(lock);
      } else if (!groups_.any_startable()) {
        ready_by_ = never;
        came_up_ = true;
        context_->changed.wait(lock);
      } else if (!groups_.stages_ready()) {
        await_late_runnables(lock);
      } else {
        ready_by_ = never;
        start_elections(lock);
      }
    }
  }

  [[nodiscard]] bool stopping() const { return context_->stop.requested(); }
  [[nodiscard]] instant ready_deadline() const {
    return after(context_->threads->now(), context_->options.ready_timeout);
  }

  void start_stage(manager_lock& lock, stage which) {
    if (stopping()) return;
    const auto members = groups_.of(which).front();
    const instant deadline = ready_deadline();
    members->start();
    context_->wait_until(lock, deadline, [this] { return stopping() || groups_.stages_ready(); });
    if (!groups_.stages_ready()) return fail_unready();
    if (stopping() || members->stopped() || members->empty()) return;
    context_->log->say(event_kind::info, [&] { return "started " + members->name(); });
  }

  /// A new election waits for whatever was added late, just as the first ones waited for the stages.
  void await_late_runnables(manager_lock& lock) {
    ready_by_ = std::min(ready_by_, ready_deadline());
    if (context_->threads->now() >= ready_by_) return fail_unready();
    context_->wait_until(lock, ready_by_, [this] {
      return stopping() || groups_.stages_ready() || !groups_.any_startable() || !context_->to_unsteer.empty();
    });
  }

  void fail_unready() {
    if (stopping()) return;
    const std::runtime_error late{"not ready within " + format_duration(context_->options.ready_timeout)};
    for (const auto& name : groups_.unready()) context_->stop.note_error(name, std::make_exception_ptr(late), false);
  }

  void start_elections(manager_lock& lock) {
    const auto fresh = groups_.take_startable();
    for (const auto& one : fresh) {
      if (one->has_election()) steer(lock, *one);
    }
    if (stopping()) return;
    for (const auto& one : fresh) one->start();
  }

  void steer(manager_lock& lock, const group& one) {
    const auto placed = one.own_steering();
    lock.unlock();
    if (const auto managers = context_->steering.borrow()) {
      steered_[&one] = (*managers)(one.handle());
    } else if (const auto own = placed.lock()) {
      steered_[&one] = (*own)(one.handle());
    }
    lock.lock();
  }

  void unsteer_stopped(manager_lock& lock) {
    const auto stopped = std::exchange(context_->to_unsteer, {});
    lock.unlock();
    for (const group* one : stopped) steered_.erase(one);
    lock.lock();
  }

  // The stop, which takes time that is linear in the number of groups.

  [[nodiscard]] bool leader_stops_first() const { return context_->plan.front() == stage::leader; }

  /// At the moment of the stop, on whichever thread causes it: nothing more starts, and standbys withdraw.
  void halt() const {
    const instant deadline = after(*context_->stop.began_at(), context_->options.grace_period);
    for (const auto& one : groups_.all()) {
      one->expect_limit(deadline);
      if (!one->working() || (leader_stops_first() && one->which() == stage::leader)) one->stop();
    }
    context_->changed.notify_all();
  }

  /// Returns when every group has ended. A replica that was never ready has no traffic to wait out.
  void follow_plan(manager_lock& lock) const {
    const instant began = *context_->stop.began_at();
    const instant servers_stop_at = came_up_ ? after(began, context_->options.shutdown_delay) : long_ago;
    instant deadline = after(began, context_->options.grace_period);
    for (const auto& step : context_->plan) {
      if (step) {
        if (*step != stage::leader) context_->wait_until(lock, servers_stop_at, [] { return false; });
        stop_stage(lock, *step, deadline);
      } else {
        // The releases' time is not charged to the stages that come after them.
        const instant before = context_->threads->now();
        release(lock);
        deadline = after(deadline, context_->threads->now() - before);
      }
    }
  }

  void stop_stage(manager_lock& lock, stage which, instant deadline) const {
    const auto groups = groups_.of(which);
    for (const auto& one : groups) {
      // An elector counts the grace period from its own stop, which is too late if others went first.
      if (!one->has_election() || !leader_stops_first()) one->limit(deadline);
      one->stop();
    }
    for (const auto& one : groups) context_->changed.wait(lock, [&] { return !one->working(); });
    if (which != stage::leader || groups.empty()) return;
    context_->log->say(event_kind::info, [] { return "no leader work runs"; });
  }

  void release(manager_lock& lock) const {
    const auto groups = groups_.of(stage::leader);
    context_->may_release = true;
    for (const auto& one : groups) one->release();
    for (const auto& one : groups) context_->changed.wait(lock, [&] { return one->current() == group::state::ended; });
    if (context_->stop.result().unreleased.empty()) return;
    context_->log->say(event_kind::warning, [this] { return unreleased_text(); });
  }

  [[nodiscard]] std::string unreleased_text() const {
    const auto& leases = context_->stop.result().unreleased;
    const std::size_t named = std::min<std::size_t>(leases.size(), 5);
    std::string text = leases.size() == 1 ? "1 Lease was" : std::to_string(leases.size()) + " Leases were";
    text += " not released, so the next leader must wait for expiry: ";
    for (std::size_t i = 0; i < named; ++i) text += (i == 0 ? "" : ", ") + in_quotes(leases[i]);
    return named == leases.size() ? text : text + " and " + std::to_string(leases.size() - named) + " more";
  }

  const std::shared_ptr<manager_context> context_;
  group_registry groups_{context_};
  std::map<const group*, std::shared_ptr<void>> steered_;  // Only for the manager's thread, as is the next.
  instant ready_by_ = never;

  // Guarded by the manager's mutex.
  std::condition_variable ended_changed_;
  bool came_up_ = false;  // Everything was once started and ready.
  bool ended_ = false;
};

}  // namespace tenure::detail
