#pragma once

#include <list>
#include <mutex>
#include <set>
#include <stdexcept>
#include <system_error>

#include <tenure/detail/async/scoped_thread.hpp>
#include <tenure/detail/config.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/kubernetes/controller.hpp>
#include <tenure/kubernetes/detail/controller/controller_core.hpp>
#include <tenure/kubernetes/members.hpp>
#include <tenure/manager/options.hpp>
#include <tenure/spread.hpp>

namespace tenure::detail::kube {

/// All but the selections and filters, which `sources_of` checks. Throws a `settings_error` that names the option.
inline void check_options(const kubernetes::resource& own, const kubernetes::controller_options& options) {
  const auto require = [](bool holds, const std::string& option, const std::string& rule) {
    if (!holds) throw settings_error{option + ": " + rule};
  };
  require(options.workers >= 1 && options.workers <= 4096, "workers",
          std::to_string(options.workers) + " is not between 1 and 4096");
  const auto resync = options.resync.value_or(unbounded);
  require(resync > duration::zero(), "resync",
          format_duration(resync) + " is not longer than 0s; for no resync, unset it");
  if (options.shards != 0) naming("shards", [&] { static_cast<void>(tenure::shards({}, options.shards)); });

  const auto& [first, longest, retries, overall] = options.queue;
  require(first > duration::zero(), "queue.first_backoff", format_duration(first) + " is not longer than 0s");
  require(longest >= first && longest <= std::chrono::days{365}, "queue.longest_backoff",
          format_duration(longest) + " is not between queue.first_backoff (" + format_duration(first) + ") and a year");
  for (const auto& [name, limit] : {std::pair{"queue.retries", retries}, {"queue.overall", overall}}) {
    require(!limit || (limit->per_second >= 0.001 && limit->burst >= 1 && limit->burst <= 1'000'000), name,
            "it needs at least 0.001 a second and a burst between 1 and 1000000; for no limit, unset it");
  }

  for (std::size_t index = 0; const auto& each : options.owns) {
    const auto name = "owns[" + std::to_string(index++) + ']';
    const auto& home = each.what.kind.namespace_name;
    require(!own.metadata_only, name,
            "the owners are selected as metadata, which does not show their kind, so they can own nothing");
    require(home.empty() || own.namespace_name.empty() || home == own.namespace_name, name,
            "no object in " + in_quotes(home) + " can have an owner in " + in_quotes(own.namespace_name));
  }
  for (std::size_t index = 0; const auto& [kind, verbs] : options.rights) {
    const auto name = "rights[" + std::to_string(index++) + ']';
    const auto is_verb = [](const std::string& it) { return it == "*" || is_name_part(it.substr(0, it.find(':'))); };
    require(!kind.api_version.empty() && !kind.plural.empty(), name, "its kind needs an api_version and a plural");
    require(!verbs.empty() && std::ranges::all_of(verbs, is_verb), name,
            R"(it needs verbs in lower case, such as {"get", "list"})");
  }
}

/// A controller's threads: its workers, and one that turns changes into keys. All its shards share them, and they run
/// only while one is led. Thread-safe.
class controller_threads {
 public:
  /// They run while any such token lives. Throws `std::system_error` if they cannot all be had.
  [[nodiscard]] std::shared_ptr<void> use(controller_core& core) {
    std::unique_lock lock{mutex_};
    if (users_ == 0) start(core);
    ++users_;
    lock.unlock();
    return {nullptr, [this, &core](void* /*none*/) { release(core); }};
  }

 private:
  void release(controller_core& core) {
    const std::lock_guard lock{mutex_};
    if (--users_ == 0) end(core);
  }

  void start(controller_core& core) try {
    stop_ = {};
    running_.emplace_back("tenure-dispatch", [this, &core](const auto&) { core.dispatch_until(stop_.get_token()); });
    for (std::size_t i = 0; i < core.options().workers; ++i) {
      running_.emplace_back("tenure-control", [this, &core](const auto&) { core.work_until(stop_.get_token()); });
    }
  } catch (const std::system_error& refused) {
    end(core);
    throw std::system_error{refused.code(), "cannot start a thread for each of the controller's workers"};
  } catch (...) {
    end(core);
    throw;
  }

  /// The threads have one stop and are woken once, so that ending them takes linear time.
  void end(controller_core& core) {
    stop_.request_stop();
    core.wake_threads();
    running_.clear();
  }

