// Whole processes competing for a Lease on a real API server.

#include <csignal>

#include <chrono>
#include <list>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/fixture/control_plane.hpp"
#include "support/fixture/history.hpp"
#include "support/fixture/proxy.hpp"
#include "support/scratch.hpp"
#include "support/site.hpp"

namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using support::expect_event;
using support::process;
using support::stream;
using flags = std::vector<std::string>;

constexpr auto short_lease = 6s;
constexpr const char* contender = TENURE_BIN_DIR "/contender";

/// One Lease in a namespace of its own, and the contenders for it.
struct arena : support::site {
  std::string lease = support::lease_path(space, "x");
  /// Whatever happens under an hour's lease within a test's patience was no expiry.
  flags timings{"--lease-duration=1h", "--renew-deadline=1m", "--retry-period=1s"};
  std::list<process> all;

  void use_short_lease() { timings = {"--lease-duration=6s", "--renew-deadline=4s", "--retry-period=1s"}; }

  const process& start(const std::string& identity, flags more = {}, std::uint16_t port = 0) {
    more.insert(more.begin(), {contender, "--name=x", "--identity", identity, "--ticks", "--kubeconfig",
                               write_kubeconfig({.port = port})});
    more.insert(more.end(), timings.begin(), timings.end());
    return all.emplace_back(more);
  }

  const process& leader(const std::string& identity, const flags& more = {}, std::uint16_t port = 0) {
    const auto& started = start(identity, more, port);
    expect_event(started, "started");
    return started;
  }

  const process& standby(const std::string& identity, const flags& more = {}) {
    const auto& started = start(identity, more);
    REQUIRE(started.wait_for_text(stream::err, "new_leader"));
    return started;
  }

  [[nodiscard]] json read() const { return stored("x"); }

  void await_renewals(int count) const {
    for (int i = 0; i < count; ++i) {
      const json before = read()["spec"]["renewTime"];
      REQUIRE(support::eventually([&] { return read()["spec"]["renewTime"] != before; }));
    }
  }

  [[nodiscard]] std::vector<support::term_span> terms() const {
    std::vector<std::string> outputs;
    outputs.reserve(all.size());
    for (const auto& one : all) outputs.push_back(one.out());
    return support::terms_in(outputs);
  }

  void check_history(std::size_t expected_terms) const {
    CHECK(terms().size() == expected_terms);
    for (const auto& violation : support::violations(terms())) FAIL_CHECK(violation);
  }

  /// Freezes the leader until its successor works. No lease can keep the frozen work from running for a moment when it
  /// is thawed, so what must hold is that it then has no authority, and that its process ends.
  static void replace_frozen(const process& frozen, const process& successor) {
    frozen.freeze();
    const auto started = expect_event(successor, "started");
    frozen.thaw();
    const auto code = frozen.wait();
    CHECK((code == 70 || code == 75));
    for (const auto& line : support::parse_lines(frozen.out())) {
      if (line.event == "tick") REQUIRE((line.at < started.at && line.token < started.token));
    }
  }
};

}  // namespace

TEST_CASE("SIGTERM hands over, without overlap and without waiting for expiry") {
  arena a;
  const auto* leader = &a.leader("r0", {"--drain=200ms", "--throw-on-stop"});
  for (int i = 1; i <= 4; ++i) {
    const auto& next = a.standby("r" + std::to_string(i), {"--drain=50ms"});
    CHECK(leader->stop(SIGTERM) == 0);
    CHECK(leader->err().ends_with("ended with code 0\n"));
    CHECK(expect_event(next, "started").at > expect_event(*leader, "stopped").at);
    leader = &next;
  }
  CHECK(a.read()["spec"]["leaseTransitions"] == 4);
  CHECK(a.standby("idle").stop(SIGTERM) == 0);
  CHECK(leader->stop(SIGINT) == 0);
  CHECK(a.holder("x").empty());
  a.check_history(5);
}

TEST_CASE("with heartbeats, neither an outage nor a deputy's death ends a term, and a frozen leader is soon replaced") {
  arena a;
  const flags beating{"--heartbeat-address=127.0.0.1:0", "--heartbeat-timeout=6s"};
  support::proxy link{a.server.port()};
  const auto& leader = a.leader("leader", beating, link.port());
  const auto& first = a.standby("first", beating);
  REQUIRE(leader.wait_for_text(stream::err, R"("first" is the deputy)"));
  const flags status{TENURE_BIN_DIR "/tenure", "status", "x", "--kubeconfig", a.write_kubeconfig()};
  CHECK_THAT(support::run(status).out, support::contains(R"(deputy "first")"));
  CHECK_THAT(support::run({status[0], "list", status[3], status[4]}).out,
             support::contains("DEPUTY") && support::contains("first"));

  link.set(support::fault::stall);
  CHECK_FALSE(leader.wait(7s));
  link.set(support::fault::none);
  a.await_renewals(3);
  first.stop(SIGKILL);
  const auto& second = a.standby("second", beating);
  REQUIRE(leader.wait_for_text(stream::err, R"("second" is the deputy)"));

  arena::replace_frozen(leader, second);
  CHECK(a.terms().size() == 2);
}

