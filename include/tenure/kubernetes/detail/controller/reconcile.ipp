#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/detail/cache/metadata.hpp>
#include <tenure/kubernetes/reconcile.hpp>

namespace tenure::detail::kube {

/// Only over the version of `object` that was read.
inline kubernetes::response write_finalizers(const kubernetes::client& api, const kubernetes::resource& kind,
                                             json& object, const json& finalizers) {
  const auto [home, name] = kubernetes::key_of(object);
  const auto version = metadata_text(object, "resourceVersion");
  if (version.empty()) throw std::invalid_argument{"the object is gone, or did not come from the server"};
  auto reply =
      api.patch(kind.in(home), name, {{"metadata", {{"finalizers", finalizers}, {"resourceVersion", version}}}});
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

}  // namespace tenure::kubernetes
