#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <sstream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <tenure/election/timestamp.hpp>
#include <tenure/policy/clock.hpp>

#include "support/fixture/control_plane.hpp"
#include "support/scratch.hpp"

namespace bench {

using nlohmann::json;
using tenure::wall_time;

inline wall_time wall_now() { return tenure::boot_clock::wall_now(); }
inline wall_time time_in(const json& text) { return tenure::parse_timestamp(text.get<std::string>()).value(); }
inline std::string program(const std::string& name) { return TENURE_BIN_DIR "/" + name; }

inline std::string unique_name(const std::string& prefix) {
  static std::atomic<int> made;
  return prefix + '-' + std::to_string(++made);
}

struct lease {
  std::string space;
  std::string name = unique_name("lease");
};

struct request_counts {
  std::size_t updates = 0;
  std::size_t watches = 0;
  std::size_t others = 0;

  [[nodiscard]] std::size_t all() const { return updates + watches + others; }
};

/// A control plane that logs each request for a Lease in one namespace, so that the server does the counting.
class testbed {
 public:
  static constexpr auto plain = "default";
  static constexpr auto audited = "audited";

  testbed() : cluster_{{"--audit-policy-file=" + folder_.write("policy.json", policy), "--audit-log-path=" + log_}} {
    static_cast<void>(cluster_.request("POST", "/api/v1/namespaces", R"({"metadata":{"name":"audited"}})").json());
  }

  [[nodiscard]] const support::control_plane& cluster() const { return cluster_; }
  [[nodiscard]] std::string kubeconfig(const std::string& space) const {
    return cluster_.kubeconfig({.namespace_name = space});
  }

  /// With no name, a list of the namespace's Leases.
  [[nodiscard]] json read(const lease& which) const {
    return cluster_.request("GET", support::lease_path(which.space, which.name)).json();
  }

  /// Those for an `audited` Lease that the server received in a span of time.
  [[nodiscard]] request_counts requests(const lease& which, wall_time from, wall_time to) const {
    request_counts counts;
    std::istringstream lines{support::read_file(log_)};
    for (std::string line; std::getline(lines, line) && !lines.eof();) {
      if (line.find(R"("name":")" + which.name + '"') == std::string::npos) continue;
      const auto request = json::parse(line);
      const auto received = time_in(request.at("requestReceivedTimestamp"));
      if (received < from || received >= to) continue;
      const auto& verb = request.at("verb");
      ++(verb == "update" ? counts.updates : verb == "watch" ? counts.watches : counts.others);
    }
    return counts;
  }

 private:
  static constexpr auto policy = R"({"apiVersion": "audit.k8s.io/v1", "kind": "Policy",
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "Metadata", "namespaces": ["audited"],
               "resources": [{"group": "coordination.k8s.io", "resources": ["leases"]}]}]})";

  support::scratch folder_;
  std::string log_ = folder_ / "audit.log";
  support::control_plane cluster_;
};

}  // namespace bench
