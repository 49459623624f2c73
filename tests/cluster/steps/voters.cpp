// The voter gate: `tenure voters` and the role controller on real Nodes, and the pure function on what no server gives.

#include <tenure/kubernetes/voters.hpp>

#include <chrono>
#include <filesystem>
#include <string>

#include <tenure/election/timestamp.hpp>

#include "cluster/steps/cluster.hpp"
#include "support/scratch.hpp"

namespace {

using namespace command;
using namespace std::chrono_literals;
namespace k8s = tenure::kubernetes;
using support::contains;
using support::process;
using support::stream;

const std::string controller_path = TENURE_BIN_DIR "/role-controller";
const std::string nodes_path = "/api/v1/nodes";
const json etcd_label{{"node-role.kubernetes.io/etcd", "true"}};

/// An empty status leaves its condition out.
json conditions(const std::string& voting, const std::string& ready, const std::string& type = "EtcdIsVoter") {
  auto list = json::array();
  if (!voting.empty()) list.push_back({{"type", type}, {"status", voting}});
  if (!ready.empty()) list.push_back({{"type", "Ready"}, {"status", ready}});
  return {{"conditions", list}};
}

/// A Ready node whose vote has these members, over those that k3s gives a healthy voter.
json with_vote(const json& changes) {
  json status = conditions("True", "True");
  status["conditions"][0]["reason"] = "MemberNotLearner";
  status["conditions"][0].update(changes);
  return status;
}

json confirmed_ago(std::chrono::minutes age) {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  return with_vote({{"lastHeartbeatTime", tenure::format_timestamp(now - age)}});
}

json node(const std::string& name, const json& status = conditions("True", "True"), const json& labels = etcd_label) {
  return {{"metadata", {{"name", name}, {"labels", labels}}}, {"status", status}};
}

/// Three healthy voters.
struct control_nodes : command_site {
  support::scratch folder;

  control_nodes() {
    REQUIRE(server.request("DELETE", nodes_path).ok());
    for (const char* name : {"cp-3", "cp-1", "cp-2"}) add(node(name));
  }

  void add(const json& object) const { REQUIRE(server.request("POST", nodes_path, object.dump()).ok()); }
  void remove(const std::string& name) const { REQUIRE(server.request("DELETE", nodes_path + '/' + name).ok()); }
  void set(const std::string& name, const json& status) const {
    REQUIRE(server.request("PATCH", nodes_path + '/' + name + "/status", json{{"status", status}}.dump()).ok());
  }

  /// The exit code and each block, as in "1 not_ready:cp-2".
  [[nodiscard]] std::string verdict(const words& flags = {}) const {
    const auto got = ask(words{"voters", "--target", "3"} + flags);
    std::string text = std::to_string(got.code);
    for (const json& block : got.body.at("blocks")) {
      CHECK_FALSE(block.at("message").get<std::string>().empty());
      text += ' ' + block.at("reason").get<std::string>();
      if (block.contains("node")) text += ':' + block["node"].get<std::string>();
      if (block.contains("detail")) text += '/' + block["detail"].get<std::string>();
    }
    CHECK(got.body.at("clear") == (got.code == 0));
    return text;
  }

  [[nodiscard]] std::string for_people(const words& flags = {}) const {
    return support::run(line(words{"voters", "--target=3"} + flags)).out;
  }
};

const json three_voters{{"items", {node("cp-1"), node("cp-2"), node("cp-3")}}};
const tenure::wall_time sample_time = *tenure::parse_timestamp("2030-01-02T03:04:05Z");

std::string reasons(const k8s::voter_judgement& judged) {
  std::string text;
  for (const auto& block : judged.blocks) text += to_string(block.reason);
  CHECK(judged.is_clear() == text.empty());
  return text;
}

}  // namespace

