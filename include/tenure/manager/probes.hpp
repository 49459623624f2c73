#pragma once

// The answers of the probe endpoints as plain values, for any HTTP server. Needs nlohmann_json.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include <tenure/detail/text/split.hpp>
#include <tenure/manager/health.hpp>
#include <tenure/manager/metrics.hpp>
#include <tenure/text.hpp>

namespace tenure {

/// An HTTP response, for a server to send.
struct probe_reply {
  int status = 200;                                        ///< HTTP's.
  std::string body{};                                      ///< To be sent as it is.
  std::string content_type = "text/plain; charset=utf-8";  ///< The value of the `Content-Type` header.
};

/// Which endpoints to answer.
struct probe_endpoints {
  bool probes = true;   ///< `/healthz`, `/readyz` and `/leader`.
  bool metrics = true;  ///< `/metrics`.
  /// Whole lines of Prometheus text, to follow the elections' metrics. It should not block.
  std::function<std::string()> more_metrics{};
};

namespace detail {

inline std::string percent_decoded(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = 0;
    const bool escape = text[i] == '%' && i + 2 < text.size() && parse_number(text.substr(i + 1, 2), byte, 16);
    plain += escape ? static_cast<char>(byte) : text[i];
    i += escape ? 2 : 0;
  }
  return plain;
}

struct probe_query {
  explicit probe_query(std::string_view query) {
    while (!query.empty()) {
      std::string field{take_field(query, '&')};
      std::ranges::replace(field, '+', ' ');
      std::string_view value = field;
      const auto key = take_field(value, '=');
      verbose = verbose || key == "verbose";
      const auto names = key == "exclude" ? percent_decoded(value) : std::string{};
      for (std::string_view rest = names; !rest.empty();) excluded.emplace(take_field(rest, ','));
    }
  }

  bool verbose = false;
  std::set<std::string> excluded;
};

inline probe_reply not_found() { return {404, "404 page not found\n"}; }

/// Word for word as controller-runtime, which says "healthz" on both endpoints.
inline probe_reply answer_checks(std::vector<health_check> checks, const std::string& only, const probe_query& query) {
  if (!only.empty()) {
    std::erase_if(checks, [&](const health_check& check) { return check.name != only; });
    if (checks.empty()) return not_found();
    const auto failed = std::ranges::find(checks, false, &health_check::ok);
    if (failed == checks.end()) return {200, "ok"};
    return {500, "internal server error: " + printable(failed->reason) + '\n'};
  }
  std::ranges::sort(checks, {}, &health_check::name);
  std::string lines;
  auto unmatched = query.excluded;
  bool ok = true;
  for (const auto& check : checks) {
    unmatched.erase(check.name);
    const bool excluded = query.excluded.contains(check.name);
    ok = ok && (excluded || check.ok);
    lines += (excluded || check.ok ? "[+]" : "[-]") + printable(check.name);
    lines += excluded ? " excluded: ok\n" : check.ok ? " ok\n" : " failed: reason withheld\n";
  }
  if (ok && !query.verbose) return {200, "ok"};
  std::string names;
  for (const auto& name : unmatched) names += (names.empty() ? "" : ",") + in_quotes(name);
  if (!names.empty()) lines += "warn: some health checks cannot be excluded: no matches for " + names + '\n';
  return ok ? probe_reply{200, lines + "healthz check passed\n"} : probe_reply{500, lines + "healthz check failed\n"};
}

inline probe_reply answer_leader(health state, const std::string& only) {
  if (!only.empty()) {
    std::erase_if(state.leases, [&](const leadership& one) {
      return one.election.lease != only && lease_name{one.election.lease}.name != only;
    });
    if (state.leases.empty()) return not_found();
  }
  auto leases = nlohmann::json::array();
  for (const auto& [election, serving] : state.leases) {
    auto& entry = leases.emplace_back();
    entry["lease"] = election.lease;
    entry["identity"] = election.identity;
    entry["role"] = to_string(election.role);
    entry["serving"] = serving;
    entry["leader"] = election.leader;
    entry["note"] = election.note;
    entry["token"] = election.token ? nlohmann::json(election.token->to_string()) : nlohmann::json{};
    entry["seconds_left"] = std::chrono::duration<double>{election.time_left}.count();
  }
  const nlohmann::json body{{"leading", state.leading()}, {"leases", leases}};
  return {state.leading() ? 200 : 503, body.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n',
          "application/json"};
}

}  // namespace detail

/// The reply to a GET of `target`, a path with any query: `/healthz[/CHECK]` and `/readyz[/CHECK]`, both with
/// `?verbose` and `?exclude=CHECK`; `/leader[/LEASE]`; `/metrics`. Anything else gets 404.
[[nodiscard]] inline probe_reply answer_probe(const health& state, std::string_view target,
                                              const probe_endpoints& served = {}) {
  auto path = detail::take_field(target, '?');
  if (!detail::take_field(path, '/').empty()) return detail::not_found();
  const auto endpoint = detail::take_field(path, '/');
  if (path.ends_with('/')) path.remove_suffix(1);
  const auto only = detail::percent_decoded(path);

  if (served.probes && (endpoint == "healthz" || endpoint == "readyz")) {
    return detail::answer_checks(endpoint == "healthz" ? state.liveness : state.readiness, only,
                                 detail::probe_query{target});
  }
  if (served.probes && endpoint == "leader") return detail::answer_leader(state, only);
  if (!served.metrics || endpoint != "metrics" || !only.empty()) return detail::not_found();
  return {200, metrics_text(state) + (served.more_metrics ? served.more_metrics() : std::string{}),
          "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace tenure
