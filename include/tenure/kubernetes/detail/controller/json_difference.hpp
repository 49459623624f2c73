#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include <tenure/detail/text/utf8.hpp>
#include <tenure/kubernetes/detail/api/json.hpp>

// Tells JSON values apart, and makes them fit to be written.

namespace tenure::detail::kube {

/// The merge patch (RFC 7386) from one object to another. It is empty if they are the same. Null counts as absent.
inline json merge_patch_between(const json& from, const json& to) {
  json patch = json::object();
  if (from.is_object()) {
    for (const auto& [name, value] : from.items()) {
      if (!value.is_null() && member(to, name).is_null()) patch[name] = nullptr;
    }
  }
  if (!to.is_object()) return patch;
  for (const auto& [name, value] : to.items()) {
    const json& before = member(from, name);
    if (value.is_null() || value == before) continue;
    if (!value.is_object() || !before.is_object()) {
      patch[name] = value;
    } else if (auto inner = merge_patch_between(before, value); !inner.empty()) {
      patch[name] = std::move(inner);
    }
  }
  return patch;
}

/// Continues `hash` with all of `value`, which is quicker than to hash its text. It is good only within a process.
inline std::uint64_t hash_of(const json& value, std::uint64_t hash) {
  const auto add = [&hash](std::uint64_t part) {
    hash = (std::rotl(hash, 29) ^ part) * 0x9E3779B97F4A7C15U;
    hash ^= hash >> 32U;
  };
  add(value.size() << 8U | static_cast<std::uint8_t>(value.type()));
  if (const auto* const members = value.get_ptr<const json::object_t*>()) {
    for (const auto& [name, inner] : *members) {
      add(std::hash<std::string>{}(name));
      hash = hash_of(inner, hash);
    }
  } else if (const auto* const elements = value.get_ptr<const json::array_t*>()) {
    for (const json& element : *elements) hash = hash_of(element, hash);
  } else if (const auto* const text = value.get_ptr<const std::string*>()) {
    add(std::hash<std::string>{}(*text));
  } else if (value.is_number()) {
    add(value.is_number_float() ? std::bit_cast<std::uint64_t>(value.get<double>()) : value.get<std::uint64_t>());
  } else {
    add(value == true ? 1 : 0);
  }
  return hash;
}

/// Makes every text in `value` valid UTF-8 of at most `longest` bytes.
inline void mend_texts(json& value, std::size_t longest) {
  if (auto* const text = value.get_ptr<std::string*>()) {
    if (text->size() > longest || !is_utf8(*text)) *text = valid_text(*text, longest);
  } else if (auto* const members = value.get_ptr<json::object_t*>()) {
    json::object_t mended;
    for (auto& [name, inner] : *members) mend_texts(mended[valid_text(name, longest)] = std::move(inner), longest);
    members->swap(mended);
  } else if (value.is_array()) {
    for (json& element : value) mend_texts(element, longest);
  }
}

}  // namespace tenure::detail::kube
