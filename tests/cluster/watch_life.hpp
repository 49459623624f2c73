#pragma once

#include <chrono>

#include "support/fixture/process.hpp"

namespace support {

#ifdef __has_feature
inline constexpr bool finds_bad_addresses = __has_feature(address_sanitizer);
inline constexpr bool is_sanitized = finds_bad_addresses || __has_feature(thread_sanitizer);
#else
inline constexpr bool is_sanitized = false;
#endif

/// Shorter than any watch lives, since the next one would bring a change that was withheld. Under a sanitizer, parsing
/// a large object can take that long, so there only the plain build checks it.
inline constexpr time_limit before_next_watch = is_sanitized ? patience : std::chrono::seconds{7};

}  // namespace support
