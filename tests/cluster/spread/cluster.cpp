// Member Leases and the leader label, on a real API server and with only the documented rights.

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <tenure/detail/http/url.hpp>
#include <tenure/kubernetes/detail/members/member_document.hpp>
#include <tenure/kubernetes/leader_label.hpp>
#include <tenure/kubernetes/members.hpp>
#include <tenure/lock/memory_lock.hpp>
#include <tenure/spread.hpp>

#include "cluster/kubernetes/common.hpp"
#include "support/fixture/history.hpp"
#include "support/fixture/proxy.hpp"

namespace {

using namespace kube_test;
namespace core = tenure::detail;
namespace spreading = core::spreading;
using names = std::set<std::string>;

const support::rbac_rule member_rights{.verbs = {"list", "watch", "create", "patch", "delete"}};
const support::rbac_rule label_rights{"", {"pods"}, {"list", "watch", "patch"}};

json sample() { return json::parse(support::read_file(TENURE_SOURCE_DIR "/tests/formats/member-lease-v1.json")); }

/// Those of the objects at `path` that have a label.
names names_at(const std::string& path, const std::string& label) {
  names found;
  const auto list = plane().request("GET", path + "?labelSelector=" + core::http::percent_encoded(label)).json();
  for (const auto& item : list.at("items")) found.insert(item.at("metadata").at("name").get<std::string>());
  return found;
}

bool comes_to_say(const collected<tenure::event>& events, const std::string& part) {
  return eventually([&] {
    const auto all = events.all();
    return std::any_of(all.begin(), all.end(), [&](auto& e) { return e.message.find(part) != std::string::npos; });
  });
}

/// Electors for `count` Leases, in the spread group "shop".
struct replica {
  replica(const k8s::cluster& cluster, const std::string& identity, int count)
      : spread{k8s::members{cluster, "shop"}, {.identity = identity, .on_event = events}} {
    for (const auto& part : tenure::shards("part", static_cast<std::uint32_t>(count))) {
      auto& added = electors.emplace_back(cluster.lease(part.lease),
                                          tenure::elector_options{.identity = identity, .on_event = {}});
      tokens.push_back(spread.steer(added));
      added.start();
    }
  }

  [[nodiscard]] std::ptrdiff_t load() const {
    return std::count_if(electors.begin(), electors.end(), [](const auto& e) { return e.current_term().has_value(); });
  }

  collected<tenure::event> events;
  tenure::spread<k8s::members> spread;
  std::list<tenure::elector<k8s::lease_lock>> electors;
  std::vector<std::shared_ptr<void>> tokens;
};

/// A term, from a lock of its own: the label does not care which lock it is from.
struct leadership {
  leadership() {
    elector.start();
    REQUIRE(eventually([&] { return elector.current_term().has_value(); }));
  }
  [[nodiscard]] tenure::term term() const { return elector.current_term().value(); }

  tenure::elector<tenure::memory_lock> elector{tenure::memory_lock{}, {.on_event = {}}};
};

/// The Pods "a" and "b".
struct pod_site : site {
  explicit pod_site(const std::vector<support::rbac_rule>& rights = {label_rights})
      : token{plane().service_account(space, "app", rights)} {
    for (const char* pod : {"a", "b"}) {
      const json spec{{"serviceAccountName", "app"}, {"containers", {{{"name", "app"}, {"image", "app"}}}}};
      const json object{{"metadata", {{"name", pod}, {"labels", {{"app", "shop"}}}}}, {"spec", spec}};
      static_cast<void>(plane().request("POST", path, object.dump()).json());
    }
  }

  [[nodiscard]] k8s::leader_label label(const std::string& pod, std::uint16_t port = 0) const {
    return {connect({.token = token, .port = port}), {.key = "example.com/leader", .pod = pod, .on_event = events}};
  }

  /// As a replica of the last release does.
  void set(const std::string& pod, const json& value) const {
    const json patch{{"metadata", {{"labels", {{"example.com/leader", value}}}}}};
    REQUIRE(plane().request("PATCH", path + '/' + pod + "?fieldManager=tenure", patch.dump()).ok());
  }

  [[nodiscard]] names bearers() const { return names_at(path, "example.com/leader=true"); }
  [[nodiscard]] bool come_to_be(const names& wanted) const {
    return eventually([&] { return bearers() == wanted; });
  }

  std::string token;
  std::string path = "/api/v1/namespaces/" + space + "/pods";
  collected<tenure::event> events;
};

}  // namespace

