#pragma once

#include <algorithm>

#include <tenure/detail/text/utf8.hpp>
#include <tenure/kubernetes/detail/api/json.hpp>

// What goes into a write of the status.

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
