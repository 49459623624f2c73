// Typed reconcilers and typed reads, on the fake API.

#include <functional>
#include <stdexcept>
#include <string>

#include <tenure/kubernetes/typed_controller.hpp>

#include "every_field.hpp"
#include "support/fixture/process.hpp"
#include "unit/controller/widgets.hpp"

namespace typed {
namespace {

using k8s::must;
using support::contains;
using request = k8s::request_for<policy>;

struct bench {
  bench() {
    server.install(policy::definition());
    must(api.create(policies, policy::object("a", {.image = "one"})));
  }

  [[nodiscard]] json stored() const { return must(api.get(policies, "a")); }

  [[nodiscard]] json warnings() const {
    REQUIRE(events.flush());
    return must(api.list({"v1", "events"}))["items"];
  }

  tenure::testing::fake_api server;
  k8s::client api = server.client();
  k8s::resource policies = policy::resource().in("default");
  widgets::journal log;
  k8s::cache cache{api, {.on_event = log.observer()}};
  k8s::object_events events{api, "test"};
  std::function<void(request&)> reconcile;
  tenure::testing::controller_harness harness{
      server,
      {k8s::controller_for<policy>(cache, events, policies, {.rights = {{k8s::secrets, {"get"}}}},
                                   [this](request& r) { reconcile(r); })}};
};

struct image_only {
  std::string image{};
};
TENURE_FIELDS(image_only, image);

struct policy_image {
  image_only spec{};
};
TENURE_FIELDS(policy_image, spec);

}  // namespace

TEST_CASE_METHOD(bench, "the status is written when a call ends, once, and keeps what the struct does not know") {
  must(api.patch_status(
      policies, "a",
      R"({"status": {"theirs": 1, "selector": "x", "open": [{"name": "a", "extra": 1}, {"name": "b", "extra": 2}],
      "conditions": [{"type": "Theirs", "status": "True", "observedGeneration": 7, "extra": 3}]}})"_json));
  reconcile = [](request& r) {
    r.status.ready = r.spec.replica_count;
    r.status.selector.clear();
    r.status.open = {{"b", 81}, {"c"}};
    r.status.conditions.set({"Ready", true, "Fine"});
  };
  server.take_writes();
  harness.settle();
  CHECK(server.take_writes().size() == 1);
  auto seen = stored()["status"];
  CHECK(seen["conditions"][1].erase("lastTransitionTime") == 1);
  CHECK(
      seen ==
      R"({"theirs": 1, "ready": 1, "observedGeneration": 1, "open": [{"name": "b", "number": 81, "extra": 2}, {"name": "c", "number": 80}],
      "conditions": [{"type": "Theirs", "status": "True", "reason": "", "message": "", "observedGeneration": 7, "extra": 3},
                     {"type": "Ready", "status": "True", "reason": "Fine", "message": "", "observedGeneration": 1}]})"_json);

  harness.end_term();
  harness.settle();
  CHECK(server.take_writes().empty());
  must(api.patch(policies, "a", {{"spec", {{"image", "two"}}}}));
  harness.settle();
  CHECK(stored()["status"]["observedGeneration"] == 2);
  CHECK(stored()["status"]["conditions"][1]["observedGeneration"] == 2);
}

TEST_CASE_METHOD(bench, "a failure is shown on its object, with the call's edits, until a call succeeds") {
  reconcile = [](request& r) {
    r.status.ready = 5;
    throw std::runtime_error{"out of ink"};
  };
  CHECK(harness.settle() == 1);
  const auto failed = k8s::find_condition(stored(), "ReconcileFailed").value();
  CHECK((failed.status == true && failed.message == "out of ink" && stored()["status"]["ready"] == 5));
  CHECK((warnings().at(0)["type"] == "Warning" && warnings().at(0)["message"] == "out of ink"));
  reconcile = [](request& r) { r.log("fine\nnow"); };
  harness.advance(1s);
  CHECK_FALSE(k8s::find_condition(stored(), "ReconcileFailed"));
  CHECK(support::eventually([&] {
    return log.has(R"("default/a": fine\x0Anow controller=policies key=default/a)") ||
           log.has(R"(fine\x0anow controller=policies key=default/a)");
  }));
}