TEST_CASE("the sample member Lease is read and written as documented") {
  const spreading::member expected{"shop-7d9c5-x2x4q-5f0e3a9c1b7d2468",
                                   "shop-7d9c5-x2x4q",
                                   15s,
                                   {"default/orders"},
                                   {"default/carts", "default/stock"},
                                   {"shop-7d9c5-m8k2p-00c4e1f2a3b49d57"}};
  const core::kube::member_format format{"shop"};
  CHECK(format.encode(expected, tenure::parse_timestamp("2030-01-02T03:04:05.678901Z").value()) == sample());

  auto stored = sample();
  stored["metadata"]["resourceVersion"] = "7";
  CHECK(format.decode(stored).value().value == expected);
  const auto reads_with = [&](const char* pointer, const json& value) {
    auto changed = stored;
    changed[json::json_pointer{pointer}] = value;
    return format.decode(changed).has_value();
  };
  const char* const offer = "/metadata/annotations/tenure~1member";
  CHECK(reads_with(offer, R"({"version":1,"leads":[],"standsBy":[],"shuns":[],"later":1})"));
  CHECK_FALSE(reads_with(offer, R"({"version":2,"leads":[],"standsBy":[],"shuns":[]})"));
  CHECK_FALSE(reads_with(offer, R"({"version":1,"leads":[1],"standsBy":[],"shuns":[]})"));
  CHECK_FALSE(reads_with(offer, "{"));
  CHECK_FALSE(reads_with("/metadata/name", "orders"));
  CHECK_FALSE(reads_with("/spec/leaseDurationSeconds", 0));
  CHECK_FALSE(reads_with("/spec", nullptr));
}

TEST_CASE("replicas of any identity share Leases, and take their member Leases with them") {
  const site here;
  const auto cluster = here.connect({.token = plane().service_account(here.space, "app", {{}, member_rights})});
  const auto records = [&] { return names_at(support::lease_path(here.space), "tenure/spread=shop"); };
  const replica a{cluster, "A/../\xC3\xA9 \"?", 4};
  CHECK(eventually([&] { return a.load() == 4; }));
  {
    const replica b{cluster, std::string(1024, '.'), 4};
    CHECK(eventually([&] { return a.load() == 2 && b.load() == 2; }));
    CHECK(records().size() == 2);
  }
  CHECK(eventually([&] { return a.load() == 4 && records().size() == 1; }));

  const auto own = records();
  here.erase(*own.begin());
  CHECK(eventually([&] { return records() == own; }));
}

TEST_CASE("managers in three processes share thirty Leases through a stop and a crash, and never overlap") {
  const site here;
  const auto token = plane().service_account(here.space, "app", {{}, member_rights});
  std::vector<std::string> command{std::string{TENURE_BIN_DIR} + "/contender",
                                   "--manager",
                                   "--spread=shop",
                                   "--drain=20ms",
                                   "--rejoin",
                                   "--lease-duration=10s",
                                   "--renew-deadline=8s",
                                   "--retry-period=2s",
                                   "--kubeconfig",
                                   plane().kubeconfig({.token = token, .namespace_name = here.space})};
  for (const auto& part : tenure::shards("part", 30)) command.push_back("--name=" + part.lease);
  std::vector<support::process> all;
  const auto terms = [&] {
    std::vector<std::string> outputs;
    outputs.reserve(all.size());
    for (const auto& one : all) outputs.push_back(one.out());
    return support::terms_in(outputs);
  };
  const auto come_to_lead = [&](const std::vector<int>& wanted) {
    std::vector<int> loads;
    const bool reached = eventually([&] {
      loads.assign(all.size(), 0);
      for (const auto& term : terms()) loads.at(term.output) += !term.stopped && all.at(term.output).running() ? 1 : 0;
      return loads == wanted;
    });
    if (!reached) {
      for (std::size_t i = 0; i < all.size(); ++i) UNSCOPED_INFO("leads " << loads[i] << ":\n" << all[i].err());
    }
    return reached;
  };

  all.emplace_back(command);
  REQUIRE(come_to_lead({30}));
  all.emplace_back(command);
  all.emplace_back(command);
  REQUIRE(come_to_lead({10, 10, 10}));
  CHECK(all[0].stop(SIGTERM) == 0);
  REQUIRE(come_to_lead({0, 15, 15}));
  all[1].stop(SIGKILL);
  REQUIRE(come_to_lead({0, 0, 30}));
  CHECK(eventually([&] { return names_at(support::lease_path(here.space), "tenure/spread=shop").size() == 1; }));
  for (const auto& violation : support::violations(terms())) FAIL_CHECK(violation);
}

