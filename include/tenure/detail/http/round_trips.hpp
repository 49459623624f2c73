#pragma once

#include <algorithm>

#include <tenure/election/time.hpp>

namespace tenure::detail::http {

/// How long a server has lately taken to answer, from the sending of each request. Both are zero before the first
/// answer.
class round_trips {
 public:
  void add(duration sample) noexcept {
    if (typical_ == duration::zero()) typical_ = sample;
    typical_ += (sample - typical_) / 8;
    longest_ = std::max(sample, longest_ - (longest_ - sample) / 4);
  }

  /// A moving average.
  [[nodiscard]] duration typical() const noexcept { return typical_; }

  /// Rises at once to a slow answer, and fades over the next few.
  [[nodiscard]] duration longest() const noexcept { return longest_; }

 private:
  duration typical_{};
  duration longest_{};
};

}  // namespace tenure::detail::http
