#pragma once

#include <algorithm>
#include <chrono>
#include <variant>

#include <tenure/detail/config.hpp>
#include <tenure/detail/handover/asker.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

TENURE_INLINE std::optional<handover_result> asker::on_state(const read_result& state, moment now) {
  outgoing_.reset();
  if (const auto* fault = std::get_if<failure>(&state)) {
    if (term_ && !giving_up_ && now.steady < stalled_at()) return std::nullopt;
    return end(term_ ? handover_outcome::unknown : handover_outcome::unreadable, "cannot read the lease", *fault);
  }
  const snapshot none;
  const auto& seen = std::holds_alternative<snapshot>(state) ? std::get<snapshot>(state) : none;
  if (!same_spec(last_, seen.value)) changed_at_ = now.steady;
  last_ = seen.value;
  if (may_replace_ != seen.version) may_replace_.reset();
  if (auto refused = term_ ? std::nullopt : begin(seen.value, now.steady)) return refused;
  return shows_term(seen.value) ? in_term(seen, now) : after_term(seen.value, now.steady);
}

TENURE_INLINE asker::verdict asker::begin(const record& seen, instant now) {
  term_ = seen;
  changed_at_ = now;
  const bool is_reserved = seen.mark && seen.mark->state == mark_state::reserved && seen.mark->holder == seen.holder;
  if (seen.holder.empty() || is_reserved) return end(handover_outcome::no_leader, "nobody leads");
  if (seen.holder == to_) return end(handover_outcome::ok, in_quotes(to_) + " leads already");
  const bool is_elector = shows_elector(seen);
  if (is_elector && has_tag(seen.mark->nonce, nonce_tag::hands_over)) return std::nullopt;
  if (!is_elector) return declined("it is no Tenure elector");
  if (!has_tag(seen.mark->nonce, nonce_tag::never_hands_over)) return declined("it runs Tenure 0.1");
  return declined("its settings allow no handover, or it would not release the lease");
}

/// The mark may have been removed, which the leader mends.
TENURE_INLINE bool asker::shows_term(const record& seen) const {
  return seen.holder == term_->holder && seen.transitions == term_->transitions &&
         seen.acquire_time == term_->acquire_time && (!seen.mark || seen.mark == term_->mark);
}

TENURE_INLINE asker::verdict asker::after_term(const record& seen, instant now) const {
  const auto previous = in_quotes(term_->holder);
  if (seen.holder.empty() || (seen.mark && seen.mark->state == mark_state::reserved)) {
    if (!giving_up_ && now < stalled_at()) return std::nullopt;
    return end(handover_outcome::missed, "the term of " + previous + " has ended, and nobody has taken over");
  }
  if (seen.holder == term_->holder) {
    return end(handover_outcome::missed, previous + " leads again, since nobody else took over when its term ended");
  }
  const auto news = in_quotes(seen.holder) + " has taken over from " + previous;
  if (to_.empty() || seen.holder == to_) return end(handover_outcome::ok, news);
  return end(handover_outcome::missed, news + ", and not " + in_quotes(to_));
}

TENURE_INLINE asker::verdict asker::in_term(const snapshot& seen, moment now) {
  const auto found = wish_of(seen.value);
  if (!found || has_expired(*found, seen.value.renew_time)) return without_wish(seen, now);
  was_offered_ = was_offered_ || found->state == wish_state::offered;
  if (!suits(*found)) {
    return end(handover_outcome::busy,
               "another handover is under way, to " + (found->to.empty() ? "any standby" : in_quotes(found->to)));
  }
  if (found->state != wish_state::accepted) return with_open_wish(seen, *found, now.steady);
  successor_ = found->to;
  if (!giving_up_ && now.steady < stalled_at()) return std::nullopt;
  return end(handover_outcome::unknown, in_quotes(term_->holder) + " is handing over to " + in_quotes(successor_) +
                                            ", and has not released the lease yet");
}

TENURE_INLINE bool asker::is_done_asking(instant now) const {
  // Even the shortest wait makes one attempt.
  return giving_up_ || (now >= deadline() && (has_asked_ || was_stored_ || shows_slow_leader(last_)));
}

TENURE_INLINE asker::verdict asker::with_open_wish(const snapshot& seen, const wish& open, instant now) {
  was_stored_ = true;
  // The wait is for a standby. Once one is there, the leader has until its next renewal.
  const bool awaits_leader = open.state == wish_state::offered && !giving_up_;
  if (awaits_leader ? now < stalled_at() : !is_done_asking(now)) return std::nullopt;
  if (!is_ours(open)) {
    return end(handover_outcome::busy, "the same handover has been asked for by somebody else, and is still open");
  }
  if (withdrawal_failed_ && (giving_up_ || now >= after(deadline(), 3 * lease_duration()))) {
    return end(handover_outcome::unknown, "cannot withdraw the request", fault_);
  }
  write(seen, {}, now);
  return std::nullopt;
}

