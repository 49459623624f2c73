#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <tenure/resume/detail/format.hpp>

namespace tenure::detail {

/// What a witness makes of a resume file's text. It is pure.
class file_verdict {
 public:
  /// Of a file in which nothing is noted yet.
  file_verdict() = default;

  file_verdict(std::string_view text, const std::string& file_identity) {
    if (text.empty()) return;
    auto found = parse_resume_notes(text);
    if (!is_resume_text(text)) {
      flaw_ = "it holds something else, or a later format";
    } else if (!found) {
      flaw_ = "it is damaged";
      may_be_half_written_ = true;
    } else if (found->file_identity != file_identity) {
      flaw_ = "it is a copy of another file, whose lock it does not share";
    } else {
      notes_ = std::move(*found);
    }
  }

  /// Empty unless the text is whole, and was written to this very file.
  [[nodiscard]] const resume_notes& notes() const { return notes_; }

  /// Whether the lock could tell us anything. Otherwise it is left alone: a leader may be about to take it.
  [[nodiscard]] bool needs_lock() const { return !lock_was_free_ && (may_be_half_written_ || !notes_.terms.empty()); }

  /// Nobody owned the file at some time after the text was read.
  void see_lock_free() { lock_was_free_ = true; }

  /// A leader that took the lock before we saw it free passes its proof on in the text.
  [[nodiscard]] bool proves_dead(term_id term) const { return lock_was_free_ || notes_.dead.contains(term.nonce); }

  /// The writer lives, and may be in the middle of a write, so the text says nothing yet.
  [[nodiscard]] bool is_undecided() const { return may_be_half_written_ && !lock_was_free_; }

  /// Why the file proves nothing. Empty if it is sound.
  [[nodiscard]] std::string_view flaw() const { return flaw_; }

 private:
  resume_notes notes_;
  std::string_view flaw_;
  bool may_be_half_written_ = false;
  bool lock_was_free_ = false;
};

}  // namespace tenure::detail
