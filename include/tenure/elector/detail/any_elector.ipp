#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/elector/detail/any_elector.hpp>
#include <tenure/elector/detail/election_parts.hpp>
#include <tenure/elector/detail/term_run.hpp>

namespace tenure::detail {

TENURE_INLINE outcome await_end(election_parts& parts) {
  auto result = parts.progress.await_outcome(callback_scope::inside(&parts) || parts.reports->runs_here());
  parts.reports->flush();
  return result;
}

TENURE_INLINE any_elector::any_elector(std::shared_ptr<election> made) noexcept : election_{std::move(made)} {}

TENURE_INLINE any_elector::~any_elector() {
  if (home_.is_current()) {
    dismiss();
  } else {
    leave_to_parent(std::move(election_));
  }
}

TENURE_INLINE outcome any_elector::run(std::stop_token stop, work_function work) const {
  const auto kept = election_;
  auto& parts = *kept->parts();
  if (!kept->start(std::move(stop), std::move(work), parts.settings.waits_for_work)) parts.progress.serve_work();
  return await_end(parts);
}

TENURE_INLINE void any_elector::start(std::stop_token stop, work_function work) const {
  const auto kept = election_;
  const auto error = kept->start(std::move(stop), std::move(work), false);
  if (!error) return;
  kept->parts()->reports->flush();
  std::rethrow_exception(error);
}

TENURE_INLINE void any_elector::request_stop() const {
  if (home_.is_current()) kept_parts()->commands.send(command_box::stop);
}

TENURE_INLINE void any_elector::step_down() const {
  const auto kept = kept_parts();
  if (home_.is_current() && kept->board.current_term()) kept->commands.send(command_box::step_down);
}

TENURE_INLINE void any_elector::set_deference(duration wait) const {
  if (home_.is_current()) kept_parts()->commands.set_deference(wait);
}

TENURE_INLINE void any_elector::set_note(std::string text) const {
  validate_note(text);
  kept_parts()->commands.set_note(std::move(text));
}

TENURE_INLINE bool any_elector::hand_over(const handover_options& how) const {
  const auto kept = kept_parts();
  validate_handover(how);
  if (!settings().allows_handover || !settings().waits_for_work || !settings().releases) {
    throw settings_error{"a handover needs allow_handover, and policies that wait for the work and then release"};
  }
  if (how.to == settings().identity) throw settings_error{"a leader cannot hand over to its own identity"};
  const auto current = kept->board.current_term();
  if (!current || !current->valid() || current->finishing()) return false;
  kept->commands.ask_for_handover({current->token(), how.to, how.wait.value_or(settings().timings.lease_duration)});
  return true;
}

TENURE_INLINE std::optional<term> any_elector::current_term() const {
  const auto current = election_->parts()->board.current_term();
  return current && current->valid() && !current->preparing() ? std::optional{term{current}} : std::nullopt;
}

TENURE_INLINE election_status any_elector::status() const {
  const auto& parts = election_->parts();
  auto status = parts->board.read(parts->threads->now());
  status.stopping = parts->commands.stop_sent();
  return status;
}

TENURE_INLINE outcome any_elector::join() const { return await_end(*kept_parts()); }
TENURE_INLINE const machine_settings& any_elector::settings() const noexcept { return election_->parts()->settings; }
TENURE_INLINE bool any_elector::told_to_end() const { return election_->parts()->commands.told_to_end(); }
TENURE_INLINE bool any_elector::left_held() const { return election_->parts()->board.left_held(); }

TENURE_INLINE void any_elector::stand_back(std::string_view why) const {
  retry_for_memory([&] { election_->parts()->stand_back(why); });
}

TENURE_INLINE void any_elector::dismiss() const {
  auto& parts = *election_->parts();
  parts.commands.send(command_box::stop);
  const bool from_term = callback_scope::inside(&parts);
  if (!from_term) parts.progress.await_last_term();

  // The work may still run: it is the caller, or the shutdown policy does not wait. Its start gets its stop now, since
  // what the callback uses may be gone afterwards. A policy is not work, and can let the term take its course.
  if (const auto last = parts.progress.latest_term()) {
    const bool from_policy = last->policy_runs_here();
    if (!from_policy) last->stop_work_early();
    if (from_policy || !from_term) last->await_stop();
  }
  parts.work.revoke();
  parts.before_work.revoke();
  parts.on_started_leading.revoke();
  parts.on_stopped_leading.revoke();
  parts.on_overrun.revoke();
  if (!from_term) {  // Otherwise the policies have yet to conclude the term.
    parts.wind_down.revoke();
    parts.conclude.revoke();
  }
  parts.reports->dismiss();
}

}  // namespace tenure::detail
