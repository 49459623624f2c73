#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/election/detail/open_writes.hpp>

namespace tenure::detail {

TENURE_INLINE void open_writes::add(const sent_request& write) {
  if (writes_.size() == most_remembered) writes_.erase(writes_.begin());
  writes_.push_back(write);
}

TENURE_INLINE std::optional<sent_request> open_writes::take(std::uint64_t id) {
  const auto found = std::find_if(writes_.begin(), writes_.end(), [&](const sent_request& w) { return w.id == id; });
  if (found == writes_.end()) return std::nullopt;
  std::optional write{std::move(*found)};
  writes_.erase(found);
  return write;
}

TENURE_INLINE instant open_writes::last_sent_before(const store_version& current) const {
  instant last = long_ago;
  for (const auto& write : writes_) {
    if (write.expected != current) last = write.sent;
  }
  return last;
}

TENURE_INLINE void open_writes::clear() { writes_.clear(); }

}  // namespace tenure::detail
