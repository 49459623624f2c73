// Rollouts that change the number of shards, and their rollbacks.

#include <array>
#include <cstdlib>
#include <deque>
#include <string>

#include <tenure/lock/detail/await.hpp>
#include <tenure/resume/release_term.hpp>

#include "simulation/shards/world.hpp"
#include "support/catch.hpp"

namespace {

using namespace sharding;

constexpr program released(std::uint32_t shards) { return {shards, true}; }

/// A Deployment, whose Pods are stopped, killed and cut off while it rolls.
struct deployment : world {
  using world::world;

  std::deque<replica*> pods;
  bool has_faults = false;

  void roll_to(program next, std::size_t steps) {
    for (std::size_t step = 0; step < steps; ++step) {
      pods.push_back(&launch(next));
      live_for(net.up_to(net.below(2) == 0 ? 100ms : 8s));
      if (pods.size() <= 3) continue;
      has_faults&& net.below(5) == 0 ? pods.front()->kill() : pods.front()->stop();
      pods.pop_front();
      live_for(net.up_to(2s));
    }
  }

  void live_for(duration span) {
    net.pass(span);
    if (!has_faults || pods.empty()) return;
    replica& one = *pods.at(net.below(pods.size()));
    if (net.below(4) == 0) {
      *one.is_cut_off = true;
      net.at(net.now + net.up_to(40s), [cut = one.is_cut_off] { *cut = false; });
    }
    if (!one.elections.empty()) one.elections.at(net.below(one.elections.size()))->step(input::step_down_requested{});
  }

  [[nodiscard]] std::uint64_t losses() const {
    std::uint64_t all = 0;
    for (const auto& one : replicas) {
      for (const auto& each : one.elections) all += each->losses;
    }
    return all;
  }
};

}  // namespace

TEST_CASE("no key has two owners through a change of shards and its rollback, and each layout takes over") {
  const char* const asked = std::getenv("TENURE_SHARD_SEEDS");
  const std::uint64_t seeds = asked != nullptr ? std::stoull(asked) : 300;
  constexpr std::array<std::uint32_t, 5> counts{0, 1, 2, 4, 7};
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    deployment app{seed};
    const program before{counts.at(app.net.below(counts.size())), app.net.below(3) > 0};
    const program after{counts.at(app.net.below(counts.size()))};
    CAPTURE(seed, before.shards, before.is_released, after.shards);
    app.roll_to(before, 3);
    REQUIRE(app.await_service() < 5s);

    app.has_faults = app.net.below(3) > 0;
    app.net.loss = app.has_faults ? static_cast<unsigned>(app.net.below(8)) : 0;
    app.net.latency = 1ms + app.net.up_to(app.has_faults ? 300ms : 20ms);
    const bool is_cut_short = app.net.below(4) == 0;
    app.roll_to(after, is_cut_short ? 2 : 3);
    for (int i = 0; i < 5 && !is_cut_short; ++i) app.live_for(app.net.up_to(30s));
    if (!is_cut_short) REQUIRE(app.await_service() < 3min);
    app.roll_to(before, 3);

    app.net.loss = 0;
    app.net.pass(3min);
    REQUIRE(app.overlap.empty());
    REQUIRE(app.serves_all());
    if (!app.has_faults) REQUIRE(app.losses() == 0);
  }
}

TEST_CASE("old replicas with other shards serve every key until the last has gone") {
  deployment app{1};
  const program before = GENERATE(released(0), released(4), program{0}, program{4});
  app.roll_to(before, 3);
  app.roll_to({8}, 2);
  app.net.pass(2min);
  CHECK(app.pods.front()->load() == std::max(before.shards, 1U));
  app.roll_to({8}, 1);
  CHECK(app.await_service() < 8s);
  app.roll_to(before, 3);
  CHECK(app.await_service() < (before.is_released ? 38s : 8s));
  CHECK(app.overlap.empty());
}

