#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <tenure/elector.hpp>
#include <tenure/etcd.hpp>
#include <tenure/etcd/detail/wire.hpp>
#include <tenure/lock/detail/await.hpp>
#include <tenure/testing/lock_laws.hpp>

#include "support/catch.hpp"
#include "support/fixture/etcd_cluster.hpp"
#include "support/fixture/proxy.hpp"
#include "support/scratch.hpp"

namespace {

using namespace tenure;
using namespace std::chrono_literals;
using detail::await_create;
using detail::await_read;
using detail::await_replace;
using detail::result_log;
using detail::etcd::bytes_text;
using support::contains;
using support::eventually;
using support::patience;

static_assert(watchable_lock<etcd::key_lock>);

const std::vector<std::string> no_violations;

/// Changes a key behind the library's back.
struct by_hand {
  [[nodiscard]] nlohmann::json post(const std::string& verb, const std::string& more = {}) const {
    return servers.post("/v3/kv/" + verb, R"({"key":)" + bytes_text(key) + more + '}').json();
  }
  void put(const std::string& value) const { static_cast<void>(post("put", R"(,"value":)" + bytes_text(value))); }
  void erase() const { static_cast<void>(post("deleterange")); }
  [[nodiscard]] std::string get() const { return detail::etcd::bytes_at(post("range")["kvs"][0], "value"); }

  const support::etcd_cluster& servers;
  std::string key;
};

const support::etcd_cluster& plain_server() {
  static const support::etcd_cluster server;
  return server;
}

etcd::key_lock plain_lock(const std::string& key) { return etcd::connect({{plain_server().url()}}).key(key); }

std::vector<std::string> violations_on(const etcd::connect_options& options, const by_hand& stored) {
  const auto cluster = etcd::connect(options);
  return testing::check_lock_laws([&] { return cluster.key(stored.key); },
                                  {.erase = [&] { stored.erase(); },
                                   .add_extra = [&] { stored.put(stored.get() + "colour: blue\n"); },
                                   .has_extra = [&] { return stored.get().find("colour: blue") != std::string::npos; },
                                   .limit = patience});
}

std::string sample() { return support::read_file(TENURE_SOURCE_DIR "/tests/formats/etcd-value-v1.txt"); }

/// Three members that demand client certificates.
struct secure_cluster {
  [[nodiscard]] etcd::connect_options options(std::vector<std::string> endpoints = {}) const {
    if (endpoints.empty()) endpoints = {servers.url(0), servers.url(1), servers.url(2)};
    return {endpoints, ca.file(), client.certificate, client.key};
  }

  [[nodiscard]] std::size_t raft_leader() const {
    std::size_t index = 0;
    REQUIRE(eventually([&] {
      index = (index + 1) % 3;
      auto status = servers.post("/v3/maintenance/status", "{}", index).json();
      return status["leader"] == status["header"]["member_id"];
    }));
    return index;
  }

  support::authority ca;
  support::key_pair client = ca.issue_client("operator");
  support::etcd_cluster servers{3, ca};
};

std::string through(const support::proxy& proxy, const std::string& scheme = "https") {
  return scheme + "://127.0.0.1:" + std::to_string(proxy.port());
}

}  // namespace

