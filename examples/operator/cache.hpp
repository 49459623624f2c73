#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include <tenure/kubernetes/client.hpp>
#include <tenure/log.hpp>
#include <tenure/manager/runnable.hpp>
#include <tenure/term.hpp>

namespace mirror {

namespace k8s = tenure::kubernetes;

inline void warn(std::string message) {
  tenure::log_to_stderr{}({.kind = tenure::event_kind::warning, .message = std::move(message)});
}

/// The objects that a selector picks, kept up to date on every replica, so that a new leader starts warm.
class cache {
 public:
  using objects = std::map<std::string, nlohmann::json>;  // By name.

  cache(k8s::client api, k8s::resource kind, std::string selector)
      : api_{std::move(api)}, kind_{std::move(kind)}, selector_{std::move(selector)} {}

  void run(const tenure::term& term, const tenure::ready_signal& ready) {
    api_.watch(kind_, {.label_selector = selector_}, term.finish_token(), [&](const k8s::change& change) {
      if (change.kind == k8s::change_kind::synced) return ready();
      if (change.kind == k8s::change_kind::error) return warn("the cache is falling behind: " + change.error->message);
      const std::string name = change.object.at("metadata").at("name");
      const std::lock_guard lock{mutex_};
      if (change.kind == k8s::change_kind::deleted) {
        objects_.erase(name);
      } else {
        objects_[name] = change.object;
      }
      ++changes_;
      changed_.notify_all();
    });
  }

  /// Calls `reconcile` with all objects until *finish*: now, after each change, and a second after it gave false.
  template <class Reconcile>
  void follow(const tenure::term& term, Reconcile reconcile) const {
    while (!term.finishing()) {
      std::unique_lock lock{mutex_};
      const auto seen = changes_;
      const auto now = objects_;
      lock.unlock();
      if (!reconcile(now)) {
        term.sleep_for(std::chrono::seconds{1});
        continue;
      }
      lock.lock();
      changed_.wait(lock, term.finish_token(), [&] { return changes_ != seen; });
    }
  }

 private:
  k8s::client api_;
  k8s::resource kind_;
  std::string selector_;
  mutable std::mutex mutex_;
  mutable std::condition_variable_any changed_;
  objects objects_;
  std::uint64_t changes_ = 0;
};

}  // namespace mirror
