#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <tenure/detail/http/url.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

inline bool is_name_part(std::string_view part) noexcept {
  const auto allowed = [](char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-'; };
  return !part.empty() && part.front() != '-' && part.back() != '-' && std::all_of(part.begin(), part.end(), allowed);
}

inline bool is_dns_subdomain(std::string_view name) noexcept {
  if (name.empty() || name.size() > 253 || name.back() == '.') return false;
  while (!name.empty()) {
    if (!is_name_part(take_field(name, '.'))) return false;
  }
  return true;
}

/// A label's value, or its key without the prefix.
inline bool is_label_text(std::string_view text) noexcept {
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
  };
  return !text.empty() && text.size() <= 63 && is_plain(text.front()) && is_plain(text.back()) &&
         std::all_of(text.begin(), text.end(), [&](char c) { return is_plain(c) || c == '-' || c == '_' || c == '.'; });
}

inline bool is_label_key(std::string_view key) noexcept {
  const auto slash = key.find('/');
  if (slash == std::string_view::npos) return is_label_text(key);
  return is_dns_subdomain(key.substr(0, slash)) && is_label_text(key.substr(slash + 1));
}

inline void check_lease_name(std::string_view name) {
  if (is_dns_subdomain(name)) return;
  throw settings_error{"the Lease name " + in_quotes(name) +
                       " is not valid: use at most 253 of a-z, 0-9, '-' and '.', with a letter or digit at each end "
                       "and on each side of a dot"};
}

/// `source` is empty, or says where the name came from.
inline void check_namespace(std::string_view name, const std::string& source = {}) {
  if (name.size() <= 63 && is_name_part(name)) return;
  throw settings_error{"the namespace " + in_quotes(name) + (source.empty() ? "" : " from " + source) +
                       " is not valid: use at most 63 of a-z, 0-9 and '-', with a letter or digit at each end"};
}

}  // namespace tenure::detail::kube
