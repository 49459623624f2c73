#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <tenure/manager/detail/elected_group.hpp>
#include <tenure/manager/detail/local_group.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// Which group each runnable belongs to. Unless a member says otherwise, its caller holds the manager's mutex.
class group_registry {
 public:
  using groups = std::vector<std::shared_ptr<group>>;
  using group_span = std::span<const std::shared_ptr<group>>;

  /// Without the mutex.
  explicit group_registry(std::shared_ptr<manager_context> context) : context_{std::move(context)} {
    for (const stage which : {stage::probes, stage::webhooks, stage::caches, stage::tasks}) {
      all_.push_back(std::make_shared<local_group>(context_, which, std::string{to_string(which)}));
    }
    context_->stages_ready = [this] { return stages_ready(); };
    context_->on_fault = [this] {
      const auto& faults = context_->faults;
      for (const auto& [name, one] : leases_) one.latest->weigh_fault(faults.empty() ? "" : faults.begin()->second);
    };
  }

  /// The stages in order, then leader work.
  [[nodiscard]] const groups& all() const { return all_; }

  /// The one group of an earlier stage, or those of leader work. It is valid until the next `add`.
  [[nodiscard]] group_span of(stage which) const {
    const auto from_there = group_span{all_}.subspan(static_cast<std::size_t>(which));
    return which == stage::leader ? from_there : from_there.first(1);
  }

  /// Whether some leader work is yet to start, and the group that had its Lease before is not still letting go.
  [[nodiscard]] bool any_startable() const { return std::ranges::any_of(unstarted_, &declared::may_start); }

  /// Those groups, which the caller is to start.
  [[nodiscard]] groups take_startable() {
    groups found;
    for (const declared* lease : unstarted_) {
      if (lease->may_start()) found.push_back(lease->latest);
    }
    std::erase_if(unstarted_, [](const declared* lease) { return lease->may_start() || lease->latest->stopped(); });
    std::ranges::sort(found, {}, &group::name);
    return found;
  }

  /// Whether every runnable outside an election that was due to start has said that it is ready.
  [[nodiscard]] bool stages_ready() const {
    return std::ranges::all_of(stages(), [](const auto& one) { return one->stopped() || one->ready(); });
  }

  /// The names of those that have not.
  [[nodiscard]] std::vector<std::string> unready() const {
    std::vector<std::string> names;
    for (const auto& one : stages()) {
      if (!one->stopped() && !one->ready()) one->list_unready(names);
    }
    return names;
  }

  [[nodiscard]] std::vector<leadership> standings() const {
    std::vector<leadership> found;
    found.reserve(leases_.size());
    for (const auto& [name, one] : leases_) found.push_back(one.latest->standing());
    return found;
  }

  /// Without the mutex, once all groups have ended.
  void close_layouts() const {
    for (const auto& [key, layout] : layouts_) layout->close();
  }

  /// Without the mutex.
  void set_note(std::string text) {
    validate_note(text);
    const std::lock_guard lock{context_->mutex};
    for (const auto& [name, one] : leases_) one.latest->set_note(text);
    note_ = std::move(text);
  }

  /// Without the mutex. Null if the manager or the group has been stopped.
  std::shared_ptr<group> add(runnable& what) {
    const bool leads = what.stage == stage::leader;
    if (!what.steering.expired() && !(leads && context_->waits)) {
      refuse_runnable(what.name, "has a steering, which needs leader work and a shutdown policy that waits");
    }
    const lease_spec lease = leads ? resolved(what) : lease_spec{};
    const auto key = key_of(lease.namespace_name, lease.name);
    std::shared_ptr<group> fresh;
    std::unique_lock lock{context_->mutex};
    if (leads && what.shard && context_->options.leader_election) lay_out(what, lease, lock);
    if (leads && lacks_group(key)) {
      const auto layout = layouts_.contains(key) ? layouts_.at(key) : nullptr;
      lock.unlock();  // Making a lock runs the user's code.
      fresh = make_leader_group(key, lease, layout);
      lock.lock();
      if (fresh && !note_.empty()) fresh->set_note(note_);
    }
    if (names_.contains(what.name)) refuse_runnable(what.name, "was added before; give each runnable its own name");
    if (context_->stop.requested()) return nullptr;
    auto home = leads ? group_for(key, what.name, *lease.timings, fresh) : of(what.stage).front();
    if (home->stopped()) return nullptr;
    names_.insert(what.name);
    home->add(what);
    context_->changed.notify_all();
    return home;
  }

 private:
  struct declared {
    [[nodiscard]] bool may_start() const {
      return !latest->stopped() && (!previous || previous->current() == group::state::ended);
    }

    std::string by;
    tenure::timings timings;
    std::shared_ptr<group> latest;
    std::shared_ptr<group> previous;
  };

  /// All but leader work.
  [[nodiscard]] group_span stages() const { return group_span{all_}.first(static_cast<std::size_t>(stage::leader)); }

