#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include <tenure/detail/text/split.hpp>

// Cuts JSON text at its outermost commas and colons, and decodes nothing. It is for a text that the parser has refused,
// so that each part can be given to the parser alone.

namespace tenure::detail::kube {

/// The elements of an array, or an object's names and values in turn. Empty if its brackets or quotes do not close.
inline std::vector<std::string_view> parts_of(std::string_view text) {
  std::vector<std::string_view> parts;
  text = trimmed(text);
  if (!text.starts_with('{') && !text.starts_with('[')) return parts;
  std::size_t depth = 0;
  std::size_t start = 1;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (in_string && c == '\\') ++at;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    if (c == '{' || c == '[') ++depth;
    if (c == '}' || c == ']') --depth;
    if (depth > 1 || (depth == 1 && c != ',' && c != ':')) continue;
    if (const auto part = trimmed(text.substr(start, at - start)); !part.empty()) parts.push_back(part);
    start = at + 1;
    if (depth == 0) return start == text.size() ? parts : decltype(parts){};
  }
  return {};
}

/// The text of an object's member, or nothing.
inline std::string_view part_named(std::string_view object, std::string_view name) {
  const auto parts = parts_of(object);
  for (std::size_t i = 0; i + 1 < parts.size(); i += 2) {
    if (parts[i].size() == name.size() + 2 && parts[i].substr(1, name.size()) == name) return parts[i + 1];
  }
  return {};
}

}  // namespace tenure::detail::kube
