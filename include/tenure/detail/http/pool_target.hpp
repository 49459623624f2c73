#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <utility>

#include <tenure/detail/http/exchange.hpp>
#include <tenure/election/time.hpp>

namespace tenure::detail::http {

/// Whether more connections would clear a backlog. Pure, and for one thread.
///
/// A server that is far away and one that is busy both answer late. But the busy one answers no faster on more
/// connections, and each handshake adds to its load. So the pool is doubled on trial, and the *pace*, which is the time
/// between two answers, tells which of the two it is.
class pool_target {
 public:
  /// The pool while requests wait for a connection.
  struct backlog {
    std::size_t in_use = 0;      ///< At least one.
    std::size_t handshakes = 0;  ///< Of those in use.
    bool at_risk = false;        ///< At this pace, requests will miss their deadlines.
  };

  void note_answer(duration round_trip) noexcept {
    if (!timed_since_) return;
    ++answers_;
    round_trips_ += round_trip;
  }

  /// No request waits.
  void note_caught_up() noexcept {
    wanted_ = 0;
    timed_since_.reset();
    at_risk_since_.reset();
  }

  /// Ask at each turn while the backlog lasts.
  [[nodiscard]] bool wants_more(const backlog& pool, clock::time_point now) noexcept {
    if (pool.in_use < wanted_) return true;
    wanted_ = 0;
    const auto round_trip = time_answers(pool, now);
    if (!round_trip) return false;

    const auto pace = *round_trip / static_cast<duration::rep>(pool.in_use);
    const bool has_helped = judge_trial(pace, now);
    at_risk_since_ = pool.at_risk ? at_risk_since_.value_or(now) : std::optional<clock::time_point>{};
    const bool is_busy = now < busy_until_;
    if (at_risk_since_ && (!is_busy || now - *at_risk_since_ >= passing_risk)) {
      wanted_ = 2 * pool.in_use;
    } else if (!is_busy && (has_helped || pace > 2 * best_pace)) {
      const auto called_for = *round_trip / best_pace;
      wanted_ = std::min(2 * pool.in_use, static_cast<std::size_t>(called_for));
    }
    if (wanted_ <= pool.in_use) return false;
    trial_ = {pace, now};
    at_risk_since_.reset();
    return true;
  }

 private:
  static constexpr duration best_pace = std::chrono::milliseconds{1};  // Past this, only a risk makes the pool grow.
  static constexpr duration least_timing = std::chrono::milliseconds{250};
  static constexpr duration passing_risk = std::chrono::seconds{2};  // A busy server recovers from such by itself.
  static constexpr duration memory = std::chrono::seconds{30};       // For how long a pace says anything.

  struct trial {
    duration pace_before;
    clock::time_point began;
  };

  /// Gives the mean round trip whenever a pool of steady size has had an answer for each of its connections.
  std::optional<duration> time_answers(const backlog& pool, clock::time_point now) noexcept {
    std::optional<duration> mean;
    if (timed_since_ && pool.handshakes == 0) {
      if (answers_ < pool.in_use || now - *timed_since_ < least_timing) return std::nullopt;
      mean = round_trips_ / static_cast<duration::rep>(answers_);
    }
    timed_since_ = now;
    answers_ = 0;
    round_trips_ = {};
    return mean;
  }

  /// Whether the last growth has helped. A pace that is much worse than before it has some other cause.
  bool judge_trial(duration pace, clock::time_point now) noexcept {
    const auto last = std::exchange(trial_, std::nullopt);
    if (!last || now - last->began > memory) return false;
    const bool has_helped = 4 * pace < 3 * last->pace_before;
    if (has_helped) {
      busy_until_ = {};
    } else if (pace < 2 * last->pace_before) {
      busy_until_ = now + memory;
    }
    return has_helped;
  }

  std::size_t wanted_ = 0;  // Set while the pool grows.
  std::optional<trial> trial_;
  clock::time_point busy_until_;
  std::optional<clock::time_point> at_risk_since_;
  std::optional<clock::time_point> timed_since_;
  std::size_t answers_ = 0;  // Since then, with the sum of their round trips.
  duration round_trips_{};
};

}  // namespace tenure::detail::http
