#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/kubernetes/detail/client/reply_reader.hpp>

namespace tenure::detail::kube {

/// Turns a reflector's lists and events into one stream of changes, in which a later list shows as its difference.
/// Runs on the reflector's thread.
class change_reporter final : public reflector_sink {
 public:
  using handler = std::function<void(const kubernetes::change&)>;

  /// Reports nothing after a stop.
  change_reporter(handler on_change, std::stop_token stop) : on_change_{std::move(on_change)}, stop_{std::move(stop)} {}

  void store_went_back() override {
    for (auto& [key, identity] : known_) identity["metadata"].erase("resourceVersion");
  }

  void list_began() override { listing_ = listing{}; }

  void list_ended(const std::string& /*version*/) override {
    auto list = std::exchange(listing_, std::nullopt).value();
    std::vector<json> vanished;
    for (const auto& [key, identity] : known_) {
      if (!list.seen_again.contains(key)) vanished.push_back(identity);
    }
    for (json& object : vanished) report_change(std::move(object), true);
    for (json& object : list.news) report_change(std::move(object), false);
    report({.kind = change_kind::synced});
  }

  reading take(std::string_view text, bool is_deleted) override {
    json object;
    if (auto flaw = parse_object(text, object, max_page_values)) return {.flaw = std::move(flaw)};
    if (!member(object, "metadata").is_object()) return {.flaw = std::string{no_metadata}};
    auto version = metadata_text(object, "resourceVersion");
    if (!listing_) {
      report_change(std::move(object), is_deleted);
    } else if (const json* const before = see_again(object);
               before == nullptr || metadata_text(*before, "resourceVersion") != version) {
      listing_->news.push_back(std::move(object));
    }
    return {std::move(version)};
  }

  void unreadable(json&& object, const failure& why) override {
    if (listing_) see_again(object);
    report({.kind = change_kind::error, .object = std::move(object), .error = why});
  }

  void failed(const kubernetes::response& reply) override {
    report({.kind = change_kind::error, .error = reply.error});
  }

 private:
  using change_kind = kubernetes::change_kind;

  struct listing {
    std::set<std::string> seen_again;  // The keys of the known objects that it has.
    std::vector<json> news;            // What is new or changed. Deletions are reported before it.
  };

  /// What was reported before decides the kind, since an object that could not be decoded was not.
  void report_change(json&& object, bool is_deleted) {
    const auto key = key_of(object);
    if (is_deleted && known_.erase(key) == 0) return;
    const bool is_new = !is_deleted && known_.insert_or_assign(key, identity_of(object)).second;
    const auto kind = is_deleted ? change_kind::deleted : is_new ? change_kind::added : change_kind::modified;
    report({.kind = kind, .object = std::move(object)});
  }

  static std::string key_of(const json& object) {
    return metadata_text(object, "namespace") + '/' + metadata_text(object, "name");
  }

  /// Notes that the object is in the present list, and gives its identity as it was known. Null if it is new, though it
  /// may have an old one's name.
  const json* see_again(const json& object) {
    const auto found = known_.find(key_of(object));
    if (found == known_.end() || meta(found->second, "uid") != meta(object, "uid")) return nullptr;
    listing_->seen_again.insert(found->first);
    return &found->second;
  }

  void report(const kubernetes::change& happened) const {
    if (!stop_.stop_requested()) on_change_(happened);
  }

  handler on_change_;
  std::stop_token stop_;
  std::map<std::string, json> known_;  // The identity of each object that has been reported, by its key.
  std::optional<listing> listing_;
};

}  // namespace tenure::detail::kube
