#pragma once

#include <memory>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/async/thread_pool.hpp>
#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/detail/fence/fence_gate.hpp>
#include <tenure/kubernetes/detail/fence/fenced_term.hpp>
#include <tenure/kubernetes/fence.hpp>
#include <tenure/text.hpp>

namespace tenure::kubernetes {

TENURE_INLINE fence::fence(const cluster& of, const fence_options& options) {
  if (options.limit <= duration::zero()) throw settings_error{"the fence's limit must be longer than 0s"};
  if (options.settling_time < duration::zero()) throw settings_error{"the fence's settling time must not be negative"};
  gate_ = std::make_shared<detail::kube::fence_gate>(client{of}, options.limit, options.settling_time);
  std::make_shared<detail::thread_pool>()->post([gate = gate_] { gate->warm_up(); });
}

TENURE_INLINE void fence::operator()(const term& begun) const {
  const auto refuse = [&](const std::string& why) {
    return fence_error{"the term of " + in_quotes(begun.lease()) + " cannot pass the fence: " + why};
  };
  if (begun.token() == fencing_token{}) throw refuse("it has no Lease; turn leader election on, or the fence off");
  const std::shared_ptr<detail::kube::term_fence> fenced = std::make_shared<detail::kube::fenced_term>(gate_, begun);
  // First, so that no write of this term goes unchecked, however the rest turns out.
  detail::access::state(begun)->writes().set_fence(gate_->server(), fenced);
  const auto fault = fenced->pass(begun, begun.finish_token(), detail::deadline_in(unbounded));
  if (fault && begun.valid() && !begun.finishing()) throw refuse(fault->message);
}

}  // namespace tenure::kubernetes
