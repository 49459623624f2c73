// `tenure handover` and the leader's note, on a real API server, a real etcd and a lock file.

#include <csignal>

#include <chrono>
#include <string>

#include <tenure/detail/http/base64.hpp>
#include <tenure/election/detail/wish.hpp>
#include <tenure/elector.hpp>
#include <tenure/etcd.hpp>
#include <tenure/kubernetes.hpp>
#include <tenure/steps.hpp>

#include "rivals.hpp"
#include "support/fixture/proxy.hpp"

namespace handover_test {

using nlohmann::json;
using support::contains;

TEST_CASE("the command moves a leader to the standby that it names, and back") {
  const std::string store = GENERATE("a lock file", "a Lease");
  CAPTURE(store);
  rivals here{store};
  const std::string odd = "b \"2\" \x1b[31m";
  const auto& a = here.start("a", {"--note", "a's\nplace \xC3\xA9", "--drain=300ms", "--throw-on-stop"});
  here.start("c");
  const auto& b = here.start(odd, store == "a Lease" ? words{"--manager"} : words{});
  CHECK(here.status()["note"] == "a's\nplace \xC3\xA9");

  const auto moved = support::run(here.command("handover", {"--to", odd}));
  CHECK(moved.code == 0);
  CHECK_THAT(moved.out, contains(R"("b \"2\" \x1b[31m" has taken over from "a")"));
  support::expect_event(b, "started");
  CHECK(here.status()["note"] != "a's\nplace \xC3\xA9");

  const auto asked_at = support::monotonic_now();
  const auto back = json::parse(support::run(here.command("handover", {"--to=a", "-o", "json"})).out);
  CHECK(back["outcome"] == "ok");
  CHECK(back["previous_holder"] == odd);
  CHECK(back["holder"] == "a");
  support::expect_event(a, "started", {.after = asked_at});
  CHECK(here.status()["note"] == "a's\nplace \xC3\xA9");
  CHECK(b.running());
  here.check_terms(3);
}

TEST_CASE("a handover goes through when everybody is on a slow link") {
  support::proxy link{support::control_plane::shared().port()};
  link.set_latency(std::chrono::milliseconds{250});
  rivals here{"a Lease", link.port()};
  here.start("a");
  const auto& b = here.start("b");
  CHECK(support::run(here.command("handover")).code == 0);
  support::expect_event(b, "started");
  here.check_terms(2);
}

TEST_CASE("a command that finds no successor, or is interrupted, leaves the leader undisturbed") {
  rivals here{"a Lease"};
  const auto& cluster = support::control_plane::shared();
  const auto stored_wish = [&] {
    auto lease = cluster.request("GET", support::lease_path(here.namespace_name, "x")).json();
    return lease["metadata"]["annotations"].value("tenure/handover", "");
  };
  CHECK_THAT(support::run(here.command("handover")).err, contains("no_leader"));
  const auto& a = here.start("a");
  here.start("b");
  const auto refused = support::run(here.command("handover", {"--to=absent", "--wait=3s"}));
  CHECK(refused.code == 1);
  CHECK_THAT(refused.err, contains(R"("absent" did not come forward within 3s)"));
  CHECK(stored_wish().empty());

  const support::process waiting{here.command("handover", {"--to=absent"})};
  REQUIRE(support::eventually([&] { return !stored_wish().empty(); }));
  CHECK_THAT(support::run(here.command("handover", {"--to=b"})).err, contains("another handover is under way"));
  CHECK(waiting.stop(SIGINT) == 1);
  CHECK(stored_wish().empty());

  const auto reader = cluster.service_account(here.namespace_name, "reader", {{.verbs = {"get"}}});
  const auto forbidden = support::run({TENURE_BIN_DIR "/tenure", "handover", "x", "--kubeconfig",
                                       cluster.kubeconfig({.token = reader, .namespace_name = here.namespace_name})});
  CHECK(forbidden.code == 69);
  CHECK_THAT(forbidden.err, contains("update"));
  CHECK(support::run(here.command("handover", {"--wait=0s"})).code == 2);
  check_undisturbed(a);
}

TEST_CASE("a Lease's annotations are read as in the sample, and mean nothing once client-go has taken it") {
  const rivals here{"a Lease"};
  const auto& cluster = support::control_plane::shared();
  auto sample = json::parse(support::read_file(TENURE_SOURCE_DIR "/tests/formats/lease-v1-annotated.json"));
  sample["metadata"]["name"] = "x";
  REQUIRE(cluster.request("POST", support::lease_path(here.namespace_name), sample.dump()).ok());
  const auto lease = tenure::kubernetes::connect({.kubeconfig = cluster.kubeconfig()}).lease(here.namespace_name, "x");
  const auto seen = tenure::steps::status(lease).lease.value().value;
  CHECK(tenure::note_of(seen) == "http://10.0.0.7:8080 \"east\"\n\xC3\xA9");
  CHECK(tenure::detail::wish_of(seen) == tenure::detail::wish{tenure::detail::wish_state::offered, 81,
                                                              *seen.renew_time + std::chrono::seconds{15},
                                                              "web-1_77aa"});

  const auto path = support::lease_path(here.namespace_name, "x");
  const auto untouched = cluster.request("GET", path).json();
  const auto declined = support::run(here.command("handover"));  // The sample's nonce has no tag.
  CHECK(declined.code == 1);
  CHECK_THAT(declined.err, contains("it runs Tenure 0.1"));
  CHECK(cluster.request("GET", path).json() == untouched);

  const auto as_of_a_slow_leader = R"({"metadata":{"annotations":{"tenure/handover":"v1 slow nonce=81"}}})";
  REQUIRE(cluster.request("PATCH", path, as_of_a_slow_leader).ok());
  CHECK(tenure::detail::shows_slow_leader(tenure::steps::status(lease).lease.value().value));

  const auto taken = cluster.request("PATCH", path, R"({"spec":{"holderIdentity":"go","leaseTransitions":4}})").json();
  CHECK(tenure::note_of(tenure::steps::status(lease).lease.value().value).empty());
  const auto refused = support::run(here.command("handover"));
  CHECK(refused.code == 1);
  CHECK_THAT(refused.err, contains("no Tenure elector"));
  CHECK(cluster.request("GET", path).json() == taken);
}

TEST_CASE("on etcd, the sample is read, a note is followed, and the command moves the leader") {
  using namespace std::chrono_literals;
  const support::etcd_cluster servers;
  const auto store = tenure::etcd::connect({.endpoints = {servers.url()}});
  const auto sample = support::read_file(TENURE_SOURCE_DIR "/tests/formats/etcd-value-v1-annotated.txt");
  const json put{{"key", tenure::detail::to_base64("sample")}, {"value", tenure::detail::to_base64(sample)}};
  REQUIRE(servers.post("/v3/kv/put", put.dump()).ok());
  CHECK(tenure::note_of(tenure::steps::status(store.key("sample")).lease.value().value) ==
        "http://10.0.0.7:8080 \"east\"\n\xC3\xA9");

  const tenure::timings patient{1h, 1min, 1s};
  tenure::elector a{store.key("x"), {.identity = "a", .timings = patient, .on_event = {}, .note = "first"}};
  tenure::elector b{store.key("x"), {.identity = "b", .timings = patient, .on_event = {}, .note = "b's"}};
  a.start();
  REQUIRE(support::eventually([&] { return a.current_term().has_value(); }));
  b.start();
  REQUIRE(support::eventually([&] { return b.status().note == "first"; }));
  const std::string longest(tenure::max_note_bytes, '\x01');
  a.set_note(longest);
  REQUIRE(support::eventually([&] { return b.status().note == longest; }));

  CHECK(support::run({TENURE_BIN_DIR "/tenure", "handover", "x", "--etcd", servers.url()}).code == 0);
  CHECK(support::eventually([&] { return b.current_term() && a.status().note == "b's"; }));
}

}  // namespace handover_test
