#pragma once

// The state machine after a term: handing the record back, then ending or becoming a standby again.

#include <algorithm>

#include <tenure/detail/config.hpp>
#include <tenure/election/detail/machine.hpp>

namespace tenure::detail {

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
