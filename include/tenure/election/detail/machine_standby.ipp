#pragma once

// The state machine as a standby: following the record, and acquiring it.

#include <tenure/detail/config.hpp>
#include <tenure/election/detail/machine.hpp>

namespace tenure::detail {

TENURE_INLINE void machine::plan_standby() {
  const instant now = now_.steady;
  if (!awaiting()) {
    for (const auto& report : std::exchange(deferred_reports_, {})) take_report(report);
  }

  // A read that only checks on the watch does not hold up a takeover, unless the store is very slow.
  const auto may_write = [&] { return !must_read_ && (!awaiting() || request_.kind == request_kind::read); };
  if (may_write() && now >= std::max(retry_at_, take_at())) {
    try_to_acquire();
  } else if (!awaiting() && now >= std::max(retry_at_, read_at())) {
    send_read(standby_patience(), needs_history() && !must_read_ ? request_kind::history : request_kind::read);
    // A lock may serve one request at a time. Behind a slow read, a bid would buy too little time to be renewed.
    if (2 * pace_ > slowest_store(settings_.timings)) retry_at_ = now + pace_;
  }

  const instant offer_at = plan_offer();
  const instant watch_at = plan_watch();
  wake_at_ = std::min({watch_at, offer_at, awaiting() ? request_.overdue_at : std::max(retry_at_, read_at())});
  if (may_write()) wake_at_ = std::min(wake_at_, std::max(retry_at_, take_at()));
  if (!receiver_) return;
  if (!out_.send_message) send_message(receiver_->plan(now));
  wake_at_ = std::min(wake_at_, std::max(receiver_->wake_at(), now + duration{1}));
}

/// Gives when to open the next watch.
TENURE_INLINE instant machine::plan_watch() {
  on_first_attempt_ = on_first_attempt_ && awaiting() && failures_ == 0 && conflicts_ == 0;
  if (on_first_attempt_) return never;
  if (now_.steady >= watch_.open_at()) {
    watch_.open();
    out_.open_watch = true;
  }
  return watch_.open_at();
}

TENURE_INLINE instant machine::take_at() const {
  if (!settings_.campaign) return never;
  const auto deferred = expiry().vacant() ? after(expiry().changed_at(), vacancy_deference()) : long_ago;
  const auto free_at = std::min(bidder_.write_at(std::max(deferred, yield_until_)), early_bid_at());
  return std::max({free_at, bidder_.doubt_until(), expiry().must_reserve() ? reservations_.open_at() : long_ago});
}

TENURE_INLINE instant machine::read_at() const {
  if (must_read_ || needs_history()) return long_ago;
  if (!watch_.is_live()) return std::min(poll_at_, deputy_reads_at());
  // A watch can die in silence. The read each minute also keeps the connection for the acquiring write open.
  // Only an answer ends a fault, however much the watch reports, so until then it reads about as often as it would
  // poll. That is out of step with the leader's renewals, whose reports would overtake each read.
  const duration interval = fault_ ? settings_.timings.retry_period * 5 / 4 : std::chrono::minutes{1};
  const auto routine = std::min(last_read_ + interval, deputy_reads_at());
  const auto holder_overdue = after(expiry().changed_at(), duration{expiry().relied_on()} / 2);
  return holder_overdue > last_read_ && !expiry().vacant() ? std::min(routine, holder_overdue) : routine;
}

/// A slow store gets longer after each failure, since a standby has no deadline to keep.
TENURE_INLINE duration machine::standby_patience() const {
  const auto& t = settings_.timings;
  auto patience = std::max(attempt_limit(t), least_patience());
  for (unsigned i = 0; i < failures_ && patience < t.renew_deadline; ++i) patience *= 2;
  return std::min(patience, t.renew_deadline);
}

TENURE_INLINE void machine::try_to_acquire() {
  const auto& t = settings_.timings;
  if (!bidder_.has_claim()) open_bids_ = slow_bids_ = 0;
  if (expiry().must_reserve()) reservations_.spend(now_.steady);
  if (receiver_ && now_.steady < bidder_.write_at()) receiver_->set_has_bid(true);
  const auto nonce = tagged(random_.next(), can_hand_over() ? nonce_tag::hands_over : nonce_tag::never_hands_over);
  bidder_.prepare({mark_state::held, nonce, 0, published_duration(t), settings_.identity}, second_lag(t), now_.wall);
  if (bidder_.has_claim()) {
    ++open_bids_;
    annotate_claim();
  } else {
    open_writes_.clear();
  }
  send_write(standby_patience(), t.renew_deadline);
}

/// If no term starts, the bid is written again at once. That is so if it bought no time, or too little for a renewal
/// that takes as long: it may have waited for a connection. So may the next, while the transport learns that the link
/// is slow and not dead. After a few the term starts all the same, since a lease must not be held without its work.
TENURE_INLINE void machine::on_bid_stored(const sent_request& bid) {
  constexpr unsigned most_slow_bids = 3;
  const auto took = now_.steady - bid.sent;
  const auto bought = settings_.timings.renew_deadline;
  if (2 * took < bought || (took < bought && slow_bids_ == most_slow_bids)) return start_term(bid);
  // A bid that left before the last slow bid was answered needed a handshake of its own, so it proves nothing.
  if (bid.sent < slow_bid_answered_) return;
  slow_bid_answered_ = now_.steady;
  slow_bids_ = std::min(slow_bids_ + 1, most_slow_bids);
}

TENURE_INLINE void machine::standby_acknowledged(request_kind kind, const sent_request& write,
                                                 const store_version& version) {
  const snapshot stored{bidder_.record_with(write.stamp), version};
  if (write.state == mark_state::reserved && stored.value.mark) {
    events_.say(event_kind::warning,
                "the lease was deleted or replaced, perhaps under a leader; reserved it, and waiting " +
                    format_duration(stored.value.lease_duration) + " before leading");
  }
  const bool was_create = kind == request_kind::create;
  if (was_create) take_reports_before(version);
  if (!bidder_.confirm(stored, was_create, now_)) return observe(stored);
  if (receiver_) follow_notice(nullptr);
  on_bid_stored(write);
}

TENURE_INLINE void machine::standby_read(const read_result& result) {
  const auto* seen = std::get_if<snapshot>(&result);
  const bool is_news = seen != nullptr ? seen->version != bidder_.version() : expiry().present();
  if (is_news && !must_read_ && watch_.is_live()) {
    watch_.overtake(now_.steady, settings_.timings.lease_duration, random_);
    out_.close_watch = true;
  }
  const bool had_failed = failures_ > 0;

  learn_pace(request_);
  must_read_ = false;
  last_read_ = now_.steady;
  const auto period = settings_.timings.retry_period;
  poll_at_ = now_.steady + random_.between(period, period + period / 5);
  if (seen != nullptr) take_reports_before(seen->version);
  observe(result);
  if (is_chosen()) poll_at_ = now_.steady + period / 4;  // The others will not wait for as long as R.

  // While a write is due, a good read says nothing of whether writes work, so the pauses go on growing.
  if (take_at() <= now_.steady || needs_history()) return;
  on_success();
  if (had_failed) watch_.store_recovered(now_.steady);
}

TENURE_INLINE void machine::standby_recalled(const read_result& earlier) {
  if (!bidder_.recall(earlier, now_)) return on_failure(request_kind::history, std::get<failure>(earlier));
  if (take_at() > now_.steady) on_success();
}

TENURE_INLINE void machine::on(const input::watch_reported& report) {
  if (report.watch_id != watch_.id() || !watch_.is_open()) return;
  if (const auto* fault = std::get_if<failure>(&report.result)) {
    events_.report("watch the lease, so polling it", *fault, now_.steady);
    watch_.fail(now_.steady, settings_.timings.lease_duration, fault->retry_after, random_);
    out_.close_watch = true;
    return;
  }
  watch_.hear(now_.steady);

  // Whatever is awaited was asked on the strength of what we know now, so that must not change under it.
  if (request_.kind == request_kind::read && !must_read_) {
    const auto* seen = std::get_if<snapshot>(&report.result);
    if (seen != nullptr && seen->version <= bidder_.version()) return;
    request_.kind = request_kind::none;
    last_read_ = now_.steady;  // The watch has passed its check.
  }
  constexpr std::size_t most_deferred = 16;
  if (deferred_reports_.size() == most_deferred) deferred_reports_.pop_back();
  deferred_reports_.push_back(report.result);
}

TENURE_INLINE void machine::take_report(const read_result& report) {
  if (const auto* seen = std::get_if<snapshot>(&report)) {
    if (seen->version > bidder_.version()) observe(report);
  } else if (expiry().present()) {
    must_read_ = true;  // A deletion carries no version, so it may be old news.
  }
}

/// Reports that came before an answer may show a holder that the answer no longer shows.
TENURE_INLINE void machine::take_reports_before(const store_version& answered) {
  for (const auto& report : deferred_reports_) {
    const auto* seen = std::get_if<snapshot>(&report);
    if (seen != nullptr && seen->version < answered) take_report(report);
  }
}

TENURE_INLINE void machine::observe(const read_result& result) {
  const auto* seen = std::get_if<snapshot>(&result);
  const bool is_our_bid = seen != nullptr && bidder_.observe(*seen, now_);
  if (receiver_) follow_notice(is_our_bid ? nullptr : seen);
  if (is_our_bid) return;
  if (seen == nullptr) bidder_.observe_absence(now_.steady);
  if (!bidder_.has_claim()) open_writes_.clear();
  if (seen == nullptr) {
    seen_wish_.reset();
    return events_.name_leader({});
  }
  follow_wish(seen->value);
  leaders_note_ = note_of(seen->value);

  const auto& mark = seen->value.mark;
  const bool is_our_old_term = mark && mark->nonce == term_.nonce && seen->value.holder == settings_.identity;
  if (expiry().shows_reservation() || expiry().shows_ended_term() || is_our_old_term) return events_.name_leader({});
  if (!same_spec(seen->value, release_)) yield_until_ = long_ago;  // Somebody has had a turn since our release.
  events_.name_leader(seen->value.holder);
  events_.remark_on(seen->value, settings_.identity, published_duration(settings_.timings));
}

TENURE_INLINE void machine::close_watch() {
  on_first_attempt_ = false;
  out_.close_watch = out_.close_watch || watch_.is_open();
  watch_.close();
  deferred_reports_.clear();
}

}  // namespace tenure::detail
