// The watchdog's turn, with a renewal placed inside it.

#include <memory>

#include <tenure/elector/detail/watchdog.hpp>

#include "unit/core/preempted_clock.hpp"
#include "unit/core/rig.hpp"

using namespace rig;

TEST_CASE("a watchdog that is descheduled across a renewal does not judge by the old deadline") {
  namespace detail = tenure::detail;
  const preempted_clock clock;
  const auto began = clock.now();
  const auto threads = std::make_shared<detail::clocked_runtime<preempted_clock>>(clock);
  const auto state = std::make_shared<detail::clocked_term<manual_clock>>(clock, "fake", tenure::fencing_token{1},
                                                                          began + 10s, threads->workers());
  state->set_work_deadline(began + 14s);
  const auto work = tenure::term{state}.hold();
  detail::watchdog guard{threads, 1s, {}};
  guard.guard(state);

  *clock.meanwhile = [&] {
    clock.jump(8s);
    state->set_work_deadline(began + 22s);
    static_cast<void>(state->extend(began + 18s));
    clock.jump(7s);
  };
  CHECK(guard.run() == began + 18s);
  CHECK(clock.overruns().empty());

  clock.jump(7s);
  guard.run();
  CHECK(clock.overruns().size() == 1);
}
