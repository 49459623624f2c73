#pragma once

// What the threaded driver, the watchdog and the work do around the state machine.

namespace simulation {

inline message without_annotations(message letter) {
  state* seen = nullptr;
  if (auto* read = std::get_if<read_answer>(&letter.body)) seen = &read->seen;
  if (auto* report = std::get_if<watch_report>(&letter.body)) seen = &report->seen;
  if (seen != nullptr && seen->value) seen->value->annotations = {};
  return letter;
}

template <class Input>
void world::step(std::size_t slot, const Input& happened, std::uint64_t fingerprint) {
  if (!survives_watchdog(slot)) return;
  auto& self = *hosts[slot].running;
  const auto time = hosts[slot].clock.read(now);
  ++counts_->steps;
  ++self.steps;
  self.history = mix(self.history, fingerprint, now.count());
  if (auto* elector = std::get_if<machine>(&self.elector)) return drive(slot, *elector, elector->step(happened, time));
  if constexpr (client_go::takes<Input>) {
    if (auto* other = std::get_if<client_go>(&self.elector)) return drive(slot, *other, other->step(happened, time));
  }
  if constexpr (step_script::takes<Input>) {
    if (auto* script = std::get_if<step_script>(&self.elector)) drive(slot, *script, script->step(happened, time));
  }
}

template <class Elector>
request& world::send(std::size_t slot, const Elector& elector, request_kind kind) {
  auto& self = *hosts[slot].running;
  self.latest_request = elector.request_id();
  request asked{.kind = kind, .expected = *elector.expected_version().to_integer(), .step = self.steps};
  if (is_write(kind)) asked.value = elector.outgoing();
  mail.push_back({slot, self.life, self.latest_request, std::move(asked)});
  note(slot, [&] { return "sends " + text(mail.back()); });
  return std::get<request>(mail.back().body);
}

inline void world::drive(std::size_t slot, machine& elector, const actions& todo) {
  auto& self = *hosts[slot].running;
  const auto& clock = hosts[slot].clock;
  const auto local = clock.steady(now);
  for (const auto& said : elector.events()) {
    note(slot, [&] { return "says: " + said.message; });
    if (said.kind != event_kind::lost) continue;
    ++counts_->losses;
    require(!expects_no_loss, "rules 5, 10 and 11: mild faults ended a term");
  }
  elector.events().clear();
  self.rules.check(elector, todo, local);
  self.wake_at = elector.wake_at();
  self.checks_fitness = self.checks_fitness || todo.check_fitness;
  require(!elector.handing_over() || std::ranges::count(accepted_, elector.term().nonce) != 0,
          "rule 15: a leader stepped down before its acceptance was stored");

  if (todo.close_watch) self.watch = 0;
  if (todo.start_term || todo.extend_term)
    self.renewed_at = clock.when(elector.lease_valid_until() - self.settings.timings.renew_deadline);
  if (todo.start_term) {
    begin_term(slot, elector.term().nonce);
    hosts[slot].journal.push_back(elector.term());
    noter_lives_[slot] = self.life;
  }
  const bool moves_deadline = todo.extend_term || todo.move_deadline;
  const bool lapsed = moves_deadline && std::exchange(self.lapses, false);
  if (todo.start_term || (moves_deadline && !lapsed) || (lapsed && self.heartbeat) || (todo.finish && !todo.lose))
    set_deadlines(slot, elector);
  if (self.term && (todo.lose || lapsed)) self.term->valid_until = long_ago;
  if (todo.finish) self.term->finishing = true;
  if (todo.lose && !self.settings.waits_for_work) drop_term(self);
  if (todo.send_message) send_datagram(slot, elector.outgoing_message());
  if (todo.open_watch) open_watch(slot, elector.watch_id());
  if (todo.request != request_kind::none) {
    auto& asked = send(slot, elector, todo.request);
    asked.limit = elector.request_limit();
    asked.carries_annotations_along = self.of_last_release;
    asked.is_offer = conduct::sends_offer(elector, todo);
    if (const auto& mark = asked.value.mark) {
      require(!self.term || mark->state == mark_state::held, "rule 5: a release was sent while the work ran");
      asked.claim = mark->nonce;
      asked.has_deferred = mark->state != mark_state::held || self.rules.has_deferred(local);
      asked.counted_on_until = clock.when(local + self.settings.timings.renew_deadline);
    }
  }
  if (lapsed) {
    step(slot, input::term_lapsed{}, 1);
    require(!hosts[slot].running || elector.current_phase() != phase::leading, "rule 2: a lapsed term was revived");
  } else if (elector.current_phase() == phase::done) {
    require(!self.term, "rule 5: the elector ended before its work");
    check_release(self, elector);
    crash(slot, "exits");
  }
}

inline void world::drive(std::size_t slot, const client_go& elector, const actions& todo) {
  auto& self = *hosts[slot].running;
  self.wake_at = elector.wake_at();
  if (todo.start_term) begin_term(slot, self.life);
  if (todo.lose) drop_term(self);
  if (todo.request != request_kind::none) {
    auto& asked = send(slot, elector, todo.request);
    asked.claim = self.life;
    asked.from = program::client_go;
    asked.carries_annotations_along = true;
    asked.counted_on_until = hosts[slot].clock.when(elector.covered_until());
  }
  if (elector.done()) crash(slot, "exits");
}

inline void world::drive(std::size_t slot, const step_script& script, const actions& todo) {
  auto& self = *hosts[slot].running;
  const auto& clock = hosts[slot].clock;
  self.wake_at = script.wake_at();
  self.rules.on_version(script.known_version());
  if (todo.close_watch) self.watch = 0;
  if (todo.start_term) {
    require(clock.steady(now) < script.safe_until(), "rule 1: a step acquired the lease after its time was over");
    begin_term(slot, script.claim());
  }
  if (todo.start_term || todo.extend_term) {
    self.term->valid_until = script.safe_until();
    judge_.on_deadline(script.claim(), clock.when(script.safe_until()));
  }
  if (todo.lose) drop_term(self);
  if (todo.open_watch) open_watch(slot, 1);
  if (todo.request != request_kind::none) {
    auto& asked = send(slot, script, todo.request);
    asked.limit = script.request_limit();
    asked.claim = script.claim();
    asked.from = program::steps;
    asked.counted_on_until = clock.when(script.buys_until());
  }
  if (script.done()) crash(slot, "exits");
}

inline void world::open_watch(std::size_t slot, std::uint64_t id) {
  auto& self = *hosts[slot].running;
  self.watch = id;
  if (store.value && !store_is_remote) mail.push_back({slot, self.life, id, watch_report{store}});
}

inline void world::begin_term(std::size_t slot, claim_id claim) {
  auto& self = *hosts[slot].running;
  note(slot, [] { return "STARTS WORK"; });
  require(!self.term, "rule 12: a term began before the last one's work had ended");
  self.term = running_term{.claim = claim, .began = now};
  ++counts_->terms;
  judge_.on_start(claim, now, *counts_);
}

inline void world::set_deadlines(std::size_t slot, const machine& elector) {
  auto& self = *hosts[slot].running;
  auto& term = *self.term;
  term.valid_until = elector.valid_until();
  term.killed_at = after(elector.work_deadline(), self.overrun_notice());
  const auto end = self.settings.waits_for_work ? std::max(term.killed_at, term.valid_until) : term.valid_until;
  judge_.on_deadline(term.claim, hosts[slot].clock.when(end));
}

inline void world::drop_term(process& self) {
  if (self.term) judge_.on_work_ended(self.term->claim);
  self.term.reset();
}

inline void world::check_release(const process& self, const machine& elector) const {
  if (!expects_release || !self.settings.releases || elector.reason() == end_reason::lost) return;
  if (self.renewed_at < slow_since && now >= slow_since) return;  // It had no way to know how long to wait.
  if (!release_outlasts_edits && annotated_at_ > self.renewed_at) return;
  require(store.vacant() || store.value->holder != self.settings.identity,
          "rule 6: an elector ended and left the lease held");
}

inline bool world::survives_watchdog(std::size_t slot) {
  if (now >= killed_at(slot)) {
    ++counts_->overruns;
    crash(slot, "is ended by its watchdog");
  }
  return hosts[slot].running.has_value();
}

inline void world::receive(const message& letter) {
  if (is_of_witness(letter)) return receive_at_witness(letter);
  const auto slot = letter.slot;
  auto& self = hosts[slot].running;
  if (!self || self->life != letter.life) return;
  const auto* refused = letter.as<refusal>();
  const auto* report = letter.as<watch_report>();
  const bool of_watch = report != nullptr || (refused != nullptr && refused->of == request_kind::none);
  if (of_watch && letter.id != self->watch) return;
  note(slot, [&] { return "gets " + text(letter); });

  const auto fingerprint = fingerprint_of(letter);
  if (!of_watch && refused == nullptr) self->rules.on_answer(letter.id, hosts[slot].clock.steady(now));
  if (report != nullptr) {
    self->rules.on_report();
    show(slot, report->seen, true);
  } else if (const auto* read = letter.as<read_answer>(); read != nullptr && !read->is_history) {
    const auto* script = std::get_if<step_script>(&self->elector);
    const auto local = hosts[slot].clock.steady(now);
    show(slot, read->seen, script != nullptr ? script->awaits(letter.id) : self->rules.awaits(letter.id, local));
  } else if (const auto* write = letter.as<write_answer>()) {
    self->rules.on_write_answer(letter.id, write->result);
  }
  const auto take = [&](const auto& happened) { step(slot, happened, fingerprint); };
  self->of_last_release ? as_input(without_annotations(letter), take) : as_input(letter, take);
}

inline void world::show(std::size_t slot, const state& seen, bool heeded) {
  auto& self = *hosts[slot].running;
  if (self.rules.on_state(seen, heeded, hosts[slot].clock.steady(now))) {
    judge_.on_sighting(seen, self.life, self.steps + 1);
  }
}

inline void world::launch(std::size_t slot, machine_settings settings, program kind) {
  settings.has_history = has_history;
  static constexpr std::array as{"starts as ", "starts as client-go ", "starts as a script of steps "};
  note(slot, [&] { return as.at(static_cast<std::size_t>(kind)) + text(settings, hosts[slot].clock); });
  auto& self = hosts[slot].running.emplace(process{settings, machine{settings}, conduct{settings}, ++lives_});
  if (kind == program::client_go) self.elector.emplace<client_go>(settings);
  if (kind == program::steps) self.elector.emplace<step_script>(settings);
}

inline void world::hold_up(std::size_t slot, true_time until, bool frozen) {
  if (!hosts[slot].running) return;
  const auto& self = *hosts[slot].running;
  note(slot, [&] { return (frozen ? "is frozen until " : "has its driver stuck until ") + seconds_text(until); });
  const bool has_watchdog = self.tenure() != nullptr && self.settings.waits_for_work;
  if (self.term && (frozen || !has_watchdog)) judge_.on_freeze(self.term->claim, until);
}

inline void world::crash(std::size_t slot, const char* how) {
  auto& self = hosts[slot].running;
  if (!self) return;
  note(slot, [&] { return how; });
  drop_term(*self);
  self.reset();
}

inline void world::ring(std::size_t slot) { step(slot, input::tick{}, 2); }

inline void world::stop(std::size_t slot) {
  if (!hosts[slot].running) return;
  note(slot, [] { return "is asked to stop"; });
  hosts[slot].running->rules.on_stop();
  step(slot, input::stop_requested{}, 3);
  auto& self = hosts[slot].running;
  if (!self || !self->term || self->tenure() == nullptr) return;
  const auto deadline = after(self->tenure()->work_deadline(), self->overrun_notice());
  self->term->killed_at = std::min(self->term->killed_at, deadline);
}

inline void world::step_down(std::size_t slot) {
  const auto& self = hosts[slot].running;
  if (self && self->settings.waits_for_work) step(slot, input::step_down_requested{}, 4);
}

inline void world::defer(std::size_t slot, duration wait) {
  if (!hosts[slot].running) return;
  note(slot, [&] { return "defers for " + format_duration(wait); });
  hosts[slot].running->rules.on_deference(wait);
  step(slot, input::deference_set{wait}, mix(5, wait.count()));
}

inline void world::return_from_work(std::size_t slot, bool failed) {
  step(slot, input::work_returned{failed}, failed ? 6 : 7);
}

inline void world::end_work(std::size_t slot) {
  if (!survives_watchdog(slot)) return;
  auto& self = *hosts[slot].running;
  if (!self.term || !self.term->finishing) return;
  note(slot, [] { return "ENDS WORK"; });
  const bool valid = leads(slot);
  drop_term(self);
  if (!valid) step(slot, input::term_lapsed{}, 1);
  step(slot, input::work_ended{(valid || self.heartbeat) && self.settings.releases}, 8);
}

inline true_time world::wakes_at(std::size_t slot) const {
  const auto& [clock, self, journal] = hosts[slot];
  return self ? clock.when(self->wake_at) : forever;
}

inline true_time world::killed_at(std::size_t slot) const {
  const auto& [clock, self, journal] = hosts[slot];
  return self && self->term ? clock.when(self->term->killed_at) : forever;
}

inline bool world::leads(std::size_t slot) const {
  const auto& [clock, self, journal] = hosts[slot];
  return self && self->term && clock.steady(now) < self->term->valid_until;
}

}  // namespace simulation
