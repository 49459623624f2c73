// Electors that are stopped or destroyed at awkward moments.

#include <memory>
#include <optional>
#include <thread>

#include "unit/core/rig.hpp"

using namespace rig;

TEST_CASE("callbacks may stop, step down from and destroy their elector") {
  const world w;
  std::optional<replica> a;
  gate done;
  const auto start_with = [&](tenure::elector_options options) {
    a.emplace(w, "a", std::move(options));
    a->elector.start();
  };

  SECTION("stop") {
    start_with({.on_started_leading = [&](auto) { a->elector.request_stop(); }});
    CHECK(a->elector.join().released);
  }
  SECTION("step down") {
    start_with({.on_started_leading = [&](auto) { a->elector.step_down(); },
                .on_stopped_leading = [&] { a->elector.request_stop(); }});
    CHECK(a->elector.join().released);
  }
  SECTION("join is refused") {
    start_with({.on_started_leading = [&](auto) { a->elector.join(); }});
    CHECK_THROWS_AS(std::rethrow_exception(a->elector.join().error), std::logic_error);
  }
  SECTION("destroy") {
    gate started;
    start_with({.on_started_leading =
                    [&](auto) {
                      started.wait();
                      a.reset();
                      done.open();
                    },
                .on_event = nullptr});
    started.open();
    done.wait();
    CHECK(support::eventually([&] { return w.store.holder().empty(); }));
  }
}

TEST_CASE("an elector destroyed while leading stops its work and releases, and its term stays usable") {
  const world w;
  auto a = std::make_unique<replica>(w, "a");
  const auto term = a->lead();
  const auto lock = a->lock;
  SECTION("the lock answers") {}
  SECTION("the lock answers late") { lock.block(); }
  a.reset();
  CHECK(term.finishing());
  lock.heal();
  CHECK(support::eventually([&] { return w.store.holder().empty(); }));
  CHECK_FALSE(term.valid());
  CHECK_FALSE(term.sleep_for(1h));
  CHECK(term.time_left() == 0s);
}

TEST_CASE("an elector's callbacks are destroyed with it, by its destroyer") {
  const world w;
  journal<std::thread::id> destroyers;
  const auto capture = [&] {
    return
        [note = std::shared_ptr<void>{nullptr, [&](void*) { destroyers.add(std::this_thread::get_id()); }}](auto...) {};
  };
  auto a = std::make_unique<replica>(w, "a",
                                     tenure::elector_options{.on_stopped_leading = capture(), .on_overrun = capture()});
  a->elector.start({}, [kept = capture()](const tenure::term& term) { term.wait(); });
  a->terms.await();
  if (GENERATE(true, false)) a->lock.block();
  const auto lock = a->lock;
  a.reset();
  CHECK(destroyers.all() == std::vector(3, std::this_thread::get_id()));
  lock.heal();
}

TEST_CASE("a notification that destroys the elector still waits for the work") {
  const world w;
  std::optional<replica> a;
  journal<std::string> order;
  a.emplace(w, "a",
            tenure::elector_options{.on_stopped_leading = [&] { order.add("stopped"); },
                                    .on_error =
                                        [&](auto&) {
                                          order.await();
                                          a.reset();
                                          order.add("destroyed");
                                        }});
  a->lead();
  a->lock.fail(requests::writes, 1);
  w.clock.advance(2s);
  order.add("armed");
  order.await(3);
  CHECK(order.all() == std::vector<std::string>{"armed", "stopped", "destroyed"});
}