TEST_CASE("a dead member's Lease is removed, and one that is no member's is reported and left alone") {
  const site here;
  auto dead = sample();
  dead["spec"]["leaseDurationSeconds"] = 1;
  dead["spec"]["renewTime"] = "2999-01-01T00:00:00.000000Z";
  auto foreign = dead;
  foreign["metadata"]["name"] = "shop-member-unknown";
  foreign["metadata"].erase("annotations");
  for (const auto& lease : {dead, foreign})
    REQUIRE(plane().request("POST", support::lease_path(here.space), lease.dump()).ok());

  const replica a{here.connect({.token = plane().service_account(here.space, "app", {{}, member_rights})}), "a", 1};
  CHECK(comes_to_say(a.events, "\"shop-member-unknown\" has the group's label"));
  const auto records = [&] { return names_at(support::lease_path(here.space), "tenure/spread=shop"); };
  CHECK(eventually([&] { return !records().contains(dead["metadata"]["name"]); }));
  CHECK(records().contains("shop-member-unknown"));
}

TEST_CASE("an eviction spares a member that has been heard from since") {
  const site here;
  const auto create = [&](const std::string& id) {
    auto lease = sample();
    lease["metadata"]["name"] = "shop-member-" + id;
    const auto made = plane().request("POST", support::lease_path(here.space), lease.dump()).json();
    return tenure::store_version::parse(made["metadata"]["resourceVersion"].get<std::string>()).value();
  };
  const auto revived = create("a");
  const auto dead = create("b");
  here.edit("shop-member-a", R"({"spec":{"renewTime":"2031-01-01T00:00:00.000000Z"}})");

  const auto link = k8s::members{here.cluster, "shop"}.join([](const spreading::member_report&) {});
  link->evict("a", revived);
  link->evict("b", dead);
  CHECK(
      eventually([&] { return names_at(support::lease_path(here.space), "tenure/spread") == names{"shop-member-a"}; }));
}

TEST_CASE("without the rights for a spread, Leases are still led and the error says what to grant") {
  const site here;
  const replica a{here.connect({.token = plane().service_account(here.space, "app")}), "a", 2};
  CHECK(comes_to_say(a.events, "grant \"patch\" on leases.coordination.k8s.io"));
  CHECK(eventually([&] { return a.load() == 2; }));
  plane().grant(here.space, "app", {member_rights});
  CHECK(eventually([&] { return names_at(support::lease_path(here.space), "tenure/spread=shop").size() == 1; }));
}

TEST_CASE("the label is removed at start-up, waits for the work, and is removed at finish") {
  const pod_site here;
  here.set("a", "true");
  here.set("b", "true");
  auto label = here.label("a");
  REQUIRE(label.wait(patience));
  CHECK(here.bearers() == names{"b"});

  leadership leading;
  const auto term = leading.term();
  const auto still_working = term.hold();
  label.clear(term);
  REQUIRE(label.wait(patience));
  CHECK(here.bearers().empty());
  label.show(term);
  REQUIRE(label.wait(patience));
  CHECK(here.bearers() == names{"a"});

  leading.elector.request_stop();
  CHECK(here.come_to_be({}));
  CHECK(term.valid());
  label.show(term);
  REQUIRE(label.wait(patience));
  CHECK(here.bearers().empty());
  CHECK(names_at(here.path, "app=shop") == names{"a", "b"});
}

TEST_CASE("a leader leaves the label on another application's Pod") {
  const pod_site here;
  auto others = here.label("b");
  REQUIRE(others.wait(patience));
  tenure::elector other_election{tenure::memory_lock{"another application"}, {.on_event = {}}};
  other_election.start();
  REQUIRE(eventually([&] { return other_election.current_term().has_value(); }));
  others.show(*other_election.current_term());
  REQUIRE(here.come_to_be({"b"}));
  const auto stored = json::parse(support::read_file(TENURE_SOURCE_DIR "/tests/formats/leader-pod-v1.json"));
  CHECK(plane().request("GET", here.path + "/b").json()["metadata"]["annotations"] ==
        stored["metadata"]["annotations"]);
  const json foreign{{"metadata", {{"name", "c"}, {"labels", {{"example.com/leader", "true"}}}}},
                     {"spec", json::parse(R"({"containers": [{"name": "c", "image": "none"}]})")}};
  REQUIRE(plane().request("POST", here.path + "?fieldManager=patroni", foreign.dump()).ok());

  auto label = here.label("a");
  const leadership leading;
  label.show(leading.term());
  REQUIRE(label.wait(patience));
  REQUIRE(others.wait(patience));
  CHECK(here.bearers() == names{"a", "b", "c"});
}

