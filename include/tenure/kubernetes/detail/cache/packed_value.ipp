#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/detail/cache/packed_value.hpp>

namespace tenure::detail::kube {

TENURE_INLINE json packed_value::unpack() const {
  switch (type()) {
    case tag::no: return false;
    case tag::yes: return true;
    case tag::negative: return number<std::int64_t>();
    case tag::natural: return number<std::uint64_t>();
    case tag::real: return number<double>();
    case tag::text: return std::string{content()};
    case tag::array: {
      std::size_t count = 0;
      for_each_element([&](packed_value /*element*/) { ++count; });
      json::array_t elements;
      elements.reserve(count);
      for_each_element([&](packed_value element) { elements.push_back(element.unpack()); });
      return elements;
    }
    case tag::object: {
      json::object_t members;
      for_each_member([&](std::string_view name, packed_value value) {
        members.emplace_hint(members.end(), name, value.unpack());
      });
      return members;
    }
    default: return nullptr;
  }
}

}  // namespace tenure::detail::kube
