// The command with an exec credential plugin that takes longer than a request may.

#include <chrono>
#include <csignal>
#include <string>
#include <vector>

#include "cluster/steps/cluster.hpp"
#include "support/scratch.hpp"

namespace {

using namespace command;

struct cluster_with_plugin : command_site {
  /// The plugin runs `script`, and then prints an administrator's token.
  void use_plugin(const std::string& script) {
    const std::string version = "client.authentication.k8s.io/v1beta1";
    const json reply{{"apiVersion", version}, {"status", {{"token", server.admin_token()}}}};
    auto config = json::parse(R"({"current-context":"c","clusters":[{"name":"c"}],"users":[{"name":"u"}],
        "contexts":[{"name":"c","context":{"cluster":"c","user":"u"}}]})");
    config["clusters"][0]["cluster"] = {{"server", server.url()}, {"certificate-authority", server.server_ca().file()}};
    config["users"][0]["user"]["exec"] = {
        {"apiVersion", version}, {"command", "sh"}, {"args", words{"-c", script + "; echo \"$0\"", reply.dump()}}};
    kubeconfig = folder.write("config", config.dump());
  }

  support::scratch folder;
};

}  // namespace

TEST_CASE_METHOD(cluster_with_plugin, "one-shot verbs wait for a plugin that outlasts the request timeout") {
  REQUIRE(ask({"acquire", "renewed", "--holder=a", "--lease-duration=1h"}).code == 0);
  REQUIRE(ask({"acquire", "released", "--holder=a", "--lease-duration=1h"}).code == 0);
  use_plugin("sleep 6");
  const auto start = [&](const words& verb) { return support::process{line(verb) + words{"--request-timeout=5s"}}; };
  const auto gate = start({"voters", "--target=1000"});
  std::vector<support::process> verbs;
  for (const words& verb : {words{"status", "job"},
                            {"acquire", "job", "--holder=a"},
                            {"renew", "renewed", "--holder=a"},
                            {"release", "released", "--holder=a"}}) {
    verbs.push_back(start(verb));
  }
  for (const auto& verb : verbs) {
    const auto code = verb.wait();
    INFO(verb.err());
    CHECK(code == 0);
  }
  CHECK(gate.wait() == 1);
}

TEST_CASE_METHOD(cluster_with_plugin, "a verb names a plugin that fails, and can be stopped while one hangs") {
  use_plugin("exit 3");
  for (const words& verb : {words{"status", "job"}, {"acquire", "job", "--holder=a"}, {"voters", "--target=3"}}) {
    const auto ended = support::run(line(verb));
    CHECK(ended.code == 69);
    CHECK_THAT(ended.out + ended.err, support::contains(R"(user "u": exec plugin "sh" exited with code 3)"));
  }

  use_plugin("echo started >&2; exec sleep 600");
  const support::process waiting{line({"acquire", "job", "--holder=a"})};
  REQUIRE(waiting.wait_for_text(support::stream::err, "started"));
  CHECK(waiting.stop(SIGTERM, std::chrono::seconds{45}).has_value());  // Before the plugin's limit.
}