TEST_CASE_METHOD(control_nodes, "a voter has both the label and the condition") {
  add(node("unlabelled", conditions("True", "True"), json::object()));
  add(node("label-false", conditions("True", "True"), {{"node-role.kubernetes.io/etcd", "false"}}));
  const auto got = ask({"voters", "--target=3"});
  CHECK(got.code == 0);
  CHECK(got.body.at("voters") == json{"cp-1", "cp-2", "cp-3"});
  CHECK(got.body.at("expected_voters") == 3);
  CHECK(got.body.at("blocks") == json::array());
  CHECK(got.body.at("cooldown") == "unchecked");
  CHECK_THAT(for_people(), contains("cooldown is unchecked") && contains("\nclear\n"));

  add(node("learner"));
  for (const char* status : {"False", "Unknown", ""}) {
    set("learner", conditions(status, "True"));
    CHECK(verdict() == "1 not_a_voter:learner");
  }
  CHECK_THAT(for_people(), contains("member but not a voter") && !contains("clear"));
}

TEST_CASE_METHOD(control_nodes, "a promotion starts the cooldown, also without state and on the first pass") {
  const auto promote_ago = [&](std::chrono::minutes age) {
    const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
    set("cp-2", with_vote({{"lastTransitionTime", tenure::format_timestamp(now - age)}}));
  };
  const words state = GENERATE(false, true) ? words{"--state", folder / "state"} : words{};
  promote_ago(std::chrono::minutes{1});
  CHECK(verdict(state) == "1 cooldown");
  CHECK(verdict(state + words{"--cooldown=0s"}) == "0");
  promote_ago(std::chrono::minutes{11});
  CHECK(verdict(state) == "0");
}

TEST_CASE_METHOD(control_nodes, "a stale vote blocks, and starts no cooldown") {
  const words state{"--state", folder / "state"};
  set("cp-1", confirmed_ago(6min));
  CHECK(verdict(state) == "0");
  CHECK(verdict({"--stale-after=5m"}) == "1 not_a_voter:cp-1/stale");
  set("cp-1", confirmed_ago(30 * 24h));
  CHECK(verdict(state) == "1 not_a_voter:cp-1/stale");
  CHECK_THAT(for_people(), contains("cp-1 has a stale vote") && contains("more than 15m0s ago"));
  CHECK(verdict({"--stale-after=none"}) == "0");
  set("cp-1", confirmed_ago(0min));
  CHECK(verdict(state) == "0");
}

TEST_CASE_METHOD(control_nodes, "a voter that is leaving blocks") {
  const auto change = [&](const json& metadata) {
    REQUIRE(server.request("PATCH", nodes_path + "/cp-2", json{{"metadata", metadata}}.dump()).ok());
  };
  for (const std::string prefix : {"etcd.k3s.cattle.io/", "etcd.rke2.cattle.io/"}) {
    change({{"annotations", {{prefix + "remove", "True"}}}});
    CHECK(verdict() == "1 not_a_voter:cp-2/removal_requested");
    change({{"annotations", {{prefix + "remove", "false"}, {prefix + "removed-node-name", "cp-2-5f3a"}}}});
    CHECK(verdict() == "1 not_a_voter:cp-2/removed");
    CHECK_THAT(for_people(), contains(prefix + "removed-node-name"));
    change({{"annotations", {{prefix + "removed-node-name", nullptr}}}});
    CHECK(verdict() == "0");
  }
  change({{"finalizers", {"wrangler.cattle.io/managed-etcd-controller"}}});
  remove("cp-2");
  CHECK(verdict() == "1 not_a_voter:cp-2/deleting");
  change({{"finalizers", nullptr}});
}

