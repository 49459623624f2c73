#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include <tenure/election/record.hpp>
#include <tenure/election/time.hpp>

namespace tenure::detail {

/// The record with which the holder in `mark` begins.
record first_record(term_mark mark, wall_time now);

/// The record that ends the term in `mark`: client-go's release, and the mark that tells it from a clearing.
record released_record(term_mark mark, wall_time now);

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
  stamp restamp(moment now, bool early = false);

  void annotate(term_annotations next) { outgoing_.annotations = std::move(next); }

  /// Whether `seen` is one of the records that we sent. Our name alone proves nothing.
  [[nodiscard]] bool owns(const record& seen) const;

  /// The version has moved and the store holds this record of ours, so none of the others can still be applied.
  void settle(wall_time stored);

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

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/election/detail/claim.ipp>
#endif
