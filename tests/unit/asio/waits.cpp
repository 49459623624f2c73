// The Asio header, on a fake lock and a manual clock. The test's own thread runs the loop, unless a case says
// otherwise.

#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>

#include <tenure/asio.hpp>
#include <tenure/elector.hpp>
#include <tenure/lock/memory_lock.hpp>
#include <tenure/manager.hpp>
#include <tenure/testing/fake_lock.hpp>
#include <tenure/testing/fake_locks.hpp>
#include <tenure/testing/manual_clock.hpp>

#include "support/catch.hpp"
#include "support/fixture/process.hpp"

namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using boost::system::error_code;
using tenure::async_term;
using tenure::end_reason;
using verdict = std::optional<error_code>;

const verdict succeeded{error_code{}};
const verdict aborted{asio::error::operation_aborted};

auto store_in(verdict& place) {
  return [&place](error_code error, const auto&... /*term*/) { place = error; };
}

struct asio_rig {
  explicit asio_rig(bool rejoin = false) : elector{lock, {.identity = "a", .rejoin = rejoin, .on_event = {}}, clock} {}

  /// Runs all that is ready.
  void poll() {
    loop.restart();
    loop.poll();
  }

  [[nodiscard]] bool run_until(const std::function<bool()>& condition) {
    return support::eventually([&] {
      poll();
      return condition();
    });
  }

  async_term next_term() {
    async_term begun;
    terms.async_wait_start([&begun](error_code /*error*/, async_term given) { begun = std::move(given); });
    REQUIRE(run_until([&] { return static_cast<bool>(begun); }));
    return begun;
  }

  async_term lead() {
    elector.start({}, terms.work());
    return next_term();
  }

  [[nodiscard]] bool comes_to(tenure::role wanted) const {
    return support::eventually([&] { return elector.status().role == wanted; });
  }

  asio::io_context loop;
  tenure::term_listener terms{loop.get_executor()};
  tenure::testing::fake_lock lock;
  tenure::testing::manual_clock clock;
  tenure::elector<tenure::testing::fake_lock, tenure::testing::manual_clock> elector;
};

/// Works on after *finish*, until `gate` is cancelled.
asio::awaitable<void> drain_until(async_term term, asio::steady_timer& gate, bool& draining) {
  co_await term.async_wait_finish(asio::use_awaitable);
  draining = true;
  try {
    co_await gate.async_wait(asio::use_awaitable);
  } catch (const boost::system::system_error&) {
    draining = false;
  }
}

}  // namespace

TEST_CASE("a stop ends the wait for finish, and the release waits for the term's last copy") {
  asio_rig rig;
  auto term = rig.lead();
  CHECK(term->token() == rig.elector.current_term()->token());
  verdict finish;
  verdict loss;
  term.async_wait_finish(store_in(finish));
  term.async_wait_loss(store_in(loss));
  rig.poll();
  CHECK_FALSE(finish);
  CHECK_FALSE(rig.loop.stopped());  // The waits are outstanding work.

  rig.elector.request_stop();
  REQUIRE(rig.run_until([&] { return finish.has_value(); }));
  CHECK(finish == succeeded);
  CHECK_FALSE(async_term{rig.loop.get_executor(), *term});
  auto copy = term;
  term.reset();
  rig.clock.advance(20s);
  CHECK(copy->valid());
  CHECK(rig.lock.holder() == "a");
  CHECK_FALSE(loss);

  verdict late;
  copy.async_wait_finish(store_in(late));
  CHECK_FALSE(late);  // No handler runs inside the call.
  copy.reset();
  CHECK(rig.elector.join().released);
  rig.poll();
  CHECK(late == succeeded);
  CHECK(loss == aborted);
  CHECK(rig.loop.stopped());
  CHECK_THROWS_AS(copy->valid(), std::logic_error);
}

TEST_CASE("a loop that does not run delays no renewal, no loss and no overrun") {
  asio_rig rig;
  auto term = rig.lead();
  verdict finish;
  verdict loss;
  term.async_wait_finish(store_in(finish));
  term.async_wait_loss(store_in(loss));
  rig.clock.advance(1min);
  CHECK(term->valid());

  rig.lock.block();
  rig.clock.advance(10s);
  CHECK(term->lost());
  rig.clock.advance(5s);
  REQUIRE(support::eventually([&] { return !rig.clock.overruns().empty(); }));
  CHECK_THAT(to_string(rig.clock.overruns().front()), support::contains("an async_term"));
  CHECK_FALSE(finish);

  REQUIRE(rig.run_until([&] { return finish && loss; }));
  CHECK(finish == succeeded);
  CHECK(loss == succeeded);
  term.reset();
  CHECK(rig.elector.join().reason == end_reason::lost);
}

