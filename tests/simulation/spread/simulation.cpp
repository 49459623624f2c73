// The pure core of spread: the assignment alone, and then whole groups in simulated time.

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <tenure/spread/detail/spreader.hpp>

#include "simulation/spread/world.hpp"
#include "support/catch.hpp"
#include "support/environment.hpp"

namespace {

using namespace spread_simulation;
constexpr duration L = world::timings.lease_duration;
constexpr duration R = world::timings.retry_period;

/// Set TENURE_SPREAD_SEEDS for a longer search.
std::uint64_t seeds(std::uint64_t usually) { return support::number_from("TENURE_SPREAD_SEEDS", usually); }

std::set<std::string> leases(int count, int first = 0) {
  std::set<std::string> names;
  for (int i = first; i < first + count; ++i) names.insert("lease-" + std::to_string(i));
  return names;
}

/// Up to four members with random abilities, some of which lead some of up to seven leases.
spreading::member_map random_group(core::jitter& random) {
  spreading::member_map members;
  for (auto left = 1 + random.next() % 4; left > 0; --left) {
    const auto id = spreading::member_id("m", random.next());
    members[id].id = id;
  }
  for (const auto& lease : leases(7)) {
    bool led = false;
    for (auto& [id, one] : members) {
      if (random.next() % 3 == 0) continue;
      const bool leads = !led && random.next() % 2 == 0;
      (leads ? one.leads : one.stands_by).insert(lease);
      led = led || leads;
    }
  }
  return members;
}

/// The sum of the squared loads, and the number of leases that go to a member that does not lead them.
std::pair<int, int> cost_of(const spreading::assignment& plan, const spreading::member_map& members) {
  std::map<std::string, int> loads;
  std::pair cost{0, 0};
  for (const auto& [lease, id] : plan) {
    cost.first += 2 * loads[id]++ + 1;
    cost.second += members.at(id).leads.contains(lease) ? 0 : 1;
  }
  return cost;
}

/// Tries every assignee for `next` and for all after it.
std::pair<int, int> least_cost(spreading::assignment& plan, spreading::assignment::iterator next,
                               const spreading::member_map& group) {
  if (next == plan.end()) return cost_of(plan, group);
  std::pair least{std::numeric_limits<int>::max(), 0};
  for (const auto& [id, one] : group) {
    next->second = id;
    if (one.runs(next->first)) least = std::min(least, least_cost(plan, std::next(next), group));
  }
  return least;
}

using replicas = std::vector<world::replica*>;
using loads = std::vector<std::size_t>;

loads loads_of(const world& w, const replicas& group) {
  loads all;
  for (const auto* r : group) all.push_back(w.load(*r));
  std::sort(all.begin(), all.end());
  return all;
}

/// One replica takes everything, and then the others join.
replicas settled(world& w, int count, int lease_count) {
  replicas group{&w.join(leases(lease_count))};
  w.run_for(1s);
  while (std::ssize(group) < count) group.push_back(&w.join(leases(lease_count)));
  w.run_for(5s);
  return group;
}

/// How many terms were led by a replica that had led the same lease before.
std::size_t returns(const world& w) {
  std::size_t count = 0;
  for (const auto& [name, one] : w.leases()) {
    count += one.leaders.size() - std::set(one.leaders.begin(), one.leaders.end()).size();
  }
  return count;
}

}  // namespace

TEST_CASE("the assignment is the most even, and then moves the fewest, of all that exist") {
  core::jitter random{1};
  for (int round = 0; round < 150; ++round) {
    const auto members = random_group(random);
    auto plan = spreading::assign(members);
    for (const auto& lease : leases(7)) {
      const auto runs = [&](const auto& entry) { return entry.second.runs(lease); };
      REQUIRE(plan.contains(lease) == std::any_of(members.begin(), members.end(), runs));
      if (plan.contains(lease)) REQUIRE(members.at(plan.at(lease)).runs(lease));
    }
    const auto cost = cost_of(plan, members);
    REQUIRE(cost == least_cost(plan, plan.begin(), members));
  }
}

TEST_CASE("carrying out any part of an assignment leaves it as it is") {
  core::jitter random{2};
  for (int round = 0; round < 150; ++round) {
    auto members = random_group(random);
    const auto plan = spreading::assign(members);
    for (const auto& [lease, to] : plan) {
      // The release and the takeover are seen alone or together, and in either order.
      const auto seen = random.next();
      for (auto& [id, one] : members) {
        if (id != to && seen % 2 == 0) one.stands_by.insert(one.leads.extract(lease));
        if (id == to && seen % 4 < 2) one.leads.insert(one.stands_by.extract(lease));
      }
      REQUIRE(spreading::assign(members) == plan);
    }
  }
}

