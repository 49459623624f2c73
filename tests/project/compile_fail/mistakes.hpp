#pragma once

// Policies with one mistake each.

#include <memory>
#include <string>

#include <tenure/lock/memory_lock.hpp>
#include <tenure/policy/clock.hpp>
#include <tenure/policy/release.hpp>

namespace mistakes {

struct nothing {};

struct immovable_lock : tenure::memory_lock {
  immovable_lock() = default;
  immovable_lock(immovable_lock&&) = delete;
};
struct nameless_lock : tenure::memory_lock {
  void name() const {}
};
struct unreadable_lock : tenure::memory_lock {
  void read() const {}
};
struct uncreatable_lock : tenure::memory_lock {
  void create() const {}
};
struct unreplaceable_lock : tenure::memory_lock {
  void replace() const {}
};
struct unwatchable_lock : tenure::memory_lock {
  void watch(int /*sink*/) const {}
};
struct overloaded_watch : tenure::memory_lock {
  void watch(int /*sink*/) const {}
  void watch(int /*sink*/, int /*from*/) const {}
};
struct template_watch final : tenure::memory_lock {
  template <class Sink>
  void watch(Sink /*sink*/) const {}
};

struct unsteady_clock : tenure::steady_clock {
  static constexpr bool is_steady = false;
};
struct uncopyable_clock : tenure::steady_clock {
  std::unique_ptr<int> state;
};
struct silent_clock : tenure::steady_clock {
  static int now();
};
struct sleepy_clock : tenure::steady_clock {
  struct alarm {};
};

struct half_release {
  static constexpr bool releases = true;
};
struct half_shutdown {
  static constexpr bool waits = true;
};

}  // namespace mistakes
