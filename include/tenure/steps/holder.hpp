#pragma once

#include <chrono>
#include <optional>

#include <tenure/election/record.hpp>

namespace tenure {
namespace detail {

/// When the holder's lease runs out by the holder's own wall clock. Nothing if the record does not tell.
inline std::optional<wall_time> runs_out_at(const record& seen) {
  const auto renewed = seen.renew_time ? seen.renew_time : seen.acquire_time;
  if (seen.holder.empty() || !renewed || seen.lease_duration <= std::chrono::seconds::zero()) return std::nullopt;
  return *renewed + seen.lease_duration;
}

/// Nothing if the holder is stale already, or will not be within a day.
inline std::optional<duration> time_until_stale(const record& seen, wall_time now) {
  const auto end = runs_out_at(seen);
  if (!end || *end <= now || *end - now > std::chrono::hours{24}) return std::nullopt;
  return *end - now;
}

}  // namespace detail

namespace steps {

/// Who a record says has the lease. A holder that it names may be dead.
enum class holder_kind {
  nobody,       ///< The record names no holder.
  elector,      ///< A Tenure elector, which no step can act for.
  step,         ///< A holder that took it with `acquire`.
  reservation,  ///< Nobody yet: the record was deleted, and a candidate is waiting its holder out.
  foreign,      ///< A holder that left no mark, as client-go does.
};

/// Judges by the record's holder and its mark.
[[nodiscard]] inline holder_kind kind_of_holder(const record& seen) {
  if (seen.holder.empty()) return holder_kind::nobody;
  // A takeover counts a transition, so a mark with a lower count was left behind by an earlier term.
  if (!seen.mark || seen.mark->holder != seen.holder || seen.mark->transitions < seen.transitions) {
    return holder_kind::foreign;
  }
  switch (seen.mark->state) {
    case mark_state::held: return holder_kind::elector;
    case mark_state::step: return holder_kind::step;
    case mark_state::reserved: return holder_kind::reservation;
    case mark_state::released: break;
  }
  return holder_kind::foreign;
}

/// Whether the record names a holder that, at `now`, has not renewed for its lease duration. Take `now` before the
/// record is read. A record that states no time or no duration is never stale.
///
/// This is advice for people. It compares two hosts' wall clocks, so never start work on the strength of it.
[[nodiscard]] inline bool is_stale(const record& seen, wall_time now) {
  const auto end = detail::runs_out_at(seen);
  return end && now >= *end;
}

}  // namespace steps
}  // namespace tenure
