#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include <boost/preprocessor/punctuation/comma_if.hpp>
#include <boost/preprocessor/punctuation/remove_parens.hpp>
#include <boost/preprocessor/seq/for_each_i.hpp>
#include <boost/preprocessor/variadic/to_seq.hpp>
#include <nlohmann/json.hpp>

#include <tenure/kubernetes/detail/typed/codec.hpp>
#include <tenure/kubernetes/objects.hpp>

// One description of a struct gives its JSON, its defaults and its schema. Needs Boost and simdjson.

namespace tenure::kubernetes {

/// A point in time, stored as RFC 3339. Its zero counts as unset.
using timestamp = wall_time;

/// An amount, such as `500m` or `2Gi`.
struct quantity {
  std::string text = "0";  ///< As it was written.

  /// In plain units, so that `1Ki` is 1024. Throws `std::invalid_argument` if the text is no quantity.
  [[nodiscard]] double value() const;

  /// Compares the texts. To compare the amounts, use `value`.
  friend bool operator==(const quantity&, const quantity&) = default;

  /// For nlohmann_json.
  friend void to_json(nlohmann::json& out, const quantity& amount) { out = amount.text; }
};

/// A number or a text, such as a port's number or its name.
struct int_or_string : std::variant<std::int64_t, std::string> {
  using variant::variant;

  /// For nlohmann_json.
  friend void to_json(nlohmann::json& out, const int_or_string& either) {
    out = either.index() == 0 ? nlohmann::json(std::get<0>(either)) : nlohmann::json(std::get<1>(either));
  }
};

/// The conditions of a status, one of each type.
class conditions {
 public:
  /// As `set_condition`: its `observedGeneration` becomes the object's, and its `lastTransitionTime` changes only with
  /// its status. False if it was so already.
  bool set(const condition& wanted);

  /// The condition of that type, if there is one.
  [[nodiscard]] std::optional<condition> find(std::string_view type) const;

  /// False if there was no condition of that type.
  bool remove(std::string_view type);

 private:
  friend detail::kube::conditions_codec;

  struct entry {
    condition value{};
    std::optional<timestamp> changed_at{};
    std::int64_t observed_generation = 0;
    bool was_set = false;  // Since it was read.
  };

  std::vector<entry> entries_{};
};

/// The field must be given.
inline constexpr detail::kube::rule<detail::kube::rule_kind::required> required{};

/// The field cannot be changed, set or unset once the object exists.
inline constexpr detail::kube::rule<detail::kube::rule_kind::immutable> immutable{};

/// `kubectl get` shows the field. `column("Title")` gives the title, which for `conditions` is the type to show.
inline constexpr detail::kube::rule<detail::kube::rule_kind::column> column{};

/// For `kubectl scale` and autoscalers. Give it to one integer of the spec and one of the status, and if you like, to
/// the string of the status that selects the Pods.
inline constexpr detail::kube::rule<detail::kube::rule_kind::scale> scale{};

/// The least value of a number.
constexpr detail::kube::rule<detail::kube::rule_kind::minimum> minimum(double least) { return {least}; }

/// The greatest value of a number.
constexpr detail::kube::rule<detail::kube::rule_kind::maximum> maximum(double most) { return {most}; }

/// The fewest characters of a string, or entries of a vector or a map.
constexpr detail::kube::rule<detail::kube::rule_kind::min_size> min_size(std::size_t least) {
  return {static_cast<double>(least)};
}

/// The most characters or entries.
constexpr detail::kube::rule<detail::kube::rule_kind::max_size> max_size(std::size_t most) {
  return {static_cast<double>(most)};
}

/// A regular expression that some part of a string must match. Anchor it to match the whole.
constexpr detail::kube::rule<detail::kube::rule_kind::pattern> pattern(std::string_view expression) {
  return {.text = expression};
}

/// A rule in CEL about the field, which is `self` there. Only the server checks it.
constexpr detail::kube::rule<detail::kube::rule_kind::cel> rule(std::string_view expression,
                                                                std::string_view message = {}) {
  return {.text = expression, .message = message};
}

/// What `kubectl explain` says of the field.
constexpr detail::kube::rule<detail::kube::rule_kind::description> description(std::string_view text) {
  return {.text = text};
}

/// The field's name in JSON, if that is not its member's in camelCase, as for `podIP`.
constexpr detail::kube::rule<detail::kube::rule_kind::name> json_name(std::string_view name) { return {.text = name}; }

}  // namespace tenure::kubernetes

