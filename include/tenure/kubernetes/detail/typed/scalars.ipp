#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <regex>
#include <stdexcept>
#include <string>
#include <string_view>

#include <tenure/detail/config.hpp>
#include <tenure/detail/text/utf8.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/election/timestamp.hpp>
#include <tenure/kubernetes/detail/cache/stored_object.hpp>
#include <tenure/kubernetes/detail/typed/quantity_text.hpp>
#include <tenure/kubernetes/detail/typed/scalars.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

/// The server counts and matches characters, and not bytes.
inline std::wstring code_points(std::string_view text) {
  std::wstring all;
  while (!text.empty()) {
    const auto length = std::max<std::size_t>(utf8_length(text), 1);
    unsigned point = static_cast<unsigned char>(text.front()) & (length == 1 ? 0xFFU : 0xFFU >> (length + 1));
    for (const char c : text.substr(1, length - 1)) point = point << 6U | (static_cast<unsigned char>(c) & 0x3FU);
    all += static_cast<wchar_t>(point);
    text.remove_prefix(length);
  }
  return all;
}

inline std::string bound_text(double bound) {
  return bound == std::trunc(bound) && std::abs(bound) < 1e18 ? std::to_string(static_cast<std::int64_t>(bound))
                                                              : to_text(bound);
}

TENURE_INLINE std::string place::path() const {
  const auto outer = parent_ != nullptr ? parent_->path() : std::string{};
  if (index_) return outer + '[' + std::to_string(*index_) + ']';
  return outer + (outer.empty() ? "" : ".") + printable(name_);
}

TENURE_INLINE void place::refuse(std::string_view why) const {
  if (!flaw_.empty()) return;
  const auto where = path();
  flaw_.append(where.empty() ? "the value" : where).append(" ").append(why);
}

TENURE_INLINE std::optional<std::int64_t> read_integer(packed_value from, std::int64_t least, std::int64_t most,
                                                       const place& at) {
  using tag = packed_value::tag;
  constexpr double most_exact = 0x1p53 - 1;
  std::optional<std::int64_t> number;
  if (from.type() == tag::negative || (from.type() == tag::natural && from.number<std::int64_t>() >= 0)) {
    number = from.number<std::int64_t>();
  } else if (const double real = from.type() == tag::real ? from.number<double>() : 0.5;
             real == std::trunc(real) && std::abs(real) <= most_exact) {
    number = static_cast<std::int64_t>(real);
  }
  if (number && *number >= least && *number <= most) return number;
  at.refuse(number ? "must be from " + std::to_string(least) + " to " + std::to_string(most) : "must be an integer");
  return std::nullopt;
}

TENURE_INLINE std::optional<double> read_number(packed_value from, const place& at) {
  if (from.type() == packed_value::tag::negative) return static_cast<double>(from.number<std::int64_t>());
  if (from.type() == packed_value::tag::natural) return static_cast<double>(from.number<std::uint64_t>());
  return at.expect(from, packed_value::tag::real, "a number") ? std::optional{from.number<double>()} : std::nullopt;
}

TENURE_INLINE std::optional<std::string> read_quantity(packed_value from, const place& at) {
  const auto text = from.text();
  if (text && value_of_quantity(*text)) return std::string{*text};
  std::string not_integer;
  const auto number = read_integer(from, INT64_MIN, INT64_MAX, {not_integer, {}});
  if (!number) at.refuse("must be a quantity, such as 500m or 2Gi");
  return number ? std::optional{std::to_string(*number)} : std::nullopt;
}

TENURE_INLINE std::optional<duration> read_duration(packed_value from, const place& at) {
  const auto text = from.text().value_or("");
  if (matches_pattern(duration_pattern, text)) return parse_duration(text);
  at.refuse("must be a duration, such as 90s or 1h30m");
  return std::nullopt;
}

TENURE_INLINE std::optional<wall_time> read_timestamp(packed_value from, const place& at) {
  const auto time = parse_timestamp(from.text().value_or(""));
  if (!time) at.refuse("must be a time, such as 2030-01-31T08:00:00Z");
  return time;
}

TENURE_INLINE std::string timestamp_text(wall_time time) {
  auto text = format_timestamp(time);
  return time == std::chrono::floor<std::chrono::seconds>(time) ? text.substr(0, text.find('.')) + 'Z' : text;
}

TENURE_INLINE bool matches_pattern(std::string_view pattern, std::string_view text) try {
#ifdef __GLIBCXX__
  // Without this, libstdc++ takes stack for each character, and a long text would end the process.
  constexpr auto syntax = std::regex::ECMAScript | std::regex::nosubs | std::regex_constants::__polynomial;
#else
  constexpr auto syntax = std::regex::ECMAScript | std::regex::nosubs;
#endif
  thread_local std::map<std::string_view, std::wregex> compiled;
  auto found = compiled.find(pattern);
  if (found == compiled.end()) {
    // One pass over the text, where a search would start again at each character.
    const auto anywhere = LR"([\s\S]*(?:)" + code_points(pattern) + LR"()[\s\S]*)";
    static_cast<void>(std::wregex{code_points(pattern), syntax});
    found = compiled.try_emplace(pattern, anywhere, syntax).first;
  }
  return std::regex_match(code_points(text), found->second);
} catch (const std::regex_error& flaw) {
  throw std::logic_error{"the pattern " + in_quotes(pattern) + " is not valid: " + flaw.what()};
}

TENURE_INLINE void check_rules(packed_value value, const field_rules& rules, const place& at) {
  const auto text = value.text();
  if (text && rules.has(rule_kind::pattern) && !matches_pattern(rules.pattern, *text)) {
    at.refuse("must match " + printable(rules.pattern));
  }
  if (!rules.least && !rules.most) return;
  const bool is_number = rules.has(rule_kind::minimum) || rules.has(rule_kind::maximum);
  double measure =
      is_number ? read_number(value, at).value_or(0) : static_cast<double>(code_points(text.value_or("")).size());
  value.for_each_element([&](packed_value /*element*/) { ++measure; });
  value.for_each_member([&](std::string_view /*name*/, packed_value each) { measure += each.is_null() ? 0 : 1; });
  if (rules.allows(measure)) return;
  const bool is_low = measure < rules.least.value_or(measure);
  const auto bound =
      std::string{is_low ? "at least " : "at most "} + bound_text((is_low ? rules.least : rules.most).value());
  at.refuse(is_number ? "must be " + bound : "must have " + bound + (text ? " characters" : " entries"));
}

TENURE_INLINE std::string pack(const json& value) {
  stored_object holder;
  if (const auto flaw = decode_object(R"({"metadata":{},"value":)" + to_text(value) + '}', holder, true)) {
    throw std::invalid_argument{"the value " + *flaw};
  }
  return std::string{holder.value()["value"].bytes()};
}

TENURE_INLINE std::string enumerator_name(std::string_view identifier, std::string_view given) {
  if (!given.empty()) return std::string{given};
  std::string name{field_rules{identifier}.name()};
  if (!name.empty()) name.front() = to_upper(name.front());
  return name;
}

}  // namespace tenure::detail::kube
