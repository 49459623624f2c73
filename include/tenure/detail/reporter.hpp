#pragma once

#include <chrono>
#include <exception>
#include <memory>
#include <string>
#include <utility>

#include <tenure/detail/strand.hpp>
#include <tenure/elector/options.hpp>

namespace tenure::detail {

/// Marks this thread as running a user's code for `owner`, which therefore must not wait for it.
class callback_scope {
 public:
  explicit callback_scope(const void* owner) noexcept : owner_{owner}, outer_{std::exchange(innermost(), this)} {}
  callback_scope(const callback_scope&) = delete;
  callback_scope& operator=(const callback_scope&) = delete;
  ~callback_scope() { innermost() = outer_; }

  [[nodiscard]] static bool inside(const void* owner) noexcept {
    for (const auto* scope = innermost(); scope != nullptr; scope = scope->outer_) {
      if (scope->owner_ == owner) return true;
    }
    return false;
  }

 private:
  static const callback_scope*& innermost() noexcept {
    thread_local const callback_scope* scope = nullptr;
    return scope;
  }

  const void* owner_;
  const callback_scope* outer_;
};

/// Delivers one elector's events and notifications. The observer and the callbacks do not wait for each other.
class reporter : public std::enable_shared_from_this<reporter> {
 public:
  reporter(std::string lease, elector_options options, const std::shared_ptr<workers>& pool)
      : lease_{std::move(lease)},
        options_{std::move(options)},
        log_{std::make_shared<strand>(pool)},
        callbacks_{std::make_shared<strand>(pool)} {}

  [[nodiscard]] const std::string& lease() const { return lease_; }
  [[nodiscard]] const elector_options& options() const { return options_; }

  void report(event happened) {
    happened.lease = lease_;
    happened.identity = options_.identity;
    if (happened.kind == event_kind::new_leader) call(*callbacks_, options_.on_new_leader, happened.leader);
    if (happened.error) call(*callbacks_, options_.on_error, *happened.error);
    call(*log_, options_.on_event, std::move(happened));
  }

  void report_end(const outcome& result) {
    report({.kind = event_kind::ended, .message = "ended with code " + std::to_string(result.exit_code())});
    call(*callbacks_, options_.on_ended, result);
  }

  /// Gives what is queued a bounded time to be delivered.
  void flush() {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{2};
    callbacks_->flush(deadline);
    log_->flush(deadline);
  }

  /// No further callback starts.
  void close() {
    callbacks_->close();
    log_->close();
  }

  /// Waits for running callbacks, as they may use the caller's objects. The default observer uses none.
  void wait_for_callbacks() {
    callbacks_->flush(std::chrono::steady_clock::time_point::max());
    if (options_.on_event.target<log_to_stderr>() == nullptr) log_->flush(std::chrono::steady_clock::time_point::max());
  }

 private:
  template <class Argument>
  void call(strand& queue, const std::function<void(const Argument&)>& callback, Argument argument) {
    if (!callback) return;
    queue.post([self = shared_from_this(), &queue, &callback, argument = std::move(argument)] {
      try {
        const callback_scope scope{self.get()};
        callback(argument);
      } catch (...) {
        if (&queue == self->log_.get()) return;  // There is nobody left to tell.
        self->report(
            {.kind = event_kind::warning, .message = "a callback threw: " + describe(std::current_exception())});
      }
    });
  }

  const std::string lease_;
  const elector_options options_;
  std::shared_ptr<strand> log_;
  std::shared_ptr<strand> callbacks_;
};

}  // namespace tenure::detail
