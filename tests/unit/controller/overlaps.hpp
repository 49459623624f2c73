#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>

#include "widgets.hpp"

namespace widgets {

inline texts numbered(int count) {
  texts names;
  names.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) names.push_back("w" + std::to_string(i));
  return names;
}

/// Counts the times that a key was reconciled in two places at once.
class overlaps {
 public:
  class visit {
   public:
    visit(overlaps& of, std::string key) : of_{of}, key_{std::move(key)} {
      const std::lock_guard lock{of_.mutex_};
      if (!of_.inside_.insert(key_).second) ++of_.count_;
      of_.most_at_once_ = std::max(of_.most_at_once_, of_.inside_.size());
    }
    visit(const visit&) = delete;
    visit& operator=(const visit&) = delete;
    ~visit() {
      const std::lock_guard lock{of_.mutex_};
      of_.inside_.erase(key_);
    }

   private:
    overlaps& of_;
    std::string key_;
  };

  /// Never rests, and lingers after *finish*, which is when a successor could overlap it.
  auto reconciler(const std::string& replica) {
    return [this, replica](k8s::request& r) {
      const visit inside{*this, r.key.name};
      if (!r.term.sleep_for(5ms)) std::this_thread::sleep_for(150ms);
      const std::lock_guard lock{mutex_};
      last_[r.key.name] = {replica, r.term.lease()};
      return k8s::again_after(1ms);
    };
  }

  /// Whether so many keys were last reconciled by so many replicas.
  [[nodiscard]] bool is_spread(std::size_t keys, std::size_t replicas) const {
    const std::lock_guard lock{mutex_};
    std::set<std::string> workers;
    for (const auto& each : last_) workers.insert(each.second.first);
    return last_.size() == keys && workers.size() == replicas;
  }

  [[nodiscard]] std::string lease_of(const std::string& key) const {
    const std::lock_guard lock{mutex_};
    return last_.at(key).second;
  }

  [[nodiscard]] int count() const {
    const std::lock_guard lock{mutex_};
    return count_;
  }

  [[nodiscard]] std::size_t most_at_once() const {
    const std::lock_guard lock{mutex_};
    return most_at_once_;
  }

 private:
  mutable std::mutex mutex_;
  std::set<std::string> inside_;
  std::map<std::string, std::pair<std::string, std::string>> last_;  // The replica and the Lease, by key.
  int count_ = 0;
  std::size_t most_at_once_ = 0;
};

}  // namespace widgets
