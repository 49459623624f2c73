#pragma once

#include <string>

#include <tenure/detail/config.hpp>
#include <tenure/manager/detail/group.hpp>
#include <tenure/manager/runnable_group.hpp>

namespace tenure {

TENURE_INLINE void runnable_group::request_stop() const {
  if (const auto kept = state_) kept->stop_alone();
}

TENURE_INLINE void runnable_group::stop_and_wait() const {
  if (const auto kept = state_) {
    kept->stop_alone();
    kept->wait();
  }
}

TENURE_INLINE void runnable_group::step_down() const {
  if (const auto kept = state_) kept->step_down();
}

TENURE_INLINE bool runnable_group::hand_over(const handover_options& how) const {
  const auto kept = state_;
  return kept && kept->hand_over(how);
}

TENURE_INLINE void runnable_group::set_note(const std::string& text) const {
  if (const auto kept = state_) kept->set_note(text);
}

}  // namespace tenure
