#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <tenure/detail/config.hpp>
#include <tenure/detail/text/utf8.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/election/note.hpp>

namespace tenure {

TENURE_INLINE std::string note_of(const record& seen) {
  constexpr std::string_view text_key = "text=";
  std::string_view stored = seen.annotations.note;
  std::uint64_t nonce = 0;
  if (detail::take_word(stored) != "v1" || !detail::take_number(stored, "nonce=", nonce)) return {};
  if (!detail::shows_elector(seen) || nonce != seen.mark->nonce || !stored.starts_with(text_key)) return {};
  stored.remove_prefix(text_key.size());
  return stored.size() <= max_note_bytes && detail::is_utf8(stored) ? std::string{stored} : std::string{};
}

TENURE_INLINE void validate_note(std::string_view text) {
  if (text.size() > max_note_bytes) {
    throw settings_error{"the note has " + std::to_string(text.size()) + " bytes, and may have at most " +
                         std::to_string(max_note_bytes)};
  }
  if (!detail::is_utf8(text)) throw settings_error{"the note must be UTF-8"};
}

TENURE_INLINE std::string detail::encode_note(std::uint64_t nonce, std::string_view text) {
  return text.empty() ? std::string{} : "v1 nonce=" + std::to_string(nonce) + " text=" + std::string{text};
}

}  // namespace tenure
