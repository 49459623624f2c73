#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <tenure/detail/text/utf8.hpp>

// The core links no JSON library, and a renewal must not allocate, so these two write JSON's escapes themselves.

namespace tenure::detail {

/// Appends `text`, with a `\u` escape for whatever a terminal or a YAML parser would act on or refuse, and a backslash
/// before each of `quoted`. Broken UTF-8 becomes U+FFFD. It allocates nothing if `out` has room.
inline void append_escaped(std::string& out, std::string_view text, std::string_view quoted = {}) {
  constexpr std::string_view hex = "0123456789abcdef";
  const auto is_plain = [&](char c) { return c >= ' ' && c <= '~' && quoted.find(c) == std::string_view::npos; };
  while (true) {
    const std::string_view plain{text.begin(), std::find_if_not(text.begin(), text.end(), is_plain)};
    out += plain;
    text.remove_prefix(plain.size());
    if (text.empty()) return;
    const auto length = utf8_length(text);
    const auto character = text.substr(0, length == 0 ? 1 : length);
    text.remove_prefix(character.size());
    if (length == 0) {
      out += "\\ufffd";
    } else if (is_control(character) || character == "\uFEFF" || character == "\xEF\xBF\xBE" ||
               character == "\xEF\xBF\xBF") {
      unsigned code = static_cast<unsigned char>(character.front()) & (length == 1 ? 0x7FU : 0x1FU);
      for (const char next : character.substr(1)) code = code << 6U | (static_cast<unsigned char>(next) & 0x3FU);
      out += {'\\', 'u', hex[code >> 12U], hex[code >> 8U & 0xFU], hex[code >> 4U & 0xFU], hex[code & 0xFU]};
    } else {
      if (quoted.find(character.front()) != std::string_view::npos) out += '\\';
      out += character;
    }
  }
}

/// Appends `text` as a JSON string.
inline void append_string(std::string& out, std::string_view text) {
  append_escaped(out += '"', text, R"("\)");
  out += '"';
}

}  // namespace tenure::detail
