#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tenure/detail/config.hpp>
#include <tenure/election/mark.hpp>

namespace tenure::detail {

TENURE_INLINE std::string_view take_word(std::string_view& text) {
  const auto space = text.find(' ');
  if (space == std::string_view::npos) return {};
  const auto word = text.substr(0, space);
  text.remove_prefix(space + 1);
  return word;
}

}  // namespace tenure::detail

namespace tenure {

TENURE_INLINE std::string to_string(const term_mark& mark) {
  std::string text = "v1 ";
  text += detail::mark_state_names.at(static_cast<std::size_t>(mark.state));
  text += " nonce=" + std::to_string(mark.nonce);
  text += " transitions=" + std::to_string(mark.transitions);
  text += " duration=" + std::to_string(mark.lease_duration.count());
  text += " holder=" + mark.holder;
  return text;
}

TENURE_INLINE std::optional<term_mark> parse_mark(std::string_view text) {
  if (detail::take_word(text) != "v1") return std::nullopt;
  const auto& names = detail::mark_state_names;
  const auto* const name = std::find(names.begin(), names.end(), detail::take_word(text));
  term_mark mark;
  std::int32_t seconds = 0;
  constexpr std::string_view holder_key = "holder=";
  if (name == names.end() || !detail::take_number(text, "nonce=", mark.nonce) ||
      !detail::take_number(text, "transitions=", mark.transitions) ||
      !detail::take_number(text, "duration=", seconds) || !text.starts_with(holder_key)) {
    return std::nullopt;
  }
  mark.state = static_cast<mark_state>(name - names.begin());
  mark.lease_duration = std::chrono::seconds{seconds};
  mark.holder = text.substr(holder_key.size());
  return mark;
}

}  // namespace tenure
