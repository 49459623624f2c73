#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <tenure/election/detail/claim.hpp>
#include <tenure/election/detail/machine_io.hpp>

namespace tenure::detail {

/// A request as the state machine remembers it.
struct sent_request {
  request_kind kind = request_kind::none;
  std::uint64_t id = 0;
  instant sent{};
  instant overdue_at{};  ///< From then on it may be lost, and another is sent.
  instant deadline{};    ///< From then on its answer is of no use.

  // For a write.
  store_version expected{};
  mark_state state = mark_state::held;
  claim::stamp stamp{};
  std::uint32_t revision = 0;  ///< Of the annotations.

  [[nodiscard]] bool is_write() const { return detail::is_write(kind); }
};

/// Writes that are no longer awaited, and whose acknowledgement would still count.
class open_writes {
 public:
  void add(const sent_request& write) {
    if (writes_.size() == most_remembered) writes_.erase(writes_.begin());
    writes_.push_back(write);
  }

  /// Removes the write with this id, if it is here.
  std::optional<sent_request> take(std::uint64_t id) {
    const auto found = std::find_if(writes_.begin(), writes_.end(), [&](const sent_request& w) { return w.id == id; });
    if (found == writes_.end()) return std::nullopt;
    std::optional write{std::move(*found)};
    writes_.erase(found);
    return write;
  }

  /// When the last of the writes that expected another version than `current` was sent.
  [[nodiscard]] instant last_sent_before(const store_version& current) const {
    instant last = long_ago;
    for (const auto& write : writes_) {
      if (write.expected != current) last = write.sent;
    }
    return last;
  }

  void clear() { writes_.clear(); }

 private:
  // Forgetting a write is safe: its acknowledgement then counts as lost.
  static constexpr std::size_t most_remembered = 8;

  std::vector<sent_request> writes_;  // In the order of sending.
};

}  // namespace tenure::detail
