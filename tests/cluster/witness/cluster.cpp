// Witnesses and Leases on a real API server.

#include <csignal>

#include <chrono>
#include <cstdint>
#include <future>
#include <list>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <tenure/elector.hpp>
#include <tenure/kubernetes/client.hpp>
#include <tenure/resume.hpp>
#include <tenure/resume/detail/write_horizon.hpp>

#include "support/catch.hpp"
#include "support/fixture/control_plane.hpp"
#include "support/fixture/history.hpp"
#include "support/fixture/proxy.hpp"
#include "support/scratch.hpp"
#include "support/site.hpp"

namespace {

using nlohmann::json;
using support::contains;
using support::eventually;
using support::expect_event;
using support::process;
using support::stream;
using flags = std::vector<std::string>;

constexpr const char* todays = TENURE_BIN_DIR "/contender";

/// A namespace, and the processes of some pods. Whatever happens under an hour's lease was no expiry.
struct pods : support::site {
  std::string kubeconfig = "--kubeconfig=" + write_kubeconfig();
  support::scratch volume;
  std::string resume_flag = "--resume-file=" + volume / "resume";
  std::list<process> contenders;

  const process& start(const char* program, flags more, const std::string& first_words) {
    more.insert(more.begin(),
                {program, kubeconfig, "--name=x", "--lease-duration=1h", "--renew-deadline=5m", "--retry-period=1s"});
    const auto& started = contenders.emplace_back(more);
    REQUIRE(started.wait_for_text(stream::err, first_words));
    return started;
  }

  const process& leader(const char* program = todays) {
    const auto& started = start(program, {resume_flag}, "started_leading");
    expect_event(started, "started");
    return started;
  }

  const process& standby(const char* program = todays) { return start(program, {}, "new_leader"); }

