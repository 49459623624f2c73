// Watches with objects of real size, and on connections that die in silence. These run on each libcurl of the matrix.

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <filesystem>
#include <list>
#include <set>
#include <thread>

#include <tenure/detail/http/multi.hpp>
#include <tenure/etcd.hpp>
#include <tenure/etcd/detail/wire.hpp>
#include <tenure/kubernetes/cache.hpp>
#include <tenure/kubernetes/members.hpp>
#include <tenure/spread.hpp>

#include "cluster/watch_life.hpp"
#include "common.hpp"
#include "support/fixture/proxy.hpp"

namespace kube_test {
namespace {

using support::before_next_watch;

/// From 100 bytes to `largest`, and closely around the size of libcurl's buffer and of an HTTP/2 frame.
std::vector<std::size_t> sizes_up_to(std::size_t largest) {
  std::vector<std::size_t> sizes{largest};
  for (std::size_t size = 100; size < largest; size *= 3) sizes.push_back(size);
  for (std::size_t size = 14'500; size < std::min<std::size_t>(largest, 17'500); size += 500) sizes.push_back(size);
  return sizes;
}

/// A client's watch of ConfigMaps, on a thread of its own.
struct map_watch {
  map_watch(const k8s::client& api, const k8s::resource& maps, const k8s::list_options& which = {})
      : thread{[this, api, maps, which](const std::stop_token& stop) { api.watch(maps, which, stop, seen); }} {
    REQUIRE(eventually([&] { return count(k8s::change_kind::synced) > 0; }));
  }

  [[nodiscard]] std::size_t count(k8s::change_kind kind) const {
    const auto all = seen.all();
    return static_cast<std::size_t>(std::ranges::count(all, kind, &k8s::change::kind));
  }

  const collected<k8s::change> seen;
  std::jthread thread;
};

json map_of(const std::string& name, std::size_t size = 1) {
  return {{"metadata", {{"name", name}, {"labels", {{"name", name}}}}}, {"data", {{"text", std::string(size, 'x')}}}};
}

std::string annotation_of(std::size_t size) {
  return json{{"metadata", {{"annotations", {{"text", std::string(size, 'x')}}}}}}.dump();
}

/// An etcd that speaks TLS, and so HTTP/2, behind a proxy.
struct secure_etcd {
  void put(const std::string& key, std::size_t padding) const {
    using tenure::detail::etcd::bytes_text;
    const auto value = support::read_file(TENURE_SOURCE_DIR "/tests/formats/etcd-value-v1.txt") +
                       "padding: " + std::string(padding, 'x') + '\n';
    REQUIRE(server.post("/v3/kv/put", R"({"key":)" + bytes_text(key) + R"(,"value":)" + bytes_text(value) + '}').ok());
  }

  const support::authority ca;
  const support::key_pair client = ca.issue_client("");
  const support::etcd_cluster server{1, ca};
  support::proxy proxy{server.port()};
  const tenure::etcd::cluster cluster = tenure::etcd::connect(
      {{"https://127.0.0.1:" + std::to_string(proxy.port())}, ca.file(), client.certificate, client.key});
};

}  // namespace

TEST_CASE("a client's watches and a cache's report a change of any size, with silence after it") {
  const site here;
  const k8s::client api{here.cluster};
  const k8s::resource maps{"v1", "configmaps", here.space};
  const std::array<std::string, 3> names{"a", "b", "c"};
  const k8s::cache cache{here.cluster};
  std::list<map_watch> watches;
  for (const auto& name : names) {
    body_of(api.create(maps, map_of(name)));
    cache.watch({maps, "name=" + name});
    watches.emplace_back(api, maps, k8s::list_options{"name=" + name});
  }
  const collected<bool> ready;
  const std::jthread running{
      [&](const std::stop_token& stop) { cache.run_until(stop, tenure::ready_signal{[&] { ready(true); }}); }};
  REQUIRE(ready.at(0));

  for (const auto size : sizes_up_to(1'048'000)) {
    auto watch = watches.begin();
    for (const auto& name : names) {
      CAPTURE(size, name);
      const auto before = watch->seen.size();
      auto version = body_of(api.patch(maps, name, map_of(name, size)))["metadata"]["resourceVersion"];
      REQUIRE(eventually([&] { return watch->seen.size() > before; }, before_next_watch));
      CHECK(watch++->seen.at(before).object["data"]["text"].get<std::string>().size() == size);
      REQUIRE(eventually([&] { return cache.get(maps, name).value()["metadata"]["resourceVersion"] == version; },
                         before_next_watch));
    }
  }
}