TEST_CASE("a new leader first takes the label from a predecessor that is cut off") {
  const pod_site here;
  support::proxy network{plane().port()};
  auto old_label = here.label("b", network.port());
  leadership before;
  old_label.show(before.term());
  REQUIRE(here.come_to_be({"b"}));
  network.set(support::fault::refuse);
  before.elector.request_stop();
  before.elector.join();
  CHECK_FALSE(old_label.wait(10ms));

  auto label = here.label("a");
  const leadership now;
  label.show(now.term());
  REQUIRE(here.come_to_be({"a"}));
  const auto version_of = [&](const std::string& pod) {
    return std::stoull(
        plane().request("GET", here.path + '/' + pod).json()["metadata"]["resourceVersion"].get<std::string>());
  };
  const auto labelled_at = version_of("a");
  CHECK(version_of("b") < labelled_at);

  network.set(support::fault::none);
  REQUIRE(old_label.wait(patience));
  CHECK(version_of("a") == labelled_at);
}

TEST_CASE("the label is set through a link whose round trip exceeds a request's usual limit") {
  const pod_site here;
  support::proxy network{plane().port()};
  auto label = here.label("a", network.port());
  REQUIRE(label.wait(patience));
  network.set_latency(1600ms);
  const leadership leading;
  label.show(leading.term());
  CHECK(here.come_to_be({"a"}));
  network.set_latency(0s);
}

TEST_CASE("the label is kept where it belongs, until its keeper is destroyed") {
  const pod_site here;
  const leadership leading;
  {
    auto label = here.label("a");
    REQUIRE(label.wait(patience));
    here.set("a", "true");
    CHECK(here.come_to_be({}));
    label.show(leading.term());
    REQUIRE(label.wait(patience));
    here.set("a", nullptr);
    CHECK(here.come_to_be({"a"}));
    here.set("b", "true");
    CHECK(here.come_to_be({"a"}));
  }
  CHECK(here.come_to_be({}));
}

TEST_CASE("a label that cannot be set is reported with the fix, and set once it can be") {
  const pod_site here{{{"", {"pods"}, {"list", "watch"}}}};
  const leadership leading;
  {
    auto label = here.label("a");
    label.show(leading.term());
    CHECK(comes_to_say(here.events, "grant \"patch\" on pods"));
    plane().grant(here.space, "app", {label_rights});
    CHECK(here.come_to_be({"a"}));
  }
  auto label = here.label("no-such-pod");
  label.show(leading.term());
  CHECK(comes_to_say(here.events, "$POD_NAME"));
}

TEST_CASE("bad groups and labels are refused by name") {
  const site here;
  for (const std::string& group : {std::string{}, std::string{"Shop"}, std::string{"a,b"}, std::string(64, 'a')}) {
    CHECK_THROWS_WITH(k8s::members(here.cluster, group), contains("the spread group"));
  }
  CHECK_THROWS_WITH(k8s::members(here.cluster, "shop", "a/b"), contains("the namespace"));

  const auto make = [&](const k8s::leader_label_options& options) { k8s::leader_label{here.cluster, options}; };
  for (const char* key : {"", "a,b", "a/b/c", "Example.com/a", "/a", "a/"}) {
    CHECK_THROWS_WITH(make({.key = key}), contains("the label key"));
  }
  CHECK_THROWS_WITH(make({.key = "a", .value = "x,y=z"}), contains("the label value"));
  CHECK_THROWS_WITH(make({.key = "a", .pod = "../b"}), contains("the Pod name \"../b\""));
  ::setenv("POD_NAME", "From_The_Environment", 1);
  CHECK_THROWS_WITH(make({.key = "a"}), contains("the Pod name \"From_The_Environment\""));
  ::unsetenv("POD_NAME");
  CHECK_THROWS_WITH(make({.key = "a", .pod = "b", .namespace_name = "A"}), contains("the namespace"));
}
