// The steps' logic, on the fake lock and the manual clock.

#include <tenure/steps.hpp>

#include <chrono>
#include <functional>
#include <future>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <tenure/elector.hpp>
#include <tenure/testing/fake_lock.hpp>
#include <tenure/testing/manual_clock.hpp>

#include "support/catch.hpp"
#include "unit/steps/outcome_names.hpp"

namespace {

using namespace std::chrono_literals;
namespace steps = tenure::steps;
using steps::outcome;
using tenure::mark_state;
using tenure::testing::fake_lock;
using tenure::testing::manual_clock;
using tenure::testing::requests;

/// A lock that cannot be watched, and lets a rival in between the first read and the first write.
struct raced_lock {
  fake_lock store;
  std::function<void()> rival{};

  [[nodiscard]] std::string name() const { return store.name(); }
  void read(tenure::duration limit, const tenure::read_reply& reply) const { store.read(limit, reply); }
  void create(const tenure::record& value, tenure::duration limit, const tenure::write_reply& reply) {
    if (rival) std::exchange(rival, nullptr)();
    store.create(value, limit, reply);
  }
  void replace(const tenure::store_version& expected, const tenure::record& value, tenure::duration limit,
               const tenure::write_reply& reply) {
    if (rival) std::exchange(rival, nullptr)();
    store.replace(expected, value, limit, reply);
  }
};

struct watched_raced_lock : raced_lock {
  [[nodiscard]] auto watch(const tenure::watch_sink& sink) const { return store.watch(sink); }
};

/// An `acquire` by "b" on another thread. Construction returns once it waits.
class waiter {
 public:
  template <class Lock>
  waiter(Lock store, const manual_clock& time, steps::acquire_options how = {.wait = tenure::unbounded}) : time_{time} {
    how.stop = stop_.get_token();
    how.on_event = [this](const tenure::event& news) {
      said.push_back(news.message);
      if (said.size() == 1) waiting_.set_value();
    };
    result_ = std::async(std::launch::async, [=]() mutable { return steps::acquire(store, "b", how, time); });
    REQUIRE(waiting_.get_future().wait_for(90s) == std::future_status::ready);
    time.settle();
  }
  ~waiter() { stop(); }

  void stop() { stop_.request_stop(); }

  steps::result result() {
    time_.settle();
    REQUIRE(result_.wait_for(90s) == std::future_status::ready);
    return result_.get();
  }

  std::vector<std::string> said;

 private:
  manual_clock time_;
  std::stop_source stop_;
  std::promise<void> waiting_;
  std::future<steps::result> result_;
};

struct scene {
  fake_lock store;
  manual_clock time;

  steps::result acquire(const std::string& holder, const steps::acquire_options& how = {}) {
    return steps::acquire(store, holder, how, time);
  }
  steps::result renew(const std::string& holder) { return steps::renew(store, holder, {1ms}, time); }
  steps::result release(const std::string& holder) { return steps::release(store, holder, {1ms}, time); }
  [[nodiscard]] tenure::record stored() const { return store.peek().value().value; }

  void edit(const std::function<void(tenure::record&)>& change) const {
    auto value = stored();
    change(value);
    store.overwrite(value);
  }

  /// No step of `holder` does anything, and each says why.
  void check_refused(const std::string& holder, outcome why) {
    const auto before = store.peek();
    CHECK(steps::inspect(store, holder).outcome == why);
    const auto renewal = renew(holder);
    CHECK(renewal.outcome == why);
    CHECK(renewal.safe_until < time.now());
    CHECK(release(holder).outcome == why);
    if (why != outcome::absent && why != outcome::released) CHECK(acquire(holder).outcome == why);
    CHECK(store.peek() == before);
  }

  /// "b" holds the lease exactly `wait` from now, and not a moment earlier.
  void check_taken_after(tenure::duration wait, waiter& rival) {
    const auto holds = [this] { return store.holder() == "b" && stored().mark->state == mark_state::step; };
    time.advance(wait - 1ms);
    CHECK_FALSE(holds());
    time.advance(1ms);
    REQUIRE(holds());
    CHECK(rival.result().outcome == outcome::ok);
  }
};

}  // namespace

