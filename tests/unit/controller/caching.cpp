// The cache, and what it shows of a reconciler's own writes, on the fake API.

#include <functional>
#include <map>
#include <random>
#include <set>
#include <stdexcept>

#include <tenure/kubernetes/detail/cache/object_store.hpp>

#include "support/fixture/process.hpp"
#include "widgets.hpp"

namespace widgets {
namespace {

using tenure::testing::controller_harness;

/// Runs `body` as a reconciler of the Widget "a", while no watch reports anything.
void with_lagging_cache(workshop& w, const std::function<void(k8s::request&)>& body) {
  bool is_armed = false;
  const k8s::controller once{w.cache, widget_kind, {}, [&](k8s::request& r) {
                               if (std::exchange(is_armed, false)) body(r);
                             }};
  controller_harness harness{w.server, {once}};
  harness.settle();
  w.server.hold_watches();
  is_armed = true;
  once.trigger({"default", "a"});
  harness.settle();
  CHECK_FALSE(is_armed);
  const auto errors = harness.take_errors();
  CAPTURE(errors);
  CHECK(errors.empty());
  w.server.hold_watches(false);
  harness.settle();
}

}  // namespace

TEST_CASE("the cache gets, lists and indexes what it watches, and gives each reader a copy") {
  workshop w;
  const k8s::resource all_maps{"v1", "configmaps"};
  must(w.api.create({"v1", "namespaces"}, {{"metadata", {{"name", "default-2"}}}}));
  must(w.api.create(map_kind, labelled(config_map("a", {{"hue", "red"}}), {{"tier", "web"}})));
  must(w.api.create(map_kind, config_map("b", {{"hue", "blue"}})));
  must(w.api.create({"v1", "configmaps", "default-2"}, config_map("c", {{"hue", "red"}})));
  w.cache.watch(all_maps, {.indexes = {{"hue", [](json& it) { return texts{it["data"]["hue"]}; }}}});
  controller_harness harness{w.server, {w.recorder()}};
  CHECK_THROWS_WITH(w.cache.get(map_kind, "a"), contains("has not listed configmaps yet"));
  harness.settle();

  w.cache.get(map_kind, "a").value()["data"] = nullptr;
  CHECK(w.cache.get(all_maps, {"default", "a"}).value() == must(w.api.get(map_kind, "a")));
  CHECK_FALSE(w.cache.get(map_kind, "c"));
  CHECK(names_of(w.cache.list(map_kind)) == texts{"a", "b"});
  CHECK(w.cache.list(all_maps).size() == 3);
  CHECK(names_of(w.cache.list({all_maps, "tier=web"})) == texts{"a"});
  CHECK(names_of(w.cache.list({map_kind, "", "data.hue!=red"})) == texts{"b"});
  CHECK(w.cache.by_index(all_maps, "hue", "red").size() == 2);

  must(w.api.patch(map_kind, "a", {{"data", {{"hue", "blue"}}}}));
  must(w.api.remove(map_kind, "b"));
  harness.settle();
  CHECK(w.cache.by_index(map_kind, "hue", "red").empty());
  CHECK(names_of(w.cache.by_index(map_kind, "hue", "blue")) == texts{"a"});

  CHECK_THROWS_WITH(w.cache.get({"v1", "secrets", "default"}, "a"), contains("does not watch secrets"));
  CHECK_THROWS_WITH(w.cache.get(widget_kind, {"other", "a"}), contains(R"(in namespace "other")"));
  CHECK_THROWS_WITH(w.cache.get(all_maps, "a"), contains("name its namespace"));
  CHECK_THROWS_WITH(w.cache.by_index(map_kind, "size", "1"), contains(R"(the index "size")"));
  CHECK_THROWS_WITH(w.cache.watch(all_maps, {}), contains("options already"));
}

TEST_CASE("selections that mean the same share one watch, and overlapping ones give each object once") {
  workshop w;
  w.cache.watch({map_kind, "a=1,b"}, {});
  CHECK_THROWS_WITH(w.cache.watch({map_kind, "b, a in (1)"}, {}), contains("options already"));
  w.cache.watch({map_kind, "b"}, {});
  must(w.api.create(map_kind, labelled(config_map("both"), {{"a", "1"}, {"b", "1"}})));
  must(w.api.create(map_kind, labelled(config_map("one"), {{"b", "1"}})));
  must(w.api.create(map_kind, config_map("neither")));
  controller_harness{w.server, {w.recorder()}}.settle();
  CHECK(names_of(w.cache.list(map_kind)) == texts{"both", "one"});
}

TEST_CASE("a selection that is not valid is refused at once") {
  const workshop w;
  for (const char* labels : {"a in b", "a in (b", "a,", "=b", "a b", "a>x", "!a=b"}) {
    CHECK_THROWS_WITH(w.cache.watch({map_kind, labels}), contains("label selector"));
  }
  for (const char* fields : {"a", "=b", "a=b=c", R"(a=\x)", "a=b\\", "a!b"}) {
    CHECK_THROWS_WITH(w.cache.watch({map_kind, "", fields}), contains("field selector"));
  }
  CHECK_THROWS_AS(w.cache.watch(k8s::resource{"v1"}), tenure::settings_error);
}

TEST_CASE("a transform trims objects, and one that throws for an object spoils no other") {
  workshop w;
  const auto trim = [](json& it) { it = {{"data", {{"kept", it["data"].at("kept")}}}}; };
  w.cache.watch(map_kind,
                {.transform = trim, .indexes = {{"kept", [](json& it) { return texts{it["data"]["kept"]}; }}}});
  must(w.api.create(map_kind, config_map("bad")));
  must(w.api.create(map_kind, labelled(config_map("good", {{"kept", "1"}, {"bulk", "2"}}), {{"x", "y"}})));
  controller_harness{w.server, {w.recorder()}}.settle();
  CHECK(w.cache.get(map_kind, "good").value()["data"] == json{{"kept", "1"}});
  CHECK(names_of(w.cache.list({map_kind, "x=y"})) == texts{"good"});
  CHECK(names_of(w.cache.by_index(map_kind, "kept", "1")) == texts{"good"});
  CHECK(w.cache.get(map_kind, "bad").value()["data"] == json{{"a", "1"}});
  CHECK(support::eventually([&] { return w.log.has(R"(transform of configmaps is skipped for "default/bad")"); }));
}

TEST_CASE("a relist reports what was deleted, replaced and changed meanwhile, and nothing else") {
  workshop w;
  w.make({"changed", "deleted", "replaced", "same"});
  controller_harness harness{w.server, {w.recorder({.when = k8s::generation_changed})}};
  harness.settle();
  w.calls.take();
  w.server.hold_watches();
  w.resize("changed", 2);
  must(w.api.remove(widget_kind, "deleted"));
  must(w.api.remove(widget_kind, "replaced"));
  w.make({"replaced"});
  w.server.expire_watches();
  w.server.hold_watches(false);
  harness.settle();
  CHECK(w.calls.take() == texts{"deleted gone", "changed", "replaced"});
}

TEST_CASE("a reconciler sees each kind of its own writes while the watch lags") {
  workshop w;
  w.make({"a"});
  const k8s::selection mine{map_kind, "mine"};
  const auto my_map = [](const std::string& name) { return labelled(config_map(name), {{"mine", "1"}}); };
  w.cache.watch(mine, {.indexes = {{"a", [](json& it) { return texts{it["data"]["a"]}; }}}});
  for (const char* name : {"old", "leaves", "swept"}) must(w.api.create(map_kind, my_map(name)));

  with_lagging_cache(w, [&](k8s::request& r) {
    const auto names = [&] { return names_of(r.cache.list(mine)); };
    must(r.api.create(map_kind, my_map("new")));
    must(r.api.create(map_kind, config_map("not-mine")));
    must(r.api.create(map_kind, my_map("dry"), {.dry_run = true}));
    must(r.api.patch(map_kind, "leaves", {{"metadata", {{"labels", nullptr}}}}));
    must(r.api.remove(map_kind, "old"));
    CHECK(names() == texts{"new", "swept"});
    must(r.api.remove_collection(map_kind, {.field_selector = "metadata.name=swept"}));
    must(r.api.remove(map_kind, "new"));
    CHECK(names().empty());
    must(r.api.create(map_kind, my_map("old")));
    must(r.api.patch(map_kind, "old", {{"data", {{"a", "2"}}}}));
    CHECK(r.cache.by_index(map_kind, "a", "1").empty());
    CHECK(names_of(r.cache.by_index(map_kind, "a", "2")) == texts{"old"});

    r.add_finalizer("example.com/hold");
    must(r.api.remove(r.kind, "a"));
    r.object = r.cache.get(r.kind, "a").value();
    CHECK(r.being_deleted());
    r.remove_finalizer("example.com/hold");
    CHECK_FALSE(r.cache.get(r.kind, "a"));
  });
  CHECK(w.cache.list(mine) == must(w.api.list(map_kind, {.label_selector = "mine"}))["items"].get<std::vector<json>>());
}

TEST_CASE("the watch's report of an own write is not transformed again, and still wakes the controller") {
  workshop w;
  w.make({"a"});
  int transforms = 0;
  w.cache.watch(map_kind, {.transform = [&](json&) { ++transforms; }});
  const k8s::controller parent{
      w.cache, widget_kind, {.owns = {map_kind}}, [](k8s::request& r) { r.ensure(map_kind, config_map("child")); }};
  CHECK(controller_harness{w.server, {parent}}.settle() == 2);
  CHECK(transforms == 1);
}

TEST_CASE("a child is made once, though the watch lags and the answer to its creation is lost") {
  workshop w;
  w.make({"a"});
  const bool loses_answer = GENERATE(false, true);
  const k8s::controller parent{w.cache, widget_kind, {.owns = {map_kind}}, [](k8s::request& r) {
                                 json child{{"metadata", {{"generateName", "child-"}}}};
                                 k8s::set_controller(child, r.object);
                                 if (r.cache.list(map_kind).empty()) must(r.api.create(map_kind, child));
                                 return k8s::again_after(1s);
                               }};
  controller_harness harness{w.server, {parent}};
  w.server.hold_watches();
  if (loses_answer) w.server.fail({.verb = "create", .status = 504, .commits = true});
  harness.settle();
  if (loses_answer) w.server.fail({.verb = "list", .times = 2});
  CHECK(harness.advance(5s) >= 5);
  CHECK(harness.take_errors().size() == (loses_answer ? 3U : 0U));
  CHECK(must(w.api.list(map_kind))["items"].size() == 1);
}

TEST_CASE("a lost answer from a path that the server does not serve holds its key up no longer") {
  workshop w;
  w.make({"a"});
  const k8s::resource nodes{"v1", "nodes"};
  w.cache.watch(nodes);
  const json node{
      {"metadata", {{"name", "n"}, {"namespace", "default"}}}};  // The first attempt goes by this namespace.
  controller_harness harness{w.server,
                             {{w.cache, widget_kind, {}, [&](k8s::request& r) { must(r.api.create(nodes, node)); }}}};
  w.server.fail({.verb = "create", .status = 504});
  harness.advance(1s);
  CHECK(harness.take_errors().size() == 1);
  CHECK(w.api.get(nodes, "n"));
}

TEST_CASE("a fresh read shows what others wrote, and the cache does not go back afterwards") {
  workshop w;
  w.make({"a"});
  w.cache.watch(map_kind);
  must(w.api.create(map_kind, config_map("goes")));
  with_lagging_cache(w, [&](k8s::request& r) {
    w.resize("a", 2);
    must(w.api.remove(map_kind, "goes"));
    must(w.api.create(map_kind, config_map("comes")));
    CHECK(names_of(r.cache.list(map_kind)) == texts{"goes"});
    r.refresh();
    CHECK(r.object["spec"]["size"] == 2);
    CHECK(r.cache.get(r.kind, "a").value() == r.object);
    CHECK_FALSE(r.cache.refresh(map_kind));
    CHECK(names_of(r.cache.list(map_kind)) == texts{"comes"});
  });
}

TEST_CASE("an owner hears of a child that it made and that went before any watch reported it") {
  workshop w;
  w.make({"a"});
  const k8s::controller parent{
      w.cache, widget_kind, {.owns = {map_kind}}, [](k8s::request& r) { r.ensure(map_kind, config_map("child")); }};
  controller_harness harness{w.server, {parent}};
  w.server.hold_watches();
  harness.settle();
  must(w.api.remove(map_kind, "child"));
  w.server.expire_watches();
  w.server.hold_watches(false);
  harness.settle();
  CHECK(w.api.get(map_kind, "child"));
}

TEST_CASE("however far the watch lags, the store shows its one writer's last write, and forgets what is gone") {
  namespace kube = tenure::detail::kube;
  using tenure::store_version;
  std::mt19937 random{GENERATE(range(1U, 21U))};
  kube::object_store store;
  std::map<std::string, kube::stored_ptr> server;
  std::vector<std::pair<std::string, kube::stored_ptr>> history;  // Version N is at N - 1.
  std::size_t reported = 0;
  const auto report_one = [&] {
    const auto& [key, object] = history.at(reported++);
    if (object) return store.confirm(object);
    return store.confirm_absent(key, store_version{reported});
  };

  for (int step = 0; step < 400; ++step) {
    const auto key = std::to_string(random() % 3);
    const auto old = server.contains(key) ? server.at(key) : nullptr;
    const store_version next{history.size() + 1};
    const auto choice = random() % 16;
    if (choice == 0) {
      store.confirm_list(server, store_version{reported = history.size()});
    } else if (choice < 8) {
      if (reported < history.size()) report_one();
    } else {
      const kube::stored_object made{key, old ? old->uid : next.to_string(), next, {"term"}};
      const auto written = old && choice < 12 ? nullptr : std::make_shared<const kube::stored_object>(made);
      history.emplace_back(key, server[key] = written);
      if (!written) server.erase(key);
      while (random() % 4 == 0 && reported < history.size()) report_one();  // The watch may beat the reply.
      if (written) store.assume(key, written, next);
      if (!written) store.assume_deleted(key, old->uid);
    }
    std::vector<kube::stored_ptr> expected;
    expected.reserve(server.size());
    for (const auto& each : server) expected.push_back(each.second);
    REQUIRE(store.range("") == expected);
    REQUIRE(store.indexed("term", "") == expected);
  }
  while (reported < history.size()) report_one();
  CHECK(store.size() == server.size());
}

}  // namespace widgets
