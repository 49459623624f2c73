#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/kubernetes/detail/cache/metadata.hpp>

namespace tenure::detail::kube {

/// Finds out whether a manager still owns all that it has applied. Whoever changes or removes a field takes it from
/// its owners, so if it does, the same apply would change nothing, however the server spells the values. Pure.
///
/// `managedFields` has a tree for each manager, with `f:NAME` for a member, and `k:KEYS` or `v:VALUE` for an element.
/// A map or a list that is only ever replaced whole is a leaf.
class field_drift {
 public:
  field_drift(const json& wanted, const json& actual, const json& managed_fields, const std::string& manager) {
    const auto group = group_of(text_member(wanted, "apiVersion"));
    is_built_in_ = group.find('.') == std::string::npos || group.ends_with(".k8s.io");
    place root{.actual = &actual};
    std::string latest;
    for (const json& entry : managed_fields) {
      if (member(entry, "subresource") == "status") continue;
      if (member(entry, "manager") == manager && member(entry, "operation") == "Apply") {
        root.ours = &member(entry, "fieldsV1");
        continue;
      }
      root.others.emplace_back(text_member(entry, "manager"), &member(entry, "fieldsV1"));
      if (text_member(entry, "time") < latest) continue;
      latest = text_member(entry, "time");
      last_writer_ = root.others.back().first;
    }
    for (const auto& [name, value] : wanted.get_ref<const json::object_t&>()) {
      const place at = root.inside("f:" + name, name, member(actual, name));
      // Nobody owns these, nor a status that has a subresource.
      const bool is_ignored = name == "status" && at.ours->is_null() && at.others.empty();
      if (name != "apiVersion" && name != "kind" && !is_ignored) compare(value, at);
    }
  }

  std::string field;   ///< The first that is no longer ours, as a JSON pointer. Empty if there is none.
  std::string writer;  ///< Who has it now, or else wrote last. Empty if the server does not say.
  /// A JSON patch for where an apply would add ours beside another's, which may be invalid: a port whose number they
  /// have changed, or a volume, a probe or a variable that they have given another source.
  json restoring = json::array();

 private:
  /// One field, in the object and in each manager's tree.
  struct place {
    const json* actual;
    const json* ours = &member(json{}, {});
    std::vector<std::pair<std::string, const json*>> others{};
    json::json_pointer pointer{};

    [[nodiscard]] place inside(const std::string& step, const std::string& token, const json& value) const {
      place next{&value, &member(*ours, step), {}, pointer / token};
      for (const auto& [manager, tree] : others) {
        if (tree->contains(step)) next.others.emplace_back(manager, &tree->at(step));
      }
      return next;
    }
  };

  static bool is_leaf(const json& tree) { return tree.size() == (tree.contains(".") ? 1 : 0); }

  /// The server leaves such a value out of a built-in kind.
  static bool is_zero(const json& value) {
    return value.empty() || value == false || value == 0 || is_empty_text(value);
  }

  /// An element may leave out a key that has a default.
  static bool has_keys(const json& element, const std::string& step, bool has_all) {
    const json keys = json::parse(std::string_view{step}.substr(2), nullptr, false);
    if (!step.starts_with("k:") || !keys.is_object()) return step.starts_with("v:") && keys == element;
    return std::ranges::all_of(keys.get_ref<const json::object_t&>(), [&](const auto& key) {
      return member(element, key.first) == key.second || (!has_all && member(element, key.first).is_null());
    });
  }

  [[nodiscard]] bool has_any_member(const json& wanted, const json& actual) const {
    const auto is_there = [&](const auto& it) { return actual.contains(it.first); };
    return std::ranges::any_of(wanted.get_ref<const json::object_t&>(), is_there) ||
           (is_built_in_ && std::all_of(wanted.begin(), wanted.end(), is_zero));
  }