TEST_CASE("a shunned member keeps what it leads, and gets nothing more") {
  const spreading::member_map members{{"a", {.id = "a", .leads = leases(5, 1), .shuns = {"b"}}},
                                      {"b", {.id = "b", .leads = leases(1), .stands_by = leases(5, 1)}}};
  const auto plan = spreading::assign(members);
  CHECK(cost_of(plan, members) == std::pair{5 * 5 + 1, 0});
}

TEST_CASE("a member's id is a DNS label, whatever its identity") {
  CHECK(spreading::member_id("Web-0_x", 0xAB) == "web-0-x-00000000000000ab");
  CHECK(spreading::member_id("../\xC3\xA9?", 1) == "0000000000000001");
  CHECK(spreading::member_id(std::string(1024, 'a'), 1) == std::string(40, 'a') + "-0000000000000001");
}

TEST_CASE("joins and leaves move no more leases than they must, each in a prompt handover") {
  for (std::uint64_t seed = 0; seed < seeds(2); ++seed) {
    CAPTURE(seed);
    world w{seed};
    auto group = settled(w, 3, 30);
    CHECK(loads_of(w, group) == loads{10, 10, 10});
    CHECK(w.terms() == 30 + 20);

    group.push_back(&w.join(leases(30)));
    w.run_for(5s);
    CHECK(loads_of(w, group) == loads{7, 7, 8, 8});
    CHECK(w.terms() == 50 + 7);

    const auto vacated = w.load(*group.front());
    w.leave(*group.front());
    w.run_for(L);
    CHECK(loads_of(w, group) == loads{0, 10, 10, 10});
    CHECK(w.terms() == 57 + vacated);
    CHECK(w.member_records() == 3);
    CHECK(w.longest_gap < 10 * w.longest_delay);
  }
}

TEST_CASE("a large share is handed over a few leases at a time") {
  constexpr std::size_t count = 140;
  world w{0};
  w.longest_drain = 1ms;  // Slow drains would pace the moves by themselves.
  const auto& first = w.join(leases(count));
  w.run_for(1s);
  const auto& second = w.join(leases(count));
  std::size_t most_leaderless = 0;
  for (duration passed{}; passed < 3 * R; passed += 2ms) {
    w.run_for(2ms);
    most_leaderless = std::max(most_leaderless, count - w.load(first) - w.load(second));
  }
  CHECK(most_leaderless <= 32);
  CHECK(w.load(first) == count / 2);
  CHECK(w.load(second) == count / 2);
  CHECK(w.terms() == count + count / 2);
}

TEST_CASE("while renewals are behind, fewer leases move at once") {
  const auto [time_left, moved] = GENERATE(table<duration, std::size_t>({{8s, 32}, {5s, 4}}));
  spreading::spreader giver{{"a", "a", world::timings, 0s}};
  std::map<std::string, tenure::election_status> elections;
  for (const auto& lease : leases(100)) {
    elections[lease] = {.role = tenure::role::leader, .token = tenure::fencing_token{1}, .time_left = 8s};
  }
  elections.begin()->second.time_left = time_left;
  const spreading::member taker{.id = "b", .lease_duration = 15s, .stands_by = leases(100)};
  giver.hear(spreading::members_listed{}, {});
  std::size_t step_downs = 0;
  for (std::uint64_t renewal = 1; renewal <= 3; ++renewal) {
    const instant now{renewal * 1s};
    giver.hear(spreading::member_seen{taker, tenure::store_version{renewal}}, now);
    step_downs += giver.step(elections, now).step_down.size();
  }
  CHECK(step_downs == moved);
}

