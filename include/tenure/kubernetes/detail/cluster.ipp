#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/cluster.hpp>
#include <tenure/kubernetes/detail/api/names.hpp>
#include <tenure/kubernetes/detail/connection.hpp>
#include <tenure/kubernetes/detail/lease/lease_endpoint.hpp>

namespace tenure::kubernetes {

TENURE_INLINE lease_lock cluster::lease(std::string_view namespace_name, std::string_view name) const {
  if (namespace_name.empty()) namespace_name = connection_->default_namespace;
  detail::kube::check_namespace(namespace_name);
  detail::kube::check_lease_name(name);
  return lease_lock{
      std::make_shared<detail::kube::lease_endpoint>(connection_, std::string{namespace_name}, std::string{name})};
}

TENURE_INLINE std::string cluster::default_namespace() const { return connection_->default_namespace; }

TENURE_INLINE std::string cluster::server() const { return connection_->server; }

TENURE_INLINE void cluster::wait_for_credentials(const std::stop_token& stop) const {
  connection_->wait_for_credentials(stop);
}

TENURE_INLINE cluster connect(const connect_options& options) {
  return cluster{std::make_shared<detail::kube::connection>(options)};
}

}  // namespace tenure::kubernetes
