// The driver of spread, with real electors on the manual clock; and shards.

#include <array>
#include <atomic>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <tenure/detail/text/exception.hpp>
#include <tenure/spread.hpp>
#include <tenure/spread/memory_members.hpp>

#include "unit/core/rig.hpp"

namespace {

using namespace rig;
using support::contains;
using support::eventually;
constexpr tenure::duration R = tenure::timings{}.retry_period;

/// Replicas that run the same leases.
struct group {
  struct member {
    member(const group& in, const std::string& identity, tenure::spread_options options) {
      options.identity = identity;
      options.on_event = {};
      spread.emplace(in.members, options, in.clock);
      const tenure::driver threads{in.clock};
      for (const auto& store : in.stores) {
        auto& added =
            electors.emplace_back(store.peer(), tenure::elector_options{.identity = identity, .on_event = {}}, threads);
        tokens.push_back(spread->steer(added));
      }
      in.clock.settle();
    }

    [[nodiscard]] std::ptrdiff_t count(tenure::role wanted) const {
      return std::count_if(electors.begin(), electors.end(), [&](const auto& e) { return e.status().role == wanted; });
    }
    [[nodiscard]] std::ptrdiff_t load() const { return count(tenure::role::leader); }

    std::optional<tenure::spread<tenure::memory_members, manual_clock>> spread;
    std::list<tenure::elector<fake_lock, manual_clock>> electors;
    std::vector<std::shared_ptr<void>> tokens;
  };

  explicit group(int leases) {
    for (int i = 0; i < leases; ++i) stores.emplace_back("lease-" + std::to_string(i));
  }

  member& join(const std::string& identity, const tenure::spread_options& options = {}) {
    auto& added = replicas.emplace_back(*this, identity, options);
    for (auto& elector : added.electors) elector.start();
    run_for(10ms);
    return added;
  }

  /// Work winds down on threads that the clock does not wait for, so this does.
  void run_for(tenure::duration span) const {
    const auto at_rest = [&] {
      clock.settle();
      return std::all_of(replicas.begin(), replicas.end(),
                         [](auto& r) { return r.count(tenure::role::finishing) == 0; });
    };
    for (; span > 0s; span -= R / 8) {
      clock.advance(std::min(span, R / 8));
      if (!eventually(at_rest)) throw std::runtime_error{"a term never ended"};
      clock.settle();
    }
  }

  manual_clock clock;
  tenure::memory_members members;
  std::vector<fake_lock> stores;
  std::list<member> replicas;
};

/// An election that is only a status, and that counts the calls on its handle.
struct puppet {
  tenure::election_handle handle() {
    return {"lease", R, [this] { return ++calls, status; }, [this] { ++calls; }, [this](auto) { ++calls; }};
  }

  tenure::election_status status{.role = tenure::role::standby};
  std::atomic<int> calls = 0;
};

}  // namespace

TEST_CASE("replicas share the leases, and one that stops hands its own to their assignees") {
  group g{6};
  auto& a = g.join("a");
  CHECK(a.load() == 6);

  auto& b = g.join("b");
  auto& c = g.join("c");
  g.run_for(R - 100ms);
  CHECK(a.load() == 6);
  g.run_for(R);
  CHECK(std::vector{a.load(), b.load(), c.load()} == std::vector<std::ptrdiff_t>{2, 2, 2});
  CHECK(a.spread->status().members == std::vector<std::string>{"a", "b", "c"});
  for (const auto& r : g.replicas) {
    for (const auto& store : g.stores) CHECK(r.spread->status().assignees.at(store.name()) == store.holder());
  }

  a.tokens.clear();
  for (auto& elector : a.electors) elector.request_stop();
  g.run_for(10ms);
  CHECK(std::vector{b.load(), c.load()} == std::vector<std::ptrdiff_t>{3, 3});
  a.spread.reset();
  g.run_for(10ms);
  CHECK(b.spread->status().members == std::vector<std::string>{"b", "c"});
}

