#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include <tenure/election/duration_text.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/election/time.hpp>
#include <tenure/text.hpp>

namespace tenure {

/// The three periods of an election. They must satisfy L > D > 1.2 R, and leave work time to end after a loss.
struct timings {
  duration lease_duration = std::chrono::seconds{15};  ///< L: how long standbys wait after the record last changed.
  duration renew_deadline = std::chrono::seconds{10};  ///< D: how long one acknowledged write keeps a term valid.
  duration retry_period = std::chrono::seconds{2};     ///< R: the time between renewals.

  friend constexpr bool operator==(const timings&, const timings&) = default;
};

/// Timings for common cases.
namespace presets {
/// client-go's defaults.
inline constexpr timings standard{};
/// Rides out an API outage of a minute.
inline constexpr timings tolerant{std::chrono::seconds{137}, std::chrono::seconds{107}, std::chrono::seconds{26}};
/// For a cluster whose only API server restarts with its node.
inline constexpr timings single_node{std::chrono::seconds{270}, std::chrono::seconds{240}, std::chrono::seconds{60}};
}  // namespace presets

namespace detail {

/// The end of a lease that is left unused, for clock drift and for the process to die.
constexpr duration safety_margin(const timings& t) { return t.lease_duration / 25; }

/// The time that the overrun handler and message get, between the work's deadline and the margin.
constexpr duration overrun_notice(const timings& t) {
  return std::min<duration>(t.lease_duration / 50, std::chrono::seconds{1});
}

/// How long writes may go on carrying one whole second. client-go followers see no finer, so their wait may have
/// begun this long before our last write.
constexpr duration second_lag(const timings& t) {
  return t.retry_period < std::chrono::seconds{1} ? std::chrono::seconds{1} : duration::zero();
}

/// How long work may run, from the first send that carried the record's whole second.
constexpr duration work_limit(const timings& t) { return t.lease_duration - safety_margin(t) - overrun_notice(t); }

/// How long a request is awaited as a rule: three fit between a renewal falling due and the deadline.
constexpr duration attempt_limit(const timings& t) {
  return std::min<duration>((t.renew_deadline - t.retry_period) / 3, std::chrono::seconds{10});
}

/// The longest pause between a leader's attempts.
constexpr duration longest_pause(const timings& t) {
  return std::min<duration>({t.retry_period / 2, attempt_limit(t), std::chrono::seconds{4}});
}

/// The slowest store on which a term lasts. A renewal is sent once the last one is acknowledged, so two must fit
/// into D. The first slow one must be answered before a leader would send another beside it. And the first slow write
/// may be a note's that buys no time, up to a second after a renewal.
constexpr duration slowest_store(const timings& t) {
  const duration unpaid = std::chrono::seconds{1} - second_lag(t);
  return std::min(
      {t.renew_deadline * 9 / 20, (t.renew_deadline - t.retry_period) * 9 / 16, (t.renew_deadline - unpaid) / 2});
}

/// The slowest store on which a leader may be asked for a handover. A wish, an offer and a withdrawal can each make a
/// renewal read and write again, so seven round trips must fit between its falling due and the deadline.
constexpr duration slowest_for_handover(const timings& t) { return (t.renew_deadline - t.retry_period) / 8; }

/// The limit on a release, unless the store is known to be slow. With the default grace period it fits a pod's
/// 30 seconds.
constexpr duration release_limit(const timings& t) {
  return std::min<duration>(t.renew_deadline, std::chrono::seconds{4});
}

constexpr std::chrono::seconds published_duration(const timings& t) {
  return std::chrono::ceil<std::chrono::seconds>(t.lease_duration);
}

enum class timings_fault { none, out_of_range, deadline_too_long, period_too_long, no_time_after_loss };

constexpr timings_fault find_fault(const timings& t) {
  for (const duration period : {t.lease_duration, t.renew_deadline, t.retry_period}) {
    if (period < std::chrono::milliseconds{1} || period > std::chrono::hours{24}) return timings_fault::out_of_range;
  }
  if (t.lease_duration <= t.renew_deadline) return timings_fault::deadline_too_long;
  if (5 * t.renew_deadline <= 6 * t.retry_period) return timings_fault::period_too_long;
  if (work_limit(t) - second_lag(t) <= t.renew_deadline) return timings_fault::no_time_after_loss;
  return timings_fault::none;
}

/// A duration that can be a template argument.
struct constant_duration {
  template <class Rep, class Period>
  constexpr constant_duration(std::chrono::duration<Rep, Period> span) : count{duration{span}.count()} {}
  std::int64_t count;
};

template <constant_duration L, constant_duration D, constant_duration R>
consteval timings checked_timings() {
  constexpr timings t{duration{L.count}, duration{D.count}, duration{R.count}};
  constexpr auto fault = find_fault(t);
  static_assert(fault != timings_fault::out_of_range, "timings: each period must be between 1ms and 24h");
  static_assert(fault != timings_fault::deadline_too_long,
                "timings: the lease duration must exceed the renew deadline; raise L or lower D");
  static_assert(fault != timings_fault::period_too_long,
                "timings: the renew deadline must exceed 1.2 retry periods; raise D or lower R");
  static_assert(fault != timings_fault::no_time_after_loss,
                "timings: lost work would have no time to end before a rival starts; raise L or lower D");
  return t;
}

}  // namespace detail

/// Timings that the compiler checks: `constant_timings<15s, 10s, 2s>`.
template <detail::constant_duration L, detail::constant_duration D, detail::constant_duration R>
inline constexpr timings constant_timings = detail::checked_timings<L, D, R>();

/// Throws `settings_error` for timings that `constant_timings` would refuse.
void validate(const timings& t);

/// Timings in the proportions of the defaults. Under about 6 s, D and R shrink further, so that work keeps a tenth
/// of L in which to end after a loss.
[[nodiscard]] constexpr timings scaled_timings(duration lease_duration) {
  timings t{lease_duration, lease_duration - lease_duration / 3, {}};
  t.retry_period = t.renew_deadline / 5;
  const auto room = detail::work_limit(t) - detail::second_lag(t) - lease_duration / 10;
  if (room > duration::zero() && room < t.renew_deadline) t = {lease_duration, room, room / 5};
  return t;
}

/// Timings as flags or a settings file give them.
struct timings_choice {
  std::string preset{};                      ///< `standard` (or `default`, or empty), `tolerant` or `single-node`.
  std::optional<duration> lease_duration{};  ///< Replaces the preset with `scaled_timings`.
  std::optional<duration> renew_deadline{};  ///< Replaces that one period.
  std::optional<duration> retry_period{};    ///< Replaces that one period.
};

/// The valid timings that `choice` asks for. Throws `settings_error`.
[[nodiscard]] timings resolve(const timings_choice& choice);

/// What timings tolerate in the worst case.
struct tolerances {
  duration api_outage;       ///< A term outlives any shorter outage, given prompt answers afterwards.
  double clock_drift;        ///< The fraction by which the leader's clock may run slower than a standby's.
  duration work_after_loss;  ///< Work has at least this long to end once it is told of a loss.
  duration slowest_store{};  ///< A term begins and lasts on a store that takes this long to answer each request.
};

/// For valid timings.
[[nodiscard]] constexpr tolerances tolerances_of(const timings& t) {
  return {t.renew_deadline - t.retry_period - detail::attempt_limit(t),
          static_cast<double>(detail::safety_margin(t).count()) / static_cast<double>(t.lease_duration.count()),
          detail::work_limit(t) - detail::second_lag(t) - t.renew_deadline, detail::slowest_store(t)};
}

/// The end of a sentence that begins with "a term".
[[nodiscard]] std::string to_string(const tolerances& t);

}  // namespace tenure

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/election/detail/timings.ipp>
#endif
