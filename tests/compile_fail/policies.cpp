// Each macro puts faults in the place of their sound twins.

#include <chrono>
#include <string>
#include <type_traits>
#include <utility>

#include <tenure/elector.hpp>
#include <tenure/lock/memory_lock.hpp>

namespace {

using namespace std::chrono_literals;
using tenure::memory_lock;

#ifdef RELEASE_WITHOUT_WAIT
using detached = tenure::elector<memory_lock, tenure::boot_clock, tenure::release_on_cancel, tenure::stop_and_detach>;
#else
using detached = tenure::elector<memory_lock, tenure::boot_clock, tenure::let_expire, tenure::stop_and_detach>;
#endif
static_assert(std::is_destructible_v<detached>);

#ifdef STEP_DOWN_WITHOUT_WAIT
[[maybe_unused]] void step_down(detached& elector) { elector.step_down(); }
#else
[[maybe_unused]] void step_down(tenure::elector<memory_lock>& elector) { elector.step_down(); }
#endif

struct own_release {
  [[maybe_unused]] static constexpr bool releases = true;
  [[maybe_unused]] static void conclude(tenure::held_lease& lease, tenure::work_ended proof) {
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
static_assert(std::is_destructible_v<tenure::elector<memory_lock, tenure::boot_clock, own_release>>);

struct own_clock : tenure::steady_clock {
#ifdef UNSTEADY_CLOCK
  static constexpr bool is_steady = false;
#endif
};
static_assert(std::is_destructible_v<tenure::elector<memory_lock, own_clock>>);

#ifdef BAD_TIMINGS
[[maybe_unused]] constexpr tenure::timings constants[]{
    tenure::constant_timings<10s, 10s, 2s>, tenure::constant_timings<15s, 12s, 10s>,
    tenure::constant_timings<4s, 3s, 500ms>, tenure::constant_timings<15s, 10s, 0s>};
#else
static_assert(tenure::constant_timings<15s, 10s, 2s> == tenure::presets::standard);
static_assert(tenure::constant_timings<15s, 12s, 9999ms>.retry_period == 9999ms);
static_assert(tenure::constant_timings<4s, 3s, 1s>.renew_deadline == 3s);
#endif

#ifdef EMPTY_POLICIES
struct nothing {
  nothing(nothing&&) = delete;
};
static_assert(tenure::detail::check_lock<nothing>());
static_assert(tenure::detail::check_clock<nothing>());
static_assert(tenure::detail::check_ending<nothing, nothing>());
#endif

struct own_lock : memory_lock {
#ifdef HALF_POLICIES
  void watch(int) {}
#endif
};
struct half_release {
#ifdef HALF_POLICIES
  static constexpr bool releases = true;
#else
  static constexpr bool releases = false;
#endif
};
struct half_shutdown {
  static constexpr bool waits = true;
#ifndef HALF_POLICIES
  [[maybe_unused]] static tenure::work_ended wind_down(const tenure::running_work& work) { return work.wait(); }
#endif
};
static_assert(std::is_destructible_v<tenure::elector<own_lock, tenure::boot_clock, half_release, half_shutdown>>);

}  // namespace
