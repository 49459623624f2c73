#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <unordered_map>
#include <vector>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/os/process.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/kubernetes/detail/controller/change_backlog.hpp>
#include <tenure/kubernetes/detail/controller/metrics.hpp>
#include <tenure/kubernetes/detail/controller/reconcile_call.hpp>
#include <tenure/policy/clock.hpp>

namespace tenure::detail::kube {

/// A controller without its threads: changes become keys, and keys become calls of the reconciler, for the shards
/// that this replica leads. A controller without shards has one. Thread-safe; no lock is held while user code runs.
class controller_core : public std::enable_shared_from_this<controller_core> {
 public:
  using rights_check = decltype(own_writes::check_rights);

  /// `options` must have been checked. Throws `settings_error` for a selection that cannot be watched.
  controller_core(const kubernetes::cache& shared, const kubernetes::selection& own,
                  kubernetes::controller_options options, reconciler reconcile)
      : cache_{shared},
        options_{std::move(options)},
        reconcile_{std::move(reconcile)},
        kind_{own.kind},
        own_{cache().watch(own)},
        sources_{sources_of(cache(), own_, options_)},
        shards_(std::max<std::uint32_t>(options_.shards, 1)) {
    figures_.name = options_.name.empty() ? own.kind.plural : options_.name;
    figures_.workers = options_.workers;
  }

  /// Call it once, when a `shared_ptr` holds this.
  void subscribe() {
    for (const auto& each : cache().controllers()) {
      const auto other = each.lock();
      if (other && other->own_.any().name() == own_.any().name() && other->options_.name == options_.name) ++namesakes_;
    }
    cache().enlist(weak_from_this());
    for (const source& each : sources_) {
      listeners_.emplace_back([this, &each](const stored_changes& changes) { hear(each, changes); });
      each.from->subscribe(std::shared_ptr<const informer::listener>{shared_from_this(), &listeners_.back()});
    }
  }

  [[nodiscard]] cache_state& cache() const noexcept { return cache_access::state_of(cache_); }
  [[nodiscard]] const kubernetes::resource& kind() const noexcept { return kind_; }
  [[nodiscard]] const informer_set& own() const noexcept { return own_; }
  [[nodiscard]] const kubernetes::controller_options& options() const noexcept { return options_; }
  [[nodiscard]] std::uint32_t shard_count() const noexcept { return static_cast<std::uint32_t>(shards_.size()); }

  /// What a manager calls it, which counts unless the options name it, and its Lease without a shard's index.
  void place(const std::string& name, const std::string& lease) {
    const std::lock_guard lock{mutex_};
    lease_ = lease;
    if (options_.name.empty()) figures_.name = name;
  }

  /// For a test, which has a clock of its own, and may hold calls to their rights. Call it while no shard is led.
  void put_under_test(std::function<instant()> now, rights_check check_rights) {
    const std::lock_guard lock{mutex_};
    now_ = std::move(now);
    check_rights_ = std::move(check_rights);
  }

  /// False after a stop.
  [[nodiscard]] bool wait_for_cache(const std::stop_token& stop) const {
    std::vector<informer*> needed(sources_.size());
    std::ranges::transform(sources_, needed.begin(), &source::from);
    return cache().wait_until_filled(needed, stop);
  }

  /// While the token lives, the shard's keys are taken in that term. Its end waits for the calls that still run.
  [[nodiscard]] std::shared_ptr<void> lead(std::uint32_t index, const term& during) {
    open(index, during);
    return {nullptr, [this, index](void* /*none*/) { close(index); }};
  }

  /// Queues what changed just before the term, newest first. The last leader may not have got to it, so it goes ahead
  /// of every shard's replay. Earlier deletions come next, since no replay has them.
  /// It runs no filter or mapping: the dispatcher does, once for all shards, and queues those keys when it has them.
  void replay_recent(std::uint32_t index) {
    std::unique_lock lock{mutex_};
    for (const auto& key : backlog_.revisit_recent()) add_if_led(key, priority::recent, index);
    for (const auto& key : departures_.keys()) add_if_led(key, priority::replay, index);
    lock.unlock();
    key_due_.notify_one();
    change_heard_.notify_one();
  }

  /// Queues every object of one shard or of all, a few at a time, so that neither the watch nor a worker waits long.
  void replay(std::optional<std::uint32_t> only, const std::stop_token& stop = {}) {
    constexpr std::size_t batch = 128;
    for (const auto& [home, each] : own_.by_namespace) {
      for (std::string last; each->was_listed() && !stop.stop_requested();) {
        const auto objects = each->read([&](const object_store& store) { return store.range({}, last, batch); });
        if (objects.empty()) break;
        std::vector<std::string> keys(objects.size());
        std::ranges::transform(objects, keys.begin(), &stored_object::key);
        enqueue(keys, priority::replay, only);
        last = keys.back();
      }
    }
  }

