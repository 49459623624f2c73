// What a manager does while a runnable that it relies on, such as a cache, has a fault.

#include <future>
#include <optional>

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

template <bool Elects>
struct faulty_cache {
  faulty_cache() {
    replica.add("work", {.steering = [this](tenure::election_handle handle) {
                  steered.set_value(std::move(handle));
                  return nullptr;
                }});
    replica.manager.add("cache",
                        [this](const term& during, const ready_signal& ready) {
                          signal = ready;
                          ready();
                          during.wait();
                        },
                        {.stage = stage::caches});
    replica.manager.start();
    replica.await("work started");
  }

  void report(const std::string& why) const { tenure::detail::fault_signal::report(signal.value(), why); }

  std::promise<tenure::election_handle> steered;
  std::optional<ready_signal> signal;
  basic_pod<> replica{{.leader_election = Elects}};
};

}  // namespace

TEST_CASE_METHOD(watched_leader, "a fault that lasts fails readiness, and a handover is asked for again and again") {
  CHECK(run_for(20s).unready == 0);
  CHECK(run_for(1s, false).unready == 0);
  CHECK(run_for(20s).unready == 0);
  const auto lasting = run_for(93s);
  CHECK(lasting.unready >= 91);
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

TEST_CASE_METHOD(faulty_cache<false>, "without an election, a fault fails readiness from 20 s until it ends") {
  report("it is deaf");
  replica.clock.advance(20s - 1ns);
  report("it is deaf");
  CHECK(replica.manager.health().ready());
  replica.clock.advance(1ns);
  report("it is deaf");
  CHECK(replica.manager.health().readiness.at(1).reason == "default/main: it is deaf");
  report({});
  CHECK(replica.manager.health().ready());
}

TEST_CASE_METHOD(faulty_cache<true>, "whatever steers an election hears of a fault at once") {
  const auto handle = steered.get_future().get();
  CHECK(handle.status().work_fault.empty());
  report("it is deaf");
  CHECK_FALSE(handle.status().work_fault.empty());
  report({});
  CHECK(handle.status().work_fault.empty());
}

}  // namespace bench
