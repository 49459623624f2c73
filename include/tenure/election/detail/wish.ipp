#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <tenure/detail/config.hpp>
#include <tenure/election/detail/wish.hpp>
#include <tenure/election/timestamp.hpp>

namespace tenure::detail {

inline constexpr std::array<std::string_view, 3> wish_state_names{"asked", "offered", "accepted"};

TENURE_INLINE std::string encode_wish(const wish& value) {
  return "v1 " + std::string{wish_state_names.at(static_cast<std::size_t>(value.state))} +
         " nonce=" + std::to_string(value.nonce) + " until=" + format_timestamp(value.until) + " to=" + value.to;
}

TENURE_INLINE std::optional<wish> parse_wish(std::string_view text) {
  constexpr std::string_view until_key = "until=";
  constexpr std::string_view to_key = "to=";
  if (take_word(text) != "v1") return std::nullopt;
  const auto* const name = std::find(wish_state_names.begin(), wish_state_names.end(), take_word(text));
  std::uint64_t nonce = 0;
  if (name == wish_state_names.end() || !take_number(text, "nonce=", nonce)) return std::nullopt;
  const auto word = take_word(text);
  const auto until = word.starts_with(until_key) ? parse_timestamp(word.substr(until_key.size())) : std::nullopt;
  if (!until || !text.starts_with(to_key)) return std::nullopt;
  return wish{static_cast<wish_state>(name - wish_state_names.begin()), nonce, *until,
              std::string{text.substr(to_key.size())}};
}

TENURE_INLINE std::optional<wish> wish_of(const record& seen) {
  auto found = parse_wish(seen.annotations.handover);
  if (!found || !seen.mark || found->nonce != seen.mark->nonce) return std::nullopt;
  const bool is_its_release = found->state == wish_state::accepted && seen.mark->state == mark_state::released &&
                              seen.holder.empty() && seen.mark->transitions == seen.transitions;
  if (!shows_elector(seen) && !is_its_release) return std::nullopt;
  return found;
}

TENURE_INLINE std::string encode_slowness(std::uint64_t nonce) { return "v1 slow nonce=" + std::to_string(nonce); }

TENURE_INLINE bool shows_slow_leader(const record& seen) {
  return seen.mark && seen.annotations.handover == encode_slowness(seen.mark->nonce);
}

TENURE_INLINE std::string encode_death(std::uint64_t nonce) { return "v1 dead nonce=" + std::to_string(nonce); }

TENURE_INLINE bool shows_dead_holder(const record& seen) {
  return seen.mark && seen.annotations.handover == encode_death(seen.mark->nonce);
}

}  // namespace tenure::detail
