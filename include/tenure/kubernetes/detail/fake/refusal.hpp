#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>

#include <tenure/kubernetes/detail/api/built_in_kinds.hpp>
#include <tenure/kubernetes/detail/api/names.hpp>
#include <tenure/kubernetes/detail/cache/metadata.hpp>

namespace tenure::detail::kube {

/// How the parts of the fake API turn a request down. It leaves the fake as a Status.
class fake_refusal : public std::runtime_error {
 public:
  fake_refusal(int status, const std::string& reason, const std::string& message, const json& details = json::object())
      : std::runtime_error{message},
        body_{{"kind", "Status"}, {"apiVersion", "v1"}, {"status", "Failure"}, {"code", status},
              {"reason", reason}, {"message", message}, {"details", details}} {}

  static fake_refusal bad_request(const std::string& message) { return {400, "BadRequest", message}; }
  static fake_refusal conflict(const std::string& message) { return {409, "Conflict", message}; }
  static fake_refusal invalid(const std::string& message) { return {422, "Invalid", message}; }

  static fake_refusal unmodelled(const std::string& what) {
    return {501, "NotImplemented", "the fake API does not model " + what + "; test that on a real API server"};
  }

  [[nodiscard]] int status() const { return body_.at("code"); }
  [[nodiscard]] const json& body() const noexcept { return body_; }

 private:
  json body_;
};

/// What the fake API checks without a schema: the metadata, and a workload's selector. `before` is null for a new
/// object. Throws `fake_refusal`.
inline void validate(const built_in_kind& rules, bool is_custom, const json& object, const json& before) {
  const auto require = [](bool holds, const std::string& field, const std::string& value, const char* rule) {
    if (!holds) throw fake_refusal::invalid(field + ": Invalid value: " + in_quotes(value) + ": " + rule);
  };
  const auto name = metadata_text(object, "name");
  const bool is_dns_label = name.size() <= 63 && is_name_part(name);
  const bool needs_dns_label = rules.kind == "Namespace" || rules.kind == "Service";
  require(rules.has(built_in_kind::any_name) || (needs_dns_label ? is_dns_label : is_dns_subdomain(name)),
          "metadata.name", name, "it is no DNS name");
  for (const auto& [key, value] : meta(object, "labels").items()) {
    const auto text = value.get<std::string>();
    require(is_label_key(key), "metadata.labels", key, "it is no qualified name");
    require(text.empty() || is_label_text(text), "metadata.labels", text, "it is no value of a label");
  }
  for (const auto& [key, value] : meta(object, "annotations").items()) {
    static_cast<void>(value.get<std::string>());
    require(is_label_key(lower_case(key)), "metadata.annotations", key, "it is no qualified name");
  }
  for (const std::string finalizer : meta(object, "finalizers")) {
    const bool is_standard = finalizer == "kubernetes" || finalizer == "orphan" || finalizer == "foregroundDeletion";
    require(is_label_key(finalizer) && (is_custom || is_standard || finalizer.find('/') != std::string::npos),
            "metadata.finalizers", finalizer, "name is neither a standard finalizer name nor is it fully qualified");
  }
  const json& owners = meta(object, "ownerReferences");
  const auto is_controller = [](const json& it) { return member(it, "controller") == true; };
  require(std::count_if(owners.begin(), owners.end(), is_controller) <= 1, "metadata.ownerReferences", name,
          "only one reference can have Controller set to true");

  if (rules.api_version != "apps/v1") return;
  const json& selector = member(member(object, "spec"), "selector");
  for (const auto& [key, value] : member(selector, "matchLabels").items()) {
    require(member(meta(member(member(object, "spec"), "template"), "labels"), key) == value, "spec.selector", key,
            "`selector` does not match template `labels`");
  }
  const json& earlier = member(member(before, "spec"), "selector");
  require(earlier.is_null() || earlier == selector, "spec.selector", to_text(selector), "field is immutable");
}

}  // namespace tenure::detail::kube
