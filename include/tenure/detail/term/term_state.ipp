#pragma once

#include <tenure/detail/async/thread_pool.hpp>
#include <tenure/detail/config.hpp>
#include <tenure/detail/term/term_state.hpp>

namespace tenure::detail {

TENURE_INLINE bool pending_stop::imminent() const { return pool && !token.stop_requested() && pool->retry(job); }

TENURE_INLINE term_state::term_state(std::string lease, fencing_token token, instant valid_until,
                                     std::shared_ptr<thread_pool> pool, const callback_owners& owners)
    : lease_{std::move(lease)},
      token_{std::move(token)},
      pool_{std::move(pool)},
      owners_{owners},
      valid_until_{valid_until} {
  finish_.job = thread_pool::prepare([source = finish_.source, owners]() mutable {
    const callback_scope scope{owners};
    source.request_stop();
  });
  lost_.job = thread_pool::prepare([source = lost_.source, finish = finish_.source.get_token(), owners]() mutable {
    // The job above was posted first, so a worker has already taken it up.
    while (!finish.stop_requested()) std::this_thread::yield();
    const callback_scope scope{owners};
    source.request_stop();
  });
}

TENURE_INLINE term_state::~term_state() = default;

TENURE_INLINE void term_state::signal_finish() {
  const std::lock_guard lock{mutex_};
  finished_at_ = std::min(finished_at_, now());
  grace_ends_ = std::min(grace_ends_, after(finished_at_, grace_period_));
  finishing_.store(true);
  drained_.notify_all();
  raise(finish_);
  if (lost()) raise(lost_);
  for (const auto& wake : sleepers_) wake();
}

TENURE_INLINE void term_state::lose() {
  invalidate();
  is_lost_.store(true);
  signal_finish();
}

TENURE_INLINE void term_state::await_tokens() const {
  if (!finishing_.load()) return;
  std::unique_lock lock{mutex_};
  const auto both = {finish_.pending, lost_.pending};
  lock.unlock();
  // This wait polls, since a stop callback of ours could come after a user's that blocks.
  for (std::chrono::microseconds pause{10}; std::ranges::any_of(both, &pending_stop::imminent);) {
    std::this_thread::sleep_for(pause);
    pause = std::min(2 * pause, std::chrono::microseconds{shortage_pause});
  }
}

TENURE_INLINE void term_state::finish() {
  signal_finish();
  await_tokens();
}

TENURE_INLINE void term_state::end_grace_by(instant deadline) {
  const std::lock_guard lock{mutex_};
  shared_grace_ends_ = deadline;
}

TENURE_INLINE duration term_state::grace_left() const {
  const std::lock_guard lock{mutex_};
  const instant ends = std::min(grace_ends_, shared_grace_ends_);
  return ends == never ? grace_period_ : std::max(ends - now(), duration::zero());
}

TENURE_INLINE duration term_state::longest_wait() const {
  const std::lock_guard lock{mutex_};
  const instant ends = std::min({grace_ends_, shared_grace_ends_, lost() ? work_deadline() : never});
  if (finished_at_ == never || ends == never) return unbounded;
  const instant last_wait_ends = ends - (ends - finished_at_) / 16;
  return std::max((last_wait_ends - now()) / 2, duration::zero());
}

TENURE_INLINE void term_state::revoke(const std::string& why) {
  if (on_revoked_ && valid_until_.exchange(long_ago) != long_ago) on_revoked_(why);
}

TENURE_INLINE std::optional<term_state::hold_id> term_state::hold(std::string name) {
  const std::lock_guard lock{mutex_};
  if (finishing() || !valid()) return std::nullopt;
  return holds_.insert(holds_.end(), std::move(name));
}

TENURE_INLINE void term_state::drop(hold_id held) noexcept {
  std::unique_lock lock{mutex_};
  holds_.erase(held);
  announce_if_drained(lock);
}

TENURE_INLINE bool term_state::has_work() const {
  const std::lock_guard lock{mutex_};
  return !holds_.empty();
}

TENURE_INLINE std::vector<std::string> term_state::running_work() const {
  const std::lock_guard lock{mutex_};
  return {holds_.begin(), holds_.end()};
}

TENURE_INLINE void term_state::wait_until_drained() const {
  std::unique_lock lock{mutex_};
  drained_.wait(lock, [this] { return finishing() && holds_.empty(); });
}

TENURE_INLINE void term_state::when_drained(std::function<void()> then) { when_drained(std::list{std::move(then)}); }

TENURE_INLINE void term_state::when_drained(std::list<std::function<void()>> then) {
  std::unique_lock lock{mutex_};
  after_drain_.splice(after_drain_.end(), then);
  announce_if_drained(lock);
}

TENURE_INLINE void term_state::announce_if_drained(std::unique_lock<std::mutex>& lock) {
  if (!holds_.empty()) return;
  drained_.notify_all();
  auto jobs = std::exchange(after_drain_, {});
  lock.unlock();
  if (!jobs.empty()) pool_->post_all(std::move(jobs));
}

TENURE_INLINE std::stop_token term_state::lend(stop_signal& signal) noexcept {
  const std::lock_guard lock{mutex_};
  signal.lent = true;
  return signal.source.get_token();
}

/// `request_stop` sets its flag and then runs users' callbacks. So if there can be any, or if *lost* would overtake
/// *finish*, a worker calls it. The caller holds the mutex, which keeps the two jobs in order.
TENURE_INLINE void term_state::raise(stop_signal& signal) {
  auto job = std::exchange(signal.job, {});
  if (job.empty()) return;
  if (signal.lent || (&signal == &lost_ && !finish_.source.stop_requested())) {
    signal.pending = {signal.source.get_token(), pool_, pool_->post_all(std::move(job))};
    tell_clock(signal.pending);
  } else {
    signal.source.request_stop();
  }
}

}  // namespace tenure::detail
