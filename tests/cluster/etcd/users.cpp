// The etcd lock on real servers that have users and roles.

#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <tenure/elector.hpp>
#include <tenure/etcd.hpp>
#include <tenure/lock/detail/await.hpp>
#include <tenure/testing/lock_laws.hpp>

#include "cluster/etcd/administrator.hpp"

namespace etcd_test {

using namespace std::chrono_literals;
using support::contains;
using support::eventually;
using support::patience;

inline tenure::etcd::connect_options as_app(const support::etcd_cluster& servers) {
  return {.endpoints = {servers.url()}, .user = "app", .password = administrator::password};
}

inline tenure::read_result read_with(const tenure::etcd::connect_options& options, const std::string& key = "/app/k") {
  auto subject = tenure::etcd::connect(options).key(key);
  return tenure::detail::await_read(subject, patience);
}

TEST_CASE("the etcd lock keeps the laws as a user, through any of its endpoints", "[release]") {
  const support::etcd_cluster servers{1, std::nullopt, {.flags = {"--bcrypt-cost=4"}}};
  const administrator root{servers};
  root.enable_users();
  auto options = as_app(servers);
  const support::reserved_port closed;
  options.endpoints.insert(options.endpoints.begin(), "http://" + closed.address());
  const auto cluster = tenure::etcd::connect(options);
  const auto erase = [&] { root.call("kv/deleterange", {{"key", tenure::detail::to_base64("/app/laws")}}); };
  CHECK(tenure::testing::check_lock_laws([&] { return cluster.key("/app/laws"); }, {.erase = erase, .limit = patience})
            .empty());
}

TEST_CASE("a refusal by etcd's users and roles says what to do, and shows no password", "[release]") {
  const support::authority ca;
  const support::etcd_cluster servers{1, ca, {.flags = {"--bcrypt-cost=4"}}};
  administrator{servers}.enable_users();
  const auto nameless = ca.issue("/O=app", {"extendedKeyUsage=clientAuth"});
  auto options = as_app(servers);
  options.ca_file = ca.file();
  options.certificate_file = nameless.certificate;
  options.key_file = nameless.key;
  REQUIRE(read_with(options) == tenure::read_result{tenure::absent{}});
  const auto check = [&](tenure::errc code, const std::string& cure, const std::string& key = "/app/k") {
    const auto fault = std::get<tenure::failure>(read_with(options, key));
    CHECK_THAT(fault.message, contains(cure) && !contains("SECRET"));
    CHECK(fault.code == code);
  };
  check(tenure::errc::forbidden, "etcdctl role grant-permission", "/other");
  SECTION("a wrong password") {
    options.user = "app:SECRET";
    check(tenure::errc::unauthenticated, "check the user and etcd's password");
  }
  SECTION("no user") {
    options.user = options.password = "";
    check(tenure::errc::unauthenticated, "so set user and password");
    options.endpoints.push_back(servers.url());
    check(tenure::errc::unauthenticated, "so set user and password");
  }
  SECTION("a certificate with a common name") {
    const auto named = ca.issue_client("app");
    options.certificate_file = named.certificate;
    options.key_file = named.key;
    check(tenure::errc::rejected, "certificate that has no common name");
  }
}

TEST_CASE("whatever spoils an etcd token costs no term, no request and no handover", "[release]") {
  const support::scratch folder;
  const std::string event = GENERATE("expiry", "roles", "restart", "password", "off and on");
  CAPTURE(event);
  // A member that restarts from a snapshot no longer knows the simple tokens from before it.
  std::vector<std::string> flags{"--bcrypt-cost=4", "--snapshot-count=3"};
  if (event == "expiry" || event == "roles") flags = jwt_flags(folder, event == "expiry" ? "3s" : "1h");
  support::etcd_cluster servers{1, std::nullopt, {.flags = flags}};
  const administrator root{servers};
  root.enable_users();
  auto options = as_app(servers);
  options.password_file =
      folder.write("password", "\xEF\xBB\xBF" + std::exchange(options.password, "") + "\r\n \t\r\n  ");

  tenure::elector_options settings{.on_event = {}};
  settings.timings = {600s, 100s, 100ms};  // Within `patience`, only a release can hand over.
  tenure::elector leader{tenure::etcd::connect(options).key("/app/leader"), settings};
  const auto renews = [&] {
    return eventually([&, before = leader.status().renewals] { return leader.status().renewals >= before + 6; });
  };
  leader.start();
  REQUIRE(renews());
  const auto term = leader.current_term().value();
  tenure::elector standby{tenure::etcd::connect(options).key("/app/leader"), settings};
  standby.start();
  REQUIRE(eventually([&] { return standby.status().leader == leader.identity(); }));
  const auto younger_token = root.token_of("app");
  REQUIRE(renews());

  if (event == "roles") root.call("auth/role/add", {{"name", "another"}});
  if (event == "restart") {
    servers.kill(0);
    servers.start(0);
  }
  if (event == "password") {
    folder.write("password", "new");
    root.call("auth/user/changepw", {{"name", "app"}, {"password", "new"}});
  }
  if (event == "off and on") {
    root.call("auth/disable", json::object());
    REQUIRE(renews());
    root.call("auth/enable", json::object());
  }
  REQUIRE(eventually([&] { return root.refuses(younger_token); }));
  REQUIRE(renews());
  CHECK(term.valid());
  if (event != "restart") CHECK(leader.status().request_failures == 0);

  leader.request_stop();
  CHECK(leader.join().exit_code() == 0);
  REQUIRE(eventually([&] { return standby.current_term().has_value(); }));
  if (event != "restart") CHECK(standby.status().request_failures == 0);
}

}  // namespace etcd_test
