#pragma once

#include <algorithm>
#include <compare>
#include <concepts>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/detail/text/split.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/kubernetes/detail/api/names.hpp>
#include <tenure/kubernetes/detail/cache/metadata.hpp>
#include <tenure/text.hpp>

// Selectors as kubectl writes them, evaluated here. Two that differ only in order or spelling compare equal.

namespace tenure::detail::kube {

class label_selector {
 public:
  /// Throws `settings_error`.
  explicit label_selector(std::string_view text) {
    reader in{text, trimmed(text)};
    if (in.rest.empty()) return;
    do {
      const auto next = read_requirement(in);
      const auto is_value = [](const std::string& value) { return value.empty() || is_label_text(value); };
      if (!is_label_key(next.label) || !std::ranges::all_of(next.values, is_value))
        in.refuse("a valid label and value");
      requirements_.insert(next);
    } while (in.skip(","));
    if (!in.rest.empty()) in.refuse("a comma");
  }

  /// `labels` is the value of `metadata.labels`, as JSON or packed.
  template <class Value>
  [[nodiscard]] bool matches(const Value& labels) const {
    return std::ranges::all_of(requirements_,
                               [&](const requirement& it) { return it.holds(text_in(member(labels, it.label))); });
  }

  /// Calls `visit(label, values)` for each label that a match must have. No values mean that any will do.
  template <std::invocable<const std::string&, const std::set<std::string>&> Visit>
  void for_each_needed_label(Visit visit) const {
    for (const requirement& it : requirements_) {
      if (it.is != test::absent && it.is != test::not_in) visit(it.label, it.values);
    }
  }

  friend bool operator==(const label_selector&, const label_selector&) = default;

 private:
  enum class test { exists, absent, in, not_in, greater, less };

  struct requirement {
    std::string label{};
    test is = test::exists;
    std::set<std::string> values{};
    std::int64_t bound = 0;

    [[nodiscard]] bool holds(std::optional<std::string_view> value) const {
      std::int64_t number = 0;
      switch (is) {
        case test::exists: return value.has_value();
        case test::absent: return !value;
        case test::in: return value && values.contains(std::string{*value});
        case test::not_in: return !value || !values.contains(std::string{*value});
        case test::greater: return value && parse_number(*value, number) && number > bound;
        case test::less: return value && parse_number(*value, number) && number < bound;
      }
      return false;
    }

    friend auto operator<=>(const requirement&, const requirement&) = default;
  };

  struct reader {
    std::string_view whole;
    std::string_view rest;

    bool skip(std::string_view symbol) {
      if (!rest.starts_with(symbol)) return false;
      rest = trimmed(rest.substr(symbol.size()));
      return true;
    }

    /// A label or a value, which may be empty.
    std::string word() {
      constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./";
      const auto found = rest.substr(0, rest.find_first_not_of(letters));
      skip(found);
      return std::string{found};
    }

    [[noreturn]] void refuse(const std::string& expected) const {
      throw settings_error{"the label selector " + in_quotes(whole) + " is not valid: expected " + expected +
                           (rest.empty() ? " at its end" : " before " + in_quotes(rest))};
    }
  };

  static requirement read_requirement(reader& in) {
    const bool negated = in.skip("!");
    auto label = in.word();
    if (label.empty()) in.refuse("a label");
    if (negated) return {label, test::absent};
    if (in.skip("!=")) return {label, test::not_in, {in.word()}};
    if (in.skip("==") || in.skip("=")) return {label, test::in, {in.word()}};
    if (in.skip("in")) return {label, test::in, read_values(in)};
    if (in.skip("notin")) return {label, test::not_in, read_values(in)};
    const bool greater = in.skip(">");
    if (!greater && !in.skip("<")) return {label};
    requirement compared{label, greater ? test::greater : test::less};
    if (!parse_number(in.word(), compared.bound)) in.refuse("a number");
    return compared;
  }

  static std::set<std::string> read_values(reader& in) {
    if (!in.skip("(")) in.refuse("'('");
    std::set<std::string> values;
    do {
      values.insert(in.word());
    } while (in.skip(","));
    if (!in.skip(")")) in.refuse("')'");
    return values;
  }

  std::set<requirement> requirements_;
};

/// It takes a field for a path into the object, which it is for all but a few fields of built-in kinds.
class field_selector {
 public:
  struct requirement {
    std::string path;
    bool equal = true;
    std::string value{};

    friend auto operator<=>(const requirement&, const requirement&) = default;
  };

  /// Throws `settings_error`.
  explicit field_selector(std::string_view text) {
    for (std::string_view rest = text; !rest.empty();) {
      if (rest.starts_with(',')) {
        rest.remove_prefix(1);
        continue;
      }
      auto read = read_requirement(rest);
      if (!read) {
        throw settings_error{"the field selector " + in_quotes(text) +
                             R"( is not valid: write field=value or field!=value, with \ before \ , and = in a value)"};
      }
      requirements_.insert(std::move(*read));
    }
  }

  /// `value`, fit to stand in a selector.
  static std::string escaped(std::string_view value) {
    std::string text;
    for (const char c : value) {
      if (is_special(c)) text += '\\';
      text += c;
    }
    return text;
  }

  [[nodiscard]] const std::set<requirement>& requirements() const noexcept { return requirements_; }

  /// `object` is JSON, or packed.
  template <class Value>
  [[nodiscard]] bool matches(const Value& object) const {
    return std::ranges::all_of(requirements_,
                               [&](const requirement& it) { return has_value(object, it.path, it.value) == it.equal; });
  }

  /// Whether `matches` gives the server's answer. It need not for a field that is no path, or is left out as zero.
  [[nodiscard]] bool can_judge(const json& object) const {
    return std::ranges::all_of(requirements_, [&](const requirement& it) {
      const json& field = field_at(object, it.path);
      return it.path.starts_with("metadata.") || (field.is_primitive() && !field.is_null());
    });
  }

  friend bool operator==(const field_selector&, const field_selector&) = default;

 private:
  static bool is_special(char c) noexcept { return c == '\\' || c == ',' || c == '='; }

  static std::optional<requirement> read_requirement(std::string_view& rest) {
    const auto path = rest.substr(0, rest.find_first_of("!=,"));
    rest.remove_prefix(path.size());
    requirement read{std::string{trimmed(path)}, !rest.starts_with("!=")};
    if (read.path.empty() || (read.equal && !rest.starts_with('='))) return std::nullopt;
    rest.remove_prefix(!read.equal || rest.starts_with("==") ? 2 : 1);
    for (; !rest.empty() && rest.front() != ','; rest.remove_prefix(1)) {
      const bool is_escape = rest.front() == '\\';
      if (is_escape) rest.remove_prefix(1);
      if (rest.empty() || is_special(rest.front()) != is_escape) return std::nullopt;
      read.value += rest.front();
    }
    return read;
  }

  static const json& field_at(const json& object, std::string_view path) {
    const json* field = &object;
    while (!path.empty()) field = &member(*field, take_field(path, '.'));
    return *field;
  }

  template <class Value>
  static bool has_value(const Value& object, std::string_view path, const std::string& wanted) {
    const auto& field = member(object, take_field(path, '.'));
    if (!path.empty()) return has_value(field, path, wanted);
    if (field.is_null()) return wanted.empty() || wanted == "false";  // The server leaves both out.
    const auto text = text_in(field);
    return text ? *text == wanted : to_text(as_json(field)) == wanted;
  }

  std::set<requirement> requirements_;
};

}  // namespace tenure::detail::kube
