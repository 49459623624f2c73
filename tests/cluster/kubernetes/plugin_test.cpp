// Exec credential plugins, on a real API server.

#include <pthread.h>
#include <sys/resource.h>
#include <csignal>

#include <limits>

#include "setup.hpp"

namespace kube_test {

/// A plugin that logs each run, does what the file `first` says, and prints the file `reply`.
struct plugin_user {
  plugin_user() {
    const auto script = files.write("bin/plugin", R"(#!/bin/sh
cd "$(dirname "$0")/.."
printf '%s\n' "$KUBERNETES_EXEC_INFO" > info
printf '%s|' "$@" "$GREETING" > arguments
echo $$ > pid
printf x >> runs
. ./first
cat reply
)");
    std::filesystem::permissions(script, std::filesystem::perms::owner_all);
    files.write("first", "");
    answer(admin_entry());
  }

  void answer(const json& status, const std::string& version = "v1") const {
    const json reply{
        {"kind", "ExecCredential"}, {"apiVersion", "client.authentication.k8s.io/" + version}, {"status", status}};
    std::filesystem::rename(files.write("next", reply.dump()), files / "reply");
  }

  [[nodiscard]] k8s::connect_options options(json user = json::object(), const json& cluster = server_entry()) const {
    user["exec"].emplace("apiVersion", "client.authentication.k8s.io/v1");
    user["exec"].emplace("command", "./bin/plugin");
    user["exec"].emplace("interactiveMode", "IfAvailable");
    return {.kubeconfig = files.write("config", config_text(cluster, user)), .on_event = warnings};
  }

  [[nodiscard]] std::string read(const std::string& name) const { return support::read_file(files / name); }
  [[nodiscard]] std::size_t runs() const { return read("runs").size(); }

  const clean_environment environment;
  const support::scratch& files = environment.files;
  const collected<tenure::event> warnings;
};

inline std::string time_in(std::chrono::seconds span) {
  return tenure::format_timestamp(std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now()) +
                                  span);
}

TEST_CASE("a plugin is run as kubectl runs it") {
  const plugin_user plugin;
  const auto extension =
      json::parse(R"([{"name":"client.authentication.k8s.io/exec","extension":{"zone":"a","n":1}}])");
  const auto options = plugin.options(json::parse(R"({"exec":{"args":["a b","$HOME;`x`",""],"provideClusterInfo":true,
      "env":[{"name":"GREETING","value":"hi $there"}]}})"),
                                      server_entry({{"extensions", extension}}));
  REQUIRE(kubectl_whoami(options).code == 0);
  const auto told_by_kubectl = json::parse(plugin.read("info"));
  const auto runs_by_kubectl = plugin.runs();

  const auto cluster = k8s::connect(options);
  CHECK(user_of(cluster) == "admin");
  as<tenure::absent>(fetch(cluster.lease("none")));
  CHECK(plugin.runs() == runs_by_kubectl + 1);
  CHECK(json::parse(plugin.read("info")) == told_by_kubectl);
  CHECK(plugin.read("arguments") == "a b|$HOME;`x`||hi $there|");

  const auto pair = plane().client_ca().issue_client("dave");
  plugin.answer({{"clientCertificateData", support::read_file(pair.certificate)},
                 {"clientKeyData", support::read_file(pair.key)}},
                "v1beta1");
  const json beta{{"apiVersion", "client.authentication.k8s.io/v1beta1"}, {"interactiveMode", nullptr}};
  CHECK(agreed_user(plugin.options({{"exec", beta}}))["username"] == "dave");

  const auto runs = plugin.runs();
  CHECK(agreed_user(plugin.options(admin_entry()))["username"] == "admin");
  CHECK(plugin.runs() == runs);
}