TEST_CASE("bad etcd settings are refused by name") {
  const support::scratch folder;
  const std::string url = "https://127.0.0.1:1";
  const std::vector<std::pair<etcd::connect_options, std::string>> cases{
      {{}, "endpoints are empty"},
      {{{url, "127.0.0.1:1"}}, "endpoints[1] must be one URL"},
      {{{url + ',' + url}}, "endpoints[0] must be one URL"},
      {{{"https://root:secret@127.0.0.1:1"}}, "holds a user name"},
      {{{"http://127.0.0.1:1"}, "ca.pem"}, "plain http"},
      {{{url}, folder / "missing"}, "ca_file \"" + folder / "missing\" cannot be read"},
      {{{url}, folder.write("cut", "-----BEGIN CERTIFICATE-----\nMII")}, "is not a complete PEM certificate"},
      {{{url}, "-----BEGIN CERTIFICATE-----\nsecret"}, "must be a file's name"},
      {{{url}, "", "client.pem"}, "must be given together"},
      {{.endpoints = {url}, .user = "root:secret"}, "user has no password"},
      {{.endpoints = {url}, .password = "secret"}, "without a user"},
      {{.endpoints = {url}, .user = "u", .password = "secret", .password_file = "f"}, "are both set"},
      {{.endpoints = {url}, .user = "u", .password = "secret\xFF"}, "password is not UTF-8"},
      {{.endpoints = {url}, .user = "u", .password_file = folder.write("blank", "\r\n")}, "blank\" is empty"},
      {{.endpoints = {url}, .user = "u", .password_file = folder / "missing"}, "missing\" cannot be read"},
      {{.endpoints = {url}, .max_connections = 0}, "max_connections"},
  };
  for (const auto& bad : cases)
    CHECK_THROWS_WITH(etcd::connect(bad.first), contains(bad.second) && !contains("secret"));
  CHECK_THROWS_AS(etcd::connect({{url}}).key(""), settings_error);
}

TEST_CASE("the etcd lock keeps the laws", "[release]") {
  const by_hand stored{plain_server(), "/laws/\"odd\" \xFF"};
  CHECK(violations_on({{plain_server().url()}}, stored) == no_violations);
}

TEST_CASE("the sample etcd value is read, and written back unchanged by a lock that never read it") {
  const by_hand stored{plain_server(), "/sample"};
  stored.put(sample());
  auto reader = plain_lock(stored.key);
  const auto [value, version] = std::get<snapshot>(await_read(reader, patience));
  CHECK(value.holder == "db-1 \"east\"");
  CHECK(value.mark == term_mark{mark_state::held, 81, 3, 15s, value.holder});
  auto writer = plain_lock(stored.key);
  const auto result = await_replace(writer, version, value, patience);
  CHECK(stored.post("range")["kvs"][0]["mod_revision"] == std::get<written>(result).version.to_string());
  CHECK(stored.get() == sample());
}

TEST_CASE("a replace of version zero does not create an etcd key") {
  auto subject = plain_lock("/zero");
  CHECK(await_replace(subject, store_version{}, {}, patience) == write_result{absent{}});
}

TEST_CASE("somebody else's etcd value is reported, ends a watch, and is not overwritten") {
  const by_hand stored{plain_server(), "/foreign"};
  auto subject = plain_lock(stored.key);
  const result_log<read_result> seen;
  const auto handle = subject.watch(watch_sink{seen.receiver()});
  REQUIRE(seen.await(absent{}, patience));
  stored.put("a setting");
  const auto fault = std::get<failure>(await_read(subject, patience));
  CHECK(fault.code == errc::corrupt);
  CHECK_THAT(fault.message, contains("the etcd key \"/foreign\" cannot be read"));
  const auto version = detail::etcd::revision_at(stored.post("range")["kvs"][0], "mod_revision");
  CHECK(await_replace(subject, version, {}, patience) == write_result{fault});
  CHECK(await_create(subject, {}, patience) == write_result{conflict{}});
  CHECK(stored.get() == "a setting");
  REQUIRE(seen.await(fault, patience));
  CHECK(seen.results().back() == read_result{fault});
}

TEST_CASE("a write whose connection breaks after it committed is never called a conflict") {
  const by_hand stored{plain_server(), "/broken"};
  support::proxy proxy{plain_server().port()};
  auto subject = etcd::connect({{through(proxy, "http")}}).key(stored.key);
  const auto version = std::get<written>(await_create(subject, {"first"}, patience)).version;
  proxy.drop_replies_on_open_connections();
  const result_log<write_result> answers;
  subject.replace(version, {"renewed"}, patience, write_reply{answers.receiver()});
  REQUIRE(eventually([&] { return stored.get().find("renewed") != std::string::npos; }));
  proxy.reset_open_connections();
  REQUIRE(eventually([&] { return !answers.results().empty(); }));
  CHECK(std::get<failure>(answers.results().front()).may_have_committed);
}

