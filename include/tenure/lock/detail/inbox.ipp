#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/lock/detail/inbox.hpp>

namespace tenure::detail {

TENURE_INLINE void inbox::mail::clear() noexcept {
  writes.clear();
  read.reset();
  reports.clear();
}

TENURE_INLINE void inbox::put(std::uint64_t request_id, read_result&& result) {
  std::unique_lock lock{mutex_};
  if (request_id <= mail_.read_id) return;
  mail_.read_id = request_id;
  mail_.read = std::move(result);
  announce(lock);
}

TENURE_INLINE void inbox::put(std::uint64_t request_id, write_result&& result) {
  std::unique_lock lock{mutex_};
  mail_.writes.push_back({request_id, std::move(result)});
  announce(lock);
}

TENURE_INLINE void inbox::put_report(std::uint64_t watch_id, read_result&& result) {
  std::unique_lock lock{mutex_};
  if (watch_id < mail_.watch_id) return;
  if (std::exchange(mail_.watch_id, watch_id) != watch_id) mail_.reports.clear();
  if (mail_.reports.size() == most_reports) mail_.reports.pop_back();
  mail_.reports.push_back(std::move(result));
  announce(lock);
}

TENURE_INLINE void inbox::poke() {
  std::unique_lock lock{mutex_};
  announce(lock);
}

TENURE_INLINE bool inbox::take(mail& out, bool even_if_empty) {
  const std::lock_guard lock{mutex_};
  reader_awake_ = has_news_ || even_if_empty;
  if (!std::exchange(has_news_, false)) return reader_awake_;
  out.read_id = mail_.read_id;
  out.watch_id = mail_.watch_id;
  out.read.swap(mail_.read);
  out.writes.swap(mail_.writes);
  out.reports.swap(mail_.reports);
  return true;
}

TENURE_INLINE void inbox::announce(std::unique_lock<std::mutex>& lock) {
  has_news_ = true;
  if (std::exchange(reader_awake_, true)) return;
  lock.unlock();
  wake_();
}

}  // namespace tenure::detail
