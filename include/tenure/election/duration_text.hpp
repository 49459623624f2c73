#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/election/time.hpp>

namespace tenure {
namespace detail {

/// Removes the longest prefix whose characters are (or are not) among `set`.
constexpr std::string_view take_span(std::string_view& text, std::string_view set, bool among) {
  const auto span = text.substr(0, among ? text.find_first_not_of(set) : text.find_first_of(set));
  text.remove_prefix(span.size());
  return span;
}

/// Removes one number and its unit, such as `1.5s`, and gives it in nanoseconds.
constexpr std::optional<std::int64_t> take_duration_part(std::string_view& text) {
  constexpr std::array<std::pair<std::string_view, std::int64_t>, 8> units{{{"ns", 1},
                                                                            {"us", 1'000},
                                                                            {"\xC2\xB5s", 1'000},
                                                                            {"\xCE\xBCs", 1'000},
                                                                            {"ms", 1'000'000},
                                                                            {"s", 1'000'000'000},
                                                                            {"m", 60'000'000'000},
                                                                            {"h", 3'600'000'000'000}}};
  const auto whole = take_span(text, "0123456789", true);
  std::string_view fraction;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    fraction = take_span(text, "0123456789", true);
  }
  const auto name = take_span(text, "0123456789.", false);
  const auto* const unit = std::find_if(units.begin(), units.end(), [&](const auto& u) { return u.first == name; });
  if (unit == units.end() || (whole.empty() && fraction.empty())) return std::nullopt;

  std::int64_t below_unit = 0;
  for (; !fraction.empty(); fraction.remove_suffix(1)) {
    below_unit = (below_unit + (fraction.back() - '0') * unit->second) / 10;
  }
  const std::int64_t most = (unbounded.count() - below_unit) / unit->second;
  std::int64_t count = 0;
  for (const char digit : whole) {
    if (count > (most - (digit - '0')) / 10) return std::nullopt;
    count = count * 10 + (digit - '0');
  }
  return count * unit->second + below_unit;
}

/// `count / unit` in decimal, without trailing zeros.
std::string decimal_text(std::uint64_t count, std::uint64_t unit);

}  // namespace detail

/// Reads a duration as Go writes it: `500ms`, `15s`, `1m30s`, `1.5s`, `0`. Gives nothing for any other text.
[[nodiscard]] constexpr std::optional<duration> parse_duration(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  if (text == "0") return duration::zero();
  std::int64_t total = 0;
  do {
    const auto part = detail::take_duration_part(text);
    if (!part || *part > unbounded.count() - total) return std::nullopt;
    total += *part;
  } while (!text.empty());
  return duration{negative ? -total : total};
}

/// Writes a duration as Go does, but for `us` in place of `µs`.
[[nodiscard]] std::string format_duration(duration span);

/// Writes a duration for people to read: to three digits, as in `2.67s`, or from a minute on to the second.
[[nodiscard]] std::string format_rounded(duration span);

}  // namespace tenure

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/election/detail/duration_text.ipp>
#endif
