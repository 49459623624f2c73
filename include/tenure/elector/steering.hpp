#pragma once

#include <functional>
#include <memory>
#include <string>

#include <tenure/election/time.hpp>
#include <tenure/elector.hpp>
#include <tenure/elector/status.hpp>

namespace tenure {

/// What it takes to steer one election from outside. Its functions are the elector's own: thread-safe, and they never
/// block. They decide who tries; only the lease decides who leads.
struct election_handle {
  std::string lease{};                            ///< The lock's name.
  duration retry_period{};                        ///< The election's R.
  std::function<election_status()> status{};      ///< As `elector::status`.
  std::function<void()> step_down{};              ///< As `elector::step_down`.
  std::function<void(duration)> set_deference{};  ///< As `elector::set_deference`.
};

/// Starts to steer an election. Destroying the token that it returns ends that: afterwards the handle is never called.
/// A manager does both on its own thread, and its stop waits for them, so neither may block for long.
using steering = std::function<std::shared_ptr<void>(election_handle)>;

namespace detail {

inline election_handle make_handle(const any_elector& steered) {
  return {.lease = steered.status().lease,
          .retry_period = steered.retry_period(),
          .status = [&steered] { return steered.status(); },
          .step_down = [&steered] { steered.step_down(); },
          .set_deference = [&steered](duration wait) { steered.set_deference(wait); }};
}

}  // namespace detail

/// The handle refers to `steered`, so destroy the steering's token first. The shutdown policy must be one that waits.
template <class... Policies>
[[nodiscard]] election_handle handle_of(elector<Policies...>& steered) {
  auto handle = detail::make_handle(detail::access::state(steered));
  handle.step_down = [&steered] { steered.step_down(); };  // The elector's own checks the policy.
  return handle;
}

}  // namespace tenure
