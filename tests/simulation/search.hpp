#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "player.hpp"

namespace simulation {

/// Where a search begins. Each has two candidates.
struct opening {
  std::string_view name;
  void (*play)(world&);
  int shallower_by = 0;  ///< Datagrams multiply the moves from each state.
};

namespace openings {

// Few timers fall within one lease, so that a short search reaches its end.
inline constexpr timings sparse{10s, 9s, 6s};

inline void race(world& w) {
  w.launch(0, candidate("A", 1, sparse));
  w.launch(1, candidate("B", 2, sparse));
  w.ring(0);
  w.ring(1);
}

template <program Rival>
void steady(world& w) {
  w.launch(0, candidate("A", 1, sparse));
  pass(w, 1s);
  w.launch(1, candidate(Rival == program::elector ? "A" : "B", 2, sparse), Rival);
  pass(w, 5s - 1ns);
}

template <program Rival>
void cut_off(world& w) {
  steady<Rival>(w);
  pass(w, 2500ms, of(0));
}

inline void race_with_steps(world& w) {
  w.launch(0, candidate("A", 1, sparse));
  w.launch(1, candidate("B", 2, sparse), program::steps);
  w.ring(0);
  w.ring(1);
}

inline void deleted(world& w) {
  steady<program::elector>(w);
  w.tamper(edit::remove);
}

/// A candidate that knows nothing starts just after the record has gone, and has created an empty one.
template <program Rival>
void deleted_before_start(world& w) {
  w.has_history = true;
  w.launch(0, candidate("A", 1, sparse));
  pass(w, 5s);
  w.tamper(edit::remove);
  w.launch(1, candidate("B", 2, sparse), Rival);
  w.ring(1);
  for (int message = 0; message < 3; ++message) w.deliver(0);
}

inline void handover(world& w) {
  steady<program::elector>(w);
  w.now += 1ns;
  w.ring(0);
  w.step_down(0);
}

/// A renewal has gone unanswered for so long that another has been sent beside it.
inline void two_renewals(world& w) {
  steady<program::elector>(w);
  while (w.mail.size() < 2) {
    const auto [at, slot] = next_timer(w);
    w.now = at;
    w.ring(slot);
    while (!w.mail.empty() && w.mail.back().slot == 1) w.deliver(w.mail.size() - 1);
  }
}

/// Likewise a bid to create the record, while the rival's first read is under way.
inline void two_bids(world& w) {
  w.launch(0, candidate("A", 1, sparse));
  w.ring(0);
  w.deliver(0);
  w.deliver(0);
  w.now = w.wakes_at(0);
  w.ring(0);
  w.deliver(1);
  w.deliver(1);
  w.launch(1, candidate("B", 2, sparse));
  w.ring(1);
}

/// The leader's witness follows its term, and a renewal is in flight.
template <program Rival>
void witnessed(world& w) {
  w.launch_witness(0, {});
  steady<Rival>(w);
  w.witness_looks(0);
  pass(w);
  w.now += 1ns;
  w.ring(0);
}

template <program Rival>
void witnessed_crash(world& w) {
  witnessed<Rival>(w);
  w.crash(0);
  w.witness_looks(0);
}

/// So that a crash can come at any point between the acquiring write and the witness's first look.
inline void witnessed_bid(world& w) {
  w.launch_witness(0, {});
  w.launch(0, candidate("A", 1, sparse));
  w.ring(0);
  w.deliver(0);
  w.deliver(0);
  w.launch(1, candidate("B", 2, sparse));
  w.ring(1);
}

/// The wish is stored, and the standby has yet to hear of it.
inline void asked_to_hand_over(world& w) {
  w.launch(0, candidate("A", 1, sparse));
  pass(w, 1s);
  w.launch(1, candidate("B", 2, sparse));
  pass(w, 5s - 1ns);
  w.request_handover("B");
  w.requester_looks(0);
  w.requester_writes(0);
}

/// The leader has read the offer, and the requester, who has been interrupted, is withdrawing it.
inline void acceptance_races_withdrawal(world& w) {
  asked_to_hand_over(w);
  pass(w);
  w.now += 1ns;
  w.ring(0);
  for (int message = 0; message < 4; ++message) w.deliver(0);
  w.interrupt_requester(0);
  w.requester_looks(0);
}

/// The standby has called. One beat falls due in each second, so that a short search reaches the end of a promise.
inline void called(world& w) {
  w.launch(0, candidate("A", 1, sparse));
  w.enable_heartbeats(0, 6s, 0);
  pass(w, 1s);
  w.launch(1, candidate("B", 2, sparse));
  w.enable_heartbeats(1, 6s, 1);
  w.ring(1);
  while (!w.mail.empty()) w.deliver(0);
}

/// The write that names the deputy is in flight, and the leader has heard nothing since for `Silence` milliseconds.
template <int Silence>
void naming(world& w) {
  called(w);
  for (int message = 0; message < 3; ++message) w.deliver_datagram(0);
  const auto write = std::exchange(w.mail, {});
  pass(w, std::chrono::milliseconds{Silence}, cut_off_host{0});
  w.mail.insert(w.mail.end(), write.begin(), write.end());
}

/// The deputy is named, and the link between the two has been down for `Silence` milliseconds. The last beat and
/// the leader's last write are still in flight.
template <int Silence>
void silent(world& w) {
  called(w);
  pass(w, 500ms);
  std::vector<message> write;
  std::vector<datagram> beat;
  pass(w, std::chrono::milliseconds{Silence}, [&]<class Sent>(const Sent& sent) {
    if constexpr (std::same_as<Sent, datagram>) {
      if (sent.to == 1) beat = {sent};
      return true;
    } else {
      if (sent.slot == 0) write = {sent};
      return sent.slot == 0;
    }
  });
  w.mail = write;
  w.datagrams = beat;
}

inline constexpr std::array all{
    opening{"both start, and there is no record", race},
    opening{"the same, and one is a script of steps", race_with_steps},
    opening{"a renewal is due, and the standby has the same identity", steady<program::elector>},
    opening{"the leader steps down with a renewal in flight", handover},
    opening{"the leader has been cut off almost until its deadline", cut_off<program::elector>},
    opening{"the same, and the standby is client-go", cut_off<program::client_go>},
    opening{"the same, and the standby is a script of steps", cut_off<program::steps>},
    opening{"the record has just been deleted", deleted},
    opening{"the same, before the rival started", deleted_before_start<program::elector>},
    opening{"the same, and the rival is a script of steps", deleted_before_start<program::steps>},
    opening{"two of the leader's renewals are in flight", two_renewals},
    opening{"two of one candidate's creates are in flight", two_bids},
    opening{"a candidate with a witness has sent its create", witnessed_bid},
    opening{"a leader with a witness has a renewal in flight", witnessed<program::elector>},
    opening{"it has died, and the witness's release is in flight too", witnessed_crash<program::elector>},
    opening{"the same, and the standby is client-go", witnessed_crash<program::client_go>},
    opening{"somebody has asked for a handover", asked_to_hand_over},
    opening{"the leader's acceptance and the wish's withdrawal are both in flight", acceptance_races_withdrawal},
    opening{"a standby has called on a leader with heartbeats", called, 2},
    opening{"the write that names the deputy is slow, and the leader has been cut off", naming<3900>, 2},
    opening{"the write that drops a silent deputy is in flight", silent<1500>, 2},
    opening{"the same, until just before the leader's deadline", silent<3400>, 2},
    opening{"the same, until just before the deputy's bid", silent<5400>, 2}};

}  // namespace openings

/// Tries every sequence of moves up to a depth: any message arrives, the next timer fires, finishing work ends, or
/// one of a limited number of incidents strikes. A message that never arrives is a lost one.
class search {
 public:
  search(const opening& start, int depth, int incidents) : start_{start}, depth_{depth}, incidents_{incidents} {}

