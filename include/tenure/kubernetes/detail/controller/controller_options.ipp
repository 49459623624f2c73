#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/controller_options.hpp>
#include <tenure/kubernetes/detail/cache/metadata.hpp>

namespace tenure::detail::kube {

inline bool metadata_differs(const json& before, const json& after, std::string_view field) {
  return before.is_null() || after.is_null() || meta(before, "uid") != meta(after, "uid") ||
         meta(before, field) != meta(after, field);
}

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE bool generation_changed(const nlohmann::json& before, const nlohmann::json& after) {
  return detail::kube::metadata_differs(before, after, "generation") || being_deleted(before) != being_deleted(after);
}

TENURE_INLINE bool labels_changed(const nlohmann::json& before, const nlohmann::json& after) {
  return detail::kube::metadata_differs(before, after, "labels");
}

TENURE_INLINE bool annotations_changed(const nlohmann::json& before, const nlohmann::json& after) {
  return detail::kube::metadata_differs(before, after, "annotations");
}

}  // namespace tenure::kubernetes
