#pragma once

#include <cstddef>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <tenure/kubernetes/detail/cache/object_store.hpp>

namespace tenure::detail::kube {

/// The objects that have gone from a controller's selection, and have yet to get their call on this replica. A standby
/// cannot know which of them the leader got to, so it keeps all for its own term. Its owner guards it.
class departures {
 public:
  static constexpr std::size_t most_keys = 100'000;  ///< Beyond these, the oldest is forgotten.

  void hear(const stored_change& change) {
    forget(change.key());
    if (change.after) return;
    if (order_.size() == most_keys) forget(order_.back().key);
    order_.push_front({change.key(), change.before->uid});
    places_.emplace(order_.front().key, order_.begin());
  }

  /// The uid of the object that had `key`, if it has departed.
  [[nodiscard]] std::optional<std::string> find(const std::string& key) const {
    const auto found = places_.find(key);
    return found != places_.end() ? std::optional{found->second->uid} : std::nullopt;
  }

  void forget(const std::string& key) {
    if (const auto place = places_.extract(key)) order_.erase(place.mapped());
  }

  /// The latest first.
  [[nodiscard]] std::vector<std::string> keys() const {
    std::vector<std::string> all;
    all.reserve(order_.size());
    for (const auto& each : order_) all.push_back(each.key);
    return all;
  }

 private:
  struct departure {
    std::string key;
    std::string uid;
  };

  std::list<departure> order_;
  std::unordered_map<std::string_view, std::list<departure>::iterator> places_;
};

}  // namespace tenure::detail::kube
