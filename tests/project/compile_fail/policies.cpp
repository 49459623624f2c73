// Compiles as it stands. Each macro adds mistakes, made as a user would make them, and each must give one error.

#include <chrono>
#include <utility>

#include <tenure/elector.hpp>
#include <tenure/elector/steering.hpp>

#include "mistakes.hpp"

namespace misuse {

using namespace std::chrono_literals;
using namespace mistakes;
using tenure::memory_lock;

template <class Lock, class Clock = tenure::boot_clock, class Release = tenure::release_on_cancel,
          class Shutdown = tenure::stop_and_wait>
int use() {
  tenure::elector elector{Lock(), {.identity = "a"}, Clock{}, Release{}, Shutdown{}};
  elector.start();
  elector.set_deference(1s);
  elector.request_stop();
  if (elector.current_term() || elector.status().stalled) return elector.join().exit_code();
  return elector.run({}, [](const tenure::term& term) { term.wait(); }).exit_code();
}

struct own_release {
  static constexpr bool releases = true;
  static void conclude(tenure::held_lease& lease, tenure::work_ended proof) {
#if defined(RELEASE_WITHOUT_PROOF)
    lease.release();
#elif defined(COPIED_PROOF)
    tenure::work_ended copy = proof;
    lease.release(tenure::work_ended{nullptr});
#else
    lease.release(std::move(proof));
#endif
  }
};

void use_all() {
  use<memory_lock, tenure::boot_clock, own_release>();
  use<memory_lock, tenure::boot_clock, tenure::let_expire, tenure::stop_and_detach>();
  tenure::elector{memory_lock{}}.step_down();

#ifdef BAD_POLICIES
  use<immovable_lock>();
  use<nothing>();
  use<nameless_lock>();
  use<unreadable_lock>();
  use<uncreatable_lock>();
  use<unreplaceable_lock>();
  use<unwatchable_lock>();
  use<overloaded_watch>();
  use<template_watch>();
  use<memory_lock, unsteady_clock>();
  use<memory_lock, uncopyable_clock>();
  use<memory_lock, silent_clock>();
  use<memory_lock, sleepy_clock>();
  use<memory_lock, tenure::boot_clock, nothing>();
  use<memory_lock, tenure::boot_clock, half_release>();
  use<memory_lock, tenure::boot_clock, tenure::release_on_cancel, nothing>();
  use<memory_lock, tenure::boot_clock, tenure::release_on_cancel, half_shutdown>();
  use<memory_lock, tenure::boot_clock, tenure::release_on_cancel, tenure::stop_and_detach>();
#endif

#ifdef BAD_USES
  tenure::elector<memory_lock, tenure::boot_clock, tenure::let_expire, tenure::stop_and_detach> detached{memory_lock{}};
  detached.step_down();

  const tenure::driver<std::chrono::system_clock> shared;
  tenure::elector sharing{memory_lock{}, {}, shared};
  sharing.step_down();

  tenure::elector<unreadable_lock> steered{unreadable_lock()};
  tenure::handle_of(steered).step_down();
#endif
}

#ifdef BAD_TIMINGS
[[maybe_unused]] constexpr tenure::timings constants[]{
    tenure::constant_timings<10s, 10s, 2s>, tenure::constant_timings<15s, 12s, 10s>,
    tenure::constant_timings<4s, 3s, 500ms>, tenure::constant_timings<15s, 10s, 0s>};
[[maybe_unused]] constexpr auto hasty = tenure::constant_heartbeat_timeout<499ms>;
#else
static_assert(tenure::constant_timings<15s, 10s, 2s> == tenure::presets::standard);
static_assert(tenure::constant_timings<15s, 12s, 9999ms>.retry_period == 9999ms);
static_assert(tenure::constant_timings<4s, 3s, 1s>.renew_deadline == 3s);
#endif

}  // namespace misuse
