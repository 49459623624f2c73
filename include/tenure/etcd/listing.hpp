#pragma once

#include <chrono>
#include <cstddef>
#include <string>

#include <tenure/etcd/cluster.hpp>
#include <tenure/steps/listing.hpp>

namespace tenure::etcd {

/// Which keys `list_keys` reads, and how.
struct listing_options {
  std::string prefix{};  ///< What the keys begin with. Empty means every key.
  /// Keys to a request; 0 for all in one. Fewer are asked for while their values are large.
  std::size_t page_size = 500;
  duration request_limit = std::chrono::seconds{10};  ///< For each page.
};

/// Reads the locks under a prefix page by page. It blocks and changes nothing. A user needs the right to read the whole
/// prefix. Throws `settings_error` for a bad `request_limit`.
steps::listing list_keys(const cluster& of, const listing_options& which = {});

}  // namespace tenure::etcd

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/etcd/detail/listing.ipp>
#endif
