#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/manager.hpp>
#include <tenure/manager/detail/supervisor.hpp>

namespace tenure::detail {

/// Checks the options, and fills in the identity.
TENURE_INLINE void settle_options(manager_options& options, bool waits) {
  if (options.identity.empty()) options.identity = default_identity();
  validate_identity(options.identity);
  validate(options.timings);
  validate_grace_period(options.grace_period);
  validate_skew(options.wall_clock_skew);
  validate_note(options.note);
  validate_heartbeat(options.heartbeat);
  if (options.shutdown_delay < duration::zero() || options.shutdown_delay >= options.grace_period) {
    throw settings_error{"the shutdown delay (" + format_duration(options.shutdown_delay) +
                         ") must be at least 0s and shorter than the grace period (" +
                         format_duration(options.grace_period) + ")"};
  }
  if (options.ready_timeout <= duration::zero()) {
    throw settings_error{"the ready timeout (" + format_duration(options.ready_timeout) + ") must be longer than 0s"};
  }
  if (options.before_work && !options.leader_election) {
    throw settings_error{"before_work, such as a fence, needs leader election; leave it out, or turn that on"};
  }
  if (!waits && (options.rejoin || options.steering)) {
    throw settings_error{"rejoin and steering need a shutdown policy that waits, or two terms' work could overlap"};
  }
}

TENURE_INLINE any_manager::any_manager(manager_setup setup) {
  settle_options(setup.options, setup.waits);
  supervisor_ = std::make_shared<supervisor>(setup);
}

TENURE_INLINE any_manager::~any_manager() {
  if (home_.is_current()) {
    supervisor_->dismiss();
  } else {
    leave_to_parent(std::move(supervisor_));
  }
}

TENURE_INLINE manager_outcome any_manager::run(const std::stop_token& stop) const {
  const auto running = kept();
  running->start(stop);
  return running->join();
}

TENURE_INLINE void any_manager::request_stop() const {
  if (home_.is_current()) kept()->request_stop();
}

TENURE_INLINE std::shared_ptr<group> any_manager::add(runnable what) const { return kept()->groups().add(what); }
TENURE_INLINE void any_manager::start(const std::stop_token& stop) const { kept()->start(stop); }
TENURE_INLINE manager_outcome any_manager::join() const { return kept()->join(); }
TENURE_INLINE void any_manager::set_note(std::string text) const { supervisor_->groups().set_note(std::move(text)); }
TENURE_INLINE health any_manager::health() const { return supervisor_->health(); }
TENURE_INLINE const manager_options& any_manager::options() const noexcept { return supervisor_->options(); }

}  // namespace tenure::detail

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
