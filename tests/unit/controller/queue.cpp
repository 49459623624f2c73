// The work queue, on the manual clock.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include <tenure/kubernetes/detail/controller/work_queue.hpp>
#include <tenure/spread/shard.hpp>
#include <tenure/testing/manual_clock.hpp>

#include "support/catch.hpp"

namespace {

using namespace std::chrono_literals;
using tenure::detail::priority;
using key_list = std::vector<std::string>;

struct clocked_queue {
  explicit clocked_queue(const tenure::queue_options& options = {}, std::uint32_t shards = 1)
      : queue{options, 0, shards} {}

  [[nodiscard]] tenure::instant now() const { return clock.now(); }
  void add(const std::string& key, priority why = priority::fresh) { queue.add(key, now(), why); }

  /// The next key, or "none".
  std::string take() {
    const auto taken = queue.take(now());
    return taken ? taken->key : "none";
  }

  /// As after a call that asked to come again. No other key may be due.
  void delay(const std::string& key, tenure::duration span) {
    add(key);
    queue.again_after(take(), now(), span);
  }

  /// Works through all that is due.
  key_list drain() {
    key_list keys;
    while (const auto taken = queue.take(now())) queue.done(keys.emplace_back(taken->key), now());
    return keys;
  }

  tenure::testing::manual_clock clock;
  tenure::detail::work_queue queue;
};

}  // namespace

TEST_CASE("the queue merges repeats, and keeps the order of arrival") {
  clocked_queue q;
  for (const char* key : {"a", "b", "a", "c", "b"}) q.add(key);
  CHECK(q.queue.depth(q.now()) == 3);
  CHECK(q.queue.adds() == 3);
  CHECK(q.drain() == key_list{"a", "b", "c"});
  CHECK(q.queue.next_due() == tenure::never);
}

TEST_CASE("a key that is out is given to nobody else, and comes again once if it was added meanwhile") {
  clocked_queue q;
  q.add("a");
  REQUIRE(q.take() == "a");
  q.add("a");
  q.add("a");
  CHECK(q.take() == "none");
  q.queue.done("a", q.now());
  CHECK(q.drain() == key_list{"a"});
  CHECK_THROWS_AS(q.queue.done("a", q.now()), std::logic_error);
}

TEST_CASE("a delayed key comes at the earliest time that was asked for") {
  clocked_queue q;
  q.delay("later", 1h);
  q.delay("a", 2s);
  q.delay("never", tenure::unbounded);
  CHECK(q.queue.next_due() == q.now() + 2s);
  q.clock.advance(2s - 1ns);
  CHECK(q.take() == "none");
  q.clock.advance(1s + 1ns);
  const auto taken = q.queue.take(q.now());
  REQUIRE(taken);
  CHECK(taken->waited == 1s);
  q.queue.again_after("a", q.now(), 1min);
  CHECK(q.queue.next_due() == q.now() + 1min);
  q.add("a");
  q.add("later", priority::replay);
  CHECK(q.drain() == key_list{"a", "later"});
  CHECK(q.queue.next_due() == tenure::never);
}

TEST_CASE("a key's back-off doubles up to its limit, and a success resets it") {
  clocked_queue q{{.first_backoff = 1s, .longest_backoff = 8s}};
  q.add("a");
  for (const auto most : {1000ms, 2000ms, 4000ms, 8000ms, 8000ms}) {
    REQUIRE(q.take() == "a");
    const auto pause = q.queue.retry("a", q.now());
    CHECK((pause >= most / 2 && pause <= most));
    q.clock.advance(pause - 1ns);
    q.add("a", priority::replay);
    CHECK(q.take() == "none");
    q.clock.advance(1ns);
  }
  CHECK(q.queue.take(q.now()).value().failures == 5);
  q.queue.retry("a", q.now());
  q.add("a");
  REQUIRE(q.take() == "a");
  q.queue.again_after("a", q.now(), 0s);
  CHECK(q.queue.take(q.now()).value().failures == 0);
}

TEST_CASE("retries share one rate limit, which holds up no fresh key") {
  clocked_queue q{{.retries = tenure::rate_limit{2, 3}}};
  for (int i = 0; i < 10; ++i) {
    q.add(std::to_string(i));
    q.queue.retry(q.take(), q.now());
  }
  q.clock.advance(1h);
  CHECK(q.drain().size() == 3);
  CHECK(q.queue.next_due() == q.now() + 500ms);
  q.add("fresh");
  CHECK(q.drain() == key_list{"fresh"});
  q.clock.advance(1s);
  CHECK(q.drain().size() == 2);
}

