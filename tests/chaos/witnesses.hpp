#pragma once

#include <csignal>

#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "history.hpp"
#include "support/fixture/process.hpp"

namespace chaos {

/// The candidates' witnesses. They reach the server past every proxy, so one that released the term of a leader that
/// is only paused or cut off would be seen to. Like a kubelet, it restarts whichever exits.
class witnesses {
 public:
  explicit witnesses(std::string log_file) : log_file_{std::move(log_file)} {}

  void add(lane beside, std::vector<std::string> command) {
    auto& added = members_[beside];
    added.command = std::move(command);
    added.process.emplace(added.command);
  }

  [[nodiscard]] const support::process& process(lane beside) const { return *members_.at(beside).process; }

  /// It is `ending` until `supervise` has replaced it.
  void kill(lane beside) {
    members_.at(beside).signal_sent = SIGKILL;
    process(beside).signal(SIGKILL);
  }
  [[nodiscard]] bool ending(lane beside) const { return members_.at(beside).signal_sent != 0; }

  void supervise(moment now, history& run) {
    for (auto& [beside, one] : members_) {
      const auto code = one.process->wait(moment::zero());
      if (!code) continue;
      run.exits.push_back({witnesses_lane, now, *code, std::exchange(one.signal_sent, 0)});
      retire(beside, run);
      one.process.emplace(one.command);
    }
  }

  void finish(history& run) {
    for (const auto& [beside, one] : members_) retire(beside, run);
  }

 private:
  struct member {
    std::vector<std::string> command{};
    std::optional<support::process> process{};
    int signal_sent = 0;
  };

  void retire(lane beside, history& run) {
    const auto log = process(beside).err();
    const std::string released = " released: ";
    for (auto at = log.find(released); at != std::string::npos; at = log.find(released, at + 1)) ++run.witness_releases;
    std::ofstream{log_file_, std::ios::app} << "The witness of " << name_of(beside) << '\n' << log;
    members_.at(beside).process.reset();
  }

  std::string log_file_;
  std::map<lane, member> members_;
};

}  // namespace chaos
