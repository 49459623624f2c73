#pragma once

#include <string>

#include "support/catch.hpp"
#include "support/command.hpp"
#include "support/fixture/process.hpp"
#include "support/scratch.hpp"

namespace command {

using support::contains;
using support::eventually;
using support::process;
using support::stream;

inline const words short_lease{"--lease-duration", "4s"};
inline const words long_lease{"--lease-duration", "10m"};  // No test outlasts it, so a successor proves a release.

/// The third field of /proc/ID/stat, or 0 if there is no such process.
inline char state_of(const std::string& id) {
  const auto stat = support::read_file("/proc/" + id + "/stat");
  return stat.empty() ? '\0' : stat.at(stat.rfind(')') + 2);
}

inline bool is_dead(const std::string& id) { return state_of(id) == '\0' || state_of(id) == 'Z'; }

inline std::string value_after(const process& of, const std::string& key) {
  const auto line = of.wait_for_text(stream::out, key);
  INFO(of.err());
  REQUIRE(line);
  return line->substr(line->find(key) + key.size());
}

inline pid_t keeper_of(const process& tenure) {
  const auto id = std::to_string(tenure.id());
  return std::stoi(support::read_file("/proc/" + id + "/task/" + id + "/children"));  // The first child.
}

/// Neither the shell nor its child heeds SIGTERM.
inline const std::string stubborn =
    "trap '' TERM; sleep 600 & trap 'echo told' TERM; echo grandchild=$!; while :; do sleep 0.05; done";

inline const words brisk_lease{"--lease-duration=10m", "--retry-period=50ms"};

/// Candidates for one lock file.
struct host {
  support::scratch folder;
  std::string file = folder / "lock";

  [[nodiscard]] words verb(const std::string& name, const words& flags = {}) const {
    return words{path, name, "job", "--lock-file", file} + flags;
  }
  [[nodiscard]] words shell(const std::string& script, const words& flags = long_lease) const {
    return verb("run", flags) + words{"--", "sh", "-c", script};
  }
  [[nodiscard]] bool is_released() const {
    return support::run(verb("status", {"-o", "json"})).out.find(R"("state":"released")") != std::string::npos;
  }

  /// A script whose processes all inherit a lock on a file, which is free again only when the last has ended.
  [[nodiscard]] std::string marked(const std::string& script) const {
    return "exec 9>" + folder / "work" + "; flock 9; " + script;
  }
  [[nodiscard]] bool work_has_ended() const { return support::run({"flock", "-n", folder / "work", "true"}).code == 0; }

  /// A standby whose command fails unless all processes of a `marked` script are gone when it starts.
  [[nodiscard]] process successor(const words& flags = long_lease) const {
    process rival{verb("run", flags) + words{"--", "flock", "-n", folder / "work", "true"}};
    REQUIRE(rival.wait_for_text(stream::err, "waiting for"));
    return rival;
  }

  /// Returns once the record has been written several times more.
  void await_renewals() const {
    for (int renewals = 0; renewals < 3; ++renewals) {
      REQUIRE(eventually([&, before = support::read_file(file)] { return support::read_file(file) != before; }));
    }
  }

  /// A standby whose command fails unless process `id` is gone when it starts.
  [[nodiscard]] process successor_to(const std::string& id, const words& flags = long_lease) const {
    process rival{shell("! grep -qs '^State:.[^Z]' /proc/" + id + "/status", flags)};
    REQUIRE(rival.wait_for_text(stream::err, "waiting for"));
    return rival;
  }
};

}  // namespace command
