#pragma once

#include <concepts>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <tenure/detail/text/hash.hpp>
#include <tenure/elector/steering.hpp>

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

/// All shards of a controller, in order. Replicas that run at the same time must agree on `count`, or two of them
/// may own one key. Throws `settings_error`.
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

/// For `run_shards`.
struct shard_options {
  elector_options election{};   ///< For each shard's elector. They share one identity.
  tenure::steering steering{};  ///< A spread's. Without it, the first replica to start leads every shard.
};

/// Campaigns for each shard's lock, `make_lock(shard.lease)`, and calls `work(term, shard)` on a library thread in each
/// term, so for several shards at once. It blocks until `stop`, or until one of the elections ends, which stops the
/// others. It gives the first outcome that is a failure, if any is. Throws `settings_error` before any election starts.
template <std::invocable<const std::string&> MakeLock, std::invocable<term, const shard&> Work,
          clock_policy Clock = boot_clock>
outcome run_shards(std::stop_token stop, const std::vector<shard>& parts, MakeLock make_lock, Work work,
                   shard_options options = {}, Clock time = {}) {
  if (parts.empty()) throw settings_error{"there are no shards to run"};
  std::stop_source ending;
  const std::stop_callback on_stop{stop, [&ending] { ending.request_stop(); }};
  auto& each = options.election;
  if (each.identity.empty()) each.identity = default_identity();
  each.on_ended = [&ending, tell = std::move(each.on_ended)](const outcome& ended) {
    ending.request_stop();
    if (tell) tell(ended);
  };

  const driver<Clock> threads{std::move(time)};
  std::list<elector<std::remove_cvref_t<std::invoke_result_t<MakeLock&, const std::string&>>, Clock>> elections;
  for (const auto& part : parts) elections.emplace_back(std::invoke(make_lock, part.lease), each, threads);
  std::vector<std::shared_ptr<void>> tokens;
  for (auto& election : elections) {
    if (options.steering) tokens.push_back(options.steering(handle_of(election)));
  }
  auto next = parts.begin();
  for (auto& election : elections) {
    election.start(stop, [&work, part = &*next++](term current) { std::invoke(work, current, *part); });
  }

  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any{}.wait(lock, ending.get_token(), [] { return false; });
  tokens.clear();
  for (auto& election : elections) election.request_stop();
  std::optional<outcome> result;
  for (auto& election : elections) {
    auto ended = election.join();
    if (!result || (result->exit_code() == 0 && ended.exit_code() != 0)) result = std::move(ended);
  }
  return *result;
}

}  // namespace tenure
