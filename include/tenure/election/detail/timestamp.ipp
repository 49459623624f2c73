#pragma once

#include <cstddef>

#include <tenure/detail/config.hpp>
#include <tenure/election/timestamp.hpp>

namespace tenure {

TENURE_INLINE void detail::append_timestamp(std::string& out, wall_time time) {
  namespace chrono = std::chrono;
  constexpr wall_time first = chrono::sys_days{chrono::year{0} / 1 / 1};
  constexpr wall_time last = chrono::sys_days{chrono::year{10000} / 1 / 1} - chrono::microseconds{1};
  time = std::clamp(time, first, last);
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date{day};
  const chrono::hh_mm_ss clock{time - day};
  const auto put = [&out](long long number, std::size_t digits, char next) {
    out.append(digits, '0');
    for (auto digit = out.rbegin(); number > 0; number /= 10) *digit++ = static_cast<char>('0' + number % 10);
    out += next;
  };
  put(static_cast<int>(date.year()), 4, '-');
  put(static_cast<unsigned>(date.month()), 2, '-');
  put(static_cast<unsigned>(date.day()), 2, 'T');
  put(clock.hours().count(), 2, ':');
  put(clock.minutes().count(), 2, ':');
  put(clock.seconds().count(), 2, '.');
  put(clock.subseconds().count(), 6, 'Z');
}

TENURE_INLINE std::string format_timestamp(wall_time time) {
  std::string text;
  detail::append_timestamp(text, time);
  return text;
}

TENURE_INLINE std::optional<wall_time> parse_timestamp(std::string_view text) {
  using detail::starts_in_shape;
  namespace chrono = std::chrono;
  const auto number = [&text](std::size_t at, std::size_t digits) {
    int value = 0;
    for (const char c : text.substr(at, digits)) value = value * 10 + (c - '0');
    return value;
  };
  constexpr std::string_view date_and_time = "0000-00-00T00:00:00";
  if (!starts_in_shape(text, date_and_time)) return std::nullopt;
  const auto date = chrono::year{number(0, 4)} / number(5, 2) / number(8, 2);
  if (!date.ok() || number(11, 2) > 23 || number(14, 2) > 59 || number(17, 2) > 59) return std::nullopt;
  wall_time time = chrono::sys_days{date} + chrono::hours{number(11, 2)} + chrono::minutes{number(14, 2)} +
                   chrono::seconds{number(17, 2)};
  text.remove_prefix(date_and_time.size());

  if (starts_in_shape(text, ".0")) {
    text.remove_prefix(1);
    for (int weight = 100'000; starts_in_shape(text, "0"); weight /= 10, text.remove_prefix(1)) {
      time += chrono::microseconds{number(0, 1) * weight};
    }
  }
  if (text == "Z") return time;
  const bool east = starts_in_shape(text, "+00:00");
  if (text.size() != 6 || (!east && !starts_in_shape(text, "-00:00"))) return std::nullopt;
  if (number(1, 2) > 23 || number(4, 2) > 59) return std::nullopt;
  const auto offset = chrono::hours{number(1, 2)} + chrono::minutes{number(4, 2)};
  return east ? time - offset : time + offset;
}

}  // namespace tenure