  [[nodiscard]] lease_spec resolved(const runnable& what) const {
    const auto& options = context_->options;
    lease_spec lease = what.lease;
    if (lease.name.empty()) lease.name = options.lease;
    if (lease.namespace_name.empty()) lease.namespace_name = options.namespace_name;
    if (!lease.timings) lease.timings = options.timings;
    if (lease.name.empty() && options.leader_election) {
      refuse_runnable(what.name, "needs the manager's Lease, which has no name; set manager_options::lease");
    }
    if (lease.name.empty()) lease.name = to_string(stage::leader);
    try {
      validate(*lease.timings);
    } catch (const settings_error& bad) {
      refuse_runnable(what.name, std::string{"has bad timings: "} + bad.what());
    }
    const bool managers = lease.name == options.lease && lease.namespace_name == options.namespace_name;
    if (managers && *lease.timings != options.timings) {
      refuse_runnable(what.name, "names the manager's Lease " + in_quotes(lease.name) + " with other timings");
    }
    return lease;
  }

  /// Without the mutex. Null once the manager has been destroyed.
  [[nodiscard]] std::shared_ptr<group> make_leader_group(const std::string& key, const lease_spec& lease,
                                                         const std::shared_ptr<shard_layout>& layout) const {
    if (!context_->options.leader_election) return std::make_shared<local_group>(context_, stage::leader, key);
    const auto make_election = context_->make_election.borrow();
    if (!make_election) return nullptr;
    auto made = std::make_shared<elected_group>(context_, key);
    made->adopt(made->prepare(lease, *make_election, layout.get()), *lease.timings, layout);
    return made;
  }

  static std::string key_of(const std::string& namespace_name, const std::string& name) {
    return namespace_name.empty() ? name : namespace_name + '/' + name;
  }

  /// Gives a job a layout, unless it has one. Jobs with the same unsharded Lease share one, which is fixed at the
  /// start. It lets go of the mutex for a while.
  void lay_out(const runnable& what, const lease_spec& lease, manager_lock& lock) {
    const auto& space = lease.namespace_name;
    sharded_job job{space, job_of(*what.shard), what.shard->count,
                    what.unsharded_lease.empty() ? context_->options.lease : what.unsharded_lease};
    if (const auto known = shard_counts_.find(key_of(space, job.name)); known != shard_counts_.end()) {
      if (known->second == job.count) return;
      refuse_runnable(what.name,
                      "gives " + in_quotes(job.name) + " another number of shards than an earlier runnable does");
    }
    const auto unsharded = key_of(space, job.unsharded_lease);
    if (context_->started && (leases_.contains(unsharded) || layouts_.contains(unsharded))) {
      if (job.count > 0) {
        refuse_runnable(what.name, "has shards, which must keep the Lease " + in_quotes(unsharded) +
                                       " from replicas without any; add it before the manager starts");
      }
      job.unsharded_lease.clear();
    }
    shard_counts_.emplace(key_of(space, job.name), job.count);

    const bool joins = !job.unsharded_lease.empty() && layouts_.contains(unsharded);
    const auto layout =
        joins ? layouts_.at(unsharded) : std::make_shared<shard_layout>(context_->make_lock.weak(), context_->clock);
    layout->add(job, *lease.timings);
    for (std::uint32_t i = 0; i < job.count; ++i) layouts_.emplace(key_of(space, job.shard_lease(i).name), layout);
    if (job.unsharded_lease.empty() || !layouts_.emplace(unsharded, layout).second || lacks_group(unsharded)) return;

    // Other work has the unsharded Lease already, so its election is made anew.
    const auto& earlier = leases_.at(unsharded);
    const auto home = std::static_pointer_cast<elected_group>(earlier.latest);
    const lease_spec spec{job.unsharded_lease, space, earlier.timings};
    const auto make_election = context_->make_election.borrow();
    if (!make_election) return;
    lock.unlock();
    auto prepared = home->prepare(spec, *make_election, layout.get());
    lock.lock();
    if (home->current() != group::state::waiting) return;
    home->adopt(std::move(prepared), *spec.timings, layout);
    home->set_note(note_);
  }

  [[nodiscard]] bool lacks_group(const std::string& key) const {
    const auto found = leases_.find(key);
    return found == leases_.end() || !found->second.latest || found->second.latest->spent();
  }

  std::shared_ptr<group> group_for(const std::string& key, const std::string& runnable, const timings& wanted,
                                   const std::shared_ptr<group>& fresh) {
    auto& lease = leases_.try_emplace(key, declared{runnable, wanted, nullptr, nullptr}).first->second;
    if (lease.timings != wanted) {
      refuse_runnable(runnable, "gives the Lease " + in_quotes(key) + " other timings than " + in_quotes(lease.by) +
                                    " does; one that states none has the manager's");
    }
    if (lacks_group(key)) {
      lease.previous = std::exchange(lease.latest, fresh);
      all_.push_back(fresh);
      unstarted_.push_back(&lease);
    }
    return lease.latest;
  }

  const std::shared_ptr<manager_context> context_;
  groups all_;
  std::map<std::string, declared> leases_;
  std::vector<const declared*> unstarted_;
  std::set<std::string> names_;
  std::string note_ = context_->options.note;                     // For the groups that are yet to be made.
  std::map<std::string, std::shared_ptr<shard_layout>> layouts_;  // Of the Leases that have one.
  std::map<std::string, std::uint32_t> shard_counts_;             // By job.
};

}  // namespace tenure::detail
