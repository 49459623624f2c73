#pragma once

#include <algorithm>

#include <tenure/detail/config.hpp>
#include <tenure/detail/term/term_writes.hpp>

namespace tenure::detail {

TENURE_INLINE bool term_writes::begin() {
  const std::lock_guard lock{mutex_};
  if (!closed_) ++in_flight_;
  return !closed_;
}

TENURE_INLINE void term_writes::end(time_point may_land_until) {
  const std::lock_guard lock{mutex_};
  settled_at_ = std::max(settled_at_, may_land_until);
  if (--in_flight_ == 0) none_in_flight_.notify_all();
}

TENURE_INLINE void term_writes::close_and_wait() {
  std::unique_lock lock{mutex_};
  closed_ = true;
  none_in_flight_.wait(lock, [this] { return in_flight_ == 0; });
  while (std::chrono::steady_clock::now() < settled_at_) none_in_flight_.wait_until(lock, settled_at_);
}

TENURE_INLINE void term_writes::set_fence(const std::string& server, std::shared_ptr<void> fence) {
  const std::lock_guard lock{mutex_};
  fences_[server].swap(fence);
}

TENURE_INLINE std::string term_writes::fenced_server() const {
  const std::lock_guard lock{mutex_};
  return fences_.empty() ? std::string{} : fences_.begin()->first;
}

TENURE_INLINE std::shared_ptr<void> term_writes::fence_for(const std::string& server) const {
  const std::lock_guard lock{mutex_};
  const auto found = fences_.find(server);
  return found == fences_.end() ? nullptr : found->second;
}

}  // namespace tenure::detail