TEST_CASE_METHOD(control_nodes, "a block carries the reason that k3s gave") {
  add(node("cp-4"));
  const auto because = [&](const std::string& reason) {
    set("cp-4", with_vote({{"status", "False"}, {"reason", reason}, {"message", "one\ntwo"}}));
    const auto block = ask({"voters", "--target=3"}).body.at("blocks").at(0);
    CHECK(block.at("reason") == "not_a_voter");
    CHECK(block.at("condition_reason") == reason);
    CHECK(block.at("condition_message") == "one\ntwo");
    CHECK_THAT(block.at("message"), contains("EtcdIsVoter is False (" + reason + ": one\\x0atwo)"));
    return block.value("detail", "none") + ' ' + block.at("message").get<std::string>();
  };
  CHECK_THAT(because("MemberIsLearner"), contains("learner cp-4 is a member but not a voter"));
  CHECK_THAT(because("Unhealthy"), contains("unhealthy cp-4 is unhealthy, and may still vote"));
  CHECK_THAT(because("NotAMember"), contains("not_a_member cp-4 has the label but is not in etcd"));
  CHECK_THAT(because("SomethingNew"), contains("none cp-4"));
}

TEST_CASE_METHOD(control_nodes, "the label and the condition are settings") {
  add(node("other", conditions("True", "True", "Votes"), {{"example.com/store", "raft"}}));
  const auto got = ask({"voters", "--target=1", "--label=example.com/store=raft", "--condition=Votes"});
  CHECK(got.code == 0);
  CHECK(got.body.at("voters") == json{"other"});
  for (const words& bad : {words{"--target=0"},
                           {"--target=-1"},
                           {"--target=3", "--stale-after=0s"},
                           {"--target=3", "--label=a,b"},
                           {"--target=3", "--state=f", "--state-lease=job"},
                           {"--target=3", "--state-lease=Job"}}) {
    CHECK(support::run(line(words{"voters"} + bad)).code == 2);
  }
}

TEST_CASE_METHOD(control_nodes, "any count but the expected one blocks, as does a voter that is not Ready") {
  CHECK(verdict({"--swap"}) == "1 voter_count");
  add(node("cp-4"));
  CHECK(verdict() == "1 voter_count");
  CHECK(verdict({"--swap"}) == "0");
  CHECK(ask({"voters", "--target=3", "--swap"}).body.at("expected_voters") == 4);
  remove("cp-4");
  for (const char* status : {"False", "Unknown", ""}) {
    set("cp-2", conditions("True", status));
    CHECK(verdict() == "1 not_ready:cp-2");
  }
  remove("cp-2");
  CHECK(verdict() == "1 voter_count");
}

TEST_CASE_METHOD(control_nodes, "a change of voters starts a cooldown, and the first pass is settled") {
  const bool in_lease = GENERATE(false, true);
  const words state = in_lease ? words{"--state-lease", "job"} : words{"--state", folder / "state"};
  CHECK(verdict(state) == "0");
  CHECK(verdict(state) == "0");
  add(node("cp-4", conditions("False", "True")));
  CHECK(verdict(state) == "1 not_a_voter:cp-4");
  SECTION("a promotion") {
    set("cp-4", conditions("True", "True"));
    CHECK(verdict(state + words{"--swap"}) == "1 cooldown");
    remove("cp-4");
  }
  SECTION("a replacement, which keeps the count") {
    set("cp-4", conditions("True", "True"));
    remove("cp-1");
  }
  CHECK(verdict(state) == "1 cooldown");
  CHECK_THAT(for_people(state), contains("cooldown of 10m0s") && !contains("unchecked"));
  CHECK(verdict(state + words{"--cooldown=1us"}) == "0");
}

TEST_CASE_METHOD(control_nodes, "state in a Lease leaves its holder alone, and survives a change of holder") {
  const words state{"--state-lease=job"};
  REQUIRE(ask({"acquire", "job", "--holder=a"}).code == 0);
  const auto spec = lease()["spec"];
  CHECK(verdict(state) == "0");
  add(node("cp-4"));
  remove("cp-1");
  auto proxy = go_through_proxy();
  proxy.intercept({.method = "PUT", .status = 409, .body = "{}"});
  CHECK(verdict(state) == "1 cooldown");
  CHECK(lease()["spec"] == spec);
  REQUIRE(ask({"release", "job", "--holder=a"}).code == 0);
  REQUIRE(support::run(line({"run", "job"}) + words{"--", "true"}).code == 0);
  CHECK(verdict(state) == "1 cooldown");
}

