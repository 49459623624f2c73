#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace tenure::detail {

class term_journal;

/// The writes that one term has sent to other stores, which its release waits for, and the fences that check them.
/// Unlike a `work_guard`, a write may begin after *finish*, for as long as the work winds down. Thread-safe.
class term_writes {
 public:
  /// A server counts its timeout in real time, whatever the elector's clock.
  using time_point = std::chrono::steady_clock::time_point;

  /// Counts a write until `end`. False once the term's work has ended.
  [[nodiscard]] bool begin();

  /// `may_land_until` is in the past for a write that was answered, or never sent.
  void end(time_point may_land_until);

  /// Refuses further writes, and returns when none can land any more.
  void close_and_wait();

  /// Where writes are noted for a witness, or null. It is set before the work starts.
  std::shared_ptr<term_journal> journal;

  /// From now on, writes to `server` go through `fence`, whose type only the client of that server knows.
  void set_fence(const std::string& server, std::shared_ptr<void> fence);

  /// A server for which the term has a fence. Empty if it has none.
  [[nodiscard]] std::string fenced_server() const;

  /// Null if the term has no fence for `server`.
  [[nodiscard]] std::shared_ptr<void> fence_for(const std::string& server) const;

 private:
  mutable std::mutex mutex_;  // Guards all that follows.
  std::condition_variable none_in_flight_;
  std::size_t in_flight_ = 0;
  time_point settled_at_;
  bool closed_ = false;
  std::map<std::string, std::shared_ptr<void>> fences_;
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/detail/term/term_writes.ipp>
#endif
