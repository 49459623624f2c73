// Kubeconfig files, beside kubectl on the same files.

#include "setup.hpp"
#include "support/fixture/proxy.hpp"

namespace kube_test {

TEST_CASE("a kubeconfig means the same however it was saved") {
  const clean_environment here;
  const auto clean =
      "apiVersion: v1\nkind: Config\ncurrent-context: main\nclusters:\n- name: c\n  cluster:\n    server: " +
      plane().url() + "\n    certificate-authority-data: " + base64(support::read_file(plane().server_ca().file())) +
      "\ncontexts:\n- name: main\n  context:\n    cluster: c\n    user: u\n    namespace: shop\n"
      "users:\n- name: u\n  user:\n    token: " +
      plane().admin_token() + '\n';
  const auto token = "token: " + plane().admin_token();
  std::string utf16 = "\xFF\xFE";
  for (const char c : replaced(clean, "\n", "\r\n")) utf16 += {c, '\0'};
  here.files.write("token", plane().admin_token() + "\r\n");
  const std::vector<std::string> forms{
      clean,
      replaced(clean, "\n", "\r\n"),
      replaced(clean, "\n", "\r"),
      "\xEF\xBB\xBF" + clean,
      utf16,
      "# mine\n---\n" + replaced(clean, "\n", "  # note\n\n") + "---\ncurrent-context: other\n",
      clean + "    as-groups: null\n    exec: ~\n    future: [1]\nextensions: null\npreferences: {}\nfuture: {a: b}\n",
      "shared: &all {token: wrong}\nmine: &me {" + token + "}\n" + replaced(clean, token, "<<: [*me, *all]"),
      "shared: &all {token: wrong}\n" + replaced(clean, token, "<<: *all\n    " + token),
      "secret: &it " + plane().admin_token() + '\n' + replaced(clean, token, "token: *it"),
      replaced(clean, token, "token: wrong\n    tokenFile: token"),
      replaced(clean, plane().url(), plane().url() + '/'),
  };
  for (std::size_t form = 0; form < forms.size(); ++form) {
    CAPTURE(form);
    const k8s::connect_options options{.kubeconfig = here.files.write("config", forms[form])};
    CHECK(agreed_user(options)["username"] == "admin");
    CHECK(k8s::connect(options).default_namespace() == "shop");
  }
  const auto block = replaced(clean, token, "token: |\n      " + plane().admin_token());
  CHECK(user_of(k8s::connect({.kubeconfig = here.files.write("config", block)})) == "admin");
}

TEST_CASE("KUBECONFIG files merge, and paths are relative to the file that holds them") {
  clean_environment here;
  const auto alice = plane().client_ca().issue_client("alice");
  here.files.write("one/keys/cert.pem", support::read_file(alice.certificate));
  here.files.write("one/keys/key.pem", support::read_file(alice.key));
  here.files.write("ca.pem", support::read_file(plane().server_ca().file()));
  here.files.write("two/token", plane().admin_token());
  const auto one = here.files.write("one/config", R"(
users: [{name: u, user: {client-certificate: keys/cert.pem, client-key: ./keys/key.pem}}]
contexts: [{name: main, context: {cluster: c, user: u}}])");
  const auto two = here.files.write("two/config", "clusters: [{name: c, cluster: {server: '" + plane().url() +
                                                      R"(', certificate-authority: ../ca.pem}}]
current-context: main
users: [{name: u, user: {as: somebody}}, {name: v, user: {tokenFile: token}}]
contexts:
- {name: main, context: {cluster: c, user: v, namespace: unused}}
- {name: other, context: {cluster: c, user: v, namespace: second}})");
  const auto three = here.files.write("three", "current-context: other");
  here.set("KUBECONFIG",
           ':' + one + "::" + here.files / "missing" + ':' + std::filesystem::relative(two).string() + ':' + three);
  CHECK(agreed_user({})["username"] == "alice");
  CHECK(k8s::connect().default_namespace() == "default");
  CHECK(agreed_user({.context = "other"})["username"] == "admin");
  CHECK(k8s::connect({.context = "other"}).default_namespace() == "second");
  CHECK(k8s::connect({.context = "other", .namespace_name = "chosen"}).default_namespace() == "chosen");

  here.files.write("three", "a: [");
  CHECK(kubectl_whoami({}).code != 0);
  CHECK_THROWS_WITH(k8s::connect(), contains(three));

  here.set("KUBECONFIG", "");
  here.files.write(".kube/config", config_text(server_entry(), admin_entry()));
  CHECK(agreed_user({})["username"] == "admin");
}

TEST_CASE("users are who kubectl takes them for") {
  const clean_environment here;
  const auto with = [&](const json& user) {
    return k8s::connect_options{.kubeconfig = here.files.write("config", config_text(server_entry(), user))};
  };
  const auto inline_pair = [](const support::key_pair& pair) {
    return json{{"client-certificate-data", base64(support::read_file(pair.certificate))},
                {"client-key-data", base64(support::read_file(pair.key))}};
  };
  CHECK(agreed_user(with(inline_pair(plane().client_ca().issue_client("bob", "builders"))))["groups"][0] == "builders");

  auto posing = admin_entry();
  posing.update(json::parse(
      R"({"as":"carol","as-uid":"7","as-groups":["a","b"],"as-user-extra":{"example.com/scope":["x","y"]}})"));
  auto carol = agreed_user(with(posing));
  CHECK(carol["username"] == "carol");
  CHECK(carol["extra"]["example.com/scope"] == json{"x", "y"});

  for (const auto& stranger :
       {inline_pair(support::authority{}.issue_client("eve")), json{{"token", "SECRET-token"}}}) {
    const auto options = with(stranger);
    CHECK_THAT(kubectl_whoami(options).err, contains("Unauthorized"));
    const auto fault = error_of(review_self(k8s::connect(options)));
    CHECK(fault.code == tenure::errc::unauthenticated);
    CHECK_THAT(fault.message, contains(options.kubeconfig + R"(": user "u")") && !contains("SECRET"));
  }
}

TEST_CASE("a key is read by its bytes, whatever its label, as kubectl reads it") {
  const clean_environment here;
  const auto openssl = [](std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), support::require_program("openssl"));
    const auto ended = support::run(arguments);
    INFO(ended.err);
    REQUIRE(ended.code == 0);
    return ended.out;
  };
  const std::string algorithm = GENERATE("EC", "RSA");
  const auto pair = plane().client_ca().issue("/CN=erin", {"extendedKeyUsage=clientAuth"}, algorithm);
  const auto pkcs8 = support::read_file(pair.key);
  const auto traditional = openssl({"pkey", "-traditional", "-in", pair.key});
  const auto certificate = support::read_file(pair.certificate);
  for (const auto& key : {replaced(traditional, algorithm + " PRIVATE", "PRIVATE"),
                          replaced(pkcs8, "PRIVATE KEY", algorithm == "EC" ? "RSA PRIVATE KEY" : "ECDSA PRIVATE KEY"),
                          "Bag Attributes\n" + certificate + replaced(traditional, "\n", " \r\n")}) {
    const json user{{"client-certificate-data", base64(key + certificate)}, {"client-key-data", base64(key)}};
    CHECK(agreed_user({.kubeconfig = here.files.write("config", config_text(server_entry(), user))})["username"] ==
          "erin");
  }
}