  std::mutex mutex_;  // Guards the rest, and is held while threads start and end.
  std::size_t users_ = 0;
  std::stop_source stop_;  // It is replaced only while no thread runs.
  std::list<scoped_thread> running_;
};

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE void controller::create(const cache& shared, const selection& own, controller_options options,
                                      std::function<result(request&)> reconcile) {
  detail::kube::naming("the controller of " + in_quotes(own.kind.plural), [&] {
    detail::kube::check_options(own.kind, options);
    core_ = std::make_shared<detail::kube::controller_core>(shared, own, std::move(options), std::move(reconcile));
  });
  core_->subscribe();
  threads_ = std::make_shared<detail::kube::controller_threads>();
}

TENURE_INLINE bool controller::trigger(const object_key& key) const {
  const auto text = detail::kube::key_in(core_->own(), key);
  return text && core_->enqueue({*text}, detail::priority::fresh);
}

TENURE_INLINE std::vector<right> controller::rights() const {
  const auto& own = core_->kind();
  const auto& options = core_->options();
  const auto subresource = [&](const char* name) {
    auto kind = own;
    kind.subresource = name;
    return kind;
  };
  std::vector<right> all{{own, {"get", "list", "watch", "patch"}}, {subresource("status"), {"patch"}}};
  // Some clusters ask for this before a child may hold up its owner's deletion.
  if (!options.owns.empty()) all.push_back({subresource("finalizers"), {"update"}});
  for (const auto& each : options.owns)
    all.push_back({each.what.kind, {"get", "list", "watch", "create", "patch", "delete"}});
  for (const auto& each : options.watches) all.push_back({each.what.kind, {"list", "watch"}});
  all.insert(all.end(), options.rights.begin(), options.rights.end());
  return all;
}

TENURE_INLINE void controller::run(const term& during, const ready_signal& ready) const {
  if (core_->options().shards != 0) {
    throw std::logic_error{"a controller with shards needs a Lease for each: add it to a manager"};
  }
  run_shard(during, 0, ready);
}

TENURE_INLINE void controller::run_shard(const term& during, std::uint32_t index, const ready_signal& ready) const {
  if (!core_->wait_for_cache(during.finish_token())) return;
  const auto uses_threads = threads_->use(*core_);
  const auto leads = core_->lead(index, during);
  core_->replay_recent(index);
  core_->replay(index, during.finish_token());
  ready();
  while (during.sleep_for(core_->options().resync.value_or(unbounded))) core_->replay(index, during.finish_token());
  during.wait();
}

TENURE_INLINE std::vector<controller::part> controller::divide(const std::string& name, const placement& where,
                                                               const manager_options& managed) const {
  const auto count = core_->options().shards;
  // Another operator in the same namespace may well have a controller of the same name, but not the same Lease.
  const auto unplaced = managed.lease.empty() ? name : managed.lease + '-' + name;
  const auto& base = where.lease.name.empty() ? unplaced : where.lease.name;
  core_->place(name, base);
  auto each = where;
  if (count == 0) {
    each.shard = {base, 0, 0};
    return {{name, [self = *this](const term& during, const ready_signal& ready) { self.run(during, ready); }, each}};
  }
  std::shared_ptr<spread<members>> group;  // The runnables keep it, so it leaves with the manager.
  const auto& connected = core_->cache().cluster();
  if (connected && managed.leader_election && !where.steering) {
    const auto& home = where.lease.namespace_name.empty() ? managed.namespace_name : where.lease.namespace_name;
    const auto report = [kept = core_](const event& happened) { kept->cache().report(happened); };
    group = std::make_shared<spread<members>>(members{*connected, base, home},
                                              spread_options{.identity = managed.identity,
                                                             .timings = where.lease.timings.value_or(managed.timings),
                                                             .on_event = report});
    each.steering = group->steering();
  }

  std::vector<part> parts;
  for (const shard& one : shards(base, count)) {
    each.shard = one;
    const auto body = [self = *this, index = one.index, group](const term& during, const ready_signal& ready) {
      self.run_shard(during, index, ready);
    };
    parts.push_back({name + '-' + std::to_string(one.index), body, each});
  }
  return parts;
}

TENURE_INLINE std::string controller_metrics(const cache& shared) {
  std::vector<detail::controller_figures> all;
  std::set<std::string> names;
  for (const auto& each : detail::kube::cache_access::state_of(shared).controllers()) {
    const auto core = each.lock();
    if (!core) continue;
    auto& name = all.emplace_back(core->figures()).name;
    // Prometheus refuses a whole page on which a series comes twice.
    while (!names.insert(name).second) name += '-' + std::to_string(all.size());
  }
  auto text = detail::controller_metrics_text(all);
  const std::string staleness = "tenure_cache_staleness_seconds";
  text += detail::family_header(staleness, "gauge",
                                "How long ago the cache last knew that it had every change of a selection.");
  for (const auto* each : detail::kube::cache_access::state_of(shared).informers()) {
    using detail::label_value;
    const auto labels = "api_version=" + label_value(each->kind().api_version) +
                        ",resource=" + label_value(each->kind().plural) +
                        ",resource_namespace=" + label_value(each->kind().namespace_name) +
                        ",label_selector=" + label_value(each->which().label_selector) +
                        ",field_selector=" + label_value(each->which().field_selector) +
                        (each->kind().metadata_only ? R"(,metadata_only="true")" : "");
    text += detail::sample_line(staleness, labels, detail::seconds_text(each->staleness()));
  }
  return text;
}

}  // namespace tenure::kubernetes
