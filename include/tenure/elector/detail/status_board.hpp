#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include <tenure/detail/term/term_state.hpp>
#include <tenure/election/detail/machine.hpp>
#include <tenure/elector/status.hpp>

namespace tenure::detail {

/// What the driver publishes about one election, for any thread to read. A renewal takes no mutex here.
class status_board {
 public:
  status_board(const std::string& lease, const std::string& identity, duration stall_limit, bool has_heartbeats)
      : status_{.lease = lease, .identity = identity}, stall_limit_{stall_limit} {
    if (has_heartbeats) status_.deputy.emplace();
  }

  void publish(const machine& election, std::shared_ptr<term_state> current) {
    const std::lock_guard lock{mutex_};
    status_.terms += current && current != term_ ? 1U : 0U;
    const bool rival_seen = election.current_phase() == phase::standby && !election.leader().empty();
    left_held_ = current || (left_held_ && !election.released() && !rival_seen);
    term_ = std::move(current);
    status_.role = role_of(election);
    status_.leader = election.leader();
    status_.note = election.leaders_note();
    if (status_.deputy) status_.deputy = election.deputy();
    status_.handed_over = term_ && election.began_by_handover();
    status_.catching_up = election.catching_up();
    status_.bidding = election.bidding();
    status_.leader_expiry = election.current_phase() == phase::standby ? election.stated_expiry() : std::nullopt;
    status_.looks_abandoned = election.looks_abandoned();
    status_.transitions = election.transitions();
    status_.renewal_failures = election.renewal_failures();
    status_.request_failures = election.request_failures();
    status_.fault = election.fault();
  }

  void publish_end() noexcept {
    expect_turn(never);
    const std::lock_guard lock{mutex_};
    term_.reset();
    status_.role = role::ended;
  }

  /// On any thread.
  void set_work_fault(std::string why) {
    const std::lock_guard lock{mutex_};
    status_.work_fault = std::move(why);
  }

  [[nodiscard]] bool has_work_fault() const {
    const std::lock_guard lock{mutex_};
    return !status_.work_fault.empty();
  }

  /// Whether, as far as is known, the record still shows a term of ours.
  [[nodiscard]] bool left_held() const {
    const std::lock_guard lock{mutex_};
    return left_held_;
  }

  void count_renewal(duration round_trip) noexcept {
    const auto& bounds = latency_histogram::bounds;
    const auto* const bound = std::find_if(bounds.begin(), bounds.end(), [&](auto most) { return round_trip <= most; });
    add(latencies_[static_cast<std::size_t>(bound - bounds.begin())], std::uint64_t{1});
    add(latency_sum_, round_trip);
  }

  /// The driver is expected back at `due`.
  void expect_turn(instant due) noexcept { due_.store(due, std::memory_order_relaxed); }

  [[nodiscard]] std::shared_ptr<term_state> current_term() const {
    const std::lock_guard lock{mutex_};
    return term_;
  }

  [[nodiscard]] election_status read(instant now) const {
    const std::lock_guard lock{mutex_};
    election_status status = status_;
    const instant valid_until = term_ && term_->valid() ? term_->lease_valid_until() : long_ago;
    if (valid_until > now) {
      status.token = term_->token();
      status.time_left = valid_until - now;
    }
    if (status.role == role::leader && (!status.token || term_->finishing())) status.role = role::finishing;
    for (std::size_t i = 0; i < latencies_.size(); ++i) {
      status.renewals += status.renewal_latency.counts.at(i) = latencies_.at(i).load(std::memory_order_relaxed);
    }
    status.renewal_latency.sum = latency_sum_.load(std::memory_order_relaxed);
    status.stalled = now > after(due_.load(std::memory_order_relaxed), stall_limit_);
    return status;
  }

 private:
  static role role_of(const machine& election) {
    if (election.current_phase() == phase::standby) return role::standby;
    if (election.current_phase() == phase::done) return role::ended;
    return election.current_phase() == phase::leading ? role::leader : role::finishing;
  }

  // Only the driver writes, so this needs no read-modify-write instruction.
  template <class Number>
  static void add(std::atomic<Number>& total, Number more) noexcept {
    total.store(total.load(std::memory_order_relaxed) + more, std::memory_order_relaxed);
  }

  mutable std::mutex mutex_;  // Guards the three below.
  election_status status_;
  std::shared_ptr<term_state> term_;
  bool left_held_ = false;

  duration stall_limit_;
  std::atomic<instant> due_{never};
  std::array<std::atomic<std::uint64_t>, latency_histogram::bounds.size() + 1> latencies_{};
  std::atomic<duration> latency_sum_{};
};

}  // namespace tenure::detail