TEST_CASE("work that takes two lease durations to finish keeps the Lease") {
  arena a;
  a.use_short_lease();
  const auto& slow = a.leader("slow", {"--drain=12s"});
  const auto& next = a.standby("next");
  CHECK(slow.stop(SIGTERM) == 0);
  CHECK(expect_event(next, "started").at > expect_event(slow, "stopping").at + 2 * short_lease);
  a.check_history(2);
}

TEST_CASE("a leader that is killed or frozen is waited out") {
  arena a;
  a.use_short_lease();
  const auto began = support::monotonic_now();
  const auto& first = a.leader("same");
  const auto& second = a.standby("same");
  CHECK(second.wait_for_text(stream::err, "same identity"));
  first.stop(SIGKILL);
  CHECK(expect_event(second, "started").at > began + short_lease);

  const auto& third = a.standby("third");
  arena::replace_frozen(second, third);
  CHECK(a.holder("x") == "third");
}

TEST_CASE("a leader whose renewals hang has ended its work before a rival starts") {
  // Side by side, since each takes a lease duration.
  struct trial {
    arena a;
    support::proxy proxy{a.server.port()};
  };
  std::list<trial> trials;
  for (const auto fault : {support::fault::unreachable, support::fault::black_hole, support::fault::drop_replies}) {
    auto& [a, proxy] = trials.emplace_back();
    a.use_short_lease();
    a.leader("cut-off", {"--drain=100ms"}, proxy.port());
    a.standby("rival");
    proxy.set(fault);
  }
  for (const auto& [a, proxy] : trials) {
    CHECK(a.all.front().wait() == 75);
    CHECK(expect_event(a.all.front(), "stopped").at < expect_event(a.all.back(), "started").at);
    a.check_history(2);
  }
}

TEST_CASE("lost work that will not stop ends the process before a rival starts") {
  arena a;
  a.use_short_lease();
  support::proxy proxy{a.server.port()};
  const auto& deaf = a.leader("deaf", {"--drain=1h"}, proxy.port());
  const auto& rival = a.standby("rival");
  proxy.set(support::fault::black_hole);
  expect_event(rival, "started");
  CHECK_FALSE(deaf.running());
  CHECK(deaf.wait() == 70);
  CHECK_THAT(deaf.err(), support::contains("the work function"));
}

TEST_CASE("a lookup that hangs does not hold up an exit") {
  const support::scratch folder;
  const auto kubeconfig = folder.write("config", R"({"current-context": "c", "users": [{"name": "u", "user": {}}],
      "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
      "clusters": [{"name": "k", "cluster": {"server": "https://api.invalid"}}]})");
  const process stuck{{contender, "--name=x", "--lease-duration=3s", "--kubeconfig", kubeconfig},
                      {.environment = {"LD_PRELOAD=" TENURE_BIN_DIR "/stuck_resolver.so", "HTTPS_PROXY", "https_proxy",
                                       "ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0"}}};
  REQUIRE(stuck.wait_for_text(stream::err, "stuck in DNS"));
  CHECK(stuck.wait_for_text(stream::err, "cannot read the lease"));
  CHECK(stuck.stop(SIGTERM) == 0);
}

TEST_CASE("a Lease deleted or cleared under its leader is waited out, and tokens go on rising") {
  arena a;
  a.use_short_lease();
  const auto& first = a.leader("first", {"--drain=500ms"});
  const auto& second = a.standby("second", {"--drain=500ms"});
  const auto deleted = support::monotonic_now();
  REQUIRE(a.server.request("DELETE", a.lease).ok());
  CHECK(first.wait() == 75);
  CHECK(expect_event(second, "started").at > deleted + short_lease);

  const auto& third = a.standby("third");
  const auto cleared = support::monotonic_now();
  REQUIRE(a.server.request("PATCH", a.lease, R"({"spec": {"holderIdentity": ""}})").ok());
  CHECK(second.wait() == 75);
  CHECK(expect_event(third, "started").at > cleared + short_lease);
  a.check_history(3);
}

