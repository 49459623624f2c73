// Jobs that do not wait, and flags that would mean nothing.

#include <csignal>

#include <chrono>
#include <regex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "unit/command/host.hpp"

using namespace command;

TEST_CASE_METHOD(host, "a job that does not wait takes over from a dead host, once it has watched the record") {
  REQUIRE(support::run(verb("acquire", {"--holder=dead", "--lease-duration=1s"})).code == 0);
  const auto [line, wrong] = GENERATE(table<std::string, std::string>({{"renew-time", "2020-01-01T00:00:00.000000Z"},
                                                                       {"renew-time", "2200-01-01T00:00:00.000000Z"},
                                                                       {"holder", "\"\""}}));
  folder.write("lock", std::regex_replace(support::read_file(file), std::regex{'\n' + line + ": .*"},
                                          '\n' + line + ": " + wrong));
  if (line == "holder") std::this_thread::sleep_for(std::chrono::seconds{1});

  const auto began = std::chrono::steady_clock::now();
  const auto job =
      GENERATE(true, false) ? shell("true", {"--wait=0s"}) : verb("acquire", {"--holder=next", "--wait=10ms"});
  CHECK(support::run(job).code == 0);
  CHECK(std::chrono::steady_clock::now() - began >= std::chrono::seconds{1});
}

TEST_CASE_METHOD(host, "a job that does not wait is refused by a living holder, also if its record looks expired") {
  REQUIRE(support::run(verb("acquire", {"--holder=slow-clock", "--lease-duration=1h"})).code == 0);
  const auto job = GENERATE(true, false) ? shell("true", {"--wait=0s"}) : verb("acquire", {"--holder=next"});
  CHECK(support::run(job).code == 1);

  folder.write("lock",
               std::regex_replace(support::read_file(file), std::regex{"renew-time: \\d+"}, "renew-time: 2020"));
  const process watching{job};
  REQUIRE(watching.wait_for_text(stream::err, "waiting"));
  CHECK_FALSE(watching.wait(std::chrono::milliseconds{300}));
  REQUIRE(support::run(verb("renew", {"--holder=slow-clock"})).code == 0);
  CHECK(watching.wait() == 1);
}

TEST_CASE_METHOD(host, "a flag that would be ignored is refused") {
  const std::vector<std::pair<words, std::string>> lines{
      {shell("true", {"--namespace=shop"}), "--namespace"},
      {verb("status", {"--context=prod"}), "--context"},
      {{path, "acquire", "job", "--holder=a", "--etcd=http://127.0.0.1:1", "--kubeconfig=k"}, "--kubeconfig"},
      {{path, "witness", "--resume-file", file, "--etcd=http://127.0.0.1:1", "-n", "shop"}, "--namespace"},
      {{path, "list", "--lock-folder", folder / "", "-n", "shop"}, "--namespace"},
      {{path, "list", "--lock-folder", folder / "", "--page-size=1"}, "--page-size"},
      {{path, "list", "--lock-folder", folder / "", "--request-timeout=1s"}, "--request-timeout"},
      {{path, "list", "-A", "-n", "shop"}, "--all-namespaces"},
      {shell("true", {"--health-period=1s"}), "--health-command"},
      {shell("true", {"--cleanup-timeout=1s"}), "--cleanup-command"}};
  for (const auto& [line, named] : lines) {
    const auto refused = support::run(line);
    CHECK(refused.code == 2);
    CHECK_THAT(refused.err, contains(named));
  }
}
