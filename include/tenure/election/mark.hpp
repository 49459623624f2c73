#pragma once

#include <array>
#include <chrono>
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
std::string_view take_word(std::string_view& text);

/// Removes `<key><number> ` from `text`.
template <class Number>
bool take_number(std::string_view& text, std::string_view key, Number& number) {
  const auto word = take_word(text);
  if (!word.starts_with(key) || word.substr(key.size()).starts_with('-')) return false;
  return parse_number(word.substr(key.size()), number);
}

}  // namespace detail

/// The stored form: `v1 held nonce=81 transitions=3 duration=15 holder=<the rest>`.
[[nodiscard]] std::string to_string(const term_mark& mark);

/// Reads the stored form. Any other text is no mark.
[[nodiscard]] std::optional<term_mark> parse_mark(std::string_view text);

}  // namespace tenure

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/election/detail/mark.ipp>
#endif
