// Two elections on one driver. The first runs short of memory or of workers, and the second must not notice.

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "support/shortage.hpp"
#include "unit/core/remote_lock.hpp"
#include "unit/core/rig.hpp"

namespace shared_driver {

using namespace std::chrono_literals;
using rig::fake_lock;
using rig::journal;
using shortage::acting_as;
using shortage::for_good;
using shortage::remote_lock;
using shortage::resource;
using shortage::timer_sleeps;
using support::eventually;

constexpr tenure::timings quick{1h, 50min, 5ms};

/// A callback that adds its argument to `to`, and is itself short of nothing.
template <class Value>
auto recorder(journal<Value>& to) {
  return [&to](const Value& value) {
    const acting_as user{false};
    to.add(value);
  };
}

/// An election that leads, and whose driver's threads are under test.
struct bystander {
  bystander() {
    const acting_as under_test{true};
    elector.start();
    REQUIRE(keeps_renewing());
  }

  [[nodiscard]] bool keeps_renewing() const {
    const auto before = elector.status().renewals;
    return eventually([&] { return elector.status().renewals >= before + 3; });
  }

  const int sleeps_before = timer_sleeps();
  tenure::driver<> driver;
  tenure::elector<remote_lock> elector{{}, {.timings = quick, .on_event = nullptr}, driver};
};

/// While it lives, a job that is posted to the driver's workers has a thread, but one that has yet to run.
class slow_workers {
 public:
  template <class Clock>
  explicit slow_workers(const tenure::driver<Clock>& driver) {
    const acting_as under_test{true};
    constexpr int more_than_workers = 16;
    for (int i = 0; i < more_than_workers; ++i) {
      tenure::detail::access::state(driver)->workers()->post([over = over_] { over->wait(false); });
    }
    REQUIRE(eventually([] { return shortage::held_threads() > 0; }));
  }
  slow_workers(const slow_workers&) = delete;
  slow_workers& operator=(const slow_workers&) = delete;
  ~slow_workers() {
    *over_ = true;
    over_->notify_all();
  }

