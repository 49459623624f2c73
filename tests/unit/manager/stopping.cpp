// How a manager and its groups stop.

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <future>
#include <memory>
#include <optional>

#include "unit/manager/bench.hpp"

namespace bench {

TEST_CASE("normal stop: the lock is held while the work winds down, and released only afterwards") {
  gate drained;
  std::string holder_at_the_end;
  pod a;
  a.manager.add("leader", [&, work = a.worker("leader", &drained)](const term& current) {
    work(current);
    holder_at_the_end = a.holder();
  });
  a.add("probes", {stage::probes});
  a.start();
  a.await("leader started");
  a.manager.request_stop();
  a.await("leader stopping");

  const auto writes = a.locks.lease("main").count(rig::requests::writes);
  a.clock.advance(20s);
  CHECK(a.locks.lease("main").count(rig::requests::writes) == writes + 10);
  CHECK(a.manager.health().live());
  CHECK_FALSE(a.saw("probes stopped"));

  drained.open();
  CHECK(a.manager.join().exit_code() == 0);
  CHECK(holder_at_the_end == "a");
  CHECK(a.holder().empty());
}

TEST_CASE("renewal failure: every leader runnable has ended before run returns") {
  gate drained;
  pod a;
  a.add("slow", {}, &drained);
  a.add("quick");
  a.add("cache", {stage::caches});
  auto running = std::async(std::launch::async, [&] {
    const auto code = a.manager.run({}).exit_code();
    return std::pair{code, a.order_of("stopped")};
  });
  a.await("slow started");
  a.await("quick started");
  a.locks.lease("main").block();
  a.clock.advance(10s);
  a.await("quick stopped");
  a.await_event("the manager is stopping: the Lease \"default/main\" was lost");
  CHECK_FALSE(a.manager.health().ready());
  CHECK(running.wait_for(0s) == std::future_status::timeout);
  drained.open();
  CHECK(running.get() == std::pair{75, lines{"quick", "slow", "cache"}});
}

TEST_CASE("a guard counts as work, in a stage as under a Lease") {
  rig::journal<std::shared_ptr<tenure::work_guard>> guards;
  pod a;
  const auto leaves_a_guard = [&](const term& current) {
    guards.add(std::make_shared<tenure::work_guard>(current.hold()));
    current.wait();
  };
  a.manager.add("task", leaves_a_guard, {stage::tasks});
  a.add("cache", {stage::caches});
  a.start();
  const auto of_task = guards.await(1);
  a.manager.add("leader", leaves_a_guard);
  const auto of_leader = guards.await(2);
  a.manager.request_stop();
  a.clock.advance(5s);
  CHECK(a.holder() == "a");
  of_leader->reset();
  a.await_event("released");
  a.clock.advance(5s);
  CHECK_FALSE(a.saw("cache stopped"));
  of_task->reset();
  CHECK(a.manager.join().exit_code() == 0);
}

TEST_CASE("handover waits for no server, no delay and no other Lease, and takes no time") {
  gate drained;
  pod a{{.shutdown_delay = 5s}};
  a.add("server", {stage::webhooks});
  a.add("task", {stage::tasks});
  a.add("quick");
  a.add("slow", own("other"), &drained);
  a.start();
  a.await("slow started");
  a.await("quick started");
  pod b{{.identity = "b"}, a.locks.peer(), a.clock};
  b.add("quick");
  b.start();
  CHECK_FALSE(b.manager.health().leading());

  a.manager.request_stop();
  CHECK_FALSE(a.manager.health().ready());
  CHECK_FALSE(a.manager.health().leases.at(0).serving);
  b.await("quick started");
  CHECK(a.saw("quick stopped"));
  CHECK(a.holder("other") == "a");

  drained.open();
  a.await_event("other ended");
  a.clock.advance(5s - 1ns);
  CHECK(a.order_of("stopped") == lines{"quick", "slow"});
  a.clock.advance(1ns);
  CHECK(a.manager.join().exit_code() == 0);
  CHECK(a.order_of("stopped") == lines{"quick", "slow", "task", "server"});
}

TEST_CASE("a standby that is stopped just as the leader releases runs nothing, and holds nothing") {
  for (int round = 0; round < 50; ++round) {
    pod a;
    a.add("work");
    a.start();
    a.await("work started");
    pod b{{.identity = "b"}, a.locks.peer(), a.clock};
    b.add("work");
    b.start();
    // The release reaches the standby, whose acquiring write is then in flight when the stop comes.
    b.locks.lease("main").delay_reply();
    a.stop();
    if (round % 2 == 0) REQUIRE(eventually([&] { return b.holder() == "b"; }));
    b.manager.request_stop();
    b.locks.lease("main").heal();
    CHECK(b.manager.join().exit_code() == 0);
    CHECK(b.diary.all().empty());
    CHECK(b.holder().empty());
  }
}

TEST_CASE("an error stops the manager in order, the Lease is released, and all errors are kept") {
  const stage culprit = GENERATE(stage::caches, stage::leader);
  gate fail;
  pod a;
  a.add("leader");
  a.add("probes", {stage::probes});
  a.manager.add("second", throwing_at_finish("also broken"), {stage::tasks});
  const auto failing = [&](const term&) {
    fail.wait();
    throw std::domain_error{"broken"};
  };
  a.manager.add("first", failing, {culprit});
  a.start();
  a.await("leader started");
  fail.open();
  const auto outcome = a.manager.join();
  CHECK(outcome.exit_code() == 1);
  CHECK(a.order_of("stopped") == lines{"leader", "probes"});
  CHECK(a.holder().empty());
  REQUIRE(outcome.errors.size() == 2);
  CHECK(outcome.errors[0].runnable == "first");
  CHECK_FALSE(outcome.errors[0].excused);
  CHECK_THROWS_AS(std::rethrow_exception(outcome.errors[0].error), std::domain_error);
  CHECK(outcome.errors[1].message == "also broken");
  CHECK(outcome.errors[1].excused);
}

TEST_CASE("an error after a requested stop is logged, and is no failure") {
  pod a;
  a.manager.add("leader", throwing_at_finish("context canceled"));
  a.start();
  REQUIRE(eventually([&] { return a.manager.health().leading(); }));
  const auto outcome = a.stop();
  CHECK(outcome.exit_code() == 0);
  CHECK(outcome.errors.size() == 1);
  CHECK(a.holder().empty());
  CHECK(a.events.all().back() == "tenure ended: the manager ended with code 0");
  a.await_event("work_failed: \"leader\": context canceled");
}

TEST_CASE("one grace period covers the whole stop, and the overrun names only what ignored it") {
  gate drained;
  gate obeyed;
  pod a;
  a.add("cache", {stage::caches});
  a.add("polite");

  SECTION("leader work, whose Lease is not released") {
    a.add("deaf", {}, &obeyed);
    a.start();
    a.await("deaf started");
    a.manager.request_stop();
    a.await("polite stopped");
    a.clock.advance(25s - 1ns);
  }
  SECTION("a task, after leader work has used up most of the time") {
    a.add("slow", {}, &drained);
    a.add("deaf", {stage::tasks}, &obeyed);
    a.start();
    a.await("slow started");
    a.manager.request_stop();
    a.clock.advance(20s);
    drained.open();
    a.await("deaf stopping");
    a.clock.advance(5s - 1ns);
  }
  CHECK(a.clock.overruns().empty());
  a.clock.advance(1ns);
  const auto late = a.await_overrun();
  CHECK(std::ranges::count(late.work, "deaf") == 1);
  CHECK(std::ranges::count(late.work, "cache") == 0);
  CHECK_FALSE(late.after_loss);
  CHECK(a.holder() == (late.lease == "tasks" ? "" : "a"));
  obeyed.open();
}

TEST_CASE("a stage whose turn is yet to come has only what is left of the grace period for its writes") {
  gate drained;
  pod a;
  std::promise<term> task;
  a.add("slow", {}, &drained);
  a.manager.add("task",
                [&](const term& during) {
                  task.set_value(during);
                  during.wait();
                },
                {.stage = stage::tasks});
  a.start();
  a.await("slow started");
  const auto during = task.get_future().get();
  a.manager.request_stop();
  a.clock.advance(10s);
  CHECK(tenure::detail::access::state(during)->grace_left() == 15s);
  drained.open();
}

TEST_CASE("a release that hangs is not charged to the stages after it") {
  gate drained;
  pod a{{.grace_period = 1s}};
  a.add("cache", {stage::caches}, &drained);
  a.add("leader");
  a.start();
  a.await("leader started");
  a.locks.lease("main").block();
  a.manager.request_stop();
  a.await_event("stopped_leading");
  a.await_event("no leader work runs");
  // Asking for health also waits until the manager has finished the step that it is in.
  CHECK(a.manager.health().leases.at(0).election.role == tenure::role::finishing);
  a.clock.advance(4s);
  a.await("cache stopping");
  CHECK(a.manager.health().leases.at(0).election.role == tenure::role::ended);
  a.clock.settle();
  CHECK(a.clock.overruns().empty());
  drained.open();
  CHECK(a.manager.join().exit_code() == 0);
}

TEST_CASE("the child in which a task ignores its stop", "[.child]") {
  tenure::manager manager{tenure::testing::fake_locks{}, {.grace_period = 100ms}};
  const auto deaf = [&](const term&) {
    manager.request_stop();
    gate{}.wait();
  };
  manager.add("deaf", deaf, {stage::tasks});
  manager.run({});
}

TEST_CASE("a task that ignores its stop ends the process, by name") {
  const auto child = support::run({TENURE_BIN_DIR "/manager_test", "[child]"});
  CHECK(child.code == 70);
  CHECK_THAT(child.err, contains("tasks overrun: \"deaf\" still running after the grace period"));
}

namespace plan = tenure::plan;
using as_in_go = tenure::stop_plan<plan::stop<stage::tasks>, plan::stop<stage::leader>, plan::stop<stage::caches>,
                                   plan::stop<stage::webhooks>, plan::release, plan::stop<stage::probes>>;

TEST_CASE("while earlier stages stop, leader work keeps the manager's rules") {
  gate task_done;
  basic_pod<as_in_go> a{{.rejoin = true}};
  rig::journal<tenure::term> terms;
  a.add("task", {stage::tasks}, &task_done);
  a.manager.add("leader", [&](const tenure::term& term) {
    terms.add(term);
    term.wait();
  });
  a.start();
  auto guard = terms.await().hold();
  a.manager.request_stop();
  a.await("task stopping");

  SECTION("its guards fall under the one grace period") {
    a.clock.advance(20s);
    task_done.open();
    terms.await().wait();
    REQUIRE(
        support::eventually([&] { return a.manager.health().leases.at(0).election.role == tenure::role::finishing; }));
    a.clock.advance(5s);
    CHECK_FALSE(a.await_overrun().after_loss);
    guard.reset();
  }
  SECTION("a loss is a loss, although it would rejoin") {
    guard.reset();
    a.locks.lease("main").block();
    a.clock.advance(10s);
    CHECK(terms.await().lost());
    task_done.open();
    CHECK(a.manager.join().exit_code() == 75);
  }
}

TEST_CASE("a user's plan is followed, and its Lease is renewed until its release") {
  gate task_done;
  gate leader_done;
  gate server_done;
  basic_pod<as_in_go> a;
  a.add("task", {stage::tasks}, &task_done);
  a.add("leader", {}, &leader_done);
  a.add("server", {stage::webhooks}, &server_done);
  a.start();
  a.await("leader started");
  a.manager.request_stop();
  a.await("task stopping");
  a.clock.advance(5s);
  CHECK_FALSE(a.saw("leader stopping"));
  task_done.open();
  a.await("leader stopping");

  SECTION("in good time") {
    leader_done.open();
    a.await("server stopping");
    a.clock.advance(19s);
    CHECK(a.holder() == "a");
    CHECK(a.manager.health().leases.at(0).election.token.has_value());
    CHECK(a.clock.overruns().empty());
  }
  SECTION("under the same grace period") {
    a.clock.advance(20s);
    CHECK(a.await_overrun().work == lines{"leader"});
    leader_done.open();
  }
  server_done.open();
  CHECK(a.manager.join().exit_code() == 0);
  CHECK(a.holder().empty());
}

TEST_CASE("stop_and_wait on a group returns to every caller only when the group has ended") {
  const tenure::placement where = GENERATE(own("other"), tenure::placement{stage::tasks});
  gate drained;
  pod a;
  a.add("bystander");
  const auto group = a.add("work", where, &drained);
  a.start();
  a.await("work started");
  std::vector<std::future<bool>> callers(4);
  for (auto& caller : callers) {
    caller = std::async(std::launch::async, [&] {
      group.stop_and_wait();
      return a.saw("work stopped") && a.holder("other").empty();
    });
  }
  a.await("work stopping");
  a.clock.advance(3s);
  drained.open();
  for (auto& caller : callers) CHECK(caller.get());
  group.stop_and_wait();
  CHECK_FALSE(a.add("more", where));
  CHECK(a.manager.health().ready());
  CHECK(eventually([&] { return a.manager.health().leading(); }));
}

TEST_CASE("stop_and_wait never starts what had not started, and outlives its manager") {
  tenure::runnable_group kept;
  {
    pod a;
    a.add("cache", {stage::caches}).stop_and_wait();
    a.add("never", own("other")).stop_and_wait();
    kept = a.add("leader");
    a.start();
    a.await("leader started");
    CHECK(a.diary.all() == lines{"leader started"});
    CHECK(a.locks.lease("other").count() == 0);
  }
  kept.step_down();
  kept.stop_and_wait();
}

TEST_CASE("stopping, stepping down and destroying from inside never deadlock") {
  SECTION("a runnable") {
    tenure::runnable_group mine;
    pod a;
    mine = a.manager.add("leader", [&](const term& current) {
      a.diary.add("leader started");
      if (a.order_of("started").size() == 1) {
        mine.step_down();
        return current.wait();
      }
      a.manager.request_stop();
      try {
        mine.stop_and_wait();
      } catch (const std::logic_error&) {
        a.manager.join();
      }
    });
    a.start();
    a.await_event("released");
    a.clock.advance(6s);
    const auto outcome = a.manager.join();
    CHECK(outcome.exit_code() == 0);
    CHECK_THAT(outcome.errors.at(0).message, contains("join() from its own runnable"));
  }
  SECTION("the last owner") {
    const bool from_observer = GENERATE(false, true);
    const tenure::testing::fake_locks locks;
    const auto started = std::make_shared<gate>();
    const auto gone = std::make_shared<gate>();
    std::optional<decltype(pod::manager)> manager;
    const auto destroy = [&manager, started, gone] {
      started->wait();
      manager.reset();
      gone->open();
    };
    const auto observer = [=](const tenure::event& happened) {
      if (from_observer && happened.kind == tenure::event_kind::started_leading) destroy();
    };
    manager.emplace(locks, tenure::manager_options{.lease = "main", .on_event = observer});
    manager->add("leader", [=](const term& current) { from_observer ? current.wait() : destroy(); });
    manager->start();
    started->open();
    gone->wait();
    CHECK(eventually([&] { return locks.lease("main").holder().empty(); }));
  }
}

TEST_CASE("a forked child can neither stop nor wait for its parent's manager") {
  pod a;
  a.add("leader");
  a.start();
  a.await("leader started");
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(90);
    a.manager.request_stop();
    std::destroy_at(&a.manager);
    std::_Exit(0);
  }
  int status = -1;
  REQUIRE(::waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  CHECK(a.manager.health().leading());
}

TEST_CASE("under stop_and_detach the manager does not wait for leader work") {
  using detaching = basic_pod<tenure::default_stop_plan, tenure::let_expire, tenure::stop_and_detach>;
  CHECK_THROWS_WITH(detaching({.rejoin = true}), contains("a shutdown policy that waits"));
  const auto drained = std::make_shared<gate>();
  detaching a;
  a.add("cache", {stage::caches});
  a.manager.add("leader", [drained](const term&) { drained->wait(); });
  a.start();
  REQUIRE(eventually([&] { return a.manager.health().leading(); }));
  CHECK(a.stop().exit_code() == 0);
  CHECK(a.saw("cache stopped"));
  CHECK(a.holder() == "a");
  drained->open();
}

}  // namespace bench
