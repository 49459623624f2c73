#pragma once

#include <chrono>
#include <cstddef>

#include <tenure/election/event.hpp>
#include <tenure/election/outcome.hpp>
#include <tenure/log.hpp>

namespace tenure {

/// For a `witness`.
struct witness_options {
  /// From learning of a death until the release, for work whose last requests may still be on their way. At most 24 h.
  /// A restarted leader does not wait for it, unless it has `resume_options::leave_to_witness`.
  duration delay{};
  /// How long a stop may wait for a living leader's terms to end, and spend on releases. One whose delay would end
  /// later is left out. May be `unbounded`.
  duration grace_period = std::chrono::seconds{25};
  /// The longest that it waits for one answer. It waits for 2 s at first, and doubles that after each failure.
  duration request_limit = std::chrono::seconds{16};

  bool trust_volume = false;            ///< As in `resume_options`.
  observer on_event = log_to_stderr{};  ///< May be empty. It is not called once `run` has returned.
};

/// How a witness ended.
struct witness_outcome {
  std::size_t released = 0;    ///< The terms that it released.
  std::size_t unreleased = 0;  ///< Releases that were due at the stop, and that the store did not confirm in time.

  /// 69 if any release is unconfirmed, and otherwise 0.
  [[nodiscard]] int exit_code() const noexcept { return unreleased > 0 ? exit_codes::unavailable : exit_codes::ok; }
};

}  // namespace tenure
