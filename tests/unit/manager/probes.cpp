// Health, metrics and the probe server.

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>

#include <tenure/manager/probes.hpp>

#include "support/fixture/http.hpp"
#include "support/fixture/port.hpp"
#include "support/promtool.hpp"
#include "support/scratch.hpp"
#include "unit/manager/bench.hpp"
#include "unit/manager/serve.hpp"

namespace bench {
namespace {

using answer = std::pair<int, std::string>;

answer ask(const tenure::health& state, std::string_view target) {
  const auto reply = tenure::answer_probe(state, target);
  return {reply.status, reply.body};
}

/// A manager whose probes are served on a loopback port.
struct served_pod {
  explicit served_pod(tenure::manager_options options = {}) : a{std::move(options)} {
    a.manager.add("probes", support::serve(port.address(), [this] { return health(); }), {stage::probes});
  }

  tenure::health health() const { return broken ? throw std::runtime_error{"no\nhealth"} : a.manager.health(); }

  [[nodiscard]] support::http_reply get(const std::string& target) const {
    return support::fetch({.url = "http://" + port.address() + target});
  }

  [[nodiscard]] tenure::detail::descriptor send(std::string_view bytes) const {
    auto socket = support::connect_to(port.number());
    REQUIRE(::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes));
    return socket;
  }

