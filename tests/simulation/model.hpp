#pragma once

// The vocabulary of the simulation: time, clocks, and what travels between candidates and the store.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>

#include <tenure/election/detail/machine.hpp>

namespace simulation {

using namespace std::chrono_literals;
using namespace tenure;
using namespace tenure::detail;

/// Time since the run began, as no candidate can read it.
using true_time = duration;
inline constexpr true_time forever = true_time::max();

/// A broken rule.
struct violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw violation{otherwise};
}

/// Folds numbers into a 64-bit digest.
template <class... Numbers>
std::uint64_t mix(std::uint64_t digest, Numbers... numbers) {
  ((digest = jitter{digest}.next() + static_cast<std::uint64_t>(numbers)), ...);
  return jitter{digest}.next();
}

struct local_clock {
  int drift = 0;  ///< Per mille.
  duration origin{};
  duration wall_offset{};

  [[nodiscard]] instant steady(true_time t) const { return instant{origin + t * (1000 + drift) / 1000}; }

  [[nodiscard]] moment read(true_time t) const {
    constexpr wall_time wall_origin{500'000h};
    return {steady(t), wall_origin + std::chrono::floor<std::chrono::microseconds>(t + wall_offset)};
  }

  /// When this clock first shows `reading`.
  [[nodiscard]] true_time when(instant reading) const {
    if (reading <= instant{origin}) return {};
    if (reading > instant{origin + 1000h}) return forever;
    return ((reading - instant{origin}) * 1000 + duration{999 + drift}) / (1000 + drift);
  }
};

/// What kind of program sends a request. All but the witness are candidates.
enum class program : std::uint8_t { elector, client_go, steps, witness };

/// One candidate's run of writes for one term: a mark's nonce, or the number of a client-go process.
using claim_id = std::uint64_t;
inline constexpr claim_id by_hand = 0;

/// The store at one version.
struct state {
  std::optional<record> value{};
  std::uint64_t version = 0;
  claim_id author = by_hand;   ///< Who wrote this spec.
  std::uint64_t authored = 0;  ///< The version that the author's write got.

  [[nodiscard]] bool vacant() const { return !value || value->holder.empty(); }
  [[nodiscard]] read_result as_read() const {
    return value ? read_result{snapshot{*value, store_version{version}}} : read_result{absent{}};
  }
};

struct request {
  request_kind kind = request_kind::none;
  std::uint64_t expected = 0;
  record value{};
  duration limit{};                        ///< By the sender's clock.
  bool carries_annotations_along = false;  ///< The sender does not know them, and writes back what it read.

  // For the judge only.
  claim_id claim = by_hand;
  program from = program::elector;
  bool is_offer = false;
  bool has_deferred = true;      ///< The sender has left a vacancy alone for as long as it was told to.
  std::uint64_t step = 0;        ///< How many inputs the sender had had.
  true_time counted_on_until{};  ///< An acknowledgement is of use to the sender until then.
};

struct read_answer {
  state seen;
  bool is_history = false;
};

struct watch_report {
  state seen;
};

struct write_answer {
  write_result result;
};

/// A failed request or, if `of` is none, a broken watch.
struct refusal {
  request_kind of;
  failure fault;
};

struct message {
  std::size_t slot;
  std::uint64_t life;  ///< Which of the slot's processes.
  std::uint64_t id;    ///< The request's or the watch's.
  std::variant<request, read_answer, write_answer, watch_report, refusal> body;
  std::optional<true_time> due{};         ///< The scheduler's note.
  std::optional<true_time> answer_due{};  ///< For a request, if the scheduler has settled that too.

  template <class Body>
  [[nodiscard]] const Body* as() const {
    return std::get_if<Body>(&body);
  }
};

/// A heartbeat message in flight. Each host's address is its letter.
struct datagram {
  std::size_t to;
  addressed_message heard;
  std::optional<true_time> due{};  ///< The scheduler's note.

  [[nodiscard]] std::size_t from() const { return static_cast<std::size_t>(heard.peer.at(0) - 'A'); }
  [[nodiscard]] std::uint64_t fingerprint() const {
    const auto& it = heard.message;
    return mix(to, it.kind, it.term, it.ticket, it.turn, it.sent.time_since_epoch().count());
  }
};

/// Calls `take` with the input that an answer, a report or a refusal is to its receiver.
template <class Receiver>
void as_input(const message& letter, const Receiver& take) {
  if (const auto* report = letter.as<watch_report>())
    return take(input::watch_reported{letter.id, report->seen.as_read()});
  if (const auto* read = letter.as<read_answer>()) return take(input::read_answered{letter.id, read->seen.as_read()});
  if (const auto* write = letter.as<write_answer>()) return take(input::write_answered{letter.id, write->result});
  const auto& refused = std::get<refusal>(letter.body);
  if (refused.of == request_kind::none) return take(input::watch_reported{letter.id, refused.fault});
  if (!is_write(refused.of)) return take(input::read_answered{letter.id, refused.fault});
  take(input::write_answered{letter.id, refused.fault});
}

/// Tells apart the messages of one run.
inline std::uint64_t fingerprint_of(const message& letter) {
  std::uint64_t content = 0;
  if (const auto* read = letter.as<read_answer>()) content = read->seen.version;
  if (const auto* report = letter.as<watch_report>()) content = report->seen.version;
  if (const auto* write = letter.as<write_answer>()) {
    const auto* applied = std::get_if<written>(&write->result);
    content = applied != nullptr ? *applied->version.to_integer() << 2U : write->result.index();
  }
  return mix(letter.id << 16U | letter.life << 4U | letter.body.index(), content);
}

}  // namespace simulation
