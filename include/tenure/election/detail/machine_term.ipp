#pragma once

// The state machine in a term: renewing it, finishing it, losing it, and handing the record back.

#include <tenure/detail/config.hpp>
#include <tenure/election/detail/machine.hpp>

namespace tenure::detail {

TENURE_INLINE void machine::start_term(const sent_request& bid) {
  phase_ = phase::leading;
  if (request_.kind == request_kind::read) request_.kind = request_kind::none;
  must_read_ = false;
  on_success();
  finishing_ = released_ = has_lapsed_ = false;
  grace_ends_ = never;
  began_by_handover_ = seen_wish_ && seen_wish_->state == wish_state::accepted && seen_wish_->nonce != term_.nonce;
  seen_wish_.reset();
  annotations_.confirm(bid.revision);
  annotate_claim();
  leaders_note_ = annotations_.note();
  token_ = bidder_.version();
  term_ = {bidder_.outgoing().mark->nonce, bid.stamp.renew_time};
  count_from_send(bid);
  if (receiver_) start_beats();
  renew_at_ -= settings_.stagger;
  close_watch();
  out_.start_term = true;
  events_.name_leader(settings_.identity);
  events_.say(event_kind::started_leading, "leading with token " + token_.to_string(), token_);
}

TENURE_INLINE void machine::on_renewed(const sent_request& renewal, const store_version& version) {
  note_acknowledgement(renewal);
  if (sender_) on_notice_stored(renewal);
  bidder_.confirm_renewal(renewal.stamp, version);
  extend_term(renewal);
  annotations_.confirm(renewal.revision);
  if ((asked_itself_ || annotations_.carried_wish()) && annotations_.wish_is_stored()) act_on_stored_wish();
}

/// An early write may repeat the last one's whole second, in which client-go sees no change.
TENURE_INLINE bool machine::buys_no_time(const sent_request& write) const {
  return write.sent - write.stamp.second_began > limits_.second_lag;
}

TENURE_INLINE void machine::extend_term(const sent_request& renewal) {
  if (renewal.sent + settings_.timings.renew_deadline < lease_valid_until_ || buys_no_time(renewal)) return;
  count_from_send(renewal);
  out_.extend_term = true;
}

TENURE_INLINE void machine::count_from_send(const sent_request& write) {
  // From the send: a rival may have seen this write long before our reply arrived.
  const auto& t = settings_.timings;
  valid_until_ = lease_valid_until_ = write.sent + t.renew_deadline;
  renew_at_ = write.sent + t.retry_period;
  overrun_at_ = lease_overrun_at_ = write.stamp.second_began + limits_.work;
  round_trip_ = now_.steady - write.sent;
  if (sender_) obey_promise();
}

TENURE_INLINE void machine::plan_leading() {
  if (sender_) plan_beats();
  const instant due = leader_writes_at();
  if (now_.steady >= due && !awaiting() && now_.steady >= retry_at_) renew();
  wake_at_ = std::min(valid_until_, std::max(due, next_chance()));
  if (sender_) wake_at_ = std::min({wake_at_, sender_->wake_at(), miss_deputy_at_});
}

[[gnu::flatten]] TENURE_INLINE void machine::renew() {
  if (must_read_) return send_read(leader_patience());
  // A write that a read has shown to be stored extends the term yet, if its acknowledgement comes.
  const auto stored_sent = open_writes_.last_sent_before(bidder_.version());
  const auto limit = std::max(lease_valid_until_, stored_sent + settings_.timings.renew_deadline) - now_.steady;
  send_write(leader_patience(), limit);
}

/// A change of the annotations goes out at once, unless that write could hold up the renewal, which then carries it.
TENURE_INLINE instant machine::leader_writes_at() const {
  if (sender_ && sender_->wants_write()) return long_ago;
  const instant wanted = annotations_.write_at();
  if (wanted >= renew_at_) return renew_at_;
  return std::max({wanted, now_.steady, retry_at_}) + 2 * pace_ < renew_at_ ? wanted : renew_at_;
}

/// A second write only adds to the load of a store that is slow, and on a lock that serves one request at a time it
/// holds up the next renewal. So a leader waits for most of the time that is left, which at first is longer than
/// `slowest_store`. It waits less if round trips are long, since it takes three to get over a lost reply.
TENURE_INLINE duration machine::leader_patience() const {
  const auto most_of_what_is_left = (lease_valid_until_ - now_.steady) * 3 / 5;
  const auto usual = std::min(limits_.attempt, most_of_what_is_left);
  return std::max({most_of_what_is_left - 3 * pace_, usual, least_patience()});
}

TENURE_INLINE void machine::leader_read(const read_result& result) {
  const auto* seen = std::get_if<snapshot>(&result);
  if (seen == nullptr) return lose("the lease was deleted");
  if (bidder_.recognise(*seen)) return meet_wish(seen->value);
  bidder_.remember(*seen, now_);
  const auto& holder = seen->value.holder;
  lose(holder.empty() ? "somebody cleared the lease" : "the lease was overwritten, and names " + in_quotes(holder));
}

TENURE_INLINE void machine::on(input::stop_requested) {
  if (!ending_) ending_ = end_reason::stopped;
  if (phase_ == phase::leading) return finish("asked to stop");
  if (phase_ == phase::lost) grace_ends_ = std::min(grace_ends_, after(now_.steady, settings_.grace_period));
  if (phase_ != phase::standby) return;
  // The watch may have shown a holder while our bid was under way. Then the record is not ours to release.
  for (const auto& report : deferred_reports_) take_report(report);
  close_watch();
  if (receiver_) send_message(receiver_->resign());
  if (bidder_.has_claim() && open_bids_ > 0 && settings_.releases) return begin_release();
  leave_term();
}

TENURE_INLINE void machine::on(input::step_down_requested) {
  if (phase_ == phase::leading) finish("stepping down");
}

TENURE_INLINE void machine::on(input::work_returned work) {
  if (phase_ != phase::leading) return;
  if (work.failed) {
    ending_ = end_reason::work_failed;
  } else if (!finishing_) {
    ending_ = end_reason::work_done;
  }
  finish(work.failed ? "the work failed" : "the work is done");
}

TENURE_INLINE void machine::on(input::work_ended work) {
  if (!finishing_ || (phase_ != phase::leading && phase_ != phase::lost)) return;
  events_.say(event_kind::stopped_leading, "the work has ended", token_);
  const auto& t = settings_.timings;
  if (phase_ == phase::lost) {
    bidder_.vouch_for(term_);
    // Most of the lease may be left, and the deputy that would cut it short may be what has died.
    return receiver_ && has_lapsed_ && work.release ? begin_release() : leave_term();
  }
  // After a step-down the others get the first chance: for our deference, or else until client-go has looked, which
  // it does every 2.2 R at the latest.
  const duration chance = deference_ > duration::zero() ? deference_ : 3 * t.retry_period;
  yield_until_ = after(now_.steady + (work.release ? duration::zero() : published_duration(t)), chance);
  if (handing_over_ && work.release) yield_until_ = long_ago;  // We defer as the release says.
  work.release ? begin_release() : leave_term();
}

TENURE_INLINE void machine::on(input::term_lapsed) {
  if (phase_ == phase::leading) lose_by_deadline();
}

TENURE_INLINE void machine::finish(const char* why) {
  if (std::exchange(finishing_, true)) return;
  out_.finish = true;
  grace_ends_ = after(now_.steady, settings_.grace_period);
  events_.say(event_kind::finishing, why, token_);
  if (settings_.waits_for_work) return;
  out_.lose = true;
  leave_term();
}

TENURE_INLINE void machine::lose_by_deadline() {
  has_lapsed_ = true;
  lose((valid_until_ < lease_valid_until_
            ? "the deputy's promise ran out before the store had acknowledged dropping it"
            : "no renewal was acknowledged within " + format_rounded(settings_.timings.renew_deadline)) +
       (fault_ ? ": " + fault_->message : ""));
}

TENURE_INLINE void machine::lose(const std::string& why) {
  phase_ = phase::lost;
  sender_.reset();
  request_.kind = request_kind::none;
  open_writes_.clear();
  if (ending_ || !settings_.rejoin) ending_ = end_reason::lost;
  out_.lose = true;
  out_.finish = out_.finish || !std::exchange(finishing_, true);
  events_.say(event_kind::lost, why, token_);
  events_.name_leader({});
  if (!settings_.waits_for_work) leave_term();
}

/// A write in flight is awaited only for as long as the store is expected to take. The release is conditional on the
/// same version, so at most one of them is applied, and if it is the other, its acknowledgement or the conflict leads
/// us to it. That also covers an acquiring write.
TENURE_INLINE void machine::begin_release() {
  phase_ = phase::releasing;
  sender_.reset();
  release_ = released_record(*bidder_.outgoing().mark, now_.wall);
  if (handing_over_) release_.annotations.handover = bidder_.outgoing().annotations.handover;
  release_began_ = now_.steady;
  must_read_ = false;
  on_success();
  pace_ = std::max(pace_, write_pace_);  // A standby's quick reads say nothing of its writes.
  if (request_.is_write()) retry_at_ = request_.sent + pace_ + pace_ / 8;
  stop_awaiting();
}

TENURE_INLINE void machine::plan_release() {
  constexpr unsigned most_failures = 5;
  const auto& t = settings_.timings;
  const auto give_up_at = release_began_ + std::clamp(3 * pace_, release_limit(t), t.renew_deadline);
  if (now_.steady >= give_up_at || retry_at_ >= give_up_at || failures_ >= most_failures) {
    return abandon_release("the store did not answer in time, so the lease is left to expire");
  }
  if (!awaiting() && now_.steady >= retry_at_) {
    const auto patience = std::max(release_limit(t) / 2, least_patience());
    const auto limit = give_up_at - now_.steady;
    must_read_ ? send_read(std::min(patience, limit)) : send_write(patience, limit);
  }
  wake_at_ = std::min(next_chance(), give_up_at);
}

TENURE_INLINE void machine::releaser_acknowledged(const sent_request& write, const store_version& version) {
  if (write.state == mark_state::released) {
    bidder_.remember({release_, version}, now_);
    return confirm_release();
  }
  bidder_.remember({bidder_.record_with(write.stamp), version}, now_);
  bidder_.confirm_renewal(write.stamp, version);
}

TENURE_INLINE void machine::releaser_read(const read_result& result) {
  const auto* seen = std::get_if<snapshot>(&result);
  if (seen == nullptr) return abandon_release("the lease was deleted");
  const bool may_release = bidder_.recognise(*seen) || seen->version == bidder_.version();
  bidder_.remember(*seen, now_);
  if (seen->value.mark == release_.mark) return confirm_release();
  if (!may_release) abandon_release("the lease is not ours");
}

TENURE_INLINE void machine::confirm_release() {
  released_ = true;
  events_.say(event_kind::released, "released the lease", token_);
  leave_term();
}

TENURE_INLINE void machine::abandon_release(const char* why) {
  events_.say(event_kind::warning, std::string{"no release was confirmed: "} + why, token_);
  leave_term();
}

TENURE_INLINE void machine::leave_term() {
  phase_ = ending_ ? phase::done : phase::standby;
  sender_.reset();
  bidder_.drop_claim();
  annotations_.set_wish(std::nullopt);
  asked_itself_ = handing_over_ = false;
  open_writes_.clear();
  request_.kind = request_kind::none;
  must_read_ = true;
  if (events_.leader() == settings_.identity) events_.name_leader({});
}

}  // namespace tenure::detail
