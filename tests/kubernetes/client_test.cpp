// The general client, on a real API server.

#include <stop_token>
#include <thread>

#include "common.hpp"
#include "fixture/fault_proxy.hpp"

namespace kube_test {

inline json config_map(const std::string& name, const std::string& tier = "gold") {
  return {{"metadata", {{"name", name}, {"labels", {{"tier", tier}}}}}, {"data", {{"key", "one"}}}};
}

TEST_CASE("a client creates, reads, updates, patches and deletes") {
  const site here;
  const k8s::client api{here.cluster};
  const k8s::resource maps{"v1", "configmaps", here.name};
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

  CHECK(api.remove(maps, "a", {{"preconditions", {{"uid", "another"}}}}, {}).conflict());
  body_of(api.remove(maps, "a"));
  CHECK(api.get(maps, "a").not_found());
}

TEST_CASE("a client writes status") {
  const site here;
  const k8s::client api{here.cluster};
  const k8s::resource nodes{"v1", "nodes"};
  auto node = body_of(api.create(nodes, {{"metadata", {{"name", here.name}}}}));
  node["status"]["conditions"] = json::parse(R"([{"type":"First","status":"True"}])");
  body_of(api.update_status(nodes, node));
  const auto second = json::parse(R"({"status":{"conditions":[{"type":"Second","status":"False"}]}})");
  CHECK(
      body_of(api.patch_status(nodes, here.name, second, k8s::patch_type::strategic))["status"]["conditions"].size() ==
      2);
}

TEST_CASE("a list is read page by page, and a user's text stays text") {
  const site here;
  const k8s::client api{here.cluster};
  const k8s::resource maps{"v1", "configmaps", here.name};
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
  support::fault_proxy proxy{plane().port()};
  const auto cluster = here.connect({.port = proxy.port()});
  const k8s::client api{cluster};
  const k8s::resource maps{"v1", "configmaps", here.name};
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
  const k8s::resource maps{"v1", "configmaps", here.name};
  for (const auto* name : {"changed", "gone", "remade", "same"}) body_of(api.create(maps, config_map(name)));

  support::fault_proxy proxy{plane().port()};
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

}  // namespace kube_test
