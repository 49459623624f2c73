// The Lease lock, on a real API server.

#include <curl/curl.h>

#include <thread>

#include <tenure/election/detail/layout_tag.hpp>
#include <tenure/election/heartbeat.hpp>
#include <tenure/testing/lock_laws.hpp>

#include "common.hpp"
#include "support/fixture/proxy.hpp"

namespace kube_test {

using tenure::absent;
using tenure::conflict;
using tenure::errc;
using tenure::failure;
using tenure::snapshot;
using tenure::written;

TEST_CASE("the Lease lock keeps the lock laws, without the right to list") {
  const site here;
  const auto token = plane().service_account(here.space, "operator", {{.verbs = {"get", "create", "update", "watch"}}});
  const auto cluster = here.connect({.token = token});
  const auto violations = tenure::testing::check_lock_laws(
      [&] { return cluster.lease("laws"); },
      {.erase = [&] { here.erase("laws"); },
       .add_extra = [&] { here.edit("laws", R"({"metadata":{"labels":{"team":"a"}}})"); },
       .has_extra = [&] { return here.stored("laws")["metadata"]["labels"]["team"] == "a"; },
       .limit = patience});
  CAPTURE(violations);
  CHECK(violations.empty());
}

TEST_CASE("the stored Lease format is read and written as in the sample") {
  const site here;
  const auto text = support::read_file(TENURE_SOURCE_DIR "/tests/formats/lease-v1.json");
  REQUIRE(plane().request("POST", support::lease_path(here.space), text).ok());
  const tenure::wall_time day = std::chrono::sys_days{std::chrono::January / 2 / 2026};
  const tenure::record expected{
      "web-0_5f1c",         15s, day + 3h + 4min + 5s + 123456us,
      day + 3h + 4min + 7s, 3,   tenure::term_mark{tenure::mark_state::held, 81, 3, 15s, "web-0_5f1c"}};
  CHECK(as<snapshot>(fetch(here.cluster.lease("sample"))).value == expected);

  as<written>(create(here.cluster.lease("copy"), expected));
  const auto sample = json::parse(text);
  CHECK(here.stored("copy")["spec"] == sample["spec"]);
  CHECK(here.stored("copy")["metadata"]["annotations"] == sample["metadata"]["annotations"]);
}

TEST_CASE("a Lease's shards and deputy are read and written as in the sample") {
  const site here;
  const auto text = support::read_file(TENURE_SOURCE_DIR "/tests/formats/lease-v1-shards-heartbeat.json");
  REQUIRE(plane().request("POST", support::lease_path(here.space), text).ok());
  const auto seen = as<snapshot>(fetch(here.cluster.lease("sample"))).value;
  CHECK(tenure::deputy_of(seen) == "db-2");
  CHECK(tenure::detail::layout_tag_of(seen).value().layout == "orders:16,stock:4");
  as<written>(create(here.cluster.lease("copy"), seen));
  CHECK(here.stored("copy")["metadata"]["annotations"] == json::parse(text)["metadata"]["annotations"]);
}

TEST_CASE("a write keeps what others put on the Lease") {
  const site here;
  const auto lease = here.cluster.lease("shared");
  as<written>(create(lease, held_by("a")));
  const auto extras = json::parse(R"({"labels":{"app":"x"},"finalizers":["example.com/keep"],
      "annotations":{"note":"\"<é>\"\n","tenure/mark":"v2 from a later release"},
      "ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"owner","uid":"1234"}]})");
  here.edit("shared", json{{"metadata", extras}}.dump());
  here.erase("shared");  // The finalizer holds it back, for as long as writes keep that.

  auto version = as<snapshot>(fetch(lease)).version;
  version = as<written>(replace(lease, version, held_by("b"))).version;
  version = as<written>(replace(lease, version, held_by("c"))).version;
  version = as<written>(replace(here.cluster.lease("shared"), version, {})).version;
  CHECK(as<written>(replace(lease, version, {})).version == version);

  auto stored = here.stored("shared");
  for (const auto& extra : extras.items()) CHECK(stored["metadata"][extra.key()] == extra.value());
  CHECK(stored["spec"] == json{{"holderIdentity", ""}, {"leaseTransitions", 0}});
}

TEST_CASE("a renewal is one request, which needs only the right to update") {
  const site here;
  const auto token = plane().service_account(here.space, "writer", {{.verbs = {"create", "update"}}});
  const auto lease = here.connect({.token = token}).lease("blind");
  auto version = as<written>(create(lease, held_by("a"))).version;
  for (const auto* holder : {"b", "c", "d", "e"})
    version = as<written>(replace(lease, version, held_by(holder))).version;

  here.erase("blind");
  as<conflict>(replace(lease, version, held_by("f")));
  as<absent>(fetch(here.cluster.lease("blind")));
}

TEST_CASE("a write whose reply is lost may have committed, and its connections are given up") {
  const site here;
  support::proxy proxy{plane().port()};
  const auto cluster = here.connect({.port = proxy.port()});
  const auto lease = cluster.lease("lost");
  const auto version = as<written>(create(lease, held_by("a"))).version;
  const collected<tenure::read_result> burst;
  proxy.set(support::fault::stall);
  for (int i = 0; i < 4; ++i) lease.read(patience, tenure::read_reply{burst});
  REQUIRE(eventually([&] { return proxy.counts().open_connections == 4; }));
  proxy.set(support::fault::none);
  as<snapshot>(burst.at(3));
  REQUIRE(proxy.counts().open_connections == 4);

  proxy.drop_replies_on_open_connections();
  const collected<tenure::write_result> outcome;
  const auto committed = [&] { return here.stored("lost")["spec"]["holderIdentity"] == "b"; };
  SECTION("after silence") {
    lease.replace(version, held_by("b"), 1s, tenure::write_reply{outcome});
    CHECK(as<failure>(outcome.at(0)).code == errc::timed_out);
  }
  SECTION("also for a retry that comes just before the limit") {
    lease.replace(version, held_by("b"), 1s, tenure::write_reply{outcome});
    std::this_thread::sleep_for(960ms);
    as<snapshot>(fetch(lease));
  }
  SECTION("after a reset, on which libcurl sends it again and meets its own first copy") {
    lease.replace(version, held_by("b"), patience, tenure::write_reply{outcome});
    REQUIRE(eventually(committed));
    proxy.reset_open_connections();
  }
  CHECK(as<failure>(outcome.at(0)).may_have_committed);
  REQUIRE(eventually(committed));
  CHECK(as<snapshot>(fetch(lease)).value.holder == "b");
}

TEST_CASE("a write that was never sent has not committed, and its error names the server") {
  const site here;
  const support::reserved_port closed;
  const auto fault = as<failure>(create(here.connect({.port = closed.number()}).lease("x"), held_by("a")));
  CHECK(fault.code == errc::unavailable);
  CHECK_FALSE(fault.may_have_committed);
  CHECK_THAT(fault.message, contains("https://" + closed.address() + ": cannot connect: Connection refused"));

  CHECK_THAT(as<failure>(create(here.cluster.lease("nowhere", "x"), held_by("a"))).message,
             contains(R"(namespaces "nowhere" not found)"));
  CHECK(as<failure>(create(here.cluster.lease("x"), held_by("\xFF"))).code == errc::rejected);
}

TEST_CASE(
    "a watch goes on past the server's timeout, and one that goes silent fails and takes its connection with it") {
  const site here;
  support::proxy proxy{plane().port()};
  const auto version = as<written>(create(here.cluster.lease("watched"), held_by("a"))).version;
  static_cast<void>(plane().new_namespace());  // Now etcd is ahead of the server's cache of Leases.
  const collected<tenure::read_result> seen;
  const auto lease = here.connect({.port = proxy.port()}, {.watch_period = 1s}).lease("watched");
  const auto watch = lease.watch(tenure::watch_sink{seen});
  CHECK(as<snapshot>(seen.at(0)).version == version);
  CHECK(as<snapshot>(seen.at(1)).version == version);  // Each request starts with the present state.

  as<written>(replace(here.cluster.lease("watched"), version, held_by("b")));
  REQUIRE(eventually([&] { return as<snapshot>(seen.all().back()).value.holder == "b"; }));
  proxy.silence_open_connections();
  REQUIRE(eventually([&] { return std::holds_alternative<failure>(seen.all().back()); }));
  CHECK(as<failure>(seen.all().back()).code == errc::timed_out);

  const collected<tenure::read_result> seen_again;
  const auto again = lease.watch(tenure::watch_sink{seen_again});
  CHECK(as<snapshot>(seen_again.at(0)).value.holder == "b");
}

TEST_CASE("large events reach every watch on a shared connection") {
  constexpr std::size_t count = 8;
  const site here;
  const auto lease = here.cluster.lease("large");
  auto version = as<written>(create(lease, held_by("a"))).version;
  const collected<tenure::read_result> seen;
  std::vector<k8s::lease_lock::watch_handle> watches;
  while (watches.size() < count) watches.push_back(lease.watch(tenure::watch_sink{seen}));
  std::size_t reports = count;
  as<snapshot>(seen.at(reports - 1));
  for (const std::size_t size : {3'000U, 17'000U, 100'000U, 1U}) {
    version = as<written>(replace(lease, version, held_by(std::string(size, 'h')))).version;
    CHECK(as<snapshot>(seen.at((reports += count) - 1)).value.holder.size() == size);
  }
}

TEST_CASE("many Leases share a few connections, which close with the cluster") {
  constexpr std::size_t count = 250;
  const site here;
  const support::proxy proxy{plane().port()};
  {
    // On a starved machine the server is slow, and a larger pool would rightly grow.
    const auto cluster = here.connect({.port = proxy.port()}, {.max_connections = 16});
    // An older server may close a watch in such a burst. It is opened again, and then shows its Lease twice.
    const std::vector<collected<tenure::read_result>> seen(count);
    const collected<tenure::write_result> writes;
    std::vector<k8s::lease_lock::watch_handle> watches;
    for (std::size_t i = 0; i < count; ++i) {
      const auto lease = cluster.lease("lease-" + std::to_string(i));
      watches.push_back(lease.watch(tenure::watch_sink{seen[i]}));
      lease.create(held_by("a"), patience, tenure::write_reply{writes});
    }
    REQUIRE(eventually([&] { return writes.size() == count; }));
    for (const auto& each : seen) as<snapshot>(each.at(0));
    for (const auto& each : writes.all()) as<written>(each);
    const bool has_http2 = (curl_version_info(CURLVERSION_NOW)->features & CURL_VERSION_HTTP2) != 0;
    CHECK(proxy.counts().connections <= (has_http2 ? 20 : 16 + count));
  }
  CHECK(eventually([&] { return proxy.counts().open_connections == 0; }));
}

}  // namespace kube_test
