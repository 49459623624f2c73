#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/detail/client/requests.hpp>
#include <tenure/kubernetes/detail/lease/lease_document.hpp>
#include <tenure/kubernetes/listing.hpp>
#include <tenure/steps/detail/listing_builder.hpp>

namespace tenure::kubernetes {

TENURE_INLINE steps::listing list_leases(const client& api, const listing_options& which) {
  namespace kube = detail::kube;
  detail::validate_period(which.request_limit, "request limit");
  const auto name_of = [](const detail::json& lease) {
    return kube::metadata_text(lease, "namespace") + '/' + kube::metadata_text(lease, "name");
  };
  const auto record_of = [](const detail::json& lease) -> read_result {
    snapshot decoded;
    kube::lease_envelope unused;
    const auto wrong = kube::decode_lease(lease, decoded, unused);
    if (wrong) return failure{errc::corrupt, "the Lease has no valid " + *wrong, false};
    return decoded;
  };
  detail::listing_builder found;
  // Only the records outlive their page, whose JSON is many times their size.
  const auto collect = [&](response& page, bool is_first) {
    if (is_first) found.start_again();
    for (const auto& lease : page.body["items"]) found.add(name_of(lease), record_of(lease));
    for (const auto& odd : page.unreadable) found.add(name_of(odd.object), odd.error);
  };
  kube::pager pages{*kube::client_access::backend_of(api),
                    {"coordination.k8s.io/v1", "leases", which.namespace_name},
                    {.label_selector = which.label_selector, .page_size = which.page_size},
                    {}};
  const auto last = pages.read(which.request_limit, std::chrono::steady_clock::time_point::max(), collect);
  return last.error ? found.failed(*last.error) : found.finish();
}

}  // namespace tenure::kubernetes