TEST_CASE_METHOD(control_nodes, "corrupt state blocks, and is left for a person to look at") {
  const std::string corrupt = GENERATE("", "{\"version\":1,\"vot");
  const auto file = folder.write("state", corrupt);
  CHECK(verdict({"--state", file}) == "1 corrupt_state");
  CHECK(support::read_file(file) == corrupt);
  REQUIRE(verdict({"--state-lease=job"}) == "0");
  patch_lease({{"metadata", {{"annotations", {{"tenure/voters", corrupt}}}}}});
  const auto before = lease();
  CHECK(verdict({"--state-lease=job"}) == "1 corrupt_state");
  CHECK(lease() == before);
}

TEST_CASE_METHOD(control_nodes, "every page is read, and what cannot be read or saved is never clear") {
  add(node("z-learner", conditions("False", "True")));
  auto proxy = go_through_proxy();
  CHECK(verdict({"--page-size=1"}) == "1 not_a_voter:z-learner");
  CHECK(proxy.requests("GET").size() >= 4);
  // The first page alone would be clear.
  proxy.intercept({.target_part = "continue=", .status = 500});
  CHECK(verdict({"--page-size=3", "--state", folder / "state"}) == "69 unreadable");
  CHECK_FALSE(std::filesystem::exists(folder / "state"));

  remove("z-learner");
  proxy.intercept({.status = 200, .body = "<html>"});
  CHECK(verdict() == "69 unreadable");
  CHECK(verdict({"--state", folder / "missing/state"}) == "69 unreadable");
  CHECK(verdict({"--state", folder.path()}) == "69 unreadable");
  for (const char* method : {"GET", "POST"}) {
    proxy.intercept({.method = method, .target_part = "leases", .status = 500});
    CHECK(verdict({"--state-lease=job"}) == "69 unreadable");
  }
  kubeconfig = server.kubeconfig({.token = server.service_account(space, "no-nodes")});
  CHECK(verdict() == "69 unreadable");
}

TEST_CASE_METHOD(control_nodes, "the role controller holds its Lease through a long step, and acts only when clear") {
  add(node("worker", conditions("", "True"), json::object()));
  const auto worker = [&] { return server.request("GET", nodes_path + "/worker").json(); };
  const auto renews = [&] {
    return support::eventually([&, before = lease()["spec"]] { return lease()["spec"] != before; });
  };
  set("cp-1", conditions("True", "False"));
  const words program{controller_path, "--lease=job",    "--identity=controller",
                      "--node=worker", "--role=ingress", "--target=3"};
  const process controller{program + connection() + words{"--settle=5s", "--lease-duration=4s"}};
  REQUIRE(controller.wait_for_text(stream::out, "blocked: cp-1"));
  const process rival{line({"acquire", "job", "--holder=rival", "--wait=1h"})};
  CHECK(renews());
  CHECK_FALSE(worker()["spec"].contains("unschedulable"));
  CHECK(lease()["spec"]["holderIdentity"] == "controller");

  set("cp-1", conditions("True", "True"));
  REQUIRE(controller.wait_for_text(stream::out, "cordoned"));
  CHECK(worker()["spec"]["unschedulable"] == true);
  CHECK(rival.wait() == 0);
  CHECK(worker()["metadata"]["labels"]["node-role.kubernetes.io/ingress"] == "true");
  CHECK_FALSE(worker()["spec"].contains("unschedulable"));
  CHECK(controller.wait() == 0);
  CHECK(lease()["metadata"]["annotations"].contains("tenure/voters"));

  REQUIRE(ask({"release", "job", "--holder=rival"}).code == 0);
  CHECK(support::run(program + connection() + words{"--settle=0s", "--retry-period=10ms"}).code == 0);
  CHECK(ask({"status", "job"}).body.at("state") == "released");
}

