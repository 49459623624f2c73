#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <utility>
#include <vector>

#include <tenure/election/record.hpp>
#include <tenure/election/time.hpp>

namespace tenure::detail {

/// The record with which the holder in `mark` begins.
inline record first_record(term_mark mark, wall_time now) {
  return {mark.holder, mark.lease_duration, now, now, mark.transitions, std::move(mark)};
}

/// The record that ends the term in `mark`: client-go's release, and the mark that tells it from a clearing.
inline record released_record(term_mark mark, wall_time now) {
  mark.state = mark_state::released;
  return {"", std::chrono::seconds{1}, now, now, mark.transitions, std::move(mark)};
}

/// The records that this process sends for one term, from its first attempt to acquire.
class claim {
 public:
  /// What tells one of the records from the others.
  struct stamp {
    wall_time renew_time;
    instant second_began;  ///< When the first write with the renew time's whole second was sent.
  };

  claim(term_mark mark, wall_time now, duration second_lag)
      : outgoing_{first_record(std::move(mark), now)}, second_lag_{second_lag} {}

  /// Gives the outgoing record a renew time later than any that may be stored, however the wall clock has stepped.
  /// A write that is `early`, ahead of the next renewal, never takes that time further ahead of the wall clock.
  stamp restamp(moment now, bool early = false) {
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

  void annotate(term_annotations next) { outgoing_.annotations = std::move(next); }

  /// Whether `seen` is one of the records that we sent. Our name alone proves nothing.
  /// Twins can bid in the same microsecond, so until one of our records is known to be stored, only the mark proves it.
  [[nodiscard]] bool owns(const record& seen) const {
    return seen.holder == outgoing_.holder && seen.acquire_time == outgoing_.acquire_time &&
           seen.transitions == outgoing_.transitions && seen.lease_duration == outgoing_.lease_duration &&
           (seen.mark ? seen.mark == outgoing_.mark : is_stored_) &&
           std::any_of(sent_.begin(), sent_.end(), [&](const stamp& s) { return s.renew_time == seen.renew_time; });
  }

  /// The version has moved and the store holds this record of ours, so none of the others can still be applied.
  void settle(wall_time stored) {
    // No two have the same renew time, and it is nearly always the last.
    while (!sent_.empty() && sent_.back().renew_time != stored) sent_.pop_back();
    if (!sent_.empty()) sent_.front() = sent_.back();
    while (sent_.size() > 1) sent_.pop_back();
    is_stored_ = true;
  }

  /// One of our records has been seen in the store.
  [[nodiscard]] bool is_stored() const { return is_stored_; }

  [[nodiscard]] const record& outgoing() const { return outgoing_; }

 private:
  // Forgetting a write is safe: if it is applied after all, it is waited out like a stranger's.
  static constexpr std::size_t most_remembered = 256;

  record outgoing_;
  duration second_lag_;
  std::vector<stamp> sent_;
  bool is_stored_ = false;
};

}  // namespace tenure::detail
