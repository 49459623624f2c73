#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tenure/election/record.hpp>

// How a record says which shards its holder runs with, and keeps replicas with other shards away.
//
// A *layout* is the jobs that a program divides, with the number of shards of each. A record is *kept* for a layout
// by a mark with a longer duration than the term's own, and by a release whose mark says `reserved`. Any elector waits
// such a mark out. Those that have a layout put the mark right again, and ask their `layout_keeper` instead.

namespace tenure::detail {

/// Stored as `v1 nonce=81 duration=15 layout=<the rest>`.
struct layout_tag {
  std::chrono::seconds lease_duration;  ///< The term's own.
  std::string layout;
};

/// Nothing if the record has none, or only carries that of an earlier term along.
inline std::optional<layout_tag> layout_tag_of(const record& stored) {
  std::string_view text = stored.annotations.shards;
  std::uint64_t nonce = 0;
  std::int32_t seconds = 0;
  if (take_word(text) != "v1" || !take_number(text, "nonce=", nonce) || !take_number(text, "duration=", seconds) ||
      !take_key(text, "layout=") || !stored.mark || stored.mark->nonce != nonce) {
    return std::nullopt;
  }
  return layout_tag{std::chrono::seconds{seconds}, std::string{text}};
}

inline bool is_kept(const record& stored) {
  const auto tag = layout_tag_of(stored);
  return tag && stored.mark->lease_duration > tag->lease_duration;
}

/// `plain` has a mark. It is tagged, and kept for that long if a time is given.
inline record with_layout(record plain, const std::string& layout, std::optional<std::chrono::seconds> kept_for) {
  auto& mark = *plain.mark;
  plain.annotations.shards = "v1 nonce=" + std::to_string(mark.nonce) +
                             " duration=" + std::to_string(mark.lease_duration.count()) + " layout=" + layout;
  if (!kept_for) return plain;
  mark.lease_duration = std::max(*kept_for, mark.lease_duration + std::chrono::seconds{1});
  if (mark.state == mark_state::released) mark.state = mark_state::reserved;
  return plain;
}

/// Undoes `with_layout`.
inline record without_layout(record stored, const layout_tag& tag) {
  stored.annotations.shards.clear();
  stored.mark->lease_duration = tag.lease_duration;
  const bool is_release = stored.holder.empty() && stored.lease_duration == std::chrono::seconds{1};
  if (is_release && stored.mark->state == mark_state::reserved) stored.mark->state = mark_state::released;
  return stored;
}

}  // namespace tenure::detail
