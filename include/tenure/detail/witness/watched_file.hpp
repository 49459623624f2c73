#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <tenure/detail/os/doorbell.hpp>
#include <tenure/detail/os/thread.hpp>
#include <tenure/resume/detail/format.hpp>
#include <tenure/resume/detail/locked_file.hpp>
#include <tenure/resume/detail/write_horizon.hpp>

namespace tenure::detail {

/// What a witness makes of a resume file's text. It is pure.
struct file_verdict {
  static file_verdict of(std::string_view text, const std::string& file_identity) {
    if (text.empty()) return {};
    if (!is_resume_text(text)) return {.flaw = "it holds something else, or a later format"};
    auto found = parse_resume_notes(text);
    if (!found) return {.flaw = "it is damaged", .may_be_half_written = true};
    if (found->file_identity != file_identity) {
      return {.flaw = "it is a copy of another file, whose lock it does not share"};
    }
    return {.notes = std::move(*found)};
  }

  /// Whether the lock could tell us anything. Otherwise it is left alone: a leader may be about to take it.
  [[nodiscard]] bool needs_lock() const { return !lock_was_free && (may_be_half_written || !notes.terms.empty()); }

  /// A leader that took the lock before we saw it free passes its proof on in the text.
  [[nodiscard]] bool proves_dead(term_id term) const { return lock_was_free || notes.dead.contains(term.nonce); }

  /// The writer lives, and may be in the middle of a write, so the text says nothing yet.
  [[nodiscard]] bool is_undecided() const { return may_be_half_written && !lock_was_free; }

  resume_notes notes{};     ///< Empty unless the text is whole, and was written to this very file.
  std::string_view flaw{};  ///< Why the file proves nothing. Empty if it is sound.
  bool may_be_half_written = false;
  bool lock_was_free = false;  ///< Nobody owned the file at some time after the text was read.
};

/// A witness's side of one resume file: what it notes, and whether its writer is dead. For one thread.
///
/// A lock cannot be awaited by `poll`, so a thread waits for it, and only rings. That wait cannot be interrupted
/// without a signal, so the thread is detached, owns what it uses, and stays until the leader dies.
class watched_file {
 public:
  watched_file(locked_file file, std::shared_ptr<const doorbell> bell)
      : shared_{std::make_shared<shared>(std::move(file), std::move(bell))} {}

  [[nodiscard]] const std::string& identity() const { return shared_->file.identity(); }
  [[nodiscard]] const file_verdict& verdict() const { return verdict_; }

  /// Brings the verdict up to date. False if it has not changed. Throws `std::system_error`, as does `await_death`.
  bool look() {
    // Reading first lets the lock go again at once, so that a leader that starts just now hardly finds it taken.
    auto text = shared_->file.read();
    const bool is_new = text != text_;
    auto next = is_new ? file_verdict::of(text, identity()) : verdict_;
    const bool has_died = next.needs_lock() && shared_->file.is_unowned();
    if (has_died) next.lock_was_free = true;
    text_ = std::move(text);
    verdict_ = std::move(next);
    return is_new || has_died;
  }

  /// Read afresh, since a write may have gone out between the last look and the death.
  [[nodiscard]] duration writes_left() const { return write_horizon::left_in(shared_->file.read()); }

  /// Has the bell rung when the lock comes free, if that would change the verdict.
  void await_death() {
    if (!verdict_.needs_lock() || shared_->waiting.exchange(true)) return;
    try {
      start_thread("tenure-witness", [state = shared_] { state->wait(); }).detach();
    } catch (...) {
      shared_->waiting = false;
      throw;
    }
  }

 private:
  struct shared {
    shared(locked_file opened, std::shared_ptr<const doorbell> to_ring)
        : file{std::move(opened)}, bell{std::move(to_ring)} {}

    void wait() noexcept {
      try {
        file.wait_until_unowned();
      } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the look that follows meets it too.
      }
      waiting = false;
      bell->ring();
    }

    const locked_file file;
    const std::shared_ptr<const doorbell> bell;
    std::atomic<bool> waiting{false};
  };

  std::shared_ptr<shared> shared_;
  std::string text_;
  file_verdict verdict_;
};

}  // namespace tenure::detail
