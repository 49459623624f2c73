#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace support {

/// The number in an environment variable, or `usually` if it is not set.
inline std::uint64_t number_from(const char* variable, std::uint64_t usually) {
  const char* const asked = std::getenv(variable);
  return asked != nullptr ? std::stoull(asked) : usually;
}

}  // namespace support
