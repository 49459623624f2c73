#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <concepts>
#include <condition_variable>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <tenure/detail/async/callback_scope.hpp>
#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/log/event_log.hpp>
#include <tenure/kubernetes/client.hpp>
#include <tenure/kubernetes/detail/api/built_in_kinds.hpp>
#include <tenure/kubernetes/detail/cache/informer.hpp>
#include <tenure/kubernetes/detail/client/reflector_loop.hpp>
#include <tenure/manager/runnable.hpp>

namespace tenure::detail::kube {

class controller_core;

/// The informers of one selection: one for all namespaces, or one for each of its own.
struct informer_set {
  std::map<std::string, informer*, std::less<>> by_namespace{};

  /// For what they have in common.
  [[nodiscard]] const informer& any() const { return *by_namespace.begin()->second; }

  /// Null if the selection leaves that namespace out.
  [[nodiscard]] const informer* in(std::string_view namespace_name) const {
    const auto found = by_namespace.find(by_namespace.contains("") ? "" : namespace_name);
    return found != by_namespace.end() ? found->second : nullptr;
  }
};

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
    const std::lock_guard lock{mutex_};  // So that none is started before it has its options.
    for (const auto& home : is_divided ? namespaces_ : std::set{kind.namespace_name}) {
      kind.namespace_name = home;
      informer& one = find_or_add(what);
      one.want(what.is_optional, is_divided);
      if (how) one.configure(*how);
      chosen.by_namespace.emplace(home, &one);
    }
    if (const auto running = inbox_.lock()) running->wake();
    return chosen;
  }

  /// In the order in which they were made.
  [[nodiscard]] std::vector<informer*> informers() const {
    const std::lock_guard lock{mutex_};
    return informers_;
  }

  /// Those that can hold objects of `kind`, or their metadata.
  [[nodiscard]] std::vector<informer*> informers_of(const kubernetes::resource& kind) const {
    std::vector<informer*> found;
    const std::lock_guard lock{mutex_};
    const auto known = by_kind_.find({kind.api_version, kind.plural});
    if (known == by_kind_.end()) return found;
    const auto add = [&](auto range) {
      for (; range.first != range.second; ++range.first) found.push_back(range.first->second.get());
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
    std::unique_lock lock{mutex_};
    inbox_ = loop.inbox();
    lock.unlock();
    std::size_t started = 0;
    bool is_ready = false;
    for (auto report_at = deadline_in({}); !stop.stop_requested(); loop.turn(report_at)) {
      while (informer* const next = informer_at(started)) {
        next->start();
        loop.add(next->kind(), next->which(), *next, true);
        ++started;
      }
      if (!is_ready && !waits_for_any(informers())) {
        is_ready = true;
        ready();
      }
      if (std::chrono::steady_clock::now() < report_at) continue;
      report_at = deadline_in(std::chrono::seconds{1});
      if (is_ready) fault_signal::report(ready, first_fault());
    }
  }

  /// False after a stop. Throws if nobody runs the cache, or a leader would hold its Lease and do nothing.
  [[nodiscard]] bool wait_until_filled(const std::vector<informer*>& needed, const std::stop_token& stop) const {
    constexpr std::chrono::seconds time_to_start{5};
    std::unique_lock lock{progress_mutex_};
    while (!progress_.wait_until(lock, stop, deadline_in(time_to_start), [&] { return !waits_for_any(needed); })) {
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
      if (of_.is_running_.exchange(true)) throw std::logic_error{"the cache is running already"};
    }
    running_mark(const running_mark&) = delete;
    running_mark& operator=(const running_mark&) = delete;
    ~running_mark() {
      for (informer* each : of_.informers()) each->stop();
      of_.is_running_ = false;
    }

   private:
    cache_state& of_;
  };

 private:
  using by_namespace = std::multimap<std::string, std::unique_ptr<informer>>;

  /// Under the lock.
  informer& find_or_add(const kubernetes::selection& what) {
    auto& of_kind = by_kind_[{what.kind.api_version, what.kind.plural}];
    for (auto [next, end] = of_kind.equal_range(what.kind.namespace_name); next != end; ++next) {
      if (next->second->selects(what)) return *next->second;
    }
    const informer::hooks hooks{[this](const event& happened) { report(happened); }, [this] { note_progress(); }};
    const auto added = of_kind.emplace(what.kind.namespace_name, std::make_unique<informer>(what, hooks));
    return *informers_.emplace_back(added->second.get());
  }

  /// Null past the last.
  [[nodiscard]] informer* informer_at(std::size_t index) const {
    const std::lock_guard lock{mutex_};
    return index < informers_.size() ? informers_[index] : nullptr;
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

  void note_progress() {
    const std::lock_guard lock{progress_mutex_};
    progress_.notify_all();
  }

  const kubernetes::client api_;
  const std::optional<kubernetes::cluster> cluster_;
  const std::set<std::string> namespaces_;
  event_log log_;
  std::atomic<bool> is_running_ = false;

  mutable std::mutex progress_mutex_;             // It is taken before the next.
  mutable std::condition_variable_any progress_;  // An informer has been filled, or refused.

  mutable std::mutex mutex_;  // Guards the rest. It is taken before an informer's.
  std::map<std::pair<std::string, std::string>, by_namespace> by_kind_;
  std::vector<informer*> informers_;   // The same, in the order in which they were made.
  std::weak_ptr<stream_inbox> inbox_;  // Of the loop that runs.
  std::vector<std::weak_ptr<controller_core>> controllers_;
  once_a_minute<bool> warnings_;
};

// These find objects in all the selections of a kind.

/// A read of all namespaces leaves out those that could never be listed for want of rights.
inline std::vector<informer*> watching(const cache_state& state, const kubernetes::resource& kind) {
  auto found = state.informers_of(kind);
  const bool has_other_form =
      std::erase_if(found, [&](const informer* it) { return it->kind().metadata_only != kind.metadata_only; }) > 0;
  const auto is_unseen = [](const informer* it) { return it->is_refused() && !it->was_listed(); };
  if (kind.namespace_name.empty() && !std::ranges::all_of(found, is_unseen)) std::erase_if(found, is_unseen);
  if (!found.empty()) return found;
  const std::string form = !has_other_form ? "" : kind.metadata_only ? " as metadata_of" : " whole, but as metadata_of";
  throw std::logic_error{"the cache does not watch " + printable(api_request{.target = kind}.rbac_name()) + form +
                         action{.namespace_name = kind.namespace_name}.scope() +
                         "; call cache.watch for it, or read it with the client"};
}

/// What `look` finds in each informer, by key. Where selections overlap, it takes the newest version.
template <std::invocable<const object_store&> Look>
std::vector<stored_ptr> gather(const std::vector<informer*>& informers, Look look) {
  std::vector<stored_ptr> all;
  for (const informer* each : informers) {
    std::vector<stored_ptr> found = each->read(look);
    all.insert(all.end(), std::make_move_iterator(found.begin()), std::make_move_iterator(found.end()));
  }
  std::erase(all, nullptr);
  if (informers.size() == 1) return all;
  std::ranges::sort(all, [](const stored_ptr& a, const stored_ptr& b) {
    return std::tie(a->key, b->version) < std::tie(b->key, a->version);
  });
  all.erase(std::ranges::unique(all, {}, &stored_object::key).begin(), all.end());
  return all;
}

/// Where selections overlap, one of them may have a later version of an object that another has found.
inline std::vector<stored_ptr> newest_of(const std::vector<informer*>& informers, std::vector<stored_ptr> found) {
  const auto overlap = [](const informer* a, const informer* b) {
    return a->kind().namespace_name.empty() || a->kind().namespace_name == b->kind().namespace_name;
  };
  if (std::ranges::adjacent_find(informers, overlap) == informers.end()) return found;
  for (const informer* each : informers) {
    each->read([&](const object_store& store) {
      for (auto& object : found) {
        if (auto other = store.find(object->key); other && other->version > object->version) object = std::move(other);
      }
    });
  }
  return found;
}

/// Null if there is none.
inline stored_ptr find_in(const std::vector<informer*>& informers, const std::string& key) {
  const auto found = gather(informers, [&](const object_store& store) { return std::vector{store.find(key)}; });
  if (found.empty()) return nullptr;
  if (!found.front()->why_unreadable.empty()) throw std::runtime_error{found.front()->why_unreadable};
  return found.front();
}

}  // namespace tenure::detail::kube
