#pragma once

// For separate compilation of the cache and the controller, which need simdjson: include this in exactly one unit of
// the program, besides <tenure/kubernetes/src.hpp>.

#ifndef TENURE_SEPARATE_COMPILATION
#error "define TENURE_SEPARATE_COMPILATION for every unit of the program, or do not include this header"
#endif

#include <tenure/kubernetes/detail/cache/cache.ipp>
#include <tenure/kubernetes/detail/cache/stored_object.ipp>
#include <tenure/kubernetes/detail/controller/controller.ipp>
#include <tenure/kubernetes/detail/controller/controller_options.ipp>
#include <tenure/kubernetes/detail/controller/request.ipp>
#include <tenure/kubernetes/detail/fake/controller_harness.ipp>
