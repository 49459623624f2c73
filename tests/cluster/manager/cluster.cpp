// The manager, its Events and the example operator on a real API server.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <string>
#include <thread>
#include <vector>

#include <tenure/kubernetes.hpp>
#include <tenure/kubernetes/events.hpp>
#include <tenure/manager.hpp>

#include "support/catch.hpp"
#include "support/fixture/control_plane.hpp"
#include "support/fixture/proxy.hpp"
#include "support/site.hpp"

namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using support::contains;
using support::eventually;
using support::site;
using tenure::term;
using lines = std::vector<std::string>;

std::string path_in(const site& at, const std::string& rest) { return "/api/v1/namespaces/" + at.space + '/' + rest; }

/// The example, with its Deployment's arguments and its ServiceAccount's token.
struct operator_pod {
  operator_pod(const site& at, const json& pod, const std::string& identity, std::uint16_t server_port = 0)
      : process{command(at, pod, identity, server_port)} {}

  lines command(const site& at, const json& pod, const std::string& identity, std::uint16_t server_port) const {
    lines arguments = pod.at("containers").at(0).at("args");
    const auto token = at.server.mint_token(at.space, pod.at("serviceAccountName"));
    arguments.insert(arguments.begin(), TENURE_BIN_DIR "/website-operator");
    arguments.insert(arguments.end(), {"--kubeconfig=" + at.server.kubeconfig({token, server_port, at.space}),
                                       "--leader-elect-identity=" + identity,
                                       "--leader-elect-resume-file=", "--health-probe-bind-address=" + probes.address(),
                                       "--metrics-bind-address=" + metrics.address()});
    return arguments;
  }

  [[nodiscard]] support::http_reply get(const std::string& path) const {
    return support::fetch({.url = "http://" + (path == "/metrics" ? metrics : probes).address() + path});
  }

  [[nodiscard]] bool comes_to_pass(const std::string& path) const {
    return eventually([&] { return get(path).ok(); });
  }

  support::reserved_port probes;
  support::reserved_port metrics;
  support::process process;
};

json deploy(const site& at) {
  at.server.deploy(TENURE_BIN_DIR "/website-operator", at.space);
  const auto token = at.server.mint_token(at.space, "website-operator");
  REQUIRE(eventually([&] { return at.server.request("GET", path_in(at, "configmaps"), {}, token).ok(); }));
  CHECK(at.server.request("GET", path_in(at, "secrets"), {}, token).status == 403);
  CHECK(at.server.request("GET", support::lease_path(at.space, "somebody-elses"), {}, token).status == 403);
  const auto path = "/apis/apps/v1/namespaces/" + at.space + "/deployments/website-operator";
  return at.server.request("GET", path).json().at("spec").at("template").at("spec");
}

void check_order(const std::string& log, const lines& parts) {
  INFO(log);
  std::size_t at = 0;
  for (const auto& part : parts) {
    INFO(part);
    at = log.find(part, at);
    REQUIRE(at != std::string::npos);
  }
}

}  // namespace

TEST_CASE("normal stop: the Lease is held while the work winds down, and released only afterwards") {
  const site at;
  std::string holder_at_the_end;
  tenure::manager manager{at.connect(), {.lease = "main", .identity = "a", .timings = {60s, 40s, 100ms}}};
  manager.add("work", [&](const term& current) {
    manager.request_stop();
    current.wait();
    const auto renewals = [&] { return manager.health().leases.at(0).election.renewals; };
    const auto before = renewals();
    if (eventually([&] { return renewals() >= before + 3; })) holder_at_the_end = at.holder("main");
  });
  CHECK(manager.run({}).exit_code() == 0);
  CHECK(holder_at_the_end == "a");
  CHECK(at.holder("main").empty());
}

TEST_CASE("renewal failure: every leader runnable has ended before run returns") {
  const site at;
  support::proxy network{at.server.port()};
  std::atomic<int> started{0};
  std::atomic<int> ended{0};
  tenure::manager manager{at.connect({.port = network.port()}),
                          {.lease = "main", .identity = "a", .timings = {60s, 4s, 1s}}};
  for (const auto drain : {0ms, 300ms}) {
    manager.add("drains for " + tenure::format_duration(drain), [&, drain](const term& current) {
      if (++started == 2) network.set(support::fault::black_hole);
      current.wait();
      std::this_thread::sleep_for(drain);
      ended += current.lost() ? 1 : 0;
    });
  }
  CHECK(manager.run({}).exit_code() == 75);
  CHECK(ended == 2);
  CHECK(at.holder("main") == "a");
}

TEST_CASE("a term is recorded in Events, as client-go records it") {
  const site at;
  const auto cluster = at.connect();
  tenure::manager manager{cluster,
                          {.lease = "main", .identity = "a", .on_event = tenure::kubernetes::event_recorder{cluster}}};
  manager.add("work", [&](const term&) { manager.request_stop(); });
  manager.run({});
  json events;
  REQUIRE(eventually(
      [&] { return (events = at.server.request("GET", path_in(at, "events")).json()["items"]).size() == 2; }));
  CHECK(events[0]["message"] == "a became leader");
  CHECK(events[1]["message"] == "a stopped leading");
  CHECK(events[1]["reason"] == "LeaderElection");
  CHECK(events[1]["source"]["component"] == "a");
  const auto lease = at.server.request("GET", support::lease_path(at.space, "main")).json();
  CHECK(events[1]["involvedObject"]["uid"] == lease.at("metadata").at("uid"));
}

