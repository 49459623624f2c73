#pragma once

#include <tenure/detail/http/json.hpp>
#include <tenure/kubernetes/detail/api/limits.hpp>

// The Kubernetes code reads JSON with the helpers that it shares with the etcd lock.

namespace tenure::detail::kube {

using detail::json;
using detail::json_builder;
using detail::json_reader;
using detail::max_depth;
using detail::max_values;
using detail::member;
using detail::parse_object;
using detail::past_limit;
using detail::text_member;
using detail::to_text;

}  // namespace tenure::detail::kube
