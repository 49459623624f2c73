#pragma once

// For separate compilation of typed controllers and of `operator_program`, which need Boost: include this in exactly
// one unit of the program, besides <tenure/kubernetes/cache_src.hpp>.

#ifndef TENURE_SEPARATE_COMPILATION
#error "define TENURE_SEPARATE_COMPILATION for every unit of the program, or do not include this header"
#endif

#include <tenure/kubernetes/detail/program/manifests.ipp>
#include <tenure/kubernetes/detail/program/operator_program.ipp>
#include <tenure/kubernetes/detail/typed/fields.ipp>
#include <tenure/kubernetes/detail/typed/schema.ipp>
#include <tenure/kubernetes/detail/typed/typed_call.ipp>
