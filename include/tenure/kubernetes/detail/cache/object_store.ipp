#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/detail/cache/object_store.hpp>

namespace tenure::detail::kube {

TENURE_INLINE void stored_object::pack(const json& object) {
  packed.clear();
  json::to_msgpack(object, packed);
  packed.shrink_to_fit();
}

TENURE_INLINE json stored_object::unpack() const { return json::from_msgpack(packed); }

TENURE_INLINE void stored_object::pack_ownership(const json& object) {
  json kept;
  kept["metadata"]["annotations"] = applied_annotations(object);
  for (const json& entry : meta(object, "managedFields")) {
    if (member(entry, "subresource") != "status") kept["metadata"]["managedFields"].push_back(entry);
  }
  json::to_msgpack(kept, packed_ownership);
  packed_ownership.shrink_to_fit();
  meets = std::make_shared<std::atomic<std::uint64_t>>();
}

TENURE_INLINE json stored_object::unpack_ownership() const {
  return packed_ownership.empty() ? json{} : json::from_msgpack(packed_ownership);
}

}  // namespace tenure::detail::kube