  /// Its own namespace is another than the Leases'.
  [[nodiscard]] process witness(const support::kubeconfig_options& access = {}) const {
    process started{{TENURE_BIN_DIR "/tenure", "witness", resume_flag, "--kubeconfig", server.kubeconfig(access)}};
    REQUIRE(started.wait_for_text(stream::err, "following"));
    return started;
  }
};

TEST_CASE_METHOD(pods, "a witness with the least rights releases a Lease, and keeps what else it holds") {
  const auto token = server.service_account(space, "witness", {{.verbs = {"get", "watch", "update"}}});
  const auto& first = leader();
  const auto beside = witness({.token = token});
  REQUIRE(server.request("PATCH", support::lease_path(space, "x"), R"({"metadata":{"labels":{"a":"b"}}})").ok());
  const auto& second = standby();
  first.stop(SIGKILL);
  CHECK(expect_event(second, "started").token > expect_event(first, "started").token);
  CHECK(stored("x")["metadata"]["labels"]["a"] == "b");
  CHECK(beside.stop(SIGTERM) == 0);
  CHECK_THAT(beside.err(), !contains("error") && !contains("warning"));
}

TEST_CASE_METHOD(pods, "each missing right is reported while the leader lives") {
  const auto [granted, missing] = GENERATE(table<flags, std::string>(
      {{{"get", "watch"}, "update"}, {{"watch", "update"}, "get"}, {{"get", "update"}, "watch"}}));
  const auto token = server.service_account(space, "witness", {{.verbs = granted}});
  const auto& first = leader();
  const auto beside = witness({.token = token});
  CHECK(beside.wait_for_text(stream::err, "grant \"" + missing + "\" on leases"));

  // It needs no watch to release, and takes up a right that comes late.
  if (missing != "watch") server.grant(space, "witness", {{.verbs = {missing}}});
  first.stop(SIGKILL);
  CHECK(beside.wait_for_text(stream::err, " released: "));
}

TEST_CASE_METHOD(pods, "a witness releases through an outage, and finishes that at SIGTERM") {
  support::proxy proxy{server.port()};
  const auto& first = leader();
  const auto beside = witness({.port = proxy.port()});
  const auto& second = standby();
  proxy.set(GENERATE(support::fault::refuse, support::fault::black_hole));
  first.stop(SIGKILL);
  REQUIRE(beside.wait_for_text(stream::err, "has ended"));
  REQUIRE(beside.wait_for_text(stream::err, " error: "));
  beside.signal(SIGTERM);
  CHECK(second.out().empty());
  proxy.set(support::fault::none);
  expect_event(second, "started");
  CHECK(beside.wait() == 0);
}

TEST_CASE_METHOD(pods, "a spread does not defer to a member whose witness has released for it") {
  const auto member = [&](flags more) -> const process& {
    more.insert(more.begin(), {todays, kubeconfig, "--name=x", "--spread=group", "--lease-duration=5h",
                               "--renew-deadline=3h", "--retry-period=1h"});
    return contenders.emplace_back(more);
  };
  const auto& first = member({resume_flag});
  expect_event(first, "started");
  const auto beside = witness();
  const auto& second = member({});
  REQUIRE(second.wait_for_text(stream::err, "members in the spread group: 2"));
  first.stop(SIGKILL);
  expect_event(second, "started");
}

TEST_CASE_METHOD(pods, "only a bound write that has no precondition is noted while it is in flight") {
  namespace k8s = tenure::kubernetes;
  using namespace std::chrono_literals;
  const k8s::resource maps{"v1", "configmaps", space};
  const auto named = [](const char* field, const json& value) { return json{{"metadata", {{field, value}}}}; };
  const auto version = k8s::client{cluster}.create(maps, named("name", "m")).body["metadata"]["resourceVersion"];
  support::proxy link{server.port(), server.server_ca()};
  const k8s::client slow{k8s::connect({.kubeconfig = server.kubeconfig({.port = link.port()})})};
  tenure::elector elector{cluster.lease("x"), {.resume = tenure::open_resume_file(volume / "resume"), .on_event = {}}};
  std::promise<tenure::term> began;
  elector.start({}, [&](tenure::term term) {
    began.set_value(term);
    term.wait();
  });
  const auto api = slow.bound_to(began.get_future().get());
  const auto is_noted = [&] {
    return tenure::detail::write_horizon::left_in(support::read_file(volume / "resume")) > 0s;
  };

  REQUIRE(api.patch(maps, "m", json::object()));
  CHECK_FALSE(is_noted());
  const auto lose = [&](const char* method) {
    link.intercept({.method = method, .action = support::interference::lose_reply});
  };
  lose("PATCH");
  CHECK_FALSE(api.patch(maps, "m", named("resourceVersion", version), k8s::patch_type::merge, {.limit = 500ms}));
  lose("POST");
  CHECK_FALSE(api.create(maps, named("name", "n"), {.limit = 500ms}));
  CHECK_FALSE(is_noted());
  lose("PATCH");
  auto write = std::async(std::launch::async, [&] { return api.patch(maps, "m", json::object()); });
  CHECK(eventually(is_noted));
  CHECK_FALSE(write.get());
}

TEST_CASE_METHOD(pods, "a write that is held while its leader is killed lands before the successor begins") {
  const auto map = "/api/v1/namespaces/" + space + "/configmaps";
  REQUIRE(server.request("POST", map, R"({"metadata": {"name": "m"}})").ok());
  support::proxy link{server.port(), server.server_ca()};
  link.intercept({.method = "PATCH", .action = support::interference::hold});
  const auto direct = std::exchange(kubeconfig, "--kubeconfig=" + write_kubeconfig({.port = link.port()}));
  const auto& first = start(todays, {resume_flag, "--write=m"}, "started_leading");
  kubeconfig = direct;
  REQUIRE(eventually([&] { return link.interceptions_left() == 0; }));
  const auto& second = standby();
  const auto beside = witness();
  first.stop(SIGKILL);
  REQUIRE(beside.wait_for_text(stream::err, "has ended"));

  CHECK_FALSE(second.wait_for_text(stream::out, "started", std::chrono::milliseconds{300}));
  link.release_held();
  REQUIRE(eventually([&] { return server.request("GET", map + "/m").json().contains("data"); }));
  CHECK(second.out().empty());
  expect_event(second, "started");
}

TEST_CASE_METHOD(pods, "all shards of a dead leader work again") {
  const auto& first = start(todays, {"--shards=8", resume_flag}, "started_leading");
  const auto leads_all = [](const process& one) {
    return eventually([&] { return support::parse_lines(one.out()).size() == 8; });
  };
  REQUIRE(leads_all(first));
  const auto beside = witness();
  const auto& second = start(todays, {"--shards=8"}, "new_leader");
  first.stop(SIGKILL);
  CHECK(leads_all(second));
}

TEST_CASE_METHOD(pods, "all Leases of a dead manager work again") {
  flags names{"--manager"};
  for (int i = 1; i < 30; ++i) names.push_back("--name=x" + std::to_string(i));
  auto noting = names;
  noting.push_back(resume_flag);
  const auto& first = start(todays, noting, "started_leading");
  const auto leads_all = [](const process& one) {
    return eventually([&] { return support::parse_lines(one.out()).size() == 30; });
  };
  REQUIRE(leads_all(first));
  const auto beside = witness();
  const auto& second = start(todays, names, "new_leader");
  first.stop(SIGKILL);
  CHECK(leads_all(second));
}

#ifdef TENURE_HAS_RELEASED_CONTENDER
TEST_CASE_METHOD(pods, "a witness serves a released leader, and a released standby takes its release") {
  constexpr const char* released = TENURE_BIN_DIR "/released-contender";
  const auto& first = leader(released);
  const auto beside = witness();
  const auto& second = standby(released);
  first.stop(SIGKILL);
  expect_event(second, "started");
  CHECK(second.stop(SIGTERM) == 0);

  // Each version takes the file over from the other, and is witnessed in its turn.
  for (const char* program : {todays, released, released, todays}) {
    const auto& next = leader(program);
    next.stop(SIGKILL);
    CHECK_THAT(next.err(), !contains("cannot be written"));
    REQUIRE(eventually([&] { return holder("x").empty(); }));
  }
}

TEST_CASE_METHOD(pods, "a released leader resumes while a witness cannot reach the server") {
  constexpr const char* released = TENURE_BIN_DIR "/released-contender";
  support::proxy proxy{server.port()};
  proxy.set(support::fault::refuse);
  const auto& first = leader();
  const auto beside = witness({.port = proxy.port()});
  first.stop(SIGKILL);
  REQUIRE(beside.wait_for_text(stream::err, "has ended"));
  const auto& second = leader(released);
  const auto resumed = holder("x");
  proxy.set(support::fault::none);
  CHECK(beside.wait_for_text(stream::err, "the lease has moved on"));
  CHECK(holder("x") == resumed);
  CHECK_THAT(second.err(), !contains("cannot be written"));
}
#endif

TEST_CASE_METHOD(pods, "a stock kube-scheduler takes a Lease that a witness has released") {
  const auto& first = leader();
  const auto beside = witness();
  const process scheduler{{support::require_program("kube-scheduler"), kubeconfig, "--secure-port=0",
                           "--leader-elect-resource-namespace=" + space, "--leader-elect-resource-name=x",
                           "--leader-elect-lease-duration=1h", "--leader-elect-renew-deadline=30s",
                           "--leader-elect-retry-period=500ms"}};
  REQUIRE(scheduler.wait_for_text(stream::err, "attempting to acquire"));
  first.stop(SIGKILL);
  CHECK(scheduler.wait_for_text(stream::err, "successfully acquired lease"));
}

TEST_CASE_METHOD(pods, "the example operator's sidecar is accepted by the server, and releases its Leases") {
  server.deploy(TENURE_BIN_DIR "/website-operator", space);
  const json pod =
      json::parse(kubectl({"get", "-o=json", "deployment/website-operator"})).at("/spec/template/spec"_json_pointer);
  const json& sidecar = pod.at("initContainers").at(0);
  CHECK(sidecar.at("restartPolicy") == "Always");
  CHECK(pod.at("volumes").at(0).contains("emptyDir"));

  // No kubelet runs here. Each container's arguments are run as they are, with a folder in place of the volume.
  const auto token = server.mint_token(space, pod.at("serviceAccountName"));
  const auto run_container = [&](const json& container) {
    const json& mount = container.at("volumeMounts").at(0);
    CHECK(mount.at("name") == pod.at("volumes").at(0).at("name"));
    const std::string mounted_at = mount.at("mountPath");
    flags line{TENURE_BIN_DIR "/website-operator"};
    for (std::string argument : container.at("args")) {
      const auto at = argument.find(mounted_at);
      line.push_back(at == std::string::npos ? argument : argument.replace(at, mounted_at.size(), volume.path()));
    }
    line.insert(line.end(), {"--kubeconfig=" + server.kubeconfig({.token = token, .namespace_name = space}),
                             "--health-probe-bind-address=0", "--metrics-bind-address=0"});
    return process{line};
  };
  const auto beside = run_container(sidecar);
  const auto main_container = run_container(pod.at("containers").at(0));
  REQUIRE(beside.wait_for_text(stream::err, space + "/website-operator info: following"));
  CHECK_FALSE(holder("website-operator").empty());
  main_container.stop(SIGKILL);
  CHECK(beside.stop(SIGTERM) == 0);
  CHECK(holder("website-operator").empty());
  CHECK_THAT(beside.err(), !contains("error"));
}

}  // namespace
