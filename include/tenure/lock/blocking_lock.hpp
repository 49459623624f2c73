#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <system_error>
#include <utility>
#include <variant>

#include <tenure/detail/async/callback_scope.hpp>
#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/os/home_process.hpp>
#include <tenure/detail/os/thread.hpp>
#include <tenure/detail/text/exception.hpp>
#include <tenure/lock/concept.hpp>

namespace tenure {

/// A plain class that keeps the laws of `lock`, and whose calls may block or throw.
///
///     read_result read();
///     write_result create(const record&);
///     write_result replace(const store_version& expected, const record&);
///     std::string name() const;    // Optional.
///     read_result read_history();  // Optional. `lock_with_history` says what it gives.
template <class S>
concept blocking_store =
    std::move_constructible<S> && requires(S& store, const store_version& version, const record& value) {
      { store.read() } -> std::convertible_to<read_result>;
      { store.create(value) } -> std::convertible_to<write_result>;
      { store.replace(version, value) } -> std::convertible_to<write_result>;
    };

/// Makes a `lock` of a `blocking_store`.
///
/// The store is called on one thread, which starts with the first request, so it needs no mutex. An exception becomes
/// a failure that may have committed. A request whose limit passes while it waits its turn never reaches the store.
/// A call that hangs holds up all later ones: it costs the term, on time, so give the store's own I/O a timeout.
///
/// Destruction does not wait. It drops the waiting requests, and the thread destroys the store after the call in
/// progress: the store must own all that it uses.
template <blocking_store Store>
class blocking_lock {
 public:
  /// Takes the store over. Starts no thread.
  explicit blocking_lock(Store store) : name_{name_of(store)}, queue_{std::make_shared<queue>()} {
    queue_->store = std::make_unique<Store>(std::move(store));
  }
  blocking_lock(blocking_lock&&) noexcept = default;

  /// Lets go of this lock's store as the destructor does, and takes over the other's.
  blocking_lock& operator=(blocking_lock other) noexcept {
    std::swap(name_, other.name_);
    std::swap(queue_, other.queue_);
    return *this;
  }
  ~blocking_lock() {
    if (!queue_ || !queue_->home.is_current()) return;
    const std::lock_guard guard{queue_->mutex};
    queue_->closed = true;
    queue_->changed.notify_one();
  }

  /// The store's name, or `lock` if it has none.
  [[nodiscard]] std::string name() const { return name_; }

  /// Queues a call of the store's `read`.
  void read(duration limit, const read_reply& reply) {
    submit<read_result>(limit, reply, [](Store& store) { return store.read(); });
  }

  /// Queues a call of the store's `read_history`, if it has one.
  void read_history(const store_version& /*before*/, duration limit, const read_reply& reply)
    requires requires(Store& store) { store.read_history(); }
  {
    submit<read_result>(limit, reply, [](Store& store) { return store.read_history(); });
  }

  /// Queues a call of the store's `create`.
  void create(const record& value, duration limit, const write_reply& reply) {
    submit<write_result>(limit, reply, [value](Store& store) { return store.create(value); });
  }

  /// Queues a call of the store's `replace`.
  void replace(const store_version& expected, const record& value, duration limit, const write_reply& reply) {
    submit<write_result>(
        limit, reply,
        [expected, value, shared = queue_.get(), seen = queue_->replacements.load()](Store& store) -> write_result {
          // A write that succeeded while this one waited has doomed it, and a slow store has no time for such a call.
          if (shared->replacements.load() != seen && shared->last_replaced == expected) return conflict{};
          write_result result = store.replace(expected, value);
          if (const auto* applied = std::get_if<written>(&result); applied != nullptr && applied->version != expected) {
            shared->last_replaced = expected;
            ++shared->replacements;
          }
          return result;
        });
  }

 private:
  static constexpr std::size_t most_waiting = 16;

  struct request {
    std::chrono::steady_clock::time_point deadline;
    std::function<void(Store&)> perform;
    std::function<void(errc, std::string)> refuse;
  };

  struct queue {
    detail::home_process home;
    std::atomic<std::uint64_t> replacements{0};  // Those that were applied.
    store_version last_replaced;                 // For the store's thread alone.
    std::mutex mutex;                            // Guards `waiting` and `closed`.
    std::condition_variable changed;
    std::deque<request> waiting;
    std::unique_ptr<Store> store;  // Until the thread takes it.
    bool started = false;
    bool closed = false;
  };

  static std::string name_of(const Store& store) {
    if constexpr (detail::has_name<Store>) {
      return store.name();
    } else {
      return "lock";
    }
  }

  template <class Result, class Reply, class Call>
  void submit(duration limit, const Reply& reply, Call call) {
    const auto guarded = [call = std::move(call)](Store& store) -> Result {
      try {
        return call(store);
      } catch (...) {
        return failure{errc::unavailable, detail::describe(std::current_exception())};
      }
    };
    enqueue({detail::deadline_in(limit), [reply, guarded](Store& store) { reply(guarded(store)); },
             [reply](errc code, std::string why) { reply(failure{code, std::move(why), false}); }});
  }

  void enqueue(request next) {
    if (!queue_->home.is_current()) return next.refuse(errc::rejected, "a forked child cannot use its parent's lock");
    try {
      if (!queue_->started) detail::start_thread("tenure-store", [shared = queue_] { serve(*shared); }).detach();
      queue_->started = true;
    } catch (const std::system_error& error) {
      return next.refuse(errc::unavailable, std::string{"cannot start a thread for the store: "} + error.what());
    }
    std::unique_lock guard{queue_->mutex};
    queue_->waiting.push_back(std::move(next));
    queue_->changed.notify_one();
    if (queue_->waiting.size() <= most_waiting) return;
    // The newest request is the one that its sender still waits for.
    const auto oldest = take_first(*queue_);
    guard.unlock();
    oldest.refuse(errc::unavailable, "too many requests wait behind a call to the store that has not returned");
  }

  static request take_first(queue& from) {
    auto first = std::move(from.waiting.front());
    from.waiting.pop_front();
    return first;
  }

  static void serve(queue& from) {
    const auto store = std::move(from.store);
    for (;;) {
      std::unique_lock guard{from.mutex};
      from.changed.wait(guard, [&] { return from.closed || !from.waiting.empty(); });
      if (from.closed) return;
      const auto next = take_first(from);
      guard.unlock();
      if (std::chrono::steady_clock::now() < next.deadline) {
        const detail::callback_scope scope;
        next.perform(*store);
      } else {
        next.refuse(errc::timed_out, "the request's limit passed before the store was free for it");
      }
    }
  }

  std::string name_;
  std::shared_ptr<queue> queue_;
};

}  // namespace tenure
