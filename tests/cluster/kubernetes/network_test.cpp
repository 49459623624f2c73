// Pods, rotation and proxies, on a real API server.

#include <filesystem>
#include <system_error>

#include "setup.hpp"
#include "support/fixture/proxy.hpp"

namespace kube_test {

TEST_CASE("a pod connects with its service account") {
  const site here;
  const auto token = plane().service_account(here.space, "operator");
  const auto account = "system:serviceaccount:" + here.space + ":operator";
  pod inside{"127.0.0.1", plane().port()};
  inside.mount(token + '\n', here.space + '\n');
  CHECK(user_of(inside.connect()) == account);
  CHECK(inside.connect().default_namespace() == here.space);
  const auto in_home = inside.environment.files.write(".kube/config", config_text(server_entry(), admin_entry()));
  CHECK(user_of(inside.connect({.context = "main"})) == "admin");
  std::filesystem::remove(in_home);
  inside.mount("revoked", here.space);
  CHECK_THAT(error_of(review_self(inside.connect())).message, contains("a deletion by force revokes its token"));

  json request;
  request["spec"]["audiences"] = {plane().url(), std::string(100'000, 'a')};
  const auto large = body_of(k8s::client{here.cluster}.create(
      {"v1", "serviceaccounts", here.space, "token"},
      {{"metadata", {{"name", "operator"}}}, {"spec", request["spec"]}}))["status"]["token"]
                         .get<std::string>();
  REQUIRE(large.size() > 100'000);
  inside.mount(large, here.space);
  inside.environment.set("POD_NAMESPACE", "stated");
  const auto cluster = inside.connect();
  CHECK(cluster.default_namespace() == "stated");
  const auto lease = cluster.lease(here.space, "large");
  as<tenure::written>(create(lease, held_by("a")));
  as<tenure::snapshot>(fetch(lease));
  const collected<tenure::read_result> seen;
  const auto watch = lease.watch(tenure::watch_sink{seen});
  as<tenure::snapshot>(seen.at(0));
}

TEST_CASE("a pod connects to an IPv6 address, and checks the certificate against it") {
  support::proxy six{plane().port()};
  try {
    six.move_to("::1");
  } catch (const std::system_error& error) {
    support::skip(std::string{"this machine has no ::1: "} + error.what());
    return;
  }
  pod inside{"::1", six.port()};
  inside.mount(plane().admin_token(), "default");
  CHECK(inside.connect().server() == "https://[::1]:" + std::to_string(six.port()));
  CHECK(user_of(inside.connect()) == "admin");

  inside.environment.set("KUBERNETES_SERVICE_HOST",
                         "::ffff:127.0.0.1");  // The same server, by an address it does not claim.
  inside.environment.set("KUBERNETES_SERVICE_PORT", std::to_string(plane().port()));
  CHECK_THAT(error_of(review_self(inside.connect())).message, contains("check the certificate authority"));
}

TEST_CASE("a term outlives its token") {
  const site here;
  pod inside{"127.0.0.1", plane().port()};
  const auto old_token = plane().service_account(here.space, "old");
  inside.mount(old_token, here.space);
  const candidate leader{inside.connect({.reload_period = 1h}).lease("rotating")};
  leader.await_term();
  inside.mount(plane().service_account(here.space, "new"), here.space);
  body_of(k8s::client{here.cluster}.remove({"v1", "serviceaccounts", here.space}, "old"));
  CHECK(leader.errors.at(0).code == tenure::errc::unauthenticated);
  leader.check_term_goes_on();
}

TEST_CASE("a term outlives its certificate authority") {
  // A certificate for localhost alone, which the server serves to that name, and which the fixture does not use.
  const support::authority first;
  const support::authority second;
  const support::scratch served;
  const auto serve = [&](const support::authority& ca) {
    const auto pair = ca.issue_server("DNS:localhost");
    served.write("cert.pem", support::read_file(pair.certificate));
    served.write("key.pem", support::read_file(pair.key));
  };
  serve(first);
  support::control_plane own{{"--tls-sni-cert-key=" + served / "cert.pem" + ',' + served / "key.pem"}};
  support::proxy proxy{own.port()};
  pod inside{"localhost", proxy.port()};
  inside.mount(own.admin_token(), "default", first);
  const candidate leader{inside.connect({.reload_period = 1h}).lease("rotating")};
  leader.await_term();

  inside.mount(own.admin_token(), "default", second);
  serve(second);
  const auto fresh = inside.connect();
  REQUIRE(eventually([&] { return static_cast<bool>(review_self(fresh)); }));
  proxy.reset_open_connections();
  CHECK_THAT(leader.errors.at(0).message, contains("check the certificate authority") || contains("lost the"));
  leader.check_term_goes_on();
}

TEST_CASE("files are read again in time, and the last good ones are kept") {
  const site here;
  const auto account = "system:serviceaccount:" + here.space;
  const collected<tenure::event> warnings;
  pod inside{"127.0.0.1", plane().port()};
  inside.mount(plane().service_account(here.space, "first"), here.space);
  const auto cluster = inside.connect({.on_event = warnings, .reload_period = 10ms});
  inside.mount(plane().service_account(here.space, "second"), here.space);
  REQUIRE(eventually([&] { return user_of(cluster) == account + ":second"; }));

  inside.mount("\n", here.space);
  CHECK_THAT(warnings.at(0).message, contains("token\" is empty"));
  CHECK(user_of(cluster) == account + ":second");
  CHECK(warnings.size() == 1);
}

TEST_CASE("proxy-url is used even for loopback, and errors name the proxy") {
  clean_environment here;
  here.set("NO_PROXY", "*");
  const auto through = [&](const std::string& proxy) {
    return k8s::connect_options{
        .kubeconfig = here.files.write("config", config_text(server_entry({{"proxy-url", proxy}}), admin_entry()))};
  };
  const support::proxy web{plane().port(), support::greeting::connect};
  agreed_user(through("http://me:p%40ss@" + web.address()));
  REQUIRE(web.greetings().size() >= 2);
  CHECK_THAT(web.greetings().at(web.greetings().size() - 1),
             contains("CONNECT 127.0.0.1:" + std::to_string(plane().port())) &&
                 contains("Proxy-Authorization: Basic " + base64("me:p@ss")) && !contains(plane().admin_token()));
  const support::proxy socks{plane().port(), support::greeting::socks5};
  agreed_user(through("socks5://" + socks.address()));
  const auto before = socks.greetings().size();  // Some builds of kubectl connect twice.
  review_self(k8s::connect(through("socks5://" + socks.address())));
  CHECK(before >= 2);
  CHECK(socks.greetings().size() == before + 1);

  const support::proxy refusing{plane().port(), support::greeting::refused_connect};
  const support::reserved_port closed;
  for (const auto& [address, cause] : {std::pair{refusing.address(), "the proxy answered HTTP 407"},
                                       {closed.address(), "cannot connect to the proxy"}}) {
    CHECK_THAT(error_of(review_self(k8s::connect(through("http://me:SECRET@" + address)))).message,
               contains("through the proxy http://" + address + ": " + cause) && !contains("SECRET"));
  }
}

TEST_CASE("HTTPS_PROXY is used unless NO_PROXY or loopback rules it out") {
  clean_environment here;
  const support::proxy web{plane().port(), support::greeting::connect};
  here.set("HTTPS_PROXY", web.address());
  here.set("https_proxy", "ftp://ignored");
  agreed_user({.kubeconfig = plane().kubeconfig()});
  CHECK(web.greetings().empty());

  // 0.0.0.0 reaches this machine's loopback, and does not count as it.
  const json elsewhere{{"server", "https://0.0.0.0:" + std::to_string(plane().port())},
                       {"tls-server-name", "localhost"}};
  const k8s::connect_options options{
      .kubeconfig = here.files.write("config", config_text(server_entry(elsewhere), admin_entry()))};
  here.set("NO_PROXY", "a.test, 0.0.0.0/8");
  agreed_user(options);
  CHECK(web.greetings().empty());
  here.set("NO_PROXY", "10.0.0.0/8");
  agreed_user(options);
  CHECK_THAT(web.greetings().at(web.greetings().size() - 1), contains("CONNECT 0.0.0.0:"));
}

TEST_CASE("a plain-HTTP server gets no credentials") {
  const clean_environment here;
  const support::proxy plain{plane().port(), support::greeting::plain_server};
  const collected<tenure::event> warnings;
  for (const auto& user : {json{{"token", "SECRET"}}, json{{"username", "me"}, {"password", "SECRET"}}}) {
    const auto file = here.files.write("config", config_text({{"server", "http://" + plain.address()}}, user));
    const auto lease = k8s::connect({.kubeconfig = file, .on_event = warnings}).lease("x");
    CHECK_THAT(as<tenure::failure>(fetch(lease)).message, contains("HTTP 418"));
    CHECK_THAT(plain.greetings().back(), contains("GET /apis/") && !contains("Authorization"));
  }
  CHECK_THAT(warnings.at(1).message, contains("no credentials are sent"));
}

}  // namespace kube_test
