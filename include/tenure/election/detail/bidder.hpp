#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include <tenure/election/detail/claim.hpp>
#include <tenure/election/detail/expiry_tracker.hpp>
#include <tenure/election/record.hpp>
#include <tenure/election/result.hpp>

namespace tenure::detail {

/// The one place that decides who may take a lease: when a candidate may write, what it writes, and whether that write
/// made the lease its own. Electors and Lease steps both ask it. Feed it states in the store's order.
///
/// A record that is missing, or that shows no term, may have been deleted or replaced under a holder. So if the store
/// has a history, that is read before a bid. A missing record is first created empty, which marks the history's end.
class bidder {
 public:
  bidder(std::chrono::seconds own_duration, std::optional<duration> wall_clock_skew, bool has_history)
      : expiry_{own_duration, wall_clock_skew}, has_history_{has_history} {}

  // What the candidate learns.

  /// Returns whether `seen` is a record of our claim. Any other change of the record ends the claim.
  bool observe(const snapshot& seen, moment now);
  void observe_absence(instant now);

  /// Whether `seen` is a record of our claim. If so, the next write builds on it.
  bool recognise(const snapshot& seen);

  /// Whoever has the record now is waited out, even if it is gone by the time that we bid again.
  void remember(const snapshot& seen, moment now);

  /// Takes what the store's history shows before `version`. False if it is worth asking again.
  bool recall(const read_result& earlier, moment now);
  void hear_of_record() { expiry_.hear_of_record(); }
  void vouch_for(term_id ended) { expiry_.vouch_for(ended); }

  // What it writes.

  /// When `prepare` may be called, if `doubt_until` has passed too. A candidate that holds back until `not_before`
  /// still mends the record at once.
  [[nodiscard]] instant write_at(instant not_before = long_ago) const;
  /// Until then the history is needed. If it cannot be had, the candidate has waited for its own duration instead.
  [[nodiscard]] instant doubt_until() const;
  /// Makes `outgoing` an empty record, a reservation or a bid. A claim that stands is kept, and a new one takes all
  /// but the count of transitions from `ours`.
  void prepare(term_mark ours, duration second_lag, wall_time now);

  /// For each write of the claim, before it is sent.
  claim::stamp restamp(moment now, bool early = false) { return claim_->restamp(now, early); }

  /// For the claim's writes from now on.
  void annotate(term_annotations next) { claim_->annotate(std::move(next)); }

  /// Makes `outgoing` another's record, as it is but for this text, which restarts nobody's wait. Needs no claim to
  /// stand.
  void prepare_offer(std::string handover);

  [[nodiscard]] const record& outgoing() const { return claim_ ? claim_->outgoing() : unclaimed_; }

  /// What a write with this stamp stored, or the reservation if there is no claim.
  [[nodiscard]] record record_with(const claim::stamp& sent) const;

  /// The store acknowledged `stored`. Returns whether that made the lease ours; if not, `observe` it like any record.
  /// For a create, first `observe` whatever a watch has shown with a lesser version.
  bool confirm(const snapshot& stored, bool was_create, moment now);

  /// The store acknowledged a renewal.
  void confirm_renewal(const claim::stamp& sent, const store_version& version);

  void drop_claim() { claim_.reset(); }

  // What it knows.

  [[nodiscard]] bool has_claim() const { return claim_.has_value(); }
  [[nodiscard]] const expiry_tracker& expiry() const { return expiry_; }

  /// The version that a replace expects. It is kept after a deletion.
  [[nodiscard]] const store_version& version() const { return version_; }

 private:
  [[nodiscard]] bool must_create_empty() const { return has_history_ && !expiry_.present() && !expiry_.must_reserve(); }

  expiry_tracker expiry_;
  bool has_history_;
  instant doubt_until_ = long_ago;
  store_version version_;
  std::optional<claim> claim_;
  record unclaimed_;  // An empty record, a reservation or an offer.
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/election/detail/bidder.ipp>
#endif
