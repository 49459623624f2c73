// Whole processes on a real API server that answers slowly. They run at the default timings, side by side.

#include <csignal>

#include <chrono>
#include <future>
#include <string>
#include <thread>

#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/fixture/control_plane.hpp"
#include "support/fixture/history.hpp"
#include "support/fixture/proxy.hpp"
#include "support/site.hpp"

namespace {

using namespace std::chrono_literals;

/// Longer than a request is awaited as a rule, and than a release on a prompt store. It leaves a loaded machine room.
constexpr std::chrono::milliseconds slow_round_trip = 4100ms;

/// A contender with a Lease and a proxy of its own.
struct distant_contender : support::site {
  support::proxy proxy{server.port()};
  std::string token{};  ///< Empty for the administrator's certificate.

  [[nodiscard]] support::process start(bool through_proxy = true) const {
    const auto port = through_proxy ? proxy.port() : server.port();
    return support::process{
        {TENURE_BIN_DIR "/contender", "--name=x", "--kubeconfig", write_kubeconfig({.token = token, .port = port})}};
  }

  /// Empty if the term lasts for two renew deadlines, and is then released. Otherwise what the process said.
  [[nodiscard]] std::string complaint_of(const support::process& leader) const {
    const bool lasted = !leader.wait(20s);
    const bool released = leader.stop(SIGTERM) == 0 && leader.err().find("released the lease") != std::string::npos;
    return lasted && released && holder("x").empty() ? "" : "it said:\n" + leader.err();
  }
};

std::string lead_on_as_the_store_turns_slow() {
  distant_contender place;
  const auto leader = place.start();
  support::expect_event(leader, "started");
  place.proxy.set_latency(slow_round_trip / 2);
  return place.complaint_of(leader);
}

std::string take_over_on_a_slow_store() {
  distant_contender place;
  const auto first = place.start(false);
  support::expect_event(first, "started");
  const auto second = place.start();
  if (!second.wait_for_text(support::stream::err, "new_leader")) return "the standby saw no leader";
  place.proxy.set_latency(slow_round_trip / 2);
  first.stop(SIGTERM);
  support::expect_event(second, "started");
  return place.complaint_of(second);
}

/// The poll has the only connection, so the bid opens another. The read after it is given up, which puts that one in
/// doubt, and so the second bid waits for a connection too.
std::string take_over_while_a_poll_is_under_way() {
  distant_contender place;
  support::proxy gate{place.server.port(), place.server.server_ca()};
  gate.intercept({.target_part = "watch=1", .action = support::interference::hold});
  place.proxy = support::proxy{gate.port()};
  place.token = place.server.service_account(place.space, "app");
  const auto first = place.start(false);
  support::expect_event(first, "started");
  const auto second = place.start();
  if (!second.wait_for_text(support::stream::err, "new_leader")) return "the standby saw no leader";
  if (!support::eventually([&] { return gate.interceptions_left() == 0; })) return "the standby opened no watch";
  place.proxy.set_latency(slow_round_trip / 2);
  first.stop(SIGTERM);
  std::this_thread::sleep_for(1s);  // The first poll leaves after R, and the watch's news then arrives behind it.
  gate.release_held();
  support::expect_event(second, "started");
  return place.complaint_of(second);
}

/// Each connection costs a round trip of its own, and the first request needs one.
std::string start_on_a_slow_link() {
  distant_contender place;
  place.proxy.set_latency(slow_round_trip / 2);
  const auto leader = place.start();
  support::expect_event(leader, "started");
  return place.complaint_of(leader);
}

std::string lead_on_though_asked_for_a_handover() {
  distant_contender place;
  const auto leader = place.start();
  support::expect_event(leader, "started");
  const auto standby = place.start(false);
  place.proxy.set_latency(slow_round_trip / 2);
  const auto has_said_so = [&] { return place.stored("x")["metadata"]["annotations"].contains("tenure/handover"); };
  if (!support::eventually(has_said_so)) return "the Lease does not show that its leader is slow";
  const auto asked =
      support::run({TENURE_BIN_DIR "/tenure", "handover", "x", "--wait=2s", "--kubeconfig", place.write_kubeconfig()});
  if (asked.code != 1 || asked.err.find("take so long") == std::string::npos) return "the command said:\n" + asked.err;
  standby.stop(SIGTERM);
  return place.complaint_of(leader);
}

std::string lead_on_as_the_connection_dies() {
  distant_contender place;
  const auto leader = place.start();
  support::expect_event(leader, "started");
  place.proxy.drop_replies_on_open_connections();
  return place.complaint_of(leader);
}

}  // namespace

TEST_CASE("a term begins, lasts and is released on a slow store, and still outlives a dead connection") {
  static_cast<void>(support::control_plane::shared());
  auto turns_slow = std::async(std::launch::async, lead_on_as_the_store_turns_slow);
  auto takeover = std::async(std::launch::async, take_over_on_a_slow_store);
  auto polling_takeover = std::async(std::launch::async, take_over_while_a_poll_is_under_way);
  auto cold_start = std::async(std::launch::async, start_on_a_slow_link);
  auto asked = std::async(std::launch::async, lead_on_though_asked_for_a_handover);
  auto dead_connection = std::async(std::launch::async, lead_on_as_the_connection_dies);
  CHECK_THAT(turns_slow.get(), Catch::Matchers::Equals(""));
  CHECK_THAT(takeover.get(), Catch::Matchers::Equals(""));
  CHECK_THAT(polling_takeover.get(), Catch::Matchers::Equals(""));
  CHECK_THAT(cold_start.get(), Catch::Matchers::Equals(""));
  CHECK_THAT(asked.get(), Catch::Matchers::Equals(""));
  CHECK_THAT(dead_connection.get(), Catch::Matchers::Equals(""));
}

TEST_CASE("tenure run starts its command in a term whose bid says that the store is slow") {
  distant_contender place;
  place.proxy.set_latency(600ms);
  const auto config = place.write_kubeconfig({.port = place.proxy.port()});
  const auto wrapped =
      support::run({TENURE_BIN_DIR "/tenure", "run", "x", "--kubeconfig", config, "--", "echo", "led"});
  INFO(wrapped.err);
  CHECK(wrapped.code == 0);
  CHECK(wrapped.out == "led\n");
  CHECK(place.holder("x").empty());
}
