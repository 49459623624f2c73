#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <tenure/detail/async/callback_scope.hpp>
#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/async/scoped_thread.hpp>
#include <tenure/detail/log/event_log.hpp>
#include <tenure/kubernetes/client.hpp>
#include <tenure/kubernetes/detail/cache/informer.hpp>
#include <tenure/manager/runnable.hpp>

namespace tenure::detail::kube {

class controller_core;

/// What the copies of a cache share: its informers, which live as long as it does, and its log. Thread-safe.
class cache_state {
 public:
  cache_state(kubernetes::client over, std::optional<kubernetes::cluster> of, observer on_event)
      : api_{std::move(over)}, cluster_{std::move(of)}, log_{std::move(on_event)} {}
  cache_state(const cache_state&) = delete;
  cache_state& operator=(const cache_state&) = delete;
  ~cache_state() { log_.close(); }

  [[nodiscard]] const kubernetes::client& api() const noexcept { return api_; }
  [[nodiscard]] const std::optional<kubernetes::cluster>& cluster() const noexcept { return cluster_; }
  void report(const event& happened) const { log_.report(happened); }

  /// The informer of `what`, which is new unless another selects the same. Throws `settings_error`.
  informer& watch(const kubernetes::selection& what, std::optional<kubernetes::selection_options> how = {}) {
    if (what.kind.api_version.empty() || what.kind.plural.empty() || !what.kind.subresource.empty()) {
      throw settings_error{"a watch needs a resource with an api_version and a plural, and without a subresource"};
    }
    auto made = std::make_unique<informer>(
        what, informer::hooks{[this](const event& happened) { report(happened); }, [this] { signal_change(); }});
    const std::lock_guard lock{mutex_};
    const auto same = std::ranges::find_if(informers_, [&](const auto& each) { return each->selects_as(*made); });
    informer& chosen = same != informers_.end() ? **same : *made;
    if (how) chosen.configure(std::move(*how));
    if (same == informers_.end()) informers_.push_back(std::move(made));
    changed_.notify_all();
    return chosen;
  }

  /// In the order in which they were made.
  [[nodiscard]] std::vector<informer*> informers() const {
    const std::lock_guard lock{mutex_};
    std::vector<informer*> all;
    all.reserve(informers_.size());
    for (const auto& each : informers_) all.push_back(each.get());
    return all;
  }

  /// Those that can hold objects of `kind`.
  [[nodiscard]] std::vector<informer*> informers_of(const kubernetes::resource& kind) const {
    auto found = informers();
    std::erase_if(found, [&](const informer* each) { return !each->overlaps(kind); });
    return found;
  }

  /// Brings the informers of `kind` up to the present: in its namespace or all, and if `name` is set, for that object.
  /// Gives the response of a list that failed, or else an empty one.
  [[nodiscard]] kubernetes::response refresh(const kubernetes::resource& kind, const std::string& name,
                                             const kubernetes::call_options& call) const {
    for (informer* each : informers_of(kind)) {
      auto scope = each->kind();
      if (!kind.namespace_name.empty()) scope.namespace_name = kind.namespace_name;
      auto which = each->which();
      if (!name.empty()) {
        which.field_selector += which.field_selector.empty() ? "" : ",";
        which.field_selector += "metadata.name=" + field_selector::escaped(name);
      }
      auto list = api_.list(scope, which, call);
      if (!list) return list;
      each->assume_listed({scope.namespace_name, name}, std::move(list));
    }
    return {};
  }

  /// Runs a watch for each informer, also for those that come later, until `stop`. Throws if one cannot go on.
  /// Once it is ready, it tells `ready` each second why it is not current, or that it is.
  void run(const std::stop_token& stop, const ready_signal& ready, const callback_owners& owners = {}) {
    const running_mark mark{*this};
    std::exception_ptr fault;  // Guarded by the mutex.
    std::list<scoped_thread> watches;
    bool is_ready = false;
    while (true) {
      std::unique_lock lock{mutex_};
      const auto has_new_informer = [&] { return watches.size() < informers_.size(); };
      const auto has_news = [&] { return fault || has_new_informer() || (!is_ready && all_filled(informers_)); };
      while (!changed_.wait_until(lock, stop, deadline_in(std::chrono::seconds{1}), has_news) &&
             !stop.stop_requested()) {
        lock.unlock();
        if (is_ready) fault_signal::report(ready, first_fault());
        lock.lock();
      }
      if (stop.stop_requested()) return;
      if (fault) std::rethrow_exception(fault);
      informer* const next = has_new_informer() ? informers_.at(watches.size()).get() : nullptr;
      lock.unlock();
      if (next == nullptr) {
        is_ready = true;
        ready();
        continue;
      }
      next->start();
      try {
        watches.emplace_back("tenure-cache", [&, next](const std::stop_token& end) {
          const callback_scope scope{owners};  // For transforms and indexes.
          follow(*next, end, fault);
        });
      } catch (const std::system_error& refused) {
        throw std::system_error{refused.code(), "cannot start a thread to watch " + next->name()};
      }
    }
  }

  /// False after a stop. Throws if nobody runs the cache, or a leader would hold its Lease and do nothing.
  [[nodiscard]] bool wait_until_filled(const std::vector<informer*>& needed, const std::stop_token& stop) const {
    constexpr std::chrono::seconds time_to_start{5};
    std::unique_lock lock{mutex_};
    while (!changed_.wait_until(lock, stop, deadline_in(time_to_start),
                                [&] { return is_running_ && all_filled(needed); })) {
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
  template <class Informers>
  static bool all_filled(const Informers& some) {
    return std::ranges::all_of(some, [](const auto& each) { return each->is_filled(); });
  }

  /// An informer that came late, and has never been listed, has its own controller wait for it.
  [[nodiscard]] std::string first_fault() const {
    for (const informer* each : informers()) {
      if (auto why = each->is_filled() ? each->fault() : std::string{}; !why.empty()) return why;
    }
    return {};
  }

  void follow(informer& one, const std::stop_token& stop, std::exception_ptr& fault) {
    try {
      reflector{*client_access::backend_of(api_), one.kind(), one.which(), one, stop}.run();
    } catch (...) {
      const std::lock_guard lock{mutex_};
      fault = std::current_exception();
      changed_.notify_all();
    }
  }

  void signal_change() {
    const std::lock_guard lock{mutex_};
    changed_.notify_all();
  }

  const kubernetes::client api_;
  const std::optional<kubernetes::cluster> cluster_;
  event_log log_;

  mutable std::mutex mutex_;  // Guards the rest. It is taken before an informer's.
  mutable std::condition_variable_any changed_;
  std::vector<std::unique_ptr<informer>> informers_;
  std::vector<std::weak_ptr<controller_core>> controllers_;
  bool is_running_ = false;
};

}  // namespace tenure::detail::kube
