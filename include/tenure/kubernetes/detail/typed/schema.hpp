#pragma once

#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

#include <tenure/kubernetes/fields.hpp>

// From a described type to its part of a CRD.

namespace tenure::detail::kube {

/// What a kind's fields say that belongs outside its schema.
struct schema_notes {
  json columns = json::array();
  json scale = json::object();
};

/// All that the server is told of one kind.
struct kind_description {
  std::string api_version{};
  std::string kind{};
  std::string plural{};  ///< Empty for the kind's own, as English forms it.
  std::vector<std::string> short_names{};
  bool is_cluster_scoped = false;
  std::size_t max_name_size = 0;  ///< 0 for no limit of its own.
  json spec_rules = json::array();
};

json text_schema(std::string_view pattern = {}, bool may_be_integer = false);
json timestamp_schema();
json integer_schema(std::int64_t least, std::int64_t most);
json conditions_schema();
json validation(std::string_view expression, std::string_view message);

/// Puts the field at `path` into its struct's schema, with its rules. A null `fallback` is no default.
void add_field(json& parent, json schema, const field_rules& rules, json fallback, const std::string& path,
               schema_notes& notes);

std::string plural_of(const kind_description& of);
json definition_of(const kind_description& of, json spec, json status, const schema_notes& notes);

template <class T>
json schema_of(const std::string& path, schema_notes& notes);

/// Null if it has none. Throws `std::logic_error` for one that the server would refuse.
template <class T>
json default_of(const T& initial, const field_rules& rules, const std::string& path) {
  json written = write_value(initial);
  if (rules.has(rule_kind::required) || is_blank<T>(written)) return nullptr;
  T copy{};
  auto flaw = read_json(written, copy, path.substr(1));
  check_rules(packed_value{pack(written).data()}, rules, place{flaw, std::string_view{path}.substr(1)});
  if (!flaw.empty()) throw std::logic_error{"a default is not valid: " + flaw};
  return written;
}

template <described_struct T>
json struct_schema(const std::string& path, schema_notes& notes) {
  json schema{{"type", "object"}};
  const T defaults{};
  for_each_field<T>([&]<class Field>(const Field& one) {
    const auto inside = path + '.' + std::string{one.name()};
    add_field(schema, schema_of<typename Field::value>(inside, notes), one,
              default_of(defaults.*Field::pointer, one, inside), inside, notes);
  });
  return schema;
}

template <class T>
json schema_of([[maybe_unused]] const std::string& path, [[maybe_unused]] schema_notes& notes) {
  if constexpr (std::same_as<T, json>) {
    return {{"x-kubernetes-preserve-unknown-fields", true}};
  } else if constexpr (std::same_as<T, kubernetes::conditions>) {
    return conditions_schema();
  } else if constexpr (std::same_as<T, bool> || std::floating_point<T>) {
    return {{"type", std::same_as<T, bool> ? "boolean" : "number"}};
  } else if constexpr (integer_field<T>) {
    return integer_schema(std::numeric_limits<T>::min(), greatest<T>);
  } else if constexpr (std::same_as<T, std::string> || std::same_as<T, kubernetes::int_or_string>) {
    return text_schema({}, !std::same_as<T, std::string>);
  } else if constexpr (described_enum<T>) {
    json schema = text_schema();
    for (const auto& each : enumerators_of<T>) schema["enum"].push_back(enumerator_name(each.identifier, each.given));
    return schema;
  } else if constexpr (duration_field<T>) {
    return text_schema(duration_pattern);
  } else if constexpr (timestamp_field<T>) {
    return timestamp_schema();
  } else if constexpr (std::same_as<T, kubernetes::quantity>) {
    return text_schema(quantity_pattern, true);
  } else if constexpr (list_field<T>) {
    return {{"type", "array"}, {"items", schema_of<typename T::value_type>(path, notes)}};
  } else if constexpr (map_field<T>) {
    return {{"type", "object"}, {"additionalProperties", schema_of<typename T::mapped_type>(path, notes)}};
  } else {
    return struct_schema<T>(path, notes);
  }
}

}  // namespace tenure::detail::kube

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/typed/schema.ipp>
#endif
