// `tenure run` on a real API server and etcd: probes, Events, the label, and scheduled jobs.

#include <csignal>

#include <optional>
#include <sstream>
#include <string>

#include "cluster/etcd/administrator.hpp"
#include "cluster/steps/cluster.hpp"
#include "support/fixture/etcd_cluster.hpp"
#include "support/fixture/http.hpp"
#include "support/fixture/port.hpp"
#include "unit/command/host.hpp"

using namespace command;

namespace {

struct service : command_site {
  support::scratch folder;
  std::string pods = "/api/v1/namespaces/" + space + "/pods";

  [[nodiscard]] words wrap(const words& flags, const std::string& script) const {
    return line(words{"run", "job"} + flags) + words{"--", "sh", "-c", script};
  }

  /// Its server is healthy once the file NAME exists, and drains until the file "drained" does.
  [[nodiscard]] process pod(const std::string& name, const support::reserved_port& port) const {
    const json wanted{{"metadata", {{"name", name}}}, {"spec", {{"containers", {{{"name", "c"}, {"image", "c"}}}}}}};
    REQUIRE(server.request("POST", pods, wanted.dump()).ok());
    const std::string drain = "trap 'until [ -e " + folder / "drained" + " ]; do sleep 0.05; done; exit 0' TERM; ";
    return process{
        wrap(long_lease + words{"--identity", name, "--note", name + ".example:80", "--events",
                                "--leader-label=example.com/db=primary", "--health-probe-bind-address", port.address(),
                                "--metrics-bind-address", port.address(), "--health-command",
                                "test -e " + folder / name, "--health-start-period=10m", "--grace-period=none"},
             drain + idle),
        {.environment = {"POD_NAME=" + name}}};
  }

  [[nodiscard]] std::string labelled() const {
    std::string names;
    const auto list = server.request("GET", pods + "?labelSelector=example.com/db%3Dprimary").json();
    for (const auto& one : list.at("items")) names += one.at("metadata").at("name").get<std::string>();
    return names;
  }

  [[nodiscard]] bool has_event(const std::string& text) const {
    return server.request("GET", "/api/v1/namespaces/" + space + "/events").body.find(text) != std::string::npos;
  }
};

support::http_reply get(const support::reserved_port& port, const std::string& target) {
  return support::fetch({.url = "http://" + port.address() + target});
}

}  // namespace

TEST_CASE_METHOD(service, "probes, metrics, Events and the label follow a wrapped server") {
  const support::reserved_port port_a;
  const support::reserved_port port_b;
  const auto a = pod("a", port_a);
  REQUIRE(a.wait_for_text(stream::out, "up"));
  const auto b = pod("b", port_b);
  REQUIRE(b.wait_for_text(stream::err, "waiting for"));
  for (const auto* port : {&port_a, &port_b}) {
    CHECK(get(*port, "/healthz").status == 200);
    CHECK(get(*port, "/readyz").status == 200);
    CHECK(get(*port, "/leader").status == 503);
  }
  CHECK(eventually([&] { return has_event("a became leader"); }));
  CHECK(labelled().empty());

  folder.write("a", "");
  CHECK(eventually([&] { return labelled() == "a"; }));
  CHECK(get(port_a, "/leader").status == 200);
  for (const auto* port : {&port_a, &port_b}) CHECK_THAT(get(*port, "/leader").body, contains("a.example:80"));
  const std::string gauge = R"(leader_election_master_status{name="job",lease_namespace=")" + space + "\"} ";
  CHECK_THAT(get(port_a, "/metrics").body, contains(gauge + '1'));
  CHECK_THAT(get(port_b, "/metrics").body, contains(gauge + '0'));

  a.signal(SIGTERM);
  CHECK(eventually([&] { return labelled().empty() && get(port_a, "/leader").status == 503; }));
  CHECK(get(port_a, "/readyz").status == 500);
  CHECK(lease()["spec"]["holderIdentity"] == "a");

  folder.write("b", "");
  folder.write("drained", "");
  CHECK(a.wait() == 0);
  CHECK(eventually([&] { return labelled() == "b" && has_event("a stopped leading"); }));
  CHECK(b.stop(SIGTERM) == 0);
}

TEST_CASE_METHOD(service, "a bad label or a port that is taken gives 2, and touches no Lease") {
  const support::reserved_port port;
  const auto taken = port.listen();
  for (const words& flags : {words{"--leader-label", "no spaces"}, words{"--metrics-bind-address", port.address()}}) {
    const auto refused = support::run(wrap(flags, "echo ran"));
    CHECK(refused.code == 2);
    CHECK_THAT(refused.err, contains(flags.front()));
  }
  CHECK(lease()["code"] == 404);
}

