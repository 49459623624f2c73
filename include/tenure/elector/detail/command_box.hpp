#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/election/store_version.hpp>
#include <tenure/election/time.hpp>
#include <tenure/lock/detail/inbox.hpp>

namespace tenure::detail {

/// Where other threads leave commands for the driver. Sending one needs no memory and never blocks, and repeats of
/// one merge. Thread-safe.
class command_box {
 public:
  enum command : unsigned {
    stop = 1U << 0U,
    step_down = 1U << 1U,
    stand_back = 1U << 2U,  ///< Step down, since the work cannot be started.
    defer = 1U << 3U,
    work_done = 1U << 4U,
    work_failed = 1U << 5U,
    ended_holding = 1U << 6U,  ///< All of the term's work has ended, and the lease is left to expire.
    ended_releasing = 1U << 7U,
    revoked = 1U << 8U,  ///< The term has been made invalid.
    publish_note = 1U << 9U,
    hand_over = 1U << 10U,
    fit = 1U << 11U,  ///< This or the next answers the question whether the standby is ready to lead.
    unfit = 1U << 12U,
  };

  /// What `hand_over` asks for, in the term with this token.
  struct own_wish {
    fencing_token term;
    std::string to;
    duration wait;
  };

  /// From now on, a command wakes the reader of `mail`, and `token` sends `stop`.
  void open(std::shared_ptr<inbox> mail, std::stop_token token) {
    {
      const std::lock_guard lock{mutex_};
      inbox_ = std::move(mail);
    }
    stop_token_ = std::move(token);
    on_stop_.emplace(stop_token_, [this] { send(stop); });
  }

  /// Lets go of the token.
  void close() { on_stop_.reset(); }

  void send(command which) {
    if (which == stop) stop_sent_.store(true);
    if (which == step_down || which == stand_back) stepping_down_.store(true);
    pending_.fetch_or(which);
    std::unique_lock lock{mutex_};
    const auto mail = inbox_;
    lock.unlock();
    if (mail) mail->poke();
  }

  void set_deference(duration wait) {
    deference_.store(wait);
    send(defer);
  }
  [[nodiscard]] duration deference() const { return deference_.load(); }

  void set_note(std::string text) {
    leave(note_, std::move(text));
    send(publish_note);
  }
  [[nodiscard]] std::optional<std::string> take_note() { return pick_up(note_); }

  void ask_for_handover(own_wish asked) {
    leave(wish_, std::move(asked));
    send(hand_over);
  }
  [[nodiscard]] std::optional<own_wish> take_wish() { return pick_up(wish_); }

  /// The commands since the last call, as a set of bits.
  [[nodiscard]] unsigned take() noexcept {
    return pending_.load(std::memory_order_relaxed) == 0 ? 0 : pending_.exchange(0);
  }

  /// On any thread, even during `open`.
  [[nodiscard]] bool stop_sent() const { return stop_sent_.load(); }

  /// The user's token may be seen stopped before its callback reaches us.
  [[nodiscard]] bool stop_requested() const { return stop_sent() || stop_token_.stop_requested(); }

  /// Whether the present term has been told to end, though the driver may not have signalled *finish* yet.
  [[nodiscard]] bool told_to_end() const { return stop_requested() || stepping_down_.load(); }
  void begin_term() { stepping_down_.store(false); }
  /// The driver itself ends the term, for a handover.
  void begin_handover() { stepping_down_.store(true); }

 private:
  template <class Value>
  void leave(std::optional<Value>& place, Value value) {
    const std::lock_guard lock{mutex_};
    place = std::move(value);
  }

  template <class Value>
  std::optional<Value> pick_up(std::optional<Value>& place) {
    const std::lock_guard lock{mutex_};
    return std::exchange(place, std::nullopt);
  }

  std::atomic<unsigned> pending_{0};
  std::atomic<bool> stop_sent_{false};
  std::atomic<bool> stepping_down_{false};
  std::atomic<duration> deference_{};
  std::mutex mutex_;  // Guards the three below.
  std::shared_ptr<inbox> inbox_;
  std::optional<std::string> note_;
  std::optional<own_wish> wish_;
  std::stop_token stop_token_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

}  // namespace tenure::detail