TEST_CASE("the overall rate limit paces every key") {
  clocked_queue q{{.overall = tenure::rate_limit{10, 2}}};
  for (int i = 0; i < 6; ++i) q.add(std::to_string(i), i % 2 == 0 ? priority::fresh : priority::replay);
  CHECK(q.drain().size() == 2);
  CHECK(q.queue.next_due() == q.now() + 100ms);
  q.clock.advance(100ms);
  CHECK(q.drain().size() == 1);
  q.clock.advance(1h);
  CHECK(q.drain().size() == 2);
}

TEST_CASE("fresh changes go ahead of the replay, but do not starve it") {
  clocked_queue q;
  for (int i = 0; i < 1000; ++i) q.add("old" + std::to_string(i), priority::replay);
  q.add("new");
  q.add("old999");
  q.add("new", priority::replay);
  CHECK(q.take() == "new");
  CHECK(q.take() == "old999");
  CHECK(q.take() == "old0");

  key_list replayed;
  for (int i = 0; i < 30; ++i) {
    q.add("busy");
    const auto key = q.take();
    if (key != "busy") replayed.push_back(key);
    q.queue.done(key, q.now());
  }
  CHECK(replayed == key_list{"old1", "old2", "old3"});
}

TEST_CASE("retries and recent keys do not starve between endless fresh changes and a long replay") {
  clocked_queue q;
  q.add("failed");
  q.queue.retry(q.take(), q.now());
  q.clock.advance(1s);
  for (int i = 0; i < 1000; ++i) q.add("old" + std::to_string(i), priority::replay);
  q.add("recent", priority::recent);
  std::set<std::string> worked;
  for (int i = 0; i < 60; ++i) {
    q.add("busy");
    q.queue.done(*worked.insert(q.take()).first, q.now());
  }
  for (const char* key : {"failed", "recent", "old0"}) CHECK(worked.count(key) == 1);
}

TEST_CASE("a dropped shard's keys are forgotten, whatever they were waiting for") {
  clocked_queue q{{}, 2};
  const auto key_in = [](std::uint32_t shard, std::string key) {
    while (tenure::shard_of(key, 2) != shard) key += '+';
    return key;
  };
  const auto out = key_in(0, "out");
  const auto kept = key_in(1, "kept");
  q.delay(key_in(0, "delayed"), 1s);
  for (const auto& key : {out, key_in(0, "due"), kept}) q.add(key);
  REQUIRE(q.take() == out);
  q.add(out);
  q.queue.drop_shard(0);
  q.queue.done(out, q.now());
  q.clock.advance(1h);
  CHECK(q.drain() == key_list{kept});
}

TEST_CASE("under any order of calls, no key is out twice and no add is lost") {
  std::mt19937 random{GENERATE(1U, 2U, 3U)};
  clocked_queue q{{.longest_backoff = 1s, .overall = tenure::rate_limit{50, 5}}};
  std::set<std::string> out;
  std::set<std::string> owed;
  for (int step = 0; step < 5000; ++step) {
    const auto key = std::to_string(random() % 8);
    const auto choice = random() % 8;
    if (choice < 2) {
      q.add(key, choice == 0 ? priority::fresh : priority::replay);
      owed.insert(key);
    } else if (choice < 4) {
      const bool promised = q.queue.next_due() <= q.now();
      const auto taken = q.take();
      if (taken == "none") continue;
      REQUIRE((promised && out.insert(taken).second));
      owed.erase(taken);
    } else if (choice == 4) {
      q.clock.advance(20ms);
    } else if (out.erase(key) != 0) {
      if (choice == 5) q.queue.done(key, q.now());
      if (choice == 6) q.queue.retry(*owed.insert(key).first, q.now());
      if (choice == 7) q.queue.again_after(*owed.insert(key).first, q.now(), random() % 2 * 30ms);
    }
  }
  for (const auto& key : out) q.queue.done(key, q.now());
  std::set<std::string> worked;
  while (q.queue.next_due() != tenure::never) {
    q.clock.advance(1s);
    for (const auto& key : q.drain()) worked.insert(key);
  }
  CHECK(worked == owed);
}
