#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <utility>

#include <tenure/detail/http/exchange.hpp>
#include <tenure/election/time.hpp>

namespace tenure::detail::http {

/// Whether more connections would clear a backlog. Pure, and for one thread at a time.
///
/// A server that is far away and one that is busy both answer late. But the busy one answers no faster on more
/// connections, and each handshake adds to its load. So the pool is doubled on trial, and the *pace*, which is the time
/// between two answers, tells which of the two it is. After one trial that fails, the server counts as *busy*, and only
/// a lasting risk to deadlines brings another. If that fails too, the server is *saturated*.
class pool_target {
 public:
  /// The pool while requests wait for a connection.
  struct backlog {
    std::size_t in_use = 0;      ///< At least one.
    std::size_t handshakes = 0;  ///< Of those in use.
    bool at_risk = false;        ///< At this pace, requests will miss their deadlines.
    bool is_awaited = false;     ///< Any wait is a loss, so the pace is judged at the first chance.
  };

  /// All that a saturated server can do. More connections would only move the queue into it, where none goes first.
  struct capacity {
    std::size_t connections;
    duration pace;
  };

  [[nodiscard]] const std::optional<capacity>& saturation() const noexcept { return saturation_; }

  /// Whether a pool with this many sound connections should shrink.
  [[nodiscard]] bool is_too_many(std::size_t sound) const noexcept {
    return saturation_ && !trial_ && sound > saturation_->connections;
  }

  void note_answer(duration round_trip) noexcept {
    if (!timed_since_) return;
    ++answers_;
    round_trips_ += round_trip;
  }

  /// No request waits.
  void note_caught_up() noexcept {
    wanted_ = 0;
    if (trial_) trial_->was_interrupted = true;
    saturation_.reset();
    timed_since_.reset();
    at_risk_since_.reset();
  }

  /// Ask at each turn while the backlog lasts.
  [[nodiscard]] bool wants_more(const backlog& pool, clock::time_point now) noexcept {
    if (saturation_ && pool.in_use < saturation_->connections) return true;
    if (pool.in_use < wanted_) return true;
    wanted_ = 0;
    const auto round_trip = time_answers(pool, now);
    if (!round_trip) return false;

    const auto pace = *round_trip / static_cast<duration::rep>(pool.in_use);
    const bool has_helped = judge_trial(pace, now);
    // Of two paces the better counts, since one may be from a stall, or from answers to a pool that has since shrunk.
    if (saturation_) saturation_->pace = std::min(pace, last_pace_);
    last_pace_ = pace;
    at_risk_since_ = pool.at_risk ? at_risk_since_.value_or(now) : std::optional<clock::time_point>{};
    const bool is_busy = now < busy_until_;
    if (at_risk_since_ && (!is_busy || (!saturation_ && now - *at_risk_since_ >= passing_risk))) {
      wanted_ = 2 * pool.in_use;
    } else if (!is_busy && (has_helped || pace > 2 * best_pace)) {
      wanted_ = std::min(2 * pool.in_use, static_cast<std::size_t>(*round_trip / best_pace));
    }
    if (wanted_ <= pool.in_use) return false;
    trial_ = {.before = {pool.in_use, pace}, .began = now, .is_second = is_busy || saturation_};
    at_risk_since_.reset();
    return true;
  }

 private:
  static constexpr duration best_pace = std::chrono::milliseconds{1};  // Past this, only a risk makes the pool grow.
  static constexpr duration least_timing = std::chrono::milliseconds{250};
  static constexpr duration passing_risk = std::chrono::seconds{2};  // A busy server recovers from such by itself.
  static constexpr duration memory = std::chrono::seconds{30};       // For how long a trial says anything.

  struct trial {
    capacity before;
    clock::time_point began;
    bool is_second;
    bool was_interrupted = false;  // The backlog ended before it was judged.
  };

  /// Gives the mean round trip whenever a pool of steady size has had an answer for each of its connections.
  std::optional<duration> time_answers(const backlog& pool, clock::time_point now) noexcept {
    std::optional<duration> mean;
    if (timed_since_ && pool.handshakes == 0 && !is_too_many(pool.in_use)) {
      const bool hurries = pool.is_awaited && now >= busy_until_;
      if (answers_ < pool.in_use || (!hurries && now - *timed_since_ < least_timing)) return std::nullopt;
      mean = round_trips_ / static_cast<duration::rep>(answers_);
    }
    timed_since_ = now;
    answers_ = 0;
    round_trips_ = {};
    return mean;
  }

  /// Whether the last growth has helped. A later backlog with a much worse pace has some other cause.
  bool judge_trial(duration pace, clock::time_point now) noexcept {
    const auto last = std::exchange(trial_, std::nullopt);
    if (!last || now - last->began > memory) return false;
    const bool has_helped = 4 * pace < 3 * last->before.pace;
    if (has_helped) {
      busy_until_ = {};
      saturation_.reset();
    } else if (!last->was_interrupted || pace < 2 * last->before.pace) {
      busy_until_ = now + memory;
      if (last->is_second && !last->was_interrupted) saturation_ = last->before;
    }
    return has_helped;
  }

  std::size_t wanted_ = 0;  // Set while the pool grows.
  duration last_pace_{};
  std::optional<trial> trial_;
  clock::time_point busy_until_;
  std::optional<capacity> saturation_;
  std::optional<clock::time_point> at_risk_since_;
  std::optional<clock::time_point> timed_since_;
  std::size_t answers_ = 0;  // Since then, with the sum of their round trips.
  duration round_trips_{};
};

}  // namespace tenure::detail::http