TEST_CASE("another's lease is not asked for until the electors have caught up") {
  using names = std::set<std::string>;
  constexpr auto period = world::timings.retry_period;
  spreading::spreader taker{{"b", "b", world::timings, 0s}};
  const tenure::election_status listening{.role = tenure::role::standby};
  const tenure::election_status starting{.role = tenure::role::standby, .catching_up = true};
  const spreading::member giver{.id = "a", .lease_duration = 15s, .leads = {"heard", "unheard"}};
  taker.hear(spreading::member_seen{giver, tenure::store_version{1}}, {});
  taker.hear(spreading::members_listed{}, {});
  std::map<std::string, tenure::election_status> elections{
      {"heard", listening}, {"unheard", starting}, {"vacant", starting}};
  const auto asked_for_at = [&](duration time) {
    taker.step(elections, instant{time});
    return taker.members().at("b").stands_by;
  };
  CHECK(asked_for_at(0s) == names{"vacant"});
  elections["vacant"] = listening;
  CHECK(asked_for_at(period / 2) == names{"vacant"});
  CHECK(asked_for_at(period) == names{"vacant"});

  SECTION("and then at once") {
    elections["unheard"] = listening;
    CHECK(asked_for_at(period) == names{"heard", "unheard", "vacant"});
  }
  SECTION("but one that is stuck holds up only its own, and one that starts later withdraws none") {
    CHECK(asked_for_at(2 * period) == names{"heard", "vacant"});
    CHECK(asked_for_at(3 * period) == names{"heard", "vacant"});
    elections["later"] = starting;
    CHECK(asked_for_at(3 * period) == names{"heard", "later", "vacant"});
  }
}

TEST_CASE("members that run different leases end up even, if need be through a chain of moves") {
  world w{3};
  replicas group{&w.join(leases(9)), &w.join(leases(9, 3))};
  w.run_for(5s);
  CHECK(loads_of(w, group) == loads{6, 6});
  group.push_back(&w.join(leases(4, 8)));
  w.run_for(5s);
  CHECK(loads_of(w, group) == loads{4, 4, 4});
}

TEST_CASE("in a rolling update no lease goes back to a replica that it has left") {
  const bool surge = GENERATE(true, false);
  const duration overlap = GENERATE(duration{1s}, duration{2100ms}, duration{6s});
  for (std::uint64_t seed = 0; seed < seeds(1); ++seed) {
    CAPTURE(surge, overlap.count(), seed);
    world w{seed};
    auto group = settled(w, 3, 12);
    const auto before = w.terms();
    for (auto*& r : group) {
      auto* const old = r;
      surge ? void(r = &w.join(leases(12))) : w.leave(*old);
      w.run_for(overlap);
      surge ? w.leave(*old) : void(r = &w.join(leases(12)));
      w.run_for(5s);
    }
    CHECK(loads_of(w, group) == loads{4, 4, 4});
    CHECK(returns(w) == 0);
    // Each of the six changes moves at most one replica's share. Within the delay, a successor just inherits.
    CHECK(w.terms() - before <= (surge && overlap < R ? 12U : 24U));
  }
}

TEST_CASE("a lease whose leader has stepped down is not assigned back to it when the plan changes") {
  for (std::uint64_t seed = 0; seed < seeds(2); ++seed) {
    CAPTURE(seed);
    world w{seed};
    const auto group = settled(w, 3, 12);
    w.longest_drain = 1s;
    w.join(leases(12));
    w.run_for(R + 300ms);
    w.leave(*group.front());
    w.run_for(L);
    CHECK(returns(w) == 0);
    CHECK(w.longest_gap < R / 2);
  }
}

TEST_CASE("a dead member's leases are taken on expiry, nothing is handed to it, and its record is removed") {
  for (std::uint64_t seed = 0; seed < seeds(3); ++seed) {
    CAPTURE(seed);
    world w{seed};
    const auto group = settled(w, 3, 12);
    w.run_for(w.pick(2000) * 1ms);
    w.crash(*group.back());
    w.run_for(L + 4 * w.longest_delay);
    CHECK(w.load(*group[0]) + w.load(*group[1]) == 12);
    w.longest_gap = 0s;
    w.run_for(5s);
    CHECK(loads_of(w, group) == loads{0, 6, 6});
    CHECK(w.longest_gap < 10 * w.longest_delay);
    CHECK(w.member_records() == 2);
  }
}

TEST_CASE("a member that dies as it joins is handed nothing") {
  world w{4};
  const auto group = settled(w, 1, 6);
  auto& brief = w.join(leases(6));
  w.run_for(100ms);
  w.crash(brief);
  w.run_for(2 * L);
  CHECK(w.step_downs == 0);
  CHECK(w.member_records() == 1);
}

