#pragma once

#include <memory>
#include <string>
#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/etcd/cluster.hpp>
#include <tenure/etcd/detail/gateway.hpp>
#include <tenure/etcd/detail/http_transport.hpp>
#include <tenure/etcd/detail/stored_key.hpp>

namespace tenure::etcd {

TENURE_INLINE key_lock cluster::key(std::string name) const {
  if (name.empty()) throw settings_error{"the etcd key is empty"};
  return key_lock{std::make_shared<detail::etcd::stored_key>(gateway_, std::move(name))};
}

TENURE_INLINE cluster::cluster(std::shared_ptr<detail::etcd::gateway> gateway) noexcept
    : gateway_{std::move(gateway)} {}

TENURE_INLINE cluster connect(const connect_options& options) {
  auto carrier = std::make_unique<detail::etcd::http_transport>(options);
  return cluster{std::make_shared<detail::etcd::gateway>(std::move(carrier), detail::etcd::read_account(options))};
}

}  // namespace tenure::etcd
