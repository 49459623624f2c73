#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <tenure/detail/text/json_string.hpp>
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

  static std::string string_literal(std::string_view text) {
    std::string out;
    append_string(out, text);
    return out;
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
