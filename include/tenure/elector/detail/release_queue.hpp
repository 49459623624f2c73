#pragma once

#include <cstddef>
#include <list>
#include <optional>
#include <utility>

#include <tenure/elector/detail/timer_thread.hpp>

namespace tenure::detail {

/// Paces the releases of one driver's elections. Sent all at once, thousands would use up their limits in waiting for
/// each other. So a bounded number are under way, and the rest keep their terms until their turn comes, in order.
/// For the driver's thread alone.
class release_queue {
 public:
  /// At a round trip of 200 ms, this many at a time release 1,000 leases in under two seconds.
  static constexpr std::size_t most_under_way = 128;

  /// One election's place in the queue.
  class ticket {
   public:
    explicit ticket(timed_job& election) noexcept : election_{&election} {}
    [[nodiscard]] bool admitted() const noexcept { return admitted_; }

   private:
    friend release_queue;
    timed_job* election_;
    std::optional<std::list<ticket*>::iterator> waiting_at_;
    bool admitted_ = false;
  };

  /// Whether the release may be sent. If not, the election is woken when it may.
  [[nodiscard]] bool admit(ticket& asking) {
    if (asking.admitted_ || asking.waiting_at_) return asking.admitted_;
    if (under_way_ < most_under_way) {
      ++under_way_;
      asking.admitted_ = true;
    } else {
      asking.waiting_at_ = waiting_.insert(waiting_.end(), &asking);
    }
    return asking.admitted_;
  }

  /// The release is over, or no longer waits for a turn.
  void leave(ticket& leaving, timer& driver) {
    if (leaving.waiting_at_) waiting_.erase(*std::exchange(leaving.waiting_at_, std::nullopt));
    if (!std::exchange(leaving.admitted_, false)) return;
    if (waiting_.empty()) {
      --under_way_;
      return;
    }
    ticket& next = *waiting_.front();
    waiting_.pop_front();
    next.waiting_at_.reset();
    next.admitted_ = true;
    driver.wake(*next.election_);
  }

 private:
  std::list<ticket*> waiting_;
  std::size_t under_way_ = 0;
};

}  // namespace tenure::detail
