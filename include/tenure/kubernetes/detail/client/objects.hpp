#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/kubernetes/detail/client/backend.hpp>
#include <tenure/kubernetes/detail/client/json_parts.hpp>

// Decodes pages and lines of a watch so that one object that cannot be decoded does not spoil the others.

namespace tenure::detail::kube {

inline std::string metadata_text(const json& object, std::string_view field) {
  return text_member(member(object, "metadata"), field);
}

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
    const json& value = member(member(object, "metadata"), field);
    if (!value.is_null()) metadata[field] = value;
  }
  return {{"metadata", std::move(metadata)}};
}

/// Null if `text` is no JSON value.
inline json decoded_value(std::string_view text) {
  json holder;
  return parse_object(R"({"value":)" + std::string{text} + '}', holder) ? json{} : std::move(holder["value"]);
}

/// The report for the object in `text`, which the parser refused for `reason`. Nothing if it shows no name.
inline std::optional<kubernetes::unreadable_object> left_out(api_request request, std::string_view text,
                                                             const std::string& reason) {
  const auto metadata = part_named(text, "metadata");
  json known;
  for (const char* field : identity_fields) known["metadata"][field] = decoded_value(part_named(metadata, field));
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
  const auto items_text = part_named(text, "items");
  // Item by item, the limit on a page's values would not be kept. There are about as many as commas.
  const bool is_too_large = std::cmp_greater(std::ranges::count(text, ','), max_page_values / 2);
  const auto limit = request.query.find("limit");
  if (is_too_large && limit != request.query.end() && limit->second != "1") return too_many_values(max_page_values);
  if (!items_text.starts_with('[')) return reason;

  json list{{"items", json::array()}};
  for (const char* field : {"apiVersion", "kind", "metadata"}) list[field] = decoded_value(part_named(text, field));
  if (!list["metadata"].is_object()) return reason;
  for (const auto item_text : parts_of(items_text)) {
    json item;
    if (const auto why = parse_object(item_text, item, max_page_values)) {
      auto report = left_out(request, item_text, *why);
      if (!report) return reason;
      page.unreadable.push_back(std::move(*report));
    } else {
      list["items"].push_back(std::move(item));
    }
  }
  page.body = std::move(list);
  return std::nullopt;
}

}  // namespace tenure::detail::kube
