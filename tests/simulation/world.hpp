#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "client_go.hpp"
#include "conduct.hpp"
#include "edits.hpp"
#include "judge.hpp"
#include "model.hpp"
#include "requester.hpp"
#include "step_script.hpp"
#include "trace.hpp"
#include "witness.hpp"

namespace simulation {

/// A term as the driver keeps it, from its start until its work has ended.
struct running_term {
  claim_id claim = by_hand;
  true_time began{};
  instant valid_until = never;
  instant killed_at = never;
  bool finishing = false;
};

struct process {
  machine_settings settings;
  std::variant<machine, client_go, step_script> elector;
  conduct rules;
  std::uint64_t life;
  std::uint64_t steps = 0;
  std::uint64_t history = 0;  ///< A digest of all its inputs, which stands for its state.
  instant wake_at = long_ago;
  std::uint64_t watch = 0;  ///< The open watch, if any.
  std::uint64_t latest_request = 0;
  true_time renewed_at{-1};  ///< When its last acknowledged write was sent.
  std::optional<running_term> term{};
  bool lapses = false;  ///< Another thread will see the term invalid just before the next extension reaches it.
  bool of_last_release = false;  ///< It neither reads nor writes annotations, and carries them along.
  bool checks_fitness = false;
  std::string note{};
  std::optional<heartbeat_settings> heartbeat{};

  [[nodiscard]] const machine* tenure() const { return std::get_if<machine>(&elector); }
  [[nodiscard]] duration overrun_notice() const {
    return tenure::detail::overrun_notice(settings.timings, heartbeat ? heartbeat->timeout : unbounded);
  }
};

/// A place where one process after another runs.
struct host {
  local_clock clock{};
  std::optional<process> running{};
  std::vector<term_id> journal{};  ///< The terms that began here.
};

/// Candidates, a store and the messages between them. It makes no choice of its own: a scheduler calls one move after
/// another, and each throws `violation` if it breaks a rule. A copy goes on independently.
class world {
 public:
  world(std::size_t slots, tally& counts, std::string* trace = nullptr)
      : hosts(slots), witnesses(slots), noter_lives_(slots), counts_{&counts}, trace_{trace} {}

  true_time now{};
  state store;
  std::vector<host> hosts;
  std::vector<std::optional<witness>> witnesses;  ///< One place beside each host.
  std::vector<requester> requesters;
  std::vector<message> mail;           ///< In flight, in the order of sending. To lose one, erase it.
  std::vector<datagram> datagrams;     ///< The same.
  bool expects_no_loss = false;        ///< The faults are too mild to end a term.
  bool expects_release = false;        ///< The faults are too mild to stop a release.
  true_time slow_since = forever;      ///< From then on the store is slow.
  bool release_outlasts_edits = true;  ///< The store is quick enough for their round trips to fit into rule 6.
  bool has_history = false;            ///< The store remembers every record that it has held.
  bool store_is_remote = false;        ///< A `remote_store` answers requests and watches, and `store` only mirrors it.
  std::uint64_t versions_spent = 0;    ///< By a remote store, which also gives versions to other keys.

  // world_driver.ipp: moves of a process. Those that do not apply to it do nothing.
  void launch(std::size_t slot, machine_settings settings, program kind = program::elector);
  void crash(std::size_t slot, const char* how = "crashes");
  void ring(std::size_t slot);  ///< Its timers, which must be due.
  void stop(std::size_t slot);
  void step_down(std::size_t slot);
  void defer(std::size_t slot, duration wait);
  void return_from_work(std::size_t slot, bool failed);
  void end_work(std::size_t slot);
  /// The scheduler will not run its driver until then, nor, if it is `frozen`, its work and its watchdog.
  void hold_up(std::size_t slot, true_time until, bool frozen);
  [[nodiscard]] true_time wakes_at(std::size_t slot) const;
  [[nodiscard]] true_time killed_at(std::size_t slot) const;
  [[nodiscard]] bool leads(std::size_t slot) const;

  // world_witness.ipp: moves of a witness.
  void launch_witness(std::size_t slot, witness fresh);  ///< Any earlier one is killed.
  void witness_looks(std::size_t slot);                  ///< At the resume file and its lock.
  void ring_witness(std::size_t slot);
  [[nodiscard]] bool witness_has_news(std::size_t slot) const;
  [[nodiscard]] true_time witness_wakes_at(std::size_t slot) const;
  [[nodiscard]] bool is_of_witness(const message& letter) const;
  [[nodiscard]] const followed_term* addressee_of(const message& letter) const;  ///< Null if no witness awaits it.

