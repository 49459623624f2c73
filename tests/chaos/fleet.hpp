#pragma once

#include <csignal>

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "history.hpp"
#include "logs.hpp"
#include "support/fixture/control_plane.hpp"
#include "support/fixture/history.hpp"
#include "support/fixture/network.hpp"
#include "support/fixture/proxy.hpp"
#include "support/scratch.hpp"
#include "witnesses.hpp"

namespace chaos {

/// The candidates, each on a node and behind a proxy of its own. Like a kubelet, it restarts whichever exits.
class fleet {
 public:
  /// The contenders run as the account that has `writer_token`.
  fleet(const support::control_plane& cluster, const std::string& writer_token) {
    for (lane who = 0; who < candidates; ++who) {
      auto& added =
          members_.emplace_back(member{support::node{2 + static_cast<int>(who)}, support::proxy{cluster.port()}});
      const auto token = who == scheduler_lane ? "" : writer_token;
      const auto kubeconfig = "--kubeconfig=" + cluster.kubeconfig({token, added.proxy.port()});
      const auto program = who == scheduler_lane ? scheduler_command(kubeconfig) : contender_command(who, kubeconfig);
      added.command = added.node.launcher();
      added.command.insert(added.command.end(), program.begin(), program.end());
      start(who);
    }
    for (const lane who : witnessed_lanes) {
      witnesses_.add(who, {TENURE_COMMAND, "witness", resume_flag(who), "--kubeconfig=" + cluster.kubeconfig(),
                           who == relying_lane ? "--delay=100ms" : "--delay=0s"});
    }
  }

  [[nodiscard]] moment now() const { return support::monotonic_now() - origin_; }
  [[nodiscard]] const support::node& node(lane who) const { return members_.at(who).node; }
  [[nodiscard]] support::proxy& proxy(lane who) { return members_.at(who).proxy; }
  [[nodiscard]] const support::process& process(lane who) const { return *members_.at(who).process; }

  [[nodiscard]] witnesses& sidecars() { return witnesses_; }

  /// Ends the present process of `who`. It is `ending` until `supervise` has replaced it.
  void signal(lane who, int number) {
    auto& one = members_.at(who);
    one.signal_sent = number;
    one.signalled_at = now();
    one.process->signal(number);
  }
  [[nodiscard]] bool ending(lane who) const { return members_.at(who).signal_sent != 0; }

  /// Call it often: it also notes how long each process is known to have lived.
  void supervise() {
    witnesses_.supervise(now(), history_);
    for (lane who = 0; who < candidates; ++who) {
      auto& one = members_[who];
      const moment before = now();
      if (!is_exiting(*one.process)) {
        if (one.signal_sent != SIGKILL) one.last_alive = before;
      } else if (const auto code = one.process->wait()) {
        history_.exits.push_back({who, now(), *code, one.signal_sent, life_of(who).deposed});
        retire(who);
        start(who);
      }
    }
  }

  /// Whoever has shown authority just now.
  [[nodiscard]] std::optional<lane> leader() const {
    for (lane who = 0; who < candidates; ++who) {
      const auto terms = life_of(who).terms;
      if (!terms.empty() && terms.back().valid_until > now() - 200ms && !ending(who)) return who;
    }
    return std::nullopt;
  }

  /// Kills the candidates, and gives their terms and exits.
  [[nodiscard]] history finish() {
    history_.length = now();
    witnesses_.finish(history_);
    for (lane who = 0; who < candidates; ++who) retire(who);
    std::ranges::sort(history_.terms, {}, &term::start);
    return std::move(history_);
  }

  /// Copies what each process wrote into `folder`.
  void save_logs(const std::filesystem::path& folder) const {
    using std::filesystem::copy_options;
    std::filesystem::copy(logs_.path(), folder, copy_options::recursive | copy_options::overwrite_existing);
  }

 private:
  struct member {
    support::node node;
    support::proxy proxy;
    std::vector<std::string> command{};
    std::optional<support::process> process{};
    moment born{};
    moment last_alive{};
    int signal_sent = 0;
    moment signalled_at{};
  };

