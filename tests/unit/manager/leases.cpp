// An election for each controller.

#include <memory>
#include <optional>

#include "unit/manager/bench.hpp"

namespace bench {

TEST_CASE("controllers that name one Lease share one election, once the namespace is defaulted") {
  pod a{{.namespace_name = GENERATE(as<std::string>{}, "", "default")}};
  const auto managers = a.add("plain");
  CHECK(a.add("by name", own("main")) == managers);
  CHECK(a.add("in full", {.lease = {"main", "default", tenure::timings{}}}) == managers);
  CHECK(a.add("elsewhere", {.lease = {"main", "shop", tenure::presets::tolerant}}) != managers);
  a.start();
  for (const std::string name : {"plain", "by name", "in full", "elsewhere"}) a.await(name + " started");
  CHECK(a.manager.health().leases.size() == 2);
  CHECK(a.locks.lease("main").count(rig::requests::writes) == 1);
  CHECK(a.locks.lease("shop", "main").peek()->value.lease_duration == 137s);
}

TEST_CASE("elections are independent, and the manager's Lease is taken only if something uses it") {
  pod a{{.namespace_name = "shop"}};
  a.add("one", own("one"));
  a.start();
  pod b{{.namespace_name = "shop", .identity = "b"}, a.locks.peer(), a.clock};
  b.add("one", own("one"));
  b.add("two", own("two"));
  b.start();
  b.await("two started");
  CHECK(b.diary.all() == lines{"two started"});
  CHECK(a.locks.lease("shop", "one").holder() == "a");
  CHECK(a.locks.lease("shop", "two").holder() == "b");
  CHECK_FALSE(a.locks.lease("shop", "main").peek());
}

TEST_CASE("a loss stops one group under rejoin, and otherwise drains and releases the rest") {
  const bool rejoin = GENERATE(true, false);
  pod a{{.rejoin = rejoin}};
  a.add("steady");
  a.add("unlucky", own("other"));
  a.manager.add("brief", [&](const term&) { a.diary.add("brief ran"); }, own("other"));
  a.manager.add("noisy", throwing_at_finish("lost it"), own("other"));
  a.start();
  for (const auto* line : {"steady started", "unlucky started", "brief ran"}) a.await(line);
  a.locks.lease("other").fail();
  a.clock.advance(10s);
  a.await("unlucky stopped");

  if (!rejoin) {
    CHECK(a.manager.join().exit_code() == 75);
    CHECK(a.saw("steady stopped"));
    CHECK(a.holder().empty());
    return;
  }
  a.await_event("other stopped_leading");
  a.locks.lease("other").heal();
  a.clock.advance(20s);
  a.await("unlucky started", 2);
  a.await("brief ran", 2);
  CHECK_FALSE(a.saw("steady stopped"));
  CHECK(a.manager.health().ready());
  CHECK(a.stop().exit_code() == 0);
}

TEST_CASE("a loss during the drain is still a loss") {
  gate drained;
  pod a{{.rejoin = GENERATE(true, false)}};
  a.add("leader", {}, &drained);
  a.start();
  a.await("leader started");
  a.manager.request_stop();
  a.await("leader stopping");
  a.locks.lease("main").block();
  a.clock.advance(10s);
  drained.open();
  CHECK(a.manager.join().exit_code() == 75);
}

TEST_CASE("with election off all leader work simply runs, and stops first") {
  gate obeyed;
  pod a{{.leader_election = false}};
  a.add("cache", {stage::caches});
  a.add("plain", {}, &obeyed);
  a.add("own", own("other"));
  a.start();
  a.await("plain started");
  a.await("own started");
  CHECK(a.manager.health().leading());
  a.manager.request_stop();
  CHECK_FALSE(a.manager.health().leading());
  a.await("own stopped");
  a.clock.advance(25s);
  CHECK(a.await_overrun().work == lines{"plain"});
  obeyed.open();
  a.manager.join();
  CHECK(a.order_of("stopped") == lines{"own", "plain", "cache"});
  CHECK(a.locks.lease("main").count() + a.locks.lease("other").count() == 0);
}

TEST_CASE("steering sees all elections before any starts, and lets go of each when it is over") {
  gate drained;
  rig::journal<std::string> steered;
  const tenure::testing::fake_locks locks;
  const auto steering = [&](const tenure::election_handle& election) {
    const auto requests = locks.lease("one").count() + locks.lease("two").count();
    steered.add(election.lease + (requests == 0 ? " first" : " later"));
    return std::shared_ptr<void>{nullptr, [&, election](void*) { steered.add(election.status().lease + " dropped"); }};
  };
  pod a{{.steering = steering}, locks};
  const auto one = a.add("one", own("one"));
  a.add("two", own("two"), &drained);
  a.start();
  a.await("two started");
  CHECK(steered.all() == lines{"default/one first", "default/two first"});
  one.request_stop();
  CHECK(steered.await(3) == "default/one dropped");
  a.add("three", own("three"));
  CHECK(steered.await(4) == "default/three later");
  a.manager.request_stop();
  CHECK_THAT(steered.await(6), contains("dropped"));
  drained.open();
}

TEST_CASE("steering that throws fails the manager") {
  pod a{{.steering = [](const tenure::election_handle&) -> std::shared_ptr<void> { throw std::runtime_error{"no"}; }}};
  a.add("leader");
  const auto outcome = a.manager.run({});
  CHECK(outcome.exit_code() == 1);
  CHECK(outcome.errors.at(0).message == "no");
  CHECK(a.locks.lease("main").count() == 0);
}

TEST_CASE("shards that disagree on their count are refused") {
  pod a;
  CHECK(a.add("first", {.shard = tenure::shards("web", 2).front()}));
  CHECK_THROWS_WITH(a.add("second", {.shard = tenure::shards("web", 3).back()}),
                    contains(R"("second" gives "web" another number of shards)"));
  CHECK(a.add("second", {.shard = tenure::shards("web", 2).back()}));
  CHECK(a.manager.health().leases.size() == 2);
}

TEST_CASE("shards that are added late are refused if other work has the Lease that they must keep") {
  pod a;
  a.add("plain");
  a.start();
  const auto part = tenure::shards("web", 1).front();
  CHECK_THROWS_WITH(a.add("web", {.shard = part}), contains("add it before the manager starts"));
  CHECK(a.manager.health().leases.size() == 1);
  CHECK(a.add("web", {.lease = {.name = "web"}, .shard = part}));
  a.await("web started");
}

TEST_CASE("a shard's runnable that destroys its manager still has its Lease released") {
  const tenure::testing::fake_locks locks;
  const auto started = std::make_shared<gate>();
  const auto gone = std::make_shared<gate>();
  std::optional<decltype(pod::manager)> manager;
  const auto destroy = [&manager, started, gone](const term& /*current*/) {
    started->wait();
    manager.reset();
    gone->open();
  };
  manager.emplace(locks, tenure::manager_options{.lease = "main", .on_event = {}});
  manager->add("web", destroy, {.shard = tenure::shards("web", 1).front()});
  manager->start();
  started->open();
  gone->wait();
  CHECK(eventually([&] { return locks.lease("web-0").holder().empty(); }));
}

}  // namespace bench