TEST_CASE("the sample state is read and written back, and its cooldown lasts ten minutes") {
  const auto sample = support::read_file(TENURE_SOURCE_DIR "/tests/formats/voter-state-v1.json");
  const auto at = [&](tenure::wall_time now) { return k8s::judge_voters(three_voters, {}, {true, sample}, now); };
  CHECK(reasons(at(sample_time - 1h)) == "cooldown");
  CHECK(reasons(at(sample_time + 10min - 1us)) == "cooldown");
  CHECK(reasons(at(sample_time + 10min)).empty());
  CHECK(at(sample_time + 1h).state.value() + '\n' == sample);
}

TEST_CASE("a heartbeat is fresh for fifteen minutes either way, and one that cannot be read is not") {
  const auto at = [](const json& heartbeat, tenure::wall_time now) {
    const json list{{"items", {node("cp-1", with_vote({{"lastHeartbeatTime", heartbeat}}))}}};
    return reasons(k8s::judge_voters(list, {.target = 1}, {}, now));
  };
  const json beat = "2030-01-02T04:04:05+01:00";
  CHECK(at(beat, sample_time + 15min).empty());
  CHECK(at(beat, sample_time + 15min + 1us) == "not_a_voter");
  CHECK(at(beat, sample_time - 15min).empty());
  CHECK(at(beat, sample_time - 15min - 1us) == "not_a_voter");
  CHECK(at(nullptr, sample_time).empty());
  for (const json& bad : {json("yesterday"), json(""), json(7), json("0001-01-01T00:00:00Z")}) {
    CHECK(at(bad, sample_time) == "not_a_voter");
  }
}

TEST_CASE("a state with any part missing or wrong is corrupt") {
  const auto judged = k8s::judge_voters(
      three_voters, {},
      {true, GENERATE("null", "[]", "{}", R"({"version":2,"voters":[],"changed_at":null})",
                      R"({"version":1,"voters":["cp-1","cp-2","cp-3"]})", R"({"version":1,"changed_at":null})",
                      R"({"version":1,"voters":[1],"changed_at":null})",
                      R"({"version":1,"voters":["cp-1","cp-2","cp-3"],"changed_at":"yesterday"})")},
      sample_time);
  CHECK(reasons(judged) == "corrupt_state");
  CHECK_FALSE(judged.state);
}

TEST_CASE("the pure function takes nothing but a whole list of Nodes") {
  const auto with = [](const json& extra) {
    json list = three_voters;
    list["items"].push_back(extra);
    return list;
  };
  json first_page = three_voters;
  first_page["metadata"]["continue"] = "more";
  for (const json& list : {json(), json::object(), first_page, with(7), with(node("cp-1")), with(node("")),
                           with(node("x", {{"conditions", "none"}})), with(node("x", {}, "etcd")),
                           with(node("x", {}, {{"node-role.kubernetes.io/etcd", true}}))}) {
    const auto judged = k8s::judge_voters(list, {}, {.kept = true}, sample_time);
    CHECK(reasons(judged) == "unreadable");
    CHECK_FALSE(judged.state);
  }
  const json unlabelled = node("x", conditions("True", "True"), {{"node-role.kubernetes.io/etcd", "false"}});
  CHECK(reasons(k8s::judge_voters(with(unlabelled), {}, {}, sample_time)).empty());
  const json unsorted{{"items", {node("b"), node("c"), node("a")}}};
  CHECK(k8s::judge_voters(unsorted, {}, {}, sample_time).voters == words{"a", "b", "c"});
  CHECK_FALSE(k8s::voter_judgement{}.is_clear());
}
