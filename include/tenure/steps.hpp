#pragma once

#include <algorithm>
#include <concepts>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include <tenure/detail/os/process.hpp>
#include <tenure/elector/options.hpp>
#include <tenure/lock/detail/lock_follower.hpp>
#include <tenure/steps/detail/acquisition.hpp>
#include <tenure/steps/detail/ownership.hpp>
#include <tenure/steps/holder.hpp>
#include <tenure/steps/options.hpp>
#include <tenure/steps/result.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// Throws `settings_error`.
inline follow_periods checked_periods(duration lease_duration, duration retry_period, duration request_limit) {
  validate_period(lease_duration, "lease duration");
  validate_period(retry_period, "retry period");
  validate_period(request_limit, "request limit");
  return {request_limit, retry_period, std::max(retry_period, lease_duration / 2)};
}

/// Sends the requests that `bid` asks for, beginning with `state`, until it has a verdict.
template <lock Lock, clock_policy Clock>
steps::result contend(acquisition& bid, read_result state, Lock& store, lock_follower<Lock, Clock>& follower,
                      duration limit) {
  for (;; state = follower.read()) {
    // The time is read after the reports, since a wait for a holder counts from then.
    auto reported = follower.reported();
    if (auto verdict = bid.on_state(state, reported, follower.now())) return std::move(*verdict);
    if (bid.request() == request_kind::history) {
      const auto earlier = await_history(store, bid.expected_version(), limit);
      if (auto verdict = bid.on_history(earlier, follower.now())) return std::move(*verdict);
    }
    auto answer = bid.request() == request_kind::create
                      ? await_create(store, bid.outgoing(), limit)
                      : await_replace(store, bid.expected_version(), bid.outgoing(), limit);
    reported = follower.reported();
    if (auto verdict = bid.on_answer(std::move(answer), reported, follower.now())) return std::move(*verdict);
  }
}

}  // namespace tenure::detail

