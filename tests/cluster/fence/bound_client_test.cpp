// A client that is bound to a term, with no fence, on a real API server.

#include <future>
#include <stop_token>
#include <thread>

#include <tenure/detail/term/work_scope.hpp>
#include <tenure/manager.hpp>

#include "common.hpp"
#include "support/fixture/proxy.hpp"

namespace kube_test {

/// Ends the term as time does: nothing is signalled until the elector next looks.
inline void lapse_unnoticed(const tenure::term& of) { tenure::detail::access::state(of)->invalidate(); }

inline tenure::duration timeout_in(const support::seen_request& request) {
  const auto at = request.target.find("timeout=");
  REQUIRE(at != std::string::npos);
  return std::chrono::milliseconds{std::stol(request.target.substr(at + 8))};
}

TEST_CASE("a bound client writes through a graceful drain, and afterwards only reads") {
  const shop here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  replica leader{here.as_operator().lease("x"), {}, {15s, 10s, 2s}};
  const auto term = leader.term();
  const auto api = k8s::client{here.as_operator(proxy.port())}.bound_to(term);
  body_of(here.write(api, "leading"));
  CHECK(timeout_in(proxy.requests().at(0)) < 10s);
  CHECK(timeout_in(proxy.requests().at(0)) > 5s);

  auto work = term.hold();
  leader.elector.request_stop();
  term.wait();
  body_of(here.write(api, "draining"));
  work.reset();
  CHECK(leader.elector.join().released);

  const json object{{"metadata", {{"name", "data"}}}};
  for (const auto& late :
       {here.write(api, "late"), api.create(here.maps, object), api.update(here.maps, object),
        api.apply(here.maps, object), api.update_status(here.maps, object), api.remove(here.maps, "data"),
        api.remove_collection(here.maps, {}), api.modify(here.maps, "data", [](json& old) { old.erase("data"); })}) {
    CHECK(late.refusal == k8s::refusal::term_over);
    CHECK(late.deposed());
    CHECK_FALSE(error_of(late).may_have_committed);
  }
  CHECK(body_of(api.get(here.maps, "data"))["data"]["value"] == "draining");
  CHECK(proxy.requests().size() == proxy.requests("GET").size() + 2);
}

TEST_CASE("a write gets a timeout that fits the grace period, or what is left of it") {
  const shop here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  replica leader{here.as_operator().lease("x"), {}, {150s, 100s, 20s}, 40s};
  const auto term = leader.term();
  const auto api = k8s::client{here.as_operator(proxy.port())}.bound_to(term);
  body_of(here.write(api, "leading"));
  CHECK(timeout_in(proxy.requests().at(0)) == 30'625ms);
  const auto work = term.hold();
  leader.elector.request_stop();
  term.wait();
  leader.time.advance(8s);
  body_of(here.write(api, "draining"));
  CHECK(timeout_in(proxy.requests().at(1)) == 24'500ms);
}

TEST_CASE("a loss during a stop shortens the wait of a call that is under way") {
  const shop here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  replica leader{here.as_operator(proxy.port()).lease("x"), {}, {110s, 100s, 20s}, 400s};
  const auto term = leader.term();
  const auto work = term.hold();
  proxy.intercept({.action = support::interference::stall, .times = 100});
  leader.elector.request_stop();
  term.wait();
  auto reply = std::async(std::launch::async, [&] {
    const tenure::detail::work_scope working{term};
    return k8s::client{here.as_operator(proxy.port())}.get({"v1", "configmaps", "default"}, "a", {.limit = 1min});
  });
  REQUIRE(eventually([&] {
    return std::ranges::any_of(proxy.requests(), [](const auto& each) { return each.target.ends_with("/a"); });
  }));
  leader.time.advance(101s);
  CHECK_THAT(error_of(reply.get()).message, contains("the time that the stop leaves"));
}

TEST_CASE("a bound client checks its term at the moment of sending") {
  const shop here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  support::proxy network{proxy.port()};
  const replica leader{here.as_operator().lease("x")};
  const auto term = leader.term();
  const auto api = k8s::client{here.as_operator(network.port())}.bound_to(term);
  const auto write = [&] { return std::async(std::launch::async, [&] { return here.write(api, "late"); }); };

  SECTION("after a wait for a connection") {
    network.set(support::fault::stall);
    auto reply = write();
    REQUIRE(eventually([&] { return network.counts().connections > 0; }));
    lapse_unnoticed(term);
    network.set(support::fault::none);
    CHECK(reply.get().refusal == k8s::refusal::term_over);
  }
  SECTION("after a 429") {
    proxy.intercept({.method = "PATCH", .status = 429, .headers = {"Retry-After: 1"}, .times = 1000});
    auto reply = write();
    REQUIRE(eventually([&] { return !proxy.requests().empty(); }));
    lapse_unnoticed(term);
    CHECK(reply.get().refusal == k8s::refusal::term_over);
  }
  SECTION("before libcurl sends it again on a new connection") {
    body_of(api.get(here.maps, "data"));
    network.silence_open_connections();
    auto reply = std::async(std::launch::async, [&] { return here.write(api, "late", {.limit = 3s}); });
    REQUIRE(eventually([&] { return network.counts().bytes_dropped > 0; }));
    lapse_unnoticed(term);
    network.reset_open_connections();
    const auto failed = reply.get();
    CHECK(error_of(failed).may_have_committed);
    CHECK_FALSE(failed.deposed());
  }
  CHECK(here.value().is_null());
}

TEST_CASE("a write that waited for a connection gets a timeout that still fits its term") {
  const shop here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  support::proxy network{proxy.port()};
  const replica leader{here.as_operator().lease("x"), {}, {90s, 60s, 25s}};
  const auto api = k8s::client{here.as_operator(network.port())}.bound_to(leader.term());
  network.set(support::fault::stall);
  auto reply = std::async(std::launch::async, [&] { return here.write(api, "sent"); });
  REQUIRE(eventually([&] { return network.counts().connections > 0; }));
  leader.time.advance(10s);
  network.set(support::fault::none);
  body_of(reply.get());
  REQUIRE(proxy.requests().size() == 1);
  CHECK(timeout_in(proxy.requests().at(0)) <= 50s);
}

TEST_CASE("the release waits for a write in flight") {
  const shop here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  replica leader{here.as_operator().lease("x")};
  const auto term = leader.term();
  const auto api = k8s::client{here.as_operator(proxy.port())}.bound_to(term);

  SECTION("until it is answered, even if its caller has given up") {
    proxy.intercept({.action = support::interference::hold});
    auto reply =
        std::async(std::launch::async, [&] { return here.write(api, "held", {term.finish_token(), patience}); });
    await_interceptions(proxy);
    leader.elector.request_stop();
    CHECK(error_of(reply.get()).may_have_committed);
    CHECK(eventually([&] { return api.remove(here.maps, "none").deposed(); }));
    CHECK_FALSE(eventually([&] { return here.holder("x").empty(); }, 300ms));
    proxy.release_held();
    CHECK(here.value() == "held");
    CHECK(leader.elector.join().released);
  }
  SECTION("until its timeout, if no answer can come") {
    const auto action = GENERATE(support::interference::close, support::interference::answer);
    proxy.intercept({.action = action, .status = 502, .body = "Bad Gateway"});
    const auto sent = std::chrono::steady_clock::now();
    CHECK_FALSE(here.write(api, "lost", {.limit = 2s}));
    leader.elector.request_stop();
    CHECK(leader.elector.join().released);
    for (const auto& request : proxy.requests()) CHECK(std::chrono::steady_clock::now() - sent >= timeout_in(request));
  }
}

TEST_CASE("a manager without a Lease waits for its writes too") {
  const shop here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  const k8s::client api{here.as_operator(proxy.port())};
  proxy.intercept({.action = support::interference::hold});
  tenure::manager manager{here.cluster, {.leader_election = false, .grace_period = patience, .on_event = {}}};
  manager.add("work", [&](const tenure::term& term) {
    static_cast<void>(here.write(api.bound_to(term), "held", {term.finish_token(), patience}));
  });
  auto ended = std::async(std::launch::async, [&] { return manager.run({}); });
  await_interceptions(proxy);
  manager.request_stop();
  CHECK(ended.wait_for(300ms) == std::future_status::timeout);
  proxy.release_held();
  CHECK(ended.get().exit_code() == 0);
}

TEST_CASE("a loss ends a pause that began after the term had lapsed") {
  const shop here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  replica leader{here.as_operator().lease("x")};
  const auto term = leader.term();
  const auto api = k8s::client{here.as_operator(proxy.port())}.bound_to(term);
  proxy.intercept({.method = "GET", .status = 429, .headers = {"Retry-After: 3600"}});
  lapse_unnoticed(term);
  std::stop_source give_up;
  const k8s::call_options for_ever{give_up.get_token(), tenure::unbounded};
  auto read = std::async(std::launch::async, [&] { return api.get(here.maps, "data", for_ever); });
  await_interceptions(proxy);
  const auto before_loss = read.wait_for(300ms);
  leader.time.advance(1h);
  const auto after_loss = read.wait_for(patience);
  give_up.request_stop();  // Before any check, since one that throws would wait for the call.
  CHECK(before_loss == std::future_status::timeout);
  CHECK(after_loss == std::future_status::ready);
  CHECK(read.get().deposed());
}

TEST_CASE("a loss ends the calls that are waiting, and refuses later ones") {
  const shop here;
  support::proxy proxy{plane().port(), plane().server_ca()};
  replica leader{here.as_operator().lease("x")};
  const auto term = leader.term();
  const auto api = k8s::client{here.as_operator(proxy.port())}.bound_to(term);
  proxy.intercept({.method = "GET", .action = support::interference::stall});
  proxy.intercept({.method = "GET", .status = 429, .headers = {"Retry-After: 3600"}});
  proxy.intercept({.method = "PATCH", .status = 429, .headers = {"Retry-After: 3600"}});
  const k8s::call_options for_ever{.limit = tenure::unbounded};
  auto read = std::async(std::launch::async, [&] { return api.get(here.maps, "data", for_ever); });
  auto listed = std::async(std::launch::async, [&] { return api.list(here.maps, {}, for_ever); });
  auto written = std::async(std::launch::async, [&] { return here.write(api, "late", for_ever); });
  await_interceptions(proxy);
  tenure::detail::access::state(term)->revoke("the test says so");
  CHECK_FALSE(term.valid());
  CHECK(read.get().deposed());
  CHECK(listed.get().deposed());
  CHECK_FALSE(written.get());
  CHECK(term.lost());
  CHECK(api.get(here.maps, "data").deposed());
  CHECK(proxy.requests().size() == 3);
  static_cast<void>(eventually([&] { return leader.log().find("the test says so") != std::string::npos; }));
  CHECK_THAT(leader.log(), contains("the test says so"));
}

}  // namespace kube_test