  /// Queues those keys whose shard is led, and is `only` if that is set. False if there is none.
  bool enqueue(const std::vector<std::string>& keys, priority why, std::optional<std::uint32_t> only = {}) {
    std::unique_lock lock{mutex_};
    bool any = false;
    for (const auto& key : keys) any = add_if_led(key, why, only) || any;
    lock.unlock();
    if (any) key_due_.notify_one();
    return any;
  }

  /// Turns one change into keys. False if none waits.
  bool dispatch_one(const std::stop_token& stop = {}) {
    std::unique_lock lock{mutex_};
    if (open_shards_.empty() || !has_changes()) return false;
    if (std::exchange(needs_replay_, false)) {
      lock.unlock();
      replay(std::nullopt, stop);
      return true;
    }
    const auto [next, why] = backlog_.take();
    if (next->keys && why == priority::recent) return true;  // It was among the fresh ones too.
    if (!next->keys) {
      const term during = shards_.at(*open_shards_.begin()).current.value();
      lock.unlock();
      auto keys = keys_for(*next, during);
      lock.lock();
      next->keys = std::move(keys);
    }
    for (const auto& key : *next->keys) wake(key, *next->from, next->change, why);
    if (!next->keys->empty()) key_due_.notify_one();
    return true;
  }

  /// Reconciles one key. Nothing if none is due.
  std::optional<attempt> work_one() {
    std::unique_lock lock{mutex_};
    return work_one(lock);
  }

  /// These two are the threads' loops. After the stop, call `wake_threads`.
  void dispatch_until(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (dispatch_one(stop)) continue;
      std::unique_lock lock{mutex_};
      change_heard_.wait(lock, [&] { return stop.stop_requested() || (!open_shards_.empty() && has_changes()); });
    }
  }

  void work_until(const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    while (!stop.stop_requested()) {
      if (work_one(lock)) continue;
      const auto now = now_();
      key_due_.wait_until(lock, deadline_in(std::clamp(queue_.next_due(), now, now + std::chrono::days{1}) - now));
    }
  }

  void wake_threads() {
    const std::lock_guard lock{mutex_};
    change_heard_.notify_all();
    key_due_.notify_all();
  }

  [[nodiscard]] instant next_due() const {
    const std::lock_guard lock{mutex_};
    return queue_.next_due();
  }

  [[nodiscard]] controller_figures figures() {
    const std::lock_guard lock{mutex_};
    const auto now = now_();
    auto snapshot = figures_;
    snapshot.active_workers = running_since_.size();
    snapshot.depth = queue_.depth(now);
    snapshot.adds = queue_.adds();
    for (const instant since : running_since_) snapshot.unfinished_work += now - since;
    if (!running_since_.empty()) snapshot.longest_running = now - running_since_.front();
    return snapshot;
  }

 private:
  struct shard_state {
    std::optional<term> current;  // Set until its last call has ended.
    bool is_open = false;         // Its keys are queued and taken.
    std::size_t running = 0;
    std::condition_variable calls_ended;
    std::shared_ptr<catch_ups> caught_up;
    std::unordered_map<std::string, key_memory> memory;
    /// For each key that is being reconciled, the versions that have woken it meanwhile. Zero stands for any other
    /// cause.
    std::unordered_map<std::string, std::set<store_version>> woken_by;
  };

  [[nodiscard]] std::uint32_t shard_index(const std::string& key) const { return shard_of(key, shard_count()); }

  /// Runs on the cache's thread.
  void hear(const source& from, const stored_changes& changes) {
    const bool is_plain = from.is_plain();
    std::vector<change_backlog::entry> heard;
    for (const auto& change : changes) {
      heard.push_back(std::make_shared<heard_change>(heard_change{&from, change}));
      if (is_plain) heard.back()->keys = from.keys_for(change, own_, [](const char* /*what*/) { throw; });
    }
    std::unique_lock lock{mutex_};
    const bool leads = !open_shards_.empty();
    bool has_keys = false;
    for (const auto& each : heard) {
      backlog_.add(each, leads);
      if (from.is_own()) departures_.hear(each->change);
      if (!leads || !each->keys) continue;
      for (const auto& key : *each->keys) wake(key, from, each->change, priority::fresh);
      has_keys = has_keys || !each->keys->empty();
    }
    const bool overflows = backlog_.overflows();
    if (overflows) drop_changes();
    // The calls that found this selection empty, or could not read it, are due again.
    if (leads && changes.empty()) needs_replay_ = true;
    const bool has_work = leads && has_changes();
    lock.unlock();
    if (has_keys || overflows) key_due_.notify_one();
    if (has_work) change_heard_.notify_one();
  }

