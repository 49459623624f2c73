#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/election/store_version.hpp>
#include <tenure/kubernetes/detail/cache/packed_value.hpp>

namespace tenure::detail::kube {

/// One version of an object, as a cache keeps it. A JSON tree takes several times the room, and a reader who wants one
/// unpacks it, which costs about what copying it would.
struct stored_object {
  std::string key{};  ///< `namespace/name`, or the name alone.
  std::string uid{};
  store_version version{};
  std::vector<std::string> index_terms{};
  std::int64_t generation = 0;
  std::string packed{};  ///< What readers get.

  /// The metadata as the server gave it, if `packed` lacks a part that is needed: the labels after a transform, or the
  /// `managedFields` of a child of `ensure`.
  std::string packed_metadata{};

  /// Only for a child of `ensure`: the last description that this version was found to meet.
  std::shared_ptr<std::atomic<std::uint64_t>> meets{};

  std::string why_unreadable{};  ///< Set if only some of its metadata could be decoded.

  [[nodiscard]] packed_value value() const noexcept { return packed_value{packed.c_str()}; }
  [[nodiscard]] json unpack() const { return value().unpack(); }

  [[nodiscard]] packed_value metadata() const noexcept {
    return packed_metadata.empty() ? value()["metadata"] : packed_value{packed_metadata.data()};
  }

  /// Null if it has none.
  [[nodiscard]] packed_value controller() const {
    packed_value found;
    metadata()["ownerReferences"].for_each_element([&](packed_value each) {
      if (found.is_null() && each["controller"].type() == packed_value::tag::yes) found = each;
    });
    return found;
  }
};

using stored_ptr = std::shared_ptr<const stored_object>;

/// Fills `into` from an object's text, and builds no tree. If it cannot, it gives the reason, as `parse_object` does.
std::optional<std::string> decode_object(std::string_view text, stored_object& into, bool keeps_managed_fields);

}  // namespace tenure::detail::kube

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/cache/stored_object.ipp>
#endif
