// Slow links, dead connections, names that move and a process that has run out, on a real API server.

#include <curl/curl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <sys/resource.h>

#include <atomic>
#include <thread>

#include <tenure/detail/http/lane.hpp>

#include "setup.hpp"
#include "support/fixture/proxy.hpp"

namespace kube_test {

/// What this program's resolver says of any name. Null stands for a name that does not exist.
std::atomic<const char*> resolved_address{"127.0.0.1"};
std::atomic<bool> resolver_hangs{false};
std::atomic<int> lookups{0};

}  // namespace kube_test

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int getaddrinfo(const char* /*name*/, const char* service, const addrinfo* hints, addrinfo** found) {
  ++kube_test::lookups;
  kube_test::resolver_hangs.wait(true);
  const char* const address = kube_test::resolved_address;
  if (address == nullptr) return EAI_NONAME;
  addrinfo numeric = hints != nullptr ? *hints : addrinfo{};
  numeric.ai_flags |= AI_NUMERICHOST;
  return reinterpret_cast<decltype(&getaddrinfo)>(::dlsym(RTLD_NEXT, "getaddrinfo"))(address, service, &numeric, found);
}

namespace kube_test {

namespace http = tenure::detail::http;

/// Leaves a cluster with `count` idle connections through `proxy`.
void open_connections(support::proxy& proxy, const k8s::cluster& cluster, std::size_t count) {
  const collected<tenure::read_result> answers;
  proxy.set(support::fault::stall);
  for (std::size_t i = 0; i < count; ++i) cluster.lease("none").read(patience, tenure::read_reply{answers});
  REQUIRE(eventually([&] { return proxy.counts().open_connections >= count; }));
  proxy.set(support::fault::none);
  as<tenure::absent>(answers.at(count - 1));
}

/// The shared server, by a name that the resolver above answers.
struct named_server {
  named_server() { resolved_address = "127.0.0.1"; }
  named_server(const named_server&) = delete;
  named_server& operator=(const named_server&) = delete;
  ~named_server() {
    resolved_address = "127.0.0.1";
    resolver_hangs = false;
    resolver_hangs.notify_all();
  }

