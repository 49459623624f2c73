#pragma once

// The state machine's part in a planned handover, as the leader and as a standby; and the leader's note.
// None of this bears on safety: it only chooses when to step down, and who tries first.

#include <tenure/detail/config.hpp>
#include <tenure/election/detail/machine.hpp>

namespace tenure::detail {

// The leader.

TENURE_INLINE void machine::on(const input::note_set& change) {
  annotations_.set_note(change.text);
  if (phase_ != phase::leading) return;
  leaders_note_ = change.text;
  annotate_claim();
}

TENURE_INLINE void machine::annotate_claim() {
  const auto nonce = bidder_.outgoing().mark->nonce;
  auto all = annotations_.encoded(nonce);
  if (receiver_) all.heartbeat = heartbeat_annotation(nonce);
  bidder_.annotate(std::move(all));
}

/// One quick answer does not make a slow store prompt.
[[gnu::noinline]] TENURE_INLINE void machine::weigh_pace() {
  worst_pace_ = std::max(pace_, worst_pace_ - worst_pace_ / 4);
  const bool is_slow = can_hand_over() && worst_pace_ > limits_.slowest_for_handover;
  if (annotations_.set_slow(is_slow) && phase_ == phase::leading) annotate_claim();
}

/// Before a write. A leader that has turned slow drops an open wish, which would bring it further edits.
[[gnu::noinline]] TENURE_INLINE void machine::drop_spent_wish() {
  const auto& carried = *annotations_.carried_wish();
  const bool is_too_costly = annotations_.is_slow() && carried.state == wish_state::asked;
  if (is_too_costly || has_expired(carried, request_.stamp.renew_time)) carry(std::nullopt);
}

TENURE_INLINE void machine::carry(const std::optional<wish>& next) {
  annotations_.set_wish(next);
  annotate_claim();
}

TENURE_INLINE bool machine::can_hand_over() const {
  return settings_.allows_handover && settings_.waits_for_work && settings_.releases;
}

TENURE_INLINE void machine::on(const input::handover_asked& asked) {
  if (phase_ != phase::leading || finishing_ || !can_hand_over()) return;
  if (annotations_.carried_wish()) {
    return events_.say(event_kind::warning, "no handover is asked for, since one is under way", token_);
  }
  const auto from = std::max(now_.wall, *bidder_.outgoing().renew_time);
  carry(wish{wish_state::asked, term_.nonce, from + std::chrono::ceil<wall_time::duration>(asked.wait), asked.to});
  annotations_.rewrite_at(now_.steady + 3 * pace_ + settings_.timings.retry_period / 8);
  asked_itself_ = true;
  events_.say(event_kind::info, "asking " + (asked.to.empty() ? "any standby" : in_quotes(asked.to)) + " to take over",
              token_);
}

/// A read has shown our own record, which others may have annotated.
TENURE_INLINE void machine::meet_wish(const record& seen) {
  if (handing_over_ || !can_hand_over()) return;
  auto found = wish_of(seen);
  const auto& carried = annotations_.carried_wish();
  if (!found) {
    const bool is_yet_to_be_written = asked_itself_ && carried && carried->state == wish_state::asked;
    if (carried && !is_yet_to_be_written) carry(std::nullopt);
    return;
  }
  const bool was_accepted = found->state == wish_state::accepted;
  if (carried && carried->until != found->until) asked_itself_ = false;
  if (found->state == wish_state::offered) found->state = wish_state::accepted;
  carry(found);
  if (was_accepted) act_on_stored_wish();
}

/// The leader steps down only once its acceptance is stored: until then, whoever asked can still withdraw the wish.
TENURE_INLINE void machine::act_on_stored_wish() {
  const auto& carried = annotations_.carried_wish();
  if (!carried && std::exchange(asked_itself_, false)) {
    const std::string why = annotations_.is_slow() ? "the store is too slow" : "no standby came forward";
    events_.say(event_kind::warning, why + " for the handover, so the term goes on", token_);
  }
  if (!carried || carried->state != wish_state::accepted || std::exchange(handing_over_, true)) return;
  finish(("handing the lease over to " + in_quotes(carried->to)).c_str());
}

// A standby.

TENURE_INLINE void machine::follow_wish(const record& seen) {
  auto found = wish_of(seen);
  if (!found || has_expired(*found, seen.renew_time)) return seen_wish_.reset();
  if (!seen_wish_ || seen_wish_->until != found->until) {
    wish_seen_at_ = now_.steady;
    said_unfit_ = false;
    fitness_ = fitness::unknown;
  }
  seen_wish_ = std::move(found);
}

TENURE_INLINE bool machine::is_asked_to_offer() const {
  if (!seen_wish_ || seen_wish_->state != wish_state::asked) return false;
  if (!settings_.campaign || !settings_.allows_handover || bidder_.has_claim()) return false;
  return (seen_wish_->to.empty() || seen_wish_->to == settings_.identity) &&
         expiry().last().holder != settings_.identity;
}

TENURE_INLINE bool machine::is_chosen() const {
  return seen_wish_ && seen_wish_->to == settings_.identity &&
         (seen_wish_->state == wish_state::offered || seen_wish_->state == wish_state::accepted);
}

/// Once for each version of the record, so an offer that is lost or refused is made again after the next renewal.
TENURE_INLINE instant machine::check_fitness_at() const {
  if (!is_asked_to_offer() || fitness_ != fitness::unknown || checked_version_ == bidder_.version()) return never;
  if (!seen_wish_->to.empty()) return long_ago;
  return wish_seen_at_ + std::clamp(deference_, duration::zero(), settings_.timings.retry_period / 2);
}

TENURE_INLINE void machine::on(input::fitness_checked verdict) {
  checked_version_ = bidder_.version();
  const bool is_asked = phase_ == phase::standby && is_asked_to_offer();
  fitness_ = verdict.fit && is_asked ? fitness::fit : fitness::unknown;
  if (!verdict.fit && is_asked && !std::exchange(said_unfit_, true)) {
    events_.say(event_kind::info, "not ready to lead, so not coming forward for a handover");
  }
}

/// Gives when it next has something to do.
TENURE_INLINE instant machine::plan_offer() {
  if (fitness_ == fitness::fit && !is_asked_to_offer()) fitness_ = fitness::unknown;
  if (now_.steady >= check_fitness_at()) {
    fitness_ = fitness::being_checked;
    out_.check_fitness = true;
  }
  if (fitness_ != fitness::fit || awaiting() || must_read_) return check_fitness_at();
  if (now_.steady < retry_at_) return retry_at_;
  send_offer();
  return never;
}

/// An offer is not awaited, so that a lost one holds up no takeover. The record shows whether it was applied.
TENURE_INLINE void machine::send_offer() {
  const auto& t = settings_.timings;
  bidder_.prepare_offer(encode_wish({wish_state::offered, seen_wish_->nonce, seen_wish_->until, settings_.identity}));
  offer_id_ = request_.id + 1;
  request_ = {request_kind::none, offer_id_, now_.steady, now_.steady, now_.steady + t.renew_deadline};
  out_.request = request_kind::replace;
  fitness_ = fitness::unknown;
  checked_version_ = bidder_.version();
  poll_at_ = std::min(poll_at_, now_.steady + t.retry_period / 4);
}

TENURE_INLINE void machine::on_offer_answered(const write_result& result) {
  if (const auto* fault = std::get_if<failure>(&result)) events_.report("offer to take over", *fault, now_.steady);
  if (std::holds_alternative<written>(result)) events_.say(event_kind::info, "offered to take over");
}

/// How long to leave a vacant lease to others. If the chosen standby fails to come, the last leader goes last.
TENURE_INLINE duration machine::vacancy_deference() const {
  if (expiry().present() && shows_dead_holder(expiry().last())) return duration::zero();  // As when a lease expires.
  if (!seen_wish_ || seen_wish_->state != wish_state::accepted) return deference_;
  if (is_chosen()) return duration::zero();
  const auto period = settings_.timings.retry_period;
  return std::max(deference_, seen_wish_->nonce == term_.nonce ? period : period - period / 8);
}

}  // namespace tenure::detail
