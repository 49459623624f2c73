#pragma once

// What `label_keeper` and the API server do around the planner.

namespace routing {

inline std::string text(const label_request& request) {
  if (request.verb == label_verb::list) return "list";
  if (request.verb == label_verb::put) return "put on " + request.pod;
  return "removal from " + request.pod + " at v" + request.if_version;
}

inline std::string text(const label_reply& reply) {
  if (reply.outcome != label_outcome::done)
    return "failure, retry after " + simulation::seconds_text(reply.retry_after);
  std::string words = "success";
  for (const auto& [name, version] : reply.bearers) words.append(", ").append(name).append(" at v").append(version);
  return words;
}

inline std::string text(const pod_news& news) {
  if (news.kind == label_news::synced) return "synced";
  constexpr std::array kinds{" added", " modified", " deleted"};
  return pod_name(news.slot) + kinds.at(static_cast<std::size_t>(news.kind));
}

inline void world::call_lead(std::size_t slot, process& self, const simulated_term& term, bool shown) {
  if (self.exiting) return;
  const bool counts = term.valid() && !term.finishing();
  note(slot, [&] { return std::string{shown ? "calls show" : "calls clear"} + (counts ? "" : " for a past term"); });
  counts ? take_stance(slot, self, shown ? stance::shows : stance::clears) : void(++counts_->stale_calls);
  self.planner.lead(term, shown);
  keep(slot, self);
}

inline void world::destroy_label(std::size_t slot, process& self) {
  if (std::exchange(self.exiting, true)) return;
  note(slot, [] { return "destroys its leader_label"; });
  take_stance(slot, self, stance::standby);
  self.planner.withdraw();
  in(slot, self.life, now() + 2s, [this, slot](process&) { end_process(slot, "exits, tired of waiting"); });
  in(slot, self.life, now(), [this, slot](process& leaving) { keep(slot, leaving); });
}

inline void world::take_stance(std::size_t slot, process& self, stance next) {
  if (next == stance::standby && self.promised.current() != next) note(slot, [] { return "no longer leads"; });
  self.promised.on_stance(next);
  disturb();
}

/// One turn of the thread that makes the requests.
inline void world::keep(std::size_t slot, process& self) {
  if (self.awaited != 0) return;
  if (const auto request = self.planner.next(tenure::instant{now()})) return send(slot, self, *request);
  if (self.exiting && self.planner.settled()) {
    in(slot, self.life, now(), [this, slot](process&) { end_process(slot, "exits"); });
  }
  const auto due = self.planner.wake_at().time_since_epoch();
  require(due > now(), "the keeper spins");
  if (due >= self.planner_alarm) return;
  in(slot, self.life, self.planner_alarm = due, [this, slot](process& woken) {
    if (woken.planner_alarm > now()) return;
    woken.planner_alarm = forever;
    keep(slot, woken);
  });
}

inline void world::send(std::size_t slot, process& self, const label_request& request) {
  const auto id = self.awaited = ++serial_;
  note(slot, [&] { return "sends #" + std::to_string(id) + ": " + text(request); });
  self.promised.on_request(request, now());
  require(!is_at_rest(), "a request was made with nothing to put right");

  const auto life = self.life;
  const auto deadline = now() + label_request::limit;
  answer(slot, life, id, deadline, {label_outcome::failed});
  if (const auto refused = refusal()) return answer(slot, life, id, now() + roll_.up_to(latency), *refused);
  const bool stalls = request.verb != label_verb::list && !calm() && roll_.percent(stalled_patches_);
  const auto due = stalls ? lasting(label_request::limit + roll_.up_to(8s)) : arrival(slot);
  if (!due) return;
  at(*due, [this, slot, life, id, request, deadline, sent_at = store_.version()] {
    const auto reply = serve(slot, request, sent_at, now() > deadline);
    note(slot, [&] { return "has #" + std::to_string(id) + " served: " + text(reply); });
    if (const auto back = arrival(slot)) answer(slot, life, id, *back, refusal().value_or(reply));
  });
}

inline label_reply world::serve(std::size_t slot, const label_request& request, revision sent_at, bool is_late) {
  if (request.verb == label_verb::list) return store_.serve(request);
  const pod& target = store_.pods().at(slot_of(request.pod));
  const pod before = target;
  auto reply = store_.serve(request);
  if (reply.outcome != label_outcome::done) ++counts_->conflicts;
  if (before.bears == target.bears) return reply;
  require(target.bears || before.has_borne_since(sent_at),
          "a late removal took a label that was put after it was sent");
  if (is_late) ++(target.bears ? counts_->late_puts : counts_->late_removals);
  if (request.pod != pod_name(slot)) ++counts_->predecessors_cleared;
  wake_watches();
  return reply;
}

/// The first answer to a request counts, and its timeout is one.
inline void world::answer(std::size_t slot, std::uint64_t life, std::uint64_t id, true_time when,
                          const label_reply& reply) {
  in(slot, life, when, [this, slot, id, reply](process& self) {
    if (self.awaited != id) return;
    self.awaited = 0;
    note(slot, [&] { return "ends #" + std::to_string(id) + " with " + text(reply); });
    self.promised.on_retry_after(now() + reply.retry_after);
    self.planner.take(reply, tenure::instant{now()});
    keep(slot, self);
  });
}

/// One turn of the thread that watches.
inline void world::watch(std::size_t slot, process& self) {
  self.watch_is_busy = true;
  const auto go_on = [this, slot](process& woken) { watch(slot, woken); };
  while (const auto news = self.watch.read()) {
    note(slot, [&] { return "hears " + text(*news); });
    self.promised.on_news();
    const auto pause = self.planner.hear(news->kind, news->kind == label_news::synced ? "" : pod_name(news->slot));
    keep(slot, self);
    if (pause > 0s) return in(slot, self.life, now() + pause, go_on);
  }
  self.watch_is_busy = self.watch.is_behind(store_);
  if (!self.watch_is_busy) return;
  const auto due = now() < self.watch_down_until ? std::nullopt : arrival(slot);
  if (!due) return in(slot, self.life, std::max(self.watch_down_until, lasting(roll_.any_scale(10s))), go_on);
  self.watch.catch_up(store_);
  in(slot, self.life, *due, go_on);
}

inline void world::wake_watches() {
  for (std::size_t slot = 0; slot < replicas_.size(); ++slot) {
    auto& self = replicas_[slot].running;
    if (!self || std::exchange(self->watch_is_busy, true)) continue;
    in(slot, self->life, now(), [this, slot](process& woken) { watch(slot, woken); });
  }
}

}  // namespace routing