  const clean_environment environment;
  support::proxy proxy{plane().port()};
  const json entry{{"server", "https://api.invalid:" + std::to_string(proxy.port())}, {"tls-server-name", "localhost"}};
  const k8s::cluster cluster =
      k8s::connect({.kubeconfig = environment.files.write("config", config_text(server_entry(entry), admin_entry())),
                    .namespace_name = plane().new_namespace()});
};

TEST_CASE("a term outlives a move of the server's name, and an outage of the name server") {
  named_server server;
  const candidate leader{server.cluster.lease("x"), {30s, 20s, 100ms}};  // Shorter than libcurl would cache a failure.
  leader.await_term();
  SECTION("a move") {
    server.proxy.move_to("127.0.0.2");
    resolved_address = "127.0.0.2";
    server.proxy.reset_open_connections();
  }
  SECTION("an outage") {
    resolved_address = nullptr;
    server.proxy.reset_open_connections();
    REQUIRE(eventually([&] { return leader.elector.status().renewal_failures >= 2; }));
    resolved_address = "127.0.0.1";
  }
  leader.check_term_goes_on();
}

TEST_CASE("a lookup that hangs delays no request on an open connection") {
  named_server server;
  const auto lease = server.cluster.lease("x");
  as<tenure::absent>(fetch(lease));
  resolver_hangs = true;
  const int before = lookups;
  const collected<tenure::read_result> answers;
  server.proxy.set(support::fault::stall);
  for (int i = 0; i < 2; ++i) lease.read(patience, tenure::read_reply{answers});
  REQUIRE(eventually([&] { return lookups > before; }));
  CHECK_THAT(as<tenure::failure>(fetch(server.cluster.lease("y"), 200ms)).message, contains("in time"));
  server.proxy.set(support::fault::none);
  as<tenure::absent>(answers.at(0));
  as<tenure::absent>(answers.at(1));
}

TEST_CASE("a second write beside one on a dead connection takes a new connection") {
  const site here;
  support::proxy proxy{plane().port()};
  const auto cluster = here.connect({.port = proxy.port()});
  const auto lease = cluster.lease("x");
  open_connections(proxy, cluster, 4);
  const auto version = as<tenure::written>(create(lease, held_by("a"))).version;
  for (int i = 0; i < 20; ++i) fetch(lease);  // The round trips of the stall are forgotten.

  proxy.silence_open_connections();
  const collected<tenure::write_result> first;
  lease.replace(version, held_by("b"), patience, tenure::write_reply{first});
  std::this_thread::sleep_for(2s);
  as<tenure::written>(replace(lease, version, held_by("c"), 20s));
  CHECK(first.size() == 0);
  CHECK(proxy.counts().open_connections == 5);
}

TEST_CASE("of two writes in flight, the one that was applied is what the next write builds on") {
  const site here;
  support::proxy proxy{plane().port()};
  const auto token = plane().service_account(here.space, "writer", {{.verbs = {"create", "update"}}});
  const auto lease = here.connect({.token = token, .port = proxy.port()}).lease("x");
  const auto marked = [](std::uint64_t nonce) {
    auto value = held_by("a");
    value.mark = tenure::term_mark{tenure::mark_state::held, nonce, 0, 15s, "a"};
    return value;
  };
  const auto version = as<tenure::written>(create(lease, marked(1))).version;
  const collected<tenure::write_result> outcomes;
  proxy.set(support::fault::stall);
  lease.replace(version, marked(2), patience, tenure::write_reply{outcomes});
  std::this_thread::sleep_for(200ms);
  lease.replace(version, marked(3), patience, tenure::write_reply{outcomes});
  REQUIRE(eventually([&] { return proxy.counts().open_connections == 2; }));
  proxy.set(support::fault::none);
  const bool first_won = std::holds_alternative<tenure::written>(outcomes.at(0));
  as<tenure::conflict>(outcomes.at(first_won ? 1 : 0));

  // With no right to read, it has only what it remembers.
  const auto applied = as<tenure::written>(outcomes.at(first_won ? 0 : 1)).version;
  as<tenure::written>(replace(lease, applied, marked(1)));
  CHECK(as<tenure::snapshot>(fetch(here.cluster.lease("x"))).value == marked(1));
}

TEST_CASE("a lock that has not seen the expected version reads first, and overwrites no other") {
  const site here;
  const auto stale = as<tenure::written>(create(here.cluster.lease("x"), held_by("a"))).version;
  as<tenure::written>(replace(here.cluster.lease("x"), stale, held_by("b")));
  as<tenure::conflict>(replace(here.cluster.lease("x"), stale, held_by("c")));
  CHECK(here.stored("x")["spec"]["holderIdentity"] == "b");
}

TEST_CASE("a write that waits for a connection is superseded, and never sent") {
  const site here;
  support::proxy proxy{plane().port()};
  const auto cluster = here.connect({.port = proxy.port()}, {.max_connections = 2});
  const auto lease = cluster.lease("x");
  const auto version = as<tenure::written>(create(lease, held_by("a"))).version;
  proxy.set(support::fault::stall);
  for (int i = 0; i < 2; ++i) cluster.lease("none").read(patience, tenure::read_reply{[](const auto&) {}});
  REQUIRE(eventually([&] { return proxy.counts().open_connections == 2; }));

  const collected<tenure::write_result> outcomes;
  lease.replace(version, held_by("b"), patience, tenure::write_reply{outcomes});
  lease.replace(version, held_by("c"), patience, tenure::write_reply{outcomes});
  const auto superseded = as<tenure::failure>(outcomes.at(0));
  CHECK_FALSE(superseded.may_have_committed);
  CHECK_THAT(superseded.message, contains("all 2 connections stayed busy; raise max_connections"));
  proxy.set(support::fault::none);
  as<tenure::written>(outcomes.at(1));
  CHECK(here.stored("x")["spec"]["holderIdentity"] == "c");
  CHECK_THROWS_WITH(here.connect({}, {.max_connections = 1}), contains("max_connections (1) must be from 2 to 1024"));
}

TEST_CASE("on a slow link the pool grows up to its bound, and every connection is kept") {
  constexpr std::size_t count = 160;
  const site here;
  support::proxy proxy{plane().port()};
  proxy.set_latency(260ms);  // A new connection takes over a second to answer, and an open one half of that.
  const auto cluster = here.connect({.port = proxy.port()}, {.max_connections = 40});
  const collected<tenure::read_result> answers;
  for (std::size_t i = 0; i < count; ++i) cluster.lease("x").read(patience, tenure::read_reply{answers});
  REQUIRE(eventually([&] { return answers.size() == count; }));
  for (const auto& each : answers.all()) as<tenure::absent>(each);
  CHECK(proxy.counts().connections == 40);
}

TEST_CASE("watches work over HTTP/2 and over HTTP/1.1, and end with their handles") {
  constexpr std::size_t count = 40;
  const bool through_http1 = GENERATE(false, true);
  const site here;
  const support::proxy http1{plane().port(), plane().server_ca()};
  const support::proxy proxy{through_http1 ? http1.port() : plane().port()};
  const auto lease = here.connect({.port = proxy.port()}).lease("x");
  const auto version = as<tenure::written>(create(here.cluster.lease("x"), held_by("a"))).version;
  const collected<tenure::read_result> seen;
  std::vector<k8s::lease_lock::watch_handle> watches;
  while (watches.size() < count) watches.push_back(lease.watch(tenure::watch_sink{seen}));
  as<tenure::snapshot>(seen.at(count - 1));
  as<tenure::written>(replace(here.cluster.lease("x"), version, held_by("b")));
  CHECK(as<tenure::snapshot>(seen.at(2 * count - 1)).value.holder == "b");

  const bool has_http2 = (curl_version_info(CURLVERSION_NOW)->features & CURL_VERSION_HTTP2) != 0;
  CHECK(proxy.counts().connections == (has_http2 && !through_http1 ? 1 : count));
  watches.clear();
  CHECK(eventually([&] { return proxy.counts().open_connections <= 1; }));
}

TEST_CASE("watches that the server does not answer are sent a few at a time, and all in the end") {
  constexpr std::size_t count = 80;
  const clean_environment here;
  support::proxy silent{plane().port()};
  silent.set(support::fault::black_hole);
  // Plain HTTP, because a watch is given up after 15 s in the queue, and a busy machine needs that for 80 handshakes.
  const auto server = "http://127.0.0.1:" + std::to_string(silent.port());
  const auto file = here.files.write("config", config_text({{"server", server}}, json::object()));
  const auto lease = k8s::connect({.kubeconfig = file, .on_event = {}}).lease("x");
  const collected<tenure::read_result> seen;
  std::vector<k8s::lease_lock::watch_handle> watches;
  const auto began = std::chrono::steady_clock::now();
  while (watches.size() < count) watches.push_back(lease.watch(tenure::watch_sink{seen}));
  REQUIRE(eventually([&] { return silent.counts().connections > 64; }));
  CHECK(std::chrono::steady_clock::now() - began >= 1s);  // No machine can be too slow for this.
  CHECK(eventually([&] { return silent.counts().connections == count; }));
}

TEST_CASE("the time that a watch waits to be sent does not shorten its life") {
  support::proxy proxy{plane().port()};
  proxy.set(support::fault::stall);
  http::lane lane{"test", http::traffic::streams,
                  std::make_shared<http::route_slot>(
                      http::route{.server = *http::parse_url("https://127.0.0.1:" + std::to_string(proxy.port())),
                                  .authorities = support::read_file(plane().server_ca().file())})};
  struct watched {
    collected<std::string> lines;
    collected<http::clock::time_point> end;
  };
  const auto watch = [&](http::clock::time_point deadline, http::clock::time_point stream_deadline) {
    watched seen;
    auto made = std::make_shared<http::exchange>();
    made->path = "/api/v1/namespaces?watch=1&resourceVersion=0&fieldSelector=metadata.name%3Ddefault";
    made->authorization = "Bearer " + plane().admin_token();
    made->deadline = deadline;
    made->stream_deadline = stream_deadline;
    made->on_line = [seen](std::string_view line) {
      seen.lines(std::string{line});
      return true;
    };
    made->on_done = [seen](const http::response& /*reply*/) { seen.end(http::clock::now()); };
    lane.submit(std::move(made));
    return seen;
  };

  const auto began = http::clock::now();
  const auto open_by = began + 10s;
  const auto planned_end = open_by + 2s;
  for (int handshake = 0; handshake < 16; ++handshake) watch(open_by - 1ms, began + patience);
  const auto behind = watch(open_by, planned_end);
  const auto queued = watch(began, began).end.at(0);  // It is overdue, so the lane has now taken up all before it.
  std::this_thread::sleep_until(queued + 1s);
  proxy.set(support::fault::none);
  CHECK(behind.end.at(0) >= planned_end + 1s);  // No machine can be too slow for this.
  CHECK_THAT(behind.lines.at(0), support::contains(R"("type":"ADDED")"));
}

TEST_CASE("a request can be delayed, withheld, and given headers of its own") {
  const http::route route{.server = *http::parse_url(plane().url()),
                          .authorities = support::read_file(plane().server_ca().file()),
                          .identity = {.bearer_token = "wrong"},
                          .headers = {"Impersonate-User: route"}};
  http::lane lane{"test", http::traffic::requests, std::make_shared<http::route_slot>(route)};
  const collected<std::string> replies;
  const auto submit = [&](const auto& adjust) {
    auto request = std::make_shared<http::exchange>();
    request->path = support::lease_path("default", "x");
    request->deadline = http::clock::now() + patience;
    request->authorization = "Bearer " + plane().admin_token();
    request->on_done = [replies](const http::response& reply) {
      replies(reply.fault ? reply.fault->message + (reply.fault->may_have_committed ? "" : ", unsent")
                          : std::string{reply.body});
    };
    adjust(*request);
    lane.submit(request);
  };
  submit([](auto& request) { request.headers = {"Impersonate-User: own"}; });
  CHECK_THAT(replies.at(0), contains(R"(User \"own\")"));
  submit([](auto& request) { request.may_send = [] { return false; }; });
  CHECK_THAT(replies.at(1), contains("withheld, unsent"));
  submit([](auto& request) { request.headers = {"A: b\r\nC: d"}; });
  CHECK_THAT(replies.at(2), contains("control character, unsent"));
  const auto due = http::clock::now() + 300ms;
  submit([&](auto& request) { request.not_before = due; });
  CHECK_THAT(replies.at(3), contains(R"(User \"route\")"));
  CHECK(http::clock::now() >= due);
}

// UndefinedBehaviorSanitizer opens a pipe to check an object's type, and reports a fault if it cannot.
#ifdef __has_feature
constexpr bool checks_types_with_a_pipe = __has_feature(undefined_behavior_sanitizer);
#else
constexpr bool checks_types_with_a_pipe = false;
#endif

/// Leaves the process `spare` descriptors, while it lives.
class few_descriptors {
 public:
  explicit few_descriptors(std::size_t spare) {
    ::getrlimit(RLIMIT_NOFILE, &before_);
    const rlimit lower{256, before_.rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &lower);
    while (tenure::detail::descriptor next{::open("/dev/null", O_RDONLY | O_CLOEXEC)})
      taken_.push_back(std::move(next));
    taken_.resize(taken_.size() - spare);
  }
  few_descriptors(const few_descriptors&) = delete;
  few_descriptors& operator=(const few_descriptors&) = delete;
  ~few_descriptors() { ::setrlimit(RLIMIT_NOFILE, &before_); }

