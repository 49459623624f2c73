#pragma once

#include <chrono>
#include <optional>
#include <string>

#include <tenure/election/mark.hpp>

namespace tenure::detail {

/// Where a process notes its terms for its successor. Thread-safe.
class term_journal {
 public:
  virtual ~term_journal() = default;

  /// The last term on `lease` of a process that is proved dead.
  [[nodiscard]] virtual std::optional<term_id> predecessor(const std::string& lease) const = 0;

  /// Whether a witness releases the terms of a dead process, after a delay that nothing may cut short.
  [[nodiscard]] virtual bool is_left_to_witness() const = 0;

  /// Called before the term's work starts. Throws if the note cannot be written.
  virtual void note(const std::string& lease, term_id began) = 0;

  /// Bracket a write that nothing would stop from landing in a successor's term. They make no system call.
  /// `may_land_until` is in the past for one that was answered.
  virtual void write_sent(std::chrono::steady_clock::time_point may_land_until) noexcept = 0;
  virtual void write_ended(std::chrono::steady_clock::time_point may_land_until) noexcept = 0;
  /// Makes the notes outlast a reboot. May be slow.
  virtual void sync() noexcept = 0;
};

}  // namespace tenure::detail
