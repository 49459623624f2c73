// The fake API: the laws that it shares with a real one, its faults, and what it refuses.

#include "laws.hpp"

namespace widgets {

TEST_CASE("the fake API keeps the laws") {
  const workshop w;
  must(w.api.create({"v1", "namespaces"}, {{"metadata", {{"name", "laws"}}}}));
  check_api_laws(w.api, "laws");
}

TEST_CASE("the fake API refuses by name what it does not model") {
  const workshop w;
  auto made = widget("a");
  made["spec"]["parts"][0]["name"] = "theirs";
  must(w.api.create(widget_kind, made));
  const auto refused = [](const k8s::response& reply, const std::string& what) {
    REQUIRE(reply.status == 501);
    CHECK_THAT(reply.error->message, contains("does not model") && contains(what));
    CHECK_FALSE(reply.error->may_have_committed);
  };
  refused(w.api.patch(widget_kind, "a", json::object(), k8s::patch_type::strategic), "strategic merge");
  refused(w.api.get({widget_kind.api_version, "widgets", "default", "scale"}, "a"), "scale");
  refused(w.api.list(widget_kind, {.field_selector = "spec.size=1"}), "spec.size");
  refused(w.api.remove(widget_kind, "a", k8s::delete_options{k8s::propagation::foreground}), "Foreground");
  refused(w.api.remove({"v1", "namespaces"}, "default"), "Namespace");
  must(w.api.create({"v1", "nodes"}, {{"metadata", {{"name", "n"}}}}));
  refused(w.api.patch_status({"v1", "nodes"}, "n", {{"metadata", {{"annotations", {{"a", "b"}}}}}}), "annotations");
  auto held = config_map("m");
  held["metadata"]["finalizers"] = {"example.com/ours"};
  must(w.api.apply(map_kind, held));
  must(w.api.patch(map_kind, "m", {{"metadata", {{"finalizers", {"example.com/ours", "example.com/theirs"}}}}}));
  refused(w.api.apply(map_kind, config_map("m")), ".metadata.finalizers");
  made["spec"]["parts"][0]["name"] = "ours";
  refused(w.api.apply(widget_kind, made, {.force = true}), ".spec.parts");
}

TEST_CASE("injected faults hit the requests that they name, as often as asked") {
  const workshop w;
  w.server.fail({.verb = "create", .name = "a", .status = 403, .times = 2});
  w.server.fail({.plural = "configmaps", .commits = true});
  CHECK(w.api.create(widget_kind, widget("b")));
  CHECK(w.api.create(widget_kind, widget("a")).status == 403);
  CHECK(w.api.create(widget_kind, widget("a")).status == 403);
  CHECK(w.api.create(widget_kind, widget("a")));
  CHECK(w.api.create(map_kind, config_map("m")).error.value().may_have_committed);
  CHECK(w.api.get(map_kind, "m"));
  CHECK(w.server.take_writes().back() == "create configmaps default/m");

  w.server.fail({.status = 429, .times = 10});  // A real server would have us wait a second each time.
  CHECK(w.api.get(map_kind, "m"));
  w.server.fail({.status = 429, .times = 11});
  CHECK(w.api.get(map_kind, "m", {.limit = 1h}).status == 429);
  w.server.fail({.times = tenure::testing::fake_fault::always});
  CHECK_FALSE(w.api.get(map_kind, "m"));
  w.server.heal();
  CHECK(w.api.get(map_kind, "m"));
  CHECK_THROWS_AS(w.server.fail({.status = 200}), tenure::settings_error);
}

}  // namespace widgets