  /// Needs the lock. A replay reaches every key that the changes would have, except those of deleted objects.
  void drop_changes() {
    for (const auto& each : backlog_.take_all_fresh()) {
      if (each->from->is_own()) add_if_led(each->change.key(), priority::fresh);
    }
    needs_replay_ = true;
    report(event_kind::warning, "its filters and mappings have fallen behind, so it reconciles every object instead");
  }

  // The next three need the lock.

  [[nodiscard]] bool has_changes() const { return needs_replay_ || !backlog_.empty(); }

  /// What a failing call writes must not end its own back-off. Whether a running call fails is yet to be seen.
  void wake(const std::string& key, const source& from, const stored_change& change, priority why) {
    auto& shard = shards_.at(shard_index(key));
    if (!shard.is_open) return;
    if (from.is_owned && !change.after) shard.memory[key].lost_a_child = true;
    // A write that changes nothing is given the version of another's, so a new spec always counts.
    const bool has_new_spec =
        from.is_own() && change.before && change.after && change.before->generation != change.after->generation;
    const auto version = change.after && !has_new_spec ? change.after->version : store_version{};
    if (const auto running = shard.woken_by.find(key); running != shard.woken_by.end() && why == priority::fresh) {
      constexpr std::size_t most_versions = 1024;
      running->second.insert(running->second.size() < most_versions ? version : store_version{});
      return;
    }
    const auto past = shard.memory.find(key);
    if (past == shard.memory.end() || !past->second.failed_writes.contains(version)) queue_.add(key, now_(), why);
  }

  /// False if its shard is not led, or is not `only`.
  bool add_if_led(const std::string& key, priority why, std::optional<std::uint32_t> only = {}) {
    const auto index = shard_index(key);
    const bool is_led = shards_.at(index).is_open && only.value_or(index) == index;
    if (is_led) queue_.add(key, now_(), why);
    return is_led;
  }

  /// The last shard to end waits for the user's functions, so they count as the work of one that is led.
  [[nodiscard]] std::vector<std::string> keys_for(const heard_change& heard, const term& during) const {
    const callback_scope scope{access::state(during)->owners()};
    const work_scope working{during};
    return heard.from->keys_for(heard.change, own(), [&](const std::string& what) {
      const auto cause = describe(std::current_exception());
      const std::lock_guard lock{mutex_};
      report(event_kind::warning, "the " + what + " of " + heard.from->from->name() + " threw for " +
                                      in_quotes(heard.change.key()) + ": " + cause);
    });
  }

  /// Needs the lock. A manager gives each controller a name of its own. Without one, their order has to do.
  [[nodiscard]] std::string identity_in(const term& during) const {
    const bool is_unique = namesakes_ == 0 || (!lease_.empty() && options_.name.empty());
    return printable(figures_.name + (is_unique ? "" : '-' + std::to_string(namesakes_ + 1)) + " on " +
                     (lease_.empty() ? during.lease() : lease_));
  }

  void open(std::uint32_t index, const term& during) {
    const std::lock_guard lock{mutex_};
    auto& shard = shards_.at(index);
    if (shard.current) throw std::logic_error{"the controller " + in_quotes(figures_.name) + " is running already"};
    shard.current = during;
    shard.is_open = true;
    shard.caught_up = std::make_shared<catch_ups>();
    open_shards_.insert(index);
  }

  void close(std::uint32_t index) {
    std::unique_lock lock{mutex_};
    auto& shard = shards_.at(index);
    shard.is_open = false;
    open_shards_.erase(index);
    if (open_shards_.empty()) backlog_.stop_waiting();
    queue_.drop_shard(index);
    shard.calls_ended.wait(lock, [&] { return shard.running == 0; });
    shard.current.reset();
    // The next term must still ask what became of a write.
    std::erase_if(shard.memory, [](const auto& each) { return each.second.unsettled.empty(); });
  }

