#pragma once

#include <functional>
#include <memory>
#include <utility>

#include <tenure/testing/manual_clock.hpp>

namespace rig {

/// Runs `meanwhile` inside the next reading, as if the reader had been descheduled just before it.
struct preempted_clock : tenure::testing::manual_clock {
  std::shared_ptr<std::function<void()>> meanwhile = std::make_shared<std::function<void()>>();

  [[nodiscard]] tenure::instant now() const noexcept {
    if (const auto happen = std::exchange(*meanwhile, nullptr)) happen();
    return manual_clock::now();
  }
};

}  // namespace rig

template <>
struct tenure::detail::overrun_recorder<rig::preempted_clock> : overrun_recorder<testing::manual_clock> {};
