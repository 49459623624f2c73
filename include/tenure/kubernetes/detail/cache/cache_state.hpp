#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/async/callback_scope.hpp>
#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/log/event_log.hpp>
#include <tenure/kubernetes/client.hpp>
#include <tenure/kubernetes/detail/api/built_in_kinds.hpp>
#include <tenure/kubernetes/detail/cache/informer_set.hpp>
#include <tenure/kubernetes/detail/client/reflector_loop.hpp>
#include <tenure/manager/runnable.hpp>

namespace tenure::detail::kube {

class controller_core;

/// What the copies of a cache share: its informers, which live as long as it does, and its log. Thread-safe.
class cache_state {
 public:
  /// Throws `settings_error`.
  cache_state(kubernetes::client over, std::optional<kubernetes::cluster> of,
              const std::vector<std::string>& namespaces, observer on_event)
      : api_{std::move(over)},
        cluster_{std::move(of)},
        namespaces_{namespaces.begin(), namespaces.end()},
        log_{std::move(on_event)} {
    for (const auto& name : namespaces_) {
      if (!is_name_part(name))
        throw settings_error{"the cache's namespace " + in_quotes(name) + " is not a valid name"};
    }
  }
  cache_state(const cache_state&) = delete;
  cache_state& operator=(const cache_state&) = delete;
  ~cache_state() { log_.close(); }

  [[nodiscard]] const kubernetes::client& api() const noexcept { return api_; }
  [[nodiscard]] const std::optional<kubernetes::cluster>& cluster() const noexcept { return cluster_; }
  [[nodiscard]] const std::set<std::string>& namespaces() const noexcept { return namespaces_; }
  void report(const event& happened) const { log_.report(happened); }

  /// For what may be found at each read. It logs at most once a minute.
  void warn_now_and_then(const std::string& message) {
    std::unique_lock lock{mutex_};
    if (!warnings_.allows(steady_clock::now(), true)) return;
    lock.unlock();
    report({.kind = event_kind::warning, .message = message});
  }

  /// The informers of `what`, each of which is new unless another selects the same. Throws `settings_error`.
  informer_set watch(kubernetes::selection what, const std::optional<kubernetes::selection_options>& how = {}) {
    auto& kind = what.kind;
    if (kind.api_version.empty() || kind.plural.empty() || !kind.subresource.empty()) {
      throw settings_error{"a watch needs a resource with an api_version and a plural, and without a subresource"};
    }
    const bool is_divided = kind.namespace_name.empty() && !namespaces_.empty() && !is_cluster_wide(kind);
    informer_set chosen;
    for (const auto& home : is_divided ? namespaces_ : std::set{kind.namespace_name}) {
      kind.namespace_name = home;
      informer& one = find_or_add(what);
      one.want(what.is_optional, is_divided);
      if (how) one.configure(*how);
      chosen.by_namespace.emplace(home, &one);
    }
    const std::lock_guard lock{mutex_};
    wanted_ = informers_.size();
    if (const auto running = inbox_.lock()) running->wake();
    return chosen;
  }

  /// In the order in which they were made.
  [[nodiscard]] std::vector<informer*> informers() const {
    const std::lock_guard lock{mutex_};
    std::vector<informer*> all;
    all.reserve(wanted_);
    for (std::size_t i = 0; i < wanted_; ++i) all.push_back(informers_[i].get());
    return all;
  }

  /// Those that can hold objects of `kind`, or their metadata.
  [[nodiscard]] std::vector<informer*> informers_of(const kubernetes::resource& kind) const {
    std::vector<informer*> found;
    const std::lock_guard lock{mutex_};
    const auto known = by_kind_.find({kind.api_version, kind.plural});
    if (known == by_kind_.end()) return found;
    const auto add = [&](auto range) {
      for (; range.first != range.second; ++range.first) found.push_back(range.first->second);
    };
    const auto& all = known->second;
    add(kind.namespace_name.empty() ? std::pair{all.begin(), all.end()} : all.equal_range(""));
    if (!kind.namespace_name.empty()) add(all.equal_range(kind.namespace_name));
    return found;
  }

  /// Whether it has yet to be filled. A namespace without rights is not waited for, unless all are so.
  [[nodiscard]] bool waits_for(const informer& one) const {
    if (one.is_filled()) return false;
    return !one.is_refused() ||
           std::ranges::none_of(informers_of({one.kind().api_version, one.kind().plural}), &informer::is_filled);
  }

  /// Brings the informers of `kind` up to the present: in its namespace or all, and if `name` is set, for that object.
  /// Gives the response of a list that failed, or else an empty one.
  [[nodiscard]] kubernetes::response refresh(const kubernetes::resource& kind, const std::string& name,
                                             const kubernetes::call_options& call) const {
    for (informer* each : informers_of(kind)) {
      if (kind.namespace_name.empty() && each->is_refused()) continue;
      auto scope = each->kind();
      if (!kind.namespace_name.empty()) scope.namespace_name = kind.namespace_name;
      auto which = each->which();
      if (!name.empty()) {
        which.field_selector += which.field_selector.empty() ? "" : ",";
        which.field_selector += "metadata.name=" + field_selector::escaped(name);
      }
      auto list = api_.list(scope, which, call);
      if (list.no_route() && each->is_missing()) continue;
      if (!list) return list;
      each->assume_listed({scope.namespace_name, name}, std::move(list));
    }
    return {};
  }

