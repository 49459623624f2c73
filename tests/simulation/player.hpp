#pragma once

// Playing a world by hand, for scenarios and for the openings of the search.

#include <algorithm>
#include <concepts>
#include <string>

#include "world.hpp"

namespace simulation {

inline machine_settings candidate(const std::string& identity, std::uint64_t seed, timings periods = {}) {
  return {.identity = identity, .timings = periods, .rejoin = true, .seed = seed};
}

/// The time of the next timer, and whose it is.
inline std::pair<true_time, std::size_t> next_timer(const world& w) {
  std::pair next{forever, std::size_t{0}};
  for (std::size_t slot = 0; slot < w.hosts.size(); ++slot) {
    next = std::min(next,
                    {std::max(w.now, std::min({w.wakes_at(slot), w.killed_at(slot), w.witness_wakes_at(slot)})), slot});
  }
  return next;
}

/// Fires what `next_timer` gave.
inline void fire(world& w, true_time at, std::size_t slot) {
  w.now = at;
  w.witness_wakes_at(slot) <= at ? w.ring_witness(slot) : w.ring(slot);
}

/// Makes one move of a planned handover that is due, with each standby fit. False if there is none.
inline bool move_handover(world& w) {
  for (std::size_t slot = 0; slot < w.hosts.size(); ++slot) {
    if (!w.hosts[slot].running || !w.hosts[slot].running->checks_fitness) continue;
    w.answer_fitness(slot, true);
    return true;
  }
  for (std::size_t index = 0; index < w.requesters.size(); ++index) {
    if (!w.requesters[index].awaits_answer && w.requester_looks_at(index) > w.now) continue;
    w.requesters[index].awaits_answer ? w.requester_writes(index) : w.requester_looks(index);
    return true;
  }
  return false;
}

inline true_time next_look(const world& w) {
  true_time next = forever;
  for (std::size_t index = 0; index < w.requesters.size(); ++index) next = std::min(next, w.requester_looks_at(index));
  return next;
}

/// Lets `span` pass on an instant network, which loses the messages or the datagrams for which `lost` is true.
template <class Lost>
void pass(world& w, duration span, const Lost& lost) {
  const auto end = w.now + span;
  while (true) {
    if constexpr (std::predicate<Lost, message>) std::erase_if(w.mail, lost);
    if constexpr (std::predicate<Lost, datagram>) std::erase_if(w.datagrams, lost);
    if (!w.mail.empty()) {
      w.deliver(0);
    } else if (!w.datagrams.empty()) {
      w.deliver_datagram(0);
    } else if (move_handover(w)) {
      continue;
    } else if (const auto [at, slot] = next_timer(w); next_look(w) < at && next_look(w) <= end) {
      w.now = next_look(w);
    } else if (at <= end) {
      fire(w, at, slot);
    } else {
      w.now = end;
      return;
    }
  }
}

inline void pass(world& w, duration span = {}) {
  pass(w, span, [](const message&) { return false; });
}

/// Matches all that one host sends or is sent.
struct cut_off_host {
  std::size_t slot;

  bool operator()(const message& letter) const { return letter.slot == slot; }
  bool operator()(const datagram& one) const { return one.to == slot || one.from() == slot; }
};

/// Matches the messages of one host.
inline auto of(std::size_t slot) {
  return [slot](const message& letter) { return letter.slot == slot; };
}

}  // namespace simulation
