#pragma once

#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <tenure/kubernetes/detail/api/limits.hpp>
#include <tenure/kubernetes/detail/controller/source.hpp>
#include <tenure/kubernetes/detail/controller/work_queue.hpp>

// What a controller keeps of the changes that it has heard of, also as a standby.

namespace tenure::detail::kube {

/// A change that a controller has heard of.
struct heard_change {
  const source* from;
  stored_change change;
  std::optional<std::vector<std::string>> keys{};  ///< Once the filter and the mapping have run.

  [[nodiscard]] std::size_t bytes() const {
    return (change.before ? change.before->packed.size() : 0) + (change.after ? change.after->packed.size() : 0);
  }
};

/// The changes that wait to be turned into keys, and the latest ones, which a new term looks at first. It runs none of
/// the user's functions, and its owner guards it.
class change_backlog {
 public:
  using entry = std::shared_ptr<heard_change>;

  struct next_change {
    entry heard;
    priority why;
  };

  /// A change that has its keys already does not wait here.
  void add(const entry& heard, bool leads) {
    constexpr std::size_t most_recent = 128;
    constexpr std::size_t most_recent_bytes = 4 * mebibyte;
    recent_.push(heard);
    while (recent_.all.size() > most_recent || recent_.bytes > most_recent_bytes) recent_.pop();
    if (leads && !heard->keys) fresh_.push(heard);
  }

  /// For a new term: the keys of the recent changes, newest first. Those that have none yet begin to wait.
  [[nodiscard]] std::vector<std::string> revisit_recent() {
    std::vector<std::string> known;
    unmapped_.clear();
    for (const entry& each : recent_.all | std::views::reverse) {
      if (!each->keys) unmapped_.push_back(each);
      if (each->keys) known.insert(known.end(), each->keys->begin(), each->keys->end());
    }
    return known;
  }

  [[nodiscard]] bool empty() const noexcept { return fresh_.all.empty() && unmapped_.empty(); }

  /// Fresh changes come first. The backlog must not be empty.
  [[nodiscard]] next_change take() {
    if (!fresh_.all.empty()) return {fresh_.pop(), priority::fresh};
    entry next = std::move(unmapped_.front());
    unmapped_.pop_front();
    return {std::move(next), priority::recent};
  }

  /// Whether the fresh changes keep too much memory alive.
  [[nodiscard]] bool overflows() const noexcept { return fresh_.bytes > 64 * mebibyte; }
  [[nodiscard]] std::deque<entry> take_all_fresh() { return std::exchange(fresh_, {}).all; }

  /// When no shard is led any more.
  void stop_waiting() {
    fresh_ = {};
    unmapped_.clear();
  }

 private:
  /// Oldest first, with the size of the objects that they keep alive.
  struct sized_queue {
    std::deque<entry> all{};
    std::size_t bytes = 0;

    void push(const entry& next) { bytes += all.emplace_back(next)->bytes(); }

    entry pop() {
      entry first = std::move(all.front());
      all.pop_front();
      bytes -= first->bytes();
      return first;
    }
  };

  sized_queue fresh_;
  sized_queue recent_;          // Also those heard on standby.
  std::deque<entry> unmapped_;  // The recent ones whose keys a new term still waits for, newest first.
};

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
