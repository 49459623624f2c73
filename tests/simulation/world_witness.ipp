#pragma once

// What the resume file and the witness's loop do around the real `term_releaser`.

namespace simulation {

template <class Input>
void world::step(std::size_t slot, followed_term& term, const Input& happened, std::uint64_t fingerprint) {
  auto& releaser = term.releaser;
  const auto time = witnesses[slot]->clock.read(now);
  term.history = mix(term.history, fingerprint, now.count());
  const actions todo = releaser.step(happened, time);
  for (const auto& said : releaser.events()) note(slot, [&] { return "witness says: " + said.message; });
  releaser.events().clear();
  require(releaser.wake_at() > time.steady, "rule 14: a witness spins");
  require(releaser.done() || !term.told_of_death || releaser.wake_at() != never,
          "rule 14: a witness sleeps on a release");

  if (todo.close_watch) term.watch = 0;
  if (todo.open_watch) {
    term.watch = releaser.watch_id();
    if (store.value) mail.push_back({slot, term.life, term.watch, watch_report{store}});
  }
  if (todo.request == request_kind::none) return;
  request asked{.kind = todo.request, .limit = releaser.request_limit(), .from = program::witness};
  if (todo.request != request_kind::read) {
    require(todo.request == request_kind::replace, "rule 14: a witness tried to create the record");
    require(time.steady >= releaser.release_at(), "rule 14: a witness wrote before the death, or within its delay");
    asked.expected = *releaser.expected_version().to_integer();
    asked.value = releaser.outgoing();
    asked.claim = releaser.term().nonce;
  }
  mail.push_back({slot, term.life, releaser.request_id(), std::move(asked)});
  note(slot, [&] { return "witness sends " + text(mail.back()); });
}

inline void world::launch_witness(std::size_t slot, witness fresh) {
  note(slot, [&] { return "gets a new witness, with a delay of " + format_duration(fresh.delay); });
  witnesses[slot] = std::move(fresh);
}

/// The file's lock is free, or a later process has it and has noted its predecessor's death.
inline bool world::noter_is_dead(std::size_t slot) const {
  const auto& self = hosts[slot].running;
  return !self || self->life != noter_lives_[slot];
}

inline bool world::witness_has_news(std::size_t slot) const {
  const auto& journal = hosts[slot].journal;
  if (!witnesses[slot] || journal.empty()) return false;
  const auto& terms = witnesses[slot]->terms;
  if (terms.empty() || terms.back().releaser.term() != journal.back()) return true;
  return noter_is_dead(slot) && !terms.back().told_of_death;
}

inline void world::witness_looks(std::size_t slot) {
  if (!witness_has_news(slot)) return;
  auto& [delay, can_watch, clock, terms] = *witnesses[slot];
  const term_id noted = hosts[slot].journal.back();
  if (terms.empty() || terms.back().releaser.term() != noted) {
    std::erase_if(terms, [](const followed_term& term) { return !term.told_of_death || term.releaser.done(); });
    terms.push_back({{noted, can_watch, noted.nonce, std::chrono::seconds{16}}, ++lives_});
    witness_lives_.push_back(lives_);
  }
  auto& term = terms.back();
  term.told_of_death = noter_is_dead(slot);
  note(slot, [&] { return term.told_of_death ? "witness finds the leader dead" : "witness reads a note"; });
  if (!term.told_of_death) return step(slot, term, input::tick{}, 2);
  step(slot, term, input::holder_died{delay}, 9);
}

inline void world::ring_witness(std::size_t slot) {
  for (auto& term : witnesses[slot]->terms) {
    if (witnesses[slot]->clock.steady(now) >= term.releaser.wake_at()) step(slot, term, input::tick{}, 2);
  }
}

inline true_time world::witness_wakes_at(std::size_t slot) const {
  true_time earliest = forever;
  if (!witnesses[slot]) return earliest;
  for (const auto& term : witnesses[slot]->terms) {
    earliest = std::min(earliest, witnesses[slot]->clock.when(term.releaser.wake_at()));
  }
  return earliest;
}

inline bool world::is_of_witness(const message& letter) const {
  return std::ranges::binary_search(witness_lives_, letter.life);
}

inline const followed_term* world::addressee_of(const message& letter) const {
  if (!witnesses[letter.slot]) return nullptr;
  const auto& terms = witnesses[letter.slot]->terms;
  const auto found = std::ranges::find(terms, letter.life, &followed_term::life);
  return found != terms.end() ? &*found : nullptr;
}

inline void world::receive_at_witness(const message& letter) {
  const auto slot = letter.slot;
  if (addressee_of(letter) == nullptr) return;
  auto& term = *std::ranges::find(witnesses[slot]->terms, letter.life, &followed_term::life);
  note(slot, [&] { return "witness gets " + text(letter); });
  as_input(letter, [&](const auto& happened) { step(slot, term, happened, fingerprint_of(letter)); });
}

inline void world::publish_to_witnesses() {
  for (std::size_t slot = 0; slot < hosts.size(); ++slot) {
    if (!witnesses[slot]) continue;
    for (const auto& term : witnesses[slot]->terms) {
      if (term.watch != 0) mail.push_back({slot, term.life, term.watch, watch_report{store}});
    }
  }
}

inline void world::check_witness_write(const request& write) {
  const auto& mark = store.value->mark;
  require(mark && mark->nonce == write.claim && !store.vacant(), "rule 14: a witness replaced another term's record");
  require(write.value.holder.empty(), "rule 14: a witness took the lease");
  for (const auto& [clock, self, journal] : hosts) {
    require(!self || !self->term || self->term->claim != write.claim,
            "rule 14: a witness released a term whose work ran");
  }
  ++counts_->witness_releases;
  judge_.on_witness_release();
}

inline std::uint64_t world::digest_of_witnesses() const {
  std::uint64_t all = 0;
  for (std::size_t slot = 0; slot < hosts.size(); ++slot) {
    if (!witnesses[slot]) continue;
    const auto& journal = hosts[slot].journal;
    all = mix(all, slot, journal.empty() ? 0 : journal.back().nonce);
    for (const auto& term : witnesses[slot]->terms) all = mix(all, term.life, term.history);
  }
  return all;
}

}  // namespace simulation
