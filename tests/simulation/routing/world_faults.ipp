#pragma once

// The faults and incidents of a seeded run.

namespace routing {

/// When a message to or from a replica arrives, if it does. Each has its own delay, so they overtake each other.
inline std::optional<true_time> world::arrival(std::size_t slot) {
  const auto soon = now() + roll_.up_to(latency);
  if (calm()) return soon;
  if (now() < replicas_[slot].cut_until || roll_.percent(loss_)) return std::nullopt;
  return roll_.percent(delay_) ? std::max(soon, lasting(roll_.up_to(16s / (1 << roll_.below(6))))) : soon;
}

inline std::optional<label_reply> world::refusal() {
  if (calm() || !roll_.percent(refusals_)) return std::nullopt;
  return label_reply{.outcome = label_outcome::failed,
                     .retry_after = roll_.percent(20) ? std::min<duration>(roll_.up_to(5s), storm_ends_ - now()) : 0s};
}

inline void world::edit_by_hand(std::size_t slot, bool bears) {
  if (store_.pods()[slot].bears == bears) return;
  note(slot, [&] { return bears ? "is labelled BY HAND" : "is unlabelled BY HAND"; });
  store_.set_label(slot, bears);
  wake_watches();
}

/// Keeps putting the label back, as a second election with the same label would.
inline void world::meddle(std::size_t slot, true_time until) {
  if (now() >= until) return;
  edit_by_hand(slot, true);
  at(now() + 40ms, [this, slot, until] { meddle(slot, until); });
}

inline std::size_t world::victim() {
  for (std::size_t slot = 0; slot < replicas_.size(); ++slot) {
    if (election_.leads(slot) && roll_.percent(50)) return slot;
  }
  return roll_.below(replicas_.size());
}

inline void world::strike_in_storm() {
  if (calm()) return;
  const auto kind = roll_.below(all_incidents);
  if ((allowed_incidents_ >> kind & 1U) != 0) strike(victim(), static_cast<incident>(kind));
  // Often in quick succession, since most races need two things at once.
  const auto gap = roll_.percent(40) ? roll_.any_scale(between_incidents_) : roll_.up_to(2 * between_incidents_);
  at(now() + gap, [this] { strike_in_storm(); });
}

/// The time to recover: a request's limit, the longest pause, and the watch's rest after each report that it owes.
inline void world::begin_calm() {
  std::size_t backlog = 0;
  for (const auto& [self, cut_until] : replicas_) {
    if (self) backlog = std::max(backlog, self->watch.backlog(store_));
  }
  rests_from_ = now() + 3s + 2s + static_cast<int>(backlog) * 200ms + prompt;
  ends_ = rests_from_ + 15s;
  if (trace_ != nullptr) *trace_ += simulation::seconds_text(now()) + "  THE FAULTS END\n";
  at(rests_from_ + prompt, [this] { strike_in_calm(); });
}

inline void world::strike_in_calm() {
  if (is_at_rest()) {
    disturb();
    const auto kind = static_cast<incident>(roll_.below(calm_incidents));
    strike(victim(), kind);
  }
  at(now() + prompt + roll_.up_to(2s), [this] { strike_in_calm(); });
}

inline void world::strike(std::size_t slot, incident kind) {
  auto& self = replicas_[slot].running;
  const bool needs_process = kind >= incident::step_down && kind <= incident::freeze;
  if (needs_process && (!self || now() < self->frozen_until)) return;
  const auto until = lasting(roll_.up_to(2 * timings.lease_duration));
  const auto say = [&](const char* what) { note(slot, [&] { return what; }); };
  const auto say_until = [&](const char* what) {
    note(slot, [&] { return what + (" until " + simulation::seconds_text(until)); });
    return until;
  };
  switch (kind) {
    case incident::label_by_hand: return edit_by_hand(slot, true);
    case incident::unlabel_by_hand: return edit_by_hand(slot, false);
    case incident::touch:
      say("has its status written");
      store_.touch(slot);
      return wake_watches();
    case incident::step_down: say("is asked to step down"); return election_.step_down(slot);
    case incident::stop: say("is asked to stop"); return election_.stop(slot);
    case incident::crash: return end_process(slot, "crashes");
    case incident::destroy_label: return destroy_label(slot, *self);
    case incident::break_watch: self->watch_down_until = say_until("has no watch"); [[fallthrough]];
    case incident::expire_watch:
      say("must list to watch again");
      self->watch.expire();
      return wake_watches();
    case incident::freeze: self->frozen_until = say_until("is frozen"); return election_.hold_up(slot, until, true);
    case incident::partition: replicas_[slot].cut_until = say_until("is cut off"); return;
    case incident::meddle: return meddle(slot, lasting(roll_.up_to(4s)));
  }
}

}  // namespace routing
