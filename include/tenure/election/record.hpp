#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include <tenure/election/mark.hpp>
#include <tenure/election/store_version.hpp>
#include <tenure/election/time.hpp>

namespace tenure {

/// What a lock stores: the spec of a Kubernetes Lease, and Tenure's mark.
struct record {
  std::string holder{};                   ///< Empty when nobody holds it.
  std::chrono::seconds lease_duration{};  ///< Zero when the record states none. At most 2^31 - 1.
  std::optional<wall_time> acquire_time{};
  std::optional<wall_time> renew_time{};
  std::int32_t transitions = 0;
  std::optional<term_mark> mark{};

  friend bool operator==(const record&, const record&) = default;
};

/// A record as one write left it.
struct snapshot {
  record value;
  store_version version;

  friend bool operator==(const snapshot&, const snapshot&) = default;
};

namespace detail {

/// Equal in all that client-go reads, which is all but the mark.
inline bool same_spec(const record& a, const record& b) {
  return a.renew_time == b.renew_time && a.acquire_time == b.acquire_time && a.transitions == b.transitions &&
         a.lease_duration == b.lease_duration && a.holder == b.holder;
}

}  // namespace detail
}  // namespace tenure
