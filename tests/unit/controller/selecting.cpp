// Which objects a cache keeps and finds: by label, as metadata, in a list of namespaces, and of a kind that may be
// missing.

#include <random>
#include <string>

#include "support/fixture/process.hpp"
#include "widgets.hpp"

namespace widgets {

using tenure::testing::controller_harness;

TEST_CASE_METHOD(workshop, "after any changes, the cache picks by label what the server picks") {
  std::mt19937 random{GENERATE(1U, 2U)};
  must(api.create({"v1", "namespaces"}, {{"metadata", {{"name", "other"}}}}));
  cache.watch(k8s::resource{"v1", "configmaps"}, {.keep_managed_fields = true});
  controller_harness harness{server, {recorder()}};
  const texts selectors{"a=1", "a in (0,2),b=1", "b", "a,b!=1", "!a", "b>0", "a=0,a=1", "c=1"};
  for (int step = 0; step < 120; ++step) {
    const k8s::resource maps{"v1", "configmaps", random() % 2 == 0 ? "default" : "other"};
    auto object = labelled(config_map(std::to_string(random() % 6)), json::object());
    for (const char* label : {"a", "b"}) {
      if (random() % 4 > 0) object["metadata"]["labels"][label] = std::to_string(random() % 3);
    }
    static_cast<void>(random() % 5 == 0 ? api.remove(maps, k8s::key_of(object).name) : api.apply(maps, object));
    harness.settle();
    const auto& labels = selectors.at(random() % selectors.size());
    const auto scope = random() % 2 == 0 ? maps : k8s::resource{"v1", "configmaps"};
    CAPTURE(step, labels);
    REQUIRE(json(cache.list({scope, labels})) == must(api.list(scope, {labels}))["items"]);
  }
}

TEST_CASE_METHOD(workshop, "metadata alone is kept if asked for, and never passes for the whole object") {
  make({"a"});
  const auto maps = k8s::metadata_of(map_kind);
  must(api.create(map_kind, labelled(config_map("old"), {{"x", "y"}})));
  const k8s::controller writer{cache, widget_kind, {.owns = {maps}}, [&](k8s::request& r) {
                                 calls.add(r.key.name);
                                 if (r.cache.get(maps, "new")) return;
                                 auto child = config_map("new");
                                 k8s::set_controller(child, r.object);
                                 must(r.api.create(map_kind, child));
                                 CHECK_FALSE(r.cache.get(maps, "new").value().contains("data"));
                               }};
  controller_harness harness{server, {writer}};
  CHECK(harness.settle() == 2);
  const auto old = cache.list({maps, "x=y"}).at(0);
  CHECK_FALSE(old.contains("data"));
  CHECK_FALSE(api.update(map_kind, old));
  CHECK_THROWS_WITH(cache.get(map_kind, "old"), contains("but as metadata_of"));
  CHECK_THROWS_WITH(cache.list({maps, "", "data.a=1"}), contains("only metadata"));
  auto child = config_map("c");
  CHECK_THROWS_WITH(k8s::set_controller(child, old), contains("does not show its kind"));
  CHECK_THROWS_AS(k8s::controller(cache, maps, {.owns = {widget_kind}}, [](k8s::request&) {}), tenure::settings_error);
}

TEST_CASE_METHOD(workshop, "a cache with a list of namespaces serves those, and kinds without any whole") {
  for (const char* name : {"a", "b", "c"}) {
    must(api.create({"v1", "namespaces"}, {{"metadata", {{"name", name}}}}));
    must(api.create({widget_kind.api_version, "widgets", name}, widget("w")));
  }
  const k8s::resource maps{"v1", "configmaps"};
  const k8s::cache some{api, {.on_event = log.observer(), .namespaces = {"a", "b"}}};
  some.watch(k8s::resource{"v1", "namespaces"});
  const k8s::controller parent{
      some, k8s::resource{widget_kind.api_version, "widgets"}, {.owns = {maps}}, [&](k8s::request& r) {
        r.ensure(maps, config_map("child"));
      }};
  controller_harness harness{server, {parent}};
  harness.settle();
  must(api.remove({"v1", "configmaps", "b"}, "child"));
  harness.settle();
  CHECK(harness.take_errors().empty());
  CHECK(must(api.list(maps))["items"].size() == 2);
  CHECK(some.list(maps).size() == 2);
  CHECK(some.list(k8s::resource{"v1", "namespaces"}).size() == 4);
  CHECK_THROWS_WITH(some.get(maps, {"c", "child"}), contains(R"(does not watch configmaps in namespace "c")"));
  CHECK_FALSE(parent.trigger({"c", "w"}));
  CHECK_THROWS_AS(parent.trigger({"", "w"}), std::invalid_argument);
  CHECK_THROWS_WITH(k8s::cache(api, {.namespaces = {"a,b"}}), contains("not a valid name"));
}

TEST_CASE_METHOD(workshop, "an optional kind holds nothing up, and its owners are called again once it is installed") {
  make({"a"});
  const k8s::resource monitors{"monitoring.example.com/v1", "monitors", "default"};
  const json monitor{{"apiVersion", monitors.api_version}, {"kind", "Monitor"}, {"metadata", {{"name", "m"}}}};
  const k8s::controller parent{cache, widget_kind, {.owns = {k8s::if_installed(monitors)}}, [&](k8s::request& r) {
                                 if (r.cache.is_installed(monitors)) r.ensure(monitors, monitor);
                               }};
  controller_harness harness{server, {parent}};
  CHECK(harness.settle() == 1);
  CHECK(cache.list(monitors).empty());
  CHECK(support::eventually([&] { return log.has("is not installed"); }));
  server.define(monitors, {"Monitor"});
  harness.settle();
  CHECK(api.get(monitors, "m"));
  CHECK(harness.take_errors().empty());
}

TEST_CASE_METHOD(workshop, "a kind that one user needs is not optional") {
  const k8s::resource monitors{"monitoring.example.com/v1", "monitors", "default"};
  cache.watch(monitors);
  controller_harness harness{server, {recorder({.owns = {k8s::if_installed(monitors)}})}};
  CHECK_THROWS_WITH(harness.settle(), contains("that it is installed"));
}

TEST_CASE_METHOD(workshop, "ensure notices any change of a description that it has found met") {
  make({"a"});
  json values;
  const k8s::resource gadgets{widget_kind.api_version, "gadgets", "default"};
  server.define(gadgets, {"Gadget"});
  const k8s::controller parent{cache, widget_kind, {.owns = {gadgets}}, [&](k8s::request& r) {
                                 r.ensure(gadgets, {{"apiVersion", gadgets.api_version},
                                                    {"kind", "Gadget"},
                                                    {"metadata", {{"name", "g"}}},
                                                    {"spec", {{"values", values}}}});
                               }};
  controller_harness harness{server, {parent}};
  for (const auto& next :
       R"([[1, 2], [2, 1], [[2], 1], [[2, 1]], [true], [false], ["a", ""], ["", "a"], [1.5], [-1]])"_json) {
    values = next;
    parent.trigger({"default", "a"});
    harness.settle();
    CHECK(must(api.get(gadgets, "g"))["spec"]["values"] == next);
  }
}

}  // namespace widgets
