#pragma once

#include <algorithm>
#include <utility>
#include <variant>

#include <tenure/detail/config.hpp>
#include <tenure/election/timings.hpp>
#include <tenure/steps/detail/acquisition.hpp>
#include <tenure/steps/detail/ownership.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

TENURE_INLINE acquisition::acquisition(std::string holder, const steps::acquire_options& options, bool has_history,
                                       std::uint64_t seed)
    : mark_{.state = mark_state::step,
            .lease_duration = published_duration({.lease_duration = options.lease_duration}),
            .holder = std::move(holder)},
      retry_period_{options.retry_period},
      random_{seed},
      bidder_{mark_.lease_duration, options.wall_clock_skew, has_history} {}

TENURE_INLINE std::optional<steps::result> acquisition::on_state(const read_result& state,
                                                                 std::span<const snapshot> reported, moment now) {
  if (const auto* fault = std::get_if<failure>(&state)) {
    races_lost_ = 0;
    return failed_read(*fault);
  }
  if (const auto* seen = std::get_if<snapshot>(&state)) {
    catch_up(reported, &seen->version, now);
    observe(*seen, now);
  } else {
    catch_up(reported, nullptr, now);
    bidder_.observe_absence(now.steady);
    last_.reset();
  }
  if (!bidder_.has_claim() && last_) unanswered_.reset();

  return decide(now);
}

TENURE_INLINE std::optional<steps::result> acquisition::on_history(const read_result& earlier, moment now) {
  if (bidder_.recall(earlier, now)) return decide(now);
  auto refused = refusal();
  refused.message = "the lease may have been taken from a holder, and its history cannot be read: " +
                    printable(std::get<failure>(earlier).message);
  return refused;
}

TENURE_INLINE std::optional<steps::result> acquisition::decide(moment now) {
  if (now.steady < bidder_.write_at()) {
    races_lost_ = 0;
    return refusal();
  }
  request_ = request_kind::history;
  if (now.steady < bidder_.doubt_until()) return std::nullopt;
  request_ = last_ ? request_kind::replace : request_kind::create;
  mark_.nonce = random_.next();
  bidder_.prepare(mark_, duration::zero(), now.wall);
  if (bidder_.has_claim()) bidder_.restamp(now);
  sent_at_ = now.steady;
  return std::nullopt;
}

TENURE_INLINE std::optional<steps::result> acquisition::on_answer(write_result answer,
                                                                  std::span<const snapshot> reported, moment now) {
  if (request_ == request_kind::replace) answer = demand_change(std::move(answer), expected_version());
  if (std::holds_alternative<conflict>(answer) || std::holds_alternative<absent>(answer)) {
    // Losing a race is no verdict, since the winner may have left the lease free.
    constexpr int most_races = 3;
    bidder_.hear_of_record();
    if (++races_lost_ < most_races) return std::nullopt;
    answer = conflict{};
  }
  races_lost_ = 0;

  if (const auto* applied = std::get_if<written>(&answer)) {
    const bool too_late = bidder_.has_claim() && now.steady >= safe_until(sent_at_, outgoing());
    if (!too_late) return on_written(applied->version, reported, now);
    answer = failure{errc::timed_out, "the time that it bought was over before its reply arrived"};
  }
  auto verdict = outcome_of_write(answer, outgoing(), {});
  if (verdict.outcome == steps::outcome::unknown && bidder_.has_claim()) unanswered_ = verdict;
  return verdict;
}

TENURE_INLINE instant acquisition::look_again_at(const steps::result& refusal, instant now) const {
  if (refusal.outcome == steps::outcome::held_by_other) {
    return std::max(bidder_.write_at(), std::min(bidder_.doubt_until(), after(now, retry_period_)));
  }
  return after(now, std::max(retry_period_, refusal.error.value_or(failure{}).retry_after));
}

TENURE_INLINE std::optional<event> acquisition::news_of(const steps::result& refusal, std::string lease) {
  // The text of a fault may differ each time, so only another kind of fault is news.
  const std::string news = refusal.error ? std::string{to_string(refusal.error->code)} : refusal.message;
  if (std::exchange(last_news_, news) == news) return std::nullopt;
  return event{.kind = refusal.error ? event_kind::error : event_kind::info,
               .message = "waiting: " + refusal.message,
               .lease = std::move(lease),
               .identity = mark_.holder,
               .leader = refusal.lease ? refusal.lease->value.holder : std::string{},
               .error = refusal.error};
}

/// Reports that came before an answer may show a holder that the answer no longer shows. An absence has no version,
/// so every report may have come before it.
TENURE_INLINE void acquisition::catch_up(std::span<const snapshot> reported, const store_version* answer, moment now) {
  for (const auto& seen : reported) {
    if (seen.version > bidder_.version() && (answer == nullptr || seen.version < *answer)) observe(seen, now);
  }
}

TENURE_INLINE void acquisition::observe(const snapshot& seen, moment now) {
  bidder_.observe(seen, now);
  last_ = seen;
}

TENURE_INLINE std::optional<steps::result> acquisition::on_written(const store_version& version,
                                                                   std::span<const snapshot> reported, moment now) {
  const snapshot stored{outgoing(), version};
  catch_up(reported, &version, now);
  if (!bidder_.confirm(stored, request_ == request_kind::create, now)) {
    observe(stored, now);
    unanswered_.reset();
    return stored.value.mark ? std::optional{refusal()} : std::nullopt;
  }
  return steps::result{.outcome = steps::outcome::ok,
                       .message = "acquired the lease as " + in_quotes(mark_.holder),
                       .lease = stored,
                       .token = version,
                       .safe_until = safe_until(sent_at_, stored.value)};
}

TENURE_INLINE steps::result acquisition::refusal() const {
  const auto& seen = last_->value;
  std::string message = describe_holder(seen);
  if (seen.holder.empty()) {
    const auto who = seen.mark && seen.mark->state != mark_state::released ? in_quotes(seen.mark->holder) + ", " : "";
    message = "the lease was taken from " + who + "a holder who may still be working";
  }
  return {.outcome = steps::outcome::held_by_other, .message = std::move(message), .lease = last_};
}

}  // namespace tenure::detail