TEST_CASE("cancellation ends one wait, and leaves the others and the term alone") {
  const auto type =
      GENERATE(asio::cancellation_type::terminal, asio::cancellation_type::partial, asio::cancellation_type::total);
  asio_rig rig;
  asio::cancellation_signal signal;
  const auto cancelled = [&](const auto& begin_wait) {
    verdict result;
    begin_wait(asio::bind_cancellation_slot(signal.slot(), store_in(result)));
    signal.emit(asio::cancellation_type::none);
    rig.poll();
    CHECK_FALSE(result);
    signal.emit(type);
    signal.emit(type);
    rig.poll();
    return result == aborted;
  };
  CHECK(cancelled([&](auto token) { rig.terms.async_wait_start(token); }));
  const auto term = rig.lead();
  verdict other;
  term.async_wait_finish(store_in(other));
  CHECK(cancelled([&](auto token) { term.async_wait_finish(token); }));
  CHECK(cancelled([&](auto token) { term.async_wait_loss(token); }));
  CHECK_FALSE(other);
  CHECK_FALSE(term->finishing());
}

TEST_CASE("a handler runs on its own executor, and futures and deferred operations serve as tokens") {
  asio::io_context other_loop;
  asio_rig rig;
  auto started = rig.terms.async_wait_start(asio::use_future);
  rig.elector.start({}, rig.terms.work());
  REQUIRE(rig.run_until([&] { return started.wait_for(0s) == std::future_status::ready; }));
  const auto term = started.get();

  bool ran_there = false;
  auto wait = term.async_wait_finish(asio::deferred);
  std::move(wait)(asio::bind_executor(
      other_loop, [&](error_code /*error*/) { ran_there = other_loop.get_executor().running_in_this_thread(); }));
  other_loop.poll();
  CHECK_FALSE(other_loop.stopped());
  rig.elector.request_stop();
  CHECK(rig.run_until([&] { return other_loop.poll() > 0; }));
  CHECK(ran_there);
}

TEST_CASE("a listener gives each term once, skips one that has finished, and ends its waits when it is closed") {
  asio_rig rig{true};
  rig.elector.start({}, rig.terms.work());
  REQUIRE(rig.comes_to(tenure::role::leader));
  const auto missed = rig.elector.current_term()->token();
  rig.elector.step_down();
  REQUIRE(rig.comes_to(tenure::role::standby));
  rig.clock.advance(10s);

  const auto term = rig.next_term();
  CHECK(term->token() > missed);
  verdict second;
  rig.terms.async_wait_start(store_in(second));
  rig.poll();
  CHECK_FALSE(second);

  rig.terms.close();
  verdict third;
  rig.terms.async_wait_start(store_in(third));
  rig.poll();
  CHECK(second == verdict{asio::error::eof});
  CHECK(third == second);
  CHECK_FALSE(term->finishing());
}

TEST_CASE("no lease is held for a term that was dropped, or that a closed listener cannot hand out") {
  asio_rig rig;
  SECTION("dropped") { rig.lead(); }
  SECTION("closed") {
    rig.terms.close();
    rig.elector.start({}, rig.terms.work());
  }
  REQUIRE(rig.comes_to(tenure::role::ended));
  const auto ended = rig.elector.join();
  CHECK(ended.reason == end_reason::work_done);
  CHECK(ended.released);
}

TEST_CASE("destroying the context destroys a handler that owns what it waits on") {
  auto loop = std::make_unique<asio::io_context>();
  auto terms = std::make_shared<tenure::term_listener>(asio::make_strand(*loop));
  const std::weak_ptr watched = terms;
  bool called = false;
  terms->async_wait_start([terms, &called](error_code /*error*/, const async_term& /*term*/) { called = true; });
  terms.reset();
  CHECK_FALSE(watched.expired());
  loop.reset();
  CHECK(watched.expired());
  CHECK_FALSE(called);
}

TEST_CASE("a coroutine counts as work until it ends, and so does one that it spawns with the term") {
  const bool spawns = GENERATE(false, true);
  asio_rig rig;
  asio::steady_timer gate{rig.loop, asio::steady_timer::time_point::max()};
  bool on_the_loop = false;
  bool draining = false;
  const auto work = [&](async_term term) -> asio::awaitable<void> {
    on_the_loop = rig.loop.get_executor().running_in_this_thread();
    if (!spawns) co_return co_await drain_until(term, gate, draining);
    co_await term.async_wait_finish(asio::use_awaitable);
    asio::co_spawn(rig.loop, drain_until(term, gate, draining), asio::detached);
  };
  rig.elector.start({}, tenure::coroutine_work{rig.loop.get_executor(), work});
  REQUIRE(rig.run_until([&] { return on_the_loop; }));

  rig.elector.request_stop();
  REQUIRE(rig.run_until([&] { return draining; }));
  rig.poll();
  rig.clock.advance(20s);
  CHECK(rig.lock.holder() == "a");
  gate.cancel();
  REQUIRE(rig.run_until([&] { return rig.elector.status().role == tenure::role::ended; }));
  CHECK(rig.elector.join().released);
}

