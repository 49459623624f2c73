#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/kubernetes/controller_options.hpp>
#include <tenure/kubernetes/detail/client/backend.hpp>

namespace tenure::detail::kube {

inline std::vector<kubernetes::right> rights_of(const kubernetes::resource& own,
                                                const kubernetes::controller_options& options) {
  const auto part = [&](const char* subresource) {
    auto kind = own;
    kind.subresource = subresource;
    return kind;
  };
  std::vector<kubernetes::right> all{{own, {"get", "list", "watch", "patch"}}, {part("status"), {"patch"}}};
  // Some clusters ask for this before a child may hold up its owner's deletion.
  if (!options.owns.empty()) all.push_back({part("finalizers"), {"update"}});
  for (const auto& each : options.owns)
    all.push_back({each.what.kind, {"get", "list", "watch", "create", "patch", "delete"}});
  for (const auto& each : options.watches) all.push_back({each.what.kind, {"list", "watch"}});
  all.insert(all.end(), options.rights.begin(), options.rights.end());
  return all;
}

/// What a server would answer an account that has only `granted`. Nothing if that would do.
inline std::optional<kubernetes::response> refusal_under(const std::vector<kubernetes::right>& granted,
                                                         const api_request& request) {
  const auto is_granted = [&](std::string_view verb) {
    return std::ranges::any_of(granted, [&](const kubernetes::right& it) {
      const auto& home = it.kind.namespace_name;
      return api_request{.target = it.kind}.rbac_name() == request.rbac_name() &&
             (home.empty() || home == request.target.namespace_name) &&
             (std::ranges::count(it.verbs, verb) > 0 || std::ranges::count(it.verbs, "*") > 0);
    });
  };
  // An apply may create its object.
  const bool may_create =
      request.content_type.starts_with("application/apply-patch") && request.target.subresource.empty();
  for (const std::string_view verb : {request.verb, may_create ? "create" : request.verb}) {
    if (is_granted(verb)) continue;
    return reply_to(request, 403,
                    {{"kind", "Status"},
                     {"reason", "Forbidden"},
                     {"message", "the controller lacks the right to " + std::string{verb} + ' ' + request.rbac_name() +
                                     "; add it to controller_options::rights"}});
  }
  return std::nullopt;
}

}  // namespace tenure::detail::kube