TEST_CASE_METHOD(service, "a scheduled job recovers from a run whose node died") {
  const process lost{wrap(long_lease, idle)};
  REQUIRE(lost.wait_for_text(stream::out, "up"));
  lost.freeze();
  ::kill(keeper_of(lost), SIGKILL);
  lost.stop(SIGKILL);
  const words cron{"--wait=0s", "--wall-clock-skew=5s"};
  CHECK(support::run(wrap(cron, "echo ran")).code == 1);

  patch_lease({{"spec", {{"renewTime", "2020-01-01T00:00:00.000000Z"}}}});
  const auto recovered = support::run(wrap(cron, "echo ran"));
  INFO(recovered.err);
  CHECK(recovered.out == "ran\n");
}

TEST_CASE_METHOD(service, "--wait 0s does not take its own unanswered bid for a rival's") {
  REQUIRE(ask({"acquire", "job", "--holder=earlier"}).code == 0);
  REQUIRE(ask({"release", "job", "--holder=earlier"}).code == 0);
  auto proxy = go_through_proxy();
  proxy.intercept({.method = "PUT", .action = support::interference::lose_reply});
  const auto ended = support::run(wrap({"--wait=0s"}, "echo ran"));
  INFO(ended.err);
  CHECK(ended.out == "ran\n");
}

TEST_CASE_METHOD(service, "--wait does not count the time of a credential plugin") {
  const json credential{{"apiVersion", "client.authentication.k8s.io/v1"},
                        {"kind", "ExecCredential"},
                        {"status", {{"token", server.admin_token()}}}};
  const json plugin{{"apiVersion", credential["apiVersion"]},
                    {"interactiveMode", "Never"},
                    {"command", "sh"},
                    {"args", {"-c", "sleep 3; cat " + folder.write("credential", credential.dump())}}};
  const json place{{"server", server.url()}, {"certificate-authority", server.server_ca().file()}};
  const json config{{"current-context", "c"},
                    {"contexts", {{{"name", "c"}, {"context", {{"cluster", "c"}, {"user", "c"}}}}}},
                    {"clusters", {{{"name", "c"}, {"cluster", place}}}},
                    {"users", {{{"name", "c"}, {"user", {{"exec", plugin}}}}}}};
  kubeconfig = folder.write("kubeconfig", config.dump());
  const auto ended = support::run(wrap({"--wait=0s", "--renew-deadline=2900ms", "--retry-period=200ms"}, "echo ran"));
  INFO(ended.err);
  CHECK(ended.out == "ran\n");
}

TEST_CASE_METHOD(host, "on etcd, the keeper releases as the same user, and a scheduled job recovers") {
  const support::etcd_cluster etcd{1, std::nullopt, {.flags = {"--bcrypt-cost=4"}}};
  etcd_test::administrator{etcd}.enable_users();
  const auto on_etcd = [&](const std::string& name, const words& rest) {
    return process{words{path, name, "/app/job", "--etcd", etcd.url(), "--etcd-user=app"} + rest,
                   {.environment = {std::string{"TENURE_ETCD_PASSWORD="} + etcd_test::administrator::password,
                                    "TENURE_RUN_LOG_FORMAT=json"}}};
  };
  const auto leader = on_etcd("run", long_lease + words{"--", "sh", "-c", marked("setsid -f sleep 180; " + idle)});
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  const auto rival = on_etcd("run", long_lease + words{"--", "flock", "-n", folder / "work", "true"});
  REQUIRE(rival.wait_for_text(stream::err, "waiting for"));
  leader.signal(SIGKILL);
  CHECK(rival.wait() == 0);
  std::istringstream lines{leader.err() + rival.err()};
  for (std::string line; std::getline(lines, line);) CHECK((json::accept(line) && !contains("SECRET").match(line)));

  REQUIRE(on_etcd("acquire", {"--holder=dead", "--lease-duration=1s"}).wait() == 0);
  CHECK(eventually([&] { return on_etcd("run", {"--wait=0s", "--", "true"}).wait() == 0; }));
}

TEST_CASE_METHOD(host, "on etcd, a deputy takes over from a frozen leader, whose command has ended by then") {
  const support::etcd_cluster etcd;
  const auto beating = [&](const std::string& identity, const words& command) {
    return process{words{path, "run", "/app/job", "--etcd", etcd.url(), "--identity", identity,
                         "--heartbeat-address=127.0.0.1:0", "--heartbeat-timeout=6s"} +
                   long_lease + words{"--"} + command};
  };
  const auto leader = beating("leader", {"sh", "-c", marked(idle)});
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  const auto deputy = beating("deputy", {"flock", "-n", folder / "work", "true"});
  REQUIRE(leader.wait_for_text(stream::err, R"("deputy" is the deputy)"));
  leader.freeze();
  CHECK(deputy.wait() == 0);
  leader.thaw();
  CHECK(leader.wait().value() != 0);
}