TEST_CASE("a plugin's reply is taken where kubectl takes it") {
  const plugin_user plugin;
  const std::string version = R"("apiVersion":"client.authentication.k8s.io/v1",)";
  const std::string token = R"("status":{"token":"TOKEN")";
  const auto expiring = [&](const std::string& time) {
    return '{' + version + token + R"(,"expirationTimestamp":)" + time + "}}";
  };
  const std::vector<std::pair<std::string, bool>> replies{
      {'{' + version + token + "}}", true},
      {"\xEF\xBB\xBF{" + version + token + R"(},"kind":null,"future":1})" + "\r\n", true},
      {'{' + replaced(version, "api", "API") + R"("Kind":"ExecCredential",)" + token + "}}", true},
      {"apiVersion: client.authentication.k8s.io/v1\nstatus:\n  token: TOKEN\n  expirationTimestamp: "
       "2999-01-01T00:00:00Z\n",
       true},
      {expiring("null"), true},
      {expiring(R"("2999-01-01T1:00:00,5+02:00")"), true},
      {expiring(R"("")"), false},
      {'{' + token + "}}", false},
      {'{' + version + replaced(token, "status", "Status") + "}}", false},
  };
  for (const auto& [reply, is_taken] : replies) {
    CAPTURE(reply);
    plugin.files.write("reply", replaced(reply, "TOKEN", plane().admin_token()));
    CHECK((kubectl_whoami(plugin.options()).code == 0) == is_taken);
    CHECK(static_cast<bool>(review_self(k8s::connect(plugin.options()))) == is_taken);
  }
}

// The sanitizers need stacks and pipes of their own.
#ifndef TENURE_TEST_SANITIZED
TEST_CASE("a plugin is run once a thread can be had") {
  const plugin_user plugin;
  const auto options = plugin.options();
  pthread_attr_t usual;
  pthread_attr_t impossible;
  REQUIRE(pthread_getattr_default_np(&usual) == 0);
  pthread_attr_init(&impossible);
  pthread_attr_setstacksize(&impossible, std::numeric_limits<std::size_t>::max() / 16 * 15);
  pthread_setattr_default_np(&impossible);
  const auto asked = k8s::connect(options);
  const auto awaited = k8s::connect(options);
  pthread_setattr_default_np(&usual);
  pthread_attr_destroy(&impossible);
  pthread_attr_destroy(&usual);

  awaited.wait_for_credentials();
  CHECK(plugin.runs() == 1);
  CHECK(user_of(awaited) == "admin");
  CHECK_THAT(error_of(review_self(asked)).message, contains("no thread to be had"));
  CHECK(eventually([&] { return static_cast<bool>(review_self(asked)); }));
}

TEST_CASE("a plugin is run again once a descriptor can be had") {
  const plugin_user plugin;
  plugin.answer({{"token", "revoked"}, {"expirationTimestamp", time_in(0s)}});
  const auto cluster = k8s::connect(plugin.options({{"exec", {{"installHint", "Install it."}}}}));
  cluster.wait_for_credentials();
  rlimit usual{};
  REQUIRE(::getrlimit(RLIMIT_NOFILE, &usual) == 0);
  const rlimit none{3, usual.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &none);
  const bool has_warned = eventually([&] { return plugin.warnings.size() > 0; });
  ::setrlimit(RLIMIT_NOFILE, &usual);
  REQUIRE(has_warned);
  CHECK_THAT(plugin.warnings.at(0).message, contains("Too many open files") && !contains("Install"));
  plugin.answer(admin_entry());
  CHECK(eventually([&] { return static_cast<bool>(review_self(cluster)); }));
}
#endif

TEST_CASE("a plugin is run again after a 401") {
  const plugin_user plugin;
  plugin.answer({{"token", "revoked"}, {"expirationTimestamp", time_in(1h)}});
  const auto cluster = k8s::connect(plugin.options());
  CHECK(error_of(review_self(cluster)).code == tenure::errc::unauthenticated);
  plugin.answer(admin_entry());
  CHECK(eventually([&] { return static_cast<bool>(review_self(cluster)); }));
}

