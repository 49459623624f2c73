#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/controller_harness.hpp>
#include <tenure/kubernetes/detail/fake/harness_state.hpp>

namespace tenure::testing {

TENURE_INLINE controller_harness::controller_harness(const kubernetes::client& api,
                                                     const std::vector<kubernetes::controller>& controllers) {
  std::vector<std::shared_ptr<detail::kube::controller_core>> cores;
  cores.reserve(controllers.size());
  for (const auto& each : controllers) cores.push_back(detail::kube::controller_access::core_of(each));
  state_ =
      std::make_unique<detail::kube::harness_state>(detail::kube::client_access::backend_of(api), std::move(cores));
}

TENURE_INLINE controller_harness::~controller_harness() = default;

TENURE_INLINE std::size_t controller_harness::settle() { return state_->settle(); }

TENURE_INLINE std::size_t controller_harness::advance(duration span) { return state_->advance(span); }

TENURE_INLINE void controller_harness::end_term() { state_->end_term(); }

TENURE_INLINE std::vector<std::string> controller_harness::take_errors() { return state_->take_errors(); }

}  // namespace tenure::testing