TEST_CASE_METHOD(bench, "a status that the server refuses is a failure too, and is shown without those edits") {
  reconcile = [](request& r) { r.status.ready = 5; };
  server.fail({.verb = "patch", .plural = "policies", .status = 422, .times = 2});
  harness.settle();
  CHECK_THAT(k8s::find_condition(stored(), "ReconcileFailed").value().message, contains("422"));
  CHECK_FALSE(stored()["status"].contains("ready"));
}

TEST_CASE_METHOD(bench, "a lasting failure that could not be shown is tried again until it is") {
  reconcile = [](request&) { throw k8s::lasting_error{"never"}; };
  server.fail({.verb = "patch", .plural = "policies", .status = 500, .times = 6});
  harness.advance(1min);
  CHECK(k8s::find_condition(stored(), "ReconcileFailed").value().message == "never");
  CHECK(harness.advance(1h) == 0);
}

TEST_CASE_METHOD(bench, "a conflict is shown only once it has kept coming") {
  reconcile = [](request& r) { must(r.api.patch(r.kind, "a", {{"metadata", {{"resourceVersion", "1"}}}})); };
  harness.advance(20ms);
  CHECK_FALSE(k8s::find_condition(stored(), "ReconcileFailed"));
  harness.advance(1s);
  CHECK(k8s::find_condition(stored(), "ReconcileFailed"));
}

TEST_CASE_METHOD(bench, "an object that does not decode says where, stops no other, and can be deleted") {
  widgets::journal calls;
  reconcile = [&](request& r) {
    if (r.deleted()) return;
    calls.add(r.key.name + ' ' + r.spec.image + r.flaw);
    r.being_deleted() ? r.remove_finalizer("example.com/hold") : r.add_finalizer("example.com/hold");
  };
  harness.settle();
  must(api.patch(policies, "a", {{"spec", {{"limits", {{"cpus", "many"}}}}}}));
  must(api.create(policies, policy::object("b", {.image = "two"})));
  calls.take();
  harness.advance(1h);
  CHECK((calls.has("b two") && !calls.has("a one")));
  CHECK(k8s::find_condition(stored(), "ReconcileFailed") ==
        k8s::condition{"ReconcileFailed", true, "InvalidSpec", "spec.limits.cpus must be an integer"});
  CHECK(harness.take_errors().size() == 1);

  must(api.remove(policies, "a"));
  harness.settle();
  CHECK(calls.has("a onespec.limits.cpus must be an integer"));
  CHECK(api.get(policies, "a").not_found());
  CHECK(harness.take_errors().empty());
}

TEST_CASE_METHOD(bench, "in a test, a call beyond the controller's rights fails, and names the right") {
  reconcile = [](request& r) {
    CHECK(r.api.get(k8s::secrets.in("default"), "s").not_found());
    must(r.api.remove(k8s::secrets.in("default"), "s"));
  };
  harness.settle();
  CHECK_THAT(harness.take_errors().at(0), contains("lacks the right to delete secrets"));
  CHECK_THROWS_AS(k8s::controller_for<policy>(cache, events, k8s::pods, {}, [](request&) {}), tenure::settings_error);
}

TEST_CASE_METHOD(bench,
                 "the cache reads into a struct of a few fields, and an object that does not fit costs no other") {
  reconcile = [](request&) {};
  auto odd = policy::object("odd", {});
  odd["spec"]["image"] = 1;
  must(api.create(policies, odd));
  harness.settle();
  CHECK(cache.get<policy_image>(policies, "a").value().spec.image == "one");
  CHECK_FALSE(cache.get<policy_image>(policies, {"default", "none"}));
  CHECK_THROWS_WITH(cache.get<policy_image>(policies, "odd"),
                    contains("default/odd") && contains("spec.image must be a string"));
  CHECK(cache.list<policy_image>(policies).size() == 1);
  CHECK(support::eventually([&] { return log.has("it is left out"); }));
}

}  // namespace typed
