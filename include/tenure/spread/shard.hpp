#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/detail/text/hash.hpp>
#include <tenure/election/failure.hpp>

namespace tenure {

/// Which of `count` shards has `key`: Lamping and Veach's jump consistent hash of the key's 64-bit FNV-1a. The answer
/// is the same everywhere and in every release. With one more shard, only the keys that it gets change their shard.
[[nodiscard]] constexpr std::uint32_t shard_of(std::string_view key, std::uint32_t count) noexcept {
  std::uint64_t random = detail::fnv1a(key);
  std::uint32_t index = 0;
  for (double next = 0; next < count;) {
    index = static_cast<std::uint32_t>(next);
    random = random * 2862933555777941757U + 1;
    next = (index + 1.0) * (0x1p31 / static_cast<double>((random >> 33U) + 1));
  }
  return index;
}

/// One part of a controller's keys.
struct shard {
  std::string lease{};      ///< `<controller>-<index>`.
  std::uint32_t index = 0;  ///< From 0 to `count` - 1.
  std::uint32_t count = 1;  ///< How many shards the controller has.

  /// Whether `key` belongs to this shard.
  [[nodiscard]] bool owns(std::string_view key) const noexcept { return shard_of(key, count) == index; }
};

/// All shards of a controller, in order. Throws `settings_error`.
[[nodiscard]] inline std::vector<shard> shards(const std::string& controller, std::uint32_t count) {
  constexpr std::uint32_t most = 4096;
  if (count == 0 || count > most) {
    throw settings_error{"the shard count (" + std::to_string(count) + ") must be between 1 and 4096"};
  }
  std::vector<shard> all;
  all.reserve(count);
  for (std::uint32_t i = 0; i < count; ++i) all.push_back({controller + '-' + std::to_string(i), i, count});
  return all;
}

}  // namespace tenure
