#pragma once

#include <chrono>
#include <concepts>
#include <ratio>
#include <string>
#include <type_traits>
#include <vector>

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/for_each.hpp>
#include <nlohmann/json_fwd.hpp>

#include <tenure/kubernetes/detail/typed/field_rules.hpp>

// What `TENURE_FIELDS` makes of a struct, and all that can be found wrong with that at compile time.

namespace tenure::kubernetes {
struct quantity;
struct int_or_string;
class conditions;
}  // namespace tenure::kubernetes

namespace tenure::detail::kube {

template <class T>
concept described_struct = requires { tenure_fields(std::type_identity<T>{}); };

template <class T>
concept described_enum = std::is_enum_v<T> && requires { tenure_enumerators(std::type_identity<T>{}); };

template <class T>
concept integer_field = std::integral<T> && !std::same_as<T, bool> && !std::same_as<T, char>;

template <class T>
concept number_field = integer_field<T> || std::floating_point<T>;

template <class T>
concept optional_field = std::same_as<T, std::optional<typename T::value_type>>;

template <class T>
concept list_field = std::same_as<T, std::vector<typename T::value_type>>;

template <class T>
concept map_field = std::same_as<typename T::key_type, std::string> && requires(T all, std::string key) { all[key]; } &&
                    requires { typename T::mapped_type; };

template <class T>
concept duration_field = std::same_as<T, std::chrono::duration<typename T::rep, typename T::period>>;

/// A finer one could not hold every year that the server takes.
template <class T>
concept timestamp_field = std::same_as<T, std::chrono::sys_time<typename T::duration>> &&
                          std::ratio_greater_equal_v<typename T::period, std::micro>;

/// What a column can show.
template <class T>
concept scalar_field = std::same_as<T, bool> || number_field<T> || std::same_as<T, std::string> || described_enum<T> ||
                       duration_field<T> || timestamp_field<T> || std::same_as<T, kubernetes::quantity> ||
                       std::same_as<T, kubernetes::int_or_string>;

template <class T>
struct without_optional : std::type_identity<T> {};
template <optional_field T>
struct without_optional<T> : std::type_identity<typename T::value_type> {};

/// What is left of a field's type without its containers. Nothing in those may be null, so no optional is removed
/// there.
template <class T>
struct innermost : std::type_identity<T> {};
template <list_field T>
struct innermost<T> : innermost<typename T::value_type> {};
template <map_field T>
struct innermost<T> : innermost<typename T::mapped_type> {};

template <class Pointer>
struct member_of;
template <class Owner, class Member>
struct member_of<Member Owner::*> {
  using owner = Owner;
  using type = Member;
  using value = typename without_optional<Member>::type;
  using leaf = typename innermost<value>::type;
};

/// One member of a struct, with its rules.
template <auto Pointer, rule_kind... Kinds>
struct field : member_of<decltype(Pointer)>, field_rules {
  static constexpr auto pointer = Pointer;
};

/// In place of a field that has been refused, so that no further error follows.
template <auto Pointer>
struct refused_field {};

template <described_struct T>
inline constexpr auto fields_of = tenure_fields(std::type_identity<T>{});

/// A type that is not described has none.
template <class T, class Visit>
constexpr void for_each_field([[maybe_unused]] Visit visit) {
  if constexpr (described_struct<T>) {
    boost::hana::for_each(fields_of<T>, [&]<class Field>(const Field& one) {
      if constexpr (requires { Field::pointer; }) visit(one);
    });
  }
}

template <class T, class Test>
constexpr bool all_fields(Test test) {
  bool holds = true;
  for_each_field<T>([&](const auto& one) { holds = holds && test(one); });
  return holds;
}

/// How many fields of `T` have such a rule, in nested structs too. `Only` counts those of one type.
template <class T, class Only = void>
constexpr int count_rule(rule_kind kind) {
  int count = 0;
  for_each_field<T>([&]<class Field>(const Field& one) {
    const bool counts = one.has(kind) && (std::is_void_v<Only> || std::same_as<typename Field::value, Only>);
    count += (counts ? 1 : 0) + count_rule<typename Field::value, Only>(kind);
  });
  return count;
}

template <class Leaf, class Owner>
concept supported_leaf =
    !std::same_as<Leaf, Owner> && (scalar_field<Leaf> || described_struct<Leaf> || std::same_as<Leaf, nlohmann::json> ||
                                   std::same_as<Leaf, kubernetes::conditions>);

template <class Field>
struct field_check;

template <auto Pointer>
struct field_check<refused_field<Pointer>> {
  static_assert(Pointer == nullptr,
                "TENURE_FIELDS: this field's type is not supported; describe a struct with TENURE_FIELDS and an enum "
                "with TENURE_ENUM first, keep optionals out of containers, and let no struct hold its own type");
};

template <auto Pointer, rule_kind... Kinds>
struct field_check<field<Pointer, Kinds...>> {
  using value = typename member_of<decltype(Pointer)>::value;
  using leaf = typename member_of<decltype(Pointer)>::leaf;
  using enum rule_kind;

  static constexpr int count([[maybe_unused]] rule_kind kind) { return (0 + ... + (Kinds == kind ? 1 : 0)); }
  static constexpr bool is_text = std::same_as<value, std::string>;
  static constexpr bool is_container = list_field<value> || map_field<value>;

