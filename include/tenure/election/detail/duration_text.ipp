#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/election/duration_text.hpp>

namespace tenure {

TENURE_INLINE std::string detail::decimal_text(std::uint64_t count, std::uint64_t unit) {
  std::string text = std::to_string(count / unit);
  if (count % unit != 0) text += '.';
  for (count %= unit; count != 0; count %= unit) {
    unit /= 10;
    text += static_cast<char>('0' + count / unit);
  }
  return text;
}

TENURE_INLINE std::string format_duration(duration span) {
  constexpr std::uint64_t second = 1'000'000'000;
  constexpr std::uint64_t minute = 60 * second;
  constexpr std::uint64_t hour = 60 * minute;
  const auto raw = static_cast<std::uint64_t>(span.count());
  const std::uint64_t count = span.count() < 0 ? 0 - raw : raw;
  std::string text = span.count() < 0 ? "-" : "";
  if (count == 0) return "0s";
  if (count < 1'000) return text + std::to_string(count) + "ns";
  if (count < 1'000'000) return text + detail::decimal_text(count, 1'000) + "us";
  if (count < second) return text + detail::decimal_text(count, 1'000'000) + "ms";
  if (count >= hour) text += std::to_string(count / hour) + 'h';
  if (count >= minute) text += std::to_string(count % hour / minute) + 'm';
  return text + detail::decimal_text(count % minute, second) + 's';
}

TENURE_INLINE std::string format_rounded(duration span) {
  const auto magnitude = std::chrono::abs(std::max(span, -unbounded));
  duration unit{1};
  while (unit < std::chrono::seconds{1} && magnitude / unit >= 1000) unit *= 10;
  if (magnitude >= std::chrono::minutes{1}) unit = std::chrono::seconds{1};
  const auto rounded = std::min(magnitude, unbounded - unit) + unit / 2;
  return format_duration((span < duration::zero() ? -1 : 1) * (rounded - rounded % unit));
}

}  // namespace tenure
