#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <boost/hana/for_each.hpp>
#include <boost/hana/tuple.hpp>

#include <tenure/manager/operator_settings.hpp>
#include <tenure/text.hpp>

// Settings to and from text. `source` names where the text came from, for the error.
namespace tenure::detail {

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
      setting{"context", &s::context, "The kubeconfig's context"},
      setting{"leader-elect-resume-file", &s::resume_file, "Where terms are noted, for a restart or a witness"},
      setting{"leader-elect-trust-volume", &s::trust_volume, "Vouch for the resume file's volume, though it is shared"},
      setting{"leader-elect-witness", &s::witness, "Do no work: release the terms of the file's leader when it dies"},
      setting{"leader-elect-witness-delay", &s::witness_delay,
              "From a death to the release; a leader then resumes none"},
      setting{"leader-elect-log-format", &s::log_format, "Of all that Tenure logs to stderr: text or json"},
      setting{"leader-elect-heartbeat-address", &s::heartbeat_address, "This replica's IP:PORT; turns heartbeats on"},
      setting{"leader-elect-heartbeat-timeout", &s::heartbeat_timeout, "How long a deputy waits for a silent leader"});
}();

inline void assign(const setting<std::string>& what, operator_settings& into, std::string_view text,
                   const std::string& source) {
  // A NUL would cut a path or an address short.
  if (text.find('\0') != std::string_view::npos) throw settings_error{source + ": " + in_quotes(text) + " has a NUL"};
  into.*what.member = text;
}

/// The spellings are Go's.
inline void assign(const setting<bool>& what, operator_settings& into, std::string_view text,
                   const std::string& source) {
  constexpr std::array<std::string_view, 6> yes{"true", "True", "TRUE", "t", "T", "1"};
  constexpr std::array<std::string_view, 6> no{"false", "False", "FALSE", "f", "F", "0"};
  const bool truth = std::ranges::count(yes, text) != 0;
  if (!truth && std::ranges::count(no, text) == 0) {
    throw settings_error{source + ": " + in_quotes(text) + " is neither true nor false"};
  }
  into.*what.member = truth;
}

inline void assign(const setting<std::optional<log_format>>& what, operator_settings& into, std::string_view text,
                   const std::string& source) {
  if (text != "text" && text != "json")
    throw settings_error{source + ": " + in_quotes(text) + " is neither text nor json"};
  into.*what.member = text == "json" ? log_format::json : log_format::text;
}

template <class Duration>
void assign(const setting<Duration>& what, operator_settings& into, std::string_view text, const std::string& source) {
  const auto span = what.may_be_none && text == "none" ? unbounded : parse_duration(text);
  if (!span || *span < duration::zero()) {
    throw settings_error{source + ": " + in_quotes(text) + " is not a duration such as 500ms, 15s or 1m30s" +
                         (what.may_be_none ? ", nor none" : "")};
  }
  into.*what.member = *span;
}

inline std::string value_text(const std::string& value) { return value; }
inline std::string value_text(bool value) { return value ? "true" : "false"; }
inline std::string value_text(std::optional<log_format> value) { return value == log_format::json ? "json" : "text"; }
inline std::string value_text(std::optional<duration> value) {
  return !value ? "" : *value == unbounded ? "none" : format_duration(*value);
}

template <class Value>
constexpr bool is_switch(const setting<Value>& /*what*/) {
  return std::is_same_v<Value, bool>;
}

inline std::string variable_for(std::string_view name) {
  std::string variable = "TENURE_";
  for (const char c : name) variable += c == '-' ? '_' : static_cast<char>(c - 'a' + 'A');
  return variable;
}

/// Calls `visit` with the setting whose name, through `spelling`, is `wanted`. False if there is none.
template <class Visitor, class Spelling = std::identity>
bool with_setting(std::string_view wanted, const Visitor& visit, Spelling spelling = {}) {
  bool found = false;
  boost::hana::for_each(all_settings, [&](const auto& what) {
    if (spelling(what.name) != wanted) return;
    found = true;
    visit(what);
  });
  return found;
}

/// How many characters must be inserted, removed or changed to turn `from` into `to`.
inline std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> costs(to.size() + 1);  // From the part of `from` so far, to each beginning of `to`.
  std::iota(costs.begin(), costs.end(), std::size_t{0});
  for (const char next : from) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t i = 1; i < costs.size(); ++i) {
      const std::size_t by_change = diagonal + (next == to[i - 1] ? 0 : 1);
      diagonal = costs[i];
      costs[i] = std::min({by_change, costs[i] + 1, costs[i - 1] + 1});
    }
  }
  return costs.back();
}

inline std::string nearest_setting(std::string_view name) {
  std::pair nearest{std::numeric_limits<std::size_t>::max(), std::string_view{}};
  boost::hana::for_each(all_settings, [&](const auto& what) {
    nearest = std::min(nearest, {edit_distance(name, what.name), what.name});
  });
  return std::string{nearest.second};
}

}  // namespace tenure::detail