TEST_CASE("a term outlives metadata edits and reset connections, and keeps the metadata") {
  arena a;
  support::proxy proxy{a.server.port()};
  const auto& leader = a.leader("a", {}, proxy.port());
  const json edit = json::parse(R"({"labels": {"team": "x"}, "annotations": {"note": "y"}, "finalizers": ["a.io/z"]})");
  REQUIRE(a.server.request("PATCH", a.lease, json{{"metadata", edit}}.dump()).ok());
  a.await_renewals(1);
  proxy.reset_open_connections();
  a.await_renewals(1);
  CHECK(leader.stop(SIGTERM) == 0);
  const json metadata = a.read()["metadata"];
  CHECK(metadata["labels"] == edit["labels"]);
  CHECK(metadata["finalizers"] == edit["finalizers"]);
  CHECK(metadata["annotations"]["note"] == "y");
  a.check_history(1);
}

TEST_CASE("after a long outage a contender rejoins with a new token") {
  arena a;
  a.use_short_lease();
  support::proxy proxy{a.server.port()};
  const auto& leader = a.leader("a", {"--rejoin"}, proxy.port());
  proxy.set(support::fault::refuse);
  const auto lost = expect_event(leader, "stopped");
  proxy.set(support::fault::none);
  expect_event(leader, "started", {.after = lost.at});
  a.check_history(2);
}

TEST_CASE("a restarted contender resumes its own Lease, and no one else does") {
  arena a;
  const support::scratch folder;
  const auto& first = a.leader("a", {"--resume-file", folder / "a"});
  a.standby("b", {"--resume-file", folder / "b"});
  first.stop(SIGKILL);
  a.leader("a again", {"--resume-file", folder / "a"});
  a.check_history(2);
}

TEST_CASE("under the manager, each Lease is handed over or resumed, and one loss releases the others") {
  arena a;
  const support::scratch folder;
  const flags managed{"--manager",       "--name=y",      "--name=z",  "--drain=100ms",
                      "--throw-on-stop", "--resume-file", folder / "r"};
  const auto leads_all = [](const process& one) {
    for (const auto* name : {"x", "y", "z"}) expect_event(one, "started", {.lease = name});
  };
  const auto& first = a.start("first", managed);
  leads_all(first);
  first.stop(SIGKILL);
  const auto& resumed = a.start("resumed", managed);
  leads_all(resumed);
  const auto& second = a.standby("second", {"--manager", "--name=y", "--name=z"});
  CHECK(resumed.stop(SIGTERM) == 0);
  leads_all(second);

  REQUIRE(a.server.request("DELETE", support::lease_path(a.space, "y")).ok());
  CHECK(second.wait() == 75);
  CHECK(a.holder("x").empty());
  a.check_history(9);
}

TEST_CASE("a stock kube-scheduler and a contender wait for each other, and hand over both ways") {
  arena a;
  a.timings = {"--lease-duration=6s", "--renew-deadline=4s", "--retry-period=500ms"};
  const auto& first = a.leader("first");
  const process scheduler{{support::require_program("kube-scheduler"), "--kubeconfig=" + a.server.kubeconfig(),
                           "--secure-port=0", "--leader-elect-resource-namespace=" + a.space,
                           "--leader-elect-resource-name=x", "--leader-elect-lease-duration=1h",
                           "--leader-elect-renew-deadline=30s", "--leader-elect-retry-period=500ms"}};
  constexpr auto acquired = "successfully acquired lease";
  REQUIRE(scheduler.wait_for_text(stream::err, "attempting to acquire"));
  CHECK_FALSE(scheduler.wait_for_text(stream::err, acquired, short_lease + 2s));
  CHECK(first.stop(SIGTERM) == 0);
  REQUIRE(scheduler.wait_for_text(stream::err, acquired));

  const auto& second = a.standby("second");
  CHECK_FALSE(support::wait_for_event(second, "started", {.limit = short_lease + 1s}));
  scheduler.stop(SIGTERM);
  expect_event(second, "started");
  a.check_history(2);
}

TEST_CASE("bad settings exit with 2 and name the setting, before any request") {
  const auto& cluster = support::control_plane::shared();
  const support::proxy proxy{cluster.port()};
  const auto kubeconfig = cluster.kubeconfig({.port = proxy.port()});
  const auto refuses = [&](flags given, const std::string& named) {
    given.insert(given.begin(), {contender, "--kubeconfig", kubeconfig});
    const auto result = support::run(given);
    CHECK(result.code == 2);
    CHECK_THAT(result.err, support::contains(named));
  };
  for (const auto& name : flags{"x.", "Upper", "a/b", std::string(254, 'a')}) refuses({"--name", name}, "name");
  refuses({"--name=x", "--lease-duration=500ms"}, "lease duration");
  refuses({"--name=x", "--renew-deadline=15"}, "--renew-deadline");
  refuses({"--name=x", "--grace-period=never"}, "--grace-period");
  refuses({"--name=x", "--preset=quick"}, "preset");
  refuses({"--name=x", "--name=y"}, "--manager");
  CHECK(proxy.counts().connections == 0);
}
