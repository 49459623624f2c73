#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include <tenure/election/detail/beat_message.hpp>
#include <tenure/election/mark.hpp>
#include <tenure/election/result.hpp>
#include <tenure/election/timings.hpp>

namespace tenure::detail {

struct machine_settings {
  std::string identity{};
  tenure::timings timings{};
  duration grace_period = std::chrono::seconds{25};
  bool campaign = true;
  bool rejoin = false;
  bool releases = true;
  bool waits_for_work = true;
  bool can_watch = true;
  bool has_history = false;
  std::optional<duration> wall_clock_skew{};
  std::optional<term_id> predecessor{};  ///< A term whose process is known to be dead.
  duration stagger{};                    ///< How much earlier than R a term's first renewal comes; under R.
  std::uint64_t seed = 0;                ///< Different in each candidate.
  std::string note{};
  bool allows_handover = true;
  bool tries_before_watching = false;  ///< It opens no watch unless its first attempt leaves it a standby.
};

struct heartbeat_settings {
  std::string address{};  ///< As the others reach it.
  duration timeout{};
  std::uint64_t node = 0;  ///< A hash of its name.
  ticket_source draw{};
};

/// The messages that a machine wants to hear: those of that term which are calls or have that ticket.
struct beat_interest {
  std::uint64_t term = 0;
  std::uint64_t ticket = 0;
  bool is_beating = false;  ///< It leads, and has a deputy or is trying one.
};

/// What can happen to the state machine. Each comes with a time read after it happened.
namespace input {

/// Nothing but the passing of time. The first one starts the machine.
struct tick {};

struct read_answered {
  std::uint64_t request_id;
  const read_result& result;
};

struct write_answered {
  std::uint64_t request_id;
  const write_result& result;
};

struct watch_reported {
  std::uint64_t watch_id;
  const read_result& result;
};

struct stop_requested {};
struct step_down_requested {};

/// From now on, leave a vacant lease to others for this long.
struct deference_set {
  duration wait;
};

/// From now on, this is the note of each term.
struct note_set {
  const std::string& text;
};

/// The leader wants to hand its term over, if a standby comes forward within `wait`.
struct handover_asked {
  const std::string& to;
  duration wait;
};

/// The answer to `check_fitness`.
struct fitness_checked {
  bool fit;
};

struct message_heard {
  const addressed_message& heard;
};

/// The work function returned, or work threw. Guards may remain.
struct work_returned {
  bool failed;
};

/// All of the term's work has ended after *finish*, and the release policy has spoken.
struct work_ended {
  bool release;
};

/// Another thread saw the term invalid before an extension reached it.
struct term_lapsed {};

}  // namespace input

enum class request_kind : std::uint8_t { none, read, create, replace, history };

constexpr bool is_write(request_kind kind) { return kind == request_kind::create || kind == request_kind::replace; }

/// What the driver must do after a step, in this order. The details are read from the machine.
struct actions {
  bool close_watch = false;
  bool start_term = false;
  bool extend_term = false;
  bool move_deadline = false;  ///< Heartbeats have moved the term's deadlines, perhaps forward.
  bool lose = false;           ///< Signal *lost*.
  bool finish = false;         ///< Signal *finish*, and report `work_ended` when it has. Once in each term.
  bool open_watch = false;
  request_kind request = request_kind::none;  ///< Answers to earlier requests are still passed on.
  bool send_message = false;
  bool check_fitness = false;  ///< Find out whether this standby is ready to lead, and report `fitness_checked`.
};

}  // namespace tenure::detail
