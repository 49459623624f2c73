#pragma once

#include <array>
#include <concepts>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/kubernetes/controller_options.hpp>
#include <tenure/kubernetes/detail/cache/cache_state.hpp>

namespace tenure::detail::kube {

/// The text of a key that the user gave, in the controller's namespace if it names none. Whatever the cache cannot hold
/// would be reconciled as deleted. So this gives nothing for a key in another namespace, and throws
/// `std::invalid_argument` for one that no object of the kind could have.
inline std::optional<std::string> key_in(const informer_set& own, kubernetes::object_key key) {
  const bool has_many = own.by_namespace.size() > 1;
  if (key.namespace_name.empty() && !has_many) key.namespace_name = own.any().kind().namespace_name;
  const informer* const holder = own.in(key.namespace_name);
  if (holder == nullptr && !key.namespace_name.empty()) return std::nullopt;

  const auto shape = holder != nullptr ? holder->object_shape() : informer::shape{};
  const bool fits_scope = holder != nullptr && (shape.kind.empty() || shape.namespaced != key.namespace_name.empty());
  const bool has_slash = (key.namespace_name + key.name).find('/') != std::string::npos;
  if (fits_scope && !key.name.empty() && !has_slash) return to_string(key);
  throw std::invalid_argument{"the namespace " + in_quotes(key.namespace_name) + " and the name " +
                              in_quotes(key.name) + " cannot be those of any of " + own.any().name()};
}

/// The key of the object of `owners` that is the controller of `child`, if there is one. It goes by kind and name, so
/// that an owner also hears of what an earlier one of the same name left behind.
inline std::optional<std::string> owner_in(const informer_set& owners, const stored_object& child) {
  const auto reference = child.controller();
  const auto text = [&](std::string_view field) { return std::string{reference[field].text().value_or("")}; };
  const auto home = child.metadata()["namespace"].text().value_or("");
  const informer* const holder = reference.is_null() ? nullptr : owners.in(home);
  if (holder == nullptr || !holder->was_listed()) return std::nullopt;
  const auto shape = holder->object_shape();
  if (text("kind") != shape.kind || group_of(text("apiVersion")) != group_of(holder->kind().api_version))
    return std::nullopt;
  auto key = to_string(kubernetes::object_key{std::string{shape.namespaced ? home : ""}, text("name")});
  if (!holder->read([&](const object_store& store) { return store.find(key); })) return std::nullopt;
  return key;
}

/// The one field of the metadata that a built-in filter reads, besides the object's identity. Empty for any other.
inline std::string_view field_read_by(const kubernetes::filter& when) {
  using built_in = bool (*)(const json&, const json&);
  const auto* const function = when.target<built_in>();
  if (function == nullptr) return {};
  if (*function == kubernetes::generation_changed) return "generation";
  if (*function == kubernetes::labels_changed) return "labels";
  return *function == kubernetes::annotations_changed ? "annotations" : "";
}

/// An informer that wakes a controller, and how its changes become the controller's keys.
struct source {
  informer* from = nullptr;
  kubernetes::filter when{};
  std::function<std::vector<kubernetes::object_key>(json&)> map{};  ///< Only for one of `watches`.
  bool is_owned = false;

  /// Whether it is of the controller's own kind.
  [[nodiscard]] bool is_own() const noexcept { return !map && !is_owned; }

  /// Whether there is no user's function to run, so that its keys can be found on the cache's thread.
  [[nodiscard]] bool is_plain() const { return !map && (!when || !field_read_by(when).empty()); }

  /// Runs the user's functions, and throws only through `on_error`. A filter that fails lets the change pass, since
  /// a needless call does less harm than a missing one. Only a user's function is given whole objects.
  template <std::invocable<const char*> OnError>
  [[nodiscard]] std::vector<std::string> keys_for(const stored_change& change, const informer_set& own,
                                                  OnError on_error) const {
    const auto attempt = [&](const char* what, const auto& step) {
      try {
        step();
      } catch (...) {
        on_error(what);
      }
    };
    const auto field = field_read_by(when);
    json before = when ? shown(change.before, field) : json{};
    json after = when ? shown(change.after, field) : json{};
    bool passes = true;
    if (when) attempt("filter", [&] { passes = when(before, after); });
    if (!passes) return {};
    if (is_own()) return {change.key()};

    std::vector<std::string> keys;
    const auto add = [&](std::optional<std::string> key) {
      if (key && (keys.empty() || keys.back() != *key)) keys.push_back(std::move(*key));
    };
    const auto add_keys_of = [&](const stored_ptr& stored, json& object) {
      if (!stored) return;
      if (is_owned) return add(owner_in(own, *stored));
      if (!when || !field.empty()) object = stored->unpack();
      attempt("mapping", [&] {
        for (const auto& key : map(object)) attempt("mapping", [&] { add(key_in(own, key)); });
      });
    };
    add_keys_of(change.before, before);
    add_keys_of(change.after, after);
    return keys;
  }

 private:
  /// The whole object, unless a filter reads only one field.
  static json shown(const stored_ptr& object, std::string_view only) {
    if (!object || only.empty()) return object ? object->unpack() : json{};
    json part;
    for (const auto field : std::array<std::string_view, 3>{"uid", "deletionTimestamp", only})
      part["metadata"][std::string{field}] = object->metadata()[field].unpack();
    return part;
  }
};

/// Says of a `settings_error` that `step` throws which option it is about.
template <std::invocable Step>
void naming(const std::string& option, Step step) try {
  step();
} catch (const settings_error& slip) {
  throw settings_error{option + ": " + slip.what()};
}

/// Throws `settings_error`.
inline std::vector<source> sources_of(cache_state& shared, const informer_set& own,
                                      const kubernetes::controller_options& options) {
  std::vector<source> all;
  const auto add = [&](const informer_set& informers, source like) {
    const auto& kind = informers.any().kind();
    const auto* const core_kind = kind.api_version == "v1" ? find_built_in("v1", kind.plural) : nullptr;
    if (field_read_by(like.when) == "generation" && core_kind != nullptr &&
        !core_kind->has(built_in_kind::generation)) {
      throw settings_error{kind.plural + " have no generation, so generation_changed would pass no edit"};
    }
    for (const auto& each : informers.by_namespace) {
      like.from = each.second;
      all.push_back(like);
    }
  };
  naming("when", [&] { add(own, {.when = options.when}); });
  for (std::size_t index = 0; const auto& each : options.owns) {
    naming("owns[" + std::to_string(index++) + ']',
           [&] { add(shared.watch(each.what), {.when = each.when, .is_owned = true}); });
  }
  for (std::size_t index = 0; const auto& each : options.watches) {
    naming("watches[" + std::to_string(index++) + ']', [&] {
      if (!each.map) throw settings_error{"the watch of " + in_quotes(each.what.kind.plural) + " has no mapping"};
      add(shared.watch(each.what), {.when = each.when, .map = each.map});
    });
  }
  return all;
}

}  // namespace tenure::detail::kube