TEST_CASE("a request does not follow an open one to a silent etcd endpoint") {
  support::proxy silent{plain_server().port()};
  support::proxy healthy{plain_server().port()};
  healthy.set(support::fault::refuse);
  auto subject = etcd::connect({{through(silent, "http"), through(healthy, "http")}}).key("/silent");
  REQUIRE(await_read(subject, patience) == read_result{absent{}});
  healthy.set(support::fault::none);
  silent.set(support::fault::black_hole);
  subject.read(patience, read_reply{result_log<read_result>{}.receiver()});
  CHECK(std::holds_alternative<written>(await_create(subject, {}, patience)));
}

TEST_CASE("when no etcd endpoint works, the failure names each") {
  const support::reserved_port closed;
  auto subject = etcd::connect({{"http://" + closed.address(), plain_server().url() + "/elsewhere"}}).key("/k");
  const auto fault = std::get<failure>(await_create(subject, {}, patience));
  CHECK_THAT(fault.message, contains("cannot reach http://" + closed.address()) && contains("answered HTTP 404"));
  CHECK_FALSE(fault.may_have_committed);
}

TEST_CASE("a set-up of etcd that breaks its JSON gateway is named, with the cure", "[release]") {
  const support::authority ca;
  const auto client = ca.issue("/CN=app", {"subjectAltName=DNS:app.invalid", "extendedKeyUsage=clientAuth"});
  const auto error_with = [&](const std::optional<support::authority>& tls, support::etcd_options setup) {
    setup.gateway_works = false;
    const support::etcd_cluster server{1, tls, setup};
    auto subject = etcd::connect(tls ? etcd::connect_options{{server.url()}, ca.file(), client.certificate, client.key}
                                     : etcd::connect_options{{server.url()}})
                       .key("/k");
    const auto result = await_read(subject, patience);
    return std::holds_alternative<failure>(result) ? std::get<failure>(result).message : "it works";
  };
  const auto server_only = ca.issue("/O=server", {"subjectAltName=IP:127.0.0.1", "extendedKeyUsage=serverAuth"});
  CHECK_THAT(error_with(ca, {.certificate = server_only}), contains("for clientAuth as well as serverAuth"));
  const auto allowed = ca.issue_server("IP:127.0.0.1,DNS:app.invalid");
  CHECK(error_with(ca, {.certificate = allowed}) == "it works");
  CHECK_THAT(error_with(ca, {.flags = {"--client-cert-allowed-hostname=app.invalid"}, .certificate = allowed}),
             contains("--client-cert-allowed-hostname breaks"));

  const auto help = support::run({support::etcd_program(), "--help"});
  const bool is_3_4 = support::run({support::etcd_program(), "--version"}).out.starts_with("etcd Version: 3.4.");
  CHECK_THAT(error_with(std::nullopt, {.uses_config_file = true}),
             contains(is_3_4 ? "enable-grpc-gateway: true" : "it works"));
  if ((help.out + help.err).find("--listen-client-http-urls") == std::string::npos) return;
  const support::reserved_port other;
  CHECK_THAT(error_with(std::nullopt, {.flags = {"--listen-client-http-urls=http://" + other.address()}}),
             contains("serves only gRPC"));
  CHECK_THAT(error_with(ca, {.flags = {"--listen-client-http-urls=https://" + other.address()}}),
             contains("serves only gRPC"));
}

TEST_CASE_METHOD(secure_cluster, "over TLS the etcd lock keeps the laws, verifies both ways, and follows new files",
                 "[release]") {
  CHECK(violations_on(options(), {servers, "/laws"}) == no_violations);

  auto anonymous = etcd::connect({{servers.url()}, ca.file()}).key("/k");
  CHECK(std::holds_alternative<failure>(await_read(anonymous, patience)));

  const support::scratch folder;
  auto wrong = options({servers.url()});
  wrong.ca_file = folder.write("ca.pem", support::read_file(support::authority{}.file()));
  auto subject = etcd::connect(wrong).key("/k");
  CHECK_THAT(std::get<failure>(await_read(subject, patience)).message, contains("certificate"));
  folder.write("ca.pem", support::read_file(ca.file()));
  CHECK(eventually([&] { return await_read(subject, patience) == read_result{absent{}}; }));
}