TEST_CASE("within a layout, a shard moves at once after a release, and in a lease duration after a crash") {
  world app{2};
  auto& first = app.launch({4});
  REQUIRE(app.await_service() < 1s);
  auto& second = app.launch({4});
  app.net.pass(1min);
  first.stop();
  app.net.pass(250ms);
  CHECK(second.load() == 4);

  const auto& third = app.launch({4});
  app.net.pass(1min);
  second.kill();
  app.net.pass(15100ms);
  CHECK(third.load() == 4);
}

TEST_CASE("neither one lost message, nor a short outage, nor a slow store ends a term") {
  deployment app{5};
  app.roll_to(released(7), 3);
  app.roll_to({4}, 3);
  REQUIRE(app.await_service() < 8s);
  for (int round = 0; round < 200; ++round) {
    app.net.to_lose = 1;
    app.net.pass(12s + app.net.up_to(6s));
    app.net.loss = 100;
    app.net.pass(tolerances_of({}).api_outage - 100ms);
    app.net.loss = 0;
    app.net.pass(12s + app.net.up_to(6s));
  }
  CHECK(app.losses() == 0);
  app.net.latency = 1s;
  app.net.pass(30min);
  CHECK(app.losses() == 0);
}

TEST_CASE("released replicas with the same shards share them with today's") {
  world app{3};
  const auto& old = app.launch(released(4));
  app.net.pass(1s);
  const auto& present = app.launch({4});
  app.net.pass(5s);
  old.elections.front()->step(input::step_down_requested{});
  app.net.pass(1min);
  REQUIRE(present.load() == 1);
  present.stop();
  app.net.pass(250ms);
  CHECK(old.load() == 4);
}

TEST_CASE("a job that has never had shards writes its Lease as a plain elector does") {
  world app{4};
  app.launch({0});
  REQUIRE(app.await_service() < 1s);
  app.net.store.at("job").read(1s, read_reply{[](const read_result& stored) {
                                 CHECK(std::get<snapshot>(stored).value.annotations.shards.empty());
                                 CHECK(std::get<snapshot>(stored).value.mark->lease_duration == 15s);
                               }});
}

TEST_CASE("a replica that may not read the shards' Leases waits until its own is no longer kept") {
  world app{6};
  const auto& sharded = app.launch({4});
  REQUIRE(app.await_service() < 1s);
  const auto& confined = app.launch({.is_confined = true});
  app.net.pass(5min);
  CHECK(sharded.load() == 4);
  sharded.stop();
  app.net.pass(38s);
  CHECK(confined.load() == 1);
  CHECK(app.overlap.empty());
}

TEST_CASE("after a witnessed crash a shard moves at once, though the standby defers to others") {
  world app{7};
  auto& first = app.launch({4});
  REQUIRE(app.await_service() < 1s);
  const auto& second = app.launch({4});
  for (const auto& each : second.elections) each->step(input::deference_set{2s});
  app.net.pass(1min);
  first.kill();
  for (const auto& part : shards("job", 4)) {
    auto lock = app.net.store.at(part.lease);
    const auto held = std::get<snapshot>(await_read(lock, 1s)).value;
    REQUIRE(release_term(lock, {held.mark->nonce, *held.renew_time}, {.on_event = {}}).outcome ==
            release_outcome::released);
  }
  app.net.pass(30ms);
  CHECK(second.load() == 4);
}

TEST_CASE("a refusal that passes does not leave the Lease without shards unkept") {
  world app{8};
  SECTION("as the replica starts") {
    app.launch(released(0));
    REQUIRE(app.await_service() < 1s);
    app.net.to_forbid = 1;
    app.launch({4});
  }
  SECTION("while it waits") {
    app.launch(released(0));
    REQUIRE(app.await_service() < 1s);
    app.launch({4});
    app.net.pass(1min);
    app.net.to_forbid = 5;
  }
  SECTION("while it leads") {
    const bool has_led = GENERATE(true, false);
    app.launch({4});
    if (has_led) app.net.pass(1min);
    app.net.to_forbid = GENERATE(1U, 2U, 20U);
    app.net.pass(20min);
    CHECK(app.net.to_forbid == 0);
    app.launch(released(0));
  }
  app.net.pass(5min);
  CHECK(app.overlap.empty());
  CHECK(app.serves_all());
}
