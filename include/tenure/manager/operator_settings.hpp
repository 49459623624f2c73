#pragma once

#include <optional>
#include <string>

#include <tenure/election/timings.hpp>
#include <tenure/log.hpp>
#include <tenure/manager/options.hpp>
#include <tenure/resume.hpp>

namespace tenure {

/// What whoever deploys an operator may set. `tenure/manager/settings.hpp` reads it.
struct operator_settings {
  bool leader_elect = true;                  ///< False runs all leader work without any Lease.
  std::string resource_name{};               ///< The manager's Lease.
  std::string resource_namespace{};          ///< Of Leases that name none. Empty means the cluster's default.
  std::string identity{};                    ///< Empty means `default_identity()`.
  std::string preset{};                      ///< As in `timings_choice`.
  std::optional<duration> lease_duration{};  ///< As in `timings_choice`.
  std::optional<duration> renew_deadline{};  ///< As in `timings_choice`.
  std::optional<duration> retry_period{};    ///< As in `timings_choice`.
  bool rejoin = false;                       ///< As in `manager_options`.
  duration grace_period = manager_options{}.grace_period;    ///< As in `manager_options`.
  duration shutdown_delay{};                                 ///< As in `manager_options`.
  duration ready_timeout = manager_options{}.ready_timeout;  ///< As in `manager_options`.
  std::string health_probe_bind_address = ":8081";           ///< For a `probe_server`. `0` means none.
  std::string metrics_bind_address = ":8080";                ///< The same for `/metrics`.
  std::string kubeconfig{};                                  ///< For `kubernetes::connect`.
  std::string context{};                                     ///< For `kubernetes::connect`.
  bool help = false;          ///< `--help` or `-h` was given: print `settings_help` and exit.
  std::string resume_file{};  ///< Empty for none.
  bool trust_volume = false;  ///< As in `resume_options`.
  bool witness = false;       ///< Run `kubernetes::witness_from`, or a `tenure::witness` of your own, and no manager.
  duration witness_delay{};   ///< The witness's delay. A leader that has one resumes no term.
  std::optional<tenure::log_format> log_format{};  ///< `read_settings` passes it to `set_log_format`, if it is set.
  std::string heartbeat_address{};                 ///< As in `heartbeat_options`.
  duration heartbeat_timeout = heartbeat_options{}.timeout;  ///< As in `heartbeat_options`.

  friend bool operator==(const operator_settings&, const operator_settings&) = default;
};

/// The manager's part of the settings, with the resume file opened. Throws `settings_error` for bad timings, for a
/// resume file that cannot be used, and if the settings ask for a witness, which must not become one more replica.
[[nodiscard]] inline manager_options manager_options_from(const operator_settings& given) {
  if (given.witness) throw settings_error{"--leader-elect-witness was given, but this program has no witness mode"};
  if (given.heartbeat_address.empty() && given.heartbeat_timeout != heartbeat_options{}.timeout)
    throw settings_error{"--leader-elect-heartbeat-timeout needs --leader-elect-heartbeat-address"};
  if (given.resume_file.empty() && (given.trust_volume || given.witness_delay > duration::zero())) {
    throw settings_error{std::string{"--leader-elect-"} + (given.trust_volume ? "trust-volume" : "witness-delay") +
                         " needs --leader-elect-resume-file"};
  }
  if (!given.heartbeat_address.empty() && given.witness_delay > duration::zero())
    throw settings_error{"heartbeats rule out a witness's delay, since a deputy would not wait for it"};
  const resume_options resuming{.trust_volume = given.trust_volume,
                                .leave_to_witness = given.witness_delay > duration::zero()};
  const bool notes_terms = given.leader_elect && !given.resume_file.empty();
  return {.lease = given.resource_name,
          .namespace_name = given.resource_namespace,
          .leader_election = given.leader_elect,
          .identity = given.identity,
          .timings = resolve({given.preset, given.lease_duration, given.renew_deadline, given.retry_period}),
          .grace_period = given.grace_period,
          .shutdown_delay = given.shutdown_delay,
          .ready_timeout = given.ready_timeout,
          .rejoin = given.rejoin,
          .resume = notes_terms ? open_resume_file(given.resume_file, resuming) : nullptr,
          .heartbeat = {given.heartbeat_address, given.heartbeat_timeout}};
}

}  // namespace tenure
