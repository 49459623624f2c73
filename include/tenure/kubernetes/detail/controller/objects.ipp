#pragma once

#include <algorithm>
#include <stdexcept>

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/detail/api/built_in_kinds.hpp>
#include <tenure/kubernetes/detail/api/limits.hpp>
#include <tenure/kubernetes/detail/cache/metadata.hpp>
#include <tenure/kubernetes/objects.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

inline bool refer_to_owner(json& child, const json& owner, bool as_controller) {
  const auto refuse = [&](const std::string& why) {
    throw std::invalid_argument{in_quotes(to_string(kubernetes::key_of(owner))) + " cannot own " +
                                in_quotes(to_string(kubernetes::key_of(child))) + ": " + why};
  };
  json reference{{"apiVersion", text_member(owner, "apiVersion")},
                 {"kind", text_member(owner, "kind")},
                 {"name", metadata_text(owner, "name")},
                 {"uid", metadata_text(owner, "uid")}};
  for (const auto& [field, value] : reference.items()) {
    if (value.get_ref<const std::string&>().empty())
      refuse("the owner has no " + field + "; pass it as the server gave it");
  }
  if (reference["kind"] == partial_kind) refuse("its metadata does not show its kind; pass the whole object");
  const auto home = metadata_text(owner, "namespace");
  const auto childs_home = metadata_text(child, "namespace");
  if (!home.empty() && !childs_home.empty() && home != childs_home) refuse("they are in different namespaces");
  if (!home.empty() && is_cluster_wide(text_member(child, "apiVersion"), text_member(child, "kind"))) {
    refuse(std::string{no_namespaced_owner});
  }
  if (as_controller) {
    const auto present = kubernetes::controller_of(child);
    if (!present.is_null() && member(present, "uid") != reference["uid"]) {
      refuse("its controller is the " + printable(text_member(present, "kind")) + ' ' +
             in_quotes(text_member(present, "name")));
    }
    reference["controller"] = reference["blockOwnerDeletion"] = true;
  }

  json& metadata = child["metadata"];
  const json before = metadata;
  if (!home.empty()) metadata["namespace"] = home;
  json& references = metadata["ownerReferences"];
  if (json* const same = find_element(references, "uid", reference["uid"])) {
    same->update(reference);
  } else {
    references.push_back(std::move(reference));
  }
  return metadata != before;
}

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE std::string to_string(const object_key& key) {
  return key.namespace_name.empty() ? key.name : key.namespace_name + '/' + key.name;
}

TENURE_INLINE object_key key_of(const nlohmann::json& object) {
  return {detail::kube::metadata_text(object, "namespace"), detail::kube::metadata_text(object, "name")};
}

TENURE_INLINE bool being_deleted(const nlohmann::json& object) {
  return detail::kube::meta(object, "deletionTimestamp").is_string();
}

TENURE_INLINE bool has_finalizer(const nlohmann::json& object, std::string_view finalizer) {
  const auto& all = detail::kube::meta(object, "finalizers");
  return all.is_array() && std::find(all.begin(), all.end(), nlohmann::json(std::string{finalizer})) != all.end();
}

TENURE_INLINE nlohmann::json controller_of(const nlohmann::json& object) {
  const auto* const found =
      detail::kube::find_element(detail::kube::meta(object, "ownerReferences"), "controller", true);
  return found != nullptr ? *found : nlohmann::json{};
}

TENURE_INLINE bool is_controlled_by(const nlohmann::json& object, const nlohmann::json& owner) {
  const auto uid = detail::kube::metadata_text(owner, "uid");
  return !uid.empty() && detail::text_member(controller_of(object), "uid") == uid;
}

TENURE_INLINE bool set_controller(nlohmann::json& child, const nlohmann::json& owner) {
  return detail::kube::refer_to_owner(child, owner, true);
}

TENURE_INLINE bool add_owner(nlohmann::json& child, const nlohmann::json& owner) {
  return detail::kube::refer_to_owner(child, owner, false);
}

TENURE_INLINE bool set_condition(nlohmann::json& object, const condition& wanted) {
  const char* status = "Unknown";
  if (wanted.status) status = *wanted.status ? "True" : "False";
  nlohmann::json next{{"type", wanted.type},
                      {"status", status},
                      {"reason", detail::valid_text(wanted.reason, 1024)},
                      {"message", detail::valid_text(wanted.message, detail::kube::longest_status_text)},
                      {"lastTransitionTime", detail::kube::time_now()}};
  const auto& generation = detail::kube::meta(object, "generation");
  if (generation.is_number()) next["observedGeneration"] = generation;

  auto& conditions = object["status"]["conditions"];
  auto* const present = detail::kube::find_element(conditions, "type", wanted.type);
  if (present == nullptr) {
    conditions.push_back(std::move(next));
    return true;
  }
  const auto before = *present;
  if (detail::member(before, "status") == status && before.contains("lastTransitionTime")) {
    next.erase("lastTransitionTime");
  }
  // The server leaves empty text out of most built-in kinds, and that must not look like a change.
  for (const char* text : {"reason", "message"}) {
    if (detail::kube::text_member(next, text).empty() && !before.contains(text)) next.erase(text);
  }
  // Many built-in kinds have no such field, so that alone is no change either.
  next.erase("observedGeneration");
  present->update(next);
  if (generation.is_number() && (*present != before || before.contains("observedGeneration"))) {
    (*present)["observedGeneration"] = generation;
  }
  return *present != before;
}

TENURE_INLINE std::optional<condition> find_condition(const nlohmann::json& object, std::string_view type) {
  const auto& conditions = detail::member(detail::member(object, "status"), "conditions");
  const auto* const found = detail::kube::find_element(conditions, "type", std::string{type});
  if (found == nullptr) return std::nullopt;
  const auto status = detail::text_member(*found, "status");
  return condition{std::string{type},
                   status == "True" || status == "False" ? std::optional{status == "True"} : std::nullopt,
                   detail::text_member(*found, "reason"), detail::text_member(*found, "message")};
}

TENURE_INLINE bool remove_condition(nlohmann::json& object, std::string_view type) {
  if (!find_condition(object, type)) return false;
  std::erase_if(object["status"]["conditions"].get_ref<nlohmann::json::array_t&>(),
                [&](const nlohmann::json& each) { return detail::text_member(each, "type") == type; });
  return true;
}

}  // namespace tenure::kubernetes
