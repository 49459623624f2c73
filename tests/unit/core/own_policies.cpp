// Policies other than the defaults, some of which misbehave.

#include <memory>
#include <optional>

#include "unit/core/rig.hpp"

using namespace rig;

namespace {

struct stale_proof {
  static constexpr bool releases = true;
  std::optional<tenure::work_ended> kept;
  void conclude(tenure::held_lease& lease, tenure::work_ended proof) {
    if (kept) return lease.release(std::move(*kept));
    kept = std::move(proof);
  }
};

struct sticking_lock : fake_lock {
  std::shared_ptr<gate> entered = std::make_shared<gate>();
  std::shared_ptr<gate> unstuck = std::make_shared<gate>();
  void replace(const tenure::store_version& /*expected*/, const tenure::record& /*value*/, tenure::duration /*limit*/,
               const tenure::write_reply& /*reply*/) const {
    entered->open();
    unstuck->wait();
    throw std::runtime_error{"broken"};
  }
};

}  // namespace

TEST_CASE("another term's proof releases nothing") {
  const world w;
  basic_replica<stale_proof> a{w, "a"};
  a.lead();
  a.elector.step_down();
  a.await(event_kind::stopped_leading);
  CHECK(w.store.holder() == "a");
  w.clock.advance(21s);
  a.terms.await(2);
  CHECK_FALSE(a.stop().released);
  CHECK_THAT(a.await(event_kind::warning).message, support::contains("another term"));
  CHECK(w.store.holder() == "a");
}

TEST_CASE("stop_and_detach signals and returns at once, and let_expire writes nothing") {
  const world w;
  using detaching = basic_replica<tenure::let_expire, tenure::stop_and_detach>;
  CHECK_THROWS_WITH(detaching(w, "a", {.rejoin = true}), support::contains("rejoin"));
  detaching a{w, "a"};
  replica b{w, "b"};
  const auto term = a.lead();
  const auto guard = term.hold();
  b.start();
  CHECK(a.stop().exit_code() == 0);
  CHECK(term.lost_token().stop_requested());
  CHECK(a.lock.count(requests::writes) == 1);
  check_takes_over_after(b, 15s);
  w.clock.advance(1min);
  CHECK(w.clock.overruns().empty());
}

TEST_CASE("a lock that blocks the driver delays no loss, and shows as a stall") {
  const sticking_lock lock;
  journal<tenure::term> terms;
  tenure::elector elector{lock,
                          {.timings = {1h, 2s, 100ms},
                           .on_started_leading = [&](const tenure::term& term) { terms.add(term); },
                           .on_event = nullptr}};
  elector.start();
  const auto term = terms.await();
  lock.entered->wait();
  gate lost;
  const std::stop_callback on_lost{term.lost_token(), [&] { lost.open(); }};
  lost.wait();
  CHECK(support::eventually([&] { return elector.status().stalled; }));
  lock.unstuck->open();
  CHECK(elector.join().exit_code() == 75);
}
