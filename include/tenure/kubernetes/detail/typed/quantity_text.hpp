#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>

#include <tenure/detail/text/split.hpp>

namespace tenure::detail::kube {

/// What a quantity's suffix multiplies by.
inline std::optional<double> factor_of(std::string_view suffix) {
  if (suffix.empty()) return 1;
  if (const auto step = std::string_view{"KMGTPE"}.find(suffix.front());
      suffix.substr(1) == "i" && step != std::string_view::npos) {
    return std::pow(1024.0, static_cast<double>(step + 1));
  }
  if (const auto step = std::string_view{"num.kMGTPE"}.find(suffix.front());
      suffix.size() == 1 && suffix != "." && step != std::string_view::npos) {
    return std::pow(1000.0, static_cast<double>(step) - 3);
  }
  if (suffix.front() != 'e' && suffix.front() != 'E') return std::nullopt;
  const bool is_small = suffix.substr(1).starts_with('-');
  suffix.remove_prefix(is_small || suffix.substr(1).starts_with('+') ? 2 : 1);
  unsigned exponent = 0;
  if (suffix.size() > 2 || !parse_number(suffix, exponent)) return std::nullopt;
  return std::pow(is_small ? 0.1 : 10.0, exponent);
}

/// Nothing if `text` is no quantity.
inline std::optional<double> value_of_quantity(std::string_view text) {
  const double sign = text.starts_with('-') ? -1 : 1;
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  const auto digits = text.substr(0, text.find_first_not_of("0123456789."));
  const auto factor = factor_of(text.substr(digits.size()));
  if (!factor || digits.empty() || digits == "." || std::ranges::count(digits, '.') > 1) return std::nullopt;
  double number = 0;
  double divisor = 0;  // Until the point.
  for (const char c : digits) {
    divisor = c == '.' ? 1 : divisor * 10;
    if (c != '.') number = number * 10 + (c - '0');
  }
  return sign * number * *factor / std::max(divisor, 1.0);
}

}  // namespace tenure::detail::kube
