// The example operator and the publisher, as processes, on a real API server of their own.

#include <csignal>
#include <list>
#include <optional>

#include "cluster/watch_life.hpp"
#include "on_cluster.hpp"
#include "support/fixture/proxy.hpp"
#include "support/scratch.hpp"

namespace widgets {
namespace {

/// A replica of the example operator, with its ServiceAccount's rights, behind a proxy.
struct website_pod {
  website_pod(const support::control_plane& plane, const std::string& home, const std::string& identity)
      : network{plane.port()},
        process{{TENURE_BIN_DIR "/website-operator",
                 "--kubeconfig=" + plane.kubeconfig({plane.mint_token(home, "website-operator"), network.port(), home}),
                 "--leader-elect-identity=" + identity, "--leader-elect-lease-duration=6s", "--leader-elect-rejoin",
                 "--health-probe-bind-address=0", "--metrics-bind-address=0"}} {
    REQUIRE(process.wait_for_text(support::stream::err, "campaigning"));
  }

  support::proxy network;
  support::process process;
};

}  // namespace

TEST_CASE("the example operator converges through a stop, a kill, a partition, a restart of the server and a 410") {
  support::control_plane plane{{"--enable-admission-plugins=OwnerReferencesPermissionEnforcement"}};
  const auto home = plane.new_namespace();
  plane.deploy(TENURE_BIN_DIR "/website-operator", home);
  const k8s::client api{connect_to(plane)};
  const k8s::resource sites{"example.com/v1", "websites", home};
  const k8s::resource maps{"v1", "configmaps", home};
  const k8s::resource deployments{"apps/v1", "deployments", home};

  const auto shows = [&](const k8s::resource& kind, const std::string& name, const char* path, const json& value) {
    return eventually([&] {
      const auto reply = api.get(kind, name);
      return reply && reply.body.value(json::json_pointer{path}, json{}) == value;
    });
  };
  const auto put = [&](const std::string& name, const std::string& html) {
    const json site{{"apiVersion", "example.com/v1"},
                    {"kind", "Website"},
                    {"metadata", {{"name", name}}},
                    {"spec", {{"html", html}}}};
    REQUIRE(eventually([&] { return !api.apply(sites, site).error; }));
  };
  const auto serves = [&](const std::string& name, const std::string& html) {
    return shows(maps, name + "-html", "/data/index.html", html) && shows(deployments, name, "/spec/replicas", 1) &&
           shows(sites, name, "/status/conditions/0/observedGeneration",
                 must(api.get(sites, name))["metadata"]["generation"]);
  };

  std::list<website_pod> pods;
  pods.emplace_back(plane, home, "a");
  put("shop", "first");
  REQUIRE(serves("shop", "first"));
  must(api.patch_status(deployments, "shop", {{"status", {{"replicas", 1}, {"readyReplicas", 1}}}}));
  REQUIRE(shows(sites, "shop", "/status/conditions/0/status", "True"));
  CHECK(
      eventually([&] { return must(api.list({"v1", "events", home}, {"", "reason=Serving"}))["items"].size() == 1; }));

  INFO("changes of real size, each before the watch that must carry it is replaced");
  for (const std::size_t size : {5'000U, 20'000U, 900'000U, 100'000U}) {
    const std::string html(size, 'x');
    put("shop", html);
    REQUIRE(eventually([&] { return must(api.get(maps, "shop-html"))["data"]["index.html"] == html; },
                       support::before_next_watch));
  }

  INFO("connections that are silent, but stay up");
  pods.front().network.silence_open_connections();
  put("shop", "first");
  REQUIRE(serves("shop", "first"));

  INFO("a stop, after which the new term finds all in order");
  const auto writes = [&] {
    return requests_for(plane, "websites", write_verbs) + requests_for(plane, "deployments", write_verbs);
  };
  pods.emplace_back(plane, home, "b");
  const auto writes_before = writes();
  CHECK(pods.front().process.stop(SIGTERM) == 0);
  CHECK_THAT(pods.front().process.err(), !contains("grant"));
  pods.pop_front();
  REQUIRE(pods.front().process.wait_for_text(support::stream::err, "started_leading"));
  must(api.remove(maps, "shop-html"));
  REQUIRE(serves("shop", "first"));
  CHECK(writes() == writes_before);

  INFO("a kill");
  pods.emplace_back(plane, home, "c");
  pods.front().process.stop(SIGKILL);
  pods.pop_front();
  put("blog", "second");
  must(api.patch(deployments, "shop", {{"spec", {{"replicas", 7}}}}));
  REQUIRE((serves("blog", "second") && serves("shop", "first")));

  INFO("a partition");
  pods.emplace_back(plane, home, "d");
  pods.front().network.set(support::fault::black_hole);
  put("shop", "third");
  REQUIRE(serves("shop", "third"));
  CHECK(pods.front().process.wait_for_text(support::stream::err, " lost: "));
  pods.pop_front();

  INFO("a restart, after which the server no longer has the version that the watches were at");
  auto& last = pods.front();
  last.network.set(support::fault::refuse);
  must(api.remove(sites, "blog"));
  must(api.remove(deployments, "shop"));
  put("shop", "fourth");
  plane.restart_server();
  REQUIRE(eventually([&] { return !api.get(sites, "shop").error; }));
  const auto lists = [&] {
    const texts streaming{"apiserver_watch_list_duration_seconds_count{", R"(resource="websites")"};
    return requests_for(plane, "websites", {"LIST"}) + sum_of(plane.request("GET", "/metrics").body, streaming);
  };
  const auto lists_before = lists();
  last.network.set(support::fault::none);
  REQUIRE(serves("shop", "fourth"));
  CHECK(lists() > lists_before);
  CHECK(eventually([&] { return api.get(sites, "blog").not_found(); }));
  CHECK(must(api.get(maps, "websites"))["data"] == json{{"shop", "nginx"}});
  CHECK(last.process.stop(SIGTERM) == 0);
}

TEST_CASE("the publisher keeps its ConfigMap in every Namespace") {
  const auto& plane = support::control_plane::shared();
  const k8s::client api{connect_to(plane)};
  const support::scratch folder;
  const auto is_published = [&](const std::string& home) {
    return eventually(
        [&] { return api.get({"v1", "configmaps", home}, "published").body["data"] == json{{"ca.crt", "CA"}}; });
  };
  const support::process publisher{
      {TENURE_BIN_DIR "/publisher", "--kubeconfig=" + plane.kubeconfig(), "--root-ca-file", folder.write("ca", "CA")}};
  REQUIRE(is_published("kube-system"));
  const k8s::resource maps{"v1", "configmaps", plane.new_namespace()};
  REQUIRE(is_published(maps.namespace_name));
  must(api.patch(maps, "published", {{"data", {{"more", "x"}}}}));
  CHECK(is_published(maps.namespace_name));
  must(api.remove(maps, "published"));
  CHECK(is_published(maps.namespace_name));
  CHECK(publisher.stop(SIGTERM) == 0);
  CHECK(plane.request("GET", support::lease_path("default", "publisher")).ok());

  for (const std::string& flag : {std::string{"--root-ca"}, "--root-ca-file=" + (folder / "none")}) {
    CHECK(support::run({TENURE_BIN_DIR "/publisher", "--kubeconfig=" + plane.kubeconfig(), flag}).code == 2);
  }
}

}  // namespace widgets