TEST_CASE("a plugin is run ahead of expiry, and one that hangs or fails then costs no renewal") {
  const plugin_user plugin;
  const site here;
  plugin.answer({{"token", plane().admin_token()}, {"expirationTimestamp", time_in(3s)}});
  plugin.files.write("first", "while [ \"$(cat runs)\" = xx ]; do [ -e fail ] && exit 3; sleep 0.05; done");
  const auto cluster = k8s::connect(plugin.options());
  const candidate leader{cluster.lease(here.space, "slow")};
  leader.await_term();
  REQUIRE(eventually([&] { return plugin.runs() == 2; }));
  leader.check_term_goes_on();

  plugin.answer({{"token", plane().service_account(here.space, "next")}});
  plugin.files.write("fail", "");
  CHECK_THAT(plugin.warnings.at(0).message, contains("exited with code 3"));
  CHECK(eventually([&] { return user_of(cluster).ends_with(":next"); }));
  leader.check_term_goes_on();
  CHECK(leader.elector.status().request_failures == 0);
}

TEST_CASE("a plugin that gives no credentials is named, and its output is not shown") {
  const auto [script, cause] = GENERATE(table<std::string, std::string>({
      {"echo SECRET; exit 3", "exited with code 3"},
      {"kill -TERM $$", "was ended by signal 15"},
      {"echo '[SECRET'; echo ---", "printed text that is not JSON and is not valid YAML at line 2"},
      {"echo SECRET", "printed text that is no JSON or YAML object; it must print one ExecCredential"},
      {"echo SECRET; exit", "printed text that is no JSON or YAML object"},
      {"exit", "printed nothing"},
      {"sed s/ExecCredential/SECRET/ reply; exit", "printed another kind than ExecCredential"},
      {"sed s/apiVersion/other/ reply; exit", "printed no apiVersion"},
      {"exec yes SECRET", "printed more than 1048576 bytes"},
      {"sed s/v1/v1beta1/ reply; exit", "printed the apiVersion \"client.authentication.k8s.io/v1beta1\""},
      {"sed s/token/other/ reply; exit", "must print status.token"},
      {R"(sed 's/admin/SECRET\\n/' reply; exit)", "printed a status.token that holds a line break"},
  }));
  const plugin_user plugin;
  plugin.files.write("first", script);
  const auto fault = as<tenure::failure>(create(k8s::connect(plugin.options()).lease("x"), held_by("a")));
  CHECK(fault.code == tenure::errc::unauthenticated);
  CHECK_FALSE(fault.may_have_committed);
  CHECK_THAT(fault.message, contains(plugin.files / "config\": user \"u\": exec plugin") &&
                                contains("bin/plugin\" " + cause) && !contains("SECRET"));
}

TEST_CASE("a plugin that is missing or hangs blocks nobody, and is killed") {
  const plugin_user plugin;
  const json missing{{"command", "no-such-plugin"}, {"installHint", "Install it first."}};
  CHECK_THAT(error_of(review_self(k8s::connect(plugin.options({{"exec", missing}})))).message,
             contains(R"("no-such-plugin" cannot be started: No such file or directory; Install it first.)"));

  plugin.files.write("first", "exec sleep 600");
  auto options = plugin.options();
  {
    const auto cluster = k8s::connect(options);
    CHECK_THAT(error_of(k8s::client{cluster}.get({"v1", "nodes"}, "x", {.limit = 50ms})).message,
               contains("has not answered yet"));
    REQUIRE(eventually([&] { return plugin.runs() == 1; }));
  }
  CHECK(eventually([id = std::stoi(plugin.read("pid"))] { return ::kill(id, 0) != 0; }));

  options.plugin_limit = 100ms;
  CHECK_THAT(error_of(review_self(k8s::connect(options))).message, contains("did not finish within 100ms"));
  CHECK(support::run({TENURE_BIN_DIR "/kubernetes-exit", options.kubeconfig, "once"}).code == 0);
}

}  // namespace kube_test
