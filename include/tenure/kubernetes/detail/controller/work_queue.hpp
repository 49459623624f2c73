#pragma once

#include <algorithm>
#include <array>
#include <list>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <tenure/election/detail/jitter.hpp>
#include <tenure/election/detail/rate_limits.hpp>
#include <tenure/kubernetes/controller_options.hpp>
#include <tenure/spread/shard.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// Why a key is queued, which decides its place.
enum class priority {
  fresh,   ///< Something has changed.
  retry,   ///< Its last call failed.
  recent,  ///< Something changed just before the term, and the last leader may have seen to it.
  replay,  ///< Probably nothing has: the start of a term, or a resync.
};

/// Keys that need work. It merges repeats, and never gives out a key again before its worker has handed it back.
///
/// Keys go in the order of their priorities. So that nothing starves, one key in ten is taken from those that would
/// have to wait, from each priority in turn. It has no clock, thread or lock: the caller gives the time, and guards it.
class work_queue {
 public:
  /// A key that was taken. Hand it back with `done`, `again_after` or `retry`.
  struct item {
    std::string key;
    duration waited{};      ///< Since it became due.
    unsigned failures = 0;  ///< In a row, before this attempt.
  };

  /// `options` must be valid. `seed` is for the jitter of the back-off. Keys are divided among `shards` by `shard_of`.
  work_queue(const queue_options& options, std::uint64_t seed, std::uint32_t shards)
      : options_{options}, jitter_{seed}, shards_(shards) {}
  work_queue(const work_queue&) = delete;
  work_queue& operator=(const work_queue&) = delete;

  /// Makes `key` due. If it is out with a worker, it is due once it comes back. Only a fresh add ends a back-off.
  void add(const std::string& key, instant now, priority why) {
    ring_timers(now);
    hasten(*shard_with(key).try_emplace(key).first, why, now);
  }

  /// The next key that is due and that the rate limits allow, if there is one.
  [[nodiscard]] std::optional<item> take(instant now) {
    ring_timers(now);
    const auto chosen = choose_priority(now);
    if (!chosen) return std::nullopt;
    overall_.spend(now);
    if (chosen == priority::retry) retries_.spend(now);
    auto& [key, taken] = *due(*chosen).front();
    unlink(taken);
    taken.is = state::out;
    return item{key, now - taken.due_at, taken.failures};
  }

  /// Hands back a key whose work succeeded. These three throw `std::logic_error` for a key that is not out.
  void done(const std::string& key, instant now) { again_after(key, now, unbounded); }

  /// The same, and makes it due again after `delay`.
  void again_after(const std::string& key, instant now, duration delay) {
    auto& which = node_that_is_out(key);
    which.second.failures = 0;
    // Keys that the replay brought keep their low place, or their timers would all crowd out fresh changes at once.
    hand_back(which, which.second.why > priority::retry ? priority::replay : priority::fresh, now, delay);
  }

  /// Hands back a key whose work failed, and gives its back-off.
  duration retry(const std::string& key, instant now) {
    auto& which = node_that_is_out(key);
    const auto pause = jitter_.backoff(++which.second.failures, options_.first_backoff, options_.longest_backoff);
    hand_back(which, priority::retry, now, pause);
    return pause;
  }

  /// Forgets the keys of one shard, and looks at no other. Those that are out must still be handed back.
  void drop_shard(std::uint32_t index) {
    for (auto& [key, each] : shards_.at(index)) {
      each.repeat.reset();
      if (each.is != state::out) unlink(each);
    }
    std::erase_if(shards_.at(index), [](const node& each) { return each.second.is == state::idle; });
  }

  /// The earliest time at which `take` may give a key, which may be past. It is `never` if no key waits.
  [[nodiscard]] instant next_due() const {
    const auto& [fresh, retries, recent, replay] = due_;
    instant next = timers_.empty() ? never : timers_.begin()->first;
    if (!retries.empty()) next = std::min(next, retries_.open_at());
    if (!fresh.empty() || !recent.empty() || !replay.empty()) next = long_ago;
    return std::max(next, overall_.open_at());
  }

  /// How many keys are due, and not out.
  [[nodiscard]] std::size_t depth(instant now) {
    ring_timers(now);
    const auto& [fresh, retries, recent, replay] = due_;
    return fresh.size() + retries.size() + recent.size() + replay.size();
  }

