#pragma once

#include <algorithm>
#include <array>
#include <charconv>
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
#include <tenure/election/timestamp.hpp>
#include <tenure/kubernetes/detail/api/json.hpp>

namespace tenure::detail::kube {

/// `<object>.<nanoseconds in hex>`, cut to fit the longest name.
inline std::string event_name(const std::string& object, std::chrono::system_clock::time_point at) {
  constexpr std::size_t longest_name = 253;
  std::array<char, 17> hex{};
  std::to_chars(hex.data(), hex.data() + hex.size() - 1, duration{at.time_since_epoch()}.count(), 16);
  const auto stem = valid_text(object, longest_name - hex.size());
  return stem.substr(0, stem.find_last_not_of(".-") + 1) + '.' + hex.data();
}

/// What one Event says.
struct event_text {
  std::string type;
  std::string reason;
  std::string message;
  std::string component;  ///< Who says it.
};

/// Decides which writes stand for the recorded Events, as client-go does. It reads no clock, and is not thread-safe.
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
    const auto in_seconds = [](wall_time at) { return format_timestamp(std::chrono::floor<std::chrono::seconds>(at)); };
    json document;
    document["metadata"]["name"] = event_name(text_member(next->subject, "name"), next->first_wall_time);
    document["involvedObject"] = next->subject;
    document["type"] = next->text.type;
    document["reason"] = next->text.reason;
    document["message"] = next->text.message;
    document["reportingComponent"] = document["source"]["component"] = next->text.component;
    document["count"] = next->count;
    document["firstTimestamp"] = in_seconds(next->first_wall_time);
    document["lastTimestamp"] = in_seconds(next->last_wall_time);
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
    if (past.all.size() == most_series) past.all.erase(std::ranges::min_element(past.all, {}, &series::last_seen));
    return past.all.emplace_back(std::make_shared<series>(series{subject, std::move(text), combines, last_wall_time_}));
  }

  bool counts_repeats_;
  std::list<history> by_last_use_;
  std::map<std::string, std::list<history>::iterator> index_;
  std::deque<std::shared_ptr<series>> queue_;
  wall_time last_wall_time_;
};

}  // namespace tenure::detail::kube
