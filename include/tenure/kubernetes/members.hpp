#pragma once

#include <memory>
#include <string>

#include <tenure/kubernetes/client.hpp>
#include <tenure/kubernetes/cluster.hpp>
#include <tenure/spread/detail/membership.hpp>

namespace tenure::kubernetes {

/// A spread group whose members announce themselves through Leases of their own; give it to `tenure::spread`.
/// Needs the rights to `list`, `watch`, `create`, `patch` and `delete` Leases in the namespace.
class members {
 public:
  /// An empty `namespace_name` is the cluster's default. Sends nothing. Throws `settings_error`.
  members(const cluster& of, std::string group, std::string namespace_name = {});

  /// `namespace/group`.
  [[nodiscard]] std::string name() const;

  /// For `spread`. It is not API.
  [[nodiscard]] std::unique_ptr<detail::spreading::member_link> join(detail::spreading::member_sink sink) const;

 private:
  client api_;
  std::string group_;
  std::string namespace_name_;
};

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/members/members.ipp>
#endif