  /// How often a key has become due.
  [[nodiscard]] std::uint64_t adds() const noexcept { return adds_; }

 private:
  enum class state { idle, delayed, due, out };

  struct entry;
  using node = std::pair<const std::string, entry>;

  struct entry {
    state is = state::idle;
    priority why = priority::fresh;
    unsigned failures = 0;
    instant due_at{};
    std::list<node*>::iterator place{};               // While due.
    std::multimap<instant, node*>::iterator timer{};  // While delayed.
    std::optional<priority> repeat{};                 // Asked for while out.
  };

  static token_bucket bucket_for(const std::optional<rate_limit>& limit) {
    if (!limit) return {};
    return {std::chrono::round<duration>(std::chrono::duration<double>{1 / limit->per_second}), limit->burst};
  }

  [[nodiscard]] std::list<node*>& due(priority why) { return due_.at(static_cast<std::size_t>(why)); }

  [[nodiscard]] std::unordered_map<std::string, entry>& shard_with(const std::string& key) {
    return shards_.at(shard_of(key, static_cast<std::uint32_t>(shards_.size())));
  }

  [[nodiscard]] std::optional<priority> choose_priority(instant now) {
    constexpr std::size_t round = 10;
    if (now < overall_.open_at()) return std::nullopt;
    std::array<priority, 4> open{};
    std::size_t count = 0;
    for (const priority each : {priority::fresh, priority::retry, priority::recent, priority::replay}) {
      if (!due(each).empty() && (each != priority::retry || now >= retries_.open_at())) open.at(count++) = each;
    }
    if (count == 0) return std::nullopt;
    if (count == 1) contested_ = 0;
    if (count == 1 || ++contested_ % round != 0) return open.front();
    return open.at(1 + contested_ / round % (count - 1));
  }

  [[nodiscard]] node& node_that_is_out(const std::string& key) {
    auto& entries = shard_with(key);
    const auto found = entries.find(key);
    if (found != entries.end() && found->second.is == state::out) return *found;
    throw std::logic_error{"the key " + in_quotes(key) + " was handed back, but it is not out"};
  }

  /// Never makes a key wait longer.
  void hasten(node& which, priority why, instant now) {
    entry& it = which.second;
    if (it.is == state::out) {
      it.repeat = std::min(it.repeat.value_or(why), why);
    } else if (it.is == state::due) {
      if (why < it.why) due(why).splice(due(why).end(), due(it.why), it.place);
      it.why = std::min(it.why, why);
    } else if (it.is == state::idle || it.why != priority::retry || why == priority::fresh) {
      schedule(which, why, now, now);
    }
  }

  void hand_back(node& which, priority why, instant now, duration delay) {
    entry& it = which.second;
    schedule(which, why, after(now, std::max(delay, duration::zero())), now);
    if (const auto repeat = std::exchange(it.repeat, std::nullopt)) hasten(which, *repeat, now);
    if (it.is != state::idle) return;
    auto& entries = shard_with(which.first);
    entries.erase(entries.find(which.first));
  }

  /// In place of whatever the key was waiting for. For `never`, it is left idle.
  void schedule(node& which, priority why, instant at, instant now) {
    entry& it = which.second;
    unlink(it);
    it.why = why;
    it.due_at = at;
    if (at <= now) {
      it.place = due(why).insert(due(why).end(), &which);
      it.is = state::due;
      ++adds_;
    } else if (at != never) {
      it.timer = timers_.emplace(at, &which);
      it.is = state::delayed;
    }
  }

  void unlink(entry& which) {
    if (which.is == state::due) due(which.why).erase(which.place);
    if (which.is == state::delayed) timers_.erase(which.timer);
    which.is = state::idle;
  }

  void ring_timers(instant now) {
    while (!timers_.empty() && timers_.begin()->first <= now) {
      const auto [at, which] = *timers_.begin();
      schedule(*which, which->second.why, at, now);
    }
  }

  queue_options options_;
  jitter jitter_;
  token_bucket retries_ = bucket_for(options_.retries);
  token_bucket overall_ = bucket_for(options_.overall);
  std::vector<std::unordered_map<std::string, entry>> shards_;
  std::array<std::list<node*>, 4> due_;  // For each priority.
  std::multimap<instant, node*> timers_;
  std::size_t contested_ = 0;  // Keys taken in a row while several priorities had one to give.
  std::uint64_t adds_ = 0;
};

}  // namespace tenure::detail
