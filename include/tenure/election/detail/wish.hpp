#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tenure/election/record.hpp>
#include <tenure/election/timestamp.hpp>

namespace tenure::detail {

/// Each step of a planned handover is a conditional write, so a wish is withdrawn or accepted, and never both.
enum class wish_state : std::uint8_t {
  asked,     ///< By anyone.
  offered,   ///< A fit standby has come forward.
  accepted,  ///< The leader steps down for it. Its release says so too.
};

inline constexpr std::array<std::string_view, 3> wish_state_names{"asked", "offered", "accepted"};

/// The wish that one term be handed over. It says who should try; only the lease says who leads.
struct wish {
  wish_state state = wish_state::asked;
  std::uint64_t nonce = 0;  ///< The term's.
  wall_time until{};        ///< Compared only with the leader's renew times, so that no two clocks need agree.
  std::string to{};         ///< The successor. While it is `asked`, empty means any.

  friend bool operator==(const wish&, const wish&) = default;
};

/// The stored form: `v1 asked nonce=81 until=2026-01-02T03:04:22.000000Z to=<the rest>`.
[[nodiscard]] inline std::string encode_wish(const wish& value) {
  return "v1 " + std::string{wish_state_names.at(static_cast<std::size_t>(value.state))} +
         " nonce=" + std::to_string(value.nonce) + " until=" + format_timestamp(value.until) + " to=" + value.to;
}

/// Reads the stored form. Any other text is no wish.
[[nodiscard]] inline std::optional<wish> parse_wish(std::string_view text) {
  if (take_word(text) != "v1") return std::nullopt;
  const auto* const name = std::find(wish_state_names.begin(), wish_state_names.end(), take_word(text));
  std::uint64_t nonce = 0;
  if (name == wish_state_names.end() || !take_number(text, "nonce=", nonce)) return std::nullopt;
  auto word = take_word(text);
  const auto until = take_key(word, "until=") ? parse_timestamp(word) : std::nullopt;
  if (!until || !take_key(text, "to=")) return std::nullopt;
  return wish{static_cast<wish_state>(name - wish_state_names.begin()), nonce, *until, std::string{text}};
}

/// The wish that belongs to the term that `seen` shows, or whose release it is.
[[nodiscard]] inline std::optional<wish> wish_of(const record& seen) {
  auto found = parse_wish(seen.annotations.handover);
  if (!found || !seen.mark || found->nonce != seen.mark->nonce) return std::nullopt;
  const bool is_its_release = found->state == wish_state::accepted && seen.mark->state == mark_state::released &&
                              seen.holder.empty() && seen.mark->transitions == seen.transitions;
  if (!shows_elector(seen) && !is_its_release) return std::nullopt;
  return found;
}

/// A wish is an edit, which costs the leader round trips. So the record itself says when none may be written: the
/// nonce of a term that can never be handed over, and this annotation while a leader's requests are too slow.
[[nodiscard]] inline std::string encode_slowness(std::uint64_t nonce) {
  return "v1 slow nonce=" + std::to_string(nonce);
}

[[nodiscard]] inline bool shows_slow_leader(const record& seen) {
  return seen.mark && seen.annotations.handover == encode_slowness(seen.mark->nonce);
}

/// A release that was made for a dead holder says so, since a standby's deference may be meant for that very holder.
[[nodiscard]] inline std::string encode_death(std::uint64_t nonce) { return "v1 dead nonce=" + std::to_string(nonce); }

[[nodiscard]] inline bool shows_dead_holder(const record& seen) {
  return seen.mark && seen.annotations.handover == encode_death(seen.mark->nonce);
}

/// What the last 24 bits of a nonce say, as some bits of a UUID give its version. In version 0.1 they are random, so
/// they are advice only.
enum class nonce_tag : std::uint32_t { never_hands_over = 0x7e0200, hands_over = 0x7e0201 };

[[nodiscard]] constexpr std::uint64_t tagged(std::uint64_t random, nonce_tag tag) {
  return (random & ~std::uint64_t{0xffffff}) | static_cast<std::uint64_t>(tag);
}

[[nodiscard]] constexpr bool has_tag(std::uint64_t nonce, nonce_tag tag) { return nonce == tagged(nonce, tag); }

/// Whether the leader has renewed past the wish's end. Its answer lasts as long as the term.
[[nodiscard]] inline bool has_expired(const wish& value, std::optional<wall_time> renew_time) {
  return value.state != wish_state::accepted && renew_time > value.until;
}

}  // namespace tenure::detail
