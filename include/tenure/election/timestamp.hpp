#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include <tenure/election/time.hpp>

namespace tenure {
namespace detail {

/// Appends RFC 3339 in UTC with exactly six fraction digits, the only form that a Lease accepts.
/// Times outside the years 0 to 9999 are written as the nearest one inside.
void append_timestamp(std::string& out, wall_time time);

/// Whether `text` starts with `shape`, in which `0` stands for any digit.
constexpr bool starts_in_shape(std::string_view text, std::string_view shape) noexcept {
  return text.size() >= shape.size() && std::equal(shape.begin(), shape.end(), text.begin(), [](char want, char c) {
           return want == '0' ? c >= '0' && c <= '9' : c == want;
         });
}

}  // namespace detail

/// RFC 3339 in UTC, with six fraction digits.
[[nodiscard]] std::string format_timestamp(wall_time time);

/// Reads RFC 3339 with any zone and any number of fraction digits; those past the sixth are dropped.
[[nodiscard]] std::optional<wall_time> parse_timestamp(std::string_view text);

}  // namespace tenure

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/election/detail/timestamp.ipp>
#endif
