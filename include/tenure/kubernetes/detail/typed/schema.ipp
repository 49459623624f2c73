#pragma once

#include <algorithm>
#include <cmath>

#include <tenure/detail/config.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/kubernetes/detail/cache/metadata.hpp>
#include <tenure/kubernetes/detail/typed/schema.hpp>

namespace tenure::detail::kube {

/// A field's name as CEL spells it.
inline std::string cel_name(std::string_view name) {
  constexpr auto reserved = std::to_array<std::string_view>(
      {"true", "false",  "null", "in",   "as",      "break",     "const",  "continue", "else", "for",  "function",
       "if",   "import", "let",  "loop", "package", "namespace", "return", "var",      "void", "while"});
  if (std::ranges::count(reserved, name) > 0) return "__" + std::string{name} + "__";
  std::string spelt;
  for (const char c : name) c == '-' ? spelt += "__dash__" : spelt += c;
  return spelt;
}

inline void add_bounds(json& schema, const field_rules& rules) {
  const auto type = text_member(schema, "type");
  const std::string unit = type == "string"   ? "Length"
                           : type == "array"  ? "Items"
                           : type == "object" ? "Properties"
                                              : "imum";
  // An integer's bounds are integers too, and no wider than those of its type.
  const auto set = [&](const std::string& name, double bound, double sign) {
    if (type != "number") bound = sign * std::floor(sign * std::clamp(bound, -0x1p63, 0x1p63 - 1024));
    if (schema.contains(name) && sign * schema[name].get<double>() < sign * bound) return;
    schema[name] = type == "number" ? json(bound) : json(static_cast<std::int64_t>(bound));
  };
  if (rules.least) set("min" + unit, *rules.least, -1);
  if (rules.most) set("max" + unit, *rules.most, 1);
}

inline json column_for(const json& schema, const field_rules& rules, const std::string& path) {
  const auto type = text_member(schema, "type");
  const bool is_conditions = type == "array";
  const auto title = enumerator_name(is_conditions ? "Ready" : rules.name(), rules.title);
  const auto shown = member(schema, "format") == "date-time" ? "date" : is_conditions || type.empty() ? "string" : type;
  return {{"name", title},
          {"type", shown},
          {"jsonPath", is_conditions ? path + "[?(@.type==" + to_text(title) + ")].status" : path}};
}

TENURE_INLINE json text_schema(std::string_view pattern, bool may_be_integer) {
  json schema = may_be_integer ? json{{"x-kubernetes-int-or-string", true}} : json{{"type", "string"}};
  if (may_be_integer) schema["anyOf"] = json::array({{{"type", "integer"}}, {{"type", "string"}}});
  if (!pattern.empty()) schema["pattern"] = pattern;
  return schema;
}

TENURE_INLINE json timestamp_schema() {
  json schema = text_schema(timestamp_pattern);
  schema["format"] = "date-time";
  // Where a string has a format, the server's check of the type lets any list through. These two refuse each.
  schema.update({{"minItems", 1}, {"maxItems", 0}});
  return schema;
}

TENURE_INLINE json integer_schema(std::int64_t least, std::int64_t most) {
  json schema{{"type", "integer"}, {"format", most <= INT32_MAX ? "int32" : "int64"}};
  if (least > INT64_MIN) schema["minimum"] = least;
  if (most < INT64_MAX) schema["maximum"] = most;
  return schema;
}

TENURE_INLINE json conditions_schema() {
  json one{{"type", "object"}, {"required", json::array({"type", "status"})}};
  json& fields = one["properties"];
  for (const char* name : {"type", "status", "reason", "message"}) fields[name] = text_schema();
  fields["status"]["enum"] = json::array({"True", "False", "Unknown"});
  fields["observedGeneration"] = integer_schema(INT64_MIN, INT64_MAX);
  fields["lastTransitionTime"] = timestamp_schema();
  return {{"type", "array"},
          {"items", one},
          {"x-kubernetes-list-type", "map"},
          {"x-kubernetes-list-map-keys", json::array({"type"})}};
}

/// The server refuses a line break in a message, and wants a message for a rule that has one.
TENURE_INLINE json validation(std::string_view expression, std::string_view message) {
  std::string said{trimmed(message).empty() ? "failed rule: " + std::string{expression} : std::string{message}};
  std::ranges::replace_if(said, [](char c) { return c == '\n' || c == '\r'; }, ' ');
  return {{"rule", expression}, {"message", said}};
}

TENURE_INLINE void add_field(json& parent, json schema, const field_rules& rules, json fallback,
                             const std::string& path, schema_notes& notes) {
  constexpr const char* validations = "x-kubernetes-validations";
  const std::string name{rules.name()};
  add_bounds(schema, rules);
  if (rules.has(rule_kind::pattern)) {
    static_cast<void>(matches_pattern(rules.pattern, {}));  // Throws for one that is not valid.
    schema["pattern"] = rules.pattern;
  }
  if (!rules.description.empty()) schema["description"] = rules.description;
  for (std::size_t i = 0; i < rules.check_count; ++i) {
    schema[validations].push_back(validation(rules.checks.at(i).text, rules.checks.at(i).message));
  }
  if (rules.has(rule_kind::immutable))
    schema[validations].push_back(validation("self == oldSelf", "it cannot be changed"));
  // The server asks a field's rules only if the field is there both before and after. A struct that could be taken away
  // would take its immutable fields along.
  const bool may_be_absent = fallback.is_null() && !rules.has(rule_kind::required);
  if (may_be_absent && to_text(schema).find(R"("rule":"self == oldSelf")") != std::string::npos) {
    const auto field = cel_name(name);
    parent[validations].push_back(
        validation("has(self." + field + ") == has(oldSelf." + field + ')', name + " cannot be set or unset later"));
  }
  if (rules.has(rule_kind::column)) notes.columns.push_back(column_for(schema, rules, path));
  if (rules.has(rule_kind::scale)) {
    const bool is_text = member(schema, "type") == "string";
    notes.scale[is_text                     ? "labelSelectorPath"
                : path.starts_with(".spec") ? "specReplicasPath"
                                            : "statusReplicasPath"] = path;
  }
  if (rules.has(rule_kind::required)) parent["required"].push_back(name);
  if (!fallback.is_null()) schema["default"] = std::move(fallback);
  parent["properties"][name] = std::move(schema);
}

TENURE_INLINE std::string plural_of(const kind_description& of) {
  if (!of.plural.empty()) return of.plural;
  const auto one = lower_case(of.kind);
  if (one.ends_with('s') || one.ends_with('x') || one.ends_with('z') || one.ends_with("ch") || one.ends_with("sh"))
    return one + "es";
  const bool ends_in_ies = one.size() > 1 && one.back() == 'y' &&
                           std::string_view{"aeiou"}.find(one[one.size() - 2]) == std::string_view::npos;
  return ends_in_ies ? one.substr(0, one.size() - 1) + "ies" : one + 's';
}

TENURE_INLINE json definition_of(const kind_description& of, json spec, json status, const schema_notes& notes) {
  json root{{"type", "object"}};
  for (const json& each : of.spec_rules) spec["x-kubernetes-validations"].push_back(each);
  // The server would try the rules on the default, without filling in its fields.
  if (spec.contains("required") || !of.spec_rules.empty()) {
    root["required"] = json::array({"spec"});
  } else {
    spec["default"] = json::object();
  }
  // The controller writes these two, whether or not the struct has them.
  status["properties"].emplace("conditions", conditions_schema());
  status["properties"].emplace("observedGeneration", integer_schema(INT64_MIN, INT64_MAX));
  root["properties"] = {{"spec", std::move(spec)}, {"status", std::move(status)}};
  if (of.max_name_size > 0) {
    root["properties"]["metadata"]["type"] = "object";
    root["properties"]["metadata"]["properties"]["name"] = {{"type", "string"}, {"maxLength", of.max_name_size}};
  }

  const auto group = group_of(of.api_version);
  json version{{"name", of.api_version.substr(group.size() + 1)}, {"served", true}, {"storage", true}};
  version["schema"]["openAPIV3Schema"] = std::move(root);
  version["subresources"]["status"] = json::object();
  if (!notes.scale.empty()) version["subresources"]["scale"] = notes.scale;
  version["additionalPrinterColumns"] = notes.columns;
  version["additionalPrinterColumns"].push_back(
      {{"name", "Age"}, {"type", "date"}, {"jsonPath", ".metadata.creationTimestamp"}});

  json names{{"kind", of.kind}, {"plural", plural_of(of)}, {"singular", lower_case(of.kind)}};
  if (!of.short_names.empty()) names["shortNames"] = of.short_names;
  return {{"apiVersion", "apiextensions.k8s.io/v1"},
          {"kind", "CustomResourceDefinition"},
          {"metadata", {{"name", plural_of(of) + '.' + group}}},
          {"spec",
           {{"group", group},
            {"scope", of.is_cluster_scoped ? "Cluster" : "Namespaced"},
            {"names", names},
            {"versions", json::array({version})}}}};
}

}  // namespace tenure::detail::kube
