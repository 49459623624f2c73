#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/manager/detail/any_manager.hpp>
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

TENURE_INLINE runnable_group any_manager::add(runnable what) const {
  const auto kept = supervisor_;
  return runnable_group{kept->add(std::move(what))};
}

TENURE_INLINE manager_outcome any_manager::run(const std::stop_token& stop) const {
  const auto kept = supervisor_;
  kept->start(stop);
  return kept->join();
}

TENURE_INLINE void any_manager::start(const std::stop_token& stop) const {
  const auto kept = supervisor_;
  kept->start(stop);
}

TENURE_INLINE void any_manager::request_stop() const {
  if (!home_.is_current()) return;
  const auto kept = supervisor_;
  kept->request_stop();
}

TENURE_INLINE manager_outcome any_manager::join() const {
  const auto kept = supervisor_;
  return kept->join();
}

TENURE_INLINE void any_manager::set_note(std::string text) const { supervisor_->set_note(std::move(text)); }
TENURE_INLINE health any_manager::health() const { return supervisor_->health(); }
TENURE_INLINE const manager_options& any_manager::options() const noexcept { return supervisor_->options(); }

}  // namespace tenure::detail