TEST_CASE("an absent lease is left to its assignee for R, and no longer") {
  group g{2};
  g.replicas.emplace_back(g, "never-started", tenure::spread_options{});
  g.run_for(10ms);
  const auto& b = g.join("b");
  g.run_for(R - 20ms);
  CHECK(b.load() == 1);
  g.run_for(20ms);
  CHECK(b.load() == 2);
}

TEST_CASE("two replicas that are given one identity are still two members") {
  group g{2};
  const auto& first = g.join("twin");
  const auto& second = g.join("twin");
  g.run_for(2 * R);
  CHECK(first.load() == 1);
  CHECK(second.load() == 1);
}

TEST_CASE("a leader keeps its lease for the move delay") {
  group g{2};
  const auto& a = g.join("a", {.move_delay = 5 * R});
  g.join("b");
  g.run_for(4 * R);
  CHECK(a.load() == 2);
  g.run_for(2 * R);
  CHECK(a.load() == 1);
}

TEST_CASE("only elections that could run now are offered") {
  const manual_clock clock;
  puppet election;
  tenure::spread spread{tenure::memory_members{}, {.on_event = {}}, clock};
  const auto token = spread.steering()(election.handle());
  const auto offered = [&](const tenure::election_status& status) {
    clock.settle();
    election.status = status;
    clock.advance(R);
    return spread.status().assignees.contains("lease");
  };
  CHECK(offered({.role = tenure::role::standby}));
  CHECK_FALSE(offered({.role = tenure::role::standby, .fault = tenure::failure{}}));
  CHECK_FALSE(offered({.role = tenure::role::standby, .stalled = true}));
  CHECK_FALSE(offered({.role = tenure::role::standby, .work_fault = "a cache is not current"}));
  CHECK_FALSE(offered({.role = tenure::role::ended}));
  CHECK(offered({.role = tenure::role::leader, .fault = tenure::failure{}}));
  CHECK_FALSE(offered({.role = tenure::role::finishing}));
  CHECK_FALSE(offered({.role = tenure::role::standby}));
  CHECK(offered({.role = tenure::role::standby, .leader = "successor"}));
}

TEST_CASE("a handle is not called once its token or its spread is gone") {
  const manual_clock clock;
  puppet election;
  std::optional<tenure::spread<tenure::memory_members, manual_clock>> spread;
  const auto steer = spread.emplace(tenure::memory_members{}, tenure::spread_options{.on_event = {}}, clock).steering();
  auto token = steer(election.handle());
  clock.advance(R);
  CHECK(election.calls > 0);

  SECTION("the token") { token.reset(); }
  SECTION("the spread") {
    spread.reset();
    election.calls = 0;
    token = steer(election.handle());
    CHECK(election.calls == 0);
  }
  election.calls = 0;
  clock.advance(R);
  CHECK(election.calls == 0);
}

TEST_CASE("bad spread settings are refused by name") {
  const auto make = [](const tenure::spread_options& options) { tenure::spread{tenure::memory_members{}, options}; };
  CHECK_THROWS_WITH(make({.identity = "\xFF"}), contains("identity"));
  CHECK_THROWS_WITH(make({.timings = {.lease_duration = 1s}}), contains("lease duration"));
  CHECK_THROWS_WITH(make({.move_delay = -1s}), contains("move delay"));
  CHECK_THROWS_WITH(tenure::shards("web", 0), contains("shard count"));
  CHECK_THROWS_WITH(tenure::shards("web", 4097), contains("shard count"));

  puppet election;
  tenure::spread spread{tenure::memory_members{}, {.on_event = {}}};
  const auto token = spread.steering()(election.handle());
  CHECK_THROWS_WITH(spread.steering()(election.handle()), contains("\"lease\" is already steered"));
  CHECK_THROWS_WITH(spread.steering()({.lease = "other"}), contains("lacks a function"));
}

TEST_CASE("a key's shard never changes") {
  // From a separate implementation of FNV-1a and of the jump consistent hash.
  STATIC_REQUIRE(tenure::shard_of("", 10) == 1);
  CHECK(tenure::shard_of("default/web", 8) == 3);
  CHECK(tenure::shard_of("default/web", 1000) == 996);
  CHECK(tenure::shard_of("shop/caf\xC3\xA9", 4096) == 878);
}