 private:
  shortage::slow_start held_;
  std::shared_ptr<std::atomic<bool>> over_ = std::make_shared<std::atomic<bool>>(false);
};

TEST_CASE("an election that has no memory holds up no other, and its callbacks come once there is some") {
  std::size_t nth = 1;
  for (bool reached = true; reached; ++nth) {
    CAPTURE(nth);
    const bystander second;
    journal<std::string> leaders;
    journal<tenure::event> events;
    journal<tenure::outcome> outcomes;
    std::atomic<int> starts{0};
    std::atomic<int> stops{0};
    tenure::elector first{remote_lock{},
                          {.identity = "a",
                           .timings = quick,
                           .on_started_leading =
                               [&](const tenure::term& term) {
                                 static_cast<void>(term.finish_token());
                                 ++starts;
                               },
                           .on_stopped_leading = [&] { ++stops; },
                           .on_new_leader = recorder(leaders),
                           .on_ended = recorder(outcomes),
                           .on_event = recorder(events)},
                          second.driver};
    {
      const shortage::plan starved{resource::memory, nth, for_good};
      first.start();
      REQUIRE(eventually([&] { return starts > 0 || shortage::refusals() > 0; }));
      first.request_stop();
      REQUIRE(eventually([&] { return !outcomes.all().empty() || shortage::refusals() > 0; }));
      REQUIRE(second.keeps_renewing());
      reached = shortage::refusals() > 0;
    }
    const auto result = first.join();
    CHECK(outcomes.await().reason == result.reason);
    events.await([](const tenure::event& happened) { return happened.kind == tenure::event_kind::ended; });
    CHECK(outcomes.all().size() == 1);
    CHECK(std::ranges::count(events.all(), tenure::event_kind::ended, &tenure::event::kind) == 1);
    if (first.status().terms > 0) CHECK(std::ranges::count(leaders.all(), "a") == 1);
    CHECK(stops == starts);
    CHECK(timer_sleeps() == second.sleeps_before);
  }
  CHECK(nth > 20);
}

TEST_CASE("a notification that found no memory is tried again by the timer") {
  int deferred = 0;
  for (std::size_t nth = 1, refused = 1; refused > 0; ++nth) {
    CAPTURE(nth);
    const rig::world w;
    const tenure::driver driver{w.clock};
    journal<std::string> leaders;
    tenure::elector first{
        w.store.peer(), {.campaign = false, .on_new_leader = recorder(leaders), .on_event = [](auto&) {}}, driver};
    tenure::elector second{remote_lock{}, {.timings = quick, .on_event = nullptr}, driver};
    {
      const acting_as under_test{true};
      first.start();
      second.start();
    }
    REQUIRE(eventually([&] { return second.status().terms == 1; }));
    w.clock.advance(1s);
    const auto renewals_before = second.status().renewals;
    std::optional<shortage::plan> starved{std::in_place, resource::memory, nth, for_good};
    w.store.overwrite(rig::foreign(w, "x", 15s));
    std::jthread time{[&] { w.clock.advance(10ms); }};  // It would not return while the driver was held up.
    const bool renews = eventually([&] { return second.status().renewals > renewals_before; });
    refused = shortage::refusals();
    starved.reset();
    time.join();
    REQUIRE(renews);

    w.clock.advance(tenure::detail::shortage_pause);
    if (first.status().role == tenure::role::ended) continue;  // It had no memory for a decision.
    deferred += refused > 0 ? 1 : 0;
    leaders.await([](const std::string& leader) { return leader == "x"; });
    first.request_stop();
    first.join();
    CHECK(std::ranges::count(leaders.all(), "x") == 1);
  }
  CHECK(deferred > 0);
}

TEST_CASE("a loss is signalled, and the work is stopped, though there is no memory") {
  const bystander second;
  journal<tenure::term> terms;
  std::atomic<bool> stopped{false};
  const fake_lock store;
  tenure::elector first{remote_lock{store},
                        {.timings = quick,
                         .on_started_leading = recorder(terms),
                         .on_stopped_leading = [&] { stopped = true; },
                         .on_event = nullptr},
                        second.driver};
  first.start();
  const auto term = terms.await();
  const auto lost = term.lost_token();
  const auto finish = term.finish_token();
  std::atomic<bool> in_order{false};
  const std::stop_callback on_lost{lost, [&] { in_order = finish.stop_requested(); }};
  {
    const shortage::plan starved{resource::memory, 1, for_good};
    store.erase();
    CHECK(eventually([&] { return in_order && stopped; }));
    CHECK(second.keeps_renewing());
  }
  CHECK(first.join().reason == tenure::end_reason::lost);
  CHECK(timer_sleeps() == second.sleeps_before);
}

TEST_CASE("while a worker is slow to stop the finish token, the work waits for that and the driver does not") {
  const bystander second;
  const bool sleeps = GENERATE(true, false);
  journal<tenure::term> terms;
  journal<bool> found_stopped;
  std::stop_token finish;
  rig::gate finished;
  tenure::elector first{remote_lock{},
                        {.timings = quick,
                         .on_stopped_leading = [&] { found_stopped.add(finish.stop_requested()); },
                         .on_event = nullptr},
                        second.driver};
  first.start({}, [&](const tenure::term& term) {
    finish = term.finish_token();
    terms.add(term);
    if (!sleeps) return finished.wait();
    term.wait();
    found_stopped.add(finish.stop_requested());
  });
  const auto term = terms.await();
  {
    const slow_workers slow{second.driver};
    first.request_stop();
    CHECK(eventually([&] { return term.finishing(); }));
    CHECK(second.keeps_renewing());
    finished.open();
    CHECK(second.keeps_renewing());
    CHECK(timer_sleeps() == second.sleeps_before);
    CHECK_FALSE(finish.stop_requested());
  }
  CHECK(first.join().released);
  CHECK(found_stopped.all() == std::vector(sleeps ? 2U : 1U, true));
}

TEST_CASE("the manual clock and join wait for a worker that is slow to stop a token") {
  const rig::world w;
  const tenure::driver driver{w.clock};
  journal<tenure::term> terms;
  const auto lock = w.store.peer();
  tenure::elector elector{lock,
                          {.on_started_leading = recorder(terms), .on_event = nullptr},
                          driver,
                          tenure::let_expire{},
                          tenure::stop_and_detach{}};
  {
    const acting_as under_test{true};
    elector.start();
  }
  const auto term = terms.await();
  const auto finish = term.finish_token();
  const auto lost = term.lost_token();
  const int sleeps_before = timer_sleeps();
  std::optional<slow_workers> slow{std::in_place, driver};
  const std::jthread catch_up{[&] {
    static_cast<void>(eventually([&] { return term.lost(); }));
    std::this_thread::sleep_for(50ms);  // Time for a caller that does not wait to be caught.
    slow.reset();
  }};
  SECTION("advance") {
    lock.block();
    w.clock.advance(10s);
  }
  SECTION("join") {
    elector.request_stop();
    elector.join();
  }
  CHECK(lost.stop_requested());
  CHECK(finish.stop_requested());
  CHECK(timer_sleeps() == sleeps_before);
}

}  // namespace shared_driver
