#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

// Reads JSON from outside within limits of depth and size, and never quotes it in an error.

namespace tenure::detail {

using json = nlohmann::json;

inline constexpr std::size_t max_depth = 200;
inline constexpr std::size_t max_values = 500'000;  ///< In one document, with any YAML aliases expanded.

/// Receives a JSON text piece by piece, and ignores every piece. All readers derive from it, so that the parser is
/// compiled once.
class json_reader : public nlohmann::json_sax<json> {
 public:
  /// False if the text is not JSON, or if the reader stopped early.
  bool read(std::string_view text);

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(std::int64_t /*value*/) override { return true; }
  bool number_unsigned(std::uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return true; }
  bool key(std::string& /*name*/) override { return true; }
  bool end_object() override { return true; }
  bool start_array(std::size_t /*size*/) override { return true; }
  bool end_array() override { return true; }

  // The parser's message quotes its input, which may be a credential.
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const json::exception& /*error*/) override {
    return false;
  }
};

/// A document is past a limit. The text continues a sentence that starts with the document's name.
class past_limit : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline constexpr std::string_view not_json = "is not a complete JSON object";

inline std::string too_many_values(std::size_t most) {
  return "is past the limit of " + std::to_string(most) + " values";
}

inline void check_depth(std::size_t depth) {
  if (depth > max_depth) throw past_limit{"is nested past the limit of " + std::to_string(max_depth) + " levels"};
}

inline void check_shape(std::size_t depth, std::size_t values, std::size_t most_values) {
  check_depth(depth);
  if (values > most_values) throw past_limit{too_many_values(most_values)};
}

/// Builds a document, and throws `past_limit` as soon as it is too deep or too large.
class json_builder final : public json_reader {
 public:
  json_builder(json& root, std::size_t most_values) : root_{root}, most_values_{most_values} {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(value); }
  bool start_object(std::size_t /*size*/) override { return add(json::value_t::object); }
  bool start_array(std::size_t /*size*/) override { return add(json::value_t::array); }
  bool end_object() override { return end_array(); }

  bool end_array() override {
    open_.pop_back();
    return true;
  }

  bool key(std::string& name) override {
    member_ = &open_.back()->get_ref<json::object_t&>()[name];
    return true;
  }

 private:
  bool add(json value) {
    json& place = open_.empty() ? root_ : open_.back()->is_array() ? open_.back()->emplace_back() : *member_;
    place = std::move(value);
    if (place.is_structured()) open_.push_back(&place);
    check_shape(open_.size(), ++values_, most_values_);
    return true;
  }

  json& root_;
  std::size_t most_values_;
  std::size_t values_ = 0;
  std::vector<json*> open_;
  json* member_ = nullptr;
};

/// Fills `document` if `text` is a JSON object. If not, leaves it null and gives the reason, which continues a
/// sentence that starts with the text's name, and quotes none of it.
inline std::optional<std::string> parse_object(std::string_view text, json& document,
                                               std::size_t most_values = max_values) {
  std::string reason{not_json};
  try {
    if (json_builder{document, most_values}.read(text) && document.is_object()) return std::nullopt;
  } catch (const past_limit& error) {
    reason = error.what();
  }
  document = nullptr;
  return reason;
}

/// Null if `object` is no object, or has no such member.
inline const json& member(const json& object, std::string_view name) {
  static const json* const nothing = new json;  // Never destroyed: threads may still run at exit.
  const auto* const members = object.get_ptr<const json::object_t*>();
  if (members == nullptr) return *nothing;
  const auto found = members->find(name);
  return found != members->end() ? found->second : *nothing;
}

/// Empty unless the member is a string.
inline std::string text_member(const json& object, std::string_view name) {
  const auto* const text = member(object, name).get_ptr<const std::string*>();
  return text != nullptr ? *text : std::string{};
}

/// Never throws for broken UTF-8, which is replaced.
inline std::string to_text(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/detail/http/json.ipp>
#endif
