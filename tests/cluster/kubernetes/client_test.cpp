// The general client, on a real API server.

#include <stop_token>
#include <thread>

#include <tenure/kubernetes/detail/client/backend.hpp>
#include <tenure/kubernetes/detail/client/objects.hpp>
#include <tenure/kubernetes/detail/events/event_aggregator.hpp>
#include <tenure/kubernetes/object_events.hpp>

#include "common.hpp"
#include "support/fixture/proxy.hpp"

namespace kube_test {

inline json config_map(const std::string& name, const std::string& tier = "gold") {
  return {{"metadata", {{"name", name}, {"labels", {{"tier", tier}}}}}, {"data", {{"key", "one"}}}};
}

TEST_CASE("a client creates, reads, updates, patches and deletes") {
  const site here;
  const k8s::client api{here.cluster};
  const k8s::resource maps{"v1", "configmaps", here.space};
  CHECK(api.get(maps, "a").not_found());
  auto object = body_of(api.create(maps, config_map("a")));
  CHECK(api.create(maps, config_map("a")).conflict());

  object["data"]["key"] = "two";
  body_of(api.update(maps, object));
  CHECK(body_of(api.get(maps, "a"))["data"]["key"] == "two");
  object["data"]["key"] = "stale";
  const auto stale = api.update(maps, object);
  CHECK(stale.conflict());
  CHECK(stale.body["reason"] == "Conflict");
  CHECK_FALSE(error_of(stale).may_have_committed);

  CHECK(body_of(api.patch(maps, "a", {{"data", {{"more", "x"}}}}))["data"] == json{{"key", "two"}, {"more", "x"}});
  const auto removal = json::parse(R"([{"op":"remove","path":"/data/key"}])");
  CHECK(body_of(api.patch(maps, "a", removal, k8s::patch_type::json))["data"] == json{{"more", "x"}});

  CHECK(api.remove(maps, "a", {.uid = "another"}).conflict());
  body_of(api.remove(maps, "a"));
  CHECK(api.get(maps, "a").not_found());
}

TEST_CASE("a client writes status") {
  const site here;
  const k8s::client api{here.cluster};
  const k8s::resource nodes{"v1", "nodes"};
  auto node = body_of(api.create(nodes, {{"metadata", {{"name", here.space}}}}));
  node["status"]["conditions"] = json::parse(R"([{"type":"First","status":"True"}])");
  body_of(api.update_status(nodes, node));
  const auto second = json::parse(R"({"status":{"conditions":[{"type":"Second","status":"False"}]}})");
  CHECK(
      body_of(api.patch_status(nodes, here.space, second, k8s::patch_type::strategic))["status"]["conditions"].size() ==
      2);
}

TEST_CASE("a list is read page by page, and a user's text stays text") {
  const site here;
  const k8s::client api{here.cluster};
  const k8s::resource maps{"v1", "configmaps", here.space};
  CHECK(body_of(api.list(maps))["items"] == json::array());
  for (const auto* name : {"a", "b", "c", "d", "e"}) body_of(api.create(maps, config_map(name)));
  body_of(api.create(maps, config_map("f", "tin")));

  auto items = body_of(api.list(maps, {.label_selector = "tier in (gold, silver)", .page_size = 2}))["items"];
  REQUIRE(items.size() == 5);
  CHECK(items[4]["metadata"]["name"] == "e");
  CHECK(items[4]["kind"] == "ConfigMap");
  CHECK(body_of(api.list(maps, {.field_selector = "metadata.name=a&limit"}))["items"].empty());

  CHECK(api.get(maps, "a?x=#").not_found());
  for (const auto* name : {"", "..", "a/status", "a%2F"}) {
    const auto refused = api.remove(maps, name);
    CHECK(refused.status == 0);
    CHECK_THAT(error_of(refused).message, contains("is not valid"));
  }
  CHECK_THAT(error_of(api.create(maps, config_map("\xFF"))).message, contains("not UTF-8"));
  CHECK(body_of(api.list(maps))["items"].size() == 6);
}

TEST_CASE("calls that hang hold up no Lease, and end on a stop or at their limit") {
  const site here;
  support::proxy proxy{plane().port()};
  const auto cluster = here.connect({.port = proxy.port()});
  const k8s::client api{cluster};
  const k8s::resource maps{"v1", "configmaps", here.space};
  proxy.set(support::fault::black_hole);
  CHECK(error_of(api.get(maps, "a", {.limit = 50ms})).code == tenure::errc::timed_out);

  const collected<k8s::response> replies;
  std::vector<std::jthread> callers;
  callers.reserve(20);
  for (int i = 0; i < 20; ++i) {
    callers.emplace_back([&](const std::stop_token& stop) { replies(api.get(maps, "a", {stop, tenure::unbounded})); });
  }
  REQUIRE(eventually([&] { return proxy.counts().open_connections >= 16; }));
  proxy.silence_open_connections();
  proxy.set(support::fault::none);
  as<tenure::written>(create(cluster.lease("free"), held_by("a")));

  for (auto& caller : callers) caller.request_stop();
  callers.clear();
  CHECK(std::ranges::count_if(replies.all(), [](const k8s::response& reply) {
          return reply.error && reply.error->message.ends_with("the call was stopped");
        }) >= 12);
}

TEST_CASE("a watch says when it is synced, and lists again when its version is gone") {
  const site here;
  const k8s::client api{here.cluster};
  const k8s::resource maps{"v1", "configmaps", here.space};
  for (const auto* name : {"changed", "gone", "remade", "same"}) body_of(api.create(maps, config_map(name)));

  support::proxy proxy{plane().port()};
  const collected<std::string> log;
  const collected<k8s::change> errors;
  const std::jthread watcher{
      [&, client = k8s::client{here.connect({.port = proxy.port()})}](const std::stop_token& stop) {
        client.watch(maps, {.page_size = 3}, stop, [&](const k8s::change& seen) {
          if (seen.kind == k8s::change_kind::error) return errors(seen);
          if (seen.kind == k8s::change_kind::synced) return log("synced");
          const std::string sign = seen.kind == k8s::change_kind::added     ? "+"
                                   : seen.kind == k8s::change_kind::deleted ? "-"
                                                                            : "~";
          log(sign + seen.object["metadata"]["name"].get<std::string>());
        });
      }};
  CHECK(log.at(4) == "synced");
  body_of(api.create(maps, config_map("live")));
  body_of(api.patch(maps, "live", config_map("live", "tin")));
  body_of(api.remove(maps, "live"));
  CHECK(log.at(7) == "-live");

  // A server that restarts forgets the versions before its start.
  proxy.set(support::fault::refuse);
  CHECK(errors.at(0).error->code == tenure::errc::unavailable);
  body_of(api.patch(maps, "changed", config_map("changed", "tin")));
  body_of(api.remove(maps, "gone"));
  body_of(api.remove(maps, "remade"));
  body_of(api.create(maps, config_map("remade")));
  plane().restart_server();
  proxy.set(support::fault::none);
  CHECK(log.at(12) == "synced");
  CHECK(log.all() == std::vector<std::string>{"+changed", "+gone", "+remade", "+same", "synced", "+live", "~live",
                                              "-live", "-gone", "-remade", "~changed", "+remade", "synced"});
}

/// Installs a namespaced kind that keeps any field, in a group of the site's own.
inline k8s::resource install_widgets(const site& here, const std::string& list_kind) {
  const k8s::client api{here.cluster};
  const auto group = here.space + ".example.com";
  auto definition = json::parse(R"({"spec": {"scope": "Namespaced", "names": {"plural": "widgets", "kind": "Widget"},
      "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema":
                    {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}})");
  definition["metadata"]["name"] = "widgets." + group;
  definition["spec"]["group"] = group;
  definition["spec"]["names"]["listKind"] = list_kind;
  body_of(api.create({"apiextensions.k8s.io/v1", "customresourcedefinitions"}, definition));
  k8s::resource widgets{group + "/v1", "widgets", here.space};
  REQUIRE(eventually([&] { return api.get(widgets, "none").not_found(); }));
  return widgets;
}

