#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include <tenure/election/time.hpp>

namespace tenure {

/// A token bucket: `burst` at once, and then `per_second`.
struct rate_limit {
  double per_second = 10;     ///< At least 0.001.
  std::uint32_t burst = 100;  ///< Between 1 and 1,000,000.
};

/// How a controller's queue paces its keys. The defaults are client-go's.
struct queue_options {
  duration first_backoff = std::chrono::milliseconds{5};  ///< It doubles with each failure of a key in a row.
  duration longest_backoff = std::chrono::seconds{1000};  ///< At most a year.
  std::optional<rate_limit> retries = rate_limit{};       ///< On the retries of all keys together.
  std::optional<rate_limit> overall{};                    ///< On every key that is taken, for whatever reason.
};

}  // namespace tenure
