#pragma once

// The faults of a seeded run.

namespace simulation {

/// Sets when a new message arrives, perhaps as a failure. False loses it.
inline bool schedule::route(message& letter) {
  const auto now = world_.now;
  letter.due = now + climate_.latency / 2 + roll_.up_to(climate_.latency / 2);
  if (letter.as<watch_report>() != nullptr) return route_report(letter);
  const auto* asked = letter.as<request>();
  if (asked != nullptr && now >= climate_.slow.since) slow_down(letter, *asked);
  if (calm() || letter.as<refusal>() != nullptr) return true;

  const auto [lost, refused, delayed] = next_mishap(letter.slot, asked != nullptr && is_write(asked->kind));
  if (lost) return false;
  if (refused) refuse(letter, asked == nullptr || roll_.percent(50));
  if (delayed) letter.due = std::max(*letter.due, lasting(roll_.up_to(2 * lease() / (1 << roll_.below(5)))));
  return true;
}

/// Unlike the other faults, this one lasts, so a leader has to be established in spite of it.
inline void schedule::slow_down(message& letter, const request& asked) {
  const auto& slow = climate_.slow;
  auto takes = slow.varies ? roll_.up_to(slow.takes) : slow.takes;
  if (!is_write(asked.kind) && !slow.slows_reads) takes = climate_.latency;
  auto& busy_until = fate_of(letter).lock_busy_until;
  const auto begins =
      slow.one_at_a_time && asked.from != program::client_go ? std::max(world_.now, busy_until) : world_.now;
  busy_until = begins + takes;
  letter.due = begins + takes * static_cast<int>(slow.percent_before_commit) / 100;
  letter.answer_due = busy_until;

  // A lock that gives up at the limit, as those that ship do, has no answer afterwards.
  const auto& clock = world_.hosts[letter.slot].clock;
  const bool gives_up = !slow.one_at_a_time && asked.from != program::client_go;
  if (gives_up && busy_until > clock.when(clock.steady(world_.now) + asked.limit)) letter.answer_due = forever;
}

inline mishap schedule::next_mishap(std::size_t slot, bool is_write) {
  const auto now = world_.now;
  if (calm()) return {};
  if (is_write && roll_.percent(climate_.haste)) {
    next_incident_ = std::min(next_incident_, now + roll_.up_to(2 * climate_.latency));
  }

  bool lost = roll_.percent(climate_.loss) || now < fates_[slot].cut_until;
  bool refused = roll_.percent(climate_.refusal);
  bool delayed = roll_.percent(climate_.delay);
  if (climate_.kind == weather::short_outages && single_fault()) {
    outage_until_ = lasting(roll_.percent(50) ? climate_.outage : roll_.up_to(climate_.outage));
    next_single_fault_ += climate_.outage;
  }
  if (now < outage_until_) {
    (roll_.percent(50) ? lost : refused) = true;
  } else if (climate_.kind == weather::single_faults && single_fault()) {
    *roll_.one_of(std::array{&lost, &refused, &delayed}) = true;
  }
  return {lost, refused, delayed};
}

inline bool schedule::reserve_fault(duration felt_for) {
  if (world_.now < next_single_fault_) return false;
  next_single_fault_ = world_.now + felt_for + climate_.longest.renew_deadline * 11 / 10;
  return true;
}

/// A watch may skip and lag in any weather, but keeps its order.
inline bool schedule::route_report(message& letter) {
  auto& planned = fate_of(letter);
  if (letter.id == planned.silent_watch) return false;
  if (!calm()) {
    if (world_.now < std::max(planned.cut_until, outage_until_) || roll_.percent(climate_.loss)) return false;
    if (roll_.percent(climate_.mild() ? 3 : climate_.delay)) letter.due = lasting(roll_.any_scale(2 * lease()));
  }
  letter.due = planned.last_report = std::max(*letter.due, planned.last_report);
  return true;
}

/// Whether a fault comes now, so long after the last one that no term can feel both.
inline bool schedule::single_fault() {
  return world_.now >= next_single_fault_ && roll_.percent(15) && reserve_fault({});
}

inline void schedule::refuse(message& letter, bool may_have_committed) {
  failure fault{errc::unavailable, "refused", may_have_committed};
  // An elector that is ending does not wait out a long Retry-After to release, and outages here end when they say.
  const auto& self = world_.hosts[letter.slot].running;
  const bool leads = self && self->term && !self->term->finishing;
  const bool may_throttle = !climate_.mild() || (climate_.kind == weather::single_faults && leads);
  if (may_throttle && roll_.percent(20)) fault.retry_after = lasting(roll_.any_scale(2 * lease())) - world_.now;

  const auto* asked = letter.as<request>();
  const auto answered = letter.as<read_answer>() != nullptr ? request_kind::read : request_kind::replace;
  letter.body = refusal{asked != nullptr ? asked->kind : answered, std::move(fault)};
}

inline void schedule::deliver(std::size_t index) {
  const auto& edits = climate_.edits;
  const bool deletes = !calm() && std::find(edits.begin(), edits.end(), edit::remove) != edits.end();
  deletes&& roll_.percent(1) ? world_.swallow(index) : world_.deliver(index);
}

inline void schedule::strike() {
  // Often in quick succession, since most races need two things at once.
  const auto usual = 2 * climate_.between_incidents;
  next_incident_ = world_.now + (roll_.percent(40) ? roll_.any_scale(usual / 4) : roll_.up_to(usual));
  if (!climate_.edits.empty() && roll_.percent(50)) return tamper();
  if (climate_.kind == weather::single_faults && single_fault()) {
    return world_.tamper(roll_.percent(50) ? edit::annotate : edit::strip_mark);
  }
  if (climate_.incidents.empty()) return;
  const auto anyone = roll_.below(fates_.size());
  const auto slot = roll_.percent(50) ? leader().value_or(anyone) : anyone;
  if (world_.witnesses[slot] && roll_.percent(40)) {
    return roll_.percent(50) ? crash(slot) : strike_witness(slot);
  }
  if (world_.hosts[slot].running && world_.now >= fates_[slot].stalled_until) {
    strike(roll_.one_of(climate_.incidents), slot);
  }
}

inline void schedule::strike(incident kind, std::size_t slot) {
  auto& self = *world_.hosts[slot].running;
  auto& planned = fates_[slot];
  const auto until = lasting(roll_.up_to(2 * lease()));
  const auto note_until = [&](const char* what) {
    world_.note(slot, [&] { return what + (" until " + seconds_text(until)); });
  };
  const auto post = [&](auto body) {
    if (self.watch != 0) world_.mail.push_back({slot, self.life, self.watch, std::move(body)});
  };
  switch (kind) {
    case incident::stop: return world_.stop(slot);
    case incident::step_down: return world_.step_down(slot);
    case incident::work_returns: return world_.return_from_work(slot, roll_.percent(50));
    case incident::crash: return crash(slot);
    case incident::defer: return world_.defer(slot, roll_.percent(70) ? self.settings.timings.retry_period : 0s);
    case incident::wall_jump: {
      const auto jump = roll_.any_scale(roll_.percent(50) ? 1h : 10s);
      world_.hosts[slot].clock.wall_offset += roll_.percent(50) ? jump : -jump;
      return world_.note(slot, [] { return "has its wall clock set"; });
    }
    case incident::break_watch: return post(refusal{request_kind::none, {errc::forbidden, "no watch"}});
    case incident::silence_watch: planned.silent_watch = self.watch; return;
    case incident::stale_report: return post(watch_report{roll_.one_of(past_)});
    case incident::freeze:
      planned.stalled_until = planned.frozen_until = until;
      return world_.hold_up(slot, until, true);
    case incident::stall: planned.stalled_until = until; return world_.hold_up(slot, until, false);
    case incident::partition: planned.cut_until = until; return note_until("is cut off");
    case incident::outage: outage_until_ = until; return note_until("and all others are cut off");
    case incident::lapse: self.lapses = true; return;
    case incident::annotate: return world_.tamper(roll_.percent(50) ? edit::annotate : edit::strip_mark);
  }
}

inline void schedule::tamper() {
  const auto kind = roll_.one_of(climate_.edits);
  if (kind != edit::restore) {
    return world_.tamper(kind,
                         {.holder = roll_.percent(50) ? "stranger" : roll_.one_of(climate_.cast).settings.identity});
  }
  if (const auto& old = roll_.one_of(past_).value) world_.tamper(kind, *old);
}

}  // namespace simulation