inline json widget(const k8s::resource& widgets, const std::string& name, int depth = 0) {
  json spec = json::array({"core"});
  for (int level = 0; level < depth; ++level) spec = json::array({std::move(spec)});
  return {{"apiVersion", widgets.api_version}, {"kind", "Widget"}, {"metadata", {{"name", name}}}, {"spec", spec}};
}

TEST_CASE("a client applies objects under a field manager") {
  const site here;
  const k8s::client api{here.cluster};
  const k8s::resource maps{"v1", "configmaps", here.space};
  const auto with_data = [](const json& data) {
    return json{{"apiVersion", "v1"}, {"kind", "ConfigMap"}, {"metadata", {{"name", "a"}}}, {"data", data}};
  };
  CHECK(api.apply(maps, with_data({{"one", "1"}, {"two", "2"}})).status == 201);
  CHECK(body_of(api.apply(maps, with_data({{"one", "1"}})))["data"] == json{{"one", "1"}});

  int attempts = 0;
  const auto contested = api.retry_on_conflict([&](const k8s::call_options& call) {
    ++attempts;
    return api.apply(maps, with_data({{"one", "x"}}), {.field_manager = "b&force=true"}, call);
  });
  CHECK(contested.conflict());
  CHECK(attempts == 1);
  auto forced = body_of(api.apply(maps, with_data({{"one", "x"}}), {"b&force=true", true}));
  CHECK(forced["metadata"]["managedFields"][0]["manager"] == "b&force=true");

  const json hard_for_yaml{{"text", "\x7F \u0085 \u009F \u2028 \u2029 \uFEFF \uFFFE \uFFFF \U0001F600 \t\n: #no"}};
  body_of(api.apply(maps, with_data(hard_for_yaml)));
  CHECK(body_of(api.get(maps, "a"))["data"]["text"] == hard_for_yaml["text"]);

  body_of(api.create({"v1", "nodes"}, {{"metadata", {{"name", here.space}}}}));
  const json node{
      {"apiVersion", "v1"}, {"kind", "Node"}, {"metadata", {{"name", here.space}}}, {"status", {{"phase", "Running"}}}};
  CHECK(body_of(api.apply_status({"v1", "nodes"}, node))["status"]["phase"] == "Running");
}

