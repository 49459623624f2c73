// The larger example, from its printed manifests alone, and with no more than their rights.

#include <csignal>
#include <string>

#include <tenure/kubernetes/kinds.hpp>
#include <tenure/kubernetes/reconcile.hpp>

#include "support/site.hpp"

namespace database_example {

namespace k8s = tenure::kubernetes;
using k8s::must;
using nlohmann::json;
using support::contains;
using support::eventually;

TEST_CASE_METHOD(support::site, "the database operator keeps a server, its password and its backups") {
  const std::string program = TENURE_BIN_DIR "/database-operator";
  const auto other = server.new_namespace();
  const auto watched = "--watch-namespaces=" + other;
  server.deploy(program, space, {watched});
  const k8s::client api{cluster};
  const k8s::resource databases{"example.com/v1", "databases", other};
  const k8s::resource backups{"example.com/v1", "backups", other};
  const auto make = [&](const k8s::resource& of, const char* kind, const json& spec) {
    const json object{{"apiVersion", "example.com/v1"}, {"kind", kind}, {"metadata", {{"name", "a"}}}, {"spec", spec}};
    REQUIRE(eventually([&] { return !api.create(of, object).error; }));
  };
  const auto read = [&](const k8s::resource& of, const char* name, const char* path) {
    const auto reply = api.get(of.in(other), name);
    return reply ? reply.body.value(json::json_pointer{path}, json{}) : json{};
  };
  const auto shows = [&](const k8s::resource& of, const char* path, const json& value) {
    return eventually([&] { return read(of, "a", path) == value; });
  };
  make(databases, "Database", {{"settingsSecret", "settings"}});
  make(backups, "Backup", {{"database", "a"}, {"claim", "copies"}});

  const support::reserved_port metrics;
  const auto token = server.mint_token(space, "database-operator");
  REQUIRE(
      eventually([&] { return server.request("GET", "/api/v1/namespaces/" + other + "/secrets", {}, token).ok(); }));
  const support::process running{{program, watched, "--kubeconfig=" + write_kubeconfig({token}),
                                  "--health-probe-bind-address=0", "--metrics-bind-address=" + metrics.address()}};
  CHECK(shows(databases, "/status/conditions/0/message", "the Secret settings does not exist"));
  CHECK(shows(backups, "/status/conditions/0/reason", "WaitingForDatabase"));
  CHECK(eventually(
      [&] { return !must(api.list({"v1", "events", other}, {.field_selector = "type=Warning"}))["items"].empty(); }));
  const auto password = read(k8s::secrets, "a-password", "/data/password");
  CHECK(password.is_string());

  for (const char* settings : {"one", "two"}) {
    const json secret{{"apiVersion", "v1"},
                      {"kind", "Secret"},
                      {"metadata", {{"name", "settings"}}},
                      {"stringData", {{"redis.conf", settings}}}};
    const json version = must(api.apply(k8s::secrets.in(other), secret))["metadata"]["resourceVersion"];
    CHECK(shows(k8s::stateful_sets, "/spec/template/metadata/annotations/example.com~1settings-version", version));
  }
  must(api.patch_status(k8s::stateful_sets.in(other), "a", {{"status", {{"replicas", 1}, {"readyReplicas", 1}}}}));
  CHECK(shows(databases, "/status/conditions/0/reason", "Serving"));
  REQUIRE(shows(backups, "/status/conditions/0/reason", "Copying"));
  must(api.patch_status(k8s::jobs.in(other), "a",
                        R"({"status": {"startTime": "2030-01-01T00:00:00Z", "completionTime": "2030-01-01T00:01:00Z",
      "conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]}})"_json));
  CHECK(shows(backups, "/status/completedAt", "2030-01-01T00:01:00Z"));
  CHECK(read(k8s::secrets, "a-password", "/data/password") == password);
  CHECK_THAT(
      support::fetch({.url = "http://" + metrics.address() + "/metrics"}).body,
      contains(R"(database_backups_total{outcome="Complete"})") && contains(R"(workqueue_depth{controller="backups")"));
  CHECK(running.stop(SIGTERM) == 0);
  CHECK_THAT(running.err(), !contains("HTTP 403"));
}

}  // namespace database_example
