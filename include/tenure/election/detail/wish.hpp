#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tenure/election/record.hpp>

namespace tenure::detail {

/// Each step of a planned handover is a conditional write, so a wish is withdrawn or accepted, and never both.
enum class wish_state : std::uint8_t {
  asked,     ///< By anyone.
  offered,   ///< A fit standby has come forward.
  accepted,  ///< The leader steps down for it. Its release says so too.
};

/// The wish that one term be handed over. It says who should try; only the lease says who leads.
struct wish {
  wish_state state = wish_state::asked;
  std::uint64_t nonce = 0;  ///< The term's.
  wall_time until{};        ///< Compared only with the leader's renew times, so that no two clocks need agree.
  std::string to{};         ///< The successor. While it is `asked`, empty means any.

  friend bool operator==(const wish&, const wish&) = default;
};

/// The stored form: `v1 asked nonce=81 until=2026-01-02T03:04:22.000000Z to=<the rest>`.
[[nodiscard]] std::string encode_wish(const wish& value);

/// Reads the stored form. Any other text is no wish.
[[nodiscard]] std::optional<wish> parse_wish(std::string_view text);

/// The wish that belongs to the term that `seen` shows, or whose release it is.
[[nodiscard]] std::optional<wish> wish_of(const record& seen);

/// A wish is an edit, which costs the leader round trips. So the record itself says when none may be written: the
/// nonce of a term that can never be handed over, and this annotation while a leader's requests are too slow.
[[nodiscard]] std::string encode_slowness(std::uint64_t nonce);
[[nodiscard]] bool shows_slow_leader(const record& seen);

/// A release that was made for a dead holder says so, since a standby's deference may be meant for that very holder.
[[nodiscard]] std::string encode_death(std::uint64_t nonce);
[[nodiscard]] bool shows_dead_holder(const record& seen);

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

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/election/detail/wish.ipp>
#endif
