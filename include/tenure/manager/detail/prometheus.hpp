#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <string>
#include <string_view>

#include <tenure/detail/text/utf8.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/text.hpp>

// The parts of Prometheus's text format, version 0.0.4.

namespace tenure::detail {

inline std::string seconds_text(duration span) {
  return decimal_text(static_cast<std::uint64_t>(std::max(span, duration::zero()).count()), 1'000'000'000);
}

/// `std::to_string` would follow the program's locale, and write a comma in some.
inline std::string number_text(double value) {
  if (!std::isfinite(value)) return std::isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf";
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

inline std::string number_text(duration span) { return seconds_text(span); }

/// The format wants UTF-8, and has three escapes.
inline std::string label_value(std::string_view text) {
  std::string escaped = "\"";
  for (const char c : is_utf8(text) ? std::string{text} : printable(text)) {
    if (c == '"' || c == '\\' || c == '\n') escaped += '\\';
    escaped += c == '\n' ? 'n' : c;
  }
  return escaped + '"';
}

inline std::string family_header(const std::string& name, const char* type, const char* help) {
  return "# HELP " + name + ' ' + help + "\n# TYPE " + name + ' ' + type + '\n';
}

inline std::string sample_line(const std::string& name, const std::string& labels, const std::string& value) {
  return name + (labels.empty() ? "" : '{' + labels + '}') + ' ' + value + '\n';
}

/// `counts` has the samples of each bucket alone, and last those above all `bounds`.
template <std::ranges::random_access_range Bounds>
std::string histogram_lines(const std::string& family, const std::string& labels, const Bounds& bounds,
                            std::span<const std::uint64_t> counts, const std::string& sum) {
  std::string text;
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const auto bound = i < bounds.size() ? number_text(bounds[i]) : "+Inf";
    text += sample_line(family + "_bucket", labels + (labels.empty() ? "le=" : ",le=") + label_value(bound),
                        std::to_string(total += counts[i]));
  }
  return text + sample_line(family + "_sum", labels, sum) +
         sample_line(family + "_count", labels, std::to_string(total));
}

}  // namespace tenure::detail
