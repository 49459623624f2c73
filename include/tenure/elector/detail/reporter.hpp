#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/detail/async/retry.hpp>
#include <tenure/detail/async/revocable.hpp>
#include <tenure/detail/async/strand.hpp>
#include <tenure/detail/log/event_log.hpp>
#include <tenure/detail/text/exception.hpp>
#include <tenure/elector/options.hpp>

namespace tenure::detail {

/// Turns one elector's events into entries of its log and into its notifications, such as `on_new_leader` and
/// `on_ended`. Those run on a worker, in order, and they and the log do not wait for each other.
/// Thread-safe. A report that finds no memory throws `std::bad_alloc` and queues nothing, so it can be made again.
class reporter : public std::enable_shared_from_this<reporter> {
 public:
  /// Given `shared_log`, which its owner closes, the events go there and not to `options.on_event`.
  reporter(std::string lease, elector_options options, const std::shared_ptr<thread_pool>& pool,
           const std::shared_ptr<event_log>& shared_log = nullptr)
      : lease_{std::move(lease)},
        identity_{std::move(options.identity)},
        owns_log_{shared_log == nullptr},
        log_{owns_log_ ? std::make_shared<event_log>(std::move(options.on_event), pool) : shared_log},
        notifications_{std::make_shared<strand>(pool)},
        on_new_leader_{std::move(options.on_new_leader)},
        on_new_note_{std::move(options.on_new_note)},
        ready_to_lead_{std::move(options.ready_to_lead)},
        on_error_{std::move(options.on_error)},
        on_ended_{std::move(options.on_ended)} {}

  [[nodiscard]] const std::string& lease() const { return lease_; }

  void report(const event& happened) {
    auto entry = log_entry(happened);
    if (happened.kind == event_kind::new_leader) notify(on_new_leader_, happened.leader);
    if (happened.error) notify(on_error_, *happened.error);
    log_->enqueue(std::move(entry));
  }

  void report_note(const std::string& note) { notify(on_new_note_, note); }

  /// Passes the user's `ready_to_lead` to `answer`, on a worker, or at once if there is none.
  void ask_if_ready(std::function<void(bool)> answer) {
    if (!ready_to_lead_.given()) return answer(true);
    notifications_->enqueue(notifications_->prepare([self = shared_from_this(), tell = std::move(answer)] {
      bool is_ready = false;
      try {
        if (const auto call = self->ready_to_lead_.borrow()) is_ready = (*call)();
      } catch (...) {
        self->warn("ready_to_lead threw: ", std::current_exception());
      }
      tell(is_ready);
    }));
  }

  /// The message is `text`, followed by what `error` says, if there is one.
  /// Unlike the others it sleeps while there is no memory, so it is not for the driver.
  void warn(std::string_view text, const std::exception_ptr& error = nullptr) {
    retry_for_memory(
        [&] { report({.kind = event_kind::warning, .message = std::string{text} + (error ? describe(error) : "")}); });
  }

  void report_end(const outcome& result) {
    auto entry = log_entry({.kind = event_kind::ended,
                            .message = "ended with code " + std::to_string(result.exit_code()),
                            .fields = {{"exit_code", result.exit_code()}}});
    notify(on_ended_, result);
    log_->enqueue(std::move(entry));
  }

  /// Whether the caller is a notification or the observer.
  [[nodiscard]] bool runs_here() const { return notifications_->runs_here() || log_->runs_here(); }

  /// Gives what is queued a bounded time to be delivered.
  void flush() const {
    const auto deadline = std::chrono::steady_clock::now() + flush_limit;
    notifications_->flush(deadline);
    log_->flush(deadline);
  }

  /// Flushes, waits for the callbacks that run on other threads, and destroys them all.
  void dismiss() {
    const auto deadline = std::chrono::steady_clock::now() + flush_limit;
    notifications_->flush(deadline);
    notifications_->close();
    on_new_leader_.revoke();
    on_new_note_.revoke();
    ready_to_lead_.revoke();
    on_error_.revoke();
    on_ended_.revoke();
    if (owns_log_) log_->close(deadline);
  }

 private:
  template <class Argument>
  using notification = revocable<std::function<void(const Argument&)>>;

  [[nodiscard]] thread_pool::job_list log_entry(event happened) const {
    happened.lease = lease_;
    happened.identity = identity_;
    return log_->prepare(std::move(happened));
  }

  template <class Argument>
  void notify(const notification<Argument>& callback, const Argument& argument) {
    if (!callback.given()) return;
    notifications_->enqueue(notifications_->prepare([self = shared_from_this(), &callback, copy = argument] {
      try {
        if (const auto call = callback.borrow()) (*call)(copy);
      } catch (...) {
        self->warn("a callback threw: ", std::current_exception());
      }
    }));
  }

  const std::string lease_;
  const std::string identity_;
  const bool owns_log_;
  const std::shared_ptr<event_log> log_;
  const std::shared_ptr<strand> notifications_;
  notification<std::string> on_new_leader_;
  notification<std::string> on_new_note_;
  revocable<std::function<bool()>> ready_to_lead_;
  notification<failure> on_error_;
  notification<outcome> on_ended_;
};

}  // namespace tenure::detail