  /// Returns the number of distinct states. Throws `violation`, after which `trace` tells how it came about.
  std::size_t run(tally& counts) {
    world w{2, counts};
    start_.play(w);
    explore(w, std::max(depth_ - start_.shallower_by, 0), incidents_);
    return explored_.size();
  }

  [[nodiscard]] std::string trace() const {
    std::string lines;
    tally counts;
    world w{2, counts, &lines};
    try {
      start_.play(w);
      for (const auto& next : path_) make(w, next);
    } catch (const violation&) {
      return lines;
    }
    return lines + "(the violation did not recur)\n";
  }

 private:
  enum class kind : std::uint8_t {
    deliver,
    deliver_datagram,
    timer,
    end_work,
    look,
    found_fit,
    requester_looks,
    requester_writes,
    stop,
    step_down,
    restart,
    crash,
    restart_witness,
    tamper
  };
  struct move {
    kind what;
    std::size_t index;
  };

  void explore(const world& from, int depth, int incidents) {
    const auto [known, is_new] = explored_.try_emplace(mix(from.digest(), incidents), depth);
    if (depth == 0 || (!is_new && known->second >= depth)) return;
    known->second = depth;
    world next = from;
    for (const auto& chosen : moves(from, incidents > 0)) {
      next = from;
      path_.push_back(chosen);
      make(next, chosen);
      explore(next, depth - 1, incidents - (chosen.what >= kind::stop ? 1 : 0));
      path_.pop_back();
    }
  }