TEST_CASE_METHOD(scene, "a free lease is taken at once, with a greater token each time") {
  const auto first = acquire("a", {.lease_duration = 9500ms});
  REQUIRE(first);
  CHECK(first.token == store.peek()->version);
  CHECK(stored().lease_duration == 10s);
  CHECK(first.safe_until == time.now() + 9600ms);
  CHECK(steps::inspect(store, "a"));
  REQUIRE(release("a"));
  CHECK(stored().mark->state == mark_state::released);
  const auto second = acquire("b");
  REQUIRE(second);
  CHECK(*second.token > *first.token);
  CHECK(stored().transitions == 1);
}

TEST_CASE_METHOD(scene, "steps that cannot be taken leave the lease as it was, and say why") {
  check_refused("a", outcome::absent);
  REQUIRE(acquire("a"));
  check_refused("b", outcome::held_by_other);
  CHECK(acquire("a").outcome == outcome::held_by_other);
  store.fail(requests::reads);
  check_refused("a", outcome::unreadable);
  store.heal();
  REQUIRE(release("a"));
  check_refused("a", outcome::released);
  store.overwrite(tenure::detail::first_record({mark_state::reserved, 1, 0, 15s, "a"}, time.wall_now()));
  check_refused("a", outcome::held_by_other);
}

TEST_CASE_METHOD(scene, "a renewal changes only the renew time, and always to a later second") {
  REQUIRE(acquire("a"));
  auto expected = stored();
  const auto check_renewal = [&](tenure::wall_time renew_time) {
    const auto renewal = renew("a");
    CHECK(renewal.safe_until == time.now() + 14400ms);
    expected.renew_time = renew_time;
    CHECK(stored() == expected);
  };
  time.advance(100ms);
  check_renewal(*expected.renew_time + 1100ms);
  time.step_wall_clock(-1h);
  check_renewal(*expected.renew_time + 1s);
  time.advance(2h);  // It has run out, but nobody has taken it.
  check_renewal(time.wall_now());
}

TEST_CASE_METHOD(scene, "a failed write is told apart by whether it may have been applied") {
  REQUIRE(acquire("a"));
  const auto before = store.peek();
  store.fail(requests::writes, 1);
  CHECK(renew("a").outcome == outcome::unreadable);
  store.conflict();
  CHECK(renew("a").outcome == outcome::conflict);
  CHECK(store.peek() == before);
  store.lose_reply(3);
  CHECK(renew("a").outcome == outcome::unknown);
  CHECK(release("a").outcome == outcome::unknown);
  const auto unanswered = acquire("a", {.request_limit = 1ms});
  CHECK(unanswered.outcome == outcome::unknown);
  CHECK_FALSE(unanswered.token);
}

TEST_CASE_METHOD(scene, "a rival between the read and the write is never overwritten") {
  const auto rival_takes_it = [&] { REQUIRE(acquire("b", {.wall_clock_skew = 0s})); };
  SECTION("acquire") {
    CHECK(steps::acquire(raced_lock{store, rival_takes_it}, "a", {}, time).outcome == outcome::held_by_other);
  }
  SECTION("renew") {
    REQUIRE(acquire("a"));
    time.advance(15s);
    CHECK(steps::renew(raced_lock{store, rival_takes_it}, "a", {}, time).outcome == outcome::conflict);
  }
  SECTION("release") {
    REQUIRE(acquire("a"));
    time.advance(15s);
    CHECK(steps::release(raced_lock{store, rival_takes_it}, "a", {}, time).outcome == outcome::held_by_other);
  }
  CHECK(store.holder() == "b");
}

TEST_CASE_METHOD(scene, "a release outlives a renewal, but does not end a later term of the same name") {
  REQUIRE(acquire("a"));
  const auto begin_again = [&] {
    time.advance(15s);
    REQUIRE(acquire("a", {.wall_clock_skew = 0s}));
  };
  CHECK(steps::release(raced_lock{store, begin_again}, "a", {}, time).outcome == outcome::conflict);
  CHECK(store.holder() == "a");
  CHECK(steps::release(raced_lock{store, [&] { REQUIRE(renew("a")); }}, "a", {}, time));
  CHECK(store.holder().empty());
}

TEST_CASE_METHOD(scene, "a record that Tenure did not write belongs to the holder that it names") {
  store.overwrite({.holder = "a", .lease_duration = 15s, .transitions = 7});
  SECTION("with no mark") {}
  SECTION("with the mark of an earlier elector") {
    edit([](auto& value) { value.mark = {mark_state::held, 1, 6, 15s, "a"}; });
  }
  const auto mark = stored().mark;
  CHECK(renew("a"));
  CHECK(release("a"));
  CHECK(stored().mark == mark);
  CHECK(acquire("b"));
  CHECK(stored().transitions == 8);
}

