#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/kubernetes/detail/controller/work_queue.hpp>
#include <tenure/spread/shards.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// Throws `settings_error`.
inline token_bucket bucket_for(const std::optional<rate_limit>& limit, const std::string& name) {
  if (!limit) return {};
  const bool sound = limit->per_second >= 0.001 && limit->burst >= 1 && limit->burst <= 1'000'000;
  if (!sound) {
    throw settings_error{"the rate limit " + in_quotes(name) +
                         " needs at least 0.001 a second and a burst between 1 and 1000000; for no limit, unset it"};
  }
  return {std::chrono::round<duration>(std::chrono::duration<double>{1 / limit->per_second}), limit->burst};
}

TENURE_INLINE work_queue::work_queue(const queue_options& options, std::uint64_t seed, std::uint32_t shards)
    : options_{options},
      jitter_{seed},
      retries_{bucket_for(options.retries, "retries")},
      overall_{bucket_for(options.overall, "overall")},
      shards_(shards) {
  if (options.first_backoff <= duration::zero() || options.first_backoff > options.longest_backoff ||
      options.longest_backoff > std::chrono::days{365}) {
    throw settings_error{"the first back-off (" + format_duration(options.first_backoff) +
                         ") must be longer than 0s, and the longest (" + format_duration(options.longest_backoff) +
                         ") between that and a year"};
  }
}

TENURE_INLINE void work_queue::add(const std::string& key, instant now, priority why) {
  add_after(key, now, duration::zero(), why);
}

TENURE_INLINE void work_queue::add_after(const std::string& key, instant now, duration delay, priority why) {
  const tier for_old = why == priority::recent ? tier::recent : tier::replay;
  const slot wanted{after(now, std::max(delay, duration::zero())), why == priority::fresh ? tier::fresh : for_old};
  if (wanted.at == never) return;
  ring_timers(now);
  schedule(*shard_with(key).try_emplace(key).first, wanted, now);
}

TENURE_INLINE std::optional<work_queue::item> work_queue::take(instant now) {
  ring_timers(now);
  const auto chosen = choose_tier(now);
  if (!chosen) return std::nullopt;
  overall_.spend(now);
  if (chosen == tier::retry) retries_.spend(now);
  auto& [key, taken] = *keys_in(*chosen).front();
  unlink(taken);
  taken.is = state::out;
  return item{key, now - taken.due_at, taken.failures};
}

TENURE_INLINE void work_queue::done(const std::string& key, instant now) { again_after(key, now, unbounded); }

TENURE_INLINE void work_queue::again_after(const std::string& key, instant now, duration delay) {
  auto& which = node_that_is_out(key);
  which.second.failures = 0;
  // Keys that the replay brought keep their low place, or their timers would all crowd out fresh changes at once.
  const slot wanted{after(now, std::max(delay, duration::zero())),
                    which.second.in > tier::retry ? tier::replay : tier::fresh};
  hand_back(which, wanted.at == never ? std::nullopt : std::optional{wanted}, now);
}

TENURE_INLINE duration work_queue::retry(const std::string& key, instant now) {
  auto& which = node_that_is_out(key);
  const auto pause = jitter_.backoff(++which.second.failures, options_.first_backoff, options_.longest_backoff);
  hand_back(which, slot{after(now, pause), tier::retry}, now);
  return pause;
}

TENURE_INLINE void work_queue::drop_shard(std::uint32_t index) {
  auto& entries = shards_.at(index);
  for (auto next = entries.begin(); next != entries.end();) {
    const auto current = next++;
    if (current->second.is == state::out) {
      current->second.repeat.reset();
    } else {
      unlink(current->second);
      entries.erase(current);
    }
  }
}

TENURE_INLINE instant work_queue::next_due() const {
  const auto& [fresh, retries, recent, replay] = tiers_;
  instant next = timers_.empty() ? never : timers_.begin()->first;
  if (!retries.empty()) next = std::min(next, retries_.open_at());
  if (!fresh.empty() || !recent.empty() || !replay.empty()) next = long_ago;
  return std::max(next, overall_.open_at());
}

