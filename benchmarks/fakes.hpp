#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>

#include <tenure/lock/concept.hpp>
#include <tenure/policy/clock.hpp>

// The least that is still a lock and a clock. The fakes in tenure/testing/ keep histories, which would be measured too.

namespace bench {

/// A register that starts empty, compares versions, and keeps what a renewal changes.
struct store {
  std::uint64_t version = 0;
  tenure::wall_time renew_time{};

  tenure::write_result write(const tenure::store_version& expected, const tenure::record& value) {
    if (expected.to_integer() != version) return tenure::conflict{};
    renew_time = *value.renew_time;
    return tenure::written{tenure::store_version{++version}};
  }
};

/// Answers before it returns. It serves one elector, which reads only before its first write.
struct instant_lock {
  store* kept;

  static std::string name() { return "benchmark"; }
  static void read(tenure::duration /*limit*/, const tenure::read_reply& reply) { reply(tenure::absent{}); }
  void create(const tenure::record& value, tenure::duration /*limit*/, const tenure::write_reply& reply) const {
    reply(kept->write({}, value));
  }
  void replace(const tenure::store_version& expected, const tenure::record& value, tenure::duration /*limit*/,
               const tenure::write_reply& reply) const {
    reply(kept->write(expected, value));
  }
};

struct timeline {
  std::atomic<tenure::instant> now{};
  std::mutex mutex;
  std::condition_variable changed;
  int sleepers = 0;  ///< Threads in an alarm that nobody has rung.

  void await_sleepers(int count) {
    std::unique_lock lock{mutex};
    changed.wait(lock, [&] { return sleepers == count; });
  }
};

/// Its alarms end only when rung, so the library's threads sleep on while a benchmark moves the time.
struct still_clock {
  static constexpr bool is_steady = true;
  timeline* line;

  [[nodiscard]] tenure::instant now() const noexcept { return line->now.load(std::memory_order_relaxed); }
  [[nodiscard]] tenure::wall_time wall_now() const noexcept {
    return tenure::wall_time{std::chrono::duration_cast<std::chrono::microseconds>(now().time_since_epoch())};
  }

  class alarm {
   public:
    explicit alarm(const still_clock& clock) : line_{*clock.line} {}

    void wait_until(tenure::instant /*deadline*/) {
      std::unique_lock lock{line_.mutex};
      if (!rung_) {
        asleep_ = true;
        ++line_.sleepers;
        line_.changed.notify_all();
        line_.changed.wait(lock, [this] { return rung_; });
      }
      rung_ = false;
    }

    void ring() {
      const std::lock_guard lock{line_.mutex};
      if (std::exchange(asleep_, false)) --line_.sleepers;
      rung_ = true;
      line_.changed.notify_all();
    }

   private:
    timeline& line_;
    bool rung_ = false;
    bool asleep_ = false;
  };
};

}  // namespace bench
