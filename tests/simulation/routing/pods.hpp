#pragma once

// The Pods as the API server keeps them, and as a client's watch sees them.

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include <tenure/kubernetes/detail/label/label_planner.hpp>

namespace routing {

using tenure::detail::kube::label_news;
using tenure::detail::kube::label_outcome;
using tenure::detail::kube::label_reply;
using tenure::detail::kube::label_request;
using tenure::detail::kube::label_verb;

/// A resourceVersion: how many changes the store had made.
using revision = std::size_t;

inline std::string pod_name(std::size_t slot) { return {static_cast<char>('A' + slot)}; }
inline std::size_t slot_of(const std::string& name) { return static_cast<std::size_t>(name.at(0) - 'A'); }

struct pod {
  bool bears = false;
  revision version = 0;
  revision since = 0;  ///< When the label last came or went.

  [[nodiscard]] bool has_borne_since(revision then) const { return bears && since <= then; }
};

struct pod_news {
  label_news kind = label_news::synced;
  std::size_t slot = 0;
  pod state{};
};

class pod_store {
 public:
  explicit pod_store(std::size_t count) : pods_(count) {}

  [[nodiscard]] const std::vector<pod>& pods() const { return pods_; }
  [[nodiscard]] revision version() const { return history_.size(); }
  [[nodiscard]] const pod_news& change_after(revision seen) const { return history_.at(seen); }

  /// As on the real server, a write that changes nothing makes no new version.
  void set_label(std::size_t slot, bool bears) {
    if (pods_[slot].bears == bears) return;
    pods_[slot] = {bears, version() + 1, version() + 1};
    history_.push_back({bears ? label_news::added : label_news::deleted, slot, pods_[slot]});
  }

  /// Changes something else, as a kubelet does.
  void touch(std::size_t slot) {
    pods_[slot].version = version() + 1;
    history_.push_back({label_news::modified, slot, pods_[slot]});
  }

  label_reply serve(const label_request& request) {
    label_reply reply;
    if (request.verb == label_verb::list) {
      for (std::size_t slot = 0; slot < pods_.size(); ++slot) {
        if (pods_[slot].bears) reply.bearers.push_back({pod_name(slot), std::to_string(pods_[slot].version)});
      }
      return reply;
    }
    const auto slot = slot_of(request.pod);
    const bool conflicts = !request.if_version.empty() && request.if_version != std::to_string(pods_.at(slot).version);
    if (conflicts) return {label_outcome::failed};
    set_label(slot, request.verb == label_verb::put);
    return reply;
  }

 private:
  std::vector<pod> pods_;
  std::vector<pod_news> history_;
};

/// Stands in for `change_reporter` with the label as its selector: each change in order, or else what a new list
/// differs in.
class pod_watch {
 public:
  explicit pod_watch(std::size_t count) : known_(count) {}

  /// The server no longer has the version to resume from.
  void expire() { seen_.reset(); }

  [[nodiscard]] bool is_behind(const pod_store& store) const { return seen_ != store.version(); }

  /// At least as many as the reports that are still to come.
  [[nodiscard]] std::size_t backlog(const pod_store& store) const {
    return unread_.size() + (seen_ ? store.version() - *seen_ : known_.size() + 1);
  }

  void catch_up(const pod_store& store) {
    if (!seen_) return list(store);
    for (; *seen_ < store.version(); ++*seen_) {
      const auto& change = store.change_after(*seen_);
      if (change.state.bears || change.kind == label_news::deleted) add(change);
    }
  }

  std::optional<pod_news> read() {
    if (unread_.empty()) return std::nullopt;
    const auto first = unread_.front();
    unread_.pop_front();
    return first;
  }

 private:
  void list(const pod_store& store) {
    const auto& pods = store.pods();
    for (std::size_t slot = 0; slot < pods.size(); ++slot) {
      if (known_[slot].bears && !pods[slot].bears) add({label_news::deleted, slot, pods[slot]});
    }
    for (std::size_t slot = 0; slot < pods.size(); ++slot) {
      if (!pods[slot].bears || known_[slot].version == pods[slot].version) continue;
      add({known_[slot].bears ? label_news::modified : label_news::added, slot, pods[slot]});
    }
    unread_.push_back({label_news::synced});
    seen_ = store.version();
  }

  void add(const pod_news& change) {
    known_[change.slot] = change.state;
    unread_.push_back(change);
  }

  std::vector<pod> known_;
  std::optional<revision> seen_;
  std::deque<pod_news> unread_;
};

}  // namespace routing
