#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <tenure/kubernetes/controller_options.hpp>
#include <tenure/kubernetes/detail/cache/cache_state.hpp>

namespace tenure::detail::kube {

/// The text of a key that the user gave, in the controller's namespace if it names none. Whatever the cache cannot hold
/// would be reconciled as deleted. So this gives nothing for a key in another namespace, and throws
/// `std::invalid_argument` for one that no object of the kind could have.
inline std::optional<std::string> key_in(const informer& own, kubernetes::object_key key) {
  const auto& home = own.kind().namespace_name;
  if (key.namespace_name.empty()) key.namespace_name = home;
  if (!home.empty() && key.namespace_name != home) return std::nullopt;
  const auto shape = own.object_shape();
  const bool fits_scope = shape.kind.empty() || shape.namespaced != key.namespace_name.empty();
  const bool has_slash = (key.namespace_name + key.name).find('/') != std::string::npos;
  if (fits_scope && !key.name.empty() && !has_slash) return to_string(key);
  throw std::invalid_argument{"the namespace " + in_quotes(key.namespace_name) + " and the name " +
                              in_quotes(key.name) + " cannot be those of any of " + own.name()};
}

/// An informer that wakes a controller, and how its changes become the controller's keys.
struct source {
  informer* from = nullptr;
  kubernetes::filter when{};
  std::function<std::vector<kubernetes::object_key>(json&)> map{};  ///< Empty for the controller's own kind.
  bool is_owned = false;

  /// Whether each change is of the key that it wakes, so that there is no user's function to run.
  [[nodiscard]] bool is_plain() const noexcept { return !map && !when; }

  /// Runs the user's functions, and throws only through `on_error`. A filter that fails lets the change pass, since
  /// a needless call does less harm than a missing one.
  template <std::invocable<const char*> OnError>
  [[nodiscard]] std::vector<std::string> keys_for(const stored_change& change, const informer& own,
                                                  OnError on_error) const {
    if (is_plain()) return {change.key()};
    const auto attempt = [&](const char* what, const auto& step) {
      try {
        step();
      } catch (...) {
        on_error(what);
      }
    };
    json before = change.before ? change.before->unpack() : json{};
    json after = change.after ? change.after->unpack() : json{};
    bool passes = true;
    if (when) attempt("filter", [&] { passes = when(before, after); });
    if (!passes) return {};
    if (!map) return {change.key()};

    std::vector<std::string> keys;
    const auto add_keys_of = [&](json& object) {
      for (const auto& key : map(object)) {
        attempt("mapping", [&] {
          if (auto text = key_in(own, key)) keys.push_back(std::move(*text));
        });
      }
    };
    if (change.before) attempt("mapping", [&] { add_keys_of(before); });
    if (change.after) attempt("mapping", [&] { add_keys_of(after); });
    return keys;
  }
};

/// The object of `owners` that is the controller of `child`, if there is one. It goes by kind and name, so that an
/// owner also hears of what an earlier one of the same name left behind.
inline std::vector<kubernetes::object_key> owner_in(const informer& owners, const json& child) {
  const auto reference = kubernetes::controller_of(child);
  const auto shape = owners.object_shape();
  if (reference.is_null() || text_member(reference, "kind") != shape.kind ||
      group_of(text_member(reference, "apiVersion")) != group_of(owners.kind().api_version)) {
    return {};
  }
  kubernetes::object_key key{shape.namespaced ? metadata_text(child, "namespace") : "", text_member(reference, "name")};
  if (!owners.read([&](const object_store& store) { return store.find(to_string(key)); })) return {};
  return {std::move(key)};
}

/// The controller's own kind comes first. Throws `settings_error`.
inline std::vector<source> sources_of(cache_state& shared, const kubernetes::selection& own,
                                      const kubernetes::controller_options& options) {
  informer* const owners = &shared.watch(own);
  std::vector<source> all{{owners, options.when}};
  for (const auto& each : options.owns) {
    all.push_back(
        {&shared.watch(each.what), each.when, [owners](json& child) { return owner_in(*owners, child); }, true});
  }
  for (const auto& each : options.watches) {
    if (!each.map) throw settings_error{"the watch of " + in_quotes(each.what.kind.plural) + " has no mapping"};
    all.push_back({&shared.watch(each.what), each.when, each.map});
  }
  return all;
}

}  // namespace tenure::detail::kube
