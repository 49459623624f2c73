#pragma once

// The heartbeats of a seeded run.

namespace simulation {

/// In mild weather either the store or the datagrams have faults, since a term may be lost if both fail at once.
inline void schedule::plan_heartbeats() {
  has_heartbeats_ = beat_roll_.percent(15);
  if (!has_heartbeats_) return;
  const bool spares_store = climate_.kind == weather::single_faults && beat_roll_.percent(70);
  spares_deputy_ = climate_.mild() && !spares_store;
  if (spares_deputy_) return;
  if (spares_store) next_single_fault_ = forever;
  for (auto* rate : {&datagram_faults_.loss, &datagram_faults_.delay, &datagram_faults_.repetition})
    *rate = beat_roll_.one_of(std::array{0U, 0U, 5U, 30U, 60U});
  datagram_faults_.deafness = beat_roll_.one_of(std::array{0U, 1U, 5U});
}

inline void schedule::give_heartbeats(std::size_t slot) {
  const auto& self = *world_.hosts[slot].running;
  if (!has_heartbeats_ || self.tenure() == nullptr || self.of_last_release || !self.settings.releases ||
      beat_roll_.percent(10))
    return;
  const duration shortest = std::max<duration>({500ms, 40 * climate_.latency, lease() / 8});
  world_.enable_heartbeats(slot, shortest + beat_roll_.any_scale(lease() / 2), beat_roll_.below(3));
}

inline void schedule::crash(std::size_t slot) {
  if (!spares_deputy_ || world_.leads(slot)) world_.crash(slot);
}

inline void schedule::route_datagrams() {
  auto& all = world_.datagrams;
  for (std::size_t i = 0; i < all.size();) {
    if (all[i].due) {
      ++i;
    } else if (!route(all[i])) {
      world_.note(all[i].from(), [&] { return "LOST: " + text(all[i].heard.message); });
      all.erase(all.begin() + static_cast<std::ptrdiff_t>(i));
    } else if (!calm() && beat_roll_.percent(datagram_faults_.repetition)) {
      all.push_back(datagram{all[i].to, all[i].heard, lasting(beat_roll_.any_scale(lease()))});
    }
  }
}

/// Sets when it arrives. False loses it.
inline bool schedule::route(datagram& one) {
  const auto now = world_.now;
  one.due = now + climate_.latency / 2 + beat_roll_.up_to(climate_.latency / 2);
  if (calm()) return true;
  auto& receiver = fates_[one.to];
  if (beat_roll_.percent(datagram_faults_.deafness)) receiver.deaf_until = lasting(beat_roll_.any_scale(lease()));
  if (beat_roll_.percent(datagram_faults_.delay)) one.due = std::max(*one.due, lasting(beat_roll_.any_scale(lease())));
  const auto cut_until = std::max({receiver.deaf_until, receiver.cut_until, fates_[one.from()].cut_until});
  return now >= cut_until && !beat_roll_.percent(datagram_faults_.loss);
}

}  // namespace simulation
