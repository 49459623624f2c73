#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <tenure/election/record.hpp>

namespace tenure {

/// The most bytes that a leader's note may have.
inline constexpr std::size_t max_note_bytes = 4096;

/// The note that the record's holder has published in its present term, or empty. The text is raw: escape it for
/// wherever it goes.
[[nodiscard]] std::string note_of(const record& seen);

/// Throws `settings_error` unless `text` is UTF-8 of at most `max_note_bytes`.
void validate_note(std::string_view text);

namespace detail {

/// The stored form: `v1 nonce=81 text=<the rest>`. An empty note is not stored.
[[nodiscard]] std::string encode_note(std::uint64_t nonce, std::string_view text);

}  // namespace detail
}  // namespace tenure

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/election/detail/note.ipp>
#endif
