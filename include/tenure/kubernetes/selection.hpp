#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include <tenure/kubernetes/resource.hpp>

// What a `cache` is asked to keep.

namespace tenure::kubernetes {

/// The objects of one kind, in one namespace or in all, that the selectors pick. These are written as for kubectl.
struct selection {
  /// A `resource` alone is all of its objects.
  selection(resource of, std::string labels = {}, std::string fields = {})
      : kind{std::move(of)}, label_selector{std::move(labels)}, field_selector{std::move(fields)} {}

  resource kind;               ///< With a namespace, only the objects in it.
  std::string label_selector;  ///< Such as `app=shop,tier in (web, db)`.
  std::string field_selector;  ///< Such as `metadata.name=published`.
  bool is_optional = false;    ///< See `if_installed`.
};

/// For a kind whose CRD may be missing. Until it is installed, the selection is empty, and holds nothing up.
[[nodiscard]] inline selection if_installed(selection wanted) {
  wanted.is_optional = true;
  return wanted;
}

/// Gives the values under which an index finds an object.
using indexer = std::function<std::vector<std::string>(nlohmann::json& object)>;

/// What a cache keeps of a selection. The functions are called on the cache's thread and on those that write, so they
/// must be quick and thread-safe.
struct selection_options {
  /// Edits each object before it is stored, usually to drop what nobody reads.
  std::function<void(nlohmann::json& object)> transform{};
  std::map<std::string, indexer> indexes{};  ///< By name. They see the transformed object.
  bool keep_managed_fields = false;          ///< `metadata.managedFields` is often half of an object.
};

}  // namespace tenure::kubernetes
