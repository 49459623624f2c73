#pragma once

#include <cstddef>
#include <limits>

// Makes threads, descriptors or memory run out for one replica, while its rivals in the same process stay healthy.
// The linker routes the calls that ask for them through shortage.cpp.
namespace shortage {

enum class resource { threads, descriptors, memory };

inline constexpr std::size_t for_good = std::numeric_limits<std::size_t>::max();

/// While it lives, the `nth` request for `what` by the replica under test fails, and so do the `count - 1` after it.
/// When it ends, that replica's threads are no longer under test.
class plan {
 public:
  plan(resource what, std::size_t nth, std::size_t count);
  plan(const plan&) = delete;
  plan& operator=(const plan&) = delete;
  ~plan();
};

/// How many requests the latest plan has refused.
std::size_t refusals();

/// While it lives, the replica under test gets its new threads, but they do not begin to run.
/// When it ends, that replica's threads are no longer under test.
class slow_start {
 public:
  slow_start();
  slow_start(const slow_start&) = delete;
  slow_start& operator=(const slow_start&) = delete;
  ~slow_start();
};

/// How many threads a `slow_start` is holding back.
std::size_t held_threads();

/// How often any driver or watchdog in this process has slept.
int timer_sleeps();

/// While it lives, this thread and all that descend from it belong to the replica under test, or do not.
/// Memory is refused only on the descendants, since a call that the user makes may simply throw.
class acting_as {
 public:
  explicit acting_as(bool replica_under_test);
  acting_as(const acting_as&) = delete;
  acting_as& operator=(const acting_as&) = delete;
  ~acting_as();

 private:
  std::size_t trial_before_;
};

}  // namespace shortage