TEST_CASE_METHOD(scene, "a wait outlasts a dead holder by the holder's own duration") {
  REQUIRE(acquire("a", {.lease_duration = 30s}));
  time.advance(1h);  // The wall clock decides nothing.
  waiter rival{store.peer(), time};
  time.advance(20s);
  REQUIRE(renew("a"));
  check_taken_after(30s, rival);
  CHECK(rival.said == std::vector<std::string>{"waiting: the lease is held by \"a\""});
}

TEST_CASE_METHOD(scene, "a wait ends with the release: at once if it can watch, and else at the next poll") {
  REQUIRE(acquire("a"));
  SECTION("watching") {
    waiter rival{store.peer(), time};
    REQUIRE(release("a"));
    CHECK(rival.result());
  }
  SECTION("refused a watch") {
    store.fail_watches();
    waiter rival{store, time};
    REQUIRE(release("a"));
    check_taken_after(2s, rival);
  }
  SECTION("on a lock that has none") {
    waiter rival{raced_lock{store}, time};
    REQUIRE(release("a"));
    check_taken_after(2s, rival);
  }
}

TEST_CASE_METHOD(scene, "a wait ends when its time is up, or on a stop") {
  REQUIRE(acquire("a"));
  waiter rival{store.peer(), time, {.wait = 5s}};
  SECTION("time") { time.advance(5s); }
  SECTION("stop") { rival.stop(); }
  CHECK(rival.result().outcome == outcome::held_by_other);
  CHECK(store.holder() == "a");
}

TEST_CASE_METHOD(scene, "a holder whose record was taken away is waited out") {
  REQUIRE(acquire("a", {.lease_duration = 30s}));
  waiter rival{store.peer(), time};
  time.advance(10s);
  SECTION("cleared") {
    edit([](auto& value) { value.holder.clear(); });
    CHECK(acquire("c").outcome == outcome::held_by_other);
  }
  SECTION("deleted") {
    store.erase();
    time.settle();
    CHECK(stored().mark->state == mark_state::reserved);
    CHECK(acquire("c").outcome == outcome::held_by_other);
  }
  check_taken_after(30s, rival);
}

TEST_CASE_METHOD(scene, "a holder that came and went while a create was under way is waited out") {
  const auto link = store.peer();
  link.fail(requests::reads, 1);  // So that it watches before it finds the lease absent.
  link.silence_watches();
  const auto come_and_go = [&] {
    link.heal();
    static_cast<void>(acquire("a", {.lease_duration = 30s}));
    store.erase();
  };
  waiter rival{watched_raced_lock{{link, come_and_go}}, time};
  time.advance(2s);
  const auto stand_in = stored();
  time.advance(30s - 1ms);
  CHECK(stored() == stand_in);
  time.advance(1ms);
  const auto won = rival.result();
  REQUIRE(won);
  CHECK(won.safe_until > time.now());
}

TEST_CASE_METHOD(scene, "a create that lands after a record came and went begins no term") {
  struct late_lock : raced_lock {
    int creates = 0;
    void create(const tenure::record& value, tenure::duration limit, const tenure::write_reply& reply) {
      if (++creates == 3) store.heal();  // The first lands just before the reservation.
      store.create(value, limit, reply);
    }
  };
  const auto link = store.peer();
  link.block(requests::writes, 1);
  link.conflict();
  steps::acquire_options how{.wait = tenure::unbounded};
  how.request_limit = 1ms;
  waiter rival{late_lock{{link}}, time, how};
  time.advance(2s);
  const auto landed = stored();
  time.advance(15s - 1ms);
  CHECK(stored() == landed);
  time.advance(1ms);
  const auto won = rival.result();
  REQUIRE(won);
  CHECK(won.safe_until > time.now());
}

TEST_CASE_METHOD(scene, "a write that leaves the version where it was counts for nothing") {
  struct undoing_lock : raced_lock {
    static void replace(const tenure::store_version& expected, const tenure::record& /*value*/,
                        tenure::duration /*limit*/, const tenure::write_reply& reply) {
      reply(tenure::written{expected});
    }
  };
  REQUIRE(acquire("a"));
  CHECK(steps::renew(undoing_lock{{store}}, "a", {}, time).outcome == outcome::conflict);
  CHECK(steps::release(undoing_lock{{store}}, "a", {}, time).outcome == outcome::conflict);
  REQUIRE(release("a"));
  CHECK(steps::acquire(undoing_lock{{store}}, "b", {}, time).outcome == outcome::conflict);
}

