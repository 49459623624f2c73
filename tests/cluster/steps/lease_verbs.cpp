// The Lease verbs and `run`, on a real API server.

#include <csignal>

#include <algorithm>
#include <string>

#include "cluster/steps/cluster.hpp"

namespace {

using namespace command;
using support::contains;
using support::eventually;
using support::interference;
using support::process;
using support::stream;

struct script : command_site {
  /// The outcome and the exit code, as in "ok 0".
  [[nodiscard]] std::string step(const std::string& verb, const std::string& holder, const words& flags = {}) const {
    const auto got = ask(words{verb, "job", "--holder", holder} + flags);
    return got.body.at("outcome").get<std::string>() + ' ' + std::to_string(got.code);
  }

  void check_refused(const std::string& holder, const std::string& expected) const {
    const auto before = lease();
    for (const char* verb : {"renew", "release", "status"}) CHECK(step(verb, holder) == expected);
    CHECK(lease() == before);
  }

  [[nodiscard]] words run(const words& flags, const std::string& shell = idle) const {
    return line(words{"run", "job"} + flags) + words{"--", "sh", "-c", shell};
  }
};

}  // namespace

TEST_CASE_METHOD(script, "each refusal has its own outcome, and leaves the Lease exactly as it was") {
  check_refused("a", "absent 1");
  const auto taken = support::run(line({"acquire", "job", "--holder=a"}));
  CHECK(taken.code == 0);
  CHECK(taken.out == lease()["metadata"]["resourceVersion"].get<std::string>() + '\n');
  check_refused("b", "held_by_other 1");
  CHECK(step("acquire", "b") == "held_by_other 1");
  CHECK(step("acquire", "a") == "held_by_other 1");
  CHECK(step("status", "a") == "ok 0");
  CHECK(step("release", "a") == "ok 0");
  check_refused("a", "released 1");
  CHECK(std::stoull(ask({"acquire", "job", "--holder=b"}).body.at("token").get<std::string>()) >
        std::stoull(taken.out));

  kubeconfig = server.kubeconfig({.token = server.service_account(space, "no-reader", {{.verbs = {"update"}}})});
  check_refused("b", "unreadable 69");
  CHECK(ask({"status", "job"}).code == 69);
}

TEST_CASE_METHOD(script, "a renewal keeps all but the renew time, also of a Lease that has run out") {
  REQUIRE(step("acquire", "a", {"--lease-duration=1s"}) == "ok 0");
  patch_lease({{"metadata", {{"labels", {{"team", "db"}}}, {"annotations", {{"note", "keep"}}}}},
               {"spec", {{"renewTime", GENERATE("2001-01-01T00:00:00.000000Z", "2201-01-01T00:00:00.500000Z")}}}});
  auto before = lease();
  REQUIRE(step("renew", "a") == "ok 0");
  auto after = lease();
  const auto second = [](json& of) { return of["spec"]["renewTime"].get<std::string>().substr(0, 19); };
  CHECK(second(after) > second(before));
  for (json* each : {&before, &after}) {
    (*each)["spec"].erase("renewTime");
    for (const char* servers_own : {"resourceVersion", "managedFields"}) (*each)["metadata"].erase(servers_own);
  }
  CHECK(after == before);
}

TEST_CASE_METHOD(script, "a renewal that meets a change is a conflict, and one with no reply is unknown") {
  REQUIRE(step("acquire", "a") == "ok 0");
  auto proxy = go_through_proxy();
  // The step reads the Lease as it was, so its write meets the server's own version check.
  proxy.intercept({.method = "GET", .status = 200, .body = lease().dump()});
  patch_lease({{"metadata", {{"labels", {{"edited", "yes"}}}}}});
  const auto before = lease();
  CHECK(step("renew", "a") == "conflict 1");
  CHECK(lease() == before);

  proxy.intercept({.method = "GET", .status = 200, .body = "<html>"});
  CHECK(step("renew", "a") == "unreadable 69");
  proxy.intercept({.method = "PUT", .action = interference::lose_reply});
  CHECK(step("renew", "a", {"--request-timeout=3s"}) == "unknown 69");
  CHECK(lease()["spec"]["renewTime"] > before["spec"]["renewTime"]);
}

TEST_CASE_METHOD(script, "a dead holder is outlasted by a wait, or judged by the wall clock if a skew is stated") {
  REQUIRE(step("acquire", "dead", {"--lease-duration=1s"}) == "ok 0");
  const auto waited = support::run(line({"acquire", "job", "--holder=b", "--wait=80s", "--lease-duration=1h"}));
  CHECK(waited.code == 0);
  CHECK_THAT(waited.err, contains(R"(waiting: the lease is held by "dead")"));
  CHECK(step("renew", "dead") == "held_by_other 1");

  CHECK(step("acquire", "c", {"--wait=100ms", "--wall-clock-skew=1s"}) == "held_by_other 1");
  patch_lease({{"spec", {{"renewTime", "2001-01-01T00:00:00.000000Z"}}}});
  CHECK(step("acquire", "c", {"--wall-clock-skew=1s"}) == "ok 0");
}