  static std::vector<move> moves(const world& w, bool with_incidents) {
    std::vector<move> all{{kind::timer, 0}};
    std::array<bool, 4> reported{};  // For each candidate, and each witness.
    for (std::size_t i = 0; i < w.mail.size(); ++i) {
      const auto& letter = w.mail[i];
      const auto watcher = letter.slot + (w.is_of_witness(letter) ? 2 : 0);
      const bool out_of_order = letter.as<watch_report>() != nullptr && std::exchange(reported.at(watcher), true);
      if (!out_of_order) all.push_back({kind::deliver, i});
    }
    for (std::size_t i = 0; i < w.datagrams.size(); ++i) all.push_back({kind::deliver_datagram, i});
    for (std::size_t slot = 0; slot < w.hosts.size(); ++slot) {
      const auto& self = w.hosts[slot].running;
      if (self && self->term && self->term->finishing) all.push_back({kind::end_work, slot});
      if (self && self->checks_fitness) all.push_back({kind::found_fit, slot});
      if (w.witness_has_news(slot)) all.push_back({kind::look, slot});
      if (w.witnesses[slot] && with_incidents) all.push_back({kind::restart_witness, slot});
      if (!self || !with_incidents) continue;
      if (w.witnesses[slot]) all.push_back({kind::crash, slot});
      all.push_back({kind::stop, slot});
      if (self->tenure() != nullptr) all.push_back({kind::restart, slot});
      if (self->term && !self->term->finishing) all.push_back({kind::step_down, slot});
    }
    for (std::size_t i = 0; i < w.requesters.size(); ++i) {
      if (w.requester_looks_at(i) <= w.now) all.push_back({kind::requester_looks, i});
      if (w.requesters[i].writing) all.push_back({kind::requester_writes, i});
    }
    if (!with_incidents || !w.store.value) return all;
    for (const auto how : {edit::annotate, edit::remove, edit::clear, edit::shorten, edit::blank}) {
      all.push_back({kind::tamper, static_cast<std::size_t>(how)});
    }
    return all;
  }

  static void make(world& w, const move& chosen) {
    switch (chosen.what) {
      case kind::deliver: w.deliver(chosen.index); break;
      case kind::deliver_datagram: w.deliver_datagram(chosen.index); break;
      case kind::timer: fire_timer(w); break;
      case kind::end_work: w.end_work(chosen.index); break;
      case kind::stop: w.stop(chosen.index); break;
      case kind::step_down: w.step_down(chosen.index); break;
      case kind::restart: restart(w, chosen.index); break;
      case kind::look: w.witness_looks(chosen.index); break;
      case kind::found_fit: w.answer_fitness(chosen.index, true); break;
      case kind::requester_looks: w.requester_looks(chosen.index); break;
      case kind::requester_writes: w.requester_writes(chosen.index); break;
      case kind::crash: w.crash(chosen.index); break;
      case kind::restart_witness: w.launch_witness(chosen.index, {}); break;
      case kind::tamper: w.tamper(static_cast<edit>(chosen.index)); break;
    }
    std::erase_if(w.mail, [&](const message& letter) { return !can_matter(w, letter); });
  }

  static void fire_timer(world& w) {
    const auto [at, slot] = next_timer(w);
    if (at != forever) fire(w, at, slot);
  }

  /// A crash, and a successor that resumes.
  static void restart(world& w, std::size_t slot) {
    auto settings = w.hosts[slot].running->settings;
    settings.seed = mix(settings.seed);
    if (!w.hosts[slot].journal.empty()) settings.predecessor = w.hosts[slot].journal.back();
    const auto heartbeat = w.hosts[slot].running->heartbeat;
    w.crash(slot);
    w.launch(slot, std::move(settings));
    if (heartbeat) w.enable_heartbeats(slot, heartbeat->timeout, heartbeat->node);
    w.ring(slot);
  }

  /// Leaves out what the driver would throw away, and writes that the store can only refuse unheard.
  static bool can_matter(const world& w, const message& letter) {
    if (const auto* term = w.addressee_of(letter); term != nullptr && !term->releaser.done()) return true;
    const auto& self = w.hosts[letter.slot].running;
    const bool lives = self && self->life == letter.life;
    if (letter.as<watch_report>() != nullptr) return lives && letter.id == self->watch;
    if (lives && letter.id == self->latest_request) return true;
    if (lives && self->rules.may_use(letter.id, w.hosts[letter.slot].clock.steady(w.now))) return true;
    const auto* asked = letter.as<request>();
    if (asked == nullptr || !is_write(asked->kind)) return false;
    return asked->kind == request_kind::create || asked->expected == w.store.version;
  }

  opening start_;
  int depth_;
  int incidents_;
  std::vector<move> path_;
  std::unordered_map<std::uint64_t, int> explored_;  // The depth to which each state has been explored.
};

}  // namespace simulation
