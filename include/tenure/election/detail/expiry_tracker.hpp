#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

#include <tenure/election/record.hpp>
#include <tenure/election/time.hpp>

namespace tenure::detail {

/// A standby's judgement: from the records that it has seen, and when, the earliest safe time to take the lease.
/// Feed it states in the store's order. It may miss any of them.
class expiry_tracker {
 public:
  expiry_tracker(std::chrono::seconds own_duration, std::optional<duration> wall_clock_skew)
      : own_duration_{own_duration}, wall_clock_skew_{wall_clock_skew} {}

  void see(const record& seen, moment now);

  void see_absent(instant now);

  /// A create was refused, so a record existed, whatever the next read finds.
  void hear_of_record() { existed_ = true; }

  /// The store's history shows `earlier` before the present record, which does not say what became of its holder.
  void recall(const record& earlier, moment now);
  /// The caller has proof that this term's work has ended.
  void vouch_for(term_id ended) { ended_ = ended; }

  /// The record may be replaced from this time on.
  [[nodiscard]] instant free_at() const;

  /// The part of that wait which is for holders whose record was taken from them.
  [[nodiscard]] instant displaced_until() const { return displaced_until_; }

  [[nodiscard]] bool present() const { return present_; }

  /// The record as last seen, of which there must be one.
  [[nodiscard]] const record& last() const { return *last_; }

  /// The record was deleted or emptied, perhaps under a holder, and nothing in the store tells others to wait.
  [[nodiscard]] bool must_reserve() const { return present_ ? recalled_wait_.count() > 0 : existed_; }
  /// How long a reservation has to stand.
  [[nodiscard]] std::chrono::seconds reservation() const {
    return std::max({own_duration_, relied_on_, recalled_wait_});
  }
  [[nodiscard]] std::chrono::seconds own_duration() const { return own_duration_; }
  /// No holder is named.
  [[nodiscard]] bool vacant() const { return !present_ || last_->holder.empty(); }

  [[nodiscard]] bool shows_reservation() const { return term_ && term_->state == mark_state::reserved; }

  [[nodiscard]] bool shows_ended_term() const;
  /// Whether no term can lie between the present record and `next`: it is the same one, or the renewal or the release
  /// of a holder that leaves no mark.
  [[nodiscard]] bool follows_directly(const record& next) const;
  /// When the holder's record runs out by its own renew time. That is for people, and decides nothing.
  [[nodiscard]] std::optional<wall_time> stated_expiry() const {
    if (vacant() || shows_reservation() || !last_->renew_time) return std::nullopt;
    return *last_->renew_time + last_->lease_duration;
  }

  /// No holder has been seen to write, and the record's own time says that none will. That decides only whether a
  /// candidate in a hurry stays to wait it out.
  [[nodiscard]] bool looks_abandoned(wall_time now) const;
  [[nodiscard]] instant changed_at() const { return changed_at_; }

  /// How long after its last write the present holder may count on the lease.
  [[nodiscard]] std::chrono::seconds relied_on() const { return relied_on_; }

  [[nodiscard]] std::int32_t transitions() const;

  /// The count for the next term. It saturates, as the store refuses one that wraps.
  [[nodiscard]] std::int32_t next_transitions() const;

 private:
  static bool describes(const term_mark& mark, const record& seen);

  [[nodiscard]] bool continues_term(const record& seen) const;

  /// The term was released, or a later Tenure term has begun, whose holder waited it out as we would have.
  [[nodiscard]] bool proves_term_over(const record& seen) const;

  /// Another holder is named, and no takeover was counted. Or the record is empty, as a candidate creates it after a
  /// deletion that we may have missed.
  [[nodiscard]] bool evicts_holder(const record& seen) const;

  void see_change(const record& seen, moment now);

  /// An elector counts on the duration in its mark, whatever an edit says. Any other holder, a step included, may
  /// count on any duration that its record has shown.
  [[nodiscard]] std::chrono::seconds counted_on(const record& seen, std::chrono::seconds stated) const;

  void close_term(const record& seen, instant now);

  void forget_holder();

  void displace(instant now, duration wait) { displaced_until_ = std::max(displaced_until_, after(now, wait)); }

  /// All of `wait`, unless the user trusts wall clocks to tell how much of it has passed.
  [[nodiscard]] duration left_of(std::chrono::seconds wait, const record& seen, moment now) const;

  std::chrono::seconds own_duration_;
  std::optional<duration> wall_clock_skew_;

  std::optional<record> last_;  // Kept after a deletion.
  bool present_ = false;
  bool existed_ = false;
  bool holder_has_written_ = false;
  instant changed_at_ = long_ago;

  std::optional<term_mark> term_;  // The Tenure term that the record shows, even if its mark has been removed.
  std::optional<term_id> ended_;
  std::chrono::seconds recalled_wait_{};  // For a holder that the history showed, until the record tells others of it.
  std::chrono::seconds relied_on_{};
  instant holder_until_ = long_ago;     // The wait for the named holder. Its release ends this.
  instant stated_until_ = long_ago;     // The wait that the record asks for, while it does.
  instant displaced_until_ = long_ago;  // The wait for holders whose record was taken from them. Nothing ends this.
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/election/detail/expiry_tracker.ipp>
#endif
