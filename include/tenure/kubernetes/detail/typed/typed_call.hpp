#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include <tenure/kubernetes/controller_options.hpp>
#include <tenure/kubernetes/detail/api/json.hpp>
#include <tenure/kubernetes/object_events.hpp>
#include <tenure/kubernetes/reconcile.hpp>

// The part of a typed controller that knows no type.

namespace tenure::detail::kube {

/// 0 if it has none.
std::int64_t generation_of(const json& object);

/// `stored`, with the edits that lead from `before` to `after`. Those two show only the fields that a struct knows, and
/// all others stay. An element of a list keeps its others if it is unchanged, or has its `name`, its `type` or its
/// place.
json with_edits(json stored, const json& before, const json& after);

/// Checks that `selected` is the kind, and adds the right to record Events. Throws `settings_error`.
void prepare_typed(const kubernetes::resource& kind, const kubernetes::resource& selected,
                   kubernetes::controller_options& options);

/// Calls `reconcile`, and stores the status with the outcome. Throws what the call did.
kubernetes::result make_typed_call(kubernetes::request& asked, const kubernetes::object_events& events,
                                   const std::string& flaw, const std::function<kubernetes::result()>& reconcile,
                                   const std::function<void()>& merge_status);

}  // namespace tenure::detail::kube

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/typed/typed_call.ipp>
#endif
