#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tenure/election/detail/rate_limits.hpp>
#include <tenure/kubernetes/detail/events/event_document.hpp>

namespace tenure::detail::kube {

/// Decides which writes stand for the Events that were recorded. It reads no clock, and is not thread-safe.
class event_aggregator {
 public:
  using wall_time = std::chrono::system_clock::time_point;

  static constexpr std::size_t most_objects = 4096;  ///< Beyond these, the one that was quiet longest is forgotten.
  static constexpr std::size_t most_queued = 4096;   ///< Beyond these, new Events are counted but not queued.

  /// An Event as it should be stored.
  struct write {
    json document;
    bool is_repeat;  ///< An earlier count was handed out, so the Event probably exists.
  };

  /// Unless it `counts_repeats`, each Event is a new one, so that the right to `create` is enough.
  explicit event_aggregator(bool counts_repeats = true) : counts_repeats_{counts_repeats} {}

  /// `subject` is an ObjectReference.
  void add(const json& subject, event_text text, instant now, wall_time wall_now) {
    // Names are made from the time, so no two Events may share one.
    last_wall_time_ = std::max(wall_now, last_wall_time_ + wall_time::duration{1});
    history& past = history_of(subject, text.type);
    const auto found = series_for(past, subject, std::move(text), now);
    found->last_seen = now;
    found->last_wall_time = wall_now;
    ++found->count;
    if (found->is_queued || queue_.size() == most_queued || !past.budget.try_spend(now)) return;
    found->is_queued = true;
    queue_.push_back(found);
  }

  /// The next write, which includes every repeat until now.
  [[nodiscard]] std::optional<write> take() {
    if (queue_.empty()) return std::nullopt;
    const auto next = std::move(queue_.front());
    queue_.pop_front();
    next->is_queued = false;
    auto document = event_document(next->subject, next->text, next->first_wall_time);
    document["count"] = next->count;
    document["lastTimestamp"] = event_time(next->last_wall_time);
    return write{std::move(document), std::exchange(next->was_taken, true)};
  }

 private:
  /// One stored Event, and its repeats.
  struct series {
    json subject;
    event_text text;
    bool is_combined = false;
    wall_time first_wall_time{};
    wall_time last_wall_time{};
    instant last_seen{};
    std::size_t count = 0;
    bool is_queued = false;
    bool was_taken = false;
  };

  /// The Events of one type on one object.
  struct history {
    std::string key;
    token_bucket budget{std::chrono::minutes{5}, 25};
    std::vector<std::shared_ptr<series>> all{};
  };

  history& history_of(const json& subject, const std::string& type) {
    std::string key = type;
    for (const char* field : {"apiVersion", "kind", "namespace", "name", "uid"})
      key += '/' + text_member(subject, field);
    if (const auto found = index_.find(key); found != index_.end()) {
      by_last_use_.splice(by_last_use_.end(), by_last_use_, found->second);
      return by_last_use_.back();
    }
    if (index_.size() == most_objects) {
      index_.erase(by_last_use_.front().key);
      by_last_use_.pop_front();
    }
    index_[key] = by_last_use_.insert(by_last_use_.end(), history{key});
    return by_last_use_.back();
  }

  std::shared_ptr<series> series_for(history& past, const json& subject, event_text text, instant now) {
    constexpr std::size_t most_messages = 9;
    constexpr std::size_t most_series = 32;
    constexpr std::chrono::minutes window{10};

    std::size_t recent_messages = 0;
    std::shared_ptr<series> combined;
    for (const auto& one : past.all) {
      if (!counts_repeats_ || one->text.reason != text.reason) continue;
      if (!one->is_combined && one->text.message == text.message) return one;
      if (now - one->last_seen >= window) continue;
      if (one->is_combined) combined = one;
      ++recent_messages;
    }
    const bool combines = combined || recent_messages >= most_messages;
    if (combines) text.message.insert(0, "(combined from similar events): ");
    if (combined) {
      combined->text = std::move(text);
      return combined;
    }
    if (past.all.size() == most_series) {
      const auto is_older = [](const auto& a, const auto& b) { return a->last_seen < b->last_seen; };
      past.all.erase(std::min_element(past.all.begin(), past.all.end(), is_older));
    }
    return past.all.emplace_back(std::make_shared<series>(series{subject, std::move(text), combines, last_wall_time_}));
  }

  bool counts_repeats_;
  std::list<history> by_last_use_;
  std::map<std::string, std::list<history>::iterator> index_;
  std::deque<std::shared_ptr<series>> queue_;
  wall_time last_wall_time_;
};

}  // namespace tenure::detail::kube
