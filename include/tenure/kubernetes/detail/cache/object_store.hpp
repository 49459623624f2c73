#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/election/store_version.hpp>
#include <tenure/kubernetes/detail/cache/label_index.hpp>

namespace tenure::detail::kube {

/// `before` is null for an addition, and `after` for a deletion.
struct stored_change {
  stored_ptr before;
  stored_ptr after;

  [[nodiscard]] const std::string& key() const { return (after ? after : before)->key; }
};

using stored_changes = std::vector<stored_change>;

/// The objects of one watch. Pure, and not thread-safe.
///
/// It has two sources. The watch *confirms* changes in the order of their versions. Replies to our own requests may
/// arrive sooner, and are *assumed*: readers see them until the watch has come as far.
class object_store {
 public:
  /// These four take what the watch says, and give the changes to report.
  stored_changes confirm(const stored_ptr& object) { return confirm(object->key, object, object->version); }

  stored_changes confirm_absent(const std::string& key, const store_version& version) {
    return confirm(key, nullptr, version);
  }

  stored_changes confirm_version(const store_version& version) {
    stored_changes changes;
    advance(version, changes);
    return changes;
  }

  stored_changes confirm_list(const std::map<std::string, stored_ptr>& listed, const store_version& version) {
    stored_changes changes;
    for (auto next = slots_.begin(); next != slots_.end();) {
      const auto current = next++;
      if (!listed.contains(current->first)) set_confirmed(current, nullptr, changes);
    }
    for (const auto& [key, object] : listed) set_confirmed(slots_.try_emplace(key).first, object, changes);
    advance(version, changes);
    return changes;
  }

  /// After a restore from a backup, which has undone our own writes and deletions too. A list must follow.
  stored_changes forget_assumptions() {
    deleted_uids_.clear();
    deletions_.clear();
    auto changes = expiries_.empty() ? stored_changes{} : confirm_version(expiries_.rbegin()->first);
    version_ = {};
    return changes;
  }

  /// Whether the watch has come as far as `version`, so that there is nothing to assume.
  [[nodiscard]] bool has_reached(const store_version& version) const { return version <= version_; }

  /// At `version`, `key` was `object`, or was not among the watched objects if that is null.
  void assume(const std::string& key, stored_ptr object, const store_version& version) {
    if (has_reached(version)) return;
    const auto place = slots_.try_emplace(key).first;
    if (version <= place->second.assumed_until) return;
    place->second.assumed_until = version;
    expiries_.emplace(version, key);
    const auto replaced = std::exchange(place->second.assumed, std::move(object));
    settle(place, replaced);
  }

  /// The reply to a deletion has no version. But no uid is used twice, so it is enough to hide this one for good.
  void assume_deleted(const std::string& key, const std::string& uid) {
    constexpr std::size_t most_remembered = 1024;  // Of those that the store does not hold, yet or any more.
    deleted_uids_.insert(uid);
    deletions_.emplace_back(key, uid);
    settle(slots_.try_emplace(key).first, nullptr);
    if (deletions_.size() <= most_remembered) return;
    const auto& [old_key, old_uid] = deletions_.front();
    const auto place = slots_.find(old_key);
    if (place == slots_.end() || !place->second.holds(old_uid)) deleted_uids_.erase(old_uid);
    deletions_.pop_front();
  }

  /// What readers see, or null.
  [[nodiscard]] stored_ptr find(const std::string& key) const {
    const auto place = slots_.find(key);
    return place == slots_.end() ? nullptr : place->second.visible;
  }

  /// That version of an object, from either source, or null.
  [[nodiscard]] stored_ptr find_version(const std::string& key, const store_version& version) const {
    const auto place = slots_.find(key);
    if (place == slots_.end()) return nullptr;
    const slot& it = place->second;
    if (it.confirmed && it.confirmed->version == version) return it.confirmed;
    return it.assumed && it.assumed->version == version ? it.assumed : nullptr;
  }

  /// In order, at most `most` objects whose keys start with `prefix` and come after `last`.
  [[nodiscard]] std::vector<stored_ptr> range(const std::string& prefix, const std::string& last = {},
                                              std::size_t most = SIZE_MAX) const {
    std::vector<stored_ptr> found;
    for (auto place = slots_.upper_bound(std::max(prefix, last));
         place != slots_.end() && place->first.starts_with(prefix) && found.size() < most; ++place) {
      if (place->second.visible) found.push_back(place->second.visible);
    }
    return found;
  }