TEST_CASE("Events that cannot be recorded hold up no handover, and are reported") {
  const site at;
  support::proxy network{at.server.port()};
  const auto fault = GENERATE(support::fault::black_hole, support::fault::refuse);
  network.set(fault);
  std::atomic<bool> reported{false};
  const auto next = [&](const tenure::event& e) { reported = reported || e.message.starts_with("cannot record"); };
  const tenure::kubernetes::event_recorder recorder{at.connect({.port = network.port()}), next};
  tenure::manager manager{at.connect(), {.lease = "main", .on_event = recorder}};
  manager.add("work", [&](const term&) { manager.request_stop(); });
  CHECK(manager.run({}).exit_code() == 0);
  CHECK(at.holder("main").empty());
  if (fault != support::fault::refuse) return;
  CHECK(eventually([&] {
    recorder({});
    return reported.load();
  }));
}

TEST_CASE("a flapping leader records a burst of Events, and no more") {
  const site at;
  const tenure::kubernetes::event_recorder recorder{at.connect(), {}};
  const tenure::event flap{.kind = tenure::event_kind::started_leading, .lease = at.space + "/main", .identity = "a"};
  for (int i = 0; i < 40; ++i) recorder(flap);
  recorder({.kind = flap.kind, .lease = at.space + '/' + std::string(253, 'x'), .identity = "last"});
  json events;
  REQUIRE(eventually([&] {
    events = at.server.request("GET", path_in(at, "events")).json().at("items");
    return std::ranges::any_of(events, [](const json& e) { return e.at("message") == "last became leader"; });
  }));
  CHECK(events.size() == 26);
}

TEST_CASE("the example operator reconciles, and hands over in order, with only its own rights") {
  const site at;
  const auto pod = deploy(at);
  const auto probe = [&](const char* kind) -> std::string { return pod["containers"][0][kind]["httpGet"]["path"]; };
  const auto sites = "/apis/example.com/v1/namespaces/" + at.space + "/websites";
  const auto serves = [&](const char* html) {
    return eventually([&] {
      const auto reply = at.server.request("GET", path_in(at, "configmaps/shop-html"));
      return reply.ok() && reply.json().at("data").at("index.html") == html;
    });
  };
  const auto token = [](const operator_pod& leader) {
    return std::stoull(leader.get("/leader").json().at("leases").at(0).at("token").get<std::string>());
  };
  const std::string shop =
      R"({"apiVersion": "example.com/v1", "kind": "Website", "metadata": {"name": "shop"}, "spec": {"html": "3"}})";
  REQUIRE(eventually([&] { return at.server.request("POST", sites, shop).ok(); }));

  const operator_pod a{at, pod, "a"};
  REQUIRE(a.comes_to_pass("/leader"));
  REQUIRE(serves("3"));
  const auto first_token = token(a);
  CHECK_THAT(a.get("/metrics").body, contains("leader_election_master_status{name=\"website-operator\"") &&
                                         contains("workqueue_adds_total{controller=\"websites\""));

  const operator_pod b{at, pod, "b"};
  REQUIRE(b.comes_to_pass(probe("readinessProbe")));
  CHECK(b.get(probe("livenessProbe")).status == 200);
  CHECK(b.get("/leader").status == 503);

  CHECK(a.process.stop(SIGTERM) == 0);
  const std::string lease = "/website-operator ";
  check_order(a.process.err(), {"started probes", "started caches", lease + "campaigning", lease + "started_leading",
                                "the manager is stopping", lease + "stopped_leading", lease + "released",
                                "stopped caches", "stopped probes", "the manager ended with code 0\n"});
  REQUIRE(b.comes_to_pass("/leader"));
  REQUIRE(at.server.request("PATCH", sites + "/shop", R"({"spec": {"html": "4"}})").ok());
  REQUIRE(serves("4"));
  CHECK(token(b) > first_token);
  REQUIRE(at.server.request("DELETE", sites + "/shop").ok());
  CHECK(eventually([&] { return at.server.request("GET", sites + "/shop").status == 404; }));

  std::string described;
  CHECK(eventually([&] {
    described = at.kubectl({"describe", "lease", "website-operator"});
    return described.find("b became leader") != std::string::npos;
  }));
  CHECK_THAT(described, contains("LeaderElection") && contains("a became leader"));
  CHECK(b.process.stop(SIGTERM) == 0);
  CHECK_THAT(a.process.err() + b.process.err(), !contains(" error: ") && !contains("cannot record"));
  CHECK(at.holder("website-operator").empty());
}

TEST_CASE("the example operator exits cleanly, with no Lease, while its cache never syncs") {
  const site at;
  support::proxy network{at.server.port()};
  network.set(support::fault::black_hole);
  const operator_pod a{at, deploy(at), "a", network.port()};
  REQUIRE(a.comes_to_pass("/healthz"));
  CHECK(eventually([&] { return a.get("/readyz/started").body.find("\"cache\"") != std::string::npos; }));
  CHECK(a.process.stop(SIGTERM) == 0);
  CHECK_THAT(a.process.err(), !contains("campaigning"));
}
