#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tenure::detail {

/// The length of the well-formed UTF-8 character that starts the non-empty `text`, or 0.
constexpr std::size_t utf8_length(std::string_view text) noexcept {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (text.size() < length) return 0;
  // The narrower ranges exclude overlong forms, surrogates, and all past U+10FFFF.
  const unsigned least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const unsigned most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (byte(1) < least || byte(1) > most) return 0;
  for (std::size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xC0U) != 0x80) return 0;
  }
  return length;
}

constexpr bool is_utf8(std::string_view text) noexcept {
  while (!text.empty()) {
    const auto length = utf8_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

/// At most `longest` bytes of whole characters, with U+FFFD for each byte that is not UTF-8.
inline std::string valid_text(std::string_view text, std::size_t longest = std::string::npos) {
  std::string out;
  while (!text.empty()) {
    const auto length = utf8_length(text);
    const auto character = length == 0 ? "\xEF\xBF\xBD" : text.substr(0, length);
    if (out.size() + character.size() > longest) break;
    out += character;
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return out;
}

/// C0 and C1 controls, line separators, and the characters that reorder a line.
constexpr bool is_control(std::string_view character) noexcept {
  return character < " " || character == "\x7F" || (character >= "\xC2\x80" && character <= "\xC2\x9F") ||
         (character > "\xE2\x80\xA7" && character < "\xE2\x80\xAF") ||
         (character > "\xE2\x81\xA5" && character < "\xE2\x81\xAA");
}

}  // namespace tenure::detail
