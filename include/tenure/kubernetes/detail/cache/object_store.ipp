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

}  // namespace tenure::detail::kube
