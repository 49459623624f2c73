#pragma once

#include <optional>
#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/elector/detail/release_queue.hpp>

namespace tenure::detail {

TENURE_INLINE bool release_queue::admit(ticket& asking) {
  if (asking.admitted_ || asking.waiting_at_) return asking.admitted_;
  if (under_way_ < most_under_way) {
    ++under_way_;
    asking.admitted_ = true;
  } else {
    asking.waiting_at_ = waiting_.insert(waiting_.end(), &asking);
  }
  return asking.admitted_;
}

TENURE_INLINE void release_queue::leave(ticket& leaving, timer& driver) {
  if (leaving.waiting_at_) waiting_.erase(*std::exchange(leaving.waiting_at_, std::nullopt));
  if (!std::exchange(leaving.admitted_, false)) return;
  if (waiting_.empty()) {
    --under_way_;
    return;
  }
  ticket& next = *waiting_.front();
  waiting_.pop_front();
  next.waiting_at_.reset();
  next.admitted_ = true;
  driver.wake(*next.election_);
}

}  // namespace tenure::detail