TEST_CASE("keys fall evenly into shards, and a new shard takes keys only for itself") {
  const auto parts = tenure::shards("web", 8);
  CHECK(parts.back().lease == "web-7");
  std::map<std::uint32_t, int> sizes;
  int strays = 0;
  for (int i = 0; i < 8000; ++i) {
    const auto key = "default/web-" + std::to_string(i);
    for (const auto& part : parts) sizes[part.index] += part.owns(key) ? 1 : 0;
    strays += tenure::shard_of(key, 9) != 8 && tenure::shard_of(key, 9) != tenure::shard_of(key, 8) ? 1 : 0;
  }
  CHECK(strays == 0);
  for (const auto& [index, size] : sizes) CHECK(std::abs(size - 1000) < 120);
}

TEST_CASE("run_shards runs each shard under its own lease, on whichever replica the spread chooses") {
  const auto parts = tenure::shards("web", 4);
  std::map<std::string, fake_lock> stores;
  for (const auto& part : parts) stores.try_emplace(part.lease, part.lease);
  const tenure::memory_members members;
  const tenure::timings brisk{1h, 30min, 50ms};
  std::array<std::atomic<int>, 4> working{};
  std::atomic<int> faults = 0;

  std::array<std::stop_source, 2> stops;
  const auto replica = [&](const std::string& identity, const std::stop_token& stop) {
    tenure::spread spread{members, {.identity = identity, .timings = brisk, .on_event = {}}};
    const auto work = [&](const tenure::term& term, const tenure::shard& part) {
      faults += ++working.at(part.index) != 1 || term.lease() != part.lease ? 1 : 0;
      term.wait();
      --working.at(part.index);
    };
    // The electors' R is long, so that however slow the machine is, only an assignee takes a lease.
    return tenure::run_shards(stop, parts, [&](const std::string& name) { return stores.at(name).peer(); }, work,
                              {.election = {.identity = identity, .timings = {1h, 30min, 5min}, .on_event = {}},
                               .steering = spread.steering()});
  };
  const auto comes_to_lead = [&](const std::string& identity, std::ptrdiff_t count) {
    const auto leads = [&](const auto& entry) { return entry.second.holder() == identity; };
    return eventually([&] { return std::count_if(stores.begin(), stores.end(), leads) == count; });
  };

  auto a = std::async(std::launch::async, replica, "a", stops[0].get_token());
  CHECK(comes_to_lead("a", 4));
  auto b = std::async(std::launch::async, replica, "b", stops[1].get_token());
  CHECK(comes_to_lead("b", 2));
  stops[0].request_stop();
  CHECK(a.get().reason == tenure::end_reason::stopped);
  CHECK(comes_to_lead("b", 4));
  stops[1].request_stop();
  CHECK(b.get().exit_code() == 0);
  CHECK(comes_to_lead("", 4));
  CHECK(faults == 0);
}

TEST_CASE("a shard that fails stops the others, and is the outcome") {
  const auto work = [](const tenure::term& term, const tenure::shard& part) {
    if (part.index == 2) throw std::runtime_error{"out of disk"};
    term.wait();
  };
  const auto make_lock = [](const std::string& name) { return fake_lock{name}; };
  const auto ended = tenure::run_shards({}, tenure::shards("web", 4), make_lock, work, {.election = {.on_event = {}}});
  CHECK(ended.exit_code() == 1);
  CHECK(tenure::detail::describe(ended.error) == "out of disk");
}

TEST_CASE("shards that do not belong together are refused") {
  auto parts = tenure::shards("web", 2);
  SECTION("two counts") { parts.push_back(tenure::shards("web", 3).back()); }
  SECTION("a name without its index") { parts.back().lease = "web"; }
  const auto make_lock = [](const std::string& name) { return fake_lock{name}; };
  const auto work = [](const tenure::term& /*term*/, const tenure::shard& /*part*/) {};
  CHECK_THROWS_AS(tenure::run_shards({}, parts, make_lock, work), tenure::settings_error);
}
