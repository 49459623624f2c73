#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <tenure/detail/text/utf8.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/election/record.hpp>

namespace tenure {

/// The most bytes that a leader's note may have.
inline constexpr std::size_t max_note_bytes = 4096;

/// The note that the record's holder has published in its present term, or empty. The text is raw: escape it for
/// wherever it goes.
[[nodiscard]] inline std::string note_of(const record& seen) {
  std::string_view stored = seen.annotations.note;
  std::uint64_t nonce = 0;
  if (detail::take_word(stored) != "v1" || !detail::take_number(stored, "nonce=", nonce)) return {};
  if (!detail::shows_elector(seen) || nonce != seen.mark->nonce || !detail::take_key(stored, "text=")) return {};
  return stored.size() <= max_note_bytes && detail::is_utf8(stored) ? std::string{stored} : std::string{};
}

/// Throws `settings_error` unless `text` is UTF-8 of at most `max_note_bytes`.
inline void validate_note(std::string_view text) {
  if (text.size() > max_note_bytes) {
    throw settings_error{"the note has " + std::to_string(text.size()) + " bytes, and may have at most " +
                         std::to_string(max_note_bytes)};
  }
  if (!detail::is_utf8(text)) throw settings_error{"the note must be UTF-8"};
}

namespace detail {

/// The stored form: `v1 nonce=81 text=<the rest>`. An empty note is not stored.
[[nodiscard]] inline std::string encode_note(std::uint64_t nonce, std::string_view text) {
  return text.empty() ? std::string{} : "v1 nonce=" + std::to_string(nonce) + " text=" + std::string{text};
}

}  // namespace detail
}  // namespace tenure
