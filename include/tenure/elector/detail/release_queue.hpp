#pragma once

#include <cstddef>
#include <list>
#include <optional>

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
  [[nodiscard]] bool admit(ticket& asking);

  /// The release is over, or no longer waits for a turn.
  void leave(ticket& leaving, timer& driver);

 private:
  std::list<ticket*> waiting_;
  std::size_t under_way_ = 0;
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/elector/detail/release_queue.ipp>
#endif
