#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/etcd/detail/key_lister.hpp>
#include <tenure/etcd/listing.hpp>

namespace tenure::etcd {

TENURE_INLINE steps::listing list_keys(const cluster& of, const listing_options& which) {
  detail::validate_period(which.request_limit, "request limit");
  const auto& gateway = detail::etcd::cluster_access::gateway_of(of);
  return detail::etcd::key_lister{gateway, which.prefix, which.page_size, which.request_limit}.run();
}

}  // namespace tenure::etcd
