// Missing rights, a server that goes away, and a process that ends, on a real API server.

#include <atomic>

#include <tenure/testing/manual_clock.hpp>

#include "setup.hpp"
#include "support/fixture/proxy.hpp"

namespace kube_test {

TEST_CASE("a missing right is named once, and granting it heals") {
  const std::string missing = GENERATE("get", "create", "update");
  const site here;
  std::vector<std::string> verbs{"get", "create", "update", "watch"};
  std::erase(verbs, missing);
  if (missing == "update") as<tenure::written>(create(here.cluster.lease("x"), {}));
  const candidate standby{
      here.connect({.token = plane().service_account(here.space, "operator", {{.verbs = verbs}})}).lease("x")};

  const auto fault = standby.errors.at(0);
  CHECK(fault.code == tenure::errc::forbidden);
  CHECK_THAT(fault.message,
             contains("grant \"" + missing + "\" on leases.coordination.k8s.io in namespace \"" + here.space));
  REQUIRE(eventually([&] { return standby.elector.status().request_failures >= 3; }));
  CHECK(standby.errors.size() == 1);
  plane().grant(here.space, "operator", {{.verbs = {missing}}});
  standby.await_term();
}

TEST_CASE("the shipped manifests give an election its rights and its priority") {
  const clean_environment here;
  const std::string manifests = TENURE_SOURCE_DIR "/examples/manifests/";
  const auto admin = "--kubeconfig=" + plane().kubeconfig();
  REQUIRE(kubectl({admin, "create", "namespace", "my-namespace"}).code == 0);
  auto schema = support::read_file(manifests + "flow-schema.yaml");
  if (!plane().request("GET", "/apis/flowcontrol.apiserver.k8s.io/v1").ok()) {  // As the manual says, before 1.29.
    schema = replaced(schema, "k8s.io/v1\n", "k8s.io/v1beta2\n");
  }
  REQUIRE(kubectl({admin, "create", "--namespace=my-namespace", "-f", manifests + "lease-rbac.yaml", "-f",
                   here.files.write("flow-schema.yaml", schema)})
              .code == 0);
  const auto file = plane().kubeconfig(
      {.token = plane().mint_token("my-namespace", "my-operator"), .namespace_name = "my-namespace"});
  const auto lease = k8s::connect({.kubeconfig = file}).lease("my-operator");
  const candidate leader{lease};
  leader.await_term();
  leader.check_term_goes_on();
  const collected<tenure::read_result> seen;
  const auto watch = lease.watch(tenure::watch_sink{seen});
  as<tenure::snapshot>(seen.at(0));

  CHECK(eventually([&] {
    const auto metrics = plane().request("GET", "/metrics").body;
    return metrics.find(
               R"(dispatched_requests_total{flow_schema="my-operator-election",priority_level="leader-election"})") !=
           std::string::npos;
  }));
}

TEST_CASE("a term outlives a restart of the API server and a frozen etcd, and a standby's watch resumes") {
  const site here;
  candidate leader{here.cluster.lease("x")};
  leader.await_term();
  const candidate standby{here.connect().lease("x")};
  REQUIRE(eventually([&] { return standby.elector.status().leader == leader.elector.identity(); }));

  plane().freeze_etcd();
  const auto frozen = fetch(here.cluster.lease("x"), 1s);
  plane().thaw_etcd();
  CHECK(as<tenure::failure>(frozen).code == tenure::errc::timed_out);
  leader.check_term_goes_on();

  plane().restart_server();
  leader.check_term_goes_on();
  CHECK(standby.elector.status().terms == 0);
  CHECK(eventually([&] {
    const auto metrics = plane().request("GET", "/metrics").body;
    return metrics.find(R"(longrunning_requests{component="apiserver",group="coordination.k8s.io",)"
                        R"(resource="leases",scope="resource",subresource="",verb="WATCH",version="v1"} 1)") !=
           std::string::npos;
  }));
  leader.elector.request_stop();
  standby.await_term();
}

/// Counts the requests that await an answer, so that a manual clock can stand still while a real server works.
struct counted_lease {
  k8s::lease_lock lease;
  std::shared_ptr<std::atomic<int>> open = std::make_shared<std::atomic<int>>();

  template <class Reply>
  [[nodiscard]] Reply counting(const Reply& reply) const {
    ++*open;
    return Reply{[reply, count = open](auto result) {
      reply(std::move(result));
      --*count;
    }};
  }

  [[nodiscard]] std::string name() const { return lease.name(); }
  void read(tenure::duration limit, const tenure::read_reply& reply) const { lease.read(limit, counting(reply)); }
  void create(const tenure::record& value, tenure::duration limit, const tenure::write_reply& reply) const {
    lease.create(value, limit, counting(reply));
  }
  void replace(const tenure::store_version& expected, const tenure::record& value, tenure::duration limit,
               const tenure::write_reply& reply) const {
    lease.replace(expected, value, limit, counting(reply));
  }
};

TEST_CASE("the tolerant preset rides out a minute without the API") {
  const site here;
  support::proxy proxy{plane().port()};
  const counted_lease lease{here.connect({.port = proxy.port()}).lease("x")};
  const tenure::testing::manual_clock time;
  tenure::elector elector{lease, {.timings = tenure::presets::tolerant, .on_event = {}}, time};
  const auto pass = [&](std::chrono::seconds span) {
    for (; span > 0s; --span) {
      time.advance(1s);
      REQUIRE(eventually([&] { return *lease.open == 0; }));
    }
  };
  elector.start();
  while (!elector.current_term()) pass(1s);
  pass(24s);  // The worst moment is just before a renewal.
  proxy.set(support::fault::refuse);
  pass(60s);
  CHECK(elector.status().renewal_failures > 0);
  proxy.set(support::fault::none);
  pass(120s);
  CHECK(elector.current_term());
  CHECK(elector.status().terms == 1);
}

TEST_CASE("a process ends cleanly with requests under way, and its children leave them alone") {
  const auto file = plane().kubeconfig();
  const auto run = [&](const std::string& mode) {
    support::process_options options;
    // A leak checker in a forked child cannot see what the parent's threads hold.
    if (mode == "fork") options.environment = {"LSAN_OPTIONS=detect_leaks=0"};
    const auto ended = support::run({TENURE_BIN_DIR "/kubernetes-exit", file, mode}, options);
    INFO(mode << ": " << ended.err);
    REQUIRE(ended.code == 0);
    return ended.out;
  };
  for (int round = 0; round < 3; ++round) {
    CHECK(run("destroy") == "answered\n");
    CHECK(run("leave") == "answered\n");
  }
  CHECK_THAT(run("fork"), contains("connect again after fork\nanswered\n"));
  CHECK_THAT(run("exec"), contains(" 2 -> ") && !contains("socket:") && !contains("eventfd"));
}

TEST_CASE("a resolver that hangs delays neither a later request nor the exit") {
  const clean_environment here;
  const auto file = here.files.write("config", config_text({{"server", "https://stuck.invalid"}}, json::object()));
  const auto ended = support::run({TENURE_BIN_DIR "/kubernetes-exit", file, "once"});
  CHECK(ended.code == 0);
  CHECK_THAT(ended.out, contains("resolving") && contains("in time") && !contains("answered"));
}

}  // namespace kube_test
