#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include <tenure/election/time.hpp>

// Neither of these reads a clock or takes a lock.

namespace tenure::detail {

/// Allows `burst` actions at once, and then one in each `interval`.
class token_bucket {
 public:
  /// Allows everything.
  token_bucket() = default;
  token_bucket(duration interval, std::int64_t burst) noexcept : interval_{interval}, credit_{interval * (burst - 1)} {}

  /// When the next action is allowed, which may be past.
  [[nodiscard]] instant open_at() const noexcept { return open_at_; }

  /// Counts an action, also one that was not allowed.
  void spend(instant now) noexcept {
    if (interval_ > duration::zero()) open_at_ = std::max(open_at_, now - credit_) + interval_;
  }

  [[nodiscard]] bool try_spend(instant now) noexcept {
    if (now < open_at_) return false;
    spend(now);
    return true;
  }

 private:
  duration interval_{};
  duration credit_{};  // How far behind the present `open_at_` may fall.
  instant open_at_ = long_ago;
};

/// Keeps a log from repeating itself: each topic is let through once a minute.
template <std::equality_comparable Topic = std::monostate>
class once_a_minute {
 public:
  [[nodiscard]] bool allows(instant now, const Topic& topic = {}) {
    std::erase_if(said_, [&](const entry& each) { return now - each.second >= std::chrono::minutes{1}; });
    if (std::any_of(said_.begin(), said_.end(), [&](const entry& each) { return each.first == topic; })) return false;
    said_.emplace_back(topic, now);
    return true;
  }

 private:
  using entry = std::pair<Topic, instant>;
  std::vector<entry> said_;
};

}  // namespace tenure::detail