  /// Unlocks for the call.
  std::optional<attempt> work_one(std::unique_lock<std::mutex>& lock) {
    const auto began = now_();
    const auto taken = queue_.take(began);
    if (!taken) return std::nullopt;
    if (queue_.next_due() != never) key_due_.notify_one();  // Someone else must watch the queue now.
    auto& shard = shards_.at(shard_index(taken->key));
    const term during = shard.current.value();
    auto remembered = shard.memory.extract(taken->key);
    auto memory = remembered ? std::move(remembered.mapped()) : key_memory{};
    const auto call = std::make_shared<reconcile_call>(cache_, std::move(memory), shard.caught_up, began);
    call->controller = identity_in(during);
    call->name = figures_.name;
    call->failures = taken->failures;
    call->writes->check_rights = check_rights_;
    const auto departed_uid = departures_.find(taken->key);
    call->departed_uid = departed_uid;
    shard.woken_by.try_emplace(taken->key);
    const auto since = running_since_.insert(running_since_.end(), began);
    ++shard.running;

    lock.unlock();
    std::optional<attempt> ended;
    // The guard is refused after *finish*, and names the key if the call outlasts the grace period.
    if (const auto guard = during.hold("the reconciler of " + taken->key)) {
      ended = call->make(reconcile_, own_, taken->key, during);
    }
    lock.lock();

    remember(shard, taken->key, *call, ended && ended->error);
    const bool is_done = ended && (ended->is_lasting || (!ended->error && !ended->answer.delay));
    if (is_done && departed_uid && departures_.find(taken->key) == departed_uid) departures_.forget(taken->key);
    running_since_.erase(since);
    if (ended) count(*ended, *taken, now_() - began);
    hand_back(*taken, shard.is_open ? ended : std::nullopt);
    if (--shard.running == 0 && !shard.is_open) shard.calls_ended.notify_one();
    return ended ? ended : attempt{taken->key};
  }

  // The next four need the lock.

  void remember(shard_state& shard, const std::string& key, reconcile_call& call, bool has_failed) {
    const std::lock_guard lock{call.mutex};
    key_memory& kept = call.memory;
    kept.unsettled = call.writes->take_unsettled();
    // The watch may be more than one call behind.
    constexpr std::size_t most_writes = 256;
    kept.failed_writes.merge(call.writes->take_versions());
    kept.failed_writes.erase(store_version{});
    while (kept.failed_writes.size() > most_writes) kept.failed_writes.erase(kept.failed_writes.begin());
    if (!has_failed) kept.failed_writes.clear();
    if (!has_failed) kept.doubted.clear();

    const auto woken_by = std::move(shard.woken_by.extract(key).mapped());
    if (!std::ranges::includes(kept.failed_writes, woken_by)) add_if_led(key, priority::fresh);
    kept.lost_a_child = shard.memory.erase(key) > 0 || (kept.lost_a_child && has_failed);
    if (!kept.empty()) shard.memory.emplace(key, std::move(kept));
  }

  void count(const attempt& ended, const work_queue::item& taken, duration took) {
    if (ended.error) {
      ++figures_.errors;
    } else if (ended.answer.delay) {
      ++figures_.requeues;
    } else {
      ++figures_.successes;
    }
    figures_.queue_time.add(taken.waited);
    figures_.reconcile_time.add(took);
    figures_.work_time.add(took);
  }

  void hand_back(const work_queue::item& taken, const std::optional<attempt>& ended) {
    if (!ended || !ended->error) {
      return queue_.again_after(taken.key, now_(), ended ? ended->answer.delay.value_or(unbounded) : unbounded);
    }
    if (ended->is_lasting) {
      queue_.done(taken.key, now_());
      return report(event_kind::error,
                    in_quotes(taken.key) + " failed, and is not tried again until it changes: " + *ended->error,
                    taken.key);
    }
    const auto pause = queue_.retry(taken.key, now_());
    if (ended->is_routine && taken.failures < routine_failures) return;
    report(event_kind::error,
           in_quotes(taken.key) + " failed, and is tried again in " + format_rounded(pause) + ": " + *ended->error,
           taken.key);
  }

  void report(event_kind kind, const std::string& what, const std::string& key = {}) const {
    cache().report(controller_event(kind, figures_.name, what, key));
  }

  const kubernetes::cache cache_;
  const kubernetes::controller_options options_;
  const reconciler reconcile_;
  const kubernetes::resource kind_;
  const informer_set own_;
  const std::vector<source> sources_;
  std::list<informer::listener> listeners_;
  unsigned namesakes_ = 0;  // Earlier controllers of this cache and kind whose options have the same name.

  mutable std::mutex mutex_;  // Guards the rest.
  std::condition_variable change_heard_;
  std::condition_variable key_due_;
  std::function<instant()> now_ = steady_clock::now;
  std::string lease_;  // Empty without a manager.
  std::vector<shard_state> shards_;
  std::set<std::uint32_t> open_shards_;
  work_queue queue_{options_.queue, random_bits(), shard_count()};
  change_backlog backlog_;
  departures departures_;
  bool needs_replay_ = false;
  rights_check check_rights_;
  std::list<instant> running_since_;  // Of each running call, oldest first.
  controller_figures figures_;
};

}  // namespace tenure::detail::kube
