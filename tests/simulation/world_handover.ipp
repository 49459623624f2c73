#pragma once

// Planned handovers and notes: who asks, and what the store may be made to hold.

namespace simulation {

inline void world::request_handover(const std::string& to, std::optional<duration> wait, local_clock clock) {
  note(the_store, [&] { return "is ASKED for a handover to " + in_quotes(to); });
  requesters.push_back({.decisions = asker{to, wait, clock.steady(now)}, .clock = clock, .looks_at = now});
}

inline true_time world::requester_looks_at(std::size_t index) const {
  const auto& asking = requesters[index];
  if (!asking.can_look()) return forever;
  return asking.seen_version != store.version ? now : asking.looks_at;
}

inline void world::requester_looks(std::size_t index) {
  auto& asking = requesters[index];
  asking.seen_version = store.version;
  asking.history = mix(asking.history, store.version, now.count());
  asking.result = asking.decisions.on_state(store.as_read(), asking.clock.read(now));
  if (asking.result) {
    note(the_store, [&] { return "a requester ends: " + asking.result->message; });
    return check_verdict(asking);
  }
  asking.looks_at = asking.clock.when(asking.decisions.look_again_at(asking.clock.steady(now)));
  require(asking.looks_at > now, "rule 11: a requester spins");
  if (!asking.decisions.outgoing()) return;
  asking.writing = asking.decisions.outgoing();
  asking.awaits_answer = true;
}

inline void world::requester_writes(std::size_t index, answer_fate fate) {
  auto& asking = requesters[index];
  asking.history = mix(asking.history, static_cast<int>(fate), store.version);
  write_result answer = failure{errc::timed_out, "no answer"};
  if (fate != answer_fate::comes_too_late) {
    const auto [value, expected] = *std::exchange(asking.writing, std::nullopt);
    const bool applies = store.value && expected == store_version{store.version};
    if (applies) annotate(value, mix(9, index));
    if (fate == answer_fate::arrives)
      answer = applies ? write_result{written{store_version{store.version}}} : conflict{};
  }
  if (!std::exchange(asking.awaits_answer, false) || asking.killed) return;
  asking.decisions.on_answer(answer, asking.clock.steady(now));
  asking.looks_at = now;
}

inline void world::interrupt_requester(std::size_t index) {
  auto& asking = requesters[index];
  asking.decisions.give_up();
  asking.history = mix(asking.history, 10);
  asking.looks_at = now;
}

inline const process* world::holder() const {
  const auto holds = [&](const host& place) {
    return place.running && place.running->term && store.value->mark &&
           place.running->term->claim == store.value->mark->nonce;
  };
  const auto found = std::find_if(hosts.begin(), hosts.end(), holds);
  return found == hosts.end() ? nullptr : &*found->running;
}

inline void world::check_verdict(const requester& asking) const {
  const auto outcome = asking.result->outcome;
  require(asking.result->leader == store.value.value_or(record{}).holder, "rule 15: a requester names another leader");
  if (outcome != handover_outcome::no_successor && outcome != handover_outcome::declined) return;
  ++counts_->refused_handovers;
  const auto stored = wish_of(*store.value);
  const bool stands = stored && !has_expired(*stored, store.value->renew_time);
  const bool can_land = asking.writing && asking.writing->version == store_version{store.version} &&
                        !asking.writing->value.annotations.handover.empty();
  require(holder() == nullptr || !(stands || can_land),
          "rule 15: a leader that was called undisturbed may yet step down");
}

inline void world::hand_over(std::size_t slot, const std::string& to, duration wait) {
  const auto& self = hosts[slot].running;
  if (!self || self->of_last_release || to == self->settings.identity) return;
  step(slot, input::handover_asked{to, wait}, mix(11, to.size(), wait.count()));
}

inline void world::answer_fitness(std::size_t slot, bool fit) {
  auto& self = hosts[slot].running;
  if (!self || !std::exchange(self->checks_fitness, false)) return;
  self->rules.on_fitness(fit);
  step(slot, input::fitness_checked{fit}, fit ? 12 : 13);
}

inline void world::change_note(std::size_t slot) {
  auto& self = hosts[slot].running;
  if (!self || self->tenure() == nullptr || self->of_last_release) return;
  const auto text = self->note = self->settings.identity + '#' + std::to_string(self->steps);
  note(slot, [&] { return "sets its note to " + text; });
  step(slot, input::note_set{text}, 14);
}

/// A write by somebody who does not hold the record. It leaves the spec, and so its author, as they are.
inline void world::annotate(const record& value, std::uint64_t fingerprint) {
  auto expected = *store.value;
  expected.annotations.handover = value.annotations.handover;
  require(value == expected, "rule 15: a wish or an offer changed more than its own annotation");
  require(holder() == nullptr || holder()->settings.allows_handover,
          "rule 15: a leader that cannot step down is asked");
  annotated_at_ = now;
  store.value = value;
  store.version = next_version();
  note(the_store, [&] { return "is annotated: " + text(store); });
  publish(fingerprint);
}

inline void world::check_offer(const record& offered) const {
  const auto asked = parse_wish(store.value->annotations.handover);
  const auto offer = parse_wish(offered.annotations.handover);
  require(asked && asked->state == wish_state::asked && asked->nonce == store.value->mark->nonce,
          "rule 15: a standby came forward in a term in which nobody asked");
  require(asked->until >= *store.value->renew_time, "rule 15: a standby came forward for a wish that had expired");
  require(asked->to.empty() || asked->to == offer->to, "rule 15: another standby came forward than was asked for");
}

inline bool world::is_chosen(const std::string& identity) const {
  const auto stored = store.value ? wish_of(*store.value) : std::nullopt;
  return stored && stored->state == wish_state::accepted && stored->to == identity;
}

/// Before a candidate's write is applied.
inline void world::check_annotations(const message& letter, const request& write) {
  const auto& sender = hosts[letter.slot].running;
  if (write.carries_annotations_along) {
    require(note_of(write.value).empty(), "rule 17: a note that was carried along is shown");
    return;
  }
  const auto before = store.value ? parse_wish(store.value->annotations.handover) : std::nullopt;
  const auto next = parse_wish(write.value.annotations.handover);
  if (next && next->state == wish_state::accepted && std::ranges::count(accepted_, write.claim) == 0) {
    require(write.from != program::elector ||
                (before && before->state == wish_state::offered && before->nonce == write.claim),
            "rule 15: a leader accepted what no standby had offered in its term");
    accepted_.push_back(write.claim);
  }
  const bool follows_handover =
      before && store.version == handed_back_.first && write.from == program::elector && !write.value.holder.empty();
  if (follows_handover && write.value.holder != before->to && sender && sender->life == letter.life) {
    require(now - handed_back_.second >= sender->settings.timings.retry_period * 85 / 100,
            "rule 16: another standby did not defer to the chosen one");
  }
  if (!next || !write.value.holder.empty()) return;
  handed_back_ = {next_version(), now};
  ++counts_->handovers;
}

}  // namespace simulation