  /// Runs a watch for each informer, also for those that come later, until `stop`. Throws if one cannot go on.
  /// Once it is ready, it tells `ready` each second why it is not current, or that it is.
  void run(const std::stop_token& stop, const ready_signal& ready, const callback_owners& owners = {}) {
    const running_mark mark{*this};
    const callback_scope scope{owners};  // For transforms and indexes.
    reflector_loop loop{*client_access::backend_of(api_), stop};
    {
      const std::lock_guard lock{mutex_};
      inbox_ = loop.inbox();
    }
    std::size_t started = 0;
    std::uint64_t seen_progress = 0;
    bool is_ready = false;
    for (auto report_at = deadline_in({}); !stop.stop_requested(); loop.turn(report_at)) {
      while (informer* const next = informer_at(started)) {
        next->start();
        loop.add(next->kind(), next->which(), *next, true);
        ++started;
      }
      if (const auto made = progress() + 1; !is_ready && std::exchange(seen_progress, made) != made) {
        is_ready = !waits_for_any(informers());
        if (is_ready) ready();
      }
      if (std::chrono::steady_clock::now() < report_at) continue;
      report_at = deadline_in(std::chrono::seconds{1});
      if (is_ready) fault_signal::report(ready, first_fault());
    }
  }

  /// False after a stop. Throws if nobody runs the cache, or a leader would hold its Lease and do nothing.
  [[nodiscard]] bool wait_until_filled(const std::vector<informer*>& needed, const std::stop_token& stop) const {
    constexpr std::chrono::seconds time_to_start{5};
    for (auto seen = progress(); waits_for_any(needed); seen = progress()) {
      std::unique_lock lock{mutex_};
      if (changed_.wait_until(lock, stop, deadline_in(time_to_start), [&] { return progress_ != seen; })) continue;
      if (stop.stop_requested()) return false;
      if (!is_running_) {
        throw std::logic_error{R"(the controller's cache is not running; add it with manager.add("cache", cache))"};
      }
    }
    return true;
  }

  /// Only the metrics need to know a cache's controllers.
  void enlist(std::weak_ptr<controller_core> controller) {
    const std::lock_guard lock{mutex_};
    std::erase_if(controllers_, [](const auto& each) { return each.expired(); });
    controllers_.push_back(std::move(controller));
  }

  [[nodiscard]] std::vector<std::weak_ptr<controller_core>> controllers() const {
    const std::lock_guard lock{mutex_};
    return controllers_;
  }

  /// Held by whoever drives the informers, since each may have only one watch.
  class running_mark {
   public:
    explicit running_mark(cache_state& of) : of_{of} {
      const std::lock_guard lock{of_.mutex_};
      if (std::exchange(of_.is_running_, true)) throw std::logic_error{"the cache is running already"};
    }
    running_mark(const running_mark&) = delete;
    running_mark& operator=(const running_mark&) = delete;
    ~running_mark() {
      for (informer* each : of_.informers()) each->stop();
      const std::lock_guard lock{of_.mutex_};
      of_.is_running_ = false;
    }

   private:
    cache_state& of_;
  };

 private:
  informer& find_or_add(const kubernetes::selection& what) {
    auto made = std::make_unique<informer>(
        what, informer::hooks{[this](const event& happened) { report(happened); }, [this] { note_progress(); }});
    const std::lock_guard lock{mutex_};
    auto& of_kind = by_kind_[{what.kind.api_version, what.kind.plural}];
    for (auto [next, end] = of_kind.equal_range(what.kind.namespace_name); next != end; ++next) {
      if (next->second->selects_as(*made)) return *next->second;
    }
    return *of_kind.emplace(what.kind.namespace_name, informers_.emplace_back(std::move(made)).get())->second;
  }

  /// Null past the last.
  [[nodiscard]] informer* informer_at(std::size_t index) const {
    const std::lock_guard lock{mutex_};
    return index < wanted_ ? informers_[index].get() : nullptr;
  }

  [[nodiscard]] bool waits_for_any(const std::vector<informer*>& some) const {
    return std::ranges::any_of(some, [this](const informer* each) { return waits_for(*each); });
  }

  /// An informer that came late, and has never been listed, has its own controller wait for it. A namespace without
  /// rights makes this replica no less fit than any other.
  [[nodiscard]] std::string first_fault() const {
    for (const informer* each : informers()) {
      if (auto why = each->is_filled() && !each->is_refused() ? each->fault() : std::string{}; !why.empty()) return why;
    }
    return {};
  }

  [[nodiscard]] std::uint64_t progress() const {
    const std::lock_guard lock{mutex_};
    return progress_;
  }

  void note_progress() {
    const std::lock_guard lock{mutex_};
    ++progress_;
    changed_.notify_all();
  }

  const kubernetes::client api_;
  const std::optional<kubernetes::cluster> cluster_;
  const std::set<std::string> namespaces_;
  event_log log_;

  mutable std::mutex mutex_;  // Guards the rest. It is taken before an informer's.
  mutable std::condition_variable_any changed_;
  std::vector<std::unique_ptr<informer>> informers_;
  std::size_t wanted_ = 0;  // So many of them have their options, and may be started.
  std::map<std::pair<std::string, std::string>, std::multimap<std::string, informer*>> by_kind_;  // And by namespace.
  std::uint64_t progress_ = 0;         // Counts the times that one was filled or refused.
  std::weak_ptr<stream_inbox> inbox_;  // Of the loop that runs.
  std::vector<std::weak_ptr<controller_core>> controllers_;
  once_a_minute<bool> warnings_;
  bool is_running_ = false;
};

}  // namespace tenure::detail::kube
