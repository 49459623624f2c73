#pragma once

#include <memory>
#include <string>
#include <utility>

#include <tenure/elector/options.hpp>

namespace tenure {
namespace detail {
class group;
}  // namespace detail

/// The runnables of one stage, or the leader work of one Lease. `manager::add` gives it.
/// A cheap, thread-safe handle that stays safe to use after its manager. An empty one does nothing.
class runnable_group {
 public:
  runnable_group() = default;

  /// The manager makes these.
  explicit runnable_group(std::shared_ptr<detail::group> state) noexcept : state_{std::move(state)} {}

  /// False if it is empty.
  explicit operator bool() const noexcept { return state_ != nullptr; }

  /// Stops this group for good, within the grace period, and concludes its Lease. The rest of the manager goes on.
  /// What had not started never will. It waits for no runnable.
  void request_stop() const;

  /// `request_stop`, and every caller returns only when the group has ended. From one of the group's own runnables
  /// it requests the stop, and throws `std::logic_error`.
  void stop_and_wait() const;

  /// As `elector::step_down`, if the group has an election. Its runnables are called again in its next term.
  void step_down() const;

  /// As `elector::hand_over`. False too if the group has no election.
  bool hand_over(const handover_options& how = {}) const;

  /// As `elector::set_note`, for this group's Lease alone, until `manager::set_note` replaces it.
  void set_note(const std::string& text) const;

  friend bool operator==(const runnable_group&, const runnable_group&) = default;

 private:
  std::shared_ptr<detail::group> state_;
};

}  // namespace tenure

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/manager/detail/runnable_group.ipp>
#endif
