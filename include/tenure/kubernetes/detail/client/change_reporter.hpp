#pragma once

#include <functional>
#include <map>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/kubernetes/detail/client/objects.hpp>
#include <tenure/kubernetes/detail/client/reflector_sink.hpp>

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

  reading listed(std::string_view text) override {
    json object;
    auto read = decode(text, object);
    if (read.flaw) return read;
    const known_object* const before = see_again(object);
    if (before == nullptr ||
        metadata_text(before->identity, "resourceVersion") != metadata_text(object, "resourceVersion")) {
      news_.push_back(std::move(object));
    }
    return read;
  }

  void list_ended(const std::string& /*version*/) override {
    std::vector<json> vanished;
    for (const auto& [key, object] : known_) {
      if (object.last_list != list_number_) vanished.push_back(object.identity);
    }
    for (json& object : vanished) report_change(std::move(object), true);
    for (json& object : std::exchange(news_, {})) report_change(std::move(object), false);
    report({.kind = change_kind::synced});
  }

  reading changed(std::string_view text, bool is_deleted) override {
    json object;
    auto read = decode(text, object);
    if (!read.flaw) report_change(std::move(object), is_deleted);
    return read;
  }

  void bookmark(const std::string& /*version*/) override {}
  void current() override {}

  void unreadable(json&& object, const failure& why) override {
    see_again(object);
    report({.kind = change_kind::error, .object = std::move(object), .error = why});
  }

  void failed(const kubernetes::response& reply) override {
    report({.kind = change_kind::error, .error = reply.error});
  }

 private:
  using change_kind = kubernetes::change_kind;

  struct known_object {
    json identity;
    unsigned last_list;  // The last list that it is known to be in.
  };

  static reading decode(std::string_view text, json& object) {
    auto flaw = parse_object(text, object, max_page_values);
    if (!flaw && !member(object, "metadata").is_object()) flaw = no_metadata;
    return {metadata_text(object, "resourceVersion"), std::move(flaw)};
  }

  /// What was reported before decides the kind, since an object that could not be decoded was not.
  void report_change(json&& object, bool is_deleted) {
    const auto key = key_of(object);
    if (is_deleted && known_.erase(key) == 0) return;
    const bool is_new =
        !is_deleted && known_.insert_or_assign(key, known_object{identity_of(object), list_number_}).second;
    const auto kind = is_deleted ? change_kind::deleted : is_new ? change_kind::added : change_kind::modified;
    report({.kind = kind, .object = std::move(object)});
  }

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
