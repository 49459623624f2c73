#pragma once

#include <chrono>
#include <cstddef>
#include <string>

#include <tenure/kubernetes/client.hpp>
#include <tenure/steps/listing.hpp>

namespace tenure::kubernetes {

/// Which Leases `list_leases` reads, and how.
struct listing_options {
  std::string namespace_name{};                       ///< As in a `resource`, empty means all namespaces.
  std::string label_selector{};                       ///< As for kubectl.
  std::size_t page_size = 500;                        ///< Leases to a request; 0 for all in one.
  duration request_limit = std::chrono::seconds{10};  ///< For each page.
};

/// Reads the Leases page by page, also those of client-go. It blocks, changes nothing, and needs the right to `list`
/// Leases. Throws `settings_error` for a bad `request_limit`.
steps::listing list_leases(const client& api, const listing_options& which = {});

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/lease/listing.ipp>
#endif