  /// In order, the objects that have `term` among their index terms, and whose keys start with `prefix`.
  [[nodiscard]] std::vector<stored_ptr> indexed(std::string_view term, std::string_view prefix) const {
    std::vector<stored_ptr> found;
    for (auto place = index_.lower_bound({term, prefix});
         place != index_.end() && place->first == term && place->second.starts_with(prefix); ++place) {
      found.push_back(find(std::string{place->second}));
    }
    return found;
  }

  /// In order, the objects whose keys start with `prefix`, less those that the index of labels shows not to match.
  [[nodiscard]] std::vector<stored_ptr> candidates(const label_selector& wanted, const std::string& prefix) const {
    wanted.for_each_needed_label([this](const std::string& label, const auto& /*values*/) {
      if (!by_label_.include(label)) return;
      for (const auto& each : range({})) by_label_.add(each);
    });
    auto found = by_label_.candidates(wanted, prefix);
    return found ? std::move(*found) : range(prefix);
  }

  /// How many keys it remembers, absent ones included.
  [[nodiscard]] std::size_t size() const noexcept { return slots_.size(); }

 private:
  struct slot {
    stored_ptr confirmed;
    stored_ptr assumed;
    store_version assumed_until;  // Zero while nothing is assumed.
    stored_ptr visible;

    [[nodiscard]] bool assumes() const { return assumed_until != store_version{}; }
    [[nodiscard]] bool holds(const std::string& uid) const {
      return (confirmed && confirmed->uid == uid) || (assumed && assumed->uid == uid);
    }
  };
  using slot_iterator = std::map<std::string, slot>::iterator;

  stored_changes confirm(const std::string& key, const stored_ptr& object, const store_version& version) {
    stored_changes changes;
    set_confirmed(slots_.try_emplace(key).first, object, changes);
    advance(version, changes);
    return changes;
  }

  void set_confirmed(slot_iterator place, const stored_ptr& object, stored_changes& changes) {
    const auto before = std::exchange(place->second.confirmed, object);
    if (before && object && before->uid != object->uid) {
      changes.push_back({before, nullptr});
      changes.push_back({nullptr, object});
    } else if (before != object) {
      changes.push_back({before, object});
    }
    settle(place, before);
  }

  /// Ends the assumptions that the watch has caught up with.
  void advance(store_version version, stored_changes& changes) {
    version_ = std::move(version);
    for (; !expiries_.empty() && has_reached(expiries_.begin()->first); expiries_.erase(expiries_.begin())) {
      const auto place = slots_.find(expiries_.begin()->second);
      if (place == slots_.end() || !has_reached(place->second.assumed_until)) continue;
      place->second.assumed_until = {};
      const auto assumed = std::exchange(place->second.assumed, nullptr);
      // A new list can skip a version that readers have seen. They must hear that it is gone.
      const auto& confirmed = place->second.confirmed;
      if (assumed && (!confirmed || confirmed->version != assumed->version)) changes.push_back({assumed, confirmed});
      settle(place, assumed);
    }
  }

  /// Brings all that follows from a slot up to date, after `replaced` has left it. May erase the slot.
  void settle(slot_iterator place, const stored_ptr& replaced) {
    slot& it = place->second;
    stored_ptr shown = it.assumes() ? it.assumed : it.confirmed;
    if (shown && deleted_uids_.contains(shown->uid)) shown = nullptr;
    if (shown != it.visible) {
      if (it.visible) {
        for (const auto& term : it.visible->index_terms) index_.erase({term, it.visible->key});
        by_label_.remove(*it.visible);
      }
      it.visible = std::move(shown);
      if (it.visible) {
        for (const auto& term : it.visible->index_terms) index_.emplace(term, it.visible->key);
        by_label_.add(it.visible);
      }
    }
    if (replaced && !it.assumes() && !it.holds(replaced->uid)) deleted_uids_.erase(replaced->uid);
    if (!it.confirmed && !it.assumes()) slots_.erase(place);
  }

  std::map<std::string, slot> slots_;
  store_version version_;                                          // How far the watch has come.
  std::set<std::pair<std::string_view, std::string_view>> index_;  // Terms and keys, inside the visible objects.
  std::multimap<store_version, std::string> expiries_;             // The keys with an assumption, by its version.
  mutable label_index by_label_;  // Of the visible objects. A label is indexed when it is first asked for.
  std::set<std::string> deleted_uids_;
  std::deque<std::pair<std::string, std::string>> deletions_;  // The latest keys and uids, oldest first.
};

}  // namespace tenure::detail::kube
