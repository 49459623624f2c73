#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/kubernetes/detail/cache/selectors.hpp>
#include <tenure/kubernetes/detail/cache/stored_object.hpp>

namespace tenure::detail::kube {

/// Finds objects by their labels. It indexes only the labels that it is told to, so the others cost nothing. Pure, and
/// not thread-safe.
class label_index {
 public:
  /// True if it did not index that label before. Then each object must be added again.
  bool include(const std::string& label) { return labels_.try_emplace(label).second; }

  void add(const stored_ptr& object) {
    for_each_indexed(*object, [&](by_value& values, std::string_view value) {
      values[std::string{value}].emplace(object->key, object);
    });
  }

  void remove(const stored_object& object) {
    for_each_indexed(object, [&](by_value& values, std::string_view value) {
      const auto found = values.find(value);
      found->second.erase(object.key);
      if (found->second.empty()) values.erase(found);
    });
  }

  /// In order, the fewest objects among which are all that match, and whose keys start with `prefix`. Nothing if a
  /// match needs no label. Those that it needs must be included.
  [[nodiscard]] std::optional<std::vector<stored_ptr>> candidates(const label_selector& wanted,
                                                                  std::string_view prefix) const {
    std::optional<std::vector<const by_key*>> fewest;
    wanted.for_each_needed_label([&](const std::string& label, const std::set<std::string>& values) {
      if (fewest && values.empty()) return;
      auto groups = groups_with(labels_.at(label), values);
      if (!fewest || size_of(groups) < size_of(*fewest)) fewest = std::move(groups);
    });
    if (!fewest) return std::nullopt;
    std::vector<stored_ptr> found;
    for (const by_key* group : *fewest) {
      for (auto next = group->lower_bound(prefix); next != group->end() && next->first.starts_with(prefix); ++next) {
        found.push_back(next->second);
      }
    }
    if (fewest->size() > 1) std::ranges::sort(found, {}, &stored_object::key);
    return found;
  }

 private:
  using by_key = std::map<std::string_view, stored_ptr>;  // Each key lies inside its object.
  using by_value = std::map<std::string, by_key, std::less<>>;

  static std::vector<const by_key*> groups_with(const by_value& all, const std::set<std::string>& values) {
    std::vector<const by_key*> groups;
    for (const auto& value : values) {
      if (const auto found = all.find(value); found != all.end()) groups.push_back(&found->second);
    }
    if (!values.empty()) return groups;
    for (const auto& each : all) groups.push_back(&each.second);
    return groups;
  }

  static std::size_t size_of(const std::vector<const by_key*>& groups) {
    std::size_t size = 0;
    for (const by_key* group : groups) size += group->size();
    return size;
  }

  template <class Visit>
  void for_each_indexed(const stored_object& object, Visit visit) {
    if (labels_.empty()) return;
    object.metadata()["labels"].for_each_member([&](std::string_view label, packed_value value) {
      const auto found = labels_.find(label);
      if (const auto text = value.text(); text && found != labels_.end()) visit(found->second, *text);
    });
  }

  std::map<std::string, by_value, std::less<>> labels_;
};

}  // namespace tenure::detail::kube
