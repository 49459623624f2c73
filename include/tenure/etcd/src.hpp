#pragma once

// For separate compilation of the etcd lock: include this in exactly one unit of the program, and <tenure/src.hpp> in
// that unit or in another. <tenure/kubernetes/src.hpp> includes it.

#ifndef TENURE_SEPARATE_COMPILATION
#error "define TENURE_SEPARATE_COMPILATION for every unit of the program, or do not include this header"
#endif

#include <tenure/detail/http/json.ipp>
#include <tenure/detail/http/lane.ipp>
#include <tenure/etcd/detail/cluster.ipp>
#include <tenure/etcd/detail/electors.ipp>
#include <tenure/etcd/detail/listing.ipp>
