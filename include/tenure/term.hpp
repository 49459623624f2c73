#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/detail/term/access.hpp>
#include <tenure/detail/term/term_state.hpp>

namespace tenure {

/// Keeps a term's work open: until it is dropped, the lease is renewed and not released. Droppable on any thread.
class [[nodiscard]] work_guard {
 public:
  /// Holds nothing.
  work_guard() = default;
  work_guard(work_guard&&) noexcept = default;

  /// Drops what this guard holds, and takes over the other's.
  work_guard& operator=(work_guard other) noexcept {
    std::swap(term_, other.term_);
    std::swap(held_, other.held_);
    return *this;
  }
  ~work_guard() { reset(); }

  /// False if the term refused it, or if it has been dropped.
  explicit operator bool() const noexcept { return term_ != nullptr; }

  /// Drops it now.
  void reset() noexcept {
    if (const auto term = std::move(term_)) term->drop(held_);
  }

 private:
  friend class term;
  work_guard(std::shared_ptr<detail::term_state> state, detail::term_state::hold_id held) noexcept
      : term_{std::move(state)}, held_{held} {}

  std::shared_ptr<detail::term_state> term_;
  detail::term_state::hold_id held_;
};

/// One period of leadership. A cheap, thread-safe handle that stays safe to use after the term and its elector.
class term {
 public:
  /// An elector or a manager makes these.
  explicit term(std::shared_ptr<detail::term_state> state) noexcept : state_{std::move(state)} {}
  // There is no move, so that no handle is ever empty.
  term(const term&) = default;
  term& operator=(const term&) = default;
  ~term() = default;

  /// Whether we have authority at this moment. It reads the clock, and once false it stays false.
  /// It stays true after *finish*, while the work winds down.
  [[nodiscard]] bool valid() const noexcept { return state_->valid(); }

  /// Send it with each write, so that a store can refuse an earlier leader.
  [[nodiscard]] const fencing_token& token() const noexcept { return state_->token(); }

  /// What `release_term` needs, for a process that is to release this term if ours dies.
  [[nodiscard]] term_id id() const noexcept { return state_->id(); }

  /// The lock's name.
  [[nodiscard]] const std::string& lease() const noexcept { return state_->lease(); }

  /// *finish*: wind down. Unless the term is also lost, the lease is still being renewed.
  /// Stop callbacks run on a library thread, where a slow one delays only this token's other callbacks.
  /// They count as the elector's callbacks: they may destroy it, but not join it.
  [[nodiscard]] std::stop_token finish_token() const noexcept { return state_->finish_token(); }

  /// Whether *finish* has been signalled.
  [[nodiscard]] bool finishing() const noexcept { return state_->finishing(); }

  /// *lost*: authority is gone, so stop now. It implies *finish*. A term that ends in good order never signals it.
  [[nodiscard]] std::stop_token lost_token() const noexcept { return state_->lost_token(); }

  /// Whether *lost* has been signalled. Before you act, ask `valid()`, which reads the clock.
  [[nodiscard]] bool lost() const noexcept { return state_->lost(); }

  /// Sleeps on the elector's clock, but not past *finish*. True if the work should go on.
  template <class Rep, class Period>
  bool sleep_for(std::chrono::duration<Rep, Period> span) const {
    constexpr std::chrono::duration<double> longest = unbounded / 2;
    state_->sleep_for(span < longest ? std::chrono::ceil<duration>(span) : unbounded);
    return !finishing() && valid();
  }

  /// Blocks until *finish*.
  void wait() const { state_->sleep_for(unbounded); }

  /// Counts as work until the guard is dropped. After *finish* it is refused, so test the guard.
  /// `name` appears in the message if that work overruns.
  work_guard hold(std::string name = "a guard") const {
    const auto held = state_->hold(std::move(name));
    return held ? work_guard{state_, *held} : work_guard{};
  }

  /// How long the term stays valid if no further renewal succeeds, nor any heartbeat.
  [[nodiscard]] duration time_left() const noexcept {
    return valid() ? until(state_->valid_until()) : duration::zero();
  }

  /// How long work may still run, if no further renewal succeeds, before it ends the process. May be `unbounded`.
  [[nodiscard]] duration time_to_overrun() const noexcept { return until(state_->work_deadline()); }

  friend bool operator==(const term&, const term&) = default;

 private:
  friend struct detail::access;

  [[nodiscard]] duration until(instant deadline) const noexcept {
    const instant now = state_->now();
    return deadline == never ? unbounded : deadline > now ? deadline - now : duration::zero();
  }

  std::shared_ptr<detail::term_state> state_;
};

}  // namespace tenure
