#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include <tenure/kubernetes/detail/api/json.hpp>

namespace tenure::detail::kube {

/// A JSON value in the form in which a cache keeps it, which is read in place. It views bytes that `decode_object` has
/// made, and that never leave the process.
///
/// A value is a tag, and then eight bytes for a number, or four bytes of length and the content for text, an array or
/// an object. Short text has its length in its tag. An object holds names and values in turn, in the order of the
/// names, so equal values have equal bytes.
class packed_value {
 public:
  enum class tag : std::uint8_t { null, no, yes, negative, natural, real, array, object, text, short_text };
  using length = std::uint32_t;

  static constexpr std::size_t longest_short_text = 255 - static_cast<std::size_t>(tag::short_text);

  /// Null.
  packed_value() = default;
  explicit packed_value(const char* start) noexcept : start_{start} {}

  /// Short text counts as `text`.
  [[nodiscard]] tag type() const noexcept { return is_short() ? tag::text : static_cast<tag>(*start_); }
  [[nodiscard]] bool is_null() const noexcept { return type() == tag::null; }

  /// It must have that type.
  template <class Number>
  [[nodiscard]] Number number() const noexcept {
    Number value{};
    std::memcpy(&value, start_ + 1, sizeof value);
    return value;
  }

  /// Nothing if it is no text.
  [[nodiscard]] std::optional<std::string_view> text() const noexcept {
    return type() == tag::text ? std::optional{content()} : std::nullopt;
  }

  [[nodiscard]] std::string_view bytes() const noexcept { return {start_, end()}; }

  /// Calls `visit(element)` for each element of an array.
  template <class Visit>
  void for_each_element(Visit visit) const {
    if (type() != tag::array) return;
    for (const char* next = content().data(); next != end(); next = packed_value{next}.end()) visit(packed_value{next});
  }

  /// Calls `visit(name, value)` for each member of an object.
  template <class Visit>
  void for_each_member(Visit visit) const {
    if (type() != tag::object) return;
    for (const char* next = content().data(); next != end();) {
      const packed_value name{next};
      const packed_value value{name.end()};
      visit(name.content(), value);
      next = value.end();
    }
  }

  /// Null if it is no object, or has no such member.
  [[nodiscard]] packed_value operator[](std::string_view wanted) const noexcept {
    if (type() != tag::object) return {};
    for (const char* next = content().data(); next != end();) {
      const packed_value name{next};
      const packed_value value{name.end()};
      if (const int order = name.content().compare(wanted); order >= 0) return order == 0 ? value : packed_value{};
      next = value.end();
    }
    return {};
  }

  [[nodiscard]] json unpack() const {
    switch (type()) {
      case tag::no: return false;
      case tag::yes: return true;
      case tag::negative: return number<std::int64_t>();
      case tag::natural: return number<std::uint64_t>();
      case tag::real: return number<double>();
      case tag::text: return std::string{content()};
      case tag::array: {
        std::size_t count = 0;
        for_each_element([&](packed_value /*element*/) { ++count; });
        json::array_t elements;
        elements.reserve(count);
        for_each_element([&](packed_value element) { elements.push_back(element.unpack()); });
        return elements;
      }
      case tag::object: {
        json::object_t members;
        for_each_member([&](std::string_view name, packed_value value) {
          members.emplace_hint(members.end(), name, value.unpack());
        });
        return members;
      }
      default: return nullptr;
    }
  }

 private:
  [[nodiscard]] bool is_short() const noexcept { return static_cast<tag>(*start_) >= tag::short_text; }

  [[nodiscard]] std::string_view content() const noexcept {
    const auto first = static_cast<tag>(*start_);
    if (is_short()) return {start_ + 1, static_cast<std::size_t>(first) - static_cast<std::size_t>(tag::short_text)};
    if (first >= tag::array) return {start_ + 1 + sizeof(length), number<length>()};
    return {start_ + 1, first >= tag::negative ? sizeof(std::uint64_t) : 0};
  }

  [[nodiscard]] const char* end() const noexcept {
    const auto inside = content();
    return inside.data() + inside.size();
  }

  const char* start_ = "";
};

// What lets one template read both forms.

inline packed_value member(packed_value object, std::string_view name) noexcept { return object[name]; }
inline std::optional<std::string_view> text_in(packed_value value) noexcept { return value.text(); }
inline std::string text_member(packed_value object, std::string_view name) {
  return std::string{object[name].text().value_or("")};
}
inline json as_json(packed_value value) { return value.unpack(); }

}  // namespace tenure::detail::kube
