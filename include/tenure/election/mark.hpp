#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tenure/detail/text/split.hpp>
#include <tenure/election/time.hpp>

namespace tenure {

/// What a mark says of its record.
enum class mark_state {
  held,      ///< An elector's term.
  step,      ///< A term taken by a Lease step, which any process may continue under the holder's name.
  reserved,  ///< No term: stands in for a deleted record until its holder has been waited out.
  released,  ///< The term's own holder ended it, after its work.
};

/// What Tenure stores beside a record, so that standbys can tell a release from somebody else's clearing.
struct term_mark {
  mark_state state = mark_state::held;    ///< Whether the term goes on, and who holds it.
  std::uint64_t nonce = 0;                ///< Random, and different for each term.
  std::int32_t transitions = 0;           ///< The record's count when the term began.
  std::chrono::seconds lease_duration{};  ///< The duration that the holder relies on.
  std::string holder{};                   ///< The term's holder, also after the release.

  friend bool operator==(const term_mark&, const term_mark&) = default;
};

/// Tells one term's records from all others, also from those of the same identity and from a late attempt to begin it.
struct term_id {
  std::uint64_t nonce = 0;  ///< That of the term's mark.
  wall_time began{};        ///< The renew time in the write that began the term.

  friend bool operator==(const term_id&, const term_id&) = default;
};

namespace detail {

inline constexpr std::array<std::string_view, 4> mark_state_names{"held", "step", "reserved", "released"};

/// Removes a word and the space after it from `text`. The word is empty if no space follows it.
inline std::string_view take_word(std::string_view& text) {
  const auto space = text.find(' ');
  if (space == std::string_view::npos) return {};
  const auto word = text.substr(0, space);
  text.remove_prefix(space + 1);
  return word;
}

/// Removes `key` from the start of `text`. False if it is not there.
constexpr bool take_key(std::string_view& text, std::string_view key) {
  if (!text.starts_with(key)) return false;
  text.remove_prefix(key.size());
  return true;
}

/// Removes `<key><number> ` from `text`.
template <std::integral Number>
bool take_number(std::string_view& text, std::string_view key, Number& number) {
  auto word = take_word(text);
  return take_key(word, key) && !word.starts_with('-') && parse_number(word, number);
}

}  // namespace detail

/// The stored form: `v1 held nonce=81 transitions=3 duration=15 holder=<the rest>`.
[[nodiscard]] inline std::string to_string(const term_mark& mark) {
  std::string text = "v1 ";
  text += detail::mark_state_names.at(static_cast<std::size_t>(mark.state));
  text += " nonce=" + std::to_string(mark.nonce);
  text += " transitions=" + std::to_string(mark.transitions);
  text += " duration=" + std::to_string(mark.lease_duration.count());
  text += " holder=" + mark.holder;
  return text;
}

/// Reads the stored form. Any other text is no mark.
[[nodiscard]] inline std::optional<term_mark> parse_mark(std::string_view text) {
  if (detail::take_word(text) != "v1") return std::nullopt;
  const auto& names = detail::mark_state_names;
  const auto* const name = std::find(names.begin(), names.end(), detail::take_word(text));
  term_mark mark;
  std::int32_t seconds = 0;
  if (name == names.end() || !detail::take_number(text, "nonce=", mark.nonce) ||
      !detail::take_number(text, "transitions=", mark.transitions) ||
      !detail::take_number(text, "duration=", seconds) || !detail::take_key(text, "holder=")) {
    return std::nullopt;
  }
  mark.state = static_cast<mark_state>(name - names.begin());
  mark.lease_duration = std::chrono::seconds{seconds};
  mark.holder = text;
  return mark;
}

}  // namespace tenure
