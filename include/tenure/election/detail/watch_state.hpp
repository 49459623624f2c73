#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include <tenure/election/detail/jitter.hpp>
#include <tenure/election/time.hpp>

namespace tenure::detail {

/// Whether a standby's watch can be relied on to wake it, and when to open another.
class watch_state {
 public:
  explicit watch_state(bool supported) : open_at_{supported ? long_ago : never} {}

  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] bool is_open() const { return open_; }
  [[nodiscard]] bool is_live() const { return open_ && live_since_ != never; }
  [[nodiscard]] bool is_first_opening() const { return id_ == 1 && open_ && !is_live(); }
  [[nodiscard]] instant open_at() const { return open_ ? never : open_at_; }

  void open() {
    ++id_;
    open_ = true;
    live_since_ = never;
  }

  void close() { open_ = false; }
  void hear(instant now) { live_since_ = std::min(live_since_, now); }

  /// A watch that lived for `healthy` is reopened promptly; others ever less often.
  void fail(instant now, duration healthy, duration retry_after, jitter& random) {
    failures_ = has_lived(healthy, now) ? 1 : failures_ + 1;
    open_ = false;
    const auto pause = random.backoff(failures_, std::chrono::milliseconds{100}, longest_pause);
    open_at_ = now + std::clamp(retry_after, pause, longest_pause);
  }

  /// A read found news before the watch did. That may be a mere race, so one that lived for `healthy` leaves no gap.
  void overtake(instant now, duration healthy, jitter& random) {
    const bool was_sound = has_lived(healthy, now);
    fail(now, healthy, {}, random);
    if (was_sound) open_at_ = now;
  }

  /// The store is back after an outage, so the watch's failures say nothing of the next one.
  void store_recovered(instant now) {
    if (open_at_ != never) open_at_ = std::min(open_at_, now);
  }

 private:
  static constexpr duration longest_pause = std::chrono::minutes{1};

  [[nodiscard]] bool has_lived(duration span, instant now) const { return is_live() && now - live_since_ >= span; }

  std::uint64_t id_ = 0;
  bool open_ = false;
  instant live_since_ = never;
  instant open_at_;
  unsigned failures_ = 0;
};

}  // namespace tenure::detail