  // world_handover.ipp: moves of a planned handover, and of a note.
  void request_handover(const std::string& to, std::optional<duration> wait = {}, local_clock clock = {});
  void requester_looks(std::size_t index);
  void requester_writes(std::size_t index, answer_fate fate = answer_fate::arrives);
  void interrupt_requester(std::size_t index);
  void hand_over(std::size_t slot, const std::string& to, duration wait);
  void answer_fitness(std::size_t slot, bool fit);
  void change_note(std::size_t slot);
  [[nodiscard]] true_time requester_looks_at(std::size_t index) const;

  // world_heartbeat.ipp: moves of the heartbeats.
  void enable_heartbeats(std::size_t slot, duration timeout, std::uint64_t node);  ///< Just after `launch`.
  void deliver_datagram(std::size_t index);

  // world_store.ipp: moves of the network and the store.
  void deliver(std::size_t index);
  void apply(const message& letter, const request& write);  ///< Whatever version it expects.
  void tamper(edit kind, const record& other = {});
  /// Deletes the record, and answers a replace as written at its old version. A Lease awaiting deletion can do that.
  void swallow(std::size_t index);

  /// Equal for two worlds that will behave alike.
  [[nodiscard]] std::uint64_t digest() const;

  /// Adds a line to the trace. `words` is called only if there is one.
  template <class Words>
  void note(std::size_t slot, const Words& words) const {
    if (trace_ == nullptr) return;
    const auto who = slot < hosts.size() ? std::string{"  "} + static_cast<char>('A' + slot) + "    " : " store ";
    *trace_ += seconds_text(now) + who + words() + '\n';
  }
  static constexpr std::size_t the_store = 99;

 private:
  template <class Input>
  void step(std::size_t slot, const Input& happened, std::uint64_t fingerprint);
  void drive(std::size_t slot, machine& elector, const actions& todo);
  void drive(std::size_t slot, const client_go& elector, const actions& todo);
  void drive(std::size_t slot, const step_script& script, const actions& todo);
  void open_watch(std::size_t slot, std::uint64_t id);
  void begin_term(std::size_t slot, claim_id claim);
  void set_deadlines(std::size_t slot, const machine& elector);
  void drop_term(process& self);
  void check_release(const process& self, const machine& elector) const;
  bool survives_watchdog(std::size_t slot);
  template <class Elector>
  request& send(std::size_t slot, const Elector& elector, request_kind kind);
  void receive(const message& letter);
  void show(std::size_t slot, const state& seen, bool heeded);

  template <class Input>
  void step(std::size_t slot, followed_term& term, const Input& happened, std::uint64_t fingerprint);
  void receive_at_witness(const message& letter);
  void publish_to_witnesses();
  void check_witness_write(const request& write);
  [[nodiscard]] bool noter_is_dead(std::size_t slot) const;
  [[nodiscard]] std::uint64_t digest_of_witnesses() const;

  void annotate(const record& value, std::uint64_t fingerprint);
  void check_offer(const record& offered) const;
  void check_annotations(const message& letter, const request& write);
  [[nodiscard]] const process* holder() const;
  void check_verdict(const requester& asking) const;
  [[nodiscard]] bool is_chosen(const std::string& identity) const;

  void send_datagram(std::size_t slot, const addressed_message& outgoing);

  void serve(const message& letter, const request& asked);
  [[nodiscard]] state history_before(std::uint64_t version) const;
  [[nodiscard]] std::uint64_t next_version() const { return std::max(store.version, versions_spent) + 1; }
  void publish(std::uint64_t fingerprint);

  std::vector<std::uint64_t> noter_lives_;             // Of the process that made each host's last note.
  std::vector<std::uint64_t> witness_lives_;           // In rising order.
  std::vector<claim_id> accepted_;                     // The terms whose acceptance of a handover has been stored.
  std::pair<std::uint64_t, true_time> handed_back_{};  // The latest release's version, and its time.
  true_time annotated_at_{};
  judge judge_;
  std::vector<state> past_;  // Each spec that the store has held.
  std::vector<state> history_;
  std::uint64_t lives_ = 0;
  std::uint64_t store_history_ = 0;
  tally* counts_;
  std::string* trace_;
};

}  // namespace simulation

#include "world_driver.ipp"
#include "world_handover.ipp"
#include "world_heartbeat.ipp"
#include "world_store.ipp"
#include "world_witness.ipp"