TEST_CASE("a dry run of any write changes nothing") {
  const site here;
  const k8s::client api{here.cluster};
  const k8s::resource maps{"v1", "configmaps", here.space};
  const k8s::call_options dry{.dry_run = true};
  const auto stored = body_of(api.create(maps, config_map("a")));
  auto changed = config_map("a", "tin");
  changed.update({{"apiVersion", "v1"}, {"kind", "ConfigMap"}});

  body_of(api.create(maps, config_map("b"), dry));
  CHECK(body_of(api.update(maps, changed, dry))["metadata"]["labels"]["tier"] == "tin");
  body_of(api.patch(maps, "a", changed, k8s::patch_type::merge, dry));
  body_of(api.apply(maps, changed, {.force = true}, dry));
  body_of(api.modify(maps, "a", [](json& object) { object["data"]["key"] = "two"; }, dry));
  body_of(api.remove(maps, "a", dry));
  body_of(api.remove(maps, "a", {.propagation = k8s::propagation::orphan}, dry));
  body_of(api.remove_collection(maps, {}, {}, dry));
  CHECK(body_of(api.list(maps))["items"] == json::array({stored}));
}

TEST_CASE("a client deletes on conditions, with a policy, and by selector") {
  const site here;
  const k8s::client api{here.cluster};
  const k8s::resource maps{"v1", "configmaps", here.space};
  auto made = body_of(api.create(maps, config_map("a")))["metadata"];
  CHECK(api.remove(maps, "a", {.uid = "another"}).conflict());
  CHECK(api.remove(maps, "a", {.resource_version = "1"}).conflict());
  body_of(api.remove(maps, "a", {k8s::propagation::foreground, made["uid"], made["resourceVersion"]}));
  CHECK(body_of(api.get(maps, "a"))["metadata"]["finalizers"] == json::array({"foregroundDeletion"}));

  for (const auto* name : {"b", "c"}) body_of(api.create(maps, config_map(name, "tin")));
  body_of(api.create(maps, config_map("d")));
  CHECK(body_of(api.remove_collection(maps, {.label_selector = "tier=tin"}))["items"].size() == 2);
  CHECK(api.get(maps, "b").not_found());
  body_of(api.remove(maps, "d"));
  CHECK(api.remove(maps, "d", {.propagation = k8s::propagation::orphan}).not_found());
}

