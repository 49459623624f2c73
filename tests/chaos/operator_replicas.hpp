#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "convergence.hpp"
#include "support/fixture/control_plane.hpp"
#include "support/fixture/proxy.hpp"

namespace chaos {

/// Applies the example operator's manifests in a new namespace, and gives its name.
inline std::string install_operator(const support::control_plane& cluster) {
  auto home = cluster.new_namespace();
  cluster.deploy(TENURE_OPERATOR, home);
  return home;
}

/// The example operator's processes, each behind a proxy of its own. Like a kubelet, it restarts whichever exits.
class operator_replicas {
 public:
  operator_replicas(const support::control_plane& cluster, const std::string& home, std::function<moment()> now)
      : cluster_{cluster}, lease_path_{support::lease_path(home, "website-operator")}, now_{std::move(now)} {
    const auto token = cluster.mint_token(home, "website-operator");
    for (const lane who : operator_lanes) {
      auto& added = members_.emplace(who, member{support::proxy{cluster.port()}}).first->second;
      added.command = {TENURE_OPERATOR,
                       "--kubeconfig=" + cluster.kubeconfig({token, added.proxy.port(), home}),
                       "--leader-elect-identity=" + identity_of(who),
                       "--leader-elect-lease-duration=" + text_of(operator_timings.lease_duration),
                       "--leader-elect-renew-deadline=" + text_of(operator_timings.renew_deadline),
                       "--leader-elect-retry-period=" + text_of(operator_timings.retry_period),
                       "--health-probe-bind-address=0",
                       "--metrics-bind-address=0"};
      // One exits after a loss, and the others keep their caches for another term.
      if (who != operator_lanes.back()) added.command.emplace_back("--leader-elect-rejoin");
      start(added);
    }
  }

  [[nodiscard]] support::proxy& proxy(lane who) { return members_.at(who).proxy; }
  [[nodiscard]] const support::process& process(lane who) const { return *members_.at(who).process; }

  /// Ends the present process of `who`. It is `ending` until `supervise` has replaced it.
  void signal(lane who, int number) {
    members_.at(who).signal_sent = number;
    process(who).signal(number);
  }
  [[nodiscard]] bool ending(lane who) const { return members_.at(who).signal_sent != 0; }

  void supervise() {
    for (auto& [who, one] : members_) {
      const auto code = one.process->wait(moment::zero());
      if (!code) continue;
      exits_.push_back({who, now_(), *code, std::exchange(one.signal_sent, 0)});
      one.earlier_log += one.process->err();
      start(one);
    }
  }

  /// Whom the Lease names, if it can be read.
  [[nodiscard]] std::optional<lane> holder() const {
    const auto reply = cluster_.request("GET", lease_path_);
    if (!reply.ok()) return std::nullopt;
    const auto named = reply.json()["spec"].value("holderIdentity", "");
    for (const lane who : operator_lanes) {
      if (named == identity_of(who)) return who;
    }
    return std::nullopt;
  }

  [[nodiscard]] const std::vector<process_exit>& exits() const { return exits_; }

  /// Writes what each replica logged into `folder`, which must exist.
  void save_logs(const std::filesystem::path& folder) const {
    for (const auto& [who, one] : members_) {
      std::ofstream{folder / (identity_of(who) + ".log")} << one.earlier_log << one.process->err();
    }
  }

 private:
  struct member {
    support::proxy proxy;
    std::vector<std::string> command{};
    std::optional<support::process> process{};
    int signal_sent = 0;
    std::string earlier_log{};
  };

  static std::string identity_of(lane who) { return "operator-" + std::to_string(who - operator_lanes.front() + 1); }

  void start(member& one) {
    one.earlier_log += "Started at " + text_of(now_()) + '\n';
    one.process.emplace(one.command);
  }

  const support::control_plane& cluster_;
  std::string lease_path_;
  std::function<moment()> now_;
  std::map<lane, member> members_;
  std::vector<process_exit> exits_;
};

}  // namespace chaos
