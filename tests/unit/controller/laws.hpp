#pragma once

#include <cstddef>
#include <future>
#include <stop_token>
#include <string>

#include "support/fixture/process.hpp"
#include "widgets.hpp"

namespace widgets {

/// What the fake API and a real one must both do. `home` is an empty namespace, and Widgets are served.
inline void check_api_laws(const k8s::client& api, const std::string& home) {
  const k8s::resource kind{widget_kind.api_version, widget_kind.plural, home};
  const k8s::resource maps{"v1", "configmaps", home};
  const auto version = [](const json& object) {
    return std::stoull(object.at("metadata").at("resourceVersion").get<std::string>());
  };
  const auto with_metadata = [](const char* field, const json& value) { return json{{"metadata", {{field, value}}}}; };
  const auto at_version = [](json object, const json& resource_version) {
    object["metadata"]["resourceVersion"] = resource_version;
    return object;
  };
  json made = must(api.create(kind, widget("a")));

  SECTION("a new object has an identity and a first generation, and its name is taken") {
    CHECK(made["metadata"]["generation"] == 1);
    CHECK(made["metadata"]["namespace"] == home);
    CHECK(made["metadata"]["creationTimestamp"].is_string());
    CHECK(must(api.get(kind, "a")) == made);
    CHECK(api.create(kind, widget("a")).body["reason"] == "AlreadyExists");
    must(api.remove(kind, "a"));
    CHECK(must(api.create(kind, widget("a")))["metadata"]["uid"] != made["metadata"]["uid"]);

    const json nameless = with_metadata("generateName", "m-");
    const auto first = k8s::key_of(must(api.create(maps, nameless))).name;
    CHECK(first.starts_with("m-"));
    CHECK(first != k8s::key_of(must(api.create(maps, nameless))).name);
    CHECK_FALSE(must(api.get(maps, first))["metadata"].contains("generation"));
  }

  SECTION("what is missing is told apart") {
    CHECK(api.get(kind, "b").not_found());
    CHECK(api.patch(kind, "b", json::object()).not_found());
    CHECK(api.remove(kind, "b").not_found());
    CHECK(api.create({"v1", "configmaps", "nowhere"}, config_map("m")).not_found());
    CHECK(api.list({kind.api_version, "gadgets", home}).no_route());
    CHECK(api.get({"v1", "configmaps"}, "m").no_route());
    CHECK(api.create(maps, json::object()).status == 422);
    CHECK(api.create(maps, {{"metadata", {{"name", "m"}, {"namespace", "default"}}}}).status == 400);
    CHECK(api.list(maps, {.label_selector = "a in b"}).status == 400);
  }

  SECTION("a write needs the present version, and gets a new one only if it changes something") {
    CHECK(version(must(api.update(kind, made))) == version(made));
    made["spec"]["size"] = 2;
    auto next = must(api.update(kind, made));
    CHECK(version(next) > version(made));
    CHECK(next["metadata"]["generation"] == 2);
    CHECK(api.update(kind, made).conflict());
    CHECK(api.patch(kind, "a", with_metadata("resourceVersion", made["metadata"]["resourceVersion"])).conflict());
    CHECK(api.update(kind, widget("a")).status == 422);
    CHECK(must(api.patch(kind, "a", with_metadata("labels", {{"x", "y"}})))["metadata"]["generation"] == 2);
    must(api.create(maps, config_map("m")));
    CHECK(must(api.update(maps, config_map("m", {{"b", "2"}})))["data"] == json{{"b", "2"}});
  }

  SECTION("patches merge or fail whole, and a dry run stores nothing") {
    CHECK(must(api.patch(kind, "a", {{"spec", {{"size", nullptr}, {"hue", "red"}}}}))["spec"] == json{{"hue", "red"}});
    const auto guarded = [&](const char* hue) {
      const json test{{"op", "test"}, {"path", "/spec/hue"}, {"value", hue}};
      const json add{{"op", "add"}, {"path", "/spec/size"}, {"value", 7}};
      return api.patch(kind, "a", json::array({test, add}), k8s::patch_type::json);
    };
    CHECK(guarded("blue").status == 422);
    CHECK(must(guarded("red"))["spec"]["size"] == 7);
    must(api.create(kind, widget("b"), {.dry_run = true}));
    must(api.remove(kind, "a", k8s::call_options{.dry_run = true}));
    CHECK(names_of(must(api.list(kind))["items"]) == texts{"a"});
  }

  SECTION("status and spec are written apart") {
    auto born = widget("b");
    born["status"]["ready"] = true;
    CHECK_FALSE(must(api.create(kind, born)).contains("status"));
    const json both{{"spec", {{"size", 5}}}, {"status", {{"ready", true}}}};
    CHECK_FALSE(must(api.patch(kind, "b", both)).contains("status"));
    auto next = must(api.patch_status(kind, "a", both));
    CHECK(next["status"] == both["status"]);
    CHECK(next["spec"] == made["spec"]);
    CHECK(next["metadata"]["generation"] == 1);
    CHECK(api.update_status(kind, made).conflict());
  }

  SECTION("a deletion heeds its preconditions, and says which object went") {
    CHECK(api.remove(kind, "a", k8s::delete_options{.uid = "another"}).conflict());
    CHECK(api.remove(kind, "a", k8s::delete_options{.resource_version = "1"}).conflict());
    CHECK(must(api.remove(kind, "a"))["details"]["uid"] == made["metadata"]["uid"]);
    must(api.create(kind, labelled(widget("b"), {{"x", "y"}})));
    must(api.create(kind, widget("c")));
    must(api.remove_collection(kind, {.label_selector = "x"}));
    CHECK(names_of(must(api.list(kind))["items"]) == texts{"c"});
  }

  SECTION("finalizers keep a deleted object, and no more can be added") {
    REQUIRE(k8s::add_finalizer(api, kind, made, "example.com/one"));
    REQUIRE(k8s::add_finalizer(api, kind, made, "example.com/two"));
    auto waiting = must(api.remove(kind, "a"));
    CHECK(k8s::being_deleted(waiting));
    CHECK(waiting["metadata"]["generation"] == 2);
    CHECK(version(must(api.remove(kind, "a"))) == version(waiting));
    CHECK(api.patch(kind, "a", with_metadata("finalizers", {"example.com/three"})).status == 422);
    CHECK_THROWS_AS(k8s::remove_finalizer(api, kind, made, "example.com/one"), k8s::api_error);
    CHECK(k8s::remove_finalizer(api, kind, waiting, "example.com/one"));
    CHECK(api.get(kind, "a"));
    auto last = must(api.patch(kind, "a", with_metadata("finalizers", json::array())));
    CHECK((k8s::being_deleted(last) && last["metadata"]["finalizers"].empty()));
    CHECK(api.get(kind, "a").not_found());
  }

  SECTION("an apply keeps others' fields, drops its own old ones, and needs force to take any over") {
    const auto apply = [&](const json& data, const char* manager, bool force = false) {
      return api.apply(maps, config_map("m", data), {manager, force});
    };
    CHECK(apply({{"a", "1"}, {"b", "1"}, {"c", "1"}}, "one").status == 201);
    const auto shared = must(apply({{"c", "1"}, {"d", "2"}}, "two"));
    CHECK(version(must(apply({{"c", "1"}, {"d", "2"}}, "two"))) == version(shared));
    CHECK(must(apply({{"a", "1"}}, "one"))["data"] == json{{"a", "1"}, {"c", "1"}, {"d", "2"}});
    CHECK(apply({{"a", "2"}}, "two").conflict());
    CHECK(must(apply({{"a", "2"}}, "two", true))["data"] == json{{"a", "2"}});
    must(api.patch(maps, "m", {{"data", {{"a", "3"}, {"e", "3"}}}}));
    CHECK(apply({{"a", "2"}}, "two").conflict());
    CHECK(must(apply(json::object(), "two"))["data"] == json{{"a", "3"}, {"e", "3"}});
  }

  SECTION("an apply with a version creates, but changes only that version") {
    CHECK(api.apply(maps, at_version(config_map("m"), "1")).status == 201);
    CHECK(api.apply(maps, at_version(config_map("m"), "1")).conflict());
    CHECK(api.apply(kind, at_version(widget("b"), "1")).status == 201);
    CHECK(api.apply(kind, at_version(widget("b"), "1")).conflict());
    CHECK(api.apply(kind, at_version(widget("a"), made["metadata"]["resourceVersion"])));
  }

  SECTION("built-in kinds have their own ways") {
    const k8s::resource deployments{"apps/v1", "deployments", home};
    const k8s::resource jobs{"batch/v1", "jobs", home};
    const k8s::resource leases{"coordination.k8s.io/v1", "leases", home};
    const json named = with_metadata("name", home);
    auto workload = named;
    workload["spec"]["template"]["spec"] = R"({"containers": [{"name": "c", "image": "none"}]})"_json;
    auto job = workload;
    job["spec"]["template"]["spec"]["restartPolicy"] = "Never";
    must(api.create(jobs, job));
    must(api.remove(jobs, home));
    CHECK(k8s::has_finalizer(must(api.get(jobs, home)), "orphan"));

    workload["spec"]["selector"]["matchLabels"]["app"] = "a";
    CHECK(api.create(deployments, workload).status == 422);
    workload["spec"]["template"]["metadata"]["labels"]["app"] = "a";
    must(api.create(deployments, workload));
    const json annotated = with_metadata("annotations", {{"a", "b"}});
    CHECK(must(api.patch(deployments, home, annotated))["metadata"]["generation"] == 2);

    auto node = named;
    node["status"]["phase"] = "Running";
    CHECK(must(api.create({"v1", "nodes"}, node, {.dry_run = true}))["status"]["phase"] == "Running");
    CHECK(api.update(leases, named).status == 201);
    CHECK(api.update(leases, named).status == 422);
  }

  SECTION("metadata is validated") {
    const auto status_with = [&](const char* field, const json& value) {
      auto object = config_map("m");
      object["metadata"][field] = value;
      return api.create(maps, object, {.dry_run = true}).status;
    };
    const auto owner = [](const char* uid) {
      return json{{"apiVersion", "v1"}, {"kind", "Pod"}, {"name", uid}, {"uid", uid}, {"controller", true}};
    };
    CHECK(status_with("namespace", "") == 201);
    CHECK(status_with("name", "Bad_Name") == 422);
    CHECK(status_with("labels", {{"a", "two words"}}) == 422);
    CHECK(status_with("finalizers", {"unqualified"}) == 422);
    CHECK(status_with("ownerReferences", {owner("a"), owner("b")}) == 422);
    CHECK(api.list(maps, {.label_selector = "a=-b"}).status == 400);
    CHECK(api.patch(kind, "a", with_metadata("uid", "another")).status == 422);
  }

  SECTION("a Service's selector has one owner") {
    const auto apply = [&](const char* manager) {
      auto service = R"({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s"}})"_json;
      service["spec"] = {{"clusterIP", "None"}, {"selector", {{manager, "1"}}}};
      return api.apply({"v1", "services", home}, service, {.field_manager = manager});
    };
    CHECK(apply("one"));
    CHECK(apply("two").conflict());
  }

  SECTION("selectors pick objects") {
    must(api.create(kind, labelled(widget("b"), {{"tier", "web"}, {"rank", "3"}})));
    must(api.create(kind, labelled(widget("c"), {{"tier", "db"}, {"note", ""}})));
    const auto picked = [&](const char* labels, const char* fields = "") {
      return names_of(must(api.list(kind, {labels, fields}))["items"]);
    };
    CHECK(picked("tier=web") == texts{"b"});
    CHECK(picked("tier!=web") == texts{"a", "c"});
    CHECK(picked(" tier in (web, db) , !rank ") == texts{"c"});
    CHECK(picked("tier notin (db)") == texts{"a", "b"});
    CHECK(picked("note=") == texts{"c"});
    CHECK(picked("rank>2,rank<4") == texts{"b"});
    CHECK(picked("tier", "metadata.name!=b") == texts{"c"});
    CHECK(picked("", R"(metadata.name==a\,b)").empty());
  }

  SECTION("a watch reports each change in order, and objects that enter or leave its selection") {
    journal seen;
    std::stop_source stop;
    auto watching = std::async(std::launch::async, [&] {
      api.watch(kind, {.label_selector = "on"}, stop.get_token(), [&](const k8s::change& it) {
        const texts kinds{"added ", "modified ", "deleted ", "synced", "error"};
        seen.add(kinds.at(static_cast<std::size_t>(it.kind)) + k8s::key_of(it.object).name);
      });
    });
    CHECK(support::eventually([&] { return seen.has("synced"); }));
    CHECK(api.patch(kind, "a", with_metadata("labels", {{"on", "1"}})));
    CHECK(api.patch(kind, "a", with_metadata("labels", {{"on", "1"}})));
    CHECK(api.patch(kind, "a", with_metadata("labels", {{"on", "2"}})));
    CHECK(api.patch(kind, "a", with_metadata("labels", nullptr)));
    CHECK(api.create(kind, labelled(widget("b"), {{"on", "1"}})));
    CHECK(api.remove(kind, "b"));
    CHECK(support::eventually([&] { return seen.has("deleted b"); }));
    stop.request_stop();
    watching.get();
    CHECK(seen.take() == texts{"synced", "added a", "modified a", "deleted a", "added b", "deleted b"});
  }
}

}  // namespace widgets
