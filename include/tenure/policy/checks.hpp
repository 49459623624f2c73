#pragma once

#include <concepts>
#include <type_traits>

#include <tenure/lock/concept.hpp>
#include <tenure/policy/clock.hpp>
#include <tenure/policy/release.hpp>
#include <tenure/policy/shutdown.hpp>

#if defined(__clang__) && __clang_major__ < 15
#error "This clang crashes on Tenure's concepts. Use clang 19 or g++ 12, or a later one."
#endif

// The policy concepts part by part, so that a type that misses one is told which, and what to write. One mistake gives
// one error: each check names only the first fault of its type, and its users compile nothing more unless all is sound.
namespace tenure::detail {

/// Converts to any parameter, for finding a member whose signature is not known.
struct any_argument {
  template <class T>
  operator T() const;
};

// A name that is in both bases is ambiguous, whatever its signature, overloads or access.
struct watch_name {
  int watch;
};
template <class Lock>
struct watch_probe : Lock, watch_name {};

/// Whether `Lock` has any member named `watch`. A final class cannot be probed so, and is tried with calls.
template <class Lock>
concept names_watch =
    (std::is_class_v<Lock> && !std::is_final_v<Lock> && !requires { &watch_probe<Lock>::watch; }) ||
    requires(Lock& store) { store.watch(); } || requires(Lock& store) { store.watch(any_argument{}); } ||
    requires(Lock& store) { store.watch(any_argument{}, any_argument{}); };

template <class Lock>
concept has_wrong_watch = !watchable_lock<Lock> && (names_watch<Lock> || requires { &Lock::watch; });

/// The place of the first requirement that is not met, counting from 1, or 0.
template <std::same_as<bool>... Met>
consteval int first_unmet(Met... met) {
  int place = 0;
  const bool all = ((++place, met) && ...);
  return all ? 0 : place;
}

template <class Lock>
struct lock_check {
  static constexpr int fault = first_unmet(std::move_constructible<Lock>, has_name<Lock>, has_read<Lock>,
                                           has_create<Lock>, has_replace<Lock>, !has_wrong_watch<Lock>);
  static_assert(fault != 1, "this Lock cannot be moved; keep its state behind a pointer");
  static_assert(fault != 2, "this Lock has no name; add std::string name() const");
  static_assert(fault != 3, "this Lock cannot read; add read(duration, read_reply), or use blocking_lock");
  static_assert(fault != 4, "this Lock cannot create; add create(const record&, duration, write_reply)");
  static_assert(fault != 5,
                "this Lock cannot replace; add replace(const store_version&, const record&, duration, write_reply)");
  static_assert(fault != 6,
                "this Lock's watch would be ignored; make it a public watch(watch_sink), returning a movable handle");
};

template <class Clock>
struct clock_check {
  static constexpr int fault =
      first_unmet(declares_steady<Clock>, std::copy_constructible<Clock>, tells_time<Clock>, has_alarm<Clock>);
  static_assert(fault != 1,
                "this Clock does not declare itself steady, and a jump could stretch a term; use boot_clock");
  static_assert(fault != 2, "this Clock cannot be copied; make it a handle to shared state");
  static_assert(fault != 3, "this Clock does not tell the time; add instant now() and wall_time wall_now()");
  static_assert(fault != 4, "this Clock cannot wake anyone; add a class alarm with wait_until() and ring()");
};

template <class Release, class Shutdown>
concept never_releases_early = Shutdown::waits || !Release::releases;

template <class Release, class Shutdown>
struct ending_check {
  static constexpr int fault =
      first_unmet(declares_releasing<Release>, release_policy<Release>, declares_waiting<Shutdown>,
                  shutdown_policy<Shutdown>, never_releases_early<Release, Shutdown>);
  static_assert(fault != 1, "this Release policy does not say whether it releases; add static constexpr bool releases");
  static_assert(fault != 2,
                "this Release policy cannot release; make it movable and add conclude(held_lease&, work_ended)");
  static_assert(fault != 3, "this Shutdown policy does not say whether it waits; add static constexpr bool waits");
  static_assert(fault != 4,
                "this Shutdown policy cannot wait; make it movable and add work_ended wind_down(running_work)");
  static_assert(fault != 5,
                "releasing without waiting would start the next leader while this one still works; "
                "use stop_and_wait, or let_expire");
};

template <class Lock>
concept sound_lock = lock<Lock> && !has_wrong_watch<Lock>;

template <class Release, class Shutdown>
concept sound_ending = release_policy<Release> && shutdown_policy<Shutdown> && never_releases_early<Release, Shutdown>;

template <class Lock, class Clock, class Release, class Shutdown>
concept sound_policies = sound_lock<Lock> && clock_policy<Clock> && sound_ending<Release, Shutdown>;

/// The check that has something to say, if any has. Completing the type makes it speak.
template <class Lock, class Clock, class Release, class Shutdown>
using policy_check =
    std::conditional_t<!sound_lock<Lock>, lock_check<Lock>,
                       std::conditional_t<!clock_policy<Clock>, clock_check<Clock>, ending_check<Release, Shutdown>>>;

}  // namespace tenure::detail
