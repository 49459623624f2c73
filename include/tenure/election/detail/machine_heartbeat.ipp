#pragma once

// The state machine's heartbeats: what `beat_sender` and `beat_receiver` mean for a term and for a bid.

#include <tenure/detail/config.hpp>
#include <tenure/election/detail/machine.hpp>

namespace tenure::detail {

TENURE_INLINE void machine::enable_heartbeats(heartbeat_settings given) {
  heartbeat_ = std::move(given);
  receiver_.emplace(settings_.identity, heartbeat_.timeout, heartbeat_.node, heartbeat_.draw);
}

TENURE_INLINE beat_interest machine::interest() const {
  if (sender_) return {term_.nonce, sender_->ticket().value_or(0), sender_->ticket().has_value()};
  return receiver_ ? beat_interest{receiver_->term(), receiver_->ticket()} : beat_interest{};
}

TENURE_INLINE std::string machine::deputy() const {
  if (sender_) return announced_deputy_;
  return phase_ == phase::standby && !leader().empty() ? deputy_of(expiry().last()) : std::string{};
}

TENURE_INLINE void machine::on(const input::message_heard& news) {
  const auto term = news.heard.message.term;
  if (sender_ && term == term_.nonce) {
    const auto turn = sender_->notice().turn;
    sender_->hear(news.heard, now_.steady, write_pace_);
    follow_sender(turn);
  } else if (phase_ == phase::standby && receiver_ && term == receiver_->term()) {
    send_message(receiver_->hear(news.heard, now_.steady));
  }
}

/// A step has at most one.
TENURE_INLINE void machine::send_message(std::optional<addressed_message> message) {
  if (!message) return;
  message_ = *std::move(message);
  out_.send_message = true;
}

// The leader.

TENURE_INLINE void machine::start_beats() {
  sender_.emplace(term_.nonce, heartbeat_.address, heartbeat_.timeout, heartbeat_.node);
  announced_deputy_.clear();
  miss_deputy_at_ = now_.steady + 5 * heartbeat_.timeout;
}

TENURE_INLINE std::string machine::heartbeat_annotation(std::uint64_t nonce) const {
  return to_string(sender_ ? sender_->notice() : heartbeat_notice{.term = nonce, .address = heartbeat_.address});
}

[[gnu::noinline]] TENURE_INLINE void machine::plan_beats() {
  const auto turn = sender_->notice().turn;
  send_message(sender_->plan(now_.steady, write_pace_));
  follow_sender(turn);
  if (now_.steady < miss_deputy_at_) return;
  miss_deputy_at_ = never;
  const std::string why = sender_->is_prompt(write_pace_)
                              ? "no standby has answered at " + printable(heartbeat_.address) +
                                    " (UDP), or too many Leases on that port have one"
                              : "the store is too slow for the heartbeat timeout";
  events_.say(event_kind::warning, "there is no deputy, since " + why + "; a dead node would cost the lease duration",
              token_);
}

/// After each call of `sender_`, before which its notice had `turn`.
TENURE_INLINE void machine::follow_sender(std::uint64_t turn) {
  obey_promise();
  if (sender_->notice().turn == turn) return;
  annotate_claim();
  if (sender_->promised_from() != never) retry_at_ = long_ago;  // The term now depends on the next write.
}

TENURE_INLINE void machine::obey_promise() {
  const instant from = sender_->promised_from();
  const instant until = std::min(lease_valid_until_, after(from, promise_timings(heartbeat_.timeout).renew_deadline));
  const instant overrun = std::min(lease_overrun_at_, after(from, promised_work(heartbeat_.timeout)));
  out_.move_deadline = out_.move_deadline || until != valid_until_ || overrun != overrun_at_;
  valid_until_ = until;
  overrun_at_ = overrun;
}

[[gnu::noinline]] TENURE_INLINE void machine::on_notice_stored(const sent_request& write) {
  sender_->on_acknowledged(write.id);
  obey_promise();
  const auto& named = sender_->notice().deputy;
  if (sender_->wants_write() || named == announced_deputy_) return;
  events_.say(
      event_kind::info,
      named.empty() ? in_quotes(announced_deputy_) + " is no longer the deputy" : in_quotes(named) + " is the deputy",
      token_, {{"deputy", named}});
  announced_deputy_ = named;
  miss_deputy_at_ = named.empty() ? now_.steady + 5 * heartbeat_.timeout : never;
}

// A standby.

TENURE_INLINE void machine::follow_notice(const snapshot* seen) {
  if (!bidder_.has_claim()) receiver_->set_has_bid(false);
  const auto notice = seen != nullptr ? notice_of(seen->value) : std::nullopt;
  receiver_->see(notice && notice->term != term_.nonce ? notice : std::nullopt);
}

/// The leader's promise stands in for the wait for that leader, and for no other.
TENURE_INLINE instant machine::early_bid_at() const {
  return receiver_ ? std::max({receiver_->bid_at(), expiry().displaced_until(), yield_until_}) : never;
}

/// A deputy whose watch has failed may not know yet that the record names it.
TENURE_INLINE instant machine::deputy_reads_at() const {
  return receiver_ && receiver_->promised_until() > last_read_ ? receiver_->promised_until() : never;
}

}  // namespace tenure::detail
