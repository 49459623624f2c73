#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include <tenure/detail/text/split.hpp>
#include <tenure/kubernetes/detail/typed/schema.hpp>

// What can be found wrong with a kind at compile time.

namespace tenure::detail::kube {

/// A string literal as a template's argument.
template <std::size_t Size>
struct literal {
  // NOLINTNEXTLINE(google-explicit-constructor,modernize-avoid-c-arrays): a literal converts to it.
  constexpr literal(const char (&text)[Size]) { std::copy_n(text, Size, characters.begin()); }

  [[nodiscard]] constexpr std::string_view view() const { return {characters.data(), Size - 1}; }

  std::array<char, Size> characters{};
};

/// Lower-case letters, digits and inner hyphens. A plural, a short name and a version must also begin with a letter.
constexpr bool is_label(std::string_view text, bool may_begin_with_digit = false) {
  const auto is_allowed = [](char c) { return is_lower(c) || is_digit(c) || c == '-'; };
  return !text.empty() && text.size() <= 63 && std::ranges::all_of(text, is_allowed) && text.back() != '-' &&
         (is_lower(text.front()) || (may_begin_with_digit && is_digit(text.front())));
}

constexpr bool is_api_version(std::string_view text) {
  auto group = take_field(text, '/');
  const auto is_within = [&](std::string_view domain) { return group.ends_with(domain) || group == domain.substr(1); };
  if (!is_label(text) || group.find('.') == std::string_view::npos || group.ends_with('.') || group.size() > 189 ||
      is_within(".k8s.io") || is_within(".kubernetes.io")) {
    return false;
  }
  while (!group.empty()) {
    if (!is_label(take_field(group, '.'), true)) return false;
  }
  return true;
}

/// The server adds `List` to it, and that must still fit into 63 characters.
constexpr bool is_kind(std::string_view text) {
  const auto is_allowed = [](char c) { return is_lower(c) || is_upper(c) || is_digit(c); };
  return !text.empty() && text.size() <= 59 && is_upper(text.front()) && std::ranges::all_of(text, is_allowed);
}

template <class Trait>
concept kind_trait = requires(kind_description& of) {
  Trait::apply(of);
  { Trait::is_valid } -> std::convertible_to<bool>;
};

template <class Trait>
constexpr bool has_valid_names() {
  if constexpr (kind_trait<Trait>) return Trait::is_valid;
  return true;
}

template <class T>
constexpr bool has_misplaced_scale() {
  return !all_fields<T>([]<class Field>(const Field& one) {
    return !one.has(rule_kind::scale) || integer_field<typename Field::value> ||
           std::same_as<typename Field::value, std::string>;
  });
}

template <class Spec, class Status>
constexpr bool is_scale_whole() {
  if (has_misplaced_scale<Spec>() || has_misplaced_scale<Status>()) return true;  // TENURE_FIELDS has said so.
  const int selectors = count_rule<Status, std::string>(rule_kind::scale);
  const int wanted = count_rule<Spec>(rule_kind::scale);
  return count_rule<Spec, std::string>(rule_kind::scale) == 0 && wanted <= 1 && selectors <= wanted &&
         count_rule<Status>(rule_kind::scale) - selectors == wanted;
}

/// Whether the members that the controller writes have its types, where the struct has them.
template <class Status>
constexpr bool fits_controller() {
  return all_fields<Status>([]<class Field>(const Field& one) {
    if (one.name() == "conditions") return std::same_as<typename Field::type, kubernetes::conditions>;
    return one.name() != "observedGeneration" || integer_field<typename Field::value>;
  });
}

template <literal ApiVersion, literal Kind, class Spec, class Status, class... Traits>
struct kind_check {
  static_assert(
      is_api_version(ApiVersion.view()),
      "custom_resource: the API version must be like example.com/v1, with a domain of your own in lower case");
  static_assert(is_kind(Kind.view()),
                "custom_resource: the kind must be one word in UpperCamelCase, of 59 characters at most");
  static_assert(described_struct<Spec> && described_struct<Status>,
                "custom_resource: the spec and the status must be structs that TENURE_FIELDS describes");
  static_assert(
      (kind_trait<Traits> && ...),
      "custom_resource: only cluster_scoped, plural, short_names, max_name_size and spec_rule may follow the status");
  static_assert((has_valid_names<Traits>() && ...),
                "custom_resource: a plural or a short name must be lower-case letters, digits and hyphens, and begin "
                "with a letter");
  static_assert(is_scale_whole<Spec, Status>(),
                "custom_resource: scale needs one integer in the spec and one in the status, and at most one string in "
                "the status");
  static_assert(!has_required_field<Status>(),
                "custom_resource: no field of the status can be required, since a new object has none");
  static_assert(
      fits_controller<Status>(),
      "custom_resource: in a status, conditions must be kubernetes::conditions, and observed_generation an integer");
};

}  // namespace tenure::detail::kube