TEST_CASE("an assignee that never comes leaves no lease vacant for long, and is tried ever more rarely") {
  const int healthy = GENERATE(1, 2);
  for (std::uint64_t seed = 0; seed < seeds(1); ++seed) {
    CAPTURE(healthy, seed);
    world w{seed};
    const auto group = settled(w, healthy, 6);
    w.join(leases(6), false);
    const auto step_downs_in = [&](duration span) {
      const auto before = w.step_downs;
      w.run_for(span);
      return w.step_downs - before;
    };
    CHECK(step_downs_in(L) > 0);
    CHECK(loads_of(w, group) == (healthy == 1 ? loads{6} : loads{3, 3}));
    CHECK(step_downs_in(3 * L) == 0);
    CHECK(step_downs_in(3 * L) > 0);
    // Each leader counts the failures that it saw itself, so a second leader may still have one early try.
    CHECK(step_downs_in(13 * L) <= (healthy == 1 ? 0U : 2U));
    CHECK(w.longest_gap < R + 10 * w.longest_delay);
  }
}

TEST_CASE("an assignee is not blamed for one round of handovers in which the store failed the leader") {
  const std::uint64_t failures = GENERATE(0U, 1U);
  spreading::spreader giver{{"a", "a", world::timings, 0s}};
  const tenure::election_status leading{.role = tenure::role::leader, .terms = 1, .request_failures = 5};
  spreading::spreader::statuses elections{{"kept", leading}, {"moved", leading}};
  const spreading::member taker{.id = "b", .lease_duration = 15s, .stands_by = {"moved"}};
  giver.hear(spreading::members_listed{}, {});
  giver.hear(spreading::member_seen{taker, tenure::store_version{1}}, instant{1s});
  giver.step(elections, instant{1s});
  giver.hear(spreading::member_seen{taker, tenure::store_version{2}}, instant{2s});
  REQUIRE(giver.step(elections, instant{2s}).step_down == std::vector<std::string>{"moved"});

  elections["moved"].request_failures += failures;
  ++elections["moved"].terms;
  giver.step(elections, instant{3s});
  CHECK(giver.members().at("a").shuns.contains("b") == (failures == 0));
  if (failures == 0) return;

  std::uint64_t version = 2;
  for (instant now{4s}; now < instant{3s} + 3 * L; now += 1s) {
    giver.hear(spreading::member_seen{taker, tenure::store_version{++version}}, now);
    for (const auto& lease : giver.step(elections, now).step_down) {
      ++elections[lease].request_failures;
      ++elections[lease].terms;
    }
  }
  CHECK(giver.members().at("a").shuns.contains("b"));
}

TEST_CASE("a member whose reads have failed gets its share soon after the store is back") {
  for (std::uint64_t seed = 0; seed < seeds(3); ++seed) {
    CAPTURE(seed);
    world w{seed};
    auto group = settled(w, 1, 30);
    auto& newcomer = *group.emplace_back(&w.join(leases(30)));
    w.run_for(500ms);
    newcomer.cut_off = true;
    w.run_for(L - R);
    w.reconnect(newcomer);
    w.run_for(L);
    const auto& offer = newcomer.spreader.members().at(newcomer.id);
    CHECK(offer.leads.size() + offer.stands_by.size() == 30);
    CHECK(loads_of(w, group) == loads{15, 15});
  }
}

TEST_CASE("after any history of joins, leaves, crashes, partitions and delays, the group is even and at rest") {
  for (std::uint64_t seed = 0; seed < seeds(12); ++seed) {
    CAPTURE(seed);
    world w{seed};
    auto group = settled(w, 2, 7);
    w.longest_delay = 1ms + w.pick(300) * 1ms;
    w.longest_drain = w.pick(3000) * 1ms;
    for (int change = 0; change < 10; ++change) {
      const auto victim = group.begin() + static_cast<std::ptrdiff_t>(w.pick(group.size()));
      const auto fate = group.size() == 1 ? 0 : w.pick(5);
      if (fate < 2) {
        group.push_back(&w.join(leases(7)));
      } else if (fate == 2) {
        (*victim)->cut_off = true;
        w.run_for(w.pick(25) * 1s);
        w.reconnect(**victim);
      } else {
        fate == 3 ? w.leave(**victim) : w.crash(**victim);
        group.erase(victim);
      }
      w.run_for(w.pick(6000) * 1ms);
    }

    const auto total = [&] {
      std::size_t sum = 0;
      for (const auto load : loads_of(w, group)) sum += load;
      return sum;
    };
    w.longest_delay = 5ms;
    w.longest_drain = 50ms;
    w.run_for(6 * L);  // A member that was cut off during a handover is shunned for 4 L.
    const auto terms = w.terms();
    w.run_for(L);
    const auto spread = loads_of(w, group);
    CHECK(total() == 7);
    CHECK(spread.back() - spread.front() <= 1);
    CHECK(w.terms() == terms);
    CHECK(w.member_records() == group.size());
  }
}
