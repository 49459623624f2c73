#pragma once

#include <chrono>
#include <string>

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/detail/client/requests.hpp>
#include <tenure/kubernetes/detail/lease/lease_document.hpp>
#include <tenure/kubernetes/listing.hpp>
#include <tenure/steps/detail/listing_builder.hpp>

namespace tenure::detail::kube {

inline std::string listed_name(const json& lease) {
  return metadata_text(lease, "namespace") + '/' + metadata_text(lease, "name");
}

inline read_result listed_record(const json& lease) {
  snapshot found;
  lease_envelope unused;
  const auto wrong = decode_lease(lease, found, unused);
  if (wrong) return failure{errc::corrupt, "the Lease has no valid " + *wrong, false};
  return found;
}

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE steps::listing list_leases(const client& api, const listing_options& which) {
  namespace kube = detail::kube;
  detail::validate_period(which.request_limit, "request limit");
  detail::listing_builder found;
  // Only the records outlive their page, whose JSON is many times their size.
  const auto collect = [&found](response& page, bool is_first) {
    if (is_first) found.start_again();
    for (const auto& lease : page.body["items"]) found.add(kube::listed_name(lease), kube::listed_record(lease));
    for (const auto& odd : page.unreadable) found.add(kube::listed_name(odd.object), odd.error);
  };
  kube::pager pages{*kube::client_access::backend_of(api),
                    {"coordination.k8s.io/v1", "leases", which.namespace_name},
                    {.label_selector = which.label_selector, .page_size = which.page_size},
                    {}};
  const auto last = pages.read(which.request_limit, std::chrono::steady_clock::time_point::max(), collect);
  return last.error ? found.failed(*last.error) : found.finish();
}

}  // namespace tenure::kubernetes