TENURE_INLINE std::size_t work_queue::depth(instant now) {
  ring_timers(now);
  const auto& [fresh, retries, recent, replay] = tiers_;
  return fresh.size() + retries.size() + recent.size() + replay.size();
}

TENURE_INLINE std::unordered_map<std::string, work_queue::entry>& work_queue::shard_with(const std::string& key) {
  return shards_.at(shard_of(key, static_cast<std::uint32_t>(shards_.size())));
}

TENURE_INLINE std::optional<work_queue::tier> work_queue::choose_tier(instant now) {
  constexpr std::size_t round = 10;
  if (now < overall_.open_at()) return std::nullopt;
  std::array<tier, 4> open{};
  std::size_t count = 0;
  for (const tier each : {tier::fresh, tier::retry, tier::recent, tier::replay}) {
    if (!keys_in(each).empty() && (each != tier::retry || now >= retries_.open_at())) open.at(count++) = each;
  }
  if (count == 0) return std::nullopt;
  if (count == 1) contested_ = 0;
  if (count == 1 || ++contested_ % round != 0) return open.front();
  return open.at(1 + contested_ / round % (count - 1));
}

TENURE_INLINE work_queue::node& work_queue::node_that_is_out(const std::string& key) {
  auto& entries = shard_with(key);
  const auto found = entries.find(key);
  if (found == entries.end() || found->second.is != state::out) {
    throw std::logic_error{"the key " + in_quotes(key) + " was handed back, but it is not out"};
  }
  return *found;
}

TENURE_INLINE void work_queue::schedule(node& which, slot wanted, instant now) {
  entry& it = which.second;
  if (it.is == state::out) {
    const slot before = it.repeat.value_or(wanted);
    it.repeat = slot{std::min(before.at, wanted.at), std::min(before.in, wanted.in)};
    return;
  }
  if (it.is == state::due) {
    if (wanted.at > now || wanted.in >= it.in) return;
    keys_in(wanted.in).splice(keys_in(wanted.in).end(), keys_in(it.in), it.place);
    it.in = wanted.in;
    return;
  }
  if (it.is == state::delayed && (it.due_at <= wanted.at || (it.in == tier::retry && wanted.in > tier::retry))) {
    return;
  }
  unlink(it);
  it.in = wanted.in;
  it.due_at = wanted.at;
  if (wanted.at <= now) return make_due(which);
  it.timer = timers_.emplace(wanted.at, &which);
  it.is = state::delayed;
}

TENURE_INLINE void work_queue::hand_back(node& which, std::optional<slot> wanted, instant now) {
  entry& it = which.second;
  it.is = state::idle;
  if (wanted) schedule(which, *wanted, now);
  if (const auto repeat = std::exchange(it.repeat, std::nullopt)) {
    schedule(which, {std::max(repeat->at, now), repeat->in}, now);
  }
  if (it.is != state::idle) return;
  auto& entries = shard_with(which.first);
  entries.erase(entries.find(which.first));
}

TENURE_INLINE void work_queue::make_due(node& which) {
  auto& keys = keys_in(which.second.in);
  which.second.place = keys.insert(keys.end(), &which);
  which.second.is = state::due;
  ++adds_;
}

TENURE_INLINE void work_queue::unlink(entry& which) {
  if (which.is == state::due) keys_in(which.in).erase(which.place);
  if (which.is == state::delayed) timers_.erase(which.timer);
  which.is = state::idle;
}

TENURE_INLINE void work_queue::ring_timers(instant now) {
  while (!timers_.empty() && timers_.begin()->first <= now) {
    node& which = *timers_.begin()->second;
    unlink(which.second);
    make_due(which);
  }
}

}  // namespace tenure::detail
