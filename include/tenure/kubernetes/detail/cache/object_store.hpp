#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/election/store_version.hpp>
#include <tenure/kubernetes/detail/cache/selectors.hpp>
#include <tenure/kubernetes/detail/cache/stored_object.hpp>

namespace tenure::detail::kube {

/// `before` is null for an addition, and `after` for a deletion.
struct stored_change {
  stored_ptr before;
  stored_ptr after;

  [[nodiscard]] const std::string& key() const { return (after ? after : before)->key; }
};

using stored_changes = std::vector<stored_change>;

inline std::string index_term(const std::string& index, const std::string& value) { return index + '\0' + value; }

/// Finds the children that `ensure` has made for an owner. No user's index has such a name.
inline std::string ensured_term(const std::string& owner_uid) { return index_term(std::string(1, '\0'), owner_uid); }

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
    const auto found = index_.find(term);
    return found != index_.end() ? objects_in({&found->second}, prefix) : std::vector<stored_ptr>{};
  }

  /// In order, the objects whose keys start with `prefix`, less those that lack the rarest label that a match needs.
  [[nodiscard]] std::vector<stored_ptr> candidates(const label_selector& wanted, const std::string& prefix) const {
    std::optional<groups> fewest;
    wanted.for_each_needed_label([&](const std::string& label, const std::set<std::string>& values) {
      if (fewest && values.empty()) return;
      auto found = groups_with(label, values);
      if (!fewest || size_of(found) < size_of(*fewest)) fewest = std::move(found);
    });
    return fewest ? objects_in(*fewest, prefix) : range(prefix);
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
  using group = std::map<std::string_view, stored_ptr>;  // The objects with one term, by the keys inside them.
  using groups = std::vector<const group*>;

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
      if (it.visible) remove_from_index(*it.visible);
      it.visible = std::move(shown);
      if (it.visible) add_to_index(it.visible);
    }
    if (replaced && !it.assumes() && !it.holds(replaced->uid)) deleted_uids_.erase(replaced->uid);
    if (!it.confirmed && !it.assumes()) slots_.erase(place);
  }

  static std::string label_term(const std::string& label, std::string_view value) {
    return index_term('\0' + label, std::string{value});
  }

  /// Calls `visit` with each of the object's own terms, and with one for each of its labels that is indexed.
  template <std::invocable<const std::string&> Visit>
  void for_each_term(const stored_object& object, Visit visit) const {
    for (const auto& term : object.index_terms) visit(term);
    for (const auto& label : indexed_labels_) {
      if (const auto value = object.metadata()["labels"][label].text()) visit(label_term(label, *value));
    }
  }

  void add_to_index(const stored_ptr& object) const {
    for_each_term(*object, [&](const std::string& term) { index_[term].emplace(object->key, object); });
  }

  void remove_from_index(const stored_object& object) {
    for_each_term(object, [&](const std::string& term) {
      group& members = index_[term];
      members.erase(object.key);
      if (members.empty()) index_.erase(term);
    });
  }

  /// Those of the objects whose `label` has one of `values`, or any value if there are none.
  [[nodiscard]] groups groups_with(const std::string& label, const std::set<std::string>& values) const {
    if (indexed_labels_.insert(label).second) {
      for (const auto& each : range({})) add_to_index(each);
    }
    groups found;
    for (const auto& value : values) {
      if (const auto place = index_.find(label_term(label, value)); place != index_.end())
        found.push_back(&place->second);
    }
    if (!values.empty()) return found;
    const auto start = label_term(label, {});
    for (auto next = index_.lower_bound(start); next != index_.end() && next->first.starts_with(start); ++next) {
      found.push_back(&next->second);
    }
    return found;
  }

  static std::size_t size_of(const groups& some) {
    std::size_t size = 0;
    for (const group* each : some) size += each->size();
    return size;
  }

  static std::vector<stored_ptr> objects_in(const groups& some, std::string_view prefix) {
    std::vector<stored_ptr> found;
    for (const group* each : some) {
      for (auto next = each->lower_bound(prefix); next != each->end() && next->first.starts_with(prefix); ++next) {
        found.push_back(next->second);
      }
    }
    if (some.size() > 1) std::ranges::sort(found, {}, &stored_object::key);
    return found;
  }

  std::map<std::string, slot> slots_;
  store_version version_;                                    // How far the watch has come.
  std::multimap<store_version, std::string> expiries_;       // The keys with an assumption, by its version.
  mutable std::map<std::string, group, std::less<>> index_;  // The visible objects, by term.
  mutable std::set<std::string> indexed_labels_;             // Each from when it is first asked for.
  std::set<std::string> deleted_uids_;
  std::deque<std::pair<std::string, std::string>> deletions_;  // The latest keys and uids, oldest first.
};

}  // namespace tenure::detail::kube
