// What `operator_program` does without a cluster, and the parts that it is made of.

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include <tenure/kubernetes/detail/config/yaml.hpp>
#include <tenure/kubernetes/manifests.hpp>
#include <tenure/manager/metrics_registry.hpp>

#include "every_field.hpp"
#include "support/catch.hpp"
#include "support/fixture/process.hpp"
#include "support/promtool.hpp"

namespace typed {
namespace {

using support::contains;
using words = std::vector<std::string>;

support::finished run_operator(words flags) {
  flags.insert(flags.begin(), TENURE_BIN_DIR "/database-operator");
  return support::run(flags, {.environment = {"KUBECONFIG=/dev/null", "KUBERNETES_SERVICE_HOST"}});
}

std::vector<json> printed(words flags) {
  flags.insert(flags.end(), {"--print-manifests", "--namespace", "home", "--image=shop:1"});
  const auto ran = run_operator(flags);
  REQUIRE(ran.code == 0);
  json first;
  std::vector<json> all;
  REQUIRE_FALSE(tenure::detail::kube::parse_yaml(ran.out, first, &all));
  all.push_back(first);
  return all;
}

/// Where each role is, and what it allows there for `resource`.
words grants(const std::vector<json>& objects, const std::string& resource) {
  words found;
  for (const auto& each : objects) {
    for (const auto& rule : each.value("rules", json::array())) {
      if (rule.at("resources").at(0) == resource)
        found.push_back(each.at("metadata").value("namespace", "*") + rule.at("verbs").dump());
    }
  }
  return found;
}

}  // namespace

TEST_CASE("the printed rights are where the operator works, and its flags go on into its Deployment") {
  const std::string owned = R"(["create","delete","get","list","patch","watch"])";
  CHECK(grants(printed({}), "jobs") == words{"home" + owned});
  CHECK(grants(printed({}), "pods").empty());
  CHECK(grants(printed({"--watch-namespaces=a, b"}), "jobs") == words{'a' + owned, 'b' + owned});
  const auto everywhere = printed({"--watch-namespaces", "*", "--workers=8", "--leader-elect-resource-name=$(x)"});
  CHECK(grants(everywhere, "jobs") == words{'*' + owned});
  CHECK(grants(everywhere, "leases") == words{R"(home["create"])", R"(home["get","update","watch"])"});
  const auto deployment =
      std::ranges::find_if(everywhere, [](const json& it) { return it.at("kind") == "Deployment"; });
  CHECK_THAT(deployment->at("/spec/template/spec/containers/0/args"_json_pointer).dump(),
             contains(R"-(["--watch-namespaces","*","--workers=8","--leader-elect-resource-name=$$(x)")-") &&
                 !contains("print"));
}

TEST_CASE("settings reach the Deployment however they were given, and the witness gets those that it heeds") {
  const auto ran = support::run({TENURE_BIN_DIR "/database-operator", "--print-manifests", "--namespace=a", "--image=b",
                                 "--leader-elect-trust-volume"},
                                {.environment = {"TENURE_LEADER_ELECT_LEASE_DURATION=1m"}});
  const auto witness = ran.out.find("initContainers");
  CHECK_THAT(ran.out.substr(0, witness), contains("--leader-elect-lease-duration=1m"));
  CHECK_THAT(ran.out.substr(witness), contains("trust-volume=true") && !contains("lease-duration"));
}

TEST_CASE("heartbeats are printed with the Pod's own address") {
  const auto all = json(printed({"--heartbeats", "--leader-elect-heartbeat-timeout=1s"})).dump();
  CHECK_THAT(all, contains("--leader-elect-heartbeat-address=[$(POD_IP)]:7946") && contains("status.podIP") &&
                      contains("--leader-elect-heartbeat-timeout=1s") && !contains(R"("--heartbeats")"));
  CHECK(run_operator({"--heartbeats"}).code == 2);
}

TEST_CASE("a witness does not mind what only the operator would refuse") {
  CHECK_THAT(run_operator({"--leader-elect-witness", "--workers=0"}).err, contains("a witness needs"));
}

TEST_CASE("each further Lease gets its rights, by name unless it is a shard's") {
  const auto objects = k8s::manifests_for({.name = "shop",
                                           .namespace_name = "home",
                                           .image = "shop:1",
                                           .leases = {{"", "gc"}, {"other", ""}},
                                           .settings = {.resource_name = "shop"}});
  const std::string named = R"(home["get","update","watch"])";
  CHECK(grants(objects, "leases") ==
        words{R"(home["create"])", named, named, R"(other["create","delete","get","list","patch","update","watch"])"});
}

TEST_CASE("a program's bad flag is named, and its help has its own flags") {
  const words print{"--print-manifests", "--namespace=a", "--image=b"};
  const auto refuses = [](words flags, const std::string& more, const std::string& named) {
    flags.push_back(more);
    const auto ran = run_operator(flags);
    CHECK((ran.code == 2 && ran.out.empty()));
    CHECK_THAT(ran.err, contains(named));
  };
  refuses({}, "--print-manifests", "needs --namespace and --image");
  refuses({}, "--image=b", "only for --print-manifests");
  refuses({}, "--wrokers=2", "--wrokers");
  refuses(print, "--workers=many", "--workers");
  refuses(print, "--workers=0", "workers");
  refuses(print, "--workers", "needs a value");
  refuses(print, "--namespace=A: b", "A: b");
  refuses(print, "--watch-namespaces=a,,b", "not a name");
  refuses(print, "--kubeconfig=x", "cannot go into a Deployment");
  refuses(print, "--leader-elect=false", "needs leader election");
  refuses(print, "--health-probe-bind-address=127.0.0.1:8081", "loopback");
  refuses(print, "--grace-period=soon", "--grace-period");
  const auto help = run_operator({"--help"});
  CHECK(help.code == 0);
  CHECK_THAT(help.out, contains("--workers VALUE") && contains("--print-manifests") && contains("--leader-elect"));
}

TEST_CASE("metrics of one's own are valid Prometheus text, whatever their labels hold") {
  const tenure::metrics_registry metrics;
  const auto calls = metrics.counter("calls_total", "Calls\\\nmade.");
  const auto size = metrics.gauge("size_bytes", "Size.", {"name"});
  const auto time = metrics.histogram("wait_seconds", "Waits.", {0.5, 2});
  calls.add();
  calls.add(1.5);
  size.set(1, {"gone"});
  size.forget({"gone"});
  size.set(-HUGE_VAL, {"a\"\n"});
  for (const double each : {0.5, 1.0, 9.0}) time.observe(each);
  support::check_metrics(metrics.text());
  CHECK_THAT(metrics.text(), contains("\ncalls_total 2.5\n") && contains(R"(size_bytes{name="a\"\n"} -Inf)") &&
                                 !contains("gone") && contains("wait_seconds_bucket{le=\"0.5\"} 1\n") &&
                                 contains("wait_seconds_count 3\n"));
  CHECK_THROWS_AS(calls.add(-1), std::invalid_argument);
  CHECK_THROWS_AS(size.set(1), std::invalid_argument);
  for (const char* name : {"a b", "1a", "wait_seconds_sum", "workqueue_depth"})
    CHECK_THROWS_AS(metrics.gauge(name, ""), tenure::settings_error);
  CHECK_THROWS_AS(metrics.histogram("h", "", {2, 1}), tenure::settings_error);
}

}  // namespace typed
