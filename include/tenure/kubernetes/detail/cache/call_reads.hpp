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
    versions_.insert_or_assign(id_of(kind, key), version);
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

  /// The version that it takes `object` to have. Nothing if it has not looked.
  [[nodiscard]] std::optional<store_version> version_seen(const kubernetes::resource& kind, const json& object) const {
    const auto id = id_of(kind, key_text(object));
    const std::lock_guard lock{mutex_};
    if (const auto found = versions_.find(id); found != versions_.end()) return found->second;
    const auto covers = [&](const auto& list) {
      return id.starts_with(list.first) && list.second.matches(label_set{object});
    };
    return std::ranges::any_of(lists_, covers) ? std::optional{store_version{}} : std::nullopt;
  }

  static std::string id_of(const kubernetes::resource& kind, const std::string& key) {
    return kind.plural + '.' + group_of(kind.api_version) + ' ' + key;
  }

 private:
  mutable std::mutex mutex_;  // Guards the rest.
  std::map<std::string, store_version> versions_;
  std::vector<std::pair<std::string, label_selector>> lists_;
  std::set<std::string> searched_;
};

/// Those of the call that runs on this thread, which may read through another copy of the cache than its request's.
TENURE_PROCESS_WIDE thread_local const std::shared_ptr<call_reads>* reads_of_thread_v1 = nullptr;

}  // namespace tenure::detail::kube