TEST_CASE("a coroutine's exception is the work's failure") {
  asio_rig rig;
  const auto work = [](async_term term) -> asio::awaitable<void> {
    if (term) throw std::runtime_error{"the disk is full"};
    co_return;
  };
  rig.elector.start({}, tenure::coroutine_work{rig.loop.get_executor(), work});
  REQUIRE(rig.run_until([&] { return rig.elector.status().role == tenure::role::ended; }));
  const auto ended = rig.elector.join();
  REQUIRE(ended.reason == end_reason::work_failed);
  CHECK_THROWS_WITH(std::rethrow_exception(ended.error), "the disk is full");
}

TEST_CASE("a coroutine is not called for a term that was lost while the loop was busy") {
  asio_rig rig;
  bool called = false;
  const auto work = [&](async_term /*term*/) -> asio::awaitable<void> {
    called = true;
    co_return;
  };
  std::atomic<bool> spawning{false};
  rig.elector.start({}, [&](const tenure::term& term) {
    spawning = true;
    tenure::coroutine_work{rig.loop.get_executor(), work}(term);
  });
  REQUIRE(support::eventually([&] { return spawning.load(); }));
  rig.lock.block();
  rig.clock.advance(10s);
  REQUIRE(rig.run_until([&] { return rig.elector.status().role == tenure::role::ended; }));
  CHECK(rig.elector.join().reason == end_reason::lost);
  CHECK_FALSE(called);
}

TEST_CASE("a manager runs coroutines in its stages, and hands the terms of several Leases to one listener") {
  asio_rig rig;
  const tenure::testing::fake_locks locks;
  tenure::manager manager{locks, {.identity = "m", .on_event = {}}, rig.clock};
  std::optional<tenure::ready_signal> cache_is_ready;
  bool cache_has_ended = false;
  const auto cache = [&](async_term term, tenure::ready_signal ready) -> asio::awaitable<void> {
    cache_is_ready = ready;
    co_await term.async_wait_finish(asio::use_awaitable);
    cache_has_ended = true;
  };
  manager.add("cache", tenure::coroutine_work{rig.loop.get_executor(), cache}, {.stage = tenure::stage::caches});
  manager.add("orders", rig.terms.work(), {.lease = {.name = "orders"}});
  manager.add("stock", rig.terms.work(), {.lease = {.name = "stock"}});
  manager.start();
  REQUIRE(rig.run_until([&] { return cache_is_ready.has_value(); }));
  CHECK_FALSE(manager.health().ready());
  (*cache_is_ready)();
  std::vector terms{rig.next_term(), rig.next_term()};
  CHECK(terms.front()->lease() != terms.back()->lease());

  manager.request_stop();
  REQUIRE(rig.run_until([&] { return terms.front()->finishing() && terms.back()->finishing(); }));
  CHECK(locks.lease("orders").holder() == "m");
  CHECK_FALSE(cache_has_ended);
  terms.clear();
  REQUIRE(rig.run_until([&] { return cache_has_ended; }));
  rig.poll();
  CHECK(manager.join().exit_code() == 0);
  CHECK(locks.lease("orders").holder().empty());
}

TEST_CASE("on a pool of threads, each wait ends once when its cancellation races with the stop") {
  constexpr int waits = 16;
  for (int round = 0; round < 30; ++round) {
    std::atomic<int> ended{0};
    std::vector<asio::cancellation_signal> signals(waits);
    asio::thread_pool pool{3};
    const tenure::term_listener terms{pool.get_executor()};
    tenure::elector elector{tenure::memory_lock{}, {.on_event = {}}};
    elector.start({}, terms.work());
    auto term = terms.async_wait_start(asio::use_future).get();
    for (auto& signal : signals) {
      const auto strand = asio::make_strand(pool);
      const auto count = [term, &ended](error_code /*error*/) { ++ended; };
      term.async_wait_finish(asio::bind_cancellation_slot(signal.slot(), asio::bind_executor(strand, count)));
      if (&signal == &signals.at(waits / 2)) elector.request_stop();
      asio::post(strand, [&signal] { signal.emit(asio::cancellation_type::terminal); });
    }
    term.reset();
    CHECK(elector.join().released);
    CHECK(ended == waits);
    pool.join();
  }
}
