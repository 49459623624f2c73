#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include <tenure/detail/os/home_process.hpp>
#include <tenure/elector/detail/election.hpp>
#include <tenure/elector/status.hpp>

namespace tenure::detail {

/// An `elector`, whatever its policies: what users' threads do to an election. `elector` documents the members that
/// it has too. Thread-safe.
class any_elector {
 public:
  explicit any_elector(std::shared_ptr<election> made) noexcept;
  any_elector(const any_elector&) = delete;
  any_elector& operator=(const any_elector&) = delete;
  ~any_elector();

  outcome run(std::stop_token stop, work_function work) const;
  void start(std::stop_token stop, work_function work) const;
  void request_stop() const;
  void step_down() const;
  void set_deference(duration wait) const;
  void set_note(std::string text) const;
  bool hand_over(const handover_options& how) const;
  outcome join() const;
  [[nodiscard]] std::optional<term> current_term() const;
  [[nodiscard]] election_status status() const;
  [[nodiscard]] const std::string& identity() const noexcept { return settings().identity; }
  [[nodiscard]] duration retry_period() const noexcept { return settings().timings.retry_period; }

  /// Ends a term whose work cannot be started, and leaves the lease to others for a while.
  void stand_back(std::string_view why) const;

  /// Whether the present term has been told to end, though *finish* may not have been signalled yet.
  [[nodiscard]] bool told_to_end() const;

  /// Whether, as far as is known, the record still shows a term of ours.
  [[nodiscard]] bool left_held() const;

  /// All that the destructor does. Afterwards no callback runs or exists, but for the caller's own.
  void dismiss() const;

  [[nodiscard]] election& driven() const noexcept { return *election_; }

 private:
  [[nodiscard]] const machine_settings& settings() const noexcept;

  /// A copy, since a callback that a call sets off may destroy the elector before the call returns.
  [[nodiscard]] std::shared_ptr<election_parts> kept_parts() const noexcept { return election_->parts(); }

  std::shared_ptr<election> election_;
  home_process home_;
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/elector/detail/any_elector.ipp>
#endif
