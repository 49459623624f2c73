#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/os/process_wide.hpp>
#include <tenure/kubernetes/detail/cache/informer.hpp>

namespace tenure::detail::kube {

/// What one call of a reconciler has been shown, so that a helper writes over nothing else. Thread-safe.
class call_reads {
 public:
  /// A version of zero says that there was no such object.
  void note(const kubernetes::resource& kind, const std::string& key, const store_version& version) {
    const std::lock_guard lock{mutex_};
    versions_.insert_or_assign(id_of(kind, key), std::pair{version, found_.size()});
  }

  /// The same for objects in the order of their keys. Few of them are ever asked for, so it does not look at each.
  void note_all(const kubernetes::resource& kind, const std::vector<stored_ptr>& objects) {
    constexpr std::size_t most_reads = 64;  // Each keeps its objects alive.
    const std::lock_guard lock{mutex_};
    if (found_.size() < most_reads) return found_.push_back({id_of(kind, {}), objects});
    for (const auto& each : objects)
      versions_.insert_or_assign(id_of(kind, each->key), std::pair{each->version, most_reads});
  }

  /// It was shown every object that has these labels, so it takes any other for absent.
  void note_list(const kubernetes::resource& kind, const label_selector& labels) {
    const std::lock_guard lock{mutex_};
    lists_.emplace_back(id_of(kind, key_prefix(kind.namespace_name)), labels);
  }

  /// It has searched in a way that may have left any object out.
  void note_search(const kubernetes::resource& kind) {
    const std::lock_guard lock{mutex_};
    searched_.insert(id_of(kind, {}));
  }

  [[nodiscard]] bool has_searched(const kubernetes::resource& kind) const {
    const std::lock_guard lock{mutex_};
    return searched_.contains(id_of(kind, {}));
  }

  /// The version that it takes an object with that key and those labels to have. Nothing if it has not looked.
  [[nodiscard]] std::optional<store_version> version_seen(const kubernetes::resource& kind, const std::string& key,
                                                          const json& labels) const {
    const auto id = id_of(kind, key);
    const std::lock_guard lock{mutex_};
    const auto noted = versions_.find(id);
    for (auto later = found_.size(); later > (noted != versions_.end() ? noted->second.second : 0); --later) {
      const auto& [of_kind, objects] = found_[later - 1];
      const auto place = std::ranges::lower_bound(objects, key, {}, &stored_object::key);
      if (place != objects.end() && of_kind + (*place)->key == id) return (*place)->version;
    }
    if (noted != versions_.end()) return noted->second.first;
    const auto covers = [&](const auto& list) { return id.starts_with(list.first) && list.second.matches(labels); };
    return std::ranges::any_of(lists_, covers) ? std::optional{store_version{}} : std::nullopt;
  }

  static std::string id_of(const kubernetes::resource& kind, const std::string& key) {
    return kind.plural + '.' + group_of(kind.api_version) + ' ' + key;
  }

 private:
  mutable std::mutex mutex_;  // Guards the rest.
  struct read_of_many {
    std::string kind;
    std::vector<stored_ptr> objects;
  };

  std::vector<read_of_many> found_;
  std::map<std::string, std::pair<store_version, std::size_t>> versions_;  // With how many of those came before each.
  std::vector<std::pair<std::string, label_selector>> lists_;
  std::set<std::string> searched_;
};

/// Those of the call that runs on this thread, which may read through another copy of the cache than its request's.
TENURE_PROCESS_WIDE thread_local const std::shared_ptr<call_reads>* reads_of_thread_v1 = nullptr;

}  // namespace tenure::detail::kube