TEST_CASE_METHOD(secure_cluster, "a leader on etcd keeps its term and hands over while the cluster loses a member") {
  // Both electors start out on the member that will be lost, which also leads the cluster: the worst case.
  const auto lost = raft_leader();
  support::proxy second{servers.port((lost + 1) % 3)};
  support::proxy third{servers.port((lost + 2) % 3)};
  for (auto* proxy : {&second, &third}) proxy->set(support::fault::refuse);
  elector_options settings{.on_event = {}};
  settings.timings = {120s, 15s, 200ms};  // Within `patience`, only a release can hand over.
  const auto members = options({servers.url(lost), through(second), through(third)});
  elector first{etcd::connect(members).key("/leader"), settings};
  first.start();
  REQUIRE(eventually([&] { return first.current_term().has_value(); }));
  const auto term = *first.current_term();
  elector standby{etcd::connect(members).key("/leader"), settings};
  standby.start();
  const auto goal = first.status().renewals + 2;
  REQUIRE(eventually([&] { return standby.status().leader == first.identity() && first.status().renewals >= goal; }));
  for (auto* proxy : {&second, &third}) proxy->set(support::fault::none);

  SECTION("killed") { servers.kill(lost); }
  SECTION("frozen") { servers.member(lost).freeze(); }

  const auto renewals = first.status().renewals;
  REQUIRE(eventually([&] { return first.status().renewals >= renewals + 3; }));
  CHECK(term.valid());
  CHECK_FALSE(standby.current_term());

  servers.kill(lost);  // Ends a watch on a frozen member, which the standby would notice only after L / 2.
  first.request_stop();
  CHECK(first.join().exit_code() == 0);
  REQUIRE(eventually([&] { return standby.current_term().has_value(); }));
  CHECK(standby.current_term()->token() > term.token());
}

TEST_CASE_METHOD(secure_cluster, "a renewal that hangs on a frozen member costs no term, nor does its late answer") {
  const auto frozen = (raft_leader() + 1) % 3;
  support::proxy other{servers.port((frozen + 1) % 3)};
  other.set(support::fault::refuse);
  elector_options settings{.on_event = {}};
  settings.timings = {30s, 20s, 200ms};
  elector leader{etcd::connect(options({servers.url(frozen), through(other)})).key("/leader"), settings};
  leader.start();
  REQUIRE(eventually([&] { return leader.status().renewals >= 2; }));
  const auto term = leader.current_term().value();
  other.set(support::fault::none);
  servers.member(frozen).freeze();
  const auto renewals = leader.status().renewals;
  REQUIRE(eventually([&] { return leader.status().renewals >= renewals + 3; }));
  servers.member(frozen).thaw();  // The first write is answered now, with a conflict.
  REQUIRE(eventually([&] { return leader.status().renewals >= renewals + 8; }));
  CHECK(term.valid());
}

TEST_CASE_METHOD(secure_cluster, "a member that loses its quorum ends its watches") {
  const auto subject = etcd::connect(options({servers.url(0)})).key("/k");
  const result_log<read_result> seen;
  const auto handle = subject.watch(watch_sink{seen.receiver()});
  REQUIRE(seen.await(absent{}, patience));
  by_hand{servers, "/k"}.put(sample());
  REQUIRE(eventually([&] { return seen.results().size() == 2; }));
  servers.kill(1);
  servers.kill(2);
  REQUIRE(seen.await(failure{}, patience));
  CHECK_THAT(std::get<failure>(seen.results().back()).message, contains("no leader"));
}

TEST_CASE("endpoints of two clusters are refused before any write") {
  const support::etcd_cluster other;
  auto lock = etcd::connect({{plain_server().url(), other.url()}}).key("two-clusters");
  for (int attempt = 0; attempt < 3; ++attempt) {
    const auto result = await_create(lock, {.holder = "a"}, patience);
    REQUIRE(std::holds_alternative<failure>(result));
    CHECK_THAT(std::get<failure>(result).message, contains("cluster_id"));
  }
  for (const auto* server : {&plain_server(), &other})
    CHECK_FALSE(by_hand{*server, "two-clusters"}.post("range").contains("kvs"));
}
