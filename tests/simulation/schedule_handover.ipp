#pragma once

// Planned handovers and notes in a seeded run.

namespace simulation {

inline void schedule::plan_handovers(bool with_released_replicas) {
  auto& roll = handover_roll_;
  has_handovers_ = roll.percent(30);
  if (!has_handovers_) return;
  world_.release_outlasts_edits = store_has_time_to_spare();
  has_released_replicas_ = with_released_replicas && roll.percent(30);
  for (auto& member : climate_.cast) member.settings.allows_handover = !roll.percent(5);
  next_handover_incident_ = roll.up_to(2 * lease());
}

inline void schedule::launch_with_handovers(std::size_t slot, machine_settings settings, program kind) {
  const bool of_last_release = has_released_replicas_ && kind == program::elector && handover_roll_.percent(50);
  settings.allows_handover = settings.allows_handover && !of_last_release;
  world_.launch(slot, std::move(settings), kind);
  world_.hosts[slot].running->of_last_release = of_last_release;
  if (handover_roll_.percent(50)) world_.change_note(slot);
}

inline bool schedule::store_has_time_to_spare() const {
  return std::ranges::all_of(climate_.cast, [&](const cast_member& member) {
    return climate_.slow.takes <= tolerances_of(member.settings.timings).slowest_store / 6;
  });
}

/// A leader can say that its store is slow only in the write that follows a slow answer.
inline bool schedule::leader_has_shown_its_pace() const {
  const auto slot = leader();
  if (!slot || climate_.slow.varies || world_.now < climate_.slow.since) return false;
  const auto& self = *world_.hosts[*slot].running;
  const auto renewal = self.settings.timings.retry_period * 103 / 100 + climate_.slow.takes;
  return world_.now >= self.term->began + renewal && world_.now >= climate_.slow.since + 2 * renewal;
}

inline void schedule::follow_handovers() {
  auto& roll = handover_roll_;
  const auto soon = [&] { return world_.now + roll.any_scale(roll.percent(10) ? lease() : 4 * climate_.latency); };
  for (std::size_t slot = 0; slot < fates_.size(); ++slot) {
    const auto& self = world_.hosts[slot].running;
    auto& known_at = fates_[slot].fitness_known_at;
    known_at = !self || !self->checks_fitness ? forever : known_at != forever ? known_at : soon();
    if (known_at != forever) known_at = std::max(known_at, fates_[slot].stalled_until);
  }
  requester_moves_at_.resize(world_.requesters.size(), forever);
  for (std::size_t i = 0; i < world_.requesters.size(); ++i) {
    auto& asking = world_.requesters[i];
    asking.killed = asking.killed || calm();
    const bool has_move = asking.writing || world_.requester_looks_at(i) <= world_.now;
    requester_moves_at_[i] = std::min(requester_moves_at_[i], has_move ? soon() : world_.requester_looks_at(i));
  }
}

inline true_time schedule::next_handover_move() const {
  if (!has_handovers_) return forever;
  auto next = next_handover_incident_ < climate_.faults_end ? next_handover_incident_ : forever;
  for (const auto& planned : fates_) next = std::min(next, planned.fitness_known_at);
  for (const auto at : requester_moves_at_) next = std::min(next, at);
  return next;
}

inline void schedule::move_handover() {
  auto& roll = handover_roll_;
  for (std::size_t slot = 0; slot < fates_.size(); ++slot) {
    if (fates_[slot].fitness_known_at > world_.now) continue;
    fates_[slot].fitness_known_at = forever;
    return world_.answer_fitness(slot, roll.percent(80));
  }
  for (std::size_t i = 0; i < requester_moves_at_.size(); ++i) {
    if (requester_moves_at_[i] > world_.now) continue;
    requester_moves_at_[i] = forever;
    const auto& asking = world_.requesters[i];
    if (asking.can_look() && (!asking.writing || roll.percent(70))) return world_.requester_looks(i);
    if (!asking.writing) return;
    const auto misfortune = roll.percent(50) ? answer_fate::is_lost : answer_fate::comes_too_late;
    return world_.requester_writes(i, roll.percent(20) ? misfortune : answer_fate::arrives);
  }
  strike_handover();
}

inline void schedule::strike_handover() {
  auto& roll = handover_roll_;
  next_handover_incident_ = world_.now + (roll.percent(40) ? roll.any_scale(lease()) : roll.up_to(lease()));
  const auto anyone = roll.below(fates_.size());
  const auto slot = roll.percent(80) ? leader().value_or(anyone) : anyone;
  const auto& named = world_.hosts[roll.below(fates_.size())].running;
  const auto to = named && roll.percent(60) ? named->settings.identity : std::string{};
  const auto wait = 1ms + (roll.percent(50) ? roll.any_scale(lease()) : roll.up_to(2 * lease()));
  const auto choice = roll.below(10);
  const bool may_ask = store_has_time_to_spare() || leader_has_shown_its_pace();
  if (choice < 4 && may_ask) {
    world_.request_handover(to, wait, {.wall_offset = roll.up_to(2h)});
    if (!store_has_time_to_spare()) world_.requester_looks(world_.requesters.size() - 1);  // At this very term.
  } else if (choice < 6 && !world_.requesters.empty()) {
    if (choice == 4) return world_.interrupt_requester(world_.requesters.size() - 1);
    world_.requesters.back().killed = true;
  } else if (world_.now >= fates_[slot].stalled_until) {
    choice == 6 && may_ask ? world_.hand_over(slot, to, wait) : world_.change_note(slot);
  }
}

/// Once a leader is established.
inline void schedule::check_note() const {
  const auto& self = *world_.hosts[*leader()].running;
  require(self.tenure() == nullptr || note_of(*world_.store.value) == self.note,
          "rule 17: the record does not show the leader's note");
}

}  // namespace simulation
