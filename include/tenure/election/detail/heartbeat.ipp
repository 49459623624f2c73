#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <tenure/detail/config.hpp>
#include <tenure/election/heartbeat.hpp>

namespace tenure {

TENURE_INLINE std::string detail::to_string(const heartbeat_notice& notice) {
  return "v1 nonce=" + std::to_string(notice.term) + " turn=" + std::to_string(notice.turn) +
         " address=" + notice.address + " deputy=" + notice.deputy;
}

TENURE_INLINE std::optional<detail::heartbeat_notice> detail::notice_of(const record& seen) {
  constexpr std::string_view address_key = "address=";
  constexpr std::string_view deputy_key = "deputy=";
  std::string_view text = seen.annotations.heartbeat;
  heartbeat_notice notice;
  if (take_word(text) != "v1" || !take_number(text, "nonce=", notice.term) || !take_number(text, "turn=", notice.turn))
    return std::nullopt;
  const auto address = take_word(text);
  if (!address.starts_with(address_key) || !text.starts_with(deputy_key)) return std::nullopt;
  if (!shows_elector(seen) || notice.term != seen.mark->nonce) return std::nullopt;
  notice.address = address.substr(address_key.size());
  notice.deputy = text.substr(deputy_key.size());
  return notice;
}

TENURE_INLINE std::string deputy_of(const record& seen) {
  return detail::notice_of(seen).value_or(detail::heartbeat_notice{}).deputy;
}

}  // namespace tenure
