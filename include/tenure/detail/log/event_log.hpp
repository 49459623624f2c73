#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include <tenure/detail/async/retry.hpp>
#include <tenure/detail/async/revocable.hpp>
#include <tenure/detail/async/strand.hpp>
#include <tenure/election/event.hpp>
#include <tenure/log.hpp>

namespace tenure::detail {

/// How long queued events and notifications may hold up a `join` or a destructor.
inline constexpr std::chrono::seconds flush_limit{2};

/// Gives events to an observer, one at a time and in order, on a worker. Thread-safe.
class event_log {
 public:
  /// `identity` is for the events that `say` makes.
  explicit event_log(observer on_event, std::shared_ptr<thread_pool> pool = std::make_shared<thread_pool>(),
                     std::size_t most_waiting = 1024, std::string identity = {})
      : identity_{std::move(identity)},
        is_default_{on_event.target<log_to_stderr>() != nullptr},
        observer_{std::move(on_event)},
        queue_{std::make_shared<strand>(std::move(pool), most_waiting)} {}

  /// Never waits for the observer, and never throws. It sleeps while there is no memory.
  void report(const event& happened) const {
    enqueue(retry_for_memory([&] { return prepare(happened); }));
  }

  /// As `report`. `message` is a function that gives the text, so that making it waits for memory too.
  template <std::invocable Message>
  void say(event_kind kind, const Message& message) const {
    retry_for_memory([&] { report({.kind = kind, .message = message(), .identity = identity_}); });
  }

  /// The same with one field.
  template <std::invocable Message, class Value>
  void say(event_kind kind, const Message& message, const char* field, const Value& value) const {
    retry_for_memory(
        [&] { report({.kind = kind, .message = message(), .identity = identity_, .fields = {{field, value}}}); });
  }

  /// This and `enqueue` are the halves of `report`. Neither sleeps, and only this one needs memory.
  [[nodiscard]] thread_pool::job_list prepare(event happened) const {
    if (!observer_.given()) return {};
    return queue_->prepare([to = observer_.weak(), happened = std::move(happened)] {
      try {
        if (const auto observe = to.lock()) (*observe)(happened);
      } catch (...) {  // NOLINT(bugprone-empty-catch): there is nobody left to tell.
      }
    });
  }
  void enqueue(thread_pool::job_list prepared) const { queue_->enqueue(std::move(prepared)); }

  void flush(std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::now() + flush_limit) const {
    queue_->flush(deadline);
  }

  /// Flushes, waits for a call that runs on another thread, and destroys the observer. The default one uses nothing
  /// of the caller's, so it stays to tell of what goes on in the background.
  void close(std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::now() + flush_limit) {
    flush(deadline);
    if (is_default_) return;
    queue_->close();
    observer_.revoke();
  }

  /// Whether the caller is the observer.
  [[nodiscard]] bool runs_here() const { return queue_->runs_here(); }

 private:
  const std::string identity_;
  const bool is_default_;
  revocable<observer> observer_;
  const std::shared_ptr<strand> queue_;
};

}  // namespace tenure::detail