TEST_CASE_METHOD(script, "a step that sees the Lease deleted reserves it") {
  REQUIRE(step("acquire", "a", {"--lease-duration=1h"}) == "ok 0");
  const process rival{line({"acquire", "job", "--holder=b", "--wait=1h"})};
  REQUIRE(rival.wait_for_text(stream::err, "waiting"));
  REQUIRE(server.request("DELETE", support::lease_path(space, "job")).ok());
  REQUIRE(rival.wait_for_text(stream::err, "reserved"));
  CHECK(ask({"status", "job"}).body.at("state") == "reserved");
  check_refused("b", "held_by_other 1");
  CHECK(rival.stop(SIGTERM) == 1);
}

TEST_CASE_METHOD(script, "steps and electors of one name exclude each other, and hand over on a release") {
  const words hour{"--lease-duration=1h"};
  REQUIRE(step("acquire", "a", hour) == "ok 0");
  const process elector{run(hour + words{"--identity=a"})};
  REQUIRE(elector.wait_for_text(stream::err, "same identity"));
  CHECK(step("renew", "a") == "ok 0");
  CHECK(elector.out().empty());
  CHECK(step("release", "a") == "ok 0");
  REQUIRE(elector.wait_for_text(stream::out, "up"));
  check_refused("a", "held_by_other 1");

  const process rival{line({"acquire", "job", "--holder=a", "--wait=1h"})};
  REQUIRE(rival.wait_for_text(stream::err, R"(held by the elector "a")"));
  CHECK(elector.stop(SIGTERM) == 128 + SIGTERM);
  CHECK(rival.wait() == 0);
}

TEST_CASE_METHOD(script, "status and watch tell who leads, and print a name as text") {
  const std::string name = "a\x1b[2J\x7f\xc2\x9b\n";
  const process for_people{line({"watch", "job"})};
  const process for_scripts{line({"watch", "job", "-o", "json"})};
  const auto both_say = [&](const std::string& text, const std::string& state) {
    REQUIRE(for_people.wait_for_text(stream::out, text));
    REQUIRE(for_scripts.wait_for_text(stream::out, R"("state":")" + state));
    const auto once = ask({"status", "job"});
    CHECK(once.code == 0);
    CHECK(once.body.at("state") == state);
    CHECK(once.body.at("holder") == (state == "held" ? name : ""));
  };
  both_say("does not exist", "absent");
  REQUIRE(step("acquire", name) == "ok 0");
  both_say(R"(held by "a\x1b[2J\x7f\xc2\x9b\x0a")", "held");
  std::string shown = support::run(line({"status", "job"})).out +
                      support::run(line({"renew", "job", "--holder=b"})).err + support::run(run({"--wait=0s"})).err;
  REQUIRE(step("renew", name) == "ok 0");
  REQUIRE(step("release", name) == "ok 0");
  both_say("nobody holds", "released");
  for (const process* watcher : {&for_people, &for_scripts}) {
    CHECK(watcher->stop(SIGINT) == 0);
    const auto lines = watcher->out();
    CHECK(std::count(lines.begin(), lines.end(), '\n') == 4);  // A new Lease is empty at first.
    shown += lines;
  }
  CHECK(std::all_of(shown.begin(), shown.end(), [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
}

TEST_CASE_METHOD(script, "run ends its command when the Lease is overwritten") {
  const process leader{run({"--lease-duration=1h", "--retry-period=50ms"}, "trap 'echo told; exit' TERM; " + idle)};
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  patch_lease({{"spec", {{"holderIdentity", "usurper"}}}});
  CHECK(leader.wait() == 75);
  CHECK_THAT(leader.out(), contains("told"));
  CHECK(lease()["spec"]["holderIdentity"] == "usurper");
}

TEST_CASE_METHOD(script, "with a long Lease, run rides out a restart of the API server") {
  const process leader{run({"--preset=single-node", "--retry-period=200ms"}, "trap 'exit 0' TERM; " + idle)};
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  server.stop_server();
  CHECK(leader.wait_for_text(stream::err, "cannot"));
  CHECK(step("renew", "a") == "unreadable 69");
  CHECK(support::run(run({"--wait=0s"})).code == 69);
  server.start_server();
  CHECK(eventually([&, before = lease()["spec"]] { return lease()["spec"] != before; }));
  CHECK(leader.stop(SIGTERM) == 0);
  CHECK(ask({"status", "job"}).body.at("state") == "released");
}
