#pragma once

#include <memory>
#include <string>
#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/detail/api/names.hpp>
#include <tenure/kubernetes/members.hpp>
#include <tenure/text.hpp>

namespace tenure::kubernetes {

TENURE_INLINE members::members(const cluster& of, std::string group, std::string namespace_name)
    : api_{of},
      group_{std::move(group)},
      namespace_name_{namespace_name.empty() ? of.default_namespace() : std::move(namespace_name)} {
  detail::kube::check_namespace(namespace_name_);
  if (group_.size() > 63 || !detail::kube::is_dns_subdomain(group_)) {
    throw settings_error{"the spread group " + in_quotes(group_) +
                         " is not valid: use at most 63 of a-z, 0-9, '-' and '.', with a letter or digit at each "
                         "end and on each side of a dot"};
  }
}

TENURE_INLINE std::string members::name() const { return namespace_name_ + '/' + group_; }

TENURE_INLINE std::unique_ptr<members::link> members::join(detail::spreading::member_sink sink) const {
  return std::make_unique<link>(api_, namespace_name_, detail::kube::member_format{group_}, std::move(sink));
}

}  // namespace tenure::kubernetes