  static_assert(count(minimum) + count(maximum) == 0 || number_field<value>,
                "TENURE_FIELDS: minimum and maximum are for numbers; bound a string, a vector or a map with min_size "
                "and max_size");
  static_assert(count(min_size) + count(max_size) == 0 || is_text || is_container,
                "TENURE_FIELDS: min_size and max_size are for strings, vectors and maps; bound a number with minimum "
                "and maximum");
  static_assert(count(pattern) == 0 || is_text, "TENURE_FIELDS: a pattern is for a string");
  static_assert(
      count(cel) + count(immutable) == 0 || !std::same_as<leaf, nlohmann::json>,
      "TENURE_FIELDS: the server cannot look into raw JSON, so it can be neither immutable nor checked by a rule");
  static_assert(count(cel) <= field_rules::most_checks, "TENURE_FIELDS: a field can have eight rules in CEL at most");
  static_assert(count(column) == 0 || scalar_field<value> || std::same_as<value, kubernetes::conditions>,
                "TENURE_FIELDS: a column shows one value or one condition, and no struct, container or raw JSON");
  static_assert(count(scale) == 0 || integer_field<value> || is_text,
                "TENURE_FIELDS: scale is for the integers that count replicas, and for the string that selects them");
  static_assert(!is_container || count_rule<leaf>(immutable) + count_rule<leaf>(column) + count_rule<leaf>(scale) == 0,
                "TENURE_FIELDS: no field inside a vector or a map can be immutable, a column or the scale");
};

template <auto Pointer, rule_kind... Kinds>
constexpr auto field_of([[maybe_unused]] std::string_view member, [[maybe_unused]] const rule<Kinds>&... rules) {
  using types = member_of<decltype(Pointer)>;
  if constexpr (supported_leaf<typename types::leaf, typename types::owner>) {
    field<Pointer, Kinds...> made{{}, field_rules{member}};
    (made.add(rules), ...);
    return made;
  } else {
    return refused_field<Pointer>{};
  }
}

constexpr bool has_room(const field_rules& rules) { return !rules.least || rules.allows(*rules.least); }
constexpr bool has_portable_pattern(const field_rules& rules) { return is_portable_pattern(rules.pattern); }
constexpr bool has_plain_name(const field_rules& rules) { return is_field_name(rules.name()); }

/// An empty text or container is no default, and a required field never has one.
template <class Value>
constexpr bool is_default_allowed(const Value& value, const field_rules& rules) {
  if constexpr (optional_field<Value>) {
    return !value || is_default_allowed(*value, rules);
  } else if constexpr (number_field<Value>) {
    return rules.allows(static_cast<double>(value));
  } else if constexpr (list_field<Value>) {
    return value.empty() || rules.allows(static_cast<double>(value.size()));
  } else if constexpr (std::same_as<Value, std::string>) {
    double characters = 0;
    for (const char c : value) characters += (static_cast<unsigned char>(c) & 0xC0U) != 0x80U ? 1 : 0;
    return value.empty() || rules.allows(characters);
  } else {
    return true;
  }
}

template <class T>
constexpr bool are_defaults_allowed() {
  // Neither const nor braces, with which g++ 12 and clang 19 take a string for no constant.
  T defaults = T();  // NOLINT(misc-const-correctness)
  return all_fields<T>([&]<class Field>(const Field& one) {
    return one.has(rule_kind::required) || !has_room(one) || is_default_allowed(defaults.*Field::pointer, one);
  });
}

/// True too if the defaults are no constants. Then they are checked when the CRD is made.
template <class T>
constexpr bool are_constant_defaults_allowed() {
  if constexpr (requires { typename std::bool_constant<are_defaults_allowed<T>()>; }) {
    return are_defaults_allowed<T>();
  } else {
    return true;
  }
}

template <class T>
constexpr bool are_names_distinct() {
  return all_fields<T>([](const field_rules& one) {
    return all_fields<T>([&](const field_rules& other) { return &other == &one || other.name() != one.name(); });
  });
}

template <class T, class Fields = std::remove_const_t<decltype(fields_of<T>)>>
struct description_check;

template <class T, class... Fields>
struct description_check<T, boost::hana::basic_tuple<Fields...>> : field_check<Fields>... {
  static_assert(are_constant_defaults_allowed<T>(),
                "TENURE_FIELDS: a field's default is outside its bounds; give it another, or make the field required "
                "or optional");
  static_assert(all_fields<T>(has_room), "TENURE_FIELDS: a field's lower bound is above its upper bound");
  static_assert(all_fields<T>(has_portable_pattern),
                "TENURE_FIELDS: a pattern may use only what RE2 and ECMAScript share: no look-around, back-reference, "
                "flag or Unicode class");
  static_assert(all_fields<T>(has_plain_name),
                "TENURE_FIELDS: a field's name in JSON may hold only letters, digits, hyphens and single underscores");
  static_assert(are_names_distinct<T>(), "TENURE_FIELDS: two fields have one name in JSON");
};

/// One value of an enum. Its name in JSON is its own in UpperCamelCase, unless it is given another.
template <class Enum>
struct enumerator {
  Enum value;
  std::string_view identifier;
  std::string_view given{};
};

}  // namespace tenure::detail::kube
