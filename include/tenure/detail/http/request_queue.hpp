#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <memory_resource>
#include <optional>
#include <utility>

#include <tenure/detail/http/exchange.hpp>
#include <tenure/election/time.hpp>

namespace tenure::detail::http {

/// An exchange that a lane has accepted.
struct queued_request {
  std::shared_ptr<exchange> what;
  clock::time_point submitted;

  /// All the time that its caller gave it.
  [[nodiscard]] duration limit() const noexcept { return what->deadline - submitted; }

  /// A lock's request only has to meet its deadline. Any other may hold up a thread until it is answered.
  [[nodiscard]] bool is_awaited() const noexcept { return !what->sequence && !what->is_for_lock; }

  /// A lock's read is simply tried again, so its short limit says little.
  [[nodiscard]] bool can_wait() const noexcept { return what->sequence && what->effect == lock_effect::none; }

  /// How long it may take before that does harm.
  [[nodiscard]] duration patience() const noexcept { return can_wait() ? 4 * limit() : limit(); }

  /// Its place in the queue. A release and a standby's bid go early, since a handover waits for them. The first bids
  /// of a process do not, or they would hold up the renewals of the locks that it has just taken.
  [[nodiscard]] clock::time_point due() const noexcept {
    if (what->effect == lock_effect::releases) return submitted + limit() / 4;
    const auto& sequence = what->sequence;
    const bool is_takeover = what->effect == lock_effect::holds && sequence && sequence->watched && !sequence->renewed;
    return is_takeover ? submitted : what->deadline;
  }

  /// How long its caller probably waits before it tries again, at the least.
  [[nodiscard]] duration retry_time() const noexcept {
    return std::min<duration>(limit() / 8, std::chrono::seconds{1});
  }
};

/// The requests that wait for a connection, the one due soonest first. Pure, and for one thread. Each operation takes
/// logarithmic time for each request that it moves, and allocates only while the queue grows.
///
/// Under overload, that order alone would serve every lock just too late. So only as many requests are *admitted* as
/// the link can carry in time. The others are *deferred*, and are sent only while no admitted request waits. A lock
/// that is held is admitted until it is shed. From then on it is a newcomer like any standby, and newcomers get in only
/// when there is ample room, so the same locks stay in.
class request_queue {
 public:
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }
  [[nodiscard]] std::size_t size() const noexcept { return admitted_.size() + deferred_.size(); }

  /// Gives the earlier request of its sequence that it supersedes, if there is one. `saturated` says that no
  /// connection is free, and none may be opened.
  [[nodiscard]] std::optional<queued_request> push(queued_request next, bool saturated) {
    auto* const sequence = next.what->sequence.get();
    const key place{next.due(), ++count_};
    auto& into = sequence == nullptr || sequence->renewed ? admitted_ : deferred_;
    const auto& added = into.emplace(place, std::move(next)).first->second;
    if (sequence == nullptr) return std::nullopt;

    const auto before = std::exchange(sequence->waiting, place);
    if (!before) return std::nullopt;
    auto& from = admitted_.contains(*before) ? admitted_ : deferred_;
    const auto earlier = from.find(*before);
    if (!supersedes(added, earlier->second, saturated)) return std::nullopt;
    return take(from, earlier);
  }

  /// The request that should go next. The queue is not empty.
  [[nodiscard]] const queued_request& first() const noexcept {
    return (admitted_.empty() ? deferred_ : admitted_).begin()->second;
  }

  [[nodiscard]] queued_request take_first() noexcept { return take(served(), served().begin()); }

  /// Of the requests that may go, the one that can best afford to wait for a handshake.
  [[nodiscard]] queued_request take_last() noexcept { return take(served(), std::prev(served().end())); }

  /// A request that has waited until no answer can come in time, if there is one.
  [[nodiscard]] std::optional<queued_request> take_hopeless(clock::time_point now, duration round_trip) noexcept {
    for (auto* const from : {&admitted_, &deferred_}) {
      if (from->empty()) continue;
      const auto& nearest = from->begin()->second;
      // Half of its time is always its own, so an outdated round trip cannot keep every request from being tried.
      const auto needed = std::clamp(nearest.limit() / 2, duration::zero(), round_trip + round_trip / 2);
      if (nearest.what->cancelled || nearest.what->deadline - now <= needed) return take(*from, from->begin());
    }
    return std::nullopt;
  }

  /// Sheds and admits, for a link that has `connections`, each of which carries one request in a `round_trip`.
  void balance(std::size_t connections, duration round_trip) noexcept {
    const auto time_to_answer_all = [&] {
      return round_trip +
             round_trip * static_cast<duration::rep>(admitted_.size()) / static_cast<duration::rep>(connections);
    };
    while (admitted_.size() > 1 && time_to_answer_all() > affordable_wait(admitted_.rbegin()->second)) {
      const auto& sequence = admitted_.begin()->second.what->sequence;
      if (!sequence) break;
      sequence->renewed.reset();
      deferred_.insert(admitted_.extract(admitted_.begin()));
    }
    while (!deferred_.empty() && time_to_answer_all() < deferred_.begin()->second.limit() / 3 &&
           (admitted_.empty() || time_to_answer_all() < affordable_wait(admitted_.rbegin()->second) / 2)) {
      admitted_.insert(deferred_.extract(deferred_.begin()));
    }
  }

 private:
  using key = std::pair<clock::time_point, std::uint64_t>;  // Equal times go in order of arrival.
  using by_deadline = std::pmr::map<key, queued_request>;

  /// Requests that come close together are taken for a burst, each of which wants its own answer, and not for a retry.
  /// But of two writes at most one could be applied, so there the first gives way to a release, or to save room.
  static bool supersedes(const queued_request& later, const queued_request& earlier, bool saturated) noexcept {
    const bool is_retry = later.submitted - earlier.submitted > earlier.retry_time();
    if (earlier.what->effect == lock_effect::none) return is_retry;
    if (later.what->effect == lock_effect::none) return false;
    return is_retry || saturated ||
           (later.what->effect == lock_effect::releases && earlier.what->effect == lock_effect::holds);
  }

  /// A renewal's deadline is the end of the term, which began when the last renewal was submitted. So two turns
  /// through the queue must fit in between.
  static duration affordable_wait(const queued_request& request) noexcept {
    const auto& sequence = request.what->sequence;
    if (!sequence || !sequence->renewed) return request.limit();
    return (request.what->deadline - *sequence->renewed) / 100 * 45;
  }

  by_deadline& served() noexcept { return admitted_.empty() ? deferred_ : admitted_; }

  static queued_request take(by_deadline& from, by_deadline::iterator which) noexcept {
    auto taken = std::move(which->second);
    if (const auto& sequence = taken.what->sequence; sequence && sequence->waiting == which->first) {
      sequence->waiting.reset();
    }
    from.erase(which);
    return taken;
  }

  std::pmr::unsynchronized_pool_resource nodes_;
  by_deadline admitted_{&nodes_};
  by_deadline deferred_{&nodes_};
  std::uint64_t count_ = 0;
};

}  // namespace tenure::detail::http
