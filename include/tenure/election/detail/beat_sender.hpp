#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <tenure/election/detail/beat_message.hpp>
#include <tenure/election/detail/rate_limits.hpp>
#include <tenure/election/heartbeat.hpp>

namespace tenure::detail {

/// The leader's side of the heartbeats, for one term: it chooses a deputy, beats, and knows when it is bound.
///
/// A caller is offered a turn, and is chosen by its first promise. The leader is bound from the sending of a write that
/// names it, until a later write without it is acknowledged or it resigns. There is one deputy at a time.
class beat_sender {
 public:
  beat_sender(std::uint64_t term, std::string address, duration timeout, std::uint64_t node)
      : notice_{.term = term, .address = std::move(address)},
        timeout_{timeout},
        node_{node},
        appointments_{2 * timeout, 4} {}

  /// For the next write.
  [[nodiscard]] const heartbeat_notice& notice() const { return notice_; }

  /// Whether the store has yet to acknowledge that notice.
  [[nodiscard]] bool wants_write() const { return stored_turn_ != notice_.turn; }

  /// When the last beat that bought a promise was sent, or `never` while the leader is free.
  [[nodiscard]] instant promised_from() const { return is_bound() ? deputy_->promised_from : never; }

  [[nodiscard]] std::optional<std::uint64_t> ticket() const {
    return deputy_ ? std::optional{deputy_->ticket} : std::nullopt;
  }

  /// `pace` is how long a write takes. A silent deputy must be dropped within a third of T, which may take four round
  /// trips: a renewal in flight, a conflict, a read and the write. So a deputy is dismissed at a pace of T / 12.
  [[nodiscard]] bool is_prompt(duration pace) const { return pace <= timeout_ / 16; }

  void hear(const addressed_message& heard, instant now, duration pace) {
    const auto& message = heard.message;
    if (message.kind == beat_kind::call) return hear_call(heard, now, pace);
    if (!deputy_ || message.ticket != deputy_->ticket || message.turn != deputy_->turn) return;
    if (message.kind == beat_kind::resignation) {
      dismiss();
      deputy_.reset();
    } else if (message.kind == beat_kind::promise && message.sent > deputy_->promised_from &&
               message.sent >= deputy_->called_at && message.sent <= now) {
      take_promise(message.sent, now);
    }
  }

  /// Gives up on a silent deputy, and gives the beat that is due, if any. Call it before any write at `now`.
  [[nodiscard]] std::optional<addressed_message> plan(instant now, duration pace) {
    if (deputy_ && (now >= silent_at() || (is_bound() && pace > timeout_ / 12))) dismiss();
    if (!deputy_ || now < deputy_->beat_at) return std::nullopt;
    // A call may have a forged sender, so it gets only one beat.
    deputy_->beat_at = deputy_->promised_from == long_ago ? never : now + timeout_ / 40;
    return {{deputy_->address, {beat_kind::beat, notice_.term, deputy_->ticket, deputy_->turn, now, timeout_}}};
  }

  [[nodiscard]] instant wake_at() const { return deputy_ ? std::min(deputy_->beat_at, silent_at()) : never; }

  /// The write with this id, which is greater than all before, is being sent with `notice()`.
  void on_write(std::uint64_t id) {
    if (std::exchange(sent_turn_, notice_.turn) != notice_.turn) first_sent_in_ = id;
    if (!notice_.deputy.empty()) deputy_->is_named = true;
  }

  void on_acknowledged(std::uint64_t id) {
    if (id < first_sent_in_ || sent_turn_ != notice_.turn) return;
    stored_turn_ = notice_.turn;
    if (deputy_ && deputy_->is_dismissed) deputy_.reset();
  }

 private:
  struct appointee {
    std::string address;
    std::string identity;
    std::uint64_t ticket;
    std::uint64_t turn;
    bool is_near;  // On our node, so it would die with us.
    instant called_at;
    instant beat_at = long_ago;
    instant promised_from = long_ago;
    bool is_named = false;      // A write that names it has been sent.
    bool is_dismissed = false;  // The writes from now on do not.
  };

  [[nodiscard]] bool is_bound() const { return deputy_ && deputy_->is_named; }

  [[nodiscard]] instant silent_at() const {
    return deputy_->is_dismissed ? never : std::max(deputy_->called_at, deputy_->promised_from) + timeout_ / 3;
  }

  void hear_call(const addressed_message& call, instant now, duration pace) {
    const bool is_near = call.message.turn == node_;
    if (!is_prompt(pace) || now < appointments_.open_at() || (is_near && now < near_refused_until_)) return;
    if (!deputy_) {
      deputy_ = {call.peer, call.message.identity, call.message.ticket, ++turns_, is_near, now};
    } else if (deputy_->is_near && !is_near) {
      near_refused_until_ = now + timeout_;
      dismiss();
    }
  }

  void take_promise(instant sent, instant now) {
    // At whole multiples of the period, so that the beats of all of a process's Leases share a datagram.
    const auto period = promise_timings(timeout_).retry_period;
    deputy_->beat_at = sent + period - sent.time_since_epoch() % period;
    if (std::exchange(deputy_->promised_from, sent) != long_ago) return;
    appointments_.spend(now);
    notice_.turn = deputy_->turn;
    notice_.deputy = deputy_->identity;
  }

  /// A deputy that may have been named is still beaten, and its promises still count, until the leader is free.
  void dismiss() {
    if (!std::exchange(notice_.deputy, {}).empty()) notice_.turn = ++turns_;
    deputy_->is_dismissed = true;
    if (!is_bound()) deputy_.reset();
  }

  heartbeat_notice notice_;
  duration timeout_;
  std::uint64_t node_;
  std::optional<appointee> deputy_;
  std::uint64_t turns_ = 0;
  std::uint64_t sent_turn_ = 0;      // That of the last write,
  std::uint64_t first_sent_in_ = 0;  // and the id of the first write that had it.
  std::uint64_t stored_turn_ = 0;
  token_bucket appointments_;  // Each costs two writes, which a flapping link would otherwise bring without pause.
  instant near_refused_until_ = long_ago;
};

}  // namespace tenure::detail
