#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/fixture/control_plane.hpp"
#include "support/fixture/history.hpp"
#include "support/scratch.hpp"

namespace handover_test {

using words = std::vector<std::string>;

inline constexpr const char* todays_contender = TENURE_BIN_DIR "/contender";

/// Replicas that compete for one Lease or lock file, and the command on the same.
/// The lease lasts an hour, so whatever happens within a test's patience was no expiry.
class rivals {
 public:
  /// A `port` is that of a proxy before the API server.
  explicit rivals(const std::string& store, std::uint16_t port = 0) {
    if (store == "a lock file") {
      where_ = {"--lock-file", folder_ / "lock"};
    } else {
      const auto& cluster = support::control_plane::shared();
      namespace_name = cluster.new_namespace();
      where_ = {"--kubeconfig", cluster.kubeconfig({.port = port, .namespace_name = namespace_name})};
    }
  }

  /// Returns once it knows who leads.
  const support::process& start(const std::string& identity, const words& more = {},
                                const char* program = todays_contender) {
    words line{program,
               "--name=x",
               "--identity",
               identity,
               "--ticks",
               "--lease-duration=1h",
               "--renew-deadline=1m",
               "--retry-period=2s"};
    line.insert(line.end(), where_.begin(), where_.end());
    line.insert(line.end(), more.begin(), more.end());
    const auto& started = replicas_.emplace_back(line);
    REQUIRE(started.wait_for_text(support::stream::err, " leads"));
    return started;
  }

  [[nodiscard]] words command(const std::string& verb, const words& more = {}) const {
    words line{TENURE_BIN_DIR "/tenure", verb, "x"};
    line.insert(line.end(), where_.begin(), where_.end());
    line.insert(line.end(), more.begin(), more.end());
    return line;
  }

  [[nodiscard]] nlohmann::json status() const {
    return nlohmann::json::parse(support::run(command("status", {"-o", "json"})).out);
  }

  /// There have been this many terms, one after another.
  void check_terms(std::size_t count) const {
    words outputs;
    for (const auto& each : replicas_) outputs.push_back(each.out());
    const auto terms = support::terms_in(outputs);
    CHECK(terms.size() == count);
    CHECK(support::violations(terms).empty());
  }

  std::string namespace_name;

 private:
  support::scratch folder_;
  words where_;
  std::list<support::process> replicas_;
};

/// The leader has acted since now, and has never been told to finish.
inline void check_undisturbed(const support::process& leader) {
  support::expect_event(leader, "tick", {.after = support::monotonic_now()});
  CHECK(leader.out().find("stopping") == std::string::npos);
}

}  // namespace handover_test
