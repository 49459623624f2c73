#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include <tenure/kubernetes/detail/cache/informer.hpp>

namespace tenure::detail::kube {

/// The informers of one selection: one for all namespaces, or one for each of its own.
struct informer_set {
  std::map<std::string, informer*, std::less<>> by_namespace{};

  /// For what they have in common.
  [[nodiscard]] const informer& any() const { return *by_namespace.begin()->second; }

  /// Null if the selection leaves that namespace out.
  [[nodiscard]] const informer* in(std::string_view namespace_name) const {
    const auto found = by_namespace.find(by_namespace.contains("") ? "" : namespace_name);
    return found != by_namespace.end() ? found->second : nullptr;
  }
};

}  // namespace tenure::detail::kube
