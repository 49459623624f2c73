#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/election/detail/bidder.hpp>

namespace tenure::detail {

TENURE_INLINE bool bidder::observe(const snapshot& seen, moment now) {
  const bool is_our_bid = recognise(seen);
  // Our bids were conditional on the record as we knew it, so they can no longer be applied.
  if (!is_our_bid && (seen.version != version_ || !expiry_.present())) claim_.reset();
  remember(seen, now);
  return is_our_bid;
}

TENURE_INLINE void bidder::observe_absence(instant now) {
  if (expiry_.present()) claim_.reset();
  expiry_.see_absent(now);
}

TENURE_INLINE bool bidder::recognise(const snapshot& seen) {
  if (!claim_ || !claim_->owns(seen.value)) return false;
  if (seen.version != version_) claim_->settle(*seen.value.renew_time);
  version_ = seen.version;
  return true;
}

TENURE_INLINE void bidder::remember(const snapshot& seen, moment now) {
  if (names_term(seen.value)) {
    doubt_until_ = long_ago;
  } else if (has_history_ && seen.version != version_ && !expiry_.follows_directly(seen.value)) {
    doubt_until_ = after(now.steady, expiry_.own_duration());
  }
  version_ = seen.version;
  expiry_.see(seen.value, now);
}

TENURE_INLINE bool bidder::recall(const read_result& earlier, moment now) {
  const auto* fault = std::get_if<failure>(&earlier);
  if (fault != nullptr && fault->code != errc::forbidden && fault->code != errc::rejected) return false;
  if (const auto* found = std::get_if<snapshot>(&earlier)) expiry_.recall(found->value, now);
  doubt_until_ = long_ago;
  return true;
}

TENURE_INLINE instant bidder::doubt_until() const {
  return expiry_.present() && !(claim_ && claim_->is_stored()) ? doubt_until_ : long_ago;
}

TENURE_INLINE instant bidder::write_at(instant not_before) const {
  // A bid whose reply was lost is written again.
  if (claim_ && claim_->is_stored()) return long_ago;
  if (expiry_.must_reserve() || must_create_empty()) return long_ago;
  return std::max(expiry_.free_at(), not_before);
}

TENURE_INLINE void bidder::prepare(term_mark ours, duration second_lag, wall_time now) {
  if (must_create_empty()) {
    unclaimed_ = {};
  } else if (expiry_.must_reserve()) {
    claim_.reset();
    unclaimed_ = first_record(
        {mark_state::reserved, ours.nonce, expiry_.transitions(), expiry_.reservation(), std::move(ours.holder)}, now);
  } else if (!claim_) {
    ours.transitions = expiry_.next_transitions();
    claim_.emplace(std::move(ours), now, second_lag);
  }
}

TENURE_INLINE void bidder::prepare_offer(std::string handover) {
  unclaimed_ = expiry_.last();
  unclaimed_.annotations.handover = std::move(handover);
}

TENURE_INLINE record bidder::record_with(const claim::stamp& sent) const {
  auto stamped = outgoing();
  if (claim_) stamped.renew_time = sent.renew_time;
  return stamped;
}

TENURE_INLINE bool bidder::confirm(const snapshot& stored, bool was_create, moment now) {
  // If a record came and went while the create was under way, ours only stands in for that one.
  if (was_create && expiry_.present()) claim_.reset();
  // No term can lie between a record and the write that replaced it, so the history has nothing new to say.
  if (!was_create && !claim_ && expiry_.present()) version_ = std::max(version_, stored.version);
  if (!claim_) return false;
  remember(stored, now);
  claim_->settle(*stored.value.renew_time);
  return true;
}

TENURE_INLINE void bidder::confirm_renewal(const claim::stamp& sent, const store_version& version) {
  version_ = version;
  claim_->settle(sent.renew_time);
}

}  // namespace tenure::detail
