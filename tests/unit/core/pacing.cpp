// Many releases on one driver.

#include <atomic>
#include <list>

#include "support/fixture/process.hpp"
#include "unit/core/rig.hpp"

namespace pacing {

using namespace rig;

constexpr std::size_t at_once = tenure::detail::release_queue::most_under_way;

/// More leaders than may release at once.
struct fleet {
  /// By default, no renewal comes in between.
  explicit fleet(tenure::duration grace_period = 25s, tenure::timings timings = {24h, 20h, 10h}) {
    const tenure::elector_options options{.identity = "a",
                                          .timings = timings,
                                          .grace_period = grace_period,
                                          .on_event = [this](const tenure::event& happened) {
                                            if (happened.kind == event_kind::stopped_leading) stopped.add(true);
                                          }};
    for (const auto& lock : locks) electors.emplace_back(lock, options, threads).start();
    clock.settle();
  }

  /// Those whose release has been applied.
  [[nodiscard]] std::size_t vacant() const {
    clock.settle();
    return static_cast<std::size_t>(std::ranges::count(locks, "", &fake_lock::holder));
  }

  /// Returns when the first releases have been applied, and wait for their answers.
  void end_terms(bool for_good) {
    for (const auto& lock : locks) lock.delay_reply(fake_lock::always);
    for (auto& one : electors) for_good ? one.request_stop() : one.step_down();
    stopped.await(at_once);
    REQUIRE(vacant() == at_once);
  }

  manual_clock clock;
  tenure::driver<manual_clock> threads{clock};
  std::vector<fake_lock> locks = std::vector<fake_lock>(at_once + 20);
  journal<bool> stopped;
  std::list<tenure::elector<fake_lock, manual_clock>> electors;
};

TEST_CASE("releases take turns, and each one's limit starts when it is sent") {
  fleet f;
  f.end_terms(true);
  f.clock.advance(1s);
  CHECK(f.vacant() == at_once);

  // The first are given up, which makes room for the rest, whose own four seconds begin now.
  std::vector<fake_lock> waiting;
  std::ranges::copy_if(f.locks, std::back_inserter(waiting), [](const auto& lock) { return lock.holder() == "a"; });
  f.clock.advance(3s);
  f.stopped.await(std::ssize(f.locks));
  CHECK(f.vacant() == f.locks.size());
  f.clock.advance(1s);
  for (const auto& lock : waiting) lock.heal();
  std::size_t released = 0;
  for (auto& one : f.electors) released += one.join().released ? 1U : 0U;
  CHECK(released >= waiting.size());
}

TEST_CASE("a release that waits for its turn is renewed only once half of its term is gone") {
  fleet f{25s, {9s, 6s, 1s}};
  f.end_terms(true);
  const auto waiting = *std::ranges::find(f.locks, "a", &fake_lock::holder);
  const auto requests = waiting.count();
  f.clock.advance(3s - 1ns);
  CHECK(waiting.count() == requests);
  f.clock.advance(1ns);
  CHECK(waiting.count() == requests + 1);
  CHECK(waiting.holder() == "a");
  for (const auto& lock : f.locks) lock.heal();
}

TEST_CASE("only the first elections of a driver watch a lock that they find free") {
  manual_clock clock;
  const tenure::driver<manual_clock> threads{clock};
  std::atomic<int> warnings{0};
  const auto count = [&](const tenure::event& happened) { warnings += happened.error ? 1 : 0; };
  std::list<tenure::elector<fake_lock, manual_clock>> electors;
  while (electors.size() < 40) {
    const fake_lock lock;
    lock.fail_watches();
    lock.delay_reply(fake_lock::always);
    electors.emplace_back(lock, tenure::elector_options{.identity = "a", .on_event = count}, threads).start();
  }
  clock.settle();
  electors.clear();  // Which delivers their events.
  CHECK(warnings == 32);
}

TEST_CASE("step-downs take turns too, and each answer admits one more") {
  fleet f;
  f.end_terms(false);
  std::ranges::find(f.locks, "", &fake_lock::holder)->heal();
  f.stopped.await(at_once + 1);
  CHECK(f.vacant() == at_once + 1);
  for (const auto& lock : f.locks) lock.heal();
  f.stopped.await(std::ssize(f.locks));
  CHECK(f.vacant() == f.locks.size());
}

TEST_CASE("a release waits for its turn no longer than the grace period") {
  fleet f{500ms};
  f.end_terms(true);
  f.clock.advance(500ms - 1ns);
  CHECK(f.vacant() == at_once);
  f.clock.advance(1ns);
  f.stopped.await(std::ssize(f.locks));
  CHECK(f.vacant() == f.locks.size());
  for (const auto& lock : f.locks) lock.heal();
}

}  // namespace pacing
