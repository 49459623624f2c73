#pragma once

#include <concepts>

#include <tenure/lock/concept.hpp>
#include <tenure/policy/clock.hpp>
#include <tenure/policy/release.hpp>
#include <tenure/policy/shutdown.hpp>

// The policy concepts part by part, so that a type that misses one is told which, and what to write.
namespace tenure::detail {

template <class Lock>
consteval bool check_lock() {
  static_assert(std::move_constructible<Lock>, "this Lock cannot be moved; keep its state behind a pointer");
  static_assert(has_name<Lock>, "this Lock has no name; add std::string name() const");
  static_assert(has_read<Lock>, "this Lock cannot read; add read(duration, read_reply), or use blocking_lock");
  static_assert(has_create<Lock>, "this Lock cannot create; add create(const record&, duration, write_reply)");
  static_assert(has_replace<Lock>,
                "this Lock cannot replace; add replace(const store_version&, const record&, duration, write_reply)");
  constexpr bool names_a_watch = requires { &Lock::watch; };
  static_assert(!lock<Lock> || watchable_lock<Lock> || !names_a_watch,
                "this Lock's watch would be ignored; make it watch(watch_sink), returning a movable handle");
  return true;
}

template <class Clock>
consteval bool check_clock() {
  static_assert(declares_steady<Clock>,
                "this Clock does not declare itself steady, and a jump could stretch a term; use boot_clock");
  static_assert(std::copy_constructible<Clock>, "this Clock cannot be copied; make it a handle to shared state");
  static_assert(tells_time<Clock>, "this Clock does not tell the time; add instant now() and wall_time wall_now()");
  static_assert(has_alarm<Clock>, "this Clock cannot wake anyone; add a class alarm with wait_until() and ring()");
  return true;
}

template <class Release, class Shutdown>
consteval bool check_ending() {
  static_assert(declares_releasing<Release>,
                "this Release policy does not say whether it releases; add static constexpr bool releases");
  static_assert(!declares_releasing<Release> || release_policy<Release>,
                "this Release policy cannot release; make it movable and add conclude(held_lease&, work_ended)");
  static_assert(declares_waiting<Shutdown>,
                "this Shutdown policy does not say whether it waits; add static constexpr bool waits");
  static_assert(!declares_waiting<Shutdown> || shutdown_policy<Shutdown>,
                "this Shutdown policy cannot wait; make it movable and add work_ended wind_down(running_work)");
  if constexpr (release_policy<Release> && shutdown_policy<Shutdown>) {
    static_assert(Shutdown::waits || !Release::releases,
                  "releasing without waiting would start the next leader while this one still works; "
                  "use stop_and_wait, or let_expire");
  }
  return true;
}

template <class Lock, class Clock, class Release, class Shutdown>
consteval bool check_policies() {
  return check_lock<Lock>() && check_clock<Clock>() && check_ending<Release, Shutdown>();
}

}  // namespace tenure::detail
