#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <tenure/detail/text/utf8.hpp>
#include <tenure/election/time.hpp>

namespace tenure::detail {

/// Writes one JSON object for a log line. The core links no JSON library, and a log needs no more than this.
class json_object {
 public:
  void add(std::string_view name, std::string_view value) { add_raw(name, string_literal(value)); }
  void add(std::string_view name, std::int64_t value) { add_raw(name, std::to_string(value)); }
  void add(std::string_view name, duration value) { add_raw(name, in_seconds(value)); }
  void add(std::string_view name, const json_object& value) { add_raw(name, value.text()); }

  [[nodiscard]] std::string text() const { return '{' + members_ + '}'; }

 private:
  void add_raw(std::string_view name, const std::string& value) {
    if (!members_.empty()) members_ += ',';
    members_ += string_literal(name) + ':' + value;
  }

  /// Broken UTF-8 becomes U+FFFD, and whatever could steer a terminal is escaped.
  static std::string string_literal(std::string_view text) {
    std::string out = "\"";
    while (!text.empty()) {
      const auto length = utf8_length(text);
      const auto character = text.substr(0, length == 0 ? 1 : length);
      text.remove_prefix(character.size());
      if (length == 0) {
        out += "\\ufffd";
      } else if (is_control(character)) {
        out += escape(character);
      } else {
        if (character == "\"" || character == "\\") out += '\\';
        out += character;
      }
    }
    return out + '"';
  }

  /// `character` is UTF-8 of at most three bytes.
  static std::string escape(std::string_view character) {
    const unsigned lead_bits = character.size() == 1 ? 0x7FU : 0x1FU;
    unsigned code = static_cast<unsigned char>(character.front()) & lead_bits;
    for (const char next : character.substr(1)) code = code << 6U | (static_cast<unsigned char>(next) & 0x3FU);
    constexpr std::string_view hex = "0123456789abcdef";
    return {'\\', 'u', hex[code >> 12U], hex[code >> 8U & 0xFU], hex[code >> 4U & 0xFU], hex[code & 0xFU]};
  }

  /// Exact, and without floating point, whose decimal mark would follow the locale.
  static std::string in_seconds(duration span) {
    const bool negative = span < duration::zero();
    auto digits = std::to_string(span.count()).substr(negative ? 1 : 0);
    if (digits.size() < 10) digits.insert(0, 10 - digits.size(), '0');
    digits.insert(digits.size() - 9, 1, '.');
    digits.erase(digits.find_last_not_of('0') + 1);
    if (digits.back() == '.') digits.pop_back();
    return negative ? '-' + digits : digits;
  }

  std::string members_;
};

}  // namespace tenure::detail
