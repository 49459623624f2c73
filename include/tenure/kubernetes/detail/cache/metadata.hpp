#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include <tenure/election/timestamp.hpp>
#include <tenure/kubernetes/detail/client/objects.hpp>

// Lenient readers of an object's parts, for the cache, the controller and the fake API.

namespace tenure::detail::kube {

/// Nothing if it is no text.
inline std::optional<std::string_view> text_in(const json& value) {
  const auto* const text = value.get_ptr<const std::string*>();
  return text != nullptr ? std::optional<std::string_view>{*text} : std::nullopt;
}

// NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): it stands in for a conversion, within one expression.
inline const json& as_json(const json& value) { return value; }

/// The element of `list` whose `field` is `value`, or null.
template <class Json>
Json* find_element(Json& list, std::string_view field, const json& value) {
  if (!list.is_array()) return nullptr;
  const auto found = std::find_if(list.begin(), list.end(), [&](const json& it) { return member(it, field) == value; });
  return found == list.end() ? nullptr : &*found;
}

/// Begins the name of the annotation that marks a child of `ensure`.
inline constexpr std::string_view applied_annotation = "tenure/applied";

/// Those of an object's annotations. Null if it has none.
inline json applied_annotations(const json& object) {
  json found;
  const auto* const all = meta(object, "annotations").get_ptr<const json::object_t*>();
  if (all == nullptr) return found;
  for (auto next = all->lower_bound(applied_annotation);
       next != all->end() && next->first.starts_with(applied_annotation); ++next) {
    found[next->first] = next->second;
  }
  return found;
}

inline bool is_empty_text(const json& value) {
  return value.is_string() && value.get_ref<const std::string&>().empty();
}

/// The present in whole seconds, which is all that the server keeps of most times.
inline std::string time_now() {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  return format_timestamp(now).substr(0, std::string_view{"2000-01-01T00:00:00"}.size()) + 'Z';
}

}  // namespace tenure::detail::kube
