// An `operator_program`'s own runnables, from its printed manifests alone, and with no more than their rights.

#include <csignal>
#include <string>
#include <vector>

#include "support/site.hpp"

namespace runnables {

using support::contains;
using support::eventually;

TEST_CASE_METHOD(support::site, "a program's runnables run under their Leases, with the rights that it has printed") {
  const std::string program = TENURE_BIN_DIR "/sweeper";
  const bool is_sharded = GENERATE(false, true);
  const std::string sharded = is_sharded ? "--sharded" : "--sharded=false";
  server.deploy(program, space, {sharded});
  const auto token = server.mint_token(space, "sweeper");
  const auto may_read = [&](const std::string& lease) {
    const auto path = "/apis/coordination.k8s.io/v1/namespaces/" + space + "/leases/" + lease;
    return server.request("GET", path, {}, token).status != 403;
  };
  REQUIRE(eventually([&] { return may_read("sweeper"); }));
  REQUIRE(may_read("sweeping"));
  REQUIRE(may_read("another") == is_sharded);

  CHECK(server.request("GET", "/api/v1/namespaces/" + space + "/pods", {}, token).ok());

  std::vector<std::string> command{program,
                                   sharded,
                                   "--period=90s",
                                   "--kubeconfig=" + write_kubeconfig({token}),
                                   "--health-probe-bind-address=0",
                                   "--metrics-bind-address=0"};
  const support::process running{command};
  const auto says = [&](const std::string& name, const std::string& lease) {
    return eventually(
        [&] { return running.out().find(name + " under " + space + '/' + lease + '\n') != std::string::npos; });
  };
  CHECK(says("plain", "sweeper"));
  CHECK(says("apart", "sweeping"));
  CHECK((!is_sharded || says("shard", "part-0")));
  CHECK_THAT(running.out(), contains("every 1m30s"));
  CHECK_THAT(server.request("GET", support::lease_path(space, "sweeper")).body, contains("broom"));
  CHECK(running.stop(SIGTERM) == 0);
  CHECK_THAT(running.err(), !contains("HTTP 403"));

  command.emplace_back("--name=plain");
  const auto refused = support::run(command);
  CHECK((refused.code == 2 && refused.out.empty()));
  CHECK_THAT(refused.err, contains(R"("plain")"));
}

}  // namespace runnables
