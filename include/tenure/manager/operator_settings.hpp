#pragma once

#include <optional>
#include <string>

#include <boost/hana/tuple.hpp>

#include <tenure/election/timings.hpp>
#include <tenure/manager/options.hpp>

namespace tenure {

/// What whoever deploys an operator may set. `tenure/manager/settings.hpp` reads it.
struct operator_settings {
  bool leader_elect = true;
  std::string resource_name{};
  std::string resource_namespace{};
  std::string identity{};
  std::string preset{};
  std::optional<duration> lease_duration{};
  std::optional<duration> renew_deadline{};
  std::optional<duration> retry_period{};
  bool rejoin = false;
  duration grace_period = manager_options{}.grace_period;
  duration shutdown_delay{};
  duration ready_timeout = manager_options{}.ready_timeout;
  std::string health_probe_bind_address = ":8081";
  std::string metrics_bind_address = ":8080";
  std::string kubeconfig{};
  std::string context{};
  bool help = false;  ///< `--help` or `-h` was given: print `settings_help` and exit.

  friend bool operator==(const operator_settings&, const operator_settings&) = default;
};

/// The manager's part of the settings. Throws `settings_error` for bad timings.
[[nodiscard]] inline manager_options manager_options_from(const operator_settings& given) {
  return {.lease = given.resource_name,
          .namespace_name = given.resource_namespace,
          .leader_election = given.leader_elect,
          .identity = given.identity,
          .timings = resolve({given.preset, given.lease_duration, given.renew_deadline, given.retry_period}),
          .grace_period = given.grace_period,
          .shutdown_delay = given.shutdown_delay,
          .ready_timeout = given.ready_timeout,
          .rejoin = given.rejoin};
}

namespace detail {

template <class Value>
struct setting {
  const char* name;  ///< The flag and the JSON key. The environment variable is made from it.
  Value operator_settings::* member;
  const char* help;
  bool may_be_none = false;  ///< `none` means `unbounded`.
};

template <class Value, class... Rest>
setting(const char*, Value operator_settings::*, Rest...) -> setting<Value>;

/// The one description, from which flags, environment, JSON and help all follow.
inline constexpr auto all_settings = [] {
  using s = operator_settings;
  return boost::hana::make_tuple(
      setting{"leader-elect", &s::leader_elect, "Hold elections; false runs all leader work without a Lease"},
      setting{"leader-elect-resource-name", &s::resource_name, "The manager's Lease"},
      setting{"leader-elect-resource-namespace", &s::resource_namespace, "Of the Leases; else the pod's or context's"},
      setting{"leader-elect-identity", &s::identity, "This replica's name in a Lease; else <hostname>_<uuid>"},
      setting{"leader-elect-preset", &s::preset, "Timings: standard (15s, 10s, 2s), tolerant or single-node"},
      setting{"leader-elect-lease-duration", &s::lease_duration, "How long standbys wait; the next two scale with it"},
      setting{"leader-elect-renew-deadline", &s::renew_deadline, "How long a term lasts without a renewal"},
      setting{"leader-elect-retry-period", &s::retry_period, "The time between renewals"},
      setting{"leader-elect-rejoin", &s::rejoin, "After a loss, campaign again instead of exiting"},
      setting{"grace-period", &s::grace_period, "How long the whole stop may take, or none", true},
      setting{"shutdown-delay", &s::shutdown_delay, "How long servers go on after readiness has begun to fail"},
      setting{"ready-timeout", &s::ready_timeout, "How long each stage may take to become ready, or none", true},
      setting{"health-probe-bind-address", &s::health_probe_bind_address, "For /healthz, /readyz and /leader, or 0"},
      setting{"metrics-bind-address", &s::metrics_bind_address, "For /metrics, or 0"},
      setting{"kubeconfig", &s::kubeconfig, "Else $KUBECONFIG, the pod's account, then ~/.kube/config"},
      setting{"context", &s::context, "The kubeconfig's context"});
}();

}  // namespace detail
}  // namespace tenure
