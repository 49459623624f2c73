#pragma once

#include <algorithm>
#include <exception>
#include <map>
#include <memory>
#include <stdexcept>
#include <utility>

#include <tenure/manager/detail/group_registry.hpp>

namespace tenure::detail {

/// Starts a manager's stages in order, and then each election as its leader work is added, until the stop.
/// It runs on the manager's own thread, which holds the manager's mutex except while it waits or steers.
class start_sequence {
 public:
  start_sequence(manager_context& context, group_registry& groups) : context_{context}, groups_{groups} {}

  /// Returns when the manager is to stop. May throw what the user's steering throws.
  void run(manager_lock& lock) {
    for (const stage which : {stage::probes, stage::webhooks, stage::caches, stage::tasks}) start_stage(lock, which);
    while (!stopping()) {
      if (!context_.to_unsteer.empty()) {
        unsteer_stopped(lock);
      } else if (!groups_.any_startable()) {
        ready_by_ = never;
        came_up_ = true;
        context_.changed.wait(lock);
      } else if (!groups_.stages_ready()) {
        await_late_runnables(lock);
      } else {
        ready_by_ = never;
        start_elections(lock);
      }
    }
  }

  /// Without the mutex, since it runs the user's destructors.
  void end_steering() { steered_.clear(); }

  /// Whether everything was once started and ready. For any thread that holds the mutex.
  [[nodiscard]] bool came_up() const { return came_up_; }

 private:
  [[nodiscard]] bool stopping() const { return context_.stop.requested(); }
  [[nodiscard]] instant ready_deadline() const {
    return after(context_.threads->now(), context_.options.ready_timeout);
  }

  void start_stage(manager_lock& lock, stage which) {
    if (stopping()) return;
    const auto members = groups_.of(which).front();
    const instant deadline = ready_deadline();
    members->start();
    context_.wait_until(lock, deadline, [this] { return stopping() || groups_.stages_ready(); });
    if (!groups_.stages_ready()) return fail_unready();
    if (stopping() || members->stopped() || members->empty()) return;
    context_.log->say(event_kind::info, [&] { return "started " + members->name(); });
  }

  /// A new election waits for whatever was added late, just as the first ones waited for the stages.
  void await_late_runnables(manager_lock& lock) {
    ready_by_ = std::min(ready_by_, ready_deadline());
    if (context_.threads->now() >= ready_by_) return fail_unready();
    context_.wait_until(lock, ready_by_, [this] {
      return stopping() || groups_.stages_ready() || !groups_.any_startable() || !context_.to_unsteer.empty();
    });
  }

  void fail_unready() {
    if (stopping()) return;
    const std::runtime_error late{"not ready within " + format_duration(context_.options.ready_timeout)};
    for (const auto& name : groups_.unready()) context_.stop.note_error(name, std::make_exception_ptr(late), false);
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
    if (const auto managers = context_.steering.borrow()) {
      steered_[&one] = (*managers)(one.handle());
    } else if (const auto own = placed.lock()) {
      steered_[&one] = (*own)(one.handle());
    }
    lock.lock();
  }

  void unsteer_stopped(manager_lock& lock) {
    const auto stopped = std::exchange(context_.to_unsteer, {});
    lock.unlock();
    for (const group* one : stopped) steered_.erase(one);
    lock.lock();
  }

  manager_context& context_;
  group_registry& groups_;
  std::map<const group*, std::shared_ptr<void>> steered_;
  instant ready_by_ = never;
  bool came_up_ = false;
};

}  // namespace tenure::detail
