#pragma once

// The state machine's requests: sending, sorting answers by phase, and backing off.

#include <tenure/detail/config.hpp>
#include <tenure/election/detail/machine.hpp>

namespace tenure::detail {

TENURE_INLINE machine::machine(machine_settings settings)
    : settings_{std::move(settings)},
      limits_{attempt_limit(settings_.timings), slowest_store(settings_.timings),
              slowest_for_handover(settings_.timings), second_lag(settings_.timings), work_limit(settings_.timings)},
      random_{settings_.seed},
      bidder_{published_duration(settings_.timings), settings_.wall_clock_skew, settings_.has_history},
      watch_{settings_.can_watch},
      annotations_{std::move(settings_.note)} {
  if (settings_.predecessor) bidder_.vouch_for(*settings_.predecessor);
}

[[gnu::noinline]] TENURE_INLINE void machine::plan_without_term() {
  wake_at_ = never;
  // In this order, since a release may end within the step.
  if (phase_ == phase::releasing) plan_release();
  if (phase_ == phase::standby) plan_standby();
}

TENURE_INLINE void machine::send_read(duration limit, request_kind kind) {
  request_ = {kind, request_.id + 1, now_.steady, now_.steady + limit, now_.steady + limit};
  out_.request = request_.kind;
}

/// Sends `outgoing()`. It is awaited for `patience`, and its acknowledgement is of use for `limit`.
TENURE_INLINE void machine::send_write(duration patience, duration limit) {
  const bool replaces = phase_ == phase::leading || expiry().present();
  out_.request = request_.kind = replaces ? request_kind::replace : request_kind::create;
  ++request_.id;
  request_.sent = now_.steady;
  request_.overdue_at = now_.steady + std::min(patience, limit);
  request_.deadline = now_.steady + limit;
  request_.expected = bidder_.version();
  request_.state = outgoing().mark ? outgoing().mark->state : mark_state::reserved;
  if (request_.state != mark_state::held) return;
  request_.stamp = bidder_.restamp(now_, phase_ == phase::leading && now_.steady < renew_at_);
  if (annotations_.carried_wish()) drop_spent_wish();
  request_.revision = annotations_.send(now_.steady);
  if (!sender_) return;
  sender_->on_write(request_.id);
  obey_promise();
}

/// A reservation or an empty record needs no acknowledgement, since a read that finds it does as well.
TENURE_INLINE void machine::stop_awaiting() {
  if (request_.is_write() && request_.state != mark_state::reserved) open_writes_.add(request_);
  request_.kind = request_kind::none;
}

TENURE_INLINE void machine::learn_pace(const sent_request& answered) {
  pace_ = std::min(now_.steady - answered.sent, limits_.slowest_store);
  if (pace_ > limits_.slowest_for_handover || annotations_.is_slow()) weigh_pace();
}

TENURE_INLINE void machine::learn_write_pace(const sent_request& acknowledged) {
  learn_pace(acknowledged);
  write_pace_ = pace_;
}

TENURE_INLINE void machine::on(const input::read_answered& answer) {
  if (answer.request_id != request_.id || !awaiting() || request_.is_write()) return;
  if (std::exchange(request_.kind, request_kind::none) == request_kind::history) return standby_recalled(answer.result);
  if (const auto* fault = std::get_if<failure>(&answer.result)) return on_failure(request_kind::read, *fault);
  if (phase_ == phase::standby) return standby_read(answer.result);
  must_read_ = false;
  phase_ == phase::leading ? leader_read(answer.result) : releaser_read(answer.result);
}

/// Nearly all answers are to a renewal that went well, so that case is tried first. Here and elsewhere, `noinline`
/// keeps what is rare out of the renew path's functions.
TENURE_INLINE void machine::on(const input::write_answered& answer) {
  const auto* write = std::get_if<written>(&answer.result);
  const bool renews = phase_ == phase::leading && answer.request_id == request_.id && request_.is_write();
  if (renews && write != nullptr && write->version != bidder_.version()) return on_renewed(request_, write->version);
  sort_write_answer(answer);
}

[[gnu::noinline]] TENURE_INLINE void machine::sort_write_answer(const input::write_answered& answer) {
  if (answer.request_id == offer_id_) return on_offer_answered(answer.result);
  if (answer.request_id != request_.id || !request_.is_write()) {
    if (const auto write = open_writes_.take(answer.request_id)) on_late_answer(*write, answer.result);
    return;
  }
  const auto kind = std::exchange(request_.kind, request_kind::none);

  if (const auto* write = std::get_if<written>(&answer.result)) {
    // A write that left the version where it was restarted nobody's wait.
    if (kind == request_kind::replace && write->version == bidder_.version()) return on_conflict();
    on_acknowledged(kind, request_, write->version);
  } else if (const auto* fault = std::get_if<failure>(&answer.result)) {
    if (phase_ == phase::standby && bidder_.has_claim() && !fault->may_have_committed) --open_bids_;
    on_failure(kind, *fault);
  } else if (phase_ == phase::leading && std::holds_alternative<absent>(answer.result)) {
    leader_read(absent{});
  } else {
    if (phase_ == phase::standby && bidder_.has_claim()) --open_bids_;
    if (kind == request_kind::create) bidder_.hear_of_record();
    on_conflict();
  }
}

TENURE_INLINE void machine::on_acknowledged(request_kind kind, const sent_request& write,
                                            const store_version& version) {
  if (phase_ == phase::leading) return on_renewed(write, version);
  note_acknowledgement(write);
  phase_ == phase::releasing ? releaser_acknowledged(write, version) : standby_acknowledged(kind, write, version);
}

/// The store has moved on, which answers a read that is awaited. Any other write of ours expected an older version, so
/// it was either applied earlier, and buys less time, or can no longer be applied. But it may buy more than a write
/// that buys none.
TENURE_INLINE void machine::note_acknowledgement(const sent_request& write) {
  learn_write_pace(write);
  request_.kind = request_kind::none;
  if (phase_ != phase::leading || !buys_no_time(write)) open_writes_.clear();
  must_read_ = false;
  on_success();
}

/// The refusal of an overdue write decides little, as the request that followed it finds out what there is to know.
TENURE_INLINE void machine::on_late_answer(const sent_request& write, const write_result& result) {
  if (phase_ == phase::releasing && write.id == request_.id) retry_at_ = long_ago;  // The release waited for this.
  if (const auto* applied = std::get_if<written>(&result)) return on_late_acknowledgement(write, applied->version);

  const auto* fault = std::get_if<failure>(&result);
  if (fault != nullptr && fault_) {
    fault_ = *fault;  // The lock knows better than we did why there was no answer.
    events_.report(operation(write.kind), *fault, now_.steady);
  }
  if (phase_ == phase::standby && (fault == nullptr || !fault->may_have_committed)) --open_bids_;
  if (phase_ == phase::leading && std::holds_alternative<absent>(result)) leader_read(absent{});
}

TENURE_INLINE void machine::on_late_acknowledgement(const sent_request& write, const store_version& version) {
  if (write.kind == request_kind::replace && version == write.expected) return;
  if (version > bidder_.version()) {
    // A create that lands after we have seen a record shows that the record was deleted, and so it buys nothing.
    if (write.kind == request_kind::replace || !expiry().present()) on_acknowledged(write.kind, write, version);
    return;
  }

  // A read has shown the write already, and the request that is awaited builds on it. Only its time is news.
  learn_write_pace(write);
  if (phase_ == phase::leading && write.kind == request_kind::replace) return extend_term(write);
  if (phase_ == phase::standby && version == bidder_.version()) on_bid_stored(write);
}

TENURE_INLINE void machine::on_overdue() {
  const auto kind = request_.kind;
  stop_awaiting();
  on_failure(kind, {errc::timed_out, "no answer within " + format_rounded(request_.overdue_at - request_.sent)});
}

TENURE_INLINE void machine::on_conflict() {
  // Two come from ordinary races. More mean that somebody keeps writing, and hurrying would only add to it.
  constexpr unsigned prompt_retries = 2;
  must_read_ = true;
  if (++conflicts_ <= prompt_retries) return;
  const auto longest = longest_pause(settings_.timings);
  retry_at_ = now_.steady + random_.backoff(conflicts_ - prompt_retries, longest / 32, longest);
}

TENURE_INLINE void machine::on_failure(request_kind kind, const failure& fault) {
  const auto& t = settings_.timings;
  ++failures_;
  ++request_failures_;
  renewal_failures_ += phase_ == phase::leading ? 1 : 0;
  if (kind != request_kind::history) fault_ = fault;  // Like a watch, the history only saves time.
  events_.report(operation(kind), fault, now_.steady);

  // A leader just writes again: if the failed write was applied, the conflict tells it so.
  if (phase_ == phase::standby && kind != request_kind::read) must_read_ = true;

  // Counted from the send, so that a timeout is its own pause.
  const auto longest = phase_ == phase::standby ? t.retry_period : longest_pause(t);
  retry_at_ = request_.sent + random_.backoff(failures_, longest_pause(t) / 8, longest);

  if (fault.retry_after <= duration::zero()) return;
  auto asked = now_.steady + std::min(fault.retry_after, std::max<duration>(t.lease_duration, std::chrono::minutes{1}));
  // One refusal must not end a term, so a leader keeps a last attempt.
  const auto last_attempt = valid_until_ == long_ago ? long_ago : lease_valid_until_ - attempt_limit(t);
  if (phase_ == phase::leading && now_.steady < last_attempt) asked = std::min(asked, last_attempt);
  retry_at_ = std::max(retry_at_, asked);
}

TENURE_INLINE void machine::on_success() {
  failures_ = conflicts_ = 0;
  retry_at_ = long_ago;
  fault_.reset();
}

TENURE_INLINE std::string_view machine::operation(request_kind kind) const {
  if (phase_ == phase::releasing) return "release the lease";
  if (kind == request_kind::read) return "read the lease";
  if (kind == request_kind::history) return "read the lease's history";
  if (kind == request_kind::create) return "create the lease";
  return phase_ == phase::leading ? "renew the lease" : "acquire the lease";
}

}  // namespace tenure::detail
