#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/election/store_version.hpp>
#include <tenure/kubernetes/detail/client/backend.hpp>
#include <tenure/kubernetes/detail/client/json_parts.hpp>

// Decodes pages and lines of a watch so that one object that cannot be decoded does not spoil the others.

namespace tenure::detail::kube {

inline const json& meta(const json& object, std::string_view field) {
  return member(member(object, "metadata"), field);
}

inline std::string metadata_text(const json& object, std::string_view field) {
  return text_member(member(object, "metadata"), field);
}

/// Zero if it is not a number, as an aggregated API's may not be.
inline store_version version_in(const std::string& resource_version) {
  return store_version::parse(resource_version).value_or(store_version{});
}

inline store_version version_of(const json& object) { return version_in(metadata_text(object, "resourceVersion")); }

inline constexpr std::string_view no_metadata = "has no metadata";
inline constexpr std::string_view partial_kind = "PartialObjectMetadata";

/// What a server gives for `metadata_of` a resource.
inline json partial_of(const json& object) {
  return {{"apiVersion", "meta.k8s.io/v1"}, {"kind", partial_kind}, {"metadata", member(object, "metadata")}};
}

/// Enough of an object's metadata to know it by, and to find its owners.
inline constexpr std::array identity_fields{"name", "namespace", "uid", "resourceVersion", "labels", "ownerReferences"};

inline json identity_of(const json& object) {
  json metadata = json::object();
  for (const char* field : identity_fields) {
    if (const json& value = meta(object, field); !value.is_null()) metadata[field] = value;
  }
  return {{"metadata", std::move(metadata)}};
}

/// The `apiVersion` and `kind` that a list's items lack if they are of a built-in kind. Those of a custom resource have
/// their own, whatever their list is called.
inline json type_of_items(const json& list) {
  json type{{"apiVersion", text_member(list, "apiVersion")}};
  if (const auto kind = text_member(list, "kind"); kind.ends_with("List"))
    type["kind"] = kind.substr(0, kind.size() - 4);
  return type;
}

/// The report for the object in `text`, which the parser refused for `reason`. Nothing if it shows no name.
inline std::optional<kubernetes::unreadable_object> left_out(api_request request, std::string_view text,
                                                             const std::string& reason) {
  const auto metadata = part_named(text, "metadata");
  json known;
  for (const char* field : identity_fields) {
    json holder;  // Stays null if the field cannot be decoded either.
    static_cast<void>(parse_object(R"({"value":)" + std::string{part_named(metadata, field)} + '}', holder));
    known["metadata"][field] = member(holder, "value");
  }
  request.target.namespace_name = metadata_text(known, "namespace");
  request.name = metadata_text(known, "name");
  if (request.name.empty()) return std::nullopt;
  const std::string why = reason != not_json ? reason
                                             : "holds text that is not Unicode, a number that is too large, or "
                                               "something else that is not JSON";
  return {{identity_of(known), request.failed(errc::corrupt, "the object " + why)}};
}

/// Decodes a page of a list into `page`, whose `unreadable` gets the items that cannot be decoded. Otherwise as
/// `parse_object`.
inline std::optional<std::string> parse_page(const api_request& request, std::string_view text,
                                             kubernetes::response& page) {
  auto reason = parse_object(text, page.body, max_page_values);
  if (!reason) return std::nullopt;
  // Item by item, the limit on a page's values would not be kept. There are about as many as commas.
  const bool is_too_large = std::cmp_greater(std::ranges::count(text, ','), max_page_values / 2);
  const auto limit = request.query.find("limit");
  if (is_too_large && limit != request.query.end() && limit->second != "1") return too_many_values(max_page_values);

  json::array_t items;
  const auto take = [&](std::string_view item_text) {
    const auto why = parse_object(item_text, items.emplace_back(), max_page_values);
    if (!why) return true;
    items.pop_back();
    const auto report = left_out(request, item_text, *why);
    if (report) page.unreadable.push_back(*report);
    return report.has_value();
  };
  list_splitter splitter;
  json list;
  if (!splitter.add(text, take) || parse_object(splitter.envelope(), list)) return reason;
  if (!list["metadata"].is_object() || !list["items"].is_array()) return reason;
  list["items"] = std::move(items);
  page.body = std::move(list);
  return std::nullopt;
}

}  // namespace tenure::detail::kube
