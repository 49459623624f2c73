#pragma once

#include <algorithm>
#include <mutex>
#include <utility>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/term/access.hpp>
#include <tenure/detail/term/term_journal.hpp>
#include <tenure/detail/term/term_writes.hpp>
#include <tenure/term.hpp>

namespace tenure::detail::kube {

/// The time within which a write that is sent now must be over. The release waits for it, so it must fit the grace
/// period too, also one that begins meanwhile, and leave some of that to a manager's later stages.
/// It goes by the Lease, since a deputy's promise is too short for a write.
inline duration room_for_write(const term& during) {
  auto& state = *access::state(during);
  const duration grace = state.grace_left();
  const instant now = state.now();
  const instant until = state.valid() ? std::max(state.lease_valid_until(), now) : now;
  return std::min(until - now, grace - grace / 8);
}

/// One write of a term, from before it is sent until it is answered. The calling thread and a lane's thread share it.
class write_in_flight {
 public:
  /// `timeout` is what the request tells the server. Test the result: a term whose work has ended takes no write.
  /// `is_guarded` says that the server would refuse it if a successor had acted first.
  write_in_flight(const term& during, duration timeout, bool is_guarded)
      : term_{during},
        timeout_{timeout},
        journal_{is_guarded ? nullptr : access::state(term_)->writes().journal.get()},
        is_counted_{access::state(term_)->writes().begin()} {}
  write_in_flight(const write_in_flight&) = delete;
  write_in_flight& operator=(const write_in_flight&) = delete;
  ~write_in_flight() { end(false); }

  explicit operator bool() const {
    const std::lock_guard lock{mutex_};
    return is_counted_;
  }

  /// Asked just before each copy of the request goes out. True only if there is room for the server's timeout.
  [[nodiscard]] bool may_send() {
    const std::lock_guard lock{mutex_};
    if (!is_counted_ || is_stopped_) return false;
    was_withheld_ = room_for_write(term_) < timeout_;
    if (was_withheld_) return false;
    earlier_copy_ends_ = std::exchange(last_copy_ends_, deadline_in(timeout_));
    if (journal_ != nullptr) {
      journal_->write_sent(last_copy_ends_);
      ++noted_copies_;
    }
    return true;
  }

  /// Whether a copy was held back because the term had too little time left.
  [[nodiscard]] bool was_withheld() const {
    const std::lock_guard lock{mutex_};
    return was_withheld_;
  }

  /// Lets no further copy go out, and says whether one has.
  [[nodiscard]] bool stop_sending() {
    std::unique_lock lock{mutex_};
    is_stopped_ = true;
    const bool was_sent = last_copy_ends_ != time_point{};
    lock.unlock();
    if (!was_sent) end(false);
    return was_sent;
  }

  /// A copy that was not `answered` may land until its timeout, and the release waits for that.
  void end(bool answered) noexcept {
    const std::lock_guard lock{mutex_};
    if (!std::exchange(is_counted_, false)) return;
    const auto may_land_until = answered ? earlier_copy_ends_ : last_copy_ends_;
    for (; noted_copies_ > 0; --noted_copies_) journal_->write_ended(may_land_until);
    access::state(term_)->writes().end(may_land_until);
  }

 private:
  using time_point = term_writes::time_point;

  const term term_;
  const duration timeout_;
  term_journal* const journal_;
  mutable std::mutex mutex_;  // Guards all that follows.
  bool is_counted_;
  unsigned noted_copies_ = 0;
  bool is_stopped_ = false;
  bool was_withheld_ = false;
  time_point last_copy_ends_;
  time_point earlier_copy_ends_;  // libcurl sends again when a reused connection dies without an answer.
};

}  // namespace tenure::detail::kube
