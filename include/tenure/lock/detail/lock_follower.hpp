#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <iterator>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>
#include <variant>
#include <vector>

#include <tenure/lock/concept.hpp>
#include <tenure/lock/detail/await.hpp>
#include <tenure/lock/detail/lock_driver.hpp>
#include <tenure/policy/clock.hpp>

namespace tenure::detail {

struct follow_periods {
  duration request_limit;
  duration poll;   ///< Between reads without a watch.
  duration check;  ///< Between reads with one, which can die in silence; and before a failed one is opened again.
};

/// Follows a lock on the caller's thread: by watching where that works, and else by polling.
template <lock Lock, clock_policy Clock>
class lock_follower {
 public:
  lock_follower(Lock& store, Clock time, follow_periods periods)
      : store_{store}, clock_{std::move(time)}, periods_{periods} {}

  [[nodiscard]] moment now() const { return {clock_.now(), clock_.wall_now()}; }

  read_result read() {
    auto state = await_read(store_, periods_.request_limit);
    const auto* fault = std::get_if<failure>(&state);
    pause_ = fault != nullptr ? std::optional{std::max(periods_.poll, fault->retry_after)} : std::nullopt;
    if (const auto* seen = std::get_if<snapshot>(&state)) newest_ = seen->version;
    return state;
  }

  /// The caller knows this version, perhaps from a write of its own, so reports up to it are no news.
  void skip_to(const store_version& known) { newest_ = known; }

  /// The next state that the watch reports, or else a read: when one is due, and at `latest` at the latest.
  /// Nothing once `stop` is requested.
  std::optional<read_result> next(instant latest, const std::stop_token& stop) {
    const std::stop_callback on_stop{stop, [this] { alarm_->ring(); }};
    const instant began = clock_.now();
    if (!is_watching_ && began >= reopen_at_ && tenure::can_watch(store_)) {
      driver_.open_watch(++watch_id_);
      is_watching_ = true;
    }
    while (!stop.stop_requested()) {
      for (collect_reports(); !reports_.empty();) {
        read_result report = std::move(reports_.front());
        reports_.pop_front();
        if (std::holds_alternative<absent>(report)) return read();  // A deletion has no version, so it may be old news.
        if (const auto* seen = std::get_if<snapshot>(&report); seen == nullptr) {
          driver_.close_watch();
          is_watching_ = false;
          reopen_at_ = after(clock_.now(), periods_.check);
        } else if (seen->version > newest_) {
          newest_ = seen->version;
          pause_.reset();
          return report;
        }
      }
      const instant due =
          std::min(latest, after(began, pause_.value_or(is_watching_ ? periods_.check : periods_.poll)));
      if (clock_.now() >= due) return read();
      alarm_->wait_until(due);
    }
    return std::nullopt;
  }

  /// The records that the watch has reported, and that `next` has not come to.
  [[nodiscard]] std::vector<snapshot> reported() {
    collect_reports();
    std::vector<snapshot> waiting;
    for (const auto& report : reports_) {
      if (const auto* seen = std::get_if<snapshot>(&report)) waiting.push_back(*seen);
    }
    return waiting;
  }

 private:
  void collect_reports() {
    for (inbox::mail mail; inbox_->take(mail, false); mail.clear()) {
      std::ranges::move(mail.reports, std::back_inserter(reports_));
    }
  }

  Lock& store_;
  Clock clock_;
  follow_periods periods_;
  std::shared_ptr<typename Clock::alarm> alarm_ = std::make_shared<typename Clock::alarm>(clock_);
  // Reports may come after the follower is gone.
  std::shared_ptr<inbox> inbox_ = std::make_shared<inbox>([weak = std::weak_ptr{alarm_}] {
    if (const auto alarm = weak.lock()) alarm->ring();
  });
  lock_driver<Lock&> driver_{store_, inbox_};
  std::deque<read_result> reports_;
  std::uint64_t watch_id_ = 0;
  bool is_watching_ = false;
  instant reopen_at_ = long_ago;
  std::optional<duration> pause_;  // After a failed read.
  store_version newest_;
};

}  // namespace tenure::detail