  std::atomic<bool> broken{false};
  support::reserved_port port;
  pod a;
};

std::string read_until_closed(const tenure::detail::descriptor& socket) {
  std::string text;
  std::array<char, 4096> chunk{};
  for (pollfd readable{socket.get(), POLLIN, 0}; ::poll(&readable, 1, 90'000) == 1;) {
    const auto count = ::recv(socket.get(), chunk.data(), chunk.size(), 0);
    if (count <= 0) return text;
    text.append(chunk.data(), static_cast<std::size_t>(count));
  }
  throw std::runtime_error{"the server never closed the connection"};
}

}  // namespace

TEST_CASE("healthz and readyz answer as controller-runtime's do") {
  const tenure::health state{.liveness = {{"ping"}}, .readiness = {{"ping"}, {"my db", false, "it is\ndown"}}};
  CHECK(ask(state, "/healthz") == answer{200, "ok"});
  CHECK(ask(state, "/healthz/?verbose") == answer{200, "[+]ping ok\nhealthz check passed\n"});
  CHECK(ask(state, "/readyz") == answer{500, "[-]my db failed: reason withheld\n[+]ping ok\nhealthz check failed\n"});
  CHECK(ask(state, "/readyz?exclude=my+db") == answer{200, "ok"});
  CHECK(ask(state, "/readyz?exclude=x%0a&exclude=my%20db&verbose=1") ==
        answer{200,
               "[+]my db excluded: ok\n[+]ping ok\n"
               "warn: some health checks cannot be excluded: no matches for \"x\\x0a\"\nhealthz check passed\n"});
  CHECK(ask(state, "/readyz/ping") == answer{200, "ok"});
  CHECK(ask(state, "/readyz/my%20db") == answer{500, "internal server error: it is\\x0adown\n"});
  for (const auto* target :
       {"", "/", "healthz", "/healthzz", "/healthz/none", "/healthz/%", "/metrics/x", "/leader/x"}) {
    CHECK(ask(state, target).first == 404);
  }
  CHECK(tenure::answer_probe(state, "/metrics", {.metrics = false}).status == 404);
  CHECK(tenure::answer_probe(state, "/healthz", {.probes = false}).status == 404);
  CHECK(
      tenure::answer_probe(state, "/metrics", {.more_metrics = [] { return "mine 1\n"; }}).body.ends_with("mine 1\n"));
}

TEST_CASE("a standby is ready; /leader waits for recovery in each term, and turns off at finish") {
  gate drained;
  rig::journal<ready_signal> signals;
  served_pod b{{.identity = "b"}};
  pod a{{}, b.a.locks.peer(), b.a.clock};
  a.add("work");
  a.start();
  const auto group = b.a.manager.add("work", [&](const term& current, const ready_signal& recovered) {
    signals.add(recovered);
    current.wait();
    if (signals.all().size() == 2) drained.wait();
  });
  b.a.add("other", own("other"));
  b.a.start();
  b.a.await("other started");
  CHECK(b.get("/readyz").status == 200);
  CHECK(b.get("/leader/other").status == 200);
  const auto standby = b.get("/leader/default/main");
  CHECK(standby.status == 503);
  CHECK(standby.body == R"({"leading":false,"leases":[{"identity":"b","leader":"a","lease":"default/main",)"
                        R"("note":"","role":"standby","seconds_left":0.0,"serving":false,"token":null}]})"
                        "\n");

  a.stop();
  const auto first = signals.await(1);
  CHECK(b.get("/leader").status == 503);
  CHECK(b.get("/readyz").status == 200);
  first();
  CHECK(b.get("/leader").json().at("leases").at(0).at("token") == "3");

  group.step_down();
  b.a.await_event("main released");
  b.a.clock.advance(6s);
  const auto second = signals.await(2);
  first();
  CHECK(b.get("/leader").status == 503);
  second();
  CHECK(b.get("/leader").status == 200);

  b.a.manager.request_stop();
  b.a.clock.advance(20s);
  CHECK(b.get("/leader/main").status == 503);
  CHECK(b.get("/readyz").status == 500);
  CHECK(b.get("/healthz").status == 200);
  drained.open();
  b.a.manager.join();
  CHECK(b.get("/healthz").status == 0);
}

TEST_CASE("a bare elector gives the same answers") {
  const rig::world world;
  rig::replica a{world, "a"};
  rig::replica b{world, "b"};
  CHECK_FALSE(tenure::health_of(a.elector.status()).ready());
  a.lead();
  b.start();
  CHECK(ask(tenure::health_of(a.elector.status()), "/leader").first == 200);
  CHECK(ask(tenure::health_of(a.elector.status(), false), "/leader").first == 503);
  CHECK(ask(tenure::health_of(b.elector.status()), "/leader").first == 503);
  CHECK(ask(tenure::health_of(b.elector.status()), "/readyz").first == 200);
  CHECK_THAT(tenure::metrics_text(tenure::health_of(b.elector.status())),
             contains("\nleader_election_master_status{name=\"fake\"} 0\n"));
}

TEST_CASE("a bare elector that drains is ready after a step down, but not after a stop") {
  const rig::world world;
  rig::replica a{world, "a"};
  std::stop_source stop;
  a.elector.start(stop.get_token());
  REQUIRE(a.leads());
  const auto draining = a.terms.await().hold();

  a.elector.step_down();
  world.clock.settle();
  REQUIRE(a.elector.status().role == tenure::role::finishing);
  CHECK(ask(tenure::health_of(a.elector.status()), "/readyz").first == 200);

  if (GENERATE(true, false)) {
    stop.request_stop();
  } else {
    a.elector.request_stop();
  }
  CHECK(ask(tenure::health_of(a.elector.status()), "/readyz/shutdown").first == 500);
  CHECK(a.elector.status().role == tenure::role::finishing);
}

TEST_CASE("liveness fails while the election loop makes no progress") {
  gate freed;
  std::atomic<bool> jam{false};
  const tenure::testing::fake_locks locks;
  // A watcher is called by whoever writes, which is the election loop.
  const auto watch = locks.peer().lease("main").watch(tenure::watch_sink{[&](const tenure::read_result&) {
    if (jam) freed.wait();
  }});
  tenure::manager manager{locks, {.lease = "main", .timings = {5min, 1s, 100ms}, .rejoin = true, .on_event = {}}};
  manager.add("work", [](const term& current) { current.wait(); });
  manager.start();
  REQUIRE(eventually([&] { return manager.health().leading() && manager.health().live(); }));
  jam = true;
  CHECK(eventually([&] { return !manager.health().live(); }));
  CHECK_THAT(ask(manager.health(), "/healthz/leader-election").second, contains("stalled for default/main"));
  CHECK_FALSE(manager.health().leading());
  freed.open();
  CHECK(eventually([&] { return manager.health().live(); }));
}

TEST_CASE("metrics count what happened, escape their labels, and satisfy promtool") {
  pod a;
  a.add("plain");
  a.add("odd", own("a\"b\\c\nd"));
  a.add("broken", own("\xFF"));
  a.start();
  a.clock.advance(2s);
  a.locks.lease("main").fail(rig::requests::writes, 1);
  a.clock.advance(4s);
  const auto state = a.manager.health();
  const auto text = tenure::metrics_text(state);
  const auto& status = state.leases.at(1).election;
  REQUIRE(status.renewals >= 2);
  const std::string labels = R"({name="main",lease_namespace="default")";
  for (const auto& line :
       {"master_status" + labels + "} 1", "transitions_total" + labels + "} 0", "terms_total" + labels + "} 1",
        "renewal_failures_total" + labels + "} 1",
        "term_remaining_seconds" + labels + "} " + tenure::detail::seconds_text(status.time_left),
        "renewal_duration_seconds_bucket" + labels + ",le=\"0.001\"} " + std::to_string(status.renewals),
        "renewal_duration_seconds_count" + labels + "} " + std::to_string(status.renewals),
        std::string{R"(master_status{name="a\"b\\c\nd",lease_namespace="default"} 1)"}}) {
    CHECK_THAT(text, contains("\nleader_election_" + line + '\n'));
  }
  support::check_metrics(text);
}

TEST_CASE("slow, oversized and malformed requests cannot stall the probe server") {
  served_pod b;
  b.a.start();
  const auto reply_to = [&](const std::string& request) { return read_until_closed(b.send(request)); };

  std::vector<tenure::detail::descriptor> slow(200);
  for (auto& one : slow) one = b.send("GET /healthz HTTP/1.1\r\nHost:");
  CHECK(b.get("/healthz").body == "ok");
  CHECK(read_until_closed(slow.front()).empty());

  const std::string get = "GET /healthz HTTP/1.1\r\n";
  CHECK_THAT(reply_to(get + "X: " + std::string(40'000, 'x') + "\r\n\r\n"), contains("HTTP/1.1 431"));
  CHECK_THAT(reply_to("GET /" + std::string(40'000, 'x')), contains("HTTP/1.1 431"));
  CHECK_THAT(reply_to(get + "Content-Length: 999999999999\r\n\r\nx"), contains("HTTP/1.1 413"));
  CHECK_THAT(reply_to("\x16\x03\x01 hello\r\n\r\n"), contains("HTTP/1.1 400"));
  CHECK_THAT(reply_to("POST /healthz HTTP/1.1\r\nContent-Length: 5\r\n\r\nhello"), contains("Allow: GET, HEAD"));
  CHECK(reply_to("HEAD /healthz HTTP/1.0\r\n\r\n").ends_with("\r\n\r\n"));

  const auto halves = b.send("GET /healthz HT");
  CHECK(b.get("/metrics").status == 200);
  const std::string_view rest = "TP/1.1\r\n\r\n";
  REQUIRE(::send(halves.get(), rest.data(), rest.size(), MSG_NOSIGNAL) == std::ssize(rest));
  CHECK(read_until_closed(halves).ends_with("\r\n\r\nok"));

  b.broken = true;
  CHECK(b.get("/healthz").body == "internal server error: no\\x0ahealth\n");
  CHECK(read_until_closed(slow.back()).empty());  // Its time is up.
}

TEST_CASE("a bind address that is bad or taken is an error that names it") {
  const auto source = [] { return tenure::health{}; };
  for (const std::string address : {"8081", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:80x", "::1:80"}) {
    CHECK_THROWS_WITH(support::serve(address, source), contains('"' + address + "\" is not like :8081"));
  }
  const support::reserved_port port;
  const auto first = support::serve(port.address(), source);
  CHECK_THROWS_WITH(support::serve(port.address(), source), contains("cannot listen on \"" + port.address()));
  CHECK_NOTHROW(support::serve("0", source));
}

}  // namespace bench
