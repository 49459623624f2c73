#pragma once

#include <functional>
#include <map>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <tenure/kubernetes/detail/client/reflector.hpp>

namespace tenure::detail::kube {

/// Turns a reflector's lists and events into one stream of changes, in which a later list shows as its difference.
/// Runs on the reflector's thread.
class change_reporter final : public reflector_sink {
 public:
  using handler = std::function<void(const kubernetes::change&)>;

  /// Reports nothing after a stop.
  change_reporter(handler on_change, std::stop_token stop) : on_change_{std::move(on_change)}, stop_{std::move(stop)} {}

  void store_went_back() override {
    for (auto& [key, object] : known_) object.identity["metadata"].erase("resourceVersion");
  }

  void list_began() override {
    ++list_number_;
    news_.clear();
  }

  void listed(json&& object) override {
    const known_object* const before = see_again(object);
    if (before == nullptr ||
        metadata_text(before->identity, "resourceVersion") != metadata_text(object, "resourceVersion")) {
      news_.push_back(std::move(object));
    }
  }

  void list_ended(const std::string& /*version*/) override {
    std::vector<json> vanished;
    for (const auto& [key, object] : known_) {
      if (object.last_list != list_number_) vanished.push_back(object.identity);
    }
    for (json& object : vanished) changed(change_kind::deleted, std::move(object));
    for (json& object : std::exchange(news_, {})) changed(change_kind::modified, std::move(object));
    report({.kind = change_kind::synced});
  }

  /// What was reported before decides the kind, since an object that could not be decoded was not.
  void changed(kubernetes::change_kind kind, json&& object) override {
    if (kind == change_kind::deleted) {
      if (known_.erase(key_of(object)) == 0) return;
    } else {
      const bool is_new =
          known_.insert_or_assign(key_of(object), known_object{identity_of(object), list_number_}).second;
      kind = is_new ? change_kind::added : change_kind::modified;
    }
    report({.kind = kind, .object = std::move(object)});
  }

  void bookmark(const std::string& /*version*/) override {}
  void current() override {}

  void unreadable(json&& object, const failure& why) override {
    see_again(object);
    report({.kind = change_kind::error, .object = std::move(object), .error = why});
  }

  void failed(const failure& why) override { report({.kind = change_kind::error, .error = why}); }

 private:
  using change_kind = kubernetes::change_kind;

  struct known_object {
    json identity;
    unsigned last_list;  // The last list that it is known to be in.
  };

  static std::string key_of(const json& object) {
    return metadata_text(object, "namespace") + '/' + metadata_text(object, "name");
  }

  /// Notes that the object is in the present list. Null if it is new, though it may have an old one's name.
  const known_object* see_again(const json& object) {
    const auto found = known_.find(key_of(object));
    if (found == known_.end() || metadata_text(found->second.identity, "uid") != metadata_text(object, "uid"))
      return nullptr;
    found->second.last_list = list_number_;
    return &found->second;
  }

  void report(const kubernetes::change& happened) const {
    if (!stop_.stop_requested()) on_change_(happened);
  }

  handler on_change_;
  std::stop_token stop_;
  std::map<std::string, known_object> known_;
  unsigned list_number_ = 0;
  std::vector<json> news_;  // What the present list has that is new or changed. Deletions are reported before it.
};

}  // namespace tenure::detail::kube
