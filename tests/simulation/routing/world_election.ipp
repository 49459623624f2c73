#pragma once

// Processes, their election and their work. The election itself is `simulation::world`, with all its own checks.

namespace routing {

inline void world::launch(std::size_t slot) {
  note(slot, [] { return "starts"; });
  disturb();
  auto& self = replicas_[slot].running.emplace(process{++serial_, decltype(process::planner){pod_name(slot)},
                                                       promises{slot, store_}, pod_watch{replicas_.size()}});
  election_.launch(slot, {.identity = pod_name(slot),
                          .timings = timings,
                          .campaign = !roll_.percent(followers_),
                          .rejoin = roll_.percent(70),
                          .seed = roll_.bits()});
  if (!calm() && roll_.percent(blind_starts_)) {
    note(slot, [] { return "has no watch until the faults end"; });
    self.watch_down_until = storm_ends_;
  }
  keep(slot, self);
  watch(slot, self);
}

inline void world::end_process(std::size_t slot, const char* how) {
  note(slot, [&] { return how; });
  election_.crash(slot);
  replicas_[slot].running.reset();
  at(now() + roll_.any_scale(20s), [this, slot] { launch(slot); });
}

/// Plans whatever the last move began.
inline void world::follow_election() {
  for (auto& letter : std::exchange(election_.mail, {})) route(std::move(letter));
  follow_terms();
  for (std::size_t slot = 0; slot < replicas_.size(); ++slot) {
    auto& self = replicas_[slot].running;
    if (!self) continue;
    if (self->term && self->term->finishing() && !std::exchange(self->finish_signalled, true)) {
      in(slot, self->life, now() + roll_.any_scale(latency), [this, slot](process& woken) { keep(slot, woken); });
      in(slot, self->life, now() + roll_.any_scale(3s), [this, slot](process&) { election_.end_work(slot); });
    }
    const auto& elector = election_.hosts[slot].running;
    if (!elector) {
      destroy_label(slot, *self);
      continue;
    }
    if (elector->term && !(self->term && self->term->is_running())) start_work(slot, *self);
    set_election_alarm(slot, *self);
  }
}

/// A term can lapse by the clock alone, even in a frozen process.
inline void world::follow_terms() {
  for (std::size_t slot = 0; slot < replicas_.size(); ++slot) {
    auto& self = replicas_[slot].running;
    if (!self || self->promised.current() == stance::standby) continue;
    if (self->term->finishing() || !self->term->valid()) take_stance(slot, *self, stance::standby);
  }
}

inline void world::route(simulation::message letter) {
  const auto slot = letter.slot;
  const bool is_spared = spares_election_ && now() >= replicas_[slot].cut_until;
  const auto due = is_spared ? now() + roll_.up_to(latency) : arrival(slot);
  if (!due) return;
  const bool is_request = letter.as<simulation::request>() != nullptr;
  const auto deliver = [this, sent = std::move(letter)] {
    election_.mail.push_back(sent);
    election_.deliver(election_.mail.size() - 1);
  };
  if (is_request) return at(*due, deliver);
  if (const auto& self = replicas_[slot].running) in(slot, self->life, *due, [deliver](process&) { deliver(); });
}

inline void world::set_election_alarm(std::size_t slot, process& self) {
  const auto due = std::min(election_.wakes_at(slot), election_.killed_at(slot));
  if (due >= self.election_alarm) return;
  in(slot, self.life, self.election_alarm = due, [this, slot](process& woken) {
    if (woken.election_alarm > now()) return;
    woken.election_alarm = forever;
    if (now() >= election_.killed_at(slot)) return end_process(slot, "is ended by its watchdog");
    if (election_.hosts[slot].running) election_.ring(slot);
  });
}

/// The work makes its calls when it gets to them, which may be after its term, or in the next.
inline void world::start_work(std::size_t slot, process& self) {
  note(slot, [] { return "begins a term"; });
  const auto term = self.term.emplace(simulated_term{&election_, slot, election_.hosts[slot].running->term->began});
  self.finish_signalled = false;
  true_time when = now();
  const auto call = [&](duration longest_wait, bool shown) {
    when += roll_.any_scale(longest_wait);
    in(slot, self.life, when, [this, slot, term, shown](process& caller) { call_lead(slot, caller, term, shown); });
  };
  if (roll_.percent(slow_work_)) return call(1s, false);
  if (roll_.percent(50)) call(1s, false);
  call(20s, true);
  if (!roll_.percent(30)) return;
  call(5s, false);
  call(20s, true);
}

}  // namespace routing