TEST_CASE("a rewritten kubeconfig gives its credentials after a 401, but not its server or namespace") {
  const clean_environment here;
  const collected<tenure::event> warnings;
  const auto rewrite = [&](const std::string& text) {
    std::filesystem::rename(here.files.write("next", text), here.files / "config");
  };
  rewrite(config_text(server_entry(), {{"token", "revoked"}}));
  const auto cluster = k8s::connect({.kubeconfig = here.files / "config", .on_event = warnings});
  const auto is_refused = [&] { return !review_self(cluster); };
  const auto becomes = [&](const std::string& user) {
    return eventually([&] { return !is_refused(); }) && user_of(cluster) == user;
  };
  CHECK_THAT(error_of(review_self(cluster)).message, contains(R"(config": user "u": token; put valid ones there)"));

  SECTION("a certificate in place of the token, after a file that is cut short") {
    rewrite("users: [");
    REQUIRE(eventually([&] { return is_refused() && warnings.size() > 0; }));
    CHECK_THAT(warnings.at(0).message, contains("is not valid YAML"));
    const auto pair = plane().client_ca().issue_client("frank");
    rewrite(config_text(server_entry(), {{"client-certificate-data", base64(support::read_file(pair.certificate))},
                                         {"client-key-data", base64(support::read_file(pair.key))}}));
    CHECK(becomes("frank"));
  }
  SECTION("a renamed context, with another server and namespace, and someone to impersonate") {
    const auto moved =
        server_entry({{"server", "https://127.0.0.1:1"}, {"certificate-authority", plane().client_ca().file()}});
    auto config =
        json::parse(replaced(config_text(moved, {{"token", plane().admin_token()}, {"as", "gina"}}), "main", "new"));
    config["contexts"][0]["context"]["namespace"] = "other";
    rewrite(config.dump());
    CHECK(becomes("gina"));
    CHECK_THAT(warnings.at(0).message, contains(R"(server is now "https://127.0.0.1:1", but this process keeps)"));
    CHECK_THAT(warnings.at(1).message, contains(R"(namespace is now "other")"));
    CHECK(cluster.server() == plane().url());
    CHECK(cluster.default_namespace() == "default");
  }
  SECTION("another current context is not followed") {
    auto config = json::parse(config_text(server_entry(), {{"token", plane().admin_token()}, {"as", "gina"}}));
    config["users"].push_back({{"name", "v"}, {"user", admin_entry()}});
    config["contexts"].push_back({{"name", "second"}, {"context", {{"cluster", "c"}, {"user", "v"}}}});
    config["current-context"] = "second";
    rewrite(config.dump());
    CHECK(becomes("gina"));
    CHECK_THAT(warnings.at(0).message, contains(R"(current-context is now "second")"));
  }
}

TEST_CASE("the server's certificate is verified as kubectl verifies it") {
  clean_environment here;
  const collected<tenure::event> warnings;
  const auto with = [&](const json& changes) {
    return k8s::connect_options{
        .kubeconfig = here.files.write("config", config_text(server_entry(changes), admin_entry())),
        .on_event = warnings};
  };
  const support::authority other;
  const auto unlisted = "https://[::ffff:127.0.0.1]:" + std::to_string(plane().port());
  for (const auto& changes : {json{{"certificate-authority", nullptr}}, json{{"certificate-authority", other.file()}},
                              json{{"tls-server-name", "wrong.invalid"}}}) {
    CAPTURE(changes.dump());
    CHECK_THAT(kubectl_whoami(with(changes)).err, contains("x509"));
    const auto fault = error_of(review_self(k8s::connect(with(changes))));
    CHECK_THAT(fault.message, contains(plane().url()) && contains("check the certificate authority"));
    CHECK_FALSE(fault.may_have_committed);
  }
  CHECK(agreed_user(with({{"server", unlisted}, {"tls-server-name", "localhost"}}))["username"] == "admin");
  here.set("SSL_CERT_FILE", plane().server_ca().file());
  CHECK(agreed_user(with({{"certificate-authority", nullptr}}))["username"] == "admin");
  CHECK_FALSE(review_self(k8s::connect(with({{"certificate-authority", other.file()}}))));
  here.set("SSL_CERT_FILE", "");
  CHECK(warnings.size() == 0);

  CHECK(agreed_user(with({{"certificate-authority", nullptr}, {"insecure-skip-tls-verify", true}}))["username"] ==
        "admin");
  CHECK(warnings.at(0).kind == tenure::event_kind::warning);
  CHECK_THAT(warnings.at(0).message, contains("insecure-skip-tls-verify"));
}

TEST_CASE("a server's path is put before every request") {
  const clean_environment here;
  const support::proxy proxy{plane().port(), plane().server_ca()};
  const auto server = "https://127.0.0.1:" + std::to_string(proxy.port()) + "/k8s/clusters/c-1/";
  const auto file = here.files.write("config", config_text(server_entry({{"server", server}}), admin_entry()));
  kubectl_whoami({.kubeconfig = file});
  const auto theirs = proxy.requests().size();
  const auto cluster = k8s::connect({.kubeconfig = file});
  review_self(cluster);
  as<tenure::failure>(fetch(cluster.lease("x")));  // The 404 for an unknown path does not say that the Lease is absent.
  const auto seen = proxy.requests();
  REQUIRE(seen.size() == theirs + 2);
  // kubectl also tries other versions of the API, and some builds ask for the server's version first.
  const auto path_of = [](const support::seen_request& one) { return one.target.substr(0, one.target.find('?')); };
  const auto as_ours = [&](const support::seen_request& one) { return path_of(one) == path_of(seen[theirs]); };
  CHECK(std::count_if(seen.begin(), seen.end(), as_ours) == 2);
  CHECK(seen[theirs + 1].target == "/k8s/clusters/c-1" + support::lease_path("default", "x"));
}

}  // namespace kube_test
