#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <tenure/detail/term/term_journal.hpp>
#include <tenure/election/event.hpp>
#include <tenure/election/heartbeat.hpp>
#include <tenure/election/note.hpp>
#include <tenure/election/outcome.hpp>
#include <tenure/election/timings.hpp>
#include <tenure/elector/overrun.hpp>
#include <tenure/log.hpp>
#include <tenure/term.hpp>
#include <tenure/text.hpp>

namespace tenure {

/// Made by `open_resume_file`, in `tenure/resume.hpp`.
using resume_file = std::shared_ptr<detail::term_journal>;

/// How an `elector` is set up.
///
/// Callbacks run on library threads, with no mutex held, and with the signal mask of the thread that started the
/// elector. A slow one delays no renewal and no signal. Each may call any member of the elector but `join`, and may
/// destroy it.
struct elector_options {
  std::string identity{};     ///< The holder's name in the record. Empty means `default_identity()`.
  tenure::timings timings{};  ///< L, D and R. The defaults are client-go's.
  duration grace_period = std::chrono::seconds{25};  ///< From *finish* until work ends the process; may be `unbounded`.
  bool rejoin = false;                               ///< After a loss, become a standby again instead of ending.
  bool campaign = true;                              ///< False only follows the leader, and never writes.
  /// Opts in to judging expiry by the record's renew time, given that no two wall clocks differ by more than this.
  std::optional<duration> wall_clock_skew{};
  resume_file resume{};  ///< Takes over at once from a predecessor that this file proves dead.

  /// A term began. It counts as work, but returning from it does not end the term. Throwing does.
  std::function<void(term)> on_started_leading{};
  /// Stop the work. Called once for each start: after *finish*, and after `on_started_leading` and the work function
  /// have returned. It counts as work, so the lease is not released before it returns.
  std::function<void()> on_stopped_leading{};
  /// The holder changed; empty means that there is none. This and the next two are called in order, one at a time.
  std::function<void(const std::string&)> on_new_leader{};
  /// A request failed, and will be retried. Each kind of fault is reported once a minute.
  std::function<void(const failure&)> on_error{};
  /// The elector has ended.
  std::function<void(const outcome&)> on_ended{};
  overrun_handler on_overrun{};         ///< Called just before work that will not stop ends the process.
  observer on_event = log_to_stderr{};  ///< May be empty.
  /// Called first in each term, such as to pass a `kubernetes::fence`. It counts as work, and may block while the lease
  /// is renewed, but should return at *finish*. If it throws, no work starts, and the elector ends as if work had
  /// failed.
  std::function<void(const term&)> before_work{};

  /// Published with each term, for standbys and observers to read: UTF-8 of at most `max_note_bytes`, such as an
  /// address.
  std::string note{};
  /// The leader's note changed; empty means that there is none. It is called in order with `on_new_leader`, and a note
  /// always belongs to the leader that was named last.
  std::function<void(const std::string&)> on_new_note{};
  /// Takes part in planned handovers. As a leader it then steps down when asked, and may lead again later.
  bool allow_handover = true;
  /// Asked, in order with `on_new_leader`, before this standby comes forward for a planned handover. False or a throw
  /// keeps it back. It has no say in any other takeover.
  std::function<bool()> ready_to_lead{};

  heartbeat_options heartbeat{};  ///< With an address, a dead node costs T and not L. It opens a UDP port.
};

/// What a leader that hands over by itself asks for.
struct handover_options {
  std::string to{};  ///< The identity of the standby that is to lead. Empty means any.
  /// How long a standby has to come forward; at most 24 h. Unset means the lease duration.
  std::optional<duration> wait{};
};

namespace detail {

// Each throws `settings_error`.
void validate_identity(const std::string& identity, const std::string& setting = "identity");
void validate_skew(std::optional<duration> skew);
void validate_grace_period(duration grace);
void validate_handover(const handover_options& asked);
void validate_heartbeat(const heartbeat_options& options);

}  // namespace detail

/// `<hostname>_<uuid>`, different on each call.
[[nodiscard]] std::string default_identity();

}  // namespace tenure

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/elector/detail/options.ipp>
#endif
