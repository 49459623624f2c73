#pragma once

#include <cerrno>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <system_error>
#include <utility>

#include <tenure/detail/async/retry.hpp>
#include <tenure/manager/detail/start_sequence.hpp>
#include <tenure/manager/detail/stop_sequence.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// Takes a manager through its life on a thread of its own: the start sequence, and then the stop sequence.
/// Its public members are for users' threads, and take the manager's mutex.
class supervisor : public std::enable_shared_from_this<supervisor> {
 public:
  explicit supervisor(manager_setup& setup)
      : context_{std::make_shared<manager_context>(setup)}, stopping_{*context_, groups_, std::move(setup.plan)} {
    context_->stop.on_stop([this] { stopping_.halt(); });  // Called at the latest by `dismiss`.
  }

  [[nodiscard]] const manager_options& options() const { return context_->options; }

  std::shared_ptr<group> add(runnable what) { return groups_.add(std::move(what)); }

  void start(const std::stop_token& stop) {
    {
      const std::lock_guard lock{context_->mutex};
      if (std::exchange(started_, true)) throw std::logic_error{"manager: started twice; make a new one"};
      groups_.note_start();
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

  void set_note(std::string text) {
    const std::lock_guard lock{context_->mutex};
    groups_.set_note(std::move(text));
  }

  manager_outcome join() {
    manager_lock lock{context_->mutex};
    if (!started_) throw std::logic_error{"manager: join() before start()"};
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
    if (waiting.empty() && !starting_.came_up()) waiting = "starting";
    return assess(groups_.standings(), waiting, context_->stop.requested());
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
      starting_.run(lock);
    } catch (...) {
      if (!lock) lock.lock();
      context_->stop.note_error({}, std::current_exception(), false);
    }
    wind_down(lock);
  }

  void wind_down(manager_lock& lock) {
    context_->stop.request();
    lock.unlock();
    starting_.end_steering();
    lock.lock();
    stopping_.run(lock, starting_.came_up());
    const int code = context_->stop.result().exit_code();
    const auto farewell = [code] { return "the manager ended with code " + std::to_string(code); };
    context_->log->say(event_kind::ended, farewell, "exit_code", code);
    ended_ = true;
    ended_changed_.notify_all();
  }

  void dismiss_groups() {
    manager_lock lock{context_->mutex};
    ended_changed_.wait(lock, [this] { return ended_ || !started_; });
    lock.unlock();
    // Every group has ended, and none can be added, so nothing else touches what follows.
    for (const auto& one : groups_.all()) one->dismiss();
    groups_.close_layouts();
  }

  const std::shared_ptr<manager_context> context_;
  group_registry groups_{context_};
  start_sequence starting_{*context_, groups_};
  const stop_sequence stopping_;

  // Guarded by the manager's mutex.
  std::condition_variable ended_changed_;
  bool started_ = false;
  bool ended_ = false;
};

}  // namespace tenure::detail