TEST_CASE("a modification starts again after a conflict, and writes nothing if it changes nothing") {
  const site here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  const k8s::client api{here.connect({.port = proxy.port()})};
  const k8s::resource maps{"v1", "configmaps", here.space};
  body_of(api.create(maps, config_map("a")));
  int edits = 0;
  auto result = body_of(api.modify(maps, "a", [&](json& object) {
    if (++edits <= 2) body_of(api.patch(maps, "a", {{"data", {{"rival", std::to_string(edits)}}}}));
    object["metadata"].erase("resourceVersion");
    object["data"]["key"] = "two";
  }));
  CHECK(result["data"] == json{{"key", "two"}, {"rival", "2"}});
  CHECK(proxy.requests("PUT").size() == 3);
  CHECK(body_of(api.modify(maps, "a", [](json& object) { object["data"]["key"] = "two"; })) == result);
  CHECK(proxy.requests("PUT").size() == 3);
  CHECK(api.modify(maps, "b", [](json&) { FAIL("there is no such object"); }).not_found());

  CHECK(api.retry_on_conflict([&](const auto& call) { return api.create(maps, config_map("a"), call); }).conflict());
  CHECK(proxy.requests("POST").size() == 2);
}

TEST_CASE("an object's own namespace is used, and a missing route is told from a missing object") {
  const site here;
  const k8s::client api{here.cluster};
  const k8s::resource everywhere{"v1", "configmaps"};
  auto object = config_map("a");
  object["metadata"]["namespace"] = here.space;
  object = body_of(api.create(everywhere, object));
  object["data"]["key"] = "two";
  object = body_of(api.update(everywhere, object));
  object["data"]["key"] = "three";
  CHECK(body_of(api.patch(everywhere, "a", object))["data"]["key"] == "three");
  body_of(api.create({"v1", "nodes"}, {{"metadata", {{"name", here.space}, {"namespace", "ignored"}}}}));

  const auto widgets = install_widgets(here, "WidgetList");
  const auto made = body_of(api.create(widgets, widget(widgets, "a")));
  for (const auto& reply :
       {api.get(everywhere, "a"), api.remove(everywhere, "a"), api.patch(everywhere, "a", json::object()),
        api.get({"v1", "configmap", here.space}, "a"), api.list({"apps/v2", "deployments"}),
        api.get({"v1", "nodes", here.space}, here.space), api.get({widgets.api_version, "widgets"}, "a"),
        api.update_status({"v1", "configmaps", here.space}, object), api.update_status(widgets, made)}) {
    INFO(error_of(reply).message);
    CHECK(reply.no_route());
    CHECK_FALSE(reply.not_found());
  }
  CHECK_THAT(error_of(api.get(everywhere, "a")).message, contains("give its namespace_name"));
  CHECK(api.patch_status(widgets, "b", json::object()).not_found());
  CHECK(api.create({"v1", "configmaps", "no-such-namespace"}, config_map("a")).not_found());
}

TEST_CASE("one object that is too deep is reported, and the rest flow, whatever their list is called") {
  const site here;
  const k8s::client api{here.cluster};
  const auto widgets = install_widgets(here, "WidgetCollection");
  CHECK(body_of(api.list(widgets))["items"] == json::array());
  body_of(api.create(widgets, widget(widgets, "a")));
  CHECK(api.create(widgets, widget(widgets, "b", 300)).status == 201);
  body_of(api.create(widgets, widget(widgets, "c")));

  auto listed = api.list(widgets, {.page_size = 2});
  REQUIRE(body_of(listed)["items"].size() == 2);
  CHECK(listed.body["items"][1]["kind"] == "Widget");
  REQUIRE(listed.unreadable.size() == 1);
  CHECK(listed.unreadable[0].object["metadata"]["name"] == "b");
  CHECK_THAT(listed.unreadable[0].error.message, contains("\"b\"") && contains("200 levels"));

  const collected<std::string> log;
  const std::jthread watcher{[&](const std::stop_token& stop) {
    api.watch(widgets, {}, stop, [&](k8s::change seen) {
      if (seen.kind == k8s::change_kind::synced) return log("synced");
      log("+~-.!"[static_cast<int>(seen.kind)] + seen.object["metadata"]["name"].dump());
    });
  }};
  CHECK(log.at(3) == "synced");
  CHECK(api.patch(widgets, "a", widget(widgets, "a", 300)).status == 200);
  body_of(api.patch(widgets, "b", widget(widgets, "b")));
  body_of(api.remove(widgets, "a"));
  body_of(api.create(widgets, widget(widgets, "d")));
  CHECK(log.at(7) == R"(+"d")");
  CHECK(log.all() == std::vector<std::string>{R"(!"b")", R"(+"a")", R"(+"c")", "synced", R"(!"a")", R"(+"b")",
                                              R"(-"a")", R"(+"d")"});
}