TEST_CASE("watches of Leases with large annotations report each change, with silence after it") {
  const site here;
  const std::array<std::string, 4> names{"a", "b", "c", "d"};
  std::array<collected<tenure::read_result>, names.size()> seen;
  std::vector<k8s::lease_lock::watch_handle> watches;
  for (std::size_t i = 0; i < 2 * names.size(); ++i) {  // Two for each, so that their data is interleaved.
    const auto lease = here.cluster.lease(names.at(i / 2));
    if (i % 2 == 0) as<tenure::written>(create(lease, held_by("a")));
    watches.push_back(lease.watch(tenure::watch_sink{seen.at(i / 2)}));
  }
  for (const auto& each : seen) as<tenure::snapshot>(each.at(1));

  for (const auto size : sizes_up_to(260'000)) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      CAPTURE(size, i);
      const auto before = seen.at(i).size();
      here.edit(names.at(i), annotation_of(size));
      REQUIRE(eventually([&] { return seen.at(i).size() == before + 2; }, before_next_watch));
      as<tenure::snapshot>(seen.at(i).at(before + 1));
    }
  }
}

TEST_CASE("a large Lease's watch that is closed in the middle of a change holds up no other") {
  const site here;
  for (const auto* name : {"large", "small"}) as<tenure::written>(create(here.cluster.lease(name), held_by("a")));
  here.edit("large", annotation_of(250'000));
  const collected<tenure::read_result> small;
  const auto kept = here.cluster.lease("small").watch(tenure::watch_sink{small});
  as<tenure::snapshot>(small.at(0));
  for (std::size_t round = 1; round <= 40; ++round) {
    {
      const auto closed = here.cluster.lease("large").watch(tenure::watch_sink{[](const auto&) {}});
      std::this_thread::sleep_for(round * 250us);
    }
    here.edit("small", annotation_of(round));
    REQUIRE(eventually([&] { return small.size() > round; }, before_next_watch));
  }
}

TEST_CASE("watches of large member Leases report each change, with silence after it") {
  namespace spreading = tenure::detail::spreading;
  const site here;
  const k8s::client api{here.cluster};
  const collected<bool> news;
  const auto sink = [&](const spreading::member_report& heard) {
    if (std::holds_alternative<spreading::member_seen>(heard)) news(true);
  };
  const k8s::members group{here.cluster, "group"};
  const std::array links{group.join(sink), group.join(sink), group.join(sink)};
  links[0]->announce({.id = "a", .lease_duration = 600s});
  REQUIRE(news.at(links.size() - 1));
  const std::string name =
      body_of(api.list({"coordination.k8s.io/v1", "leases", here.space}))["items"][0]["metadata"]["name"];
  for (const auto size : sizes_up_to(260'000)) {
    CAPTURE(size);
    const auto before = news.size();
    here.edit(name, annotation_of(size));
    REQUIRE(eventually([&] { return news.size() == before + links.size(); }, before_next_watch));
  }
}

TEST_CASE_METHOD(secure_etcd, "watches of large etcd keys report each change, with silence after it") {
  const std::array<std::string, 3> keys{"a", "b", "c"};
  std::array<collected<tenure::read_result>, keys.size()> seen;
  const std::array watches{cluster.key("a").watch(tenure::watch_sink{seen[0]}),
                           cluster.key("b").watch(tenure::watch_sink{seen[1]}),
                           cluster.key("c").watch(tenure::watch_sink{seen[2]})};
  for (const auto& each : seen) as<tenure::absent>(each.at(0));
  for (const auto size : sizes_up_to(1'048'000)) {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      CAPTURE(size, i);
      const auto before = seen.at(i).size();
      put(keys.at(i), size);
      REQUIRE(eventually([&] { return seen.at(i).size() > before; }, before_next_watch));
      as<tenure::snapshot>(seen.at(i).at(before));
    }
  }
}

TEST_CASE_METHOD(secure_etcd, "a watch whose connection has died in silence is replaced, and nothing is listed again") {
  const site here;
  const k8s::client admin{here.cluster};
  const k8s::resource maps{"v1", "configmaps", here.space};
  // Each has connections of its own, so that none is warned by another.
  support::proxy network{plane().port()};
  const k8s::client api{here.connect({.port = network.port()})};
  const map_watch watch{api, maps};
  const collected<tenure::read_result> leases;
  const collected<tenure::read_result> keys;
  const auto lease_watch = here.connect({.port = network.port()}).lease("x").watch(tenure::watch_sink{leases});
  const auto key_watch = cluster.key("x").watch(tenure::watch_sink{keys});
  const auto change_all = [&](std::size_t size) {
    body_of(admin.create(maps, map_of(std::to_string(size))));
    here.edit("x", annotation_of(size));
    put("x", size);
  };
  as<tenure::written>(create(here.cluster.lease("x"), held_by("a")));
  as<tenure::snapshot>(leases.at(0));
  as<tenure::absent>(keys.at(0));
  change_all(1);
  REQUIRE(eventually([&] { return watch.seen.size() == 2 && leases.size() == 2 && keys.size() == 2; }));

  network.silence_open_connections();
  proxy.silence_open_connections();
  change_all(2);
  REQUIRE(eventually([&] { return watch.count(k8s::change_kind::added) == 2; }));
  CHECK(watch.count(k8s::change_kind::synced) == 1);
  CHECK(as<tenure::snapshot>(leases.at(2)).version > as<tenure::snapshot>(leases.at(1)).version);
  CHECK(as<tenure::snapshot>(keys.at(2)).version > as<tenure::snapshot>(keys.at(1)).version);
  CHECK(keys.size() == 3);
  INFO("the idle connection that the list had used is dead too, and nothing was sent on it");
  CHECK(watch.count(k8s::change_kind::error) == 1);
}

TEST_CASE("a request that is lost has the watches replaced, before they could find out for themselves") {
  const site here;
  const k8s::resource maps{"v1", "configmaps", here.space};
  support::proxy network{plane().port()};
  const auto cluster = here.connect({.port = network.port()});
  const map_watch watch{k8s::client{cluster}, maps};
  body_of(k8s::client{here.cluster}.create(maps, map_of("a")));
  REQUIRE(eventually([&] { return watch.count(k8s::change_kind::added) == 1; }));
  as<tenure::absent>(fetch(cluster.lease("x")));

  network.silence_open_connections();
  body_of(k8s::client{here.cluster}.create(maps, map_of("b")));
  CHECK(as<tenure::failure>(fetch(cluster.lease("x"), 2s)).code == tenure::errc::timed_out);
  REQUIRE(eventually([&] { return watch.count(k8s::change_kind::added) == 2; }));
  CHECK(watch.count(k8s::change_kind::error) == 0);
}

TEST_CASE("a client's lost request takes no working connection from a Lease, for which a new one might hang") {
  const site here;
  const k8s::resource maps{"v1", "configmaps", here.space};
  support::proxy proxy{plane().port(), plane().server_ca()};
  support::proxy network{proxy.port()};
  const auto cluster = here.connect({.port = network.port()});
  as<tenure::absent>(fetch(cluster.lease("x")));

  proxy.intercept({.target_part = "configmaps", .action = support::interference::stall});
  CHECK(error_of(k8s::client{cluster}.get(maps, "a", {.limit = 1s})).code == tenure::errc::timed_out);
  const auto connections = network.counts().connections;
  for (int i = 0; i < 20; ++i) as<tenure::absent>(fetch(cluster.lease("x")));
  CHECK(network.counts().connections == connections);
}

TEST_CASE("a program inherits none of libcurl's descriptors, and no other descriptor is changed") {
  const auto inheritable = [] {
    std::set<int> numbers;
    for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd"}) {
      if (const int number = std::stoi(entry.path().filename()); ::fcntl(number, F_GETFD) == 0) numbers.insert(number);
    }
    return numbers;
  };
  const site here;
  const auto before = inheritable();
  as<tenure::absent>(fetch(here.cluster.lease("x")));
  CHECK(inheritable() == before);

  std::array<int, 2> theirs{};
  std::array<int, 2> channel{};
  REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM, 0, theirs.data()) == 0);
  REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM, 0, channel.data()) == 0);
  int wakes = 0;
  tenure::detail::http::hide_wakeup_channel([&] {
    CHECK(::write(channel[1], "x", 1) == 1);
    if (++wakes < 4) CHECK(::write(theirs[1], "x", 1) == 1);  // Another thread's traffic.
  });
  for (const int end : channel) CHECK(::fcntl(end, F_GETFD) == FD_CLOEXEC);
  for (const int end : theirs) CHECK(::fcntl(end, F_GETFD) == 0);
  for (const int end : {channel[0], channel[1], theirs[0], theirs[1]}) ::close(end);
}

}  // namespace kube_test
