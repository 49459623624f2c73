#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

// What a description says of one field, as plain values.

namespace tenure::detail::kube {

enum class rule_kind : std::uint8_t {
  required,
  immutable,
  minimum,
  maximum,
  min_size,
  max_size,
  pattern,
  cel,
  description,
  column,
  scale,
  name
};

constexpr unsigned bit_of(rule_kind kind) { return 1U << static_cast<unsigned>(kind); }

/// One rule. Its kind is in its type, so that it can be checked against the field's.
template <rule_kind Kind>
struct rule {
  double number = 0;
  std::string_view text{};
  std::string_view message{};

  /// `column("Title")`.
  constexpr rule operator()(std::string_view title) const
    requires(Kind == rule_kind::column)
  {
    return {.text = title};
  }
};

constexpr bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
constexpr bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr char to_upper(char c) { return is_lower(c) ? static_cast<char>(c - 'a' + 'A') : c; }

struct field_rules {
  static constexpr std::size_t most_checks = 8;

  /// The name in JSON is the member's in camelCase, unless a rule gives another.
  constexpr explicit field_rules(std::string_view member) {
    for (std::size_t at = 0; at < member.size() && name_size_ < name_.size(); ++at) {
      const bool begins_word = name_size_ > 0 && member[at - 1] == '_';
      if (member[at] != '_') name_.at(name_size_++) = begins_word ? to_upper(member[at]) : member[at];
    }
  }

  template <rule_kind Kind>
  constexpr void add(const rule<Kind>& one) {
    kinds_ |= bit_of(Kind);
    if (Kind == rule_kind::minimum || Kind == rule_kind::min_size) least = one.number;
    if (Kind == rule_kind::maximum || Kind == rule_kind::max_size) most = one.number;
    if (Kind == rule_kind::pattern) pattern = one.text;
    if (Kind == rule_kind::description) description = one.text;
    if (Kind == rule_kind::column) title = one.text;
    if (Kind == rule_kind::name) given_name_ = one.text;
    if (Kind == rule_kind::cel && check_count < most_checks) checks.at(check_count++) = {0, one.text, one.message};
  }

  [[nodiscard]] constexpr bool has(rule_kind kind) const { return (kinds_ & bit_of(kind)) != 0; }

  [[nodiscard]] constexpr std::string_view name() const {
    return has(rule_kind::name) ? given_name_ : std::string_view{name_.data(), name_size_};
  }

  /// Of a number, or else of the size.
  [[nodiscard]] constexpr bool allows(double value) const {
    return value >= least.value_or(value) && value <= most.value_or(value);
  }

  std::optional<double> least{};
  std::optional<double> most{};
  std::string_view pattern{};
  std::string_view description{};
  std::string_view title{};  ///< Of its column.
  std::array<rule<rule_kind::cel>, most_checks> checks{};
  std::size_t check_count = 0;

 private:
  unsigned kinds_ = 0;
  std::array<char, 128> name_{};
  std::size_t name_size_ = 0;
  std::string_view given_name_{};
};

/// Whether CEL and a column's path can name a field of that name.
constexpr bool is_field_name(std::string_view name) {
  for (const char c : name) {
    if (!is_lower(c) && !is_upper(c) && !is_digit(c) && c != '_' && c != '-') return false;
  }
  return !name.empty() && !is_digit(name.front()) && name.find("__") == std::string_view::npos;
}

/// Whether a pattern uses only what the server's RE2 and ECMAScript both have, and mean the same by.
constexpr bool is_portable_pattern(std::string_view pattern) {
  constexpr std::string_view shared_escapes = "dDwWsSbBtnrfvx";
  constexpr int most_repeats = 1000;
  int repeats = -1;  // The number that is being read between braces.
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const char c = pattern[at];
    const auto rest = pattern.substr(at + 1);
    if (c == '\\') {
      if (rest.empty() || rest.starts_with("x{")) return false;
      const bool is_word = is_lower(rest.front()) || is_upper(rest.front()) || is_digit(rest.front());
      if (is_word && shared_escapes.find(rest.front()) == std::string_view::npos) return false;
      ++at;
    }
    if (c == '(' && rest.starts_with('?') && !rest.starts_with("?:")) return false;
    if (c == '[' && (rest.starts_with(']') || rest.starts_with("^]"))) return false;
    const bool begins_count = c == '{' || (c == ',' && repeats >= 0);
    repeats = begins_count ? 0 : is_digit(c) && repeats >= 0 ? repeats * 10 + (c - '0') : -1;
    if (repeats > most_repeats) return false;
  }
  return true;
}

}  // namespace tenure::detail::kube
