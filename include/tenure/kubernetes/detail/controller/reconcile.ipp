#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/detail/text/hash.hpp>
#include <tenure/kubernetes/detail/cache/metadata.hpp>
#include <tenure/kubernetes/detail/controller/json_difference.hpp>
#include <tenure/kubernetes/reconcile.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

inline kubernetes::resource beside(kubernetes::resource kind, const json& object) {
  kind.namespace_name = metadata_text(object, "namespace");
  return kind;
}

/// `patch`, to be applied only to the version of `object` that was read.
inline json unless_changed(const json& object, json patch) {
  const auto version = metadata_text(object, "resourceVersion");
  if (version.empty()) throw std::invalid_argument{"the object is gone, or did not come from the server"};
  patch["metadata"]["resourceVersion"] = version;
  return patch;
}

inline kubernetes::response write_finalizers(const kubernetes::client& api, const kubernetes::resource& kind,
                                             json& object, const json& finalizers) {
  json patch;
  patch["metadata"]["finalizers"] = finalizers;
  auto reply = api.patch(beside(kind, object), metadata_text(object, "name"), unless_changed(object, std::move(patch)));
  if (!reply) return reply;
  object["metadata"]["finalizers"] = finalizers;
  object["metadata"]["resourceVersion"] = meta(reply.body, "resourceVersion");
  return reply;
}

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE api_error::api_error(response failed)
    : std::runtime_error{failed.error.value().message}, reply_{std::move(failed)} {}

TENURE_INLINE nlohmann::json must(response reply) {
  if (!reply) throw api_error{std::move(reply)};
  return std::move(reply.body);
}

TENURE_INLINE bool add_finalizer(const client& api, const resource& kind, nlohmann::json& object,
                                 std::string_view finalizer) {
  if (has_finalizer(object, finalizer)) return false;
  auto finalizers = detail::kube::meta(object, "finalizers");
  finalizers.push_back(std::string{finalizer});
  must(detail::kube::write_finalizers(api, kind, object, finalizers));
  return true;
}

TENURE_INLINE bool remove_finalizer(const client& api, const resource& kind, nlohmann::json& object,
                                    std::string_view finalizer) {
  if (!has_finalizer(object, finalizer)) return false;
  auto finalizers = detail::kube::meta(object, "finalizers");
  std::erase(finalizers.get_ref<nlohmann::json::array_t&>(), nlohmann::json(std::string{finalizer}));
  auto reply = detail::kube::write_finalizers(api, kind, object, finalizers);
  if (reply.not_found()) return false;
  must(std::move(reply));
  return true;
}

TENURE_INLINE request::request(resource of, object_key named, nlohmann::json found, client bound,
                               kubernetes::cache shared, const tenure::term& during)
    : kind{std::move(of)},
      key{std::move(named)},
      object(std::move(found)),
      api{std::move(bound)},
      cache{std::move(shared)},
      term{during},
      stored_status_(detail::member(object, "status")) {
  kind.namespace_name = key.namespace_name;
}

TENURE_INLINE bool request::being_deleted() const { return kubernetes::being_deleted(object); }

TENURE_INLINE void request::refresh() {
  auto reply = api.get(kind, key.name);
  object = reply.not_found() ? nlohmann::json{} : must(std::move(reply));
  stored_status_ = detail::member(object, "status");
}

TENURE_INLINE bool request::add_finalizer(std::string_view finalizer) {
  return kubernetes::add_finalizer(api, kind, object, finalizer);
}

TENURE_INLINE bool request::remove_finalizer(std::string_view finalizer) {
  return kubernetes::remove_finalizer(api, kind, object, finalizer);
}

TENURE_INLINE bool request::write_status() {
  nlohmann::json patch;
  patch["status"] = detail::kube::merge_patch_between(stored_status_, detail::member(object, "status"));
  if (patch["status"].empty()) return false;
  const auto stored = must(api.patch_status(kind, key.name, detail::kube::unless_changed(object, std::move(patch))));
  object["metadata"]["resourceVersion"] = detail::kube::meta(stored, "resourceVersion");
  stored_status_ = detail::member(object, "status");
  return true;
}

TENURE_INLINE nlohmann::json request::ensure(const resource& of, nlohmann::json child,
                                             const std::string& field_manager) {
  if (!of.namespace_name.empty() && key_of(child).namespace_name.empty()) {
    child["metadata"]["namespace"] = of.namespace_name;
  }
  set_controller(child, object);
  // Comparing cannot show that a field is no longer wanted. This can.
  const auto digest = std::to_string(detail::fnv1a(detail::to_text(child)));
  child["metadata"]["annotations"]["tenure/applied"] = digest;

  const auto target = detail::kube::beside(of, child);
  const auto name = key_of(child).name;
  const auto apply_over = [&](const nlohmann::json& version) {
    auto conditional = child;
    conditional["metadata"]["resourceVersion"] = version;
    return api.apply(target, conditional, {.field_manager = field_manager, .force = true});
  };

  auto present = cache.get(target, name);
  if (!present) {
    // An apply ignores the version when it creates, and no object has this one. So it creates, or is a conflict.
    auto created = apply_over("1");
    if (!created.conflict()) return must(std::move(created));
    present.emplace(must(api.get(target, name)));
  }
  if (!is_controlled_by(*present, object)) {
    throw std::runtime_error{"the " + printable(detail::text_member(child, "kind")) + ' ' +
                             in_quotes(to_string(key_of(child))) + " exists, but " + in_quotes(key.name) +
                             " is not its controller; delete it, or choose another name"};
  }
  if (detail::kube::includes(*present, child)) return std::move(*present);
  return must(apply_over(detail::kube::meta(*present, "resourceVersion")));
}

}  // namespace tenure::kubernetes