TEST_CASE_METHOD(scene, "the wall clock judges expiry only when a skew is stated") {
  REQUIRE(acquire("a"));
  time.advance(15s - 1ms);
  CHECK(acquire("b").outcome == outcome::held_by_other);
  time.advance(5s);
  const bool states_skew = GENERATE(true, false);
  waiter rival{store, time, states_skew ? steps::acquire_options{.wall_clock_skew = 5s} : steps::acquire_options{}};
  if (!states_skew) time.advance(15s - 1ms);
  CHECK(store.holder() == "a");
  time.advance(1ms);
  CHECK(rival.result());
}

TEST_CASE_METHOD(scene, "a wait rides out faults, and writes a bid again whose reply was lost") {
  store.fail(requests::reads, 1);
  store.lose_reply();
  store.silence_watches();
  waiter rival{store, time, {.wait = 1min, .request_limit = 1ms}};
  time.advance(2s);
  const auto unanswered = store.peek().value();
  time.advance(2s);
  const auto won = rival.result();
  REQUIRE(won);
  CHECK(*won.token > unanswered.version);
  CHECK(store.count(requests::writes) == 2);
}

TEST_CASE_METHOD(scene, "steps and electors exclude each other, even under one name") {
  REQUIRE(acquire("a"));
  tenure::elector elector{store.peer(), {.identity = "a", .on_event = {}}, time};
  elector.start();
  for (int renewals = 0; renewals < 5; ++renewals) {
    time.advance(10s);
    CHECK_FALSE(elector.current_term());
    REQUIRE(renew("a"));
  }
  REQUIRE(release("a"));
  time.settle();
  REQUIRE(elector.current_term());
  check_refused("a", outcome::held_by_other);

  waiter rival{store.peer(), time};
  time.advance(1min);
  CHECK(store.holder() == "a");
  elector.request_stop();
  CHECK(rival.result());
}

TEST_CASE_METHOD(scene, "an onlooker is told who holds the lease, and writes nothing") {
  CHECK(steps::status(store).outcome == outcome::absent);
  REQUIRE(acquire("a"));
  const auto held = steps::status(store);
  CHECK(held.outcome == outcome::held_by_other);
  CHECK(steps::kind_of_holder(held.lease.value().value) == steps::holder_kind::step);
  store.fail(requests::reads, 1);
  CHECK(steps::status(store).outcome == outcome::unreadable);

  const auto link = store.peer();
  std::stop_source stop;
  std::vector<outcome> seen;
  const auto on_status = [&](const steps::result& now) {
    seen.push_back(now.outcome);
    if (now.outcome == outcome::held_by_other) REQUIRE(release("a"));
    if (now.outcome == outcome::released) store.erase();
    if (now.outcome == outcome::absent) stop.request_stop();
  };
  steps::follow(link, on_status, {.stop = stop.get_token()}, time);
  CHECK(seen == std::vector{outcome::held_by_other, outcome::released, outcome::absent});
  CHECK(link.count(requests::writes) == 0);
}

TEST_CASE_METHOD(scene, "bad settings are refused before any request") {
  using support::contains;
  CHECK_THROWS_WITH(acquire(""), contains("holder"));
  CHECK_THROWS_WITH(renew("\xFF"), contains("holder"));
  CHECK_THROWS_WITH(release(""), contains("holder"));
  CHECK_THROWS_WITH(acquire("a", {.lease_duration = 0s}), contains("lease duration"));
  CHECK_THROWS_WITH(acquire("a", {.wait = -1s}), contains("wait"));
  CHECK_THROWS_WITH(acquire("a", {.wall_clock_skew = -1s}), contains("skew"));
  CHECK_THROWS_WITH(acquire("a", {.retry_period = 0s}), contains("retry period"));
  CHECK_THROWS_WITH(steps::inspect(store, "a", {0s}), contains("request limit"));
  CHECK_THROWS_WITH(steps::status(store, {0s}), contains("request limit"));
  CHECK_THROWS_WITH(steps::follow(store, [](const auto&) {}, {.retry_period = 0s}), contains("retry period"));
  CHECK(store.count() == 0);
}
