// A replica of the last release beside one of today, as in a rolling upgrade and its rollback.

#include <csignal>

#include <chrono>
#include <list>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/fixture/control_plane.hpp"
#include "support/fixture/history.hpp"
#include "support/scratch.hpp"

namespace {

using flags = std::vector<std::string>;

constexpr const char* released = TENURE_BIN_DIR "/released-contender";
constexpr const char* present = TENURE_BIN_DIR "/contender";

/// The lease lasts an hour, so whatever happens within a test's patience was no expiry.
class replicas {
 public:
  explicit replicas(const std::string& store) {
    if (store == "a lock file") {
      flags_ = {"--lock-file", folder_ / "lock"};
    } else {
      const auto& cluster = support::control_plane::shared();
      flags_ = {"--kubeconfig", cluster.kubeconfig({.namespace_name = cluster.new_namespace()})};
    }
  }

  [[nodiscard]] flags resume_flags() const { return {"--resume-file", folder_ / "resume"}; }

  [[nodiscard]] support::process start_released_witness() const {
    return support::process{{TENURE_BIN_DIR "/released-witness", folder_ / "resume", folder_ / "lock"}};
  }

  const support::process& start(const char* program, const flags& more = {}) {
    flags command{program, "--name=x", "--ticks", "--lease-duration=1h", "--renew-deadline=1m", "--retry-period=1s"};
    command.insert(command.end(), flags_.begin(), flags_.end());
    command.insert(command.end(), more.begin(), more.end());
    return all_.emplace_back(command);
  }

  void check_history() const {
    std::vector<std::string> outputs;
    for (const auto& each : all_) outputs.push_back(each.out());
    const auto terms = support::terms_in(outputs);
    CHECK(terms.size() == all_.size());
    CHECK(support::violations(terms).empty());
  }

 private:
  support::scratch folder_;
  flags flags_;
  std::list<support::process> all_;
};

}  // namespace

TEST_CASE("a released replica and today's hand over to each other") {
  const std::string store = GENERATE("a lock file", "a Lease");
  CAPTURE(store);
  replicas rollout{store};
  const auto* leader = &rollout.start(released);
  support::expect_event(*leader, "started");
  for (const char* program : {present, released}) {
    const auto& standby = rollout.start(program);
    REQUIRE(standby.wait_for_text(support::stream::err, "new_leader"));
    CHECK(standby.out().empty());
    CHECK(leader->stop(SIGTERM) == 0);
    support::expect_event(standby, "started");
    leader = &standby;
  }
  rollout.check_history();
}

TEST_CASE("a released replica and today's resume each other's terms") {
  const std::string store = GENERATE("a lock file", "a Lease");
  CAPTURE(store);
  replicas restarts{store};
  for (const char* program : {released, present, released}) {
    const auto& leader = restarts.start(program, restarts.resume_flags());
    support::expect_event(leader, "started");
    leader.stop(SIGKILL);
  }
  restarts.check_history();
}

TEST_CASE("a released witness serves today's leader") {
  replicas pod{"a lock file"};
  const auto& leader = pod.start(present, pod.resume_flags());
  support::expect_event(leader, "started");
  const auto witness = pod.start_released_witness();
  REQUIRE(witness.wait_for_text(support::stream::err, "following"));
  const auto& standby = pod.start(present);
  REQUIRE(standby.wait_for_text(support::stream::err, "new_leader"));
  leader.stop(SIGKILL);
  support::expect_event(standby, "started");
  pod.check_history();
}

TEST_CASE("a released replica waits beside a deputy, and is waited for by replicas that have heartbeats") {
  const std::string store = GENERATE("a lock file", "a Lease");
  CAPTURE(store);
  const auto beating = [](const std::string& identity) {
    return flags{"--identity", identity, "--heartbeat-address=127.0.0.1:0", "--heartbeat-timeout=4s"};
  };
  replicas rollout{store};
  const auto& leader = rollout.start(present, beating("leader"));
  support::expect_event(leader, "started");
  const auto& old = rollout.start(released);
  REQUIRE(old.wait_for_text(support::stream::err, "new_leader"));
  const auto& deputy = rollout.start(present, beating("deputy"));
  REQUIRE(leader.wait_for_text(support::stream::err, R"("deputy" is the deputy)"));
  leader.stop(SIGKILL);
  support::expect_event(deputy, "started");
  CHECK(old.out().empty());

  // The released replica keeps the annotation that it finds, though it sends no beats.
  CHECK(deputy.stop(SIGTERM) == 0);
  support::expect_event(old, "started");
  const auto& late = rollout.start(present, beating("late"));
  REQUIRE(late.wait_for_text(support::stream::err, "new_leader"));
  CHECK_FALSE(support::wait_for_event(late, "started", {.limit = std::chrono::seconds{5}}));
  CHECK(old.stop(SIGTERM) == 0);
  support::expect_event(late, "started");
  rollout.check_history();
}
