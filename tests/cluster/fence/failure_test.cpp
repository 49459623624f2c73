// What the fence rides out, and what it refuses to run with.

#include <future>

#include <tenure/manager.hpp>

#include "common.hpp"

namespace kube_test {

/// Runs a term that must fail at the fence, and gives the reason. The server may need a moment to show the fault.
inline std::string refusal_of(const shop& here, const k8s::cluster& cluster, const std::string& expected) {
  const k8s::fence fence{cluster, {.limit = patience, .settling_time = 0s}};
  std::string log;
  static_cast<void>(eventually(
      [&] {
        replica failing{cluster.lease("x"), fence};
        REQUIRE(eventually(
            [&] { return failing.terms.size() > 0 || failing.elector.status().role == tenure::role::ended; }));
        failing.elector.request_stop();
        const auto outcome = failing.elector.join();
        log = failing.log();
        CHECK(here.holder("x").empty());
        if (failing.terms.size() > 0) return false;
        CHECK(outcome.reason == tenure::end_reason::work_failed);
        CHECK_THROWS_AS(std::rethrow_exception(outcome.error), k8s::fence_error);
        return log.find(expected) != std::string::npos;
      },
      30s));
  return log;
}

inline std::string status_saying(const std::string& message) {
  return json{{"kind", "Status"}, {"code", 403}, {"message", message}}.dump();
}

TEST_CASE("a fence that is not in force starts no work, lets the Lease go, and names the cure") {
  const fenced_shop here;
  const auto install = "tenure fence --service-account operator --namespace " + here.space + " | kubectl apply -f -";
  const auto expect = [&](const k8s::cluster& cluster, const std::string& cause, const std::string& cure) {
    CHECK_THAT(refusal_of(here, cluster, cause), contains(cause) && contains(cure));
  };
  const std::string rbac = "rbac.authorization.k8s.io/v1";

  SECTION("no policy") {
    body_of(here.admin.remove(here.policies, here.policy));
    expect(here.own, "is not in force", install);
  }
  SECTION("a policy that only warns") {
    body_of(here.admin.patch(here.policy_bindings, here.policy, {{"spec", {{"validationActions", {"Warn"}}}}}));
    expect(here.own, "is not in force", install);
  }
  SECTION("no ledger") {
    body_of(here.admin.remove(here.roles, here.ledger));
    expect(here.own, "the ledger is missing", install);
  }
  SECTION("no right to the ledger") {
    body_of(here.admin.remove(here.roles, "tenure-fence.operator"));
    expect(here.own, "cannot get resource", install);
  }
  SECTION("no right to carry a term") {
    body_of(here.admin.remove({rbac, "clusterrolebindings"}, here.policy));
    expect(here.own, "cannot impersonate", install);
  }
  SECTION("a rule in the ledger that names no term") {
    here.set_entries(json::array());
    expect(here.own, "the ledger admits every term", "kubectl patch role tenure-terms.operator");
  }
  SECTION("every right for every ServiceAccount") {
    body_of(here.admin.create({rbac, "rolebindings", here.space}, json::parse(R"({"metadata": {"name": "all"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "Group", "name": "system:serviceaccounts"}]})")));
    expect(here.own, "the ledger admits every term", "remove the binding");
  }
  SECTION("a user that is no ServiceAccount") { expect(here.cluster, R"(runs as "admin")", "as a ServiceAccount"); }
  SECTION("a server that is too old") {
    support::proxy proxy{plane().port(), plane().server_ca()};
    proxy.intercept({.target_part = "/apis/admissionregistration.k8s.io/v1",
                     .status = 200,
                     .body = R"({"kind": "APIResourceList", "resources": [{"name": "mutatingwebhookconfigurations"}]})",
                     .times = 1000});
    if (GENERATE(true, false)) proxy.intercept({.target_part = "selfsubjectreviews", .status = 404, .times = 1000});
    body_of(here.admin.remove(here.policies, here.policy));
    expect(here.as_operator(proxy.port()), "too old", "Kubernetes 1.30");
  }
}

TEST_CASE("a ledger that is bound to nobody fails at the fence's limit") {
  const fenced_shop here;
  const replica proof_that_it_is_in_force{here.own.lease("first"), here.fence};
  static_cast<void>(proof_that_it_is_in_force.term());
  body_of(here.admin.remove({"rbac.authorization.k8s.io/v1", "rolebindings", here.space}, here.ledger));
  replica failing{here.own.lease("x"), k8s::fence{here.own, {.limit = 5s}}};
  CHECK(failing.end_without_work().reason == tenure::end_reason::work_failed);
  CHECK_THAT(failing.log(), contains(R"(RoleBinding "tenure-terms.operator" is missing)"));
}

TEST_CASE("a manager whose fence is not installed fails, even one that rejoins") {
  const shop here;
  const auto own = here.as_operator();
  const k8s::fence fence{own, {.limit = patience, .settling_time = 0s}};
  tenure::manager manager{own, {.lease = "x", .rejoin = true, .on_event = {}, .before_work = fence}};
  std::atomic<bool> worked{false};
  manager.add("work", [&](const tenure::term&) {
    worked = true;
    manager.request_stop();
  });
  const auto outcome = manager.run({});
  CHECK(outcome.reason == tenure::end_reason::work_failed);
  REQUIRE(outcome.errors.size() == 1);
  CHECK_THAT(outcome.errors[0].message, contains("kubectl apply"));
  CHECK_FALSE(worked);
  CHECK(here.holder("x").empty());

  CHECK_THROWS_AS(tenure::manager(own, {.leader_election = false, .before_work = fence}), tenure::settings_error);
  CHECK_THROWS_AS(k8s::fence(own, {.limit = 0s}), tenure::settings_error);
}

TEST_CASE("a term waits at the fence while its Lease is renewed, until the fence is installed or it is stopped") {
  const shop here;
  const auto own = here.as_operator();
  replica waiting{own.lease("x"), fenced_shop::fence_of(own)};
  REQUIRE(eventually([&] { return waiting.elector.status().terms > 0; }));
  waiting.time.advance(25s);
  REQUIRE(eventually([&] { return waiting.elector.status().renewals > 0; }));
  CHECK(waiting.terms.size() == 0);
  CHECK_FALSE(waiting.elector.current_term());
  SECTION("installed") {
    plane().apply(k8s::fence_manifests({"operator", here.space}));
    body_of(here.write(k8s::client{own}.bound_to(waiting.term()), "at last"));
    CHECK(waiting.elector.current_term());
  }
  SECTION("stopped") {
    waiting.elector.request_stop();
    const auto outcome = waiting.elector.join();
    CHECK(outcome.exit_code() == 0);
    CHECK(outcome.released);
    CHECK(waiting.terms.size() == 0);
  }
}

TEST_CASE("a term that goes on though it failed at the fence sends no write until it has passed") {
  const fenced_shop here;
  body_of(here.admin.remove(here.policy_bindings, here.policy));
  REQUIRE_THAT(refusal_of(here, here.own, "is not in force"), contains("is not in force"));
  const k8s::fence fence{here.own, {.limit = patience, .settling_time = 0s}};
  const collected<std::string> ignored;
  const replica careless{here.own.lease("x"), [&](const tenure::term& term) {
                           try {
                             fence(term);
                           } catch (const k8s::fence_error& error) {
                             ignored(error.what());
                           }
                         }};
  const auto api = here.api.bound_to(careless.term());
  CHECK(ignored.size() == 1);
  CHECK_THAT(error_of(here.write(api, "unchecked")).message, contains("is not in force"));
  CHECK(here.value().is_null());
  plane().apply(here.manifests);
  CHECK(eventually([&] { return static_cast<bool>(here.write(api, "checked")); }));
}

TEST_CASE("a fenced term sends no write to a server URL that it has no fence for") {
  const fenced_shop here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  const replica leader{here.own.lease("x"), here.fence};
  const auto elsewhere = k8s::client{here.as_operator(proxy.port())}.bound_to(leader.term());
  CHECK_THAT(error_of(here.write(elsewhere, "unchecked")).message, contains("pass a fence there too"));
  CHECK(proxy.requests().empty());
  body_of(elsewhere.get(here.maps, "data"));
}

TEST_CASE("a fence with a long limit waits for a slow answer") {
  const fenced_shop here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  proxy.intercept({.method = "GET", .action = support::interference::hold});
  const replica leader{here.own.lease("x"), k8s::fence{here.as_operator(proxy.port()), {10min, patience}}};
  await_interceptions(proxy);
  CHECK_FALSE(eventually([&] { return proxy.requests("GET").size() > 1; }, 5500ms));
  proxy.release_held();
  CHECK(leader.term().valid());
}

TEST_CASE("a valid term rides out a wiped ledger and a restarted server, also while it drains") {
  const fenced_shop here;
  replica leader{here.own.lease("x"), here.fence};
  const auto term = leader.term();
  const auto api = here.api.bound_to(term);
  const auto work = term.hold();
  leader.elector.request_stop();
  term.wait();

  here.wipe_ledger();
  CHECK(eventually([&] {
    body_of(here.write(api, "after a wipe"));
    return !here.entries().is_null();
  }));
  CHECK(here.entries() == json::array({fenced_shop::entry_of(term)}));

  plane().stop_server();
  auto restarted = std::async(std::launch::async, [] { plane().start_server(); });
  k8s::response reply;
  REQUIRE(eventually([&] {
    reply = here.write(api, "after a restart", {.limit = 5s});
    return reply || reply.deposed();
  }));
  restarted.get();
  body_of(reply);
  CHECK(term.valid());
}

TEST_CASE("a server whose caches lag is waited for") {
  const fenced_shop here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  const auto far = here.as_operator(proxy.port());
  const auto stale =
      status_saying(GENERATE("ValidatingAdmissionPolicy denied request: tenure-fence: not the present term",
                             R"(User "operator" cannot impersonate resource "serviceaccounts")"));
  proxy.intercept({.target_part = "dryRun", .status = 403, .body = stale, .times = 9});
  const replica leader{here.own.lease("x"), fenced_shop::fence_of(far)};
  const auto term = leader.term();
  CHECK(proxy.interceptions_left() == 0);

  proxy.intercept({.target_part = "/configmaps/", .status = 403, .body = stale, .times = 3});
  body_of(here.write(k8s::client{far}.bound_to(term), "at last"));
  CHECK(term.valid());
}

TEST_CASE("a write says why, when the fence has been taken apart under its term") {
  const fenced_shop here;
  const replica first{here.own.lease("first"), here.fence};
  static_cast<void>(first.term());
  const replica leader{here.own.lease("x"), k8s::fence{here.own, {.limit = patience, .settling_time = 0s}}};
  const auto api = here.api.bound_to(leader.term());
  body_of(here.admin.remove(here.roles, here.ledger));
  k8s::response reply;
  REQUIRE(eventually([&] { return !(reply = here.write(api, "unchecked")); }));
  CHECK_FALSE(reply.deposed());
  CHECK_THAT(error_of(reply).message, contains("the ledger is missing"));
  plane().apply(here.manifests);
  CHECK(eventually([&] { return static_cast<bool>(here.write(api, "again")); }));
}

}  // namespace kube_test