TEST_CASE("one object that the parser refuses, for whatever reason, is named, and the rest flow") {
  const std::string flaw = GENERATE(R"("\ud83d")", R"({"\udc00\\\"]}":1})", "\"\xFF\"");
  CAPTURE(flaw);
  const site here;
  const k8s::client api{here.cluster};
  const k8s::resource revisions{"apps/v1", "controllerrevisions", here.space};
  const auto make = [&](const std::string& name, const std::string& value) {
    const auto body = R"({"metadata":{"name":")" + name + R"("},"revision":1,"data":{"a":)" + value + "}}";
    return plane().request("POST", "/apis/apps/v1/namespaces/" + here.space + "/controllerrevisions", body).ok();
  };
  REQUIRE((make("a", "1") && make("b", flaw) && make("c", R"("\"],{")")));

  auto listed = api.list(revisions);
  REQUIRE(body_of(listed)["items"].size() == 2);
  CHECK(listed.body["items"][1]["kind"] == "ControllerRevision");
  CHECK(listed.body["items"][1]["data"]["a"] == "\"],{");
  REQUIRE(listed.unreadable.size() == 1);
  CHECK_THAT(listed.unreadable[0].error.message, contains("\"b\"") && contains("not Unicode"));

  const collected<std::string> log;
  const std::jthread watcher{[&](const std::stop_token& stop) {
    api.watch(revisions, {.page_size = 1}, stop, [&](k8s::change seen) {
      if (seen.kind == k8s::change_kind::synced) return log("synced");
      log("+~-.!"[static_cast<int>(seen.kind)] + seen.object["metadata"]["name"].dump());
    });
  }};
  CHECK(log.at(3) == "synced");
  REQUIRE(make("d", flaw));
  body_of(api.remove(revisions, "d"));
  REQUIRE(make("e", "1"));
  CHECK(log.at(5) == R"(+"e")");
  CHECK(log.all() == std::vector<std::string>{R"(!"b")", R"(+"a")", R"(+"c")", "synced", R"(!"d")", R"(+"e")"});
}

TEST_CASE("a page loses only the item that is not JSON, and a page that is cut off is no page") {
  namespace kube = tenure::detail::kube;
  const std::string text = R"({"metadata": {"continue": "x"}, "items": [
      {"metadata": {"managedFields": ["\ud83d"], "name": "a"}, "data": 1e999}, {"metadata": {"name": "b"}}]})";
  k8s::response page;
  REQUIRE_FALSE(kube::parse_page({.verb = "list"}, text, page));
  CHECK(page.body["metadata"]["continue"] == "x");
  CHECK(page.body["items"] == R"([{"metadata": {"name": "b"}}])"_json);
  CHECK(page.unreadable.at(0).object == R"({"metadata": {"name": "a"}})"_json);
  for (std::size_t size = 0; size < text.size(); ++size)
    CHECK(kube::parse_page({.verb = "list"}, text.substr(0, size), page));
}

/// Answers from a function, and never sleeps.
struct scripted_backend final : tenure::detail::kube::backend {
  using request = tenure::detail::kube::api_request;

  k8s::response send(const request& asked) override { return answer(asked, ++sent); }
  std::unique_ptr<tenure::detail::kube::stream> open(const request& /*asked*/,
                                                     const tenure::detail::kube::stream_address& /*to*/) override {
    throw std::logic_error{"it has no streams"};
  }
  [[nodiscard]] std::string server() const override { return "scripted"; }
  bool pause(tenure::duration /*span*/, std::stop_token /*stop*/) override { return true; }

  std::function<k8s::response(const request&, int)> answer;
  int sent = 0;
};

