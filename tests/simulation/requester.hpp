#pragma once

#include <optional>

#include <tenure/detail/handover/asker.hpp>

#include "model.hpp"

namespace simulation {

/// Somebody who asks for a handover. The library's own code makes each decision. Its reads are instant and its writes
/// are not, so the record can change in between.
struct requester {
  asker decisions;
  local_clock clock{};
  std::optional<snapshot> writing{};  ///< Sent, and neither applied nor refused yet.
  bool awaits_answer = false;
  std::optional<handover_result> result{};
  bool killed = false;
  std::uint64_t seen_version = 0;
  true_time looks_at{};  ///< If the record does not change before.
  std::uint64_t history = 0;

  /// Whether its next move is a read.
  [[nodiscard]] bool can_look() const { return !killed && !result && !awaits_answer; }
};

/// What a requester hears of its write.
enum class answer_fate : std::uint8_t {
  arrives,
  is_lost,
  comes_too_late,  ///< It gives up first, and the write is still under way.
};

}  // namespace simulation