/// Describes a struct, after it and in its namespace: `TENURE_FIELDS(site, (image, k8s::required), replicas);`.
/// Each field is a member's name, or that and its rules in parentheses. A member's initializer is its default.
///
/// The struct then converts to and from `nlohmann::json`. `get<site>()` throws `std::invalid_argument`, with the path.
#define TENURE_FIELDS(Type, ...)                                                                                  \
  [[maybe_unused]] constexpr auto tenure_fields(std::type_identity<Type>) {                                       \
    return boost::hana::make_basic_tuple(__VA_OPT__(TENURE_DETAIL_EACH(TENURE_DETAIL_FIELD, Type, __VA_ARGS__))); \
  }                                                                                                               \
  TENURE_DETAIL_CONVERSIONS(Type)                                                                                 \
  static_assert(sizeof(::tenure::detail::kube::description_check<Type>) > 0)

/// The same for an enum: `TENURE_ENUM(tier, low_cost, (ssd, "SSD"));` stores `LowCost` and `SSD`.
#define TENURE_ENUM(Type, ...)                                                          \
  [[maybe_unused]] constexpr auto tenure_enumerators(std::type_identity<Type>) {        \
    return std::array{TENURE_DETAIL_EACH(TENURE_DETAIL_ENUMERATOR, Type, __VA_ARGS__)}; \
  }                                                                                     \
  TENURE_DETAIL_CONVERSIONS(Type)                                                       \
  static_assert(std::is_enum_v<Type>, "TENURE_ENUM is for an enum; describe a struct with TENURE_FIELDS")

/// @cond
#define TENURE_DETAIL_EACH(make, Type, ...) BOOST_PP_SEQ_FOR_EACH_I(make, Type, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__))
#define TENURE_DETAIL_CALL(macro, ...) macro(__VA_ARGS__)

#define TENURE_DETAIL_FIELD(r, Type, index, parts) \
  BOOST_PP_COMMA_IF(index) TENURE_DETAIL_CALL(TENURE_DETAIL_FIELD_OF, Type, BOOST_PP_REMOVE_PARENS(parts))
#define TENURE_DETAIL_FIELD_OF(Type, name, ...) \
  ::tenure::detail::kube::field_of<&Type::name>(#name __VA_OPT__(, ) __VA_ARGS__)

#define TENURE_DETAIL_ENUMERATOR(r, Type, index, parts) \
  BOOST_PP_COMMA_IF(index) TENURE_DETAIL_CALL(TENURE_DETAIL_ENUMERATOR_OF, Type, BOOST_PP_REMOVE_PARENS(parts))
#define TENURE_DETAIL_ENUMERATOR_OF(Type, name, ...) \
  ::tenure::detail::kube::enumerator<Type> { Type::name, #name __VA_OPT__(, ) __VA_ARGS__ }

// Templates, so that only a unit that converts a type compiles the code for it.
#define TENURE_DETAIL_CONVERSIONS(Type)                                                         \
  template <std::same_as<nlohmann::json> Json>                                                  \
  void to_json(Json& out, const Type& value) {                                                  \
    out = ::tenure::detail::kube::write_value(::tenure::detail::kube::once_given<Json>(value)); \
  }                                                                                             \
  template <std::same_as<nlohmann::json> Json>                                                  \
  void from_json(const Json& in, std::add_lvalue_reference_t<Type> value) {                     \
    ::tenure::detail::kube::read_or_throw(in, value);                                           \
  }
/// @endcond

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/typed/fields.ipp>
#endif
