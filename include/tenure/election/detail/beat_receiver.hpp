#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <tenure/election/detail/beat_message.hpp>
#include <tenure/election/heartbeat.hpp>

namespace tenure::detail {

/// A standby's side of the heartbeats: it calls on the leader, promises, and knows when it may bid early.
class beat_receiver {
 public:
  /// `timeout` only paces the calls.
  beat_receiver(const std::string& identity, duration timeout, std::uint64_t node, ticket_source draw)
      : call_{.turn = node, .identity = valid_text(identity, beat_message::longest_identity)},
        timeout_{timeout},
        draw_{std::move(draw)} {}

  /// The term that it follows, or last did.
  [[nodiscard]] std::uint64_t term() const { return call_.term; }
  [[nodiscard]] std::uint64_t ticket() const { return call_.ticket; }

  /// What the record shows now, if that is another's term with heartbeats.
  void see(std::optional<heartbeat_notice> notice) {
    shown_ = std::move(notice);
    if (!shown_) return;
    const bool is_new_term = std::exchange(call_.term, shown_->term) != shown_->term;
    if (is_new_term) call_.ticket = draw_();
    if (!is_new_term && shown_->turn <= turn_) return;
    turn_ = shown_->turn;
    is_our_turn_ = false;
    call_at_ = long_ago;
    pause_ = timeout_ / 30;
  }

  /// The reply, if any.
  [[nodiscard]] std::optional<addressed_message> hear(addressed_message heard, instant now) {
    auto& message = heard.message;
    if (message.kind != beat_kind::beat || message.ticket != call_.ticket) return std::nullopt;
    // Our bid may yet be applied, so we can neither promise nor resign.
    if (has_bid_ || !is_heartbeat_timeout(message.timeout)) return std::nullopt;
    if (message.turn > turn_) is_our_turn_ = true;
    turn_ = std::max(turn_, message.turn);
    // The leader may not know yet that its write has dropped us.
    message.kind = is_our_turn_ && message.turn == turn_ ? beat_kind::promise : beat_kind::resignation;
    if (message.kind == beat_kind::resignation) return heard;
    promised_until_ = std::max(promised_until_, now + message.timeout);
    call_at_ = now + message.timeout / 2;
    return last_promise_ = std::move(heard);
  }

  /// Ends our turn for good. Gives what tells the leader so, if anything.
  [[nodiscard]] std::optional<addressed_message> resign() {
    is_our_turn_ = false;  // Even if it has ended already, the leader may not know that.
    if (!last_promise_ || has_bid_) return std::nullopt;
    last_promise_->message.kind = beat_kind::resignation;
    return last_promise_;
  }

  /// The call that is due, if any. While there is a deputy, a call only shows the leader that a better one exists.
  [[nodiscard]] std::optional<addressed_message> plan(instant now) {
    if (now < wake_at()) return std::nullopt;
    call_at_ = now + pause_;
    pause_ = std::min(2 * pause_, shown_->deputy.empty() ? timeout_ / 2 : 5 * timeout_);
    return {{shown_->address, call_}};
  }

  [[nodiscard]] instant wake_at() const { return shown_ && !has_bid_ ? call_at_ : never; }

  /// When our promise runs out, or `never` if it is not our turn.
  [[nodiscard]] instant promised_until() const { return is_our_turn_ ? promised_until_ : never; }

  /// From then on the record's present version may be replaced.
  [[nodiscard]] instant bid_at() const { return shown_ && shown_->turn == turn_ ? promised_until() : never; }

  /// From the sending of an early bid until the record has moved on, so that it can no longer be applied.
  void set_has_bid(bool has_bid) { has_bid_ = has_bid; }

 private:
  beat_message call_;
  duration timeout_;
  ticket_source draw_;
  std::optional<heartbeat_notice> shown_;
  std::uint64_t turn_ = 0;  // The latest that the record or a beat has shown.
  bool is_our_turn_ = false;
  bool has_bid_ = false;
  instant promised_until_ = long_ago;
  std::optional<addressed_message> last_promise_;
  instant call_at_ = never;
  duration pause_{};
};

}  // namespace tenure::detail