  static std::vector<std::string> with_timings(std::vector<std::string> command, const std::string& prefix) {
    command.push_back(prefix + "lease-duration=" + tenure::format_duration(timings.lease_duration));
    command.push_back(prefix + "renew-deadline=" + tenure::format_duration(timings.renew_deadline));
    command.push_back(prefix + "retry-period=" + tenure::format_duration(timings.retry_period));
    return command;
  }

  [[nodiscard]] std::vector<std::string> contender_command(lane who, const std::string& kubeconfig) const {
    // Longer than a handover takes, so that a release that did not wait would show.
    constexpr std::array drains{"600ms", "500ms", "400ms", "300ms", "4s"};
    std::vector<std::string> command{TENURE_CONTENDER, kubeconfig,   "--name=chaos", "--ticks",
                                     "--identity",     name_of(who), "--drain",      drains.at(who)};
    command.insert(command.end(), {"--fence", "--write=chaos", "--note=" + name_of(who)});
    if (who != slow_lane && who != relying_lane)
      command.insert(command.end(), {"--heartbeat-address=" + node(who).address() + ":0", "--heartbeat-timeout=3s"});
    if (who != plain_lane) command.emplace_back("--rejoin");
    if (who != plain_lane) command.push_back(resume_flag(who));
    if (who == relying_lane) command.emplace_back("--leave-to-witness");
    return with_timings(std::move(command), "--");
  }

  static std::vector<std::string> scheduler_command(const std::string& kubeconfig) {
    return with_timings(
        {support::require_program("kube-scheduler"), kubeconfig, "--secure-port=0", "--vmodule=leaderelection=5",
         "--leader-elect-resource-namespace=default", "--leader-elect-resource-name=chaos"},
        "--leader-elect-");
  }

  [[nodiscard]] std::string resume_flag(lane who) const { return "--resume-file=" + state_ / name_of(who); }

  /// Asks the kernel, which frees a process's locks before it tells the parent, so a witness knows before `wait` does.
  static bool is_exiting(const support::process& child) {
    const auto status = support::read_file("/proc/" + std::to_string(child.id()) + "/stat");
    if (status.empty()) return true;
    std::istringstream fields{status.substr(status.rfind(')') + 1)};
    std::string flags;  // The seventh field after the name.
    for (int field = 0; field < 7; ++field) fields >> flags;
    constexpr unsigned long exiting = 0x4;  // PF_EXITING
    return (std::stoul(flags) & exiting) != 0;
  }

  void start(lane who) {
    auto& one = members_.at(who);
    one.born = one.last_alive = now();
    one.signal_sent = 0;
    one.process.emplace(one.command, support::process_options{.environment = {"TZ=UTC"}});
  }

  [[nodiscard]] process_life life_of(lane who) const {
    const auto& one = members_.at(who);
    if (who != scheduler_lane) return {contender_terms(who, one.process->out(), origin_, one.last_alive)};
    // client-go releases when it is told to stop, without waiting for its work.
    const moment told = one.signal_sent != 0 ? one.signalled_at : one.last_alive;
    return scheduler_terms(one.process->err(), wall_origin_, one.born, told);
  }

  void retire(lane who) {
    auto& one = members_.at(who);
    for (const auto& ended : life_of(who).terms) history_.terms.push_back(ended);
    std::ofstream{logs_ / (name_of(who) + ".log"), std::ios::app} << "Started at " << text_of(one.born) << '\n'
                                                                  << one.process->err();
    one.process.reset();
  }

  // In this order, so that any error dates the scheduler's lines late: a term then never seems to begin too early.
  tenure::wall_time wall_origin_ = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
  std::chrono::nanoseconds origin_ = support::monotonic_now();
  support::scratch state_;
  support::scratch logs_;
  std::vector<member> members_;
  witnesses witnesses_{logs_ / "witnesses.log"};
  history history_;
};

}  // namespace chaos
