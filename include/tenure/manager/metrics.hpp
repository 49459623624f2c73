#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <tenure/manager/detail/prometheus.hpp>
#include <tenure/manager/health.hpp>

namespace tenure {
namespace detail {

/// A lock's name as `namespace/name`, if it has that form.
struct lease_name {
  explicit lease_name(std::string_view whole) : name{whole} {
    const auto slash = whole.find('/');
    if (slash == 0 || slash == std::string_view::npos || slash != whole.rfind('/')) return;
    namespace_name = whole.substr(0, slash);
    name = whole.substr(slash + 1);
  }

  std::string namespace_name;
  std::string name;
};

/// Not `namespace`, which Prometheus gives to the scraped pod.
inline std::string lease_labels(const election_status& election) {
  const lease_name lease{election.lease};
  const auto name = "name=" + label_value(lease.name);
  return lease.namespace_name.empty() ? name : name + ",lease_namespace=" + label_value(lease.namespace_name);
}

}  // namespace detail

/// The elections' metrics in Prometheus's text format, version 0.0.4.
[[nodiscard]] inline std::string metrics_text(const health& state) {
  std::string text;
  const auto family = [&](const std::string& suffix, const char* type, const char* help, const auto& value_of) {
    const auto name = "leader_election_" + suffix;
    text += detail::family_header(name, type, help);
    for (const auto& one : state.leases) {
      text += detail::sample_line(name, detail::lease_labels(one.election), value_of(one.election));
    }
  };
  using status = const election_status&;
  family("master_status", "gauge", "1 while this replica holds the lease, else 0.",
         [](status s) { return std::string{s.token || s.role == role::leader ? "1" : "0"}; });
  family("transitions_total", "counter", "Changes of leader, as the lease counts them.",
         [](status s) { return std::to_string(std::max(s.transitions, 0)); });
  family("terms_total", "counter", "Terms that this replica began.", [](status s) { return std::to_string(s.terms); });
  family("renewal_failures_total", "counter", "Attempts to renew that failed.",
         [](status s) { return std::to_string(s.renewal_failures); });
  family("request_failures_total", "counter", "Reads and writes of the lease that failed.",
         [](status s) { return std::to_string(s.request_failures); });
  family("term_remaining_seconds", "gauge", "Time until the term is lost, unless it is renewed.",
         [](status s) { return detail::seconds_text(s.time_left); });
  if (std::ranges::any_of(state.leases, [](const auto& one) { return one.election.deputy.has_value(); })) {
    family("has_deputy", "gauge", "1 while the leader has a deputy, which would take over from a dead node early.",
           [](status s) { return std::string{s.deputy.value_or("").empty() ? "0" : "1"}; });
  }

  const std::string latency = "leader_election_renewal_duration_seconds";
  text += detail::family_header(latency, "histogram", "How long the store took to acknowledge a renewal.");
  for (const auto& one : state.leases) {
    const auto& [counts, sum] = one.election.renewal_latency;
    text += detail::histogram_lines(latency, detail::lease_labels(one.election), latency_histogram::bounds, counts,
                                    detail::seconds_text(sum));
  }
  return text;
}

}  // namespace tenure
