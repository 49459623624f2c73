#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <tenure/election/detail/jitter.hpp>
#include <tenure/election/detail/rate_limits.hpp>
#include <tenure/election/time.hpp>
#include <tenure/kubernetes/queue_options.hpp>

namespace tenure::detail {

/// Why a key is queued, which decides its place.
enum class priority {
  fresh,   ///< Something has changed.
  recent,  ///< Something changed just before the term, and the last leader may have seen to it.
  replay,  ///< Probably nothing has: the start of a term, or a resync.
};

/// Keys that need work. It merges repeats, and never gives out a key again before its worker has handed it back.
///
/// Fresh keys go first, then retries, then recent ones, then the replay. So that nothing starves, one key in ten is
/// taken from those that would have to wait, from each kind in turn. It has no clock, thread or lock: the caller gives
/// the time, and guards it.
class work_queue {
 public:
  /// A key that was taken. Hand it back with `done`, `again_after` or `retry`.
  struct item {
    std::string key;
    duration waited{};      ///< Since it became due.
    unsigned failures = 0;  ///< In a row, before this attempt.
  };

  /// `seed` is for the jitter of the back-off. Keys are divided among `shards` by `shard_of`. Throws `settings_error`.
  explicit work_queue(const queue_options& options = {}, std::uint64_t seed = 0, std::uint32_t shards = 1);
  work_queue(const work_queue&) = delete;
  work_queue& operator=(const work_queue&) = delete;

  /// Makes `key` due. If it is out with a worker, it is due once it comes back. Only a fresh add ends a back-off.
  void add(const std::string& key, instant now, priority why = priority::fresh);

  /// Makes `key` due after `delay`. A key waits only once: the earliest time wins, and serves all who asked.
  void add_after(const std::string& key, instant now, duration delay, priority why = priority::fresh);

  /// The next key that is due and that the rate limits allow, if there is one.
  [[nodiscard]] std::optional<item> take(instant now);

  /// Hands back a key whose work succeeded. These three throw `std::logic_error` for a key that is not out.
  void done(const std::string& key, instant now);

  /// The same, and makes it due again after `delay`.
  void again_after(const std::string& key, instant now, duration delay);

  /// Hands back a key whose work failed, and gives its back-off.
  duration retry(const std::string& key, instant now);

  /// Forgets the keys of one shard, and looks at no other. Those that are out must still be handed back.
  void drop_shard(std::uint32_t index);

  /// The earliest time at which `take` may give a key, which may be past. It is `never` if no key waits.
  [[nodiscard]] instant next_due() const;

  /// How many keys are due, and not out.
  [[nodiscard]] std::size_t depth(instant now);

  /// How often a key has become due.
  [[nodiscard]] std::uint64_t adds() const noexcept { return adds_; }

 private:
  enum class tier { fresh, retry, recent, replay };
  enum class state { idle, delayed, due, out };

  struct entry;
  using node = std::pair<const std::string, entry>;

  /// When a key is to become due, and among which others.
  struct slot {
    instant at;
    tier in;
  };

  struct entry {
    state is = state::idle;
    tier in = tier::fresh;
    unsigned failures = 0;
    instant due_at{};
    std::list<node*>::iterator place{};               // While due.
    std::multimap<instant, node*>::iterator timer{};  // While delayed.
    std::optional<slot> repeat{};                     // Asked for while out.
  };

  [[nodiscard]] std::list<node*>& keys_in(tier which) { return tiers_.at(static_cast<std::size_t>(which)); }
  [[nodiscard]] std::unordered_map<std::string, entry>& shard_with(const std::string& key);
  [[nodiscard]] std::optional<tier> choose_tier(instant now);
  [[nodiscard]] node& node_that_is_out(const std::string& key);
  void schedule(node& which, slot wanted, instant now);
  void hand_back(node& which, std::optional<slot> wanted, instant now);
  void make_due(node& which);
  void unlink(entry& which);
  void ring_timers(instant now);

  queue_options options_;
  jitter jitter_;
  token_bucket retries_;
  token_bucket overall_;
  std::vector<std::unordered_map<std::string, entry>> shards_;
  std::array<std::list<node*>, 4> tiers_;
  std::multimap<instant, node*> timers_;
  std::size_t contested_ = 0;  // Keys taken in a row while several tiers had one to give.
  std::uint64_t adds_ = 0;
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/controller/work_queue.ipp>
#endif
