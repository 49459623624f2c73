// Controllers and their helpers, step by step on the harness.

#include <cstdlib>
#include <stdexcept>

#include <tenure/kubernetes/detail/cache/cache_state.hpp>

#include "support/fixture/process.hpp"
#include "support/promtool.hpp"
#include "support/scratch.hpp"
#include "widgets.hpp"

namespace widgets {

using harness_type = tenure::testing::controller_harness;

TEST_CASE("each term begins with every object, and changes, deletions and triggers follow") {
  workshop w;
  w.make({"a", "b", "c"});
  const auto controller = w.recorder();
  harness_type harness{w.server, {controller}};
  CHECK_FALSE(controller.trigger({"default", "a"}));
  harness.settle();
  CHECK(w.calls.take() == texts{"a", "b", "c"});

  w.resize("c", 2);
  w.resize("c", 3);
  CHECK(controller.trigger({.name = "a"}));
  CHECK_FALSE(controller.trigger({"elsewhere", "a"}));
  CHECK_THROWS_AS(controller.trigger({.name = "default/a"}), std::invalid_argument);
  CHECK(harness.settle() == 2);
  CHECK(w.calls.take() == texts{"a", "c"});

  harness.end_term();
  must(w.api.remove(widget_kind, "b"));
  harness.settle();
  CHECK(w.calls.take() == texts{"b gone", "c", "a"});  // What changed last comes first.
}

TEST_CASE("a change goes ahead of the replay") {
  workshop w;
  w.make({"a", "b", "c", "d"});
  const k8s::controller controller{w.cache, widget_kind, {}, [&](k8s::request& r) {
                                     w.calls.add(r.key.name);
                                     if (r.key.name == "a") w.resize("d", 2);
                                   }};
  harness_type{w.server, {controller}}.settle();
  CHECK(w.calls.take() == texts{"a", "d", "b", "c"});
}

TEST_CASE("what changed just before a term goes ahead of the replay of every shard") {
  workshop w;
  const texts names{"a", "b", "c", "d", "e", "f"};
  const auto& changed = names.at(GENERATE(range(0U, 6U)));
  w.make(names);
  harness_type harness{w.server, {w.recorder({.shards = 3})}};
  harness.settle();
  harness.end_term();
  w.calls.take();
  w.resize(changed, 2);
  CHECK(harness.settle() == names.size());
  CHECK(w.calls.take().at(0) == changed);
}

TEST_CASE("filters pass only the changes that they name") {
  workshop w;
  w.make({"a"});
  const auto [when, passed] = GENERATE(table<k8s::filter, std::string>(
      {{k8s::generation_changed, "spec"}, {k8s::labels_changed, "labels"}, {k8s::annotations_changed, "annotations"}}));
  harness_type harness{w.server, {w.recorder({.when = when})}};
  harness.settle();
  for (const std::string part : {"spec", "labels", "annotations", "status"}) {
    const json change{{part, {{"x", "y"}}}};
    if (part == "status") must(w.api.patch_status(widget_kind, "a", change));
    if (part != "status") must(w.api.patch(widget_kind, "a", part == "spec" ? change : json{{"metadata", change}}));
    CHECK(harness.settle() == (part == passed ? 1U : 0U));
  }
  must(w.api.remove(widget_kind, "a"));
  CHECK(harness.settle() == 1);
}

TEST_CASE("an owned object wakes its controller, before and after a change, and nobody else") {
  workshop w;
  w.make({"a", "b"});
  harness_type harness{w.server, {w.recorder({.owns = {map_kind}})}};
  harness.settle();
  w.calls.take();
  const auto owned_by = [&](const char* owner, const json& changes = json::object()) {
    auto child = config_map("child");
    k8s::set_controller(child, must(w.api.get(widget_kind, owner)));
    child["metadata"]["ownerReferences"][0].update(changes);
    return child;
  };
  must(w.api.create(map_kind, owned_by("a")));
  must(w.api.update(map_kind, owned_by("b")));
  harness.settle();
  CHECK(w.calls.take() == texts{"a", "b"});
  must(w.api.remove(map_kind, "child"));
  harness.settle();
  CHECK(w.calls.take() == texts{"b"});
  for (const json& other : {json{{"controller", false}}, json{{"kind", "Gadget"}}, json{{"apiVersion", "other/v1"}},
                            json{{"name", "unknown"}}}) {
    must(w.api.create(map_kind, owned_by("a", other)));
    must(w.api.remove(map_kind, "child"));
    CHECK(harness.settle() == 0);
  }
}

TEST_CASE("a mapping wakes the keys that it gives, and one that throws stops nothing") {
  workshop w;
  w.make({"a", "b"});
  const auto target = [](json& it) { return std::vector<k8s::object_key>{{"default", it["data"]["for"]}}; };
  harness_type harness{w.server, {w.recorder({.watches = {{map_kind, target}}})}};
  harness.settle();
  w.calls.take();
  must(w.api.create(map_kind, config_map("bad")));
  must(w.api.create(map_kind, config_map("good", {{"for", "b"}})));
  harness.settle();
  CHECK(w.calls.take() == texts{"b"});
  CHECK(support::eventually([&] { return w.log.has(R"(the mapping of configmaps threw for "default/bad")"); }));
}

TEST_CASE("a mapping's key that is not valid, or is another namespace's, wakes nobody and loses no other") {
  workshop w;
  w.make({"a", "b"});
  const auto mixed = [](json&) { return std::vector<k8s::object_key>{{"elsewhere", "a"}, {}, {.name = "b"}}; };
  harness_type harness{w.server, {w.recorder({.watches = {{map_kind, mixed}}})}};
  harness.settle();
  w.calls.take();
  must(w.api.create(map_kind, config_map("m")));
  harness.settle();
  CHECK(w.calls.take() == texts{"b"});
  CHECK(support::eventually([&] { return w.log.has("cannot be those of any of widgets"); }));
  CHECK_FALSE(w.log.has("elsewhere"));
}

TEST_CASE("changes that filters and mappings cannot keep up with are dropped, and no key is lost") {
  workshop w;
  w.make({"a", "b", "c"});
  int mapped = 0;
  const auto to_a = [&](json&) {
    ++mapped;
    return std::vector<k8s::object_key>{{.name = "a"}};
  };
  harness_type harness{w.server, {w.recorder({.watches = {{map_kind, to_a}}, .when = k8s::generation_changed})}};
  harness.settle();
  w.calls.take();

  // Straight into the informers, since this much JSON would take long to parse.
  const auto informers = tenure::detail::kube::cache_access::state_of(w.cache).informers();
  const auto gone = must(w.api.get(widget_kind, "c"));
  informers.at(0)->take(gone.dump(), true);
  const std::string mebibyte(std::size_t{1} << 20U, 'x');
  for (int i = 0; i < 64; ++i)
    informers.at(1)->take(
        R"({"metadata": {"name": ")" + std::to_string(i) + R"("}, "data": {"a": ")" + mebibyte + R"("}})", false);
  harness.settle();
  CHECK(mapped == 0);
  CHECK(w.calls.take() == texts{"c gone", "a", "b"});
  CHECK(support::eventually([&] { return w.log.has("fallen behind"); }));
}

TEST_CASE("a reconciler that throws is retried with back-off, and stops no other key") {
  workshop w;
  w.make({"bad", "good"});
  must(w.api.patch(widget_kind, "bad", {{"spec", nullptr}}));
  const k8s::controller controller{w.cache, widget_kind, {.queue = {.first_backoff = 1s}}, [&](k8s::request& r) {
                                     w.calls.add(r.key.name + std::to_string(r.object["spec"]["size"].get<int>()));
                                   }};
  harness_type harness{w.server, {controller}};
  harness.settle();
  CHECK(w.calls.take() == texts{"good1"});
  CHECK(harness.advance(7s) == 3);
  CHECK(harness.take_errors().size() == 4);
  CHECK(support::eventually([&] { return w.log.has(R"(controller "widgets": "default/bad" failed)"); }));
  CHECK(w.log.has("controller=widgets key=default/bad"));
  w.resize("bad", 2);
  CHECK(harness.advance(1h) == 1);
  CHECK(w.calls.take() == texts{"bad2"});
}

TEST_CASE("again_after and resync bring keys back on time") {
  workshop w;
  w.make({"a", "b"});
  const k8s::controller controller{w.cache, widget_kind, {.resync = 150s}, [&](k8s::request& r) {
                                     w.calls.add(r.key.name);
                                     return r.key.name == "a" ? k8s::again_after(1min) : k8s::done;
                                   }};
  harness_type harness{w.server, {controller}};
  harness.advance(149s);
  CHECK(w.calls.take() == texts{"a", "b", "a", "a"});
  CHECK(harness.advance(1s) == 2);
}

TEST_CASE("a reconciler's client writes nothing once its term is over") {
  workshop w;
  w.make({"a"});
  std::optional<k8s::client> kept;
  harness_type harness{w.server, {{w.cache, widget_kind, {}, [&](k8s::request& r) { kept = r.api; }}}};
  harness.settle();
  CHECK(kept.value().create(map_kind, config_map("during")));
  harness.end_term();
  CHECK(kept->create(map_kind, config_map("after")).deposed());
}

TEST_CASE("the harness names a loop, a missing kind, and a cache of another server") {
  workshop w;
  w.make({"a"});
  const k8s::controller restless{w.cache, widget_kind, {}, [](k8s::request&) { return k8s::again_after(0s); }};
  CHECK_THROWS_WITH(harness_type(w.server, {restless}).settle(), contains(R"("default/a" does not settle)"));
  CHECK_THROWS_WITH(harness_type({}, {restless}), contains("not over this server"));
  w.cache.watch(k8s::resource{"test.example.com/v1", "gadgets"});
  CHECK_THROWS_WITH(harness_type(w.server, {restless}).settle(), contains("gadgets") && contains("define"));
}

TEST_CASE("a controller refuses settings that cannot work, and names the option") {
  workshop w;
  const auto refuses = [&w](const k8s::controller_options& options, const std::string& option, const std::string& why) {
    CHECK_THROWS_AS(w.recorder(options), tenure::settings_error);
    CHECK_THROWS_WITH(w.recorder(options),
                      contains(R"(the controller of "widgets": )" + option + ": ") && contains(why));
  };
  const auto no_keys = [](json& /*object*/) { return std::vector<k8s::object_key>{}; };
  const k8s::resource no_kind{"v1"};
  refuses({.owns = {map_kind, no_kind}}, "owns[1]", "a plural");
  refuses({.owns = {k8s::selection{map_kind, "a in"}}}, "owns[0]", "label selector");
  refuses({.owns = {map_kind.in("other")}}, "owns[0]", R"(an owner in "default")");
  refuses({.owns = {{map_kind, k8s::generation_changed}}}, "owns[0]", "no generation");
  refuses({.watches = {{map_kind, no_keys}, {no_kind, no_keys}}}, "watches[1]", "a plural");
  refuses({.watches = {{map_kind, nullptr}}}, "watches[0]", "no mapping");
  refuses({.watches = {{map_kind, no_keys, k8s::generation_changed}}}, "watches[0]", "no generation");
  refuses({.workers = 0}, "workers", "between 1 and 4096");
  refuses({.workers = 4097}, "workers", "4097");
  refuses({.resync = 0s}, "resync", "longer than 0s");
  refuses({.shards = 5000}, "shards", "shard count");
  refuses({.queue = {.first_backoff = 0s}}, "queue.first_backoff", "longer than 0s");
  refuses({.queue = {.longest_backoff = 1ms}}, "queue.longest_backoff", "queue.first_backoff (5ms)");
  refuses({.queue = {.longest_backoff = tenure::unbounded}}, "queue.longest_backoff", "a year");
  refuses({.queue = {.retries = tenure::rate_limit{0, 1}}}, "queue.retries", "0.001");
  refuses({.queue = {.overall = tenure::rate_limit{1, 0}}}, "queue.overall", "burst");
  refuses({.rights = {{map_kind, {"*"}}, {no_kind, {"get"}}}}, "rights[1]", "a plural");
  refuses({.rights = {{map_kind, {}}}}, "rights[0]", "verbs");
  refuses({.rights = {{map_kind, {"get,list"}}}}, "rights[0]", "verbs");

  const auto make = [&w](const k8s::selection& own, const k8s::controller_options& options) {
    return k8s::controller{w.cache, own, options, [](k8s::request& /*r*/) {}};
  };
  CHECK_THROWS_WITH(make(map_kind, {.when = k8s::generation_changed}), contains("when: configmaps have no generation"));
  CHECK_THROWS_WITH(make(k8s::metadata_of(map_kind), {.owns = {widget_kind}}), contains("owns[0]: "));
  CHECK_THROWS_WITH(make(no_kind, {}), contains("the controller of") && contains("a plural"));
  CHECK_NOTHROW(make(widget_kind, {.owns = {{k8s::resource{"apps/v1", "deployments"}, k8s::generation_changed}}}));
}

TEST_CASE("owner references are set once, and never taken from another") {
  const workshop w;
  const auto owner = must(w.api.create(widget_kind, widget("a")));
  const auto other = must(w.api.create(widget_kind, widget("b")));
  auto child = config_map("child");
  CHECK(k8s::set_controller(child, owner));
  CHECK_FALSE(k8s::set_controller(child, owner));
  CHECK_FALSE(k8s::add_owner(child, owner));
  CHECK(k8s::add_owner(child, other));
  CHECK(k8s::key_of(child) == k8s::object_key{"default", "child"});
  CHECK((k8s::is_controlled_by(child, owner) && !k8s::is_controlled_by(child, other)));
  CHECK_THROWS_WITH(k8s::set_controller(child, other), contains(R"(its controller is the Widget "a")"));
  CHECK_THROWS_WITH(k8s::add_owner(child, widget("c")), contains("no uid"));
  child["metadata"]["namespace"] = "elsewhere";
  CHECK_THROWS_WITH(k8s::add_owner(child, owner), contains("different namespaces"));
}

TEST_CASE("a condition's time changes only with its status") {
  json object{{"metadata", {{"generation", 3}}}};
  CHECK(k8s::set_condition(object, {"Ready", std::nullopt, "New"}));
  json& stored = object["status"]["conditions"][0];
  CHECK(stored["status"] == "Unknown");
  CHECK(stored["observedGeneration"] == 3);
  stored["lastTransitionTime"] = "2001-01-01T00:00:00Z";
  stored.erase("message");
  CHECK_FALSE(k8s::set_condition(object, {"Ready", std::nullopt, "New"}));
  CHECK(k8s::set_condition(object, {"Ready", std::nullopt, "Still", "new"}));
  CHECK(stored["lastTransitionTime"] == "2001-01-01T00:00:00Z");
  CHECK(k8s::set_condition(object, {"Ready", true, "Up"}));
  CHECK(stored["lastTransitionTime"] != "2001-01-01T00:00:00Z");
  CHECK(k8s::find_condition(object, "Ready") == k8s::condition{"Ready", true, "Up"});
  CHECK(k8s::remove_condition(object, "Ready"));
  CHECK_FALSE(k8s::remove_condition(object, "Ready"));
}

TEST_CASE("the helpers write only what has changed, and only over the version that was seen") {
  workshop w;
  w.make({"a"});
  json data{{"a", "1"}, {"b", "1"}};
  json status{{"phase", "up"}, {"counts", {{"x", 1}, {"y", 2}}}};
  const k8s::controller controller{w.cache, widget_kind, {.owns = {map_kind}}, [&](k8s::request& r) {
                                     r.add_finalizer("example.com/hold");
                                     r.ensure(map_kind, config_map("child", data));
                                     r.object["status"] = status;
                                     r.write_status();
                                   }};
  harness_type harness{w.server, {controller}};
  const auto writes = [&] {
    w.server.take_writes();
    controller.trigger({"default", "a"});
    harness.settle();
    return w.server.take_writes();
  };
  const auto child = [&] { return must(w.api.get(map_kind, "child")); };
  const std::string apply = "patch configmaps default/child";
  CHECK(writes() == texts{"patch widgets default/a", apply, "patch widgets/status default/a"});
  harness.end_term();
  CHECK(writes().empty());

  SECTION("a dropped field is removed") {
    data.erase("b");
    status["counts"].erase("y");
    CHECK(writes().size() == 2);
    CHECK(child()["data"] == data);
    CHECK(must(w.api.get(widget_kind, "a"))["status"] == status);
  }
  SECTION("an edit is undone, and an addition is left alone") {
    must(w.api.patch(map_kind, "child", {{"data", {{"theirs", "1"}}}}));
    CHECK(writes().empty());
    must(w.api.patch(map_kind, "child", {{"data", {{"a", "edited"}}}}));
    CHECK(writes() == texts{apply});
    CHECK(child()["data"] == json{{"a", "1"}, {"b", "1"}, {"theirs", "1"}});
  }
  SECTION("a child that the cache has not seen change is not overwritten") {
    w.server.hold_watches();
    const auto newer = must(w.api.patch(map_kind, "child", {{"data", {{"a", "newer"}}}}));
    data["a"] = "stale";
    writes();
    CHECK(child() == newer);
  }
  SECTION("nor is a status") {
    w.server.hold_watches();
    const auto newer = must(w.api.patch_status(widget_kind, "a", {{"status", {{"phase", "newer"}}}}));
    status["phase"] = "stale";
    writes();
    CHECK(must(w.api.get(widget_kind, "a")) == newer);
  }
}

TEST_CASE("a finalizer that another has added meanwhile is not written away") {
  workshop w;
  w.make({"a"});
  auto stale = must(w.api.patch(widget_kind, "a", {{"metadata", {{"finalizers", texts{"example.com/ours"}}}}}));
  auto newer = stale;
  REQUIRE(k8s::add_finalizer(w.api, widget_kind, newer, "example.com/theirs"));
  CHECK_THROWS_AS(k8s::add_finalizer(w.api, widget_kind, stale, "example.com/more"), k8s::api_error);
  CHECK_THROWS_AS(k8s::remove_finalizer(w.api, widget_kind, stale, "example.com/ours"), k8s::api_error);
  CHECK(must(w.api.get(widget_kind, "a")) == newer);
}

TEST_CASE("ensure takes over no object of another, seen or not") {
  workshop w;
  w.make({"a"});
  const auto theirs = must(w.api.create(map_kind, config_map("child", {{"a", "theirs"}})));
  const k8s::selection watched{map_kind, GENERATE("", "mine")};
  const k8s::controller controller{
      w.cache, widget_kind, {.owns = {watched}}, [](k8s::request& r) { r.ensure(map_kind, config_map("child")); }};
  harness_type harness{w.server, {controller}};
  harness.settle();
  CHECK_THAT(harness.take_errors().at(0), contains(R"(ConfigMap "default/child" exists, but "a" is not its)"));
  CHECK(must(w.api.get(map_kind, "child")) == theirs);
}

TEST_CASE("controllers' metrics count what happened, and satisfy promtool") {
  workshop w;
  w.make({"again", "fails", "fine"});
  std::string during;
  const k8s::controller counted{w.cache, widget_kind, {}, [&](k8s::request& r) {
                                  if (r.key.name == "fails") throw std::runtime_error{"no"};
                                  if (r.key.name == "fine") return k8s::done;
                                  during = k8s::controller_metrics(r.cache);
                                  return k8s::again_after(1h);
                                }};
  const auto twin = w.recorder({.workers = 3});
  const auto odd = w.recorder({.name = "a\"b\n"});
  harness_type{w.server, {counted, twin, odd}}.settle();
  CHECK_THAT(during, contains("\nworkqueue_depth{controller=\"widgets\",name=\"widgets\"} 2\n") &&
                         contains("\ncontroller_runtime_active_workers{controller=\"widgets\"} 1\n"));
  const auto text = k8s::controller_metrics(w.cache);
  for (const std::string line :
       {R"(controller_runtime_reconcile_total{controller="widgets",result="success"} 1)",
        R"(controller_runtime_reconcile_total{controller="widgets",result="requeue_after"} 1)",
        R"(controller_runtime_reconcile_errors_total{controller="widgets"} 1)",
        R"(controller_runtime_reconcile_time_seconds_bucket{controller="widgets",le="0.005"} 3)",
        R"(controller_runtime_reconcile_time_seconds_sum{controller="widgets"} 0)",
        R"(controller_runtime_max_concurrent_reconciles{controller="widgets-2"} 3)",
        R"(workqueue_retries_total{controller="widgets",name="widgets"} 1)",
        R"(workqueue_adds_total{controller="a\"b\n",name="a\"b\n"} 3)"}) {
    CHECK_THAT(text, contains('\n' + line + '\n'));
  }
  support::check_metrics(text);
}

}  // namespace widgets
