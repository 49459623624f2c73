// Holds the errors of the simulator's model of etcd against real servers.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "cluster/etcd/administrator.hpp"
#include "simulation/etcd/error_replies.hpp"

namespace etcd_test {

namespace modelled = simulation::etcd::errors;

/// All of an error that the lock reads, and its code.
inline std::string gist(long status, const std::string& body) {
  auto parsed = json::parse(body);
  auto error = parsed["error"].is_object() ? parsed["error"] : parsed;
  const auto code = error.value("code", error.value("grpc_code", 0));
  return std::to_string(status) + ' ' + std::to_string(code) + ' ' + error.value("message", body);
}

template <class Reply>
std::string gist(const Reply& reply) {
  return gist(reply.status, reply.body);
}

template <class Forms>
void check_is_one_of(const support::http_reply& real, const Forms& forms) {
  INFO(gist(real));
  CHECK(std::any_of(forms.begin(), forms.end(), [&](const auto& form) { return gist(form) == gist(real); }));
}

/// The line with which etcd cancels a watch. It leaves the stream open, which a blocking request would wait out.
inline std::string cancelled_watch(const support::etcd_cluster& servers, const json& request,
                                   const std::string& token) {
  const support::process curl{{support::require_program("curl"), "-sN", "--noproxy", "*", "-H",
                               "Authorization: " + token, "-d", json{{"create_request", request}}.dump(),
                               servers.url() + "/v3/watch"}};
  return curl.wait_for_text(support::stream::out, "canceled").value_or("{}");
}

inline const json some_key{{"key", "L2FwcC9r"}};

inline json putting(const json& put) { return {{"success", {{{"request_put", put}}}}}; }

TEST_CASE("the model's refusals are those of a real etcd", "[release]") {
  const support::scratch folder;
  const support::etcd_cluster servers{1, std::nullopt, {.flags = jwt_flags(folder, "1h")}};
  const administrator root{servers};
  check_is_one_of(root.post("auth/authenticate", {{"name", "app"}, {"password", "x"}}), modelled::no_users);
  CHECK(gist(root.post("kv/txn", putting({{"key", "L2FwcC9r"}, {"ignore_lease", true}}))) ==
        gist(modelled::key_not_found));

  for (int i = 0; i < 3; ++i) root.call("kv/put", some_key);
  root.call("kv/compaction", {{"revision", 4}});
  const auto compacted =
      json::parse(cancelled_watch(servers, {{"key", "L2FwcC9r"}, {"start_revision", 2}}, ""))["result"];
  CHECK(compacted.value("compact_revision", "") == "4");
  CHECK_FALSE(compacted.contains("created"));

  root.enable_users();
  const auto token = root.token_of("app");
  CHECK(gist(root.post("kv/range", {{"key", "AA=="}}, token)) == gist(modelled::permission_denied));
  root.call("auth/role/add", {{"name", "another"}});
  for (const auto& [path, body] : {std::pair{"kv/range", some_key}, std::pair{"kv/txn", putting(some_key)}}) {
    CHECK(gist(root.post(path, body)) == gist(modelled::no_token));
    CHECK(gist(root.post(path, body, "unknown.1")) == gist(modelled::invalid_token));
    check_is_one_of(root.post(path, body, token), modelled::old_token);
  }
  CHECK(root.call("kv/range", some_key)["header"]["revision"] == "4");  // No refused write was applied.
  const auto refused = json::parse(cancelled_watch(servers, some_key, "unknown.1"))["result"];
  CHECK(refused.value("created", false));
  CHECK(std::count(modelled::watch_refusals.begin(), modelled::watch_refusals.end(),
                   refused.value("cancel_reason", "")) == 1);

  root.call("maintenance/alarm", {{"action", "ACTIVATE"}, {"alarm", "NOSPACE"}});
  CHECK(gist(root.post("kv/txn", putting(some_key), root.token_of("app"))) == gist(modelled::database_full));
}

TEST_CASE("the model's errors without a quorum are those of a real etcd", "[release]") {
  support::etcd_cluster servers{2};
  administrator{servers}.enable_users();
  const auto token = "Authorization: " + administrator{servers}.token_of("app");
  servers.kill(1);
  const std::string has_leader = "Grpc-Metadata-Hasleader: true";
  support::http_reply reply;
  REQUIRE(support::eventually([&] {
    reply = servers.post("/v3/kv/range", some_key.dump(), 0, {has_leader});
    return reply.body.find("no leader") != std::string::npos;
  }));
  CHECK(gist(reply) == gist(modelled::no_leader));
  const auto watch = servers.post("/v3/watch", json{{"create_request", some_key}}.dump(), 0, {has_leader, token});
  CHECK(gist(watch) == gist(503, modelled::no_leader_line));
  // The search for a member rests on this: a read with no token is refused for that only where there is a quorum.
  CHECK(gist(servers.post("/v3/kv/range", some_key.dump())) == gist(modelled::timed_out));
}

}  // namespace etcd_test
