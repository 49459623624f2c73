#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include <tenure/election/mark.hpp>
#include <tenure/election/store_version.hpp>
#include <tenure/election/time.hpp>

namespace tenure {

/// What a lock stores beside a record, as text that the lock does not interpret. Each is empty if there is
/// none. Any may be left over from an earlier term, so read the note with `note_of`.
struct term_annotations {
  std::string note{};       ///< A leader's note, and the term that it belongs to.
  std::string handover{};   ///< How far a planned handover has come, and the term that it ends.
  std::string shards{};     ///< The shards that a term's holder runs with, and the term.
  std::string heartbeat{};  ///< Where a term's leader hears heartbeats, and its deputy.

  friend bool operator==(const term_annotations&, const term_annotations&) = default;
};

/// What a lock stores: the spec of a Kubernetes Lease, and Tenure's mark.
struct record {
  std::string holder{};                     ///< Empty when nobody holds it.
  std::chrono::seconds lease_duration{};    ///< Zero when the record states none. At most 2^31 - 1.
  std::optional<wall_time> acquire_time{};  ///< When the term began, by its holder's wall clock.
  std::optional<wall_time> renew_time{};    ///< When it was last renewed, by the same clock.
  std::int32_t transitions = 0;             ///< How often the leader has changed.
  std::optional<term_mark> mark{};          ///< Nothing if no Tenure replica has left one.
  term_annotations annotations{};           ///< Each write replaces them all.

  friend bool operator==(const record&, const record&) = default;
};

/// A record as one write left it.
struct snapshot {
  record value;           ///< What was written.
  store_version version;  ///< What a write must expect in order to replace it.

  friend bool operator==(const snapshot&, const snapshot&) = default;
};

namespace detail {

/// Equal in all that client-go reads, which is all but the mark and the annotations.
inline bool same_spec(const record& a, const record& b) {
  return a.renew_time == b.renew_time && a.acquire_time == b.acquire_time && a.transitions == b.transitions &&
         a.lease_duration == b.lease_duration && a.holder == b.holder;
}

/// The record's mark is that of a term, which goes on or has ended.
inline bool names_term(const record& seen) { return seen.mark && seen.mark->state != mark_state::reserved; }

/// Whether `later` takes the place of `earlier` as the record that a history answers with. It does not if it may have
/// been written over a holder.
inline bool supersedes(const record& later, const record& earlier) {
  return names_term(later) || !earlier.mark || earlier.mark->state == mark_state::released;
}

/// The record is of the elector's term that its mark names. Any other holder may have carried the mark along.
inline bool shows_elector(const record& seen) {
  return seen.mark && seen.mark->state == mark_state::held && !seen.holder.empty() &&
         seen.mark->holder == seen.holder && seen.mark->transitions == seen.transitions;
}

}  // namespace detail
}  // namespace tenure
