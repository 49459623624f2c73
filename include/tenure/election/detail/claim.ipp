#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/election/detail/claim.hpp>

namespace tenure::detail {

TENURE_INLINE record first_record(term_mark mark, wall_time now) {
  return {mark.holder, mark.lease_duration, now, now, mark.transitions, std::move(mark)};
}

TENURE_INLINE record released_record(term_mark mark, wall_time now) {
  mark.state = mark_state::released;
  return {"", std::chrono::seconds{1}, now, now, mark.transitions, std::move(mark)};
}

TENURE_INLINE claim::stamp claim::restamp(moment now, bool early) {
  using std::chrono::floor;
  using std::chrono::seconds;
  stamp next{now.wall, now.steady};
  if (!sent_.empty()) {
    const stamp& last = sent_.back();
    const wall_time next_second = floor<seconds>(last.renew_time) + seconds{1};
    const bool second_is_spent = now.steady - last.second_began >= (early ? seconds{1} : second_lag_);
    next.renew_time = std::max(now.wall, second_is_spent ? next_second : last.renew_time + wall_time::duration{1});
    if (next.renew_time < next_second) next.second_began = last.second_began;
  }
  if (sent_.size() == most_remembered) sent_.erase(sent_.begin() + 1);
  sent_.push_back(next);
  outgoing_.renew_time = next.renew_time;
  return next;
}

/// Twins can bid in the same microsecond, so until one of our records is known to be stored, only the mark proves it.
TENURE_INLINE bool claim::owns(const record& seen) const {
  return seen.holder == outgoing_.holder && seen.acquire_time == outgoing_.acquire_time &&
         seen.transitions == outgoing_.transitions && seen.lease_duration == outgoing_.lease_duration &&
         (seen.mark ? seen.mark == outgoing_.mark : is_stored_) &&
         std::any_of(sent_.begin(), sent_.end(), [&](const stamp& s) { return s.renew_time == seen.renew_time; });
}

TENURE_INLINE void claim::settle(wall_time stored) {
  // No two have the same renew time, and it is nearly always the last.
  while (!sent_.empty() && sent_.back().renew_time != stored) sent_.pop_back();
  if (!sent_.empty()) sent_.front() = sent_.back();
  while (sent_.size() > 1) sent_.pop_back();
  is_stored_ = true;
}

}  // namespace tenure::detail
