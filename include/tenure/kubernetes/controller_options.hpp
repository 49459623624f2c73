#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include <tenure/election/time.hpp>
#include <tenure/kubernetes/objects.hpp>
#include <tenure/kubernetes/selection.hpp>

// What wakes a `controller`, and how it works. Filters and mappings get copies of their own, and run only on a leader,
// on the controller's threads.

namespace tenure {

/// A token bucket: `burst` at once, and then `per_second`.
struct rate_limit {
  double per_second = 10;     ///< At least 0.001.
  std::uint32_t burst = 100;  ///< Between 1 and 1,000,000.
};

/// How a controller's queue paces its keys. The defaults are client-go's.
struct queue_options {
  duration first_backoff = std::chrono::milliseconds{5};  ///< It doubles with each failure of a key in a row.
  duration longest_backoff = std::chrono::seconds{1000};  ///< At most a year.
  std::optional<rate_limit> retries = rate_limit{};       ///< On the retries of all keys together.
  std::optional<rate_limit> overall{};                    ///< On every key that is taken, for whatever reason.
};

}  // namespace tenure

namespace tenure::kubernetes {

/// Whether a change matters. `before` is null for an addition, and `after` for a deletion. Empty means that all do.
using filter = std::function<bool(nlohmann::json& before, nlohmann::json& after)>;

/// Passes a change of the spec or the start of a deletion, and neither status nor metadata. Only for kinds that have a
/// generation, which ConfigMaps and Secrets do not. Like the next two, it passes all additions and deletions.
[[nodiscard]] bool generation_changed(const nlohmann::json& before, const nlohmann::json& after);

/// Passes a change of `metadata.labels`.
[[nodiscard]] bool labels_changed(const nlohmann::json& before, const nlohmann::json& after);

/// Passes a change of `metadata.annotations`.
[[nodiscard]] bool annotations_changed(const nlohmann::json& before, const nlohmann::json& after);

/// Objects whose changes wake the object that is their controller, by their owner reference.
struct owned {
  /// All objects of a kind.
  owned(resource kind) : what{std::move(kind)} {}
  /// Some objects, or some of their changes.
  owned(selection some, filter only = {}) : what{std::move(some)}, when{std::move(only)} {}

  selection what;  ///< The objects.
  filter when;     ///< Which of their changes count.
};

/// Other objects, whose changes wake the keys that a mapping gives.
struct watched {
  selection what;  ///< The objects.
  /// It is called with the object before the change, and with the object after it. It may read the cache.
  /// A key outside the controller's namespace is ignored.
  std::function<std::vector<object_key>(nlohmann::json& object)> map;
  filter when{};  ///< Which of their changes count.
};

/// How a `controller` is set up.
struct controller_options {
  std::vector<owned> owns{};         ///< Kinds whose objects wake their owner.
  std::vector<watched> watches{};    ///< Kinds whose objects wake the keys that a mapping gives.
  filter when{};                     ///< For the controller's own kind.
  std::size_t workers = 1;           ///< How many keys this replica reconciles at once, in all its shards together.
  std::optional<duration> resync{};  ///< How often every object is reconciled, from the cache, without a change.
  /// Spreads the keys over this many Leases, and those over all replicas. 0 means no shards.
  /// Replicas with different counts take turns, so it can be changed by a rollout.
  std::uint32_t shards = 0;
  queue_options queue{};  ///< Back-off and rate limits.
  std::string name{};     ///< In logs and metrics. Empty means its name in the manager, or else its kind's plural.

  /// What the reconciler does through `r.api`, beyond its own kind and those that it owns. If there are any, a
  /// `controller_harness` refuses each call that `controller::rights` does not allow.
  std::vector<right> rights{};
};

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/controller/controller_options.ipp>
#endif
