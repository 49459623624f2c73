#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/election/duration_text.hpp>
#include <tenure/election/store_version.hpp>
#include <tenure/election/timings.hpp>

// What happened in a chaos run.
namespace chaos {

using namespace std::chrono_literals;

/// Time since the run began.
using moment = std::chrono::nanoseconds;

/// Those of every candidate.
inline constexpr tenure::timings timings = tenure::constant_timings<5s, 3s, 500ms>;

/// Who leads, or suffers a fault: an index into `lane_names`. A candidate keeps its lane when it is restarted.
using lane = std::size_t;
inline constexpr std::array<std::string_view, 12> lane_names{
    "a", "b", "c", "d", "e", "scheduler", "servers", "witnesses", "operator 1", "operator 2", "operator 3", "edits"};
inline constexpr lane plain_lane = 3;  ///< It has heartbeats, but no witness, and neither rejoins nor resumes.
inline constexpr lane slow_lane = 4;   ///< It drains for longer than lost work may, so a loss ends its process.
inline constexpr lane scheduler_lane = 5;
inline constexpr lane servers_lane = 6;
inline constexpr lane witnesses_lane = 7;
inline constexpr std::size_t candidates = 6;

/// The replicas of the example operator, which have a Lease of their own, and the edits that they must act on.
inline constexpr std::array<lane, 3> operator_lanes{8, 9, 10};
inline constexpr lane edits_lane = 11;

/// The candidates that have a witness. Of these, `relying_lane` does not resume, so only its witness spares a wait.
inline constexpr lane relying_lane = 1;
inline constexpr std::array<lane, 3> witnessed_lanes{0, relying_lane, slow_lane};
inline bool is_witnessed(lane who) { return std::ranges::count(witnessed_lanes, who) != 0; }

struct term {
  lane who = 0;
  moment start{};
  moment valid_until{};  ///< The last time that it is known to have had authority; `start` if there is none.
  moment end{};          ///< The last time that its work is known to have run.
  std::optional<tenure::fencing_token> token{};  ///< The scheduler has none.
};

enum class fault_kind { stop, kill, pause, partition, latency, restart, starvation, handover, silence, dead_node };
inline constexpr std::array<std::string_view, 10> fault_names{"SIGTERM", "SIGKILL",     "pause",      "partition",
                                                              "latency", "API restart", "starvation", "handover",
                                                              "silence", "dead node"};

struct fault {
  fault_kind kind = fault_kind::stop;
  lane whom = 0;
  moment from{};
  moment to{};  ///< For a signal, when the process was seen to be gone.
  std::string detail{};
};

struct process_exit {
  lane who = 0;
  moment at{};
  int code = 0;          ///< Or 128 plus a signal.
  int signal_sent = 0;   ///< By the run itself.
  bool deposed = false;  ///< A scheduler that still took itself for the leader after its Lease had run out.
};

/// A run of `tenure handover` that was not killed.
struct handover_request {
  lane leader = 0;
  moment from{};
  moment to{};
  int code = 0;
};

/// A large annotation that the run put on the Lease.
struct padding {
  moment at{};
  std::size_t size = 0;
  bool dropped = false;  ///< It was gone before the run replaced it.
};

struct history {
  moment length{};
  std::vector<term> terms{};  ///< By start.
  std::vector<fault> faults{};
  std::vector<process_exit> exits{};
  std::size_t witness_releases = 0;
  std::vector<handover_request> requests{};
  std::vector<padding> paddings{};
};

inline std::string name_of(lane who) { return std::string{lane_names.at(who)}; }
inline std::string name_of(fault_kind kind) { return std::string{fault_names.at(static_cast<std::size_t>(kind))}; }

inline std::string text_of(moment time) {
  return tenure::format_duration(std::chrono::round<std::chrono::duration<long long, std::ratio<1, 10'000>>>(time));
}

}  // namespace chaos
