#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/election/detail/expiry_tracker.hpp>

namespace tenure::detail {

TENURE_INLINE void expiry_tracker::see(const record& seen, moment now) {
  const bool mark_vanished = present_ && last_->mark && !seen.mark && !continues_term(seen);
  if (mark_vanished) displace(now.steady, std::max(own_duration_, last_->mark->lease_duration));
  if (!present_ || !same_spec(*last_, seen) || (seen.mark && seen.mark != last_->mark)) see_change(seen, now);
  if (seen.mark || !seen.holder.empty()) recalled_wait_ = {};
  last_ = seen;
  present_ = existed_ = true;
}

TENURE_INLINE void expiry_tracker::recall(const record& earlier, moment now) {
  // Between two records of holders that leave no mark there is an ordinary renewal, takeover or release.
  if (!earlier.mark && last_->acquire_time && !shows_reservation()) return;
  auto believed = earlier;
  // Deleting the record is how people get rid of an absurd duration.
  if (!earlier.mark && earlier.lease_duration > std::chrono::hours{1}) believed.lease_duration = own_duration_;
  expiry_tracker then{own_duration_, std::nullopt};
  then.see(believed, now);
  if (then.free_at() <= now.steady) return;
  displaced_until_ = std::max(displaced_until_, then.free_at());
  // A step does not put its mark back, so a later clearing would pass for client-go's release.
  if (!term_ && !last_->mark && then.continues_term(*last_)) term_ = then.term_;
  const bool was_emptied = vacant() && !last_->acquire_time;
  if (was_emptied) recalled_wait_ = std::chrono::ceil<std::chrono::seconds>(then.free_at() - now.steady);
}

TENURE_INLINE bool expiry_tracker::looks_abandoned(wall_time now) const {
  if (!present_ || holder_has_written_) return false;
  const auto renewed = last_->renew_time ? last_->renew_time : last_->acquire_time;
  auto lasts = std::max(last_->lease_duration, last_->mark ? last_->mark->lease_duration : std::chrono::seconds{});
  if (lasts.count() == 0) lasts = own_duration_;
  // A time far ahead is from a wrong clock, and says as little as none.
  return !renewed || now >= *renewed + lasts || *renewed > now + std::chrono::hours{1};
}

TENURE_INLINE void expiry_tracker::see_absent(instant now) {
  if (present_) displace(now, relied_on_);
  if (present_ || changed_at_ == long_ago) changed_at_ = now;
  stated_until_ = long_ago;
  present_ = false;
  term_.reset();
}

TENURE_INLINE instant expiry_tracker::free_at() const {
  return std::max(displaced_until_, shows_ended_term() ? long_ago : std::max(holder_until_, stated_until_));
}

TENURE_INLINE bool expiry_tracker::shows_ended_term() const {
  return ended_ && present_ && term_ && last_->mark && term_->state == mark_state::held &&
         term_->nonce == ended_->nonce && last_->renew_time >= ended_->began;
}

TENURE_INLINE bool expiry_tracker::follows_directly(const record& next) const {
  if (!present_ || !next.acquire_time) return false;
  if (same_spec(*last_, next) && last_->mark == next.mark) return true;
  if (vacant() || last_->mark || next.mark || next.transitions != last_->transitions) return false;
  // client-go's release has one time for both.
  return next.acquire_time == last_->acquire_time || (next.holder.empty() && next.acquire_time == next.renew_time);
}

TENURE_INLINE std::int32_t expiry_tracker::transitions() const {
  return last_ ? std::max(last_->transitions, last_->mark ? last_->mark->transitions : 0) : 0;
}

TENURE_INLINE std::int32_t expiry_tracker::next_transitions() const {
  if (!present_ || *last_ == record{}) return 0;
  return std::min(transitions(), std::numeric_limits<std::int32_t>::max() - 1) + 1;
}

TENURE_INLINE bool expiry_tracker::describes(const term_mark& mark, const record& seen) {
  return mark.holder == seen.holder && mark.transitions == seen.transitions;
}

TENURE_INLINE bool expiry_tracker::continues_term(const record& seen) const {
  return term_ && describes(*term_, seen) &&
         (!seen.mark || (seen.mark->nonce == term_->nonce && seen.mark->state != mark_state::released));
}

TENURE_INLINE bool expiry_tracker::proves_term_over(const record& seen) const {
  if (!seen.mark) return false;
  if (seen.mark->nonce == term_->nonce) return seen.mark->state == mark_state::released;
  return seen.mark->state != mark_state::reserved && seen.mark->transitions > term_->transitions;
}

TENURE_INLINE bool expiry_tracker::evicts_holder(const record& seen) const {
  if (same_spec(seen, record{})) return true;
  if (seen.holder.empty() || seen.transitions > last_->transitions) return false;
  return seen.holder != last_->holder || seen.transitions != last_->transitions;
}

TENURE_INLINE void expiry_tracker::see_change(const record& seen, moment now) {
  changed_at_ = now.steady;
  holder_has_written_ = holder_has_written_ || (last_ && !seen.holder.empty() && !same_spec(*last_, seen));
  const bool had_foreign_holder = !term_ && !vacant();
  if (had_foreign_holder && evicts_holder(seen)) displace(now.steady, relied_on_);
  if (term_ && !continues_term(seen)) close_term(seen, now.steady);

  // The last holder may have renewed, unseen, just before this change. So its duration counts once more.
  auto wait = relied_on_;
  if (seen.mark && seen.mark->state != mark_state::released) {
    const auto& mark = *seen.mark;
    if (describes(mark, seen)) {
      term_ = mark;
    } else if (seen.transitions <= mark.transitions) {
      displace(now.steady, mark.lease_duration);  // An edit: a takeover would have counted a transition.
    } else if (!last_ || last_->mark != mark) {
      wait = std::max(wait, mark.lease_duration);  // Left in place by a takeover that we did not see.
    }
  }

  if (seen.holder.empty()) return forget_holder();
  const auto stated = seen.lease_duration > std::chrono::seconds::zero() ? seen.lease_duration : own_duration_;
  relied_on_ = counted_on(seen, stated);
  holder_until_ = std::max(holder_until_, after(now.steady, left_of(std::max(wait, relied_on_), seen, now)));
  stated_until_ = after(now.steady, left_of(stated, seen, now));
}

TENURE_INLINE std::chrono::seconds expiry_tracker::counted_on(const record& seen, std::chrono::seconds stated) const {
  if (term_ && term_->state != mark_state::step) return term_->lease_duration;
  if (term_) stated = std::max(stated, term_->lease_duration);
  const bool same_holder = !vacant() && seen.holder == last_->holder && seen.acquire_time == last_->acquire_time;
  return same_holder ? std::max(relied_on_, stated) : stated;
}

TENURE_INLINE void expiry_tracker::close_term(const record& seen, instant now) {
  // client-go compares whole seconds, so its takeover may come up to one second before ours would.
  const bool taken_over = seen.transitions > term_->transitions && now + std::chrono::seconds{1} >= holder_until_;
  if (proves_term_over(seen)) {
    forget_holder();
  } else if (taken_over) {
    displaced_until_ = std::max(displaced_until_, holder_until_);
  } else {
    displace(now, relied_on_);
  }
  term_.reset();
}

TENURE_INLINE void expiry_tracker::forget_holder() {
  holder_until_ = stated_until_ = long_ago;
  relied_on_ = {};
}

TENURE_INLINE duration expiry_tracker::left_of(std::chrono::seconds wait, const record& seen, moment now) const {
  using std::chrono::microseconds;
  if (!wall_clock_skew_ || !seen.renew_time || shows_reservation()) return wait;
  const auto age = now.wall - *seen.renew_time - std::chrono::ceil<microseconds>(*wall_clock_skew_);
  return wait - std::clamp<microseconds>(age, {}, wait);
}

}  // namespace tenure::detail