TENURE_INLINE asker::verdict asker::without_wish(const snapshot& seen, moment now) {
  using std::chrono::microseconds;
  const bool is_refused = fault_ && !was_stored_ && !fault_->may_have_committed && fault_->code != errc::throttled;
  if (is_done_asking(now.steady) || is_refused) {
    if (!may_replace_) return refusal();
    if (!giving_up_ && now.steady < stalled_at()) return std::nullopt;
    return end(handover_outcome::unknown, "the request was not acknowledged, and may yet be applied");
  }
  if (shows_slow_leader(seen.value)) return std::nullopt;
  if (!seen.value.mark || !seen.value.renew_time || may_replace_ || now.steady < retry_at_) return std::nullopt;

  // The wish ends with our wait, as far as the clocks can tell, and within L at the latest, in case we are killed.
  // If it ends too soon, it is written again.
  const auto longest = std::chrono::ceil<microseconds>(lease_duration());
  const auto age = std::clamp(now.wall - *seen.value.renew_time, microseconds::zero(), longest);
  const auto left = std::clamp(deadline() - now.steady, duration::zero(), lease_duration());
  asked_until_ = *seen.value.renew_time + std::min(age + std::chrono::ceil<microseconds>(left), longest);
  write(seen, encode_wish({wish_state::asked, term_->mark->nonce, *asked_until_, to_}), now.steady);
  return std::nullopt;
}

TENURE_INLINE void asker::write(const snapshot& seen, std::string handover, instant now) {
  if (now < retry_at_ && !giving_up_) return;
  outgoing_ = seen;
  outgoing_->value.annotations.handover = std::move(handover);
}

TENURE_INLINE void asker::on_answer(const write_result& answer, instant now) {
  const bool was_wish = !outgoing_->value.annotations.handover.empty();
  has_asked_ = true;
  withdrawal_failed_ = !was_wish && std::holds_alternative<failure>(answer);
  fault_.reset();
  if (const auto* fault = std::get_if<failure>(&answer)) {
    fault_ = *fault;
    retry_at_ = after(now, std::clamp<duration>(fault->retry_after, lease_duration() / 16, lease_duration()));
    if (was_wish && fault->may_have_committed) may_replace_ = outgoing_->version;
  } else if (std::holds_alternative<written>(answer)) {
    was_stored_ = true;
  } else if (was_wish) {
    asked_until_.reset();  // A wish with the same end is then somebody else's.
  }
  outgoing_.reset();
}

TENURE_INLINE instant asker::look_again_at(instant now) const {
  instant next = never;
  for (const instant due : {deadline(), retry_at_, stalled_at()}) {
    if (due > now) next = std::min(next, due);
  }
  return std::min(next, after(now, lease_duration() / 2));
}

TENURE_INLINE handover_result asker::refusal() const {
  const auto holder = in_quotes(term_->holder);
  if (fault_ && !was_stored_) return end(handover_outcome::unreadable, "cannot write the lease", fault_);
  if (giving_up_) return end(handover_outcome::no_successor, "the request was withdrawn, and " + holder + " leads on");
  if (shows_slow_leader(last_)) return declined("its requests take so long that being asked could cost it the term");
  if (!was_stored_) return end(handover_outcome::busy, "the lease changed too often for the request to be written");
  if (was_offered_) return end(handover_outcome::declined, holder + " has not answered the request");
  return end(handover_outcome::no_successor,
             (to_.empty() ? "no standby came" : in_quotes(to_) + " did not come") + " forward within " +
                 format_rounded(wait_.value_or(lease_duration())) + ", so " + holder +
                 " leads on. A standby must be running and ready, and be newer than Tenure 0.1");
}

TENURE_INLINE handover_result asker::declined(const std::string& why) const {
  return end(handover_outcome::declined,
             in_quotes(term_->holder) + " cannot step down, since " + why + "; stop it to move the lease");
}

TENURE_INLINE handover_result asker::end(handover_outcome outcome, std::string message,
                                         const std::optional<failure>& cause) const {
  if (cause) message += ": " + printable(cause->message);
  return {outcome, std::move(message), term_ ? term_->holder : std::string{}, last_.holder, cause};
}

}  // namespace tenure::detail
