#pragma once

#include <cmath>
#include <map>
#include <regex>

#include <tenure/detail/config.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/detail/text/utf8.hpp>
#include <tenure/election/timestamp.hpp>
#include <tenure/kubernetes/fields.hpp>
#include <tenure/text.hpp>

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

TENURE_INLINE void conditions_codec::read(packed_value from, kubernetes::conditions& into, const place& at) {
  if (!at.expect(from, packed_value::tag::array, "a list")) return;
  into.entries_.clear();
  from.for_each_element([&](packed_value one) {
    const place inside{at, into.entries_.size()};
    const auto text = [&](std::string_view name, bool is_required) {
      const bool is_text = (is_required || !one[name].is_null()) &&
                           place{inside, name}.expect(one[name], packed_value::tag::text, "a string");
      return std::string{is_text ? one[name].text().value() : ""};
    };
    kubernetes::conditions::entry next{
        {text("type", true), std::nullopt, text("reason", false), text("message", false)}};
    const auto status = text("status", true);
    if (status == "True" || status == "False") next.value.status = status == "True";
    if (!next.value.status && status != "Unknown")
      place{inside, "status"}.refuse("must be one of True, False, Unknown");
    if (into.find(next.value.type)) place{inside, "type"}.refuse("must be unique");
    if (const auto time = one["lastTransitionTime"]; !time.is_null())
      next.changed_at = read_timestamp(time, {inside, "lastTransitionTime"});
    if (const auto seen = one["observedGeneration"]; !seen.is_null()) {
      next.observed_generation = read_integer(seen, INT64_MIN, INT64_MAX, {inside, "observedGeneration"}).value_or(0);
    }
    into.entries_.push_back(std::move(next));
  });
}

TENURE_INLINE json conditions_codec::write(const kubernetes::conditions& from, std::int64_t generation) {
  auto all = json::array();
  for (const auto& [value, changed_at, observed_generation, was_set] : from.entries_) {
    const char* const status = !value.status ? "Unknown" : *value.status ? "True" : "False";
    auto& one = all.emplace_back(
        json{{"type", value.type}, {"status", status}, {"reason", value.reason}, {"message", value.message}});
    if (changed_at) one["lastTransitionTime"] = timestamp_text(*changed_at);
    if (const auto seen = was_set ? generation : observed_generation; seen != 0) one["observedGeneration"] = seen;
  }
  return all;
}

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE double quantity::value() const {
  if (const auto amount = detail::kube::value_of_quantity(text)) return *amount;
  throw std::invalid_argument{in_quotes(text) + " is not a quantity such as 500m or 2Gi"};
}

TENURE_INLINE bool conditions::set(const condition& wanted) {
  const condition next{wanted.type, wanted.status, detail::valid_text(wanted.reason, 1024),
                       detail::valid_text(wanted.message, detail::kube::longest_status_text)};
  const auto found = std::ranges::find(entries_, next.type, [](const entry& it) { return it.value.type; });
  entry& present = found != entries_.end() ? *found : entries_.emplace_back();
  if (!present.changed_at || present.value.status != next.status) {
    present.changed_at = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  }
  present.was_set = true;
  return std::exchange(present.value, next) != next;
}

TENURE_INLINE std::optional<condition> conditions::find(std::string_view type) const {
  const auto found = std::ranges::find_if(entries_, [&](const entry& it) { return it.value.type == type; });
  return found != entries_.end() ? std::optional{found->value} : std::nullopt;
}

TENURE_INLINE bool conditions::remove(std::string_view type) {
  return std::erase_if(entries_, [&](const entry& it) { return it.value.type == type; }) > 0;
}

}  // namespace tenure::kubernetes
