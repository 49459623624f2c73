// Replies that a gateway or a sick server gives, put in front of a real one.

#include "setup.hpp"
#include "support/fixture/proxy.hpp"

namespace kube_test {

struct fronted {
  site here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  k8s::cluster cluster = here.connect({.port = proxy.port()});
};

TEST_CASE("a bad reply to a write gives the right failure") {
  using tenure::errc;
  struct bad_reply {
    support::interception rule;
    errc code;
    bool may_have_committed;
    std::string text;
  };
  fronted front;
  const auto lease = front.cluster.lease("x");
  const auto version = as<tenure::written>(create(lease, held_by("a"))).version;
  const std::string echo = "bad header: Bearer " + plane().admin_token();
  const std::string plausible = R"({"metadata":{"resourceVersion":"999999"}})";
  const std::vector<bad_reply> cases{
      {{.status = 500, .body = R"({"message":"etcd\nfell"})"}, errc::unavailable, true, "HTTP 500 (etcd\\x0afell)"},
      {{.status = 502, .body = "<html>Bad gateway</html>"}, errc::unavailable, true, "HTTP 502 with an HTML page"},
      {{.status = 504}, errc::timed_out, true, "HTTP 504"},
      {{.status = 429, .body = "Too many requests\n"}, errc::throttled, false, "(Too many requests)"},
      {{.status = 400, .body = echo}, errc::rejected, false, "Bearer [credentials])"},
      {{.status = 404, .body = "<html>"}, errc::rejected, false, "HTTP 404"},
      {{.status = 404, .body = R"({"reason":"NotFound","details":{"kind":"clusters"}})"},
       errc::rejected,
       false,
       "HTTP 404"},
      {{.status = 307, .headers = {"Location: " + plane().url() + support::lease_path(front.here.space, "x")}},
       errc::rejected,
       false,
       "redirects are not followed"},
      {{.status = 201, .body = plausible}, errc::rejected, true, "HTTP 201"},
      {{.status = 200, .body = "<html>Log in</html>"}, errc::corrupt, true, "no valid metadata.resourceVersion"},
      {{.status = 200, .body = R"({"metadata":{"labels":{"resourceVersion":"7"},"resourceVersion":"12)"},
       errc::corrupt,
       true,
       "no valid"},
      {{.action = support::interference::cut_off, .status = 200, .body = plausible},
       errc::unavailable,
       true,
       "lost the connection"},
      {{.status = 200, .body = plausible + std::string(16U << 20U, ' ')},
       errc::corrupt,
       true,
       "past the limit of 16777216 bytes"},
  };
  for (const auto& each : cases) {
    CAPTURE(each.text);
    front.proxy.intercept(each.rule);
    const auto fault = as<tenure::failure>(replace(lease, version, held_by("b")));
    CHECK(fault.code == each.code);
    CHECK(fault.may_have_committed == each.may_have_committed);
    CHECK(fault.retry_after == 0s);
    CHECK_THAT(fault.message,
               contains("cannot update leases.coordination.k8s.io \"x\" in namespace") && contains(each.text));
  }
  CHECK(front.here.stored("x")["spec"]["holderIdentity"] == "a");
}

TEST_CASE("a Lease that cannot be decoded is corrupt, in a read and in a watch") {
  fronted front;
  const auto lease = front.cluster.lease("x");
  const auto with_spec = [](const std::string& spec) {
    return R"({"kind":"Lease","metadata":{"uid":"u","resourceVersion":"5"},"spec":)" + spec + '}';
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{}", "kind"},
      {R"({"kind":"Lease","metadata":{"resourceVersion":"5"}})", "metadata.uid"},
      {R"({"kind":"Lease","metadata":{"uid":"u","resourceVersion":"five"}})", "metadata.resourceVersion"},
      {with_spec(R"({"holderIdentity":7})"), "spec.holderIdentity"},
      {with_spec(R"({"leaseDurationSeconds":-1})"), "spec.leaseDurationSeconds"},
      {with_spec(R"({"leaseTransitions":2147483648})"), "spec.leaseTransitions"},
      {with_spec(R"({"renewTime":"today"})"), "spec.renewTime"},
      {with_spec("{"), "not a complete JSON object"},
      {with_spec(std::string(100'000, '[')), "limit of 200 levels"},
      {std::string(17U << 20U, ' '), "limit of 16777216 bytes"},
  };
  for (const auto& [body, cause] : cases) {
    front.proxy.intercept({.status = 200, .body = body});
    front.proxy.intercept({.status = 200, .body = R"({"type":"ADDED","object":)" + body + "}\n"});
    const auto read = fetch(lease);
    const collected<tenure::read_result> seen;
    const auto watch = lease.watch(tenure::watch_sink{seen});
    for (const auto& fault : {as<tenure::failure>(read), as<tenure::failure>(seen.at(0))}) {
      CHECK(fault.code == tenure::errc::corrupt);
      CHECK_THAT(fault.message, contains(cause));
    }
  }
}

TEST_CASE("a watch that the server ends with an error, or at once, fails") {
  fronted front;
  for (const auto& [body, cause] : {std::pair{R"({"type":"ERROR","object":{"code":410,"message":"too old"}})"
                                              "\n",
                                              "410 (too old)"},
                                    {"", "ended the watch early"}}) {
    front.proxy.intercept({.status = 200, .body = body});
    const collected<tenure::read_result> seen;
    const auto watch = front.cluster.lease("x").watch(tenure::watch_sink{seen});
    CHECK_THAT(as<tenure::failure>(seen.at(0)).message, contains(cause));
  }
}

TEST_CASE("fields that this release does not know are written back") {
  fronted front;
  const auto lease = front.cluster.lease("x");
  auto document = json::parse(R"({"kind":"Lease","status":{"a":[1.5]},"spec":{"strategy":"s","holderIdentity":"a"},
      "metadata":{"uid":"u","resourceVersion":"123456789012345678901234567890","annotations":{},"later":null}})");
  front.proxy.intercept({.status = 200, .body = document.dump()});
  front.proxy.intercept({.status = 409});
  as<tenure::conflict>(replace(lease, as<tenure::snapshot>(fetch(lease)).version, {.holder = "b"}));
  document["spec"].update({{"holderIdentity", "b"}, {"leaseTransitions", 0}});
  CHECK(json::parse(front.proxy.requests("PUT").at(0).body) == document);
}

TEST_CASE("a list starts again when the snapshot behind its pages is gone") {
  fronted front;
  const k8s::client api{front.cluster};
  const k8s::resource maps{"v1", "configmaps", front.here.space};
  for (const auto* name : {"a", "b", "c"}) body_of(api.create(maps, {{"metadata", {{"name", name}}}}));
  front.proxy.intercept({.target_part = "continue=", .status = 410});
  CHECK(body_of(api.list(maps, {.page_size = 2}))["items"].size() == 3);
  CHECK(front.proxy.requests("GET").size() == 4);
}

TEST_CASE("no one bad reply ends a term") {
  using support::interference;
  fronted front;
  const candidate leader{front.cluster.lease("x"), {12s, 9s, 100ms}};
  leader.await_term();
  for (auto rule : std::vector<support::interception>{
           {.action = interference::stall},
           {.status = 500},
           {.status = 503},
           {.status = 429},
           {.action = interference::close},
           {.action = interference::cut_off, .status = 200, .body = R"({"kind":"Lease"})"},
           {.status = 200, .body = R"({"kind":"Le)"},
           {.status = 200, .body = "<html></html>"}}) {
    rule.method = "PUT";
    front.proxy.intercept(rule);
    REQUIRE(eventually([&] { return front.proxy.interceptions_left() == 0; }));
    leader.check_term_goes_on();
  }
}

TEST_CASE("Retry-After is respected, and never delays stepping down") {
  using clock = std::chrono::steady_clock;
  fronted front;
  std::string method = "PUT";
  const auto throttle = [&](const std::string& seconds, std::size_t times = 1) {
    front.proxy.intercept({.method = method, .status = 429, .headers = {"Retry-After: " + seconds}, .times = times});
    return clock::now();
  };
  SECTION("by a client, while the call has time") {
    method.clear();
    const k8s::client api{front.cluster};
    const k8s::resource maps{"v1", "configmaps", front.here.space};
    const auto since = throttle("1");
    body_of(api.create(maps, {{"metadata", {{"name", "a"}}}}));
    CHECK(clock::now() - since > 900ms);
    throttle("3600");
    CHECK(error_of(api.get(maps, "a")).retry_after == 1h);
  }
  SECTION("by a leader, which can still be stopped") {
    candidate leader{front.cluster.lease("x")};
    leader.await_term();
    const auto since = throttle("1");
    CHECK(leader.errors.at(0).retry_after == 1s);
    leader.check_term_goes_on();
    CHECK(clock::now() - since > 900ms);

    const auto failures = leader.elector.status().renewal_failures;
    throttle("3600");
    REQUIRE(eventually([&] { return leader.elector.status().renewal_failures > failures; }));
    leader.elector.request_stop();
    CHECK(leader.elector.join().exit_code() == 0);
    CHECK(as<tenure::snapshot>(fetch(front.here.cluster.lease("x"))).value.holder.empty());
  }
  SECTION("by a leader, whose term still ends at its deadline") {
    candidate leader{front.cluster.lease("x"), {6s, 2s, 100ms}};
    leader.await_term();
    throttle("3600", 1000);
    CHECK(leader.elector.join().exit_code() == 75);
  }
}

TEST_CASE("the proxy passes a held request on after its client has gone") {
  const site here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  proxy.intercept({.method = "POST", .action = support::interference::hold});
  auto lease = here.connect({.port = proxy.port()}).lease("late");
  REQUIRE(eventually([&] {
    as<tenure::failure>(tenure::detail::await_create(lease, held_by("a"), 500ms));
    return proxy.interceptions_left() == 0;
  }));
  CHECK(plane().request("GET", support::lease_path(here.space, "late")).status == 404);
  proxy.release_held();
  CHECK(here.holder("late") == "a");
}

}  // namespace kube_test
