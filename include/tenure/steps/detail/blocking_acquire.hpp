#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include <tenure/detail/os/process.hpp>
#include <tenure/lock/detail/lock_follower.hpp>
#include <tenure/steps/detail/acquisition.hpp>
#include <tenure/steps/options.hpp>

namespace tenure::detail {

/// Carries out an `acquisition` on the caller's thread.
template <lock Lock, clock_policy Clock>
class blocking_acquire {
 public:
  blocking_acquire(Lock& store, const std::string& holder, const steps::acquire_options& options, const Clock& time)
      : store_{store},
        holder_{holder},
        options_{options},
        clock_{time},
        acquisition_{holder, options, tenure::has_history(store), random_bits()},
        follower_{store, time, follow_periods::of(options)} {}

  steps::result run() {
    const instant give_up_at = after(clock_.now(), options_.wait);
    for (std::optional state{follower_.read()};;) {
      auto verdict = contend(std::move(*state));
      if (verdict) return verdict;
      const instant until = acquisition_.stays_for(verdict, clock_.wall_now()) ? never : give_up_at;
      if (clock_.now() < until && !options_.stop.stop_requested()) {
        announce(verdict);
        follower_.skip_to(acquisition_.expected_version());
        state = follower_.next(std::min(until, acquisition_.look_again_at(verdict, clock_.now())), options_.stop);
        if (state) continue;
      }
      return acquisition_.give_up(std::move(verdict));
    }
  }

 private:
  /// Takes the lease if `state` allows it.
  steps::result contend(read_result state) {
    for (;; state = follower_.read()) {
      // The time is read after the reports, since a wait for a holder counts from then.
      auto reported = follower_.reported();
      if (auto verdict = acquisition_.on_state(state, reported, now())) return std::move(*verdict);
      if (acquisition_.request() == request_kind::history) {
        const auto earlier = await_history(store_, acquisition_.expected_version(), options_.request_limit);
        if (auto verdict = acquisition_.on_history(earlier, now())) return std::move(*verdict);
      }
      auto answer = write();
      reported = follower_.reported();
      if (auto verdict = acquisition_.on_answer(std::move(answer), reported, now())) return std::move(*verdict);
    }
  }

  write_result write() {
    if (acquisition_.request() == request_kind::create) {
      return await_create(store_, acquisition_.outgoing(), options_.request_limit);
    }
    return await_replace(store_, acquisition_.expected_version(), acquisition_.outgoing(), options_.request_limit);
  }

  void announce(const steps::result& verdict) {
    // The text of a fault may differ each time, so only another kind of fault is news.
    const std::string news = verdict.error ? std::string{to_string(verdict.error->code)} : verdict.message;
    if (!options_.on_event || std::exchange(announced_, news) == news) return;
    options_.on_event({.kind = verdict.error ? event_kind::error : event_kind::info,
                       .message = "waiting: " + verdict.message,
                       .lease = store_.name(),
                       .identity = holder_,
                       .leader = verdict.lease ? verdict.lease->value.holder : std::string{},
                       .error = verdict.error});
  }

  [[nodiscard]] moment now() const { return {clock_.now(), clock_.wall_now()}; }

  Lock& store_;
  const std::string& holder_;
  const steps::acquire_options& options_;
  const Clock& clock_;
  acquisition acquisition_;
  lock_follower<Lock, Clock> follower_;
  std::string announced_;
};

}  // namespace tenure::detail
