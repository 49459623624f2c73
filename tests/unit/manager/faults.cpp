// What a manager does while a runnable that it relies on, such as a cache, has a fault.

#include <tenure/manager/detail/unfit_leader.hpp>

#include "bench.hpp"

namespace bench {
namespace {

/// A leader that renews every `retry_period`, and is looked at each second.
struct watched_leader {
  struct seen {
    int unready = 0;
    int asks = 0;
  };

  seen run_for(std::chrono::seconds span, bool has_fault = true) {
    seen sum;
    for (const auto end = now + span; now < end; now += 1s) {
      if (!election.fault && now.time_since_epoch() % retry_period == 0s) ++election.renewals;
      const auto verdict = leader.weigh(has_fault, election, 15s, now);
      sum.unready += verdict.fails_readiness ? 1 : 0;
      sum.asks += verdict.asks_for_handover ? 1 : 0;
    }
    return sum;
  }

  tenure::detail::unfit_leader leader;
  tenure::election_status election{.role = tenure::role::leader, .terms = 1};
  tenure::instant now{1s};
  std::chrono::seconds retry_period = 2s;
};

}  // namespace

TEST_CASE_METHOD(watched_leader, "a fault that lasts fails readiness, and a handover is asked for again and again") {
  CHECK(run_for(20s).unready == 0);
  CHECK(run_for(1s, false).unready == 0);
  CHECK(run_for(20s).unready == 0);
  const auto lasting = run_for(92s);
  CHECK(lasting.unready >= 90);
  CHECK(lasting.asks == 4);
  CHECK(run_for(1s, false).unready == 0);
}

TEST_CASE_METHOD(watched_leader, "an outage of the store is no fault of the leader's") {
  SECTION("one that its renewals meet") {
    CHECK(run_for(5s).unready == 0);
    election.fault = tenure::failure{};
    CHECK(run_for(60s).unready == 0);
    election.fault.reset();
  }
  SECTION("one between two renewals") {
    retry_period = 60s;
    CHECK(run_for(59s).unready == 0);
  }
  CHECK(run_for(19s).unready == 0);
  CHECK(run_for(5s).asks == 1);
}

TEST_CASE_METHOD(watched_leader, "a fault that comes with leading does not pass the Lease round") {
  CHECK(run_for(25s).asks == 1);
  election.role = tenure::role::standby;
  CHECK(run_for(5s).unready == 0);
  run_for(1s, false);
  election = {.role = tenure::role::leader, .terms = 2};
  const auto resting = run_for(9min);
  CHECK(resting.unready > 500);
  CHECK(resting.asks == 0);
  CHECK(run_for(1min).asks == 1);
}

TEST_CASE("without an election, a runnable's fault fails readiness for as long as it lasts") {
  gate may_recover;
  basic_pod<> alone{{.leader_election = false}};
  alone.add("work");
  alone.manager.add("cache",
                    [&](const term& during, const ready_signal& ready) {
                      ready();
                      alone.diary.await([](const std::string& line) { return line == "work started"; }, 1);
                      tenure::detail::fault_signal::report(ready, "it is deaf");
                      may_recover.wait();
                      tenure::detail::fault_signal::report(ready, {});
                      during.wait();
                    },
                    {.stage = stage::caches});
  alone.manager.start();
  CHECK(eventually([&] { return alone.manager.health().readiness.at(1).reason == "leader: it is deaf"; }));
  may_recover.open();
  CHECK(eventually([&] { return alone.manager.health().ready(); }));
}

}  // namespace bench
