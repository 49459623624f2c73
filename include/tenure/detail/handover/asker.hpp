#pragma once

#include <optional>
#include <string>
#include <utility>

#include <tenure/election/detail/wish.hpp>
#include <tenure/election/result.hpp>
#include <tenure/handover_result.hpp>

namespace tenure::detail {

/// Every decision of somebody who asks for a handover from outside. It reads no clock and sends nothing.
///
/// It writes only the wish, only over the version that it has seen, and only to a leader that can heed it and has time
/// for it. It calls the leader undisturbed only once no wish of its own stands, or can still land.
class asker {
 public:
  /// `to` is empty for any standby. Without `wait`, a standby has the leader's lease duration to come forward.
  asker(std::string to, std::optional<duration> wait, instant began) : to_{std::move(to)}, wait_{wait}, began_{began} {}

  /// Feed it states in the store's order, and a fresh one after each write. Gives the result once there is one.
  [[nodiscard]] std::optional<handover_result> on_state(const read_result& state, moment now);

  /// The write that the last state called for, if any: the record, and the version to replace.
  [[nodiscard]] const std::optional<snapshot>& outgoing() const { return outgoing_; }

  void on_answer(const write_result& answer, instant now);

  /// From now on it withdraws its wish, and waits for no standby and no drain.
  void give_up() { giving_up_ = true; }

  /// When to read, if the record does not change before.
  [[nodiscard]] instant look_again_at(instant now) const;

  /// The successor, once the leader has been seen to accept it.
  [[nodiscard]] const std::string& successor() const { return successor_; }

 private:
  using verdict = std::optional<handover_result>;

  [[nodiscard]] verdict begin(const record& seen, instant now);
  [[nodiscard]] verdict after_term(const record& seen, instant now) const;
  [[nodiscard]] verdict in_term(const snapshot& seen, moment now);
  [[nodiscard]] verdict with_open_wish(const snapshot& seen, const wish& open, instant now);
  [[nodiscard]] verdict without_wish(const snapshot& seen, moment now);
  [[nodiscard]] handover_result refusal() const;
  [[nodiscard]] handover_result declined(const std::string& why) const;
  [[nodiscard]] handover_result end(handover_outcome outcome, std::string message,
                                    const std::optional<failure>& cause = {}) const;
  void write(const snapshot& seen, std::string handover, instant now);
  [[nodiscard]] bool shows_term(const record& seen) const;
  [[nodiscard]] bool is_ours(const wish& found) const { return found.until == asked_until_ && suits(found); }
  [[nodiscard]] bool suits(const wish& found) const { return to_.empty() || found.to == to_; }
  [[nodiscard]] duration lease_duration() const { return term_->mark->lease_duration; }
  [[nodiscard]] instant deadline() const { return after(began_, wait_.value_or(lease_duration())); }
  [[nodiscard]] bool is_done_asking(instant now) const;

  /// By then a leader has renewed, or a standby has taken over, unless neither is there.
  [[nodiscard]] instant stalled_at() const { return after(changed_at_, 2 * lease_duration()); }

  std::string to_;
  std::optional<duration> wait_;
  instant began_;
  bool giving_up_ = false;

  std::optional<record> term_;  // As first seen.
  record last_;
  instant changed_at_ = long_ago;  // When the spec last changed.

  std::optional<snapshot> outgoing_;
  std::optional<wall_time> asked_until_;      // Tells our wish from another's.
  std::optional<store_version> may_replace_;  // A wish that was not acknowledged can still land on this version.
  std::optional<failure> fault_;              // Of the last write.
  instant retry_at_ = long_ago;
  bool has_asked_ = false;
  bool was_stored_ = false;
  bool withdrawal_failed_ = false;

  bool was_offered_ = false;
  std::string successor_;
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/detail/handover/asker.ipp>
#endif