/// Single steps on a lease, for holders that are not daemons. Each may be taken by a new process, so the holder's name
/// is the proof of ownership: give each run a name of its own. Nothing renews between steps, and nothing stops work.
///
/// Each blocks, starts no thread, and needs `store` to itself while it runs. Bad settings throw `settings_error`
/// before any request; all else is in the result.
namespace tenure::steps {

/// Takes a free lease at once. Given a wait, it takes a held one when that is released, or has stood unchanged for
/// its duration. One that looks expired by the wall clock is watched for that long, whatever the wait, unless its
/// holder is seen to write. A lease that `holder` already has counts as held.
template <class Lock, clock_policy Clock = boot_clock>
  requires lock<std::remove_reference_t<Lock>>
result acquire(Lock&& store, const std::string& holder, const acquire_options& how = {}, const Clock& time = {}) {
  detail::validate_identity(holder, "holder");
  const auto periods = detail::checked_periods(how.lease_duration, how.retry_period, how.request_limit);
  detail::validate_skew(how.wall_clock_skew);
  if (how.wait < duration::zero()) throw settings_error{"the wait (" + format_duration(how.wait) + ") is negative"};

  detail::acquisition bid{holder, how, tenure::has_history(store), detail::random_bits()};
  detail::lock_follower follower{store, time, periods};
  const instant give_up_at = detail::after(time.now(), how.wait);
  result verdict;
  for (std::optional state{follower.read()}; state;) {
    verdict = detail::contend(bid, std::move(*state), store, follower, how.request_limit);
    if (verdict) return verdict;
    const instant until = bid.stays_for(verdict, time.wall_now()) ? never : give_up_at;
    if (time.now() >= until || how.stop.stop_requested()) break;
    if (const auto news = how.on_event ? bid.news_of(verdict, store.name()) : std::nullopt) how.on_event(*news);
    follower.skip_to(bid.expected_version());
    state = follower.next(std::min(until, bid.look_again_at(verdict, time.now())), how.stop);
  }
  return bid.give_up(verdict);
}

/// Only reads: `ok` if `holder` could renew or release the lease, and otherwise why not.
template <class Lock>
  requires lock<std::remove_reference_t<Lock>>
result inspect(Lock&& store, const std::string& holder, const options& how = {}) {
  detail::validate_identity(holder, "holder");
  detail::validate_period(how.request_limit, "request limit");
  return detail::standing_of(holder, detail::await_read(store, how.request_limit));
}

/// Only reads, for somebody who holds nothing: `held_by_other`, `released`, `absent` or `unreadable`.
/// `kind_of_holder` tells more of the record.
template <class Lock>
  requires lock<std::remove_reference_t<Lock>>
result status(Lock&& store, const options& how = {}) {
  detail::validate_period(how.request_limit, "request limit");
  return detail::onlookers_view(detail::await_read(store, how.request_limit));
}

/// Calls `on_status` with what `status` would give: at once, and then for each change or read, until `how.stop`.
/// It watches the lock where it can, and reads it when the holder is about to be stale. Changes in quick succession may
/// be skipped, and a status may be repeated.
template <class Lock, std::invocable<const result&> Receiver, clock_policy Clock = boot_clock>
  requires lock<std::remove_reference_t<Lock>>
void follow(Lock&& store, Receiver on_status, const follow_options& how = {}, const Clock& time = {}) {
  const auto periods = detail::checked_periods(how.lease_duration, how.retry_period, how.request_limit);
  detail::lock_follower follower{store, time, periods};
  for (std::optional state{follower.read()}; state;) {
    const auto view = detail::onlookers_view(*state);
    // From before the call, so that a holder who becomes stale during it is reported once more.
    const auto left = view.lease ? detail::time_until_stale(view.lease->value, time.wall_now()) : std::nullopt;
    const instant stale_at = left ? detail::after(time.now(), *left) : never;
    on_status(view);
    state = follower.next(stale_at, how.stop);
  }
}

/// Writes a later renew time and changes nothing else, in one attempt. A lease that has run out can be renewed for
/// as long as nobody has taken it. The time moves to a later whole second, even if that is ahead of the wall clock.
template <class Lock, clock_policy Clock = boot_clock>
  requires lock<std::remove_reference_t<Lock>>
result renew(Lock&& store, const std::string& holder, const options& how = {}, const Clock& time = {}) {
  auto found = inspect(store, holder, how);
  if (!found) return found;
  const instant sent_at = time.now();
  const auto next = detail::renewed_record(found.lease->value, time.wall_now());
  const auto& expected = found.lease->version;
  const auto answer = detail::demand_change(detail::await_replace(store, expected, next, how.request_limit), expected);
  auto renewal = detail::outcome_of_write(answer, next, "renewed the lease as " + in_quotes(holder));
  if (renewal) renewal.safe_until = detail::safe_until(sent_at, next);
  return renewal;
}

/// Hands the lease back, so that a rival starts at once: call it only when the work has ended. If it races with a
/// renewal or an edit, it tries again while the record shows the same term.
template <class Lock, clock_policy Clock = boot_clock>
  requires lock<std::remove_reference_t<Lock>>
result release(Lock&& store, const std::string& holder, const options& how = {}, const Clock& time = {}) {
  constexpr int most_attempts = 3;
  auto found = inspect(store, holder, how);
  for (int attempt = 1; found; ++attempt) {
    const snapshot held = *found.lease;
    const auto next = detail::vacated_record(held.value, time.wall_now());
    const auto answer = detail::await_replace(store, held.version, next, how.request_limit);
    auto ending = detail::outcome_of_write(detail::demand_change(answer, held.version), next, "released the lease");
    if (ending.outcome != outcome::conflict || attempt == most_attempts) return ending;
    found = inspect(store, holder, how);
    if (found && found.lease->value.acquire_time != held.value.acquire_time) return ending;
  }
  return found;
}

}  // namespace tenure::steps
