#pragma once

#include <algorithm>
#include <compare>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/kubernetes/detail/fake/refusal.hpp>

namespace tenure::detail::kube {

/// Who owns which field of one object, for the fake API's server-side apply. Only a schema says how a list is merged,
/// so here a list is one field, and an apply is refused where that would make a difference.
class field_owners {
 public:
  struct manager {
    std::string name;
    bool applies;
    std::string subresource;

    friend auto operator<=>(const manager&, const manager&) = default;
  };

  field_owners() = default;
  /// `kind` is empty for a custom resource.
  explicit field_owners(std::string_view kind) : kind_{kind} {}

  /// Any write but an apply takes over the fields that it changes.
  void note_update(const json& before, const json& after, const std::string& subresource) {
    const auto old_fields = fields_of(before);
    const auto new_fields = fields_of(after);
    std::erase_if(owners_, [&](const auto& entry) { return !new_fields.contains(entry.first); });
    for (const auto& [where, value] : new_fields) {
      const auto old = old_fields.find(where);
      if (old != old_fields.end() && old->second == value) continue;
      if (value.is_array() && !is_atomic(where)) may_share_[where].merge(owners_[where]);
      owners_[where] = {{"tenure", false, subresource}};
    }
  }

  /// Sets the `managedFields` of an object that has been applied.
  void publish_in(json& object) const {
    std::map<manager, json> trees;
    for (const auto& [where, owners] : owners_) {
      for (const manager& each : owners) {
        json* node = &trees[each];
        for (const auto& step : where) node = &(*node)["f:" + step];
        if (node->is_null()) *node = json::object();
      }
    }
    object["metadata"].erase("managedFields");
    if (std::ranges::none_of(trees, [](const auto& each) { return each.first.applies; })) return;
    for (const auto& [each, tree] : trees) {
      json entry{{"manager", each.name}, {"operation", each.applies ? "Apply" : "Update"}, {"fieldsV1", tree}};
      if (!each.subresource.empty()) entry["subresource"] = each.subresource;
      object["metadata"]["managedFields"].push_back(std::move(entry));
    }
  }

  /// `object` with what `by` now wants, and without what it alone wanted before. Throws `fake_refusal`.
  [[nodiscard]] json apply(json object, const json& wanted, const manager& by, bool force) {
    const auto fields = fields_of(wanted);
    for (const auto& [where, earlier] : may_share_) {
      if (earlier.contains(by) && !fields.contains(where)) throw unmodelled_list(where, "another manager");
    }
    for (auto& [where, owners] : owners_) {
      if (!fields.contains(where) && owners.erase(by) != 0 && owners.empty()) remove(object, where, 0);
    }
    for (const auto& [where, value] : fields) {
      json* present = &object;
      for (const auto& step : where) {
        if (!present->is_object()) *present = json::object();
        present = &(*present)[step];
      }
      auto& owners = owners_[where];
      owners.erase(by);
      if (*present != value && (!present->is_object() || !value.is_object() || is_atomic(where))) {
        if (!owners.empty()) check_takeover(where, *present, value, in_quotes(owners.begin()->name), force);
        owners.clear();
        *present = value;
      }
      owners.insert(by);
      if (const auto shared = may_share_.find(where); shared != may_share_.end()) shared->second.erase(by);
    }
    return object;
  }

 private:
  using path = std::vector<std::string>;

  /// The maps and lists of built-in kinds that are known to be replaced whole.
  [[nodiscard]] bool is_atomic(const path& where) const {
    const std::set<std::string> names{"selector", "nodeSelector", "podSelector", "roleRef", "rules",
                                      "subjects", "tolerations",  "ingress",     "egress"};
    return !kind_.empty() && !where.empty() && (where.size() == 1 || where.front() == "spec") &&
           names.contains(where.back());
  }

  [[nodiscard]] std::map<path, json> fields_of(const json& object) const {
    std::map<path, json> fields;
    collect(object, {}, fields);
    std::erase_if(fields, [](const auto& entry) {
      const path& where = entry.first;
      if (where.empty() || where.front() == "apiVersion" || where.front() == "kind") return true;
      const std::set<std::string> owned_metadata{"labels", "annotations", "finalizers", "ownerReferences"};
      return where.front() == "metadata" && (where.size() == 1 || !owned_metadata.contains(where.at(1)));
    });
    return fields;
  }

  void collect(const json& value, const path& where, std::map<path, json>& fields) const {
    if (value.is_null()) return;
    if (!value.is_object() || value.empty() || is_atomic(where)) {
      fields.emplace(where, value);
      return;
    }
    for (const auto& [name, inner] : value.items()) {
      auto below = where;
      below.push_back(name);
      collect(inner, below, fields);
    }
  }

  /// A map that loses its last field goes too, but none that still has any.
  void remove(json& parent, const path& where, std::size_t depth) const {
    const auto found = parent.find(where.at(depth));
    if (found == parent.end()) return;
    const bool is_last = depth + 1 == where.size();
    if (!is_last) remove(*found, where, depth + 1);
    if (found->is_object() && !(is_last && is_atomic(where)) ? found->empty() : is_last) parent.erase(found);
  }

  /// Whether the two have the same elements and fields, so that merging them is the same as replacing one.
  static bool same_shape(const json& a, const json& b) {
    if (!a.is_structured() && !b.is_structured()) return true;
    if (a.type() != b.type() || a.size() != b.size()) return false;
    if (a.is_array()) return std::equal(a.begin(), a.end(), b.begin(), same_shape);
    return std::ranges::all_of(a.get_ref<const json::object_t&>(), [&](const auto& field) {
      const auto& [name, value] = field;
      const bool is_key = name == "name" || name == "uid" || name == "type";
      return b.contains(name) && (is_key ? value == b.at(name) : same_shape(value, b.at(name)));
    });
  }

  static std::string text_of(const path& where) {
    std::string text;
    for (const auto& step : where) text += '.' + step;
    return text;
  }

  static fake_refusal unmodelled_list(const path& where, const std::string& owner) {
    return fake_refusal::unmodelled("an apply to the list " + text_of(where) + ", which " + owner + " has written too");
  }

  void check_takeover(const path& where, const json& present, const json& value, const std::string& owner,
                      bool force) const {
    const auto text = text_of(where);
    const bool has_objects = present.is_array() && !present.empty() && present.front().is_object();
    if (text == ".metadata.finalizers" || (has_objects && !is_atomic(where) && !same_shape(present, value))) {
      throw unmodelled_list(where, owner);
    }
    if (force) return;
    json details;
    details["causes"].push_back({{"reason", "FieldManagerConflict"}, {"field", text}});
    throw fake_refusal{409, "Conflict", "Apply failed with a conflict with " + owner + ": " + text, details};
  }

  std::string_view kind_;
  std::map<path, std::set<manager>> owners_;
  std::map<path, std::set<manager>> may_share_;  // Who wrote a list before another did, and may still own elements.
};

}  // namespace tenure::detail::kube
