#pragma once

#include <optional>
#include <string>
#include <vector>

#include <tenure/election/failure.hpp>
#include <tenure/steps/holder.hpp>
#include <tenure/steps/result.hpp>

namespace tenure::steps {

/// One lock of a `listing`.
struct listed_lease {
  std::string name{};  ///< What the lock's `name()` would give.
  result status{};     ///< What `steps::status` would give. It is `unreadable` for a record that cannot be decoded.
};

/// The locks in one place: what `list_lock_files`, `kubernetes::list_leases` and `etcd::list_keys` give.
struct [[nodiscard]] listing {
  std::vector<listed_lease> leases{};  ///< In the order of their names.
  std::vector<std::string> others{};   ///< The names of the files or keys beside them that are no locks.
  wall_time began{};                   ///< A time before the first record was read, for `is_stale`.
  std::optional<failure> error{};      ///< Why the store could not be listed. The lists are then empty.

  /// Whether the store could be listed.
  explicit operator bool() const noexcept { return !error; }
};

}  // namespace tenure::steps