TEST_CASE("a call is tried again only after a Retry-After, ten times at most, and while it has time") {
  const auto server = std::make_shared<scripted_backend>();
  const auto api = tenure::detail::kube::client_access::make(server);
  const auto attempts = [&](tenure::duration retry_after, tenure::duration limit) {
    server->sent = 0;
    server->answer = [=](const auto& asked, int /*count*/) {
      auto reply = reply_to(asked, 429, {});
      reply.error->retry_after = retry_after;
      return reply;
    };
    CHECK(api.create({"v1", "pods", "shop", "eviction"}, config_map("a"), {.limit = limit}).status == 429);
    return server->sent;
  };
  CHECK(attempts(0s, 600s) == 1);
  CHECK(attempts(1s, 600s) == 11);
  CHECK(attempts(100s, 350s) == 4);
}

TEST_CASE("a page that is past a limit is asked for in smaller pages") {
  const auto server = std::make_shared<scripted_backend>();
  server->answer = [](const auto& asked, int /*count*/) -> k8s::response {
    if (std::stoi(asked.query.at("limit")) < 10) return reply_to(asked, 200, {{"kind", "PodList"}});
    return {.error = asked.failed(tenure::errc::corrupt, "the reply is past the limit of 64 bytes")};
  };
  body_of(tenure::detail::kube::client_access::make(server).list({"v1", "pods"}));
  CHECK(server->sent == 3);
}

TEST_CASE("Events on an object are counted, combined and rationed") {
  tenure::detail::kube::event_aggregator events;
  const json subject{{"kind", "Widget"}, {"name", "a"}};
  tenure::instant now{1h};
  const auto add = [&](const std::string& message, const std::string& type = "Normal") {
    events.add(subject, {type, "Scaled", message, "shop"}, now, std::chrono::system_clock::time_point{1h});
    const auto next = events.take();
    return next ? next->document : json{};
  };
  auto first = add("1");
  auto again = add("1");
  CHECK(again["metadata"] == first["metadata"]);
  CHECK(again["count"] == 2);
  for (int n = 2; n <= 9; ++n) CHECK(add(std::to_string(n))["metadata"] != first["metadata"]);
  auto combined = add("10");
  CHECK(combined["message"] == "(combined from similar events): 10");
  for (int n = 11; n <= 24; ++n) CHECK(add(std::to_string(n))["metadata"] == combined["metadata"]);
  CHECK(add("1").is_null());
  CHECK(add("1", "Warning")["count"] == 1);
  now += 5min;
  CHECK(add("1")["count"] == 4);
  now += 11min;
  CHECK(add("new")["message"] == "new");
}

TEST_CASE("Events on a user's objects are stored, and never block") {
  const site here;
  const k8s::client admin{here.cluster};
  const k8s::resource stored{"v1", "events", here.space};
  const auto object = body_of(admin.create({"v1", "configmaps", here.space}, config_map("a")));
  const auto token = plane().service_account(here.space, "shop", {{"", {"events"}, {"create", "patch"}}});
  support::proxy proxy{plane().port()};
  const collected<tenure::event> warnings;
  const k8s::object_events events{k8s::client{here.connect({token, proxy.port()})}, "shop", warnings};
  const auto only_event = [&] {
    REQUIRE(events.flush(patience));
    const auto items = body_of(admin.list(stored))["items"];
    REQUIRE(items.size() == 1);
    return items[0];
  };
  const auto message = "\xFF" + std::string(2000, 'x');

  proxy.set(support::fault::stall);
  for (int n = 0; n < 100; ++n) events.warning(object, "Broken", message);
  CHECK_FALSE(events.flush(1ms));
  proxy.set(support::fault::none);
  auto event = only_event();
  CHECK(event["count"] == 100);
  CHECK(event["type"] == "Warning");
  CHECK(event["message"] == "\uFFFD" + std::string(1021, 'x'));
  CHECK(event["involvedObject"]["uid"] == object["metadata"]["uid"]);

  body_of(admin.remove_collection(stored, {}));
  events.warning(object, "Broken", message);
  CHECK(only_event()["count"] == 101);
  CHECK(warnings.size() == 0);

  events.normal({{"apiVersion", "v1"}, {"kind", "Node"}, {"metadata", {{"name", "a"}}}}, "Seen", "");
  CHECK_THAT(warnings.at(0).message, contains(R"(grant "create" on events in namespace "default")"));
}

}  // namespace kube_test
