// What is refused before any request. These cases need no server.

#include <tenure/detail/http/credential_source.hpp>
#include <tenure/detail/http/route.hpp>
#include <tenure/text.hpp>

#include "setup.hpp"

namespace kube_test {

inline std::string refusal_of(const k8s::connect_options& options) {
  try {
    static_cast<void>(k8s::connect(options));
  } catch (const tenure::settings_error& error) {
    return error.what();
  }
  return "accepted";
}

inline std::string repeated(const std::string& piece, std::size_t times) {
  std::string text;
  while (times-- > 0) text += piece;
  return text;
}

TEST_CASE("a name that no Lease can have is refused", "[settings]") {
  const clean_environment here;
  const auto file = here.files.write("config", config_text({{"server", "https://127.0.0.1:1"}}, json::object()));
  const auto cluster = k8s::connect({.kubeconfig = file});
  for (const auto& name : std::vector<std::string>{"",
                                                   "a.",
                                                   ".a",
                                                   "a..b",
                                                   "Upper",
                                                   "a/b",
                                                   "a_b",
                                                   "-a",
                                                   "a-.b",
                                                   "a b",
                                                   "a?x",
                                                   {"a\0", 2},
                                                   std::string(254, 'a')}) {
    CHECK_THROWS_WITH(cluster.lease(name), contains("Lease name " + tenure::in_quotes(name) + " is not valid"));
  }
  for (const auto& name : std::vector<std::string>{"a.b", "A", "a/b", std::string(64, 'a')}) {
    CHECK_THROWS_AS(cluster.lease(name, "x"), tenure::settings_error);
    CHECK_THAT(refusal_of({.kubeconfig = file, .namespace_name = name}), contains("the namespace"));
  }
  CHECK(cluster.lease(std::string(253, 'a')).name() == "default/" + std::string(253, 'a'));
  CHECK(cluster.lease("", "0.a-b").name() == "default/0.a-b");
  CHECK(cluster.lease("shop", "x").name() == "shop/x");
  CHECK_THAT(refusal_of({.kubeconfig = file, .reload_period = 0s}), contains("reload_period"));
  CHECK_THAT(refusal_of({.kubeconfig = file, .plugin_limit = -1s}), contains("plugin_limit"));
  CHECK_THAT(refusal_of({.kubeconfig = file, .watch_period = 10ms}), contains("watch_period"));
}

TEST_CASE("a bad kubeconfig is refused by file and key, and no secret is shown", "[settings]") {
  const clean_environment here;
  here.files.write("half.pem", "-----BEGIN CERTIFICATE-----\nSECRET");
  const support::authority ca;
  here.files.write("whole.pem", support::read_file(ca.file()));
  here.files.write("other.key", support::read_file(ca.issue_client("other").key));
  here.files.write("noise.pem", "-----BEGIN CERTIFICATE-----\nSECRETAA\n-----END CERTIFICATE-----\n");
  here.files.write("noise.key", "-----BEGIN RSA PRIVATE KEY-----\nSECRETAA\n-----END RSA PRIVATE KEY-----\n");
  here.files.write("old.key",
                   "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\nSECRETAA\n"
                   "-----END RSA PRIVATE KEY-----\n");
  here.files.write("locked.pem",
                   "-----BEGIN ENCRYPTED PRIVATE KEY-----\nSECRET\n-----END ENCRYPTED PRIVATE KEY-----\n");
  const std::string v1 = "exec: {apiVersion: client.authentication.k8s.io/v1, ";
  const std::string server = "server: 'https://127.0.0.1:1', ";
  const std::vector<std::array<std::string, 3>> cases{
      {"", "", R"(cluster "c": server is not set)"},
      {"server: 'ftp://SECRET'", "", "server must be a URL"},
      {"server: 'https://me:SECRET@127.0.0.1'", "", "server holds a user name"},
      {"server: [SECRET]", "", "server must be text"},
      {server + "proxy-url: 'ftp://me:SECRET@127.0.0.1'", "", "proxy-url has the scheme ftp"},
      {server + "tls-server-name: a/b", "", "tls-server-name must be"},
      {server + "certificate-authority: nowhere", "", "nowhere\" cannot be read: No such file"},
      {server + "certificate-authority: half.pem", "", "is not a complete PEM certificate"},
      {server + "certificate-authority-data: 'SECRET é'", "", "certificate-authority-data is not base64"},
      {server + "certificate-authority: a, certificate-authority-data: b", "", "are both set"},
      {server + "certificate-authority: whole.pem, insecure-skip-tls-verify: yes", "", "are both set"},
      {server + "insecure-skip-tls-verify: maybe", "", "must be true or false"},
      {server, R"(token: "SECRET\nHost: x")", R"(user "u": token holds a line break)"},
      {server, R"(token: "SECRET\q")", "is not valid YAML at line 2"},
      {server, "tokenFile: eyJSECRET", "tokenFile, which must be a file's name, cannot be read"},
      {server, "token: SECRET, username: me", "username and a token are both set"},
      {server, "client-certificate: whole.pem", "client-certificate needs client-key"},
      {server, "client-certificate: whole.pem, client-key: locked.pem", "is encrypted"},
      {server, "client-certificate: whole.pem, client-key: old.key", "decrypt it with"},
      {server, "client-certificate: whole.pem, client-key: noise.key", "noise.key\" is no key in PKCS #1"},
      {server, "client-certificate: whole.pem, client-key: whole.pem", "holds no PEM PRIVATE KEY"},
      {server, "client-certificate: noise.pem, client-key: other.key", "noise.pem\" holds no PEM CERTIFICATE"},
      {server, "client-certificate: whole.pem, client-key: other.key", "other.key\" does not belong to"},
      {server, "auth-provider: {name: oidc, config: {id-token: SECRET}}", R"(auth-provider "oidc" is not supported)"},
      {server, "as-groups: [g]", "as-groups needs a user"},
      {server, R"(as: "a\r\nb")", "as holds a line break"},
      {server, "exec: {apiVersion: client.authentication.k8s.io/v1alpha1}", "v1alpha1\" is not supported"},
      {server, v1 + "command: x}", "exec: interactiveMode must be"},
      {server, v1 + "command: x, interactiveMode: Always}", "Always is not supported"},
      {server, v1 + "interactiveMode: Never}", "exec: command is not set"},
      {server, v1 + "args: SECRET}", "args must be a list"},
  };
  for (const auto& [cluster, user, expected] : cases) {
    auto text = "clusters: [{name: c, cluster: {" + cluster;
    text.append("}}]\nusers: [{name: u, user: {").append(user).append("}}]\n");
    const auto file = here.files.write("config", text + "contexts: [{name: x, context: {cluster: c, user: u}}]\n");
    CHECK_THAT(refusal_of({.kubeconfig = file, .context = "x"}),
               contains(file) && contains(expected) && !contains("SECRET"));
  }
}

TEST_CASE("a missing cluster, context or file is named", "[settings]") {
  clean_environment here;
  const auto refusal = [&](const std::string& text, const std::string& context = {}) {
    return refusal_of({.kubeconfig = here.files.write("config", text), .context = context});
  };
  CHECK_THAT(refusal(""), contains("has no current-context"));
  CHECK_THAT(refusal("just text"), contains("must be a map"));
  CHECK_THAT(refusal("kind: Pod"), contains("kind must be Config"));
  CHECK_THAT(refusal("contexts: [{name: a}, {name: b}]", "c"), contains(R"(has no context "c" (it has "a", "b"))"));
  CHECK_THAT(refusal("contexts: [{name: a, context: {cluster: c}}]", "a"), contains(R"(has no cluster "c")"));
  CHECK_THAT(refusal("users: [{name: a}, {name: a}]"), contains(R"(users has two entries named "a")"));
  CHECK_THAT(refusal_of({.kubeconfig = here.files / "none"}), contains("none\" cannot be read"));
  CHECK_THAT(refusal_of({.kubeconfig = here.files.path()}), contains("Is a directory"));

  const k8s::connect_options unnamed{.service_account_directory = here.files / "account"};
  CHECK_THAT(refusal_of(unnamed), contains("no cluster found"));
  for (const char* text : {"apiVersion: v1\nusers:\n- user: {token: SECRET}", "YXBpVmVyc2lvbjSECRET"}) {
    here.set("KUBECONFIG", text);
    CHECK_THAT(refusal_of(unnamed), contains("holds a file's text") && !contains("SECRET"));
    CHECK_THAT(refusal_of({.kubeconfig = text}), contains("given as text") && !contains("SECRET"));
  }
  here.set("KUBECONFIG", here.files / "none");
  CHECK_THAT(refusal_of(unnamed), contains("no file in KUBECONFIG exists"));
  here.set("KUBERNETES_SERVICE_HOST", "127.0.0.1");
  here.set("KUBERNETES_SERVICE_PORT", "1");
  CHECK_THAT(refusal_of(unnamed), contains("automountServiceAccountToken"));
}

TEST_CASE("a token file in UTF-16 is refused by that name", "[settings]") {
  const support::scratch folder;
  const auto file = folder.write("token", std::string{"\xFF\xFEt\0o\0k\0\n\0", 10});
  tenure::detail::credential_source token{.subject = "the token", .file = file};
  CHECK_THROWS_WITH(token.reload(), contains("UTF-16"));
}

TEST_CASE("a doubtful choice of cluster or namespace in a pod is refused, or warned of", "[settings]") {
  pod inside{"127.0.0.1", 1};
  const support::authority ca;
  inside.mount("token", "shop", ca);
  auto& here = inside.environment;
  const auto elsewhere = config_text({{"server", "https://127.0.0.1:2"}}, json::object());
  const auto choice = [&](k8s::connect_options options = {}) {
    const collected<tenure::event> warnings;
    options.on_event = warnings;
    const auto cluster = inside.connect(options);
    auto text = cluster.server() + ' ' + cluster.default_namespace();
    for (const auto& warning : warnings.all()) text += "; " + warning.message;
    return text;
  };
  const std::string account = "https://127.0.0.1:1 shop";
  CHECK(choice() == account);

  SECTION("files that choose no context") {
    for (const auto& text : {std::string{}, std::string{"# none\n"}, replaced(elsewhere, "current-context", "was")}) {
      const auto file = here.files.write("config", text);
      here.set("KUBECONFIG", file);
      CHECK_THAT(choice(), contains(account + "; kubeconfig " + tenure::in_quotes(file) + " has no current-context"));
      CHECK(choice({.kubeconfig = "/dev/null"}) == account);
      CHECK_THROWS_AS(choice({.context = "other"}), tenure::settings_error);
    }
    here.files.write("config", elsewhere);
    CHECK(choice() == "https://127.0.0.1:2 shop");
    here.set("KUBECONFIG", here.files / "none");
    CHECK_THROWS_WITH(choice(), contains("no file in KUBECONFIG exists") && contains("/dev/null"));
  }
  SECTION("a kubeconfig in the home directory") {
    here.files.write(".kube/config", "");
    CHECK(choice() == account);
    const auto file = here.files.write(".kube/config", elsewhere);
    CHECK_THROWS_WITH(choice(), contains("service account and \"" + file) && contains("set KUBECONFIG to it"));
    here.set("KUBECONFIG", "/dev/null");
    CHECK(choice() == account);
    here.set("KUBECONFIG", file);
    CHECK(choice() == "https://127.0.0.1:2 shop");
  }
  SECTION("POD_NAMESPACE") {
    here.set("POD_NAMESPACE", "shop");
    CHECK(choice() == account);
    here.set("POD_NAMESPACE", "other");
    CHECK_THAT(choice(), contains("https://127.0.0.1:1 other; ") && contains(R"(service account's is "shop")"));
    CHECK(choice({.namespace_name = "shop"}) == account);
  }
}

TEST_CASE("a kubeconfig past a limit is refused", "[settings]") {
  const clean_environment here;
  const auto refusal = [&](const std::string& text) {
    return refusal_of({.kubeconfig = here.files.write("config", text)});
  };
  const auto multiplied = [](std::string text) {
    for (int level = 1; level < 30; ++level) {
      const auto alias = "*a" + std::to_string(level - 1) + ", ";
      text += "\nk" + std::to_string(level) + ": &a" + std::to_string(level) + " [" + repeated(alias, 9) + "]";
    }
    return text;
  };
  CHECK_THAT(refusal_of({.kubeconfig = "/dev/zero"}), contains("past the limit of 16777216 bytes"));
  CHECK_THAT(refusal(repeated("[", 100'000)), contains("limit of 200 levels"));
  CHECK_THAT(refusal(repeated("- ", 100'000)), contains("limit of 200 levels"));
  CHECK_THAT(refusal("a: " + repeated("[", 300'000)), contains("limit of 200000 YAML punctuation marks"));
  CHECK_THAT(refusal("a: &a " + repeated("[", 150) + repeated("]", 150) + "\nb: " + repeated("[", 150) + "*a" +
                     repeated("]", 150)),
             contains("limit of 200 levels"));
  CHECK_THAT(refusal(multiplied("k: &a0 x")), contains("limit of 500000 values"));
  CHECK_THAT(refusal(multiplied("k: &a0 " + repeated("x", 100'000))), contains("aliases that expand past the limit"));
  CHECK_THAT(refusal("a: &a [*a]"), contains("an alias is inside its own anchor"));
}

TEST_CASE("NO_PROXY is read as Go reads it", "[settings]") {
  const auto bypasses = [](const std::string& server, const std::string& list) {
    return tenure::detail::http::bypasses_proxy(tenure::detail::http::parse_url("https://" + server).value(), list);
  };
  using pairs = std::vector<std::pair<std::string, std::string>>;
  for (const auto& [server, list] : pairs{{"localhost", ""},
                                          {"127.9.9.9", ""},
                                          {"[::1]", ""},
                                          {"a.test", "*"},
                                          {"10.111.255.1", "x.test, 10.96.0.0/12"},
                                          {"10.0.0.1", "10.0.0.1:443"},
                                          {"[fd00::1]", "fd00::/8"},
                                          {"[fd00::1]", "fd00:0::1"},
                                          {"[fd00::1]:6443", "[fd00::1]:6443"},
                                          {"a.test", "A.TEST"},
                                          {"b.a.test", "a.test"},
                                          {"b.a.test", ".a.test"},
                                          {"b.a.test", "*.a.test"}}) {
    CAPTURE(server, list);
    CHECK(bypasses(server, list));
  }
  for (const auto& [server, list] : pairs{{"a.test", ",,"},
                                          {"10.112.0.1", "10.96.0.0/12"},
                                          {"10.0.0.1", "10.0.0.1:80"},
                                          {"10.0.0.1", "10.0.0.0/33"},
                                          {"10.0.0.1", "0.1"},
                                          {"[fd00::1]", "0.0.0.0/0"},
                                          {"a.test", ".a.test"},
                                          {"ba.test", "a.test"},
                                          {"a.test", "a.test:80"}}) {
    CAPTURE(server, list);
    CHECK_FALSE(bypasses(server, list));
  }
}

}  // namespace kube_test
