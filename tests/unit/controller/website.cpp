// The example operator's unit test, as a user would write one: no server, socket or sleep.

#include "operator/website.hpp"

#include <chrono>
#include <string>

#include <tenure/kubernetes/controller_harness.hpp>

#include "support/catch.hpp"

namespace website {

using k8s::config_maps;
using k8s::deployments;

TEST_CASE("a Website gets its children, follows them, and cleans up") {
  const tenure::testing::fake_api server;
  server.install(kind::definition());
  const auto api = server.client();
  const k8s::cache cache{api, {.on_event = {}}};
  const k8s::object_events events{api, "test"};
  const auto websites = kind::resource();
  tenure::testing::controller_harness harness{server,
                                              {k8s::controller_for<kind>(cache, events, websites, options, reconcile)}};

  const auto here = [](const k8s::resource& of) { return of.in("default"); };
  const auto read = [&](const k8s::resource& of, const char* name) { return k8s::must(api.get(here(of), name)); };
  const auto is_ready = [&] { return k8s::find_condition(read(websites, "shop"), "Ready").value().status.value(); };
  k8s::must(api.create(here(websites), kind::object("shop", {.html = "Hello", .replicas = 2})));
  harness.settle();
  CHECK(read(config_maps, "shop-html")["data"]["index.html"] == "Hello");
  CHECK(k8s::is_controlled_by(read(deployments, "shop"), read(websites, "shop")));
  CHECK(read(config_maps, "websites")["data"] == json{{"shop", "nginx"}});
  CHECK_FALSE(is_ready());

  SECTION("it is ready when its Deployment is, and a new term then writes nothing") {
    k8s::must(api.patch_status(here(deployments), "shop", {{"status", {{"readyReplicas", 2}}}}));
    harness.settle();
    CHECK(is_ready());
    REQUIRE(events.flush());
    CHECK(k8s::must(api.list({"v1", "events"}))["items"].size() == 2);
    server.take_writes();
    harness.end_term();
    CHECK(harness.settle() == 1);
    CHECK(server.take_writes().empty());
  }

  SECTION("an edited child is put right, though the server fails at first") {
    k8s::must(api.patch(here(deployments), "shop", {{"spec", {{"replicas", 9}}}}));
    server.fail({.verb = "patch", .plural = "deployments", .times = 3});
    harness.advance(std::chrono::seconds{1});
    CHECK(harness.take_errors().size() == 3);
    CHECK(read(deployments, "shop")["spec"]["replicas"] == 2);
  }

  SECTION("its entry leaves the directory before it goes") {
    k8s::must(api.remove(here(websites), "shop"));
    harness.settle();
    CHECK(read(config_maps, "websites")["data"].empty());
    CHECK(api.get(here(websites), "shop").not_found());
  }
  CHECK(harness.take_errors().empty());
}

}  // namespace website
