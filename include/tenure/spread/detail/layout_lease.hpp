#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <tenure/election/detail/bidder.hpp>
#include <tenure/election/detail/layout_tag.hpp>
#include <tenure/election/detail/machine_io.hpp>

namespace tenure::detail {

struct lease_id {
  std::string namespace_name;
  std::string name;

  friend auto operator<=>(const lease_id&, const lease_id&) = default;
};

struct sharded_job {
  std::string namespace_name;
  std::string name;             ///< Its shards' Leases are `<name>-<index>`.
  std::uint32_t count;          ///< 0 if it runs without shards.
  std::string unsharded_lease;  ///< May be empty.

  [[nodiscard]] lease_id shard_lease(std::uint32_t index) const {
    return {namespace_name, name + '-' + std::to_string(index)};
  }
};

struct layout_request {
  lease_id lease;
  request_kind kind;
  store_version version{};
  record value{};
};

/// What a `layout_keeper` knows of one Lease.
struct layout_lease {
  enum class role : std::uint8_t { shard, unsharded, surplus };
  enum class progress : std::uint8_t { unread, read, recalled, done };

  role is;
  bidder judge;
  std::optional<std::pair<sharded_job, std::uint32_t>> surplus_of{};  // With the index.
  record stored{};
  instant seen_at = long_ago;
  instant changed_at = long_ago;
  instant kept_until = long_ago;
  bool is_ours = false;          // Its record is of this layout.
  bool had_outsider = false;     // Since it was last ours.
  bool holder_is_alive = false;  // It has been seen to write.
  bool is_left_out = false;      // It does not exist, or this account could not lead by it either.
  bool was_read = false;
  request_kind refused = request_kind::none;  // What the store has kept forbidding since `refused_at`.
  instant refused_at = never;
  progress step = progress::done;
  int conflicts = 0;

  [[nodiscard]] bool has_untagged_holder() const { return !stored.holder.empty() && !layout_tag_of(stored); }

  /// Whether the job has shards, has had some, or has some elsewhere.
  [[nodiscard]] bool shows_shards() const {
    return (is != role::unsharded && !is_left_out) || (!is_ours && is_kept(stored));
  }

  [[nodiscard]] bool differs_from(const record& other) const {
    return !same_spec(stored, other) || stored.mark != other.mark;
  }

  /// `kept` was written at `since` or later. An outsider's clock may run faster than ours.
  void keep_from(instant since, const record& kept) {
    const duration length = kept.mark->lease_duration;
    kept_until = std::max(kept_until, since + length - length / 25);
  }

  /// A Lease that this account may not use needs no keeping, since no replica of the job could lead by it. But a
  /// refusal may pass. So it counts only when it is repeated and, if the Lease could once be read, has outlasted any
  /// term.
  void refuse(request_kind kind, instant now, duration longest_term) {
    const bool is_first = std::exchange(refused, kind) == request_kind::none;
    if (is_first) refused_at = now;
    if (is_first && !was_read) {
      step = progress::unread;
    } else {
      is_left_out = !was_read || now >= refused_at + longest_term;
    }
  }
};

}  // namespace tenure::detail