  /// One member of ours has gone, and one of another's has come.
  void note_other_source(const json& wanted, const place& at) {
    json added;
    json removed;
    bool has_object = false;
    for (const auto& [name, value] : wanted.get_ref<const json::object_t&>()) {
      if (at.actual->contains(name) || (is_zero(value) && !value.is_object())) continue;
      added.push_back({{"op", "add"}, {"path", (at.pointer / name).to_string()}, {"value", value}});
      has_object = has_object || value.is_object();
    }
    if (added.size() != 1 || at.pointer.parent_pointer().empty()) return;
    for (const auto& [name, value] : at.actual->get_ref<const json::object_t&>()) {
      if (wanted.contains(name) || at.inside("f:" + name, name, value).others.empty()) continue;
      removed.push_back({{"op", "remove"}, {"path", (at.pointer / name).to_string()}});
      has_object = has_object || value.is_object();
    }
    if (removed.size() == 1 && has_object) restoring.insert(restoring.end(), {removed.front(), added.front()});
  }

  void lose(const place& at) {
    if (!field.empty()) return;
    field = at.pointer.to_string();
    writer = at.others.empty() ? last_writer_ : at.others.front().first;
  }

  void compare(const json& wanted, const place& at) {
    const auto has_leaf = [](const auto& other) { return is_leaf(*other.second); };
    if (wanted.is_object() && at.actual->is_object()) note_other_source(wanted, at);
    if (!at.ours->is_null() && is_leaf(*at.ours)) {
      // It is also a leaf if others have taken or removed all that was in it.
      if (!wanted.is_structured() || wanted.empty()) return;
      const bool is_whole = wanted.is_array() ? !at.actual->empty() : has_any_member(wanted, *at.actual);
      if (!is_whole || !std::ranges::all_of(at.others, has_leaf)) lose(at);
    } else if (wanted.is_null() || (wanted.is_array() && wanted.empty())) {
      if (!at.actual->empty() && std::ranges::any_of(at.others, has_leaf)) lose(at);
    } else if (wanted.is_array()) {
      compare_elements(wanted, at);
    } else if (wanted.is_object() && !wanted.empty()) {
      for (const auto& [name, value] : wanted.get_ref<const json::object_t&>()) {
        const bool is_identity = (name == "name" || name == "namespace") && at.pointer.to_string() == "/metadata";
        if (!is_identity) compare(value, at.inside("f:" + name, name, member(*at.actual, name)));
      }
    } else if (at.ours->is_null()) {
      lose(at);
    }
  }

  void compare_elements(const json& wanted, const place& at) {
    std::set<std::string> steps;
    for (auto next = at.ours->begin(); next != at.ours->end(); ++next) steps.insert(next.key());
    steps.erase(".");
    std::vector<const json*> left;
    for (const json& element : wanted) left.push_back(&element);
    std::map<std::size_t, const json*> ours;  // By their places in the actual list.

    for (const bool has_all : {true, false}) {
      std::erase_if(left, [&](const json* element) {
        const auto step = std::ranges::find_if(steps, [&](const auto& it) { return has_keys(*element, it, has_all); });
        if (step == steps.end()) return false;
        const auto index = index_in(*at.actual, [&](const json& it) { return has_keys(it, *step, true); });
        const json& found = index < at.actual->size() ? at.actual->at(index) : member(json{}, {});
        compare(*element, at.inside(*step, std::to_string(index), found));
        ours.emplace(index, element);
        steps.erase(step);
        return true;
      });
    }
    // Nobody owns the order, but an apply restores it.
    if (!std::ranges::is_sorted(ours, {}, [](const auto& it) { return it.second; })) lose(at);
    for (const json* element : left) {
      lose(at);
      const auto index =
          index_in(*at.actual, [&](const json& it) { return member(it, "name") == member(*element, "name"); });
      if (index == at.actual->size() || !ours.emplace(index, element).second) continue;
      restoring.push_back({{"op", "replace"}, {"path", (at.pointer / index).to_string()}, {"value", *element}});
    }
  }

  template <class Test>
  static std::size_t index_in(const json& list, Test test) {
    if (!list.is_array()) return list.size();
    return static_cast<std::size_t>(std::find_if(list.begin(), list.end(), test) - list.begin());
  }

  std::string last_writer_;
  bool is_built_in_ = false;
};

}  // namespace tenure::detail::kube
