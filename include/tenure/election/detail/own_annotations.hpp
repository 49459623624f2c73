#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <tenure/election/detail/rate_limits.hpp>
#include <tenure/election/detail/wish.hpp>
#include <tenure/election/note.hpp>

namespace tenure::detail {

/// The note and the wish that a candidate's own records carry, whether the store has them, and if not, when a write
/// may go out for their sake. Each change makes a new revision.
class own_annotations {
 public:
  explicit own_annotations(std::string note) : note_{std::move(note)} {}

  [[nodiscard]] const std::string& note() const { return note_; }
  [[nodiscard]] const std::optional<wish>& carried_wish() const { return wish_; }

  [[nodiscard]] term_annotations encoded(std::uint64_t nonce) const {
    if (wish_) return {encode_note(nonce, note_), encode_wish(*wish_)};
    return {encode_note(nonce, note_), is_slow_ ? encode_slowness(nonce) : std::string{}};
  }

  /// Gives whether that is a change. It waits for a write that is made anyway, since the store has enough to do.
  bool set_slow(bool is_slow) { return std::exchange(is_slow_, is_slow) != is_slow; }
  [[nodiscard]] bool is_slow() const { return is_slow_; }

  void set_note(const std::string& text) {
    if (std::exchange(note_, text) != text) ++revision_;
  }

  void set_wish(const std::optional<wish>& next) {
    if (std::exchange(wish_, next) != next) wish_revision_ = ++revision_;
  }

  /// Asks for a write at `time` though nothing has changed, since a leader learns of an offer only by writing.
  void rewrite_at(instant time) { rewrite_at_ = time; }

  /// When a write is wanted, if no renewal comes first.
  [[nodiscard]] instant write_at() const {
    return stored_ == revision_ ? rewrite_at_ : std::min(rewrite_at_, pace_.open_at());
  }

  /// A write is sent, and carries the revision that this gives.
  std::uint32_t send(instant now) {
    if (now >= rewrite_at_) {
      rewrite_at_ = never;
      ++revision_;
    }
    if (stored_ != revision_) pace_.spend(now);
    return revision_;
  }

  void confirm(std::uint32_t revision) { stored_ = revision; }

  /// Whether the store has acknowledged the wish as it is now, or its removal.
  [[nodiscard]] bool wish_is_stored() const { return revision_ - stored_ <= revision_ - wish_revision_; }

 private:
  std::string note_;
  std::optional<wish> wish_;
  bool is_slow_ = false;
  std::uint32_t revision_ = 0;  // It may wrap.
  std::uint32_t wish_revision_ = 0;
  std::uint32_t stored_ = 0;
  instant rewrite_at_ = never;
  // A note that changes without pause would otherwise be written as fast as the store answers.
  token_bucket pace_{std::chrono::milliseconds{100}, 21};
};

}  // namespace tenure::detail
