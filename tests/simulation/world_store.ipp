#pragma once

// The store: a versioned compare-and-swap register with watches.

namespace simulation {

inline void world::deliver(std::size_t index) {
  const auto letter = std::move(mail[index]);
  mail.erase(mail.begin() + static_cast<std::ptrdiff_t>(index));
  const auto* asked = letter.as<request>();
  asked != nullptr ? serve(letter, *asked) : receive(letter);
}

inline void world::serve(const message& letter, const request& asked) {
  const auto answer = [&](auto body) {
    mail.push_back({letter.slot, letter.life, letter.id, std::move(body), letter.answer_due});
  };
  if (asked.kind == request_kind::read) return answer(read_answer{store});
  if (asked.kind == request_kind::history) return answer(read_answer{history_before(asked.expected), true});
  if (asked.kind == request_kind::replace && !store.value) return answer(write_answer{absent{}});
  if (store.value && (asked.kind == request_kind::create || asked.expected != store.version)) {
    return answer(write_answer{conflict{}});
  }
  auto write = asked;
  if (write.carries_annotations_along) write.value.annotations = store.value.value_or(record{}).annotations;
  if (store.value != write.value) apply(letter, write);
  answer(write_answer{written{store_version{store.version}}});
}

inline state world::history_before(std::uint64_t version) const {
  state found;
  for (const auto& each : history_) {
    if (each.version < version && (!found.value || supersedes(*each.value, *found.value))) found = each;
  }
  return found;
}

inline void world::apply(const message& letter, const request& write) {
  if (write.is_offer) {
    check_offer(write.value);
    return annotate(write.value, fingerprint_of(letter));
  }
  check_annotations(letter, write);
  const auto& sender = hosts[letter.slot].running;
  const bool by_witness = write.from == program::witness;
  if (by_witness) check_witness_write(write);
  if (!by_witness && (!sender || sender->life != letter.life || sender->latest_request != letter.id))
    ++counts_->late_commits;
  if (write.value.holder.empty() && write.value != record{}) ++counts_->releases;
  const auto notice = store.value ? notice_of(*store.value) : std::nullopt;
  const bool was_named = notice && notice->deputy == write.value.holder && notice->term != write.claim;
  counts_->deputy_takeovers += was_named ? 1U : 0U;
  const bool follows_a_death = store.value && tenure::detail::shows_dead_holder(*store.value);
  const bool fills_vacancy =
      store.vacant() && write.value != record{} && !is_chosen(write.value.holder) && !follows_a_death;
  const auto version = next_version();
  store = {write.value, version, write.claim, version};
  past_.push_back(store);
  note(the_store, [&] {
    return "applies " + std::string{static_cast<char>('A' + letter.slot)} + "'s " + text(letter) + ": " + text(store);
  });
  require(!fills_vacancy || write.has_deferred, "a vacant lease was taken before the deference was over");
  const auto& mark = write.value.mark;
  const bool reserves = mark && mark->state == mark_state::reserved;
  const bool begins_nothing = write.from != program::client_go && (reserves || write.value == record{});
  if (!by_witness && !begins_nothing) judge_.on_write(write, letter.life, version, now, has_history);
  publish(fingerprint_of(letter));
}

inline void world::tamper(edit kind, const record& other) {
  if (!store.value && kind != edit::restore) return;
  const auto before = store;
  store.value = edited(store.value.value_or(record{}), kind, other);
  store.version = next_version();
  const auto same = std::find_if(past_.begin(), past_.end(), [&](const state& earlier) {
    return store.value && same_spec(*earlier.value, *store.value);
  });
  const bool repeats = same != past_.end();
  store.author = repeats ? same->author : by_hand;
  store.authored = repeats ? same->authored : store.version;
  if (store.value && !repeats) past_.push_back(store);
  ++counts_->edits;
  note(the_store,
       [&] { return "BY HAND, " + std::string{edit_names.at(static_cast<std::size_t>(kind))} + ": " + text(store); });
  judge_.on_edit(kind, before, store, repeats);
  publish(static_cast<std::uint64_t>(kind));
}

inline void world::swallow(std::size_t index) {
  auto& letter = mail[index];
  const auto* asked = letter.as<request>();
  const bool is_replace = asked != nullptr && asked->kind == request_kind::replace && asked->from != program::client_go;
  if (!is_replace || !store.value || asked->expected != store.version) return deliver(index);
  letter = {letter.slot, letter.life, letter.id, write_answer{written{store_version{store.version}}}};
  tamper(edit::remove);
}

inline void world::publish(std::uint64_t fingerprint) {
  store_history_ = mix(store_history_, fingerprint, now.count());
  if (store_is_remote) return;
  if (has_history && store.value) history_.push_back(store);
  publish_to_witnesses();
  for (std::size_t slot = 0; slot < hosts.size(); ++slot) {
    const auto& self = hosts[slot].running;
    if (self && self->watch != 0) mail.push_back({slot, self->life, self->watch, watch_report{store}});
  }
}

inline std::uint64_t world::digest() const {
  std::uint64_t in_flight = 0;  // A sum, since the order of sending decides nothing.
  for (const auto& letter : mail) {
    const auto* asked = letter.as<request>();
    in_flight += mix(fingerprint_of(letter), asked != nullptr ? asked->expected : 0,
                     asked != nullptr ? asked->counted_on_until.count() : 0);
  }
  for (const auto& each : datagrams) in_flight += each.fingerprint();
  auto all = mix(store_history_, now.count(), in_flight, digest_of_witnesses());
  for (const auto& asking : requesters) all = mix(all, asking.history);
  for (const auto& [clock, self, journal] : hosts) all = self ? mix(all, self->life, self->history) : mix(all, 0);
  return all;
}

}  // namespace simulation