 private:
  rlimit before_{};
  std::vector<tenure::detail::descriptor> taken_;
};

/// While it lives, each new thread asks for a stack that no machine has.
class no_threads {
 public:
  no_threads() {
    ::pthread_getattr_default_np(&before_);
    pthread_attr_t huge;
    ::pthread_attr_init(&huge);
    ::pthread_attr_setstacksize(&huge, SIZE_MAX / 4);
    ::pthread_setattr_default_np(&huge);
    ::pthread_attr_destroy(&huge);
  }
  no_threads(const no_threads&) = delete;
  no_threads& operator=(const no_threads&) = delete;
  ~no_threads() {
    ::pthread_setattr_default_np(&before_);
    ::pthread_attr_destroy(&before_);
  }

 private:
  pthread_attr_t before_{};
};

TEST_CASE("no descriptor or thread to be had is a failure that heals") {
  const site here;
  const auto version = as<tenure::written>(create(here.cluster.lease("x"), held_by("a"))).version;
  const auto lease = here.connect().lease("x");
  const auto read_and_watch = [&] {
    const collected<tenure::read_result> seen;
    const auto read = fetch(lease);
    const auto watch = lease.watch(tenure::watch_sink{seen});
    return std::pair{read, seen.at(0)};
  };
  SECTION("descriptors") {
    if (checks_types_with_a_pipe) return;
    const few_descriptors scarce{GENERATE(0U, 1U, 2U, 4U)};
    const auto [read, seen] = read_and_watch();
    if (!std::holds_alternative<tenure::snapshot>(read)) CHECK_FALSE(as<tenure::failure>(read).may_have_committed);
    CHECK_THAT(as<tenure::failure>(seen).message, contains("Too many open files") || contains("no descriptor"));
  }
  SECTION("threads") {
    const no_threads scarce;
    const auto [read, seen] = read_and_watch();
    CHECK_THAT(as<tenure::failure>(read).message, contains("cannot start a thread"));
    CHECK_THAT(as<tenure::failure>(seen).message, contains("cannot start a thread"));
  }
  SECTION("and a burst makes do with the connection that is open") {
    if (checks_types_with_a_pipe) return;
    as<tenure::snapshot>(fetch(lease));
    const few_descriptors scarce{0};
    const collected<tenure::read_result> answers;
    for (int i = 0; i < 20; ++i) here.cluster.lease("x").read(patience, tenure::read_reply{answers});
    for (std::size_t i = 0; i < 20; ++i) as<tenure::snapshot>(answers.at(i));
  }
  const auto [read, seen] = read_and_watch();
  CHECK(as<tenure::snapshot>(read).version == version);
  CHECK(as<tenure::snapshot>(seen).version == version);
}

}  // namespace kube_test
