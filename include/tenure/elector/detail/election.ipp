#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/detail/os/process.hpp>
#include <tenure/elector/detail/beat_link.hpp>
#include <tenure/elector/detail/election.hpp>
#include <tenure/elector/detail/election_parts.hpp>
#include <tenure/elector/detail/term_run.hpp>
#include <tenure/elector/detail/watchdog.hpp>

namespace tenure::detail {

/// Successive golden-ratio fractions of `period`, which stay evenly spread however many there are.
TENURE_INLINE duration stagger_of(std::uint32_t number, duration period) {
  constexpr std::uint32_t golden = 0x9E3779B9U;
  return std::chrono::duration_cast<duration>(period * (static_cast<double>(number * golden) / 0x1p32));
}

/// Checks the options, and fills in the identity.
TENURE_INLINE machine_settings settle_options(const std::string& lease, lock_abilities store, election_setup& setup) {
  auto& options = setup.options;
  if (options.identity.empty()) options.identity = default_identity();
  validate_identity(options.identity);
  validate(options.timings);
  validate_grace_period(options.grace_period);
  validate_skew(options.wall_clock_skew);
  validate_note(options.note);
  validate_heartbeat(options.heartbeat);
  if (options.rejoin && !setup.policies.waits) {
    throw settings_error{"rejoin needs a shutdown policy that waits, or two terms' work could overlap"};
  }
  if (!options.heartbeat.address.empty() && (!setup.policies.releases || setup.policies.conclude)) {
    throw settings_error{"heartbeats need release_on_cancel, since a deputy would not wait for a lease to expire"};
  }
  if (!options.heartbeat.address.empty() && options.resume && options.resume->is_left_to_witness()) {
    throw settings_error{"heartbeats rule out a witness's delay, since a deputy would not wait for it"};
  }
  // A watch takes memory, which a process that is about to lead thousands of Leases would never use again.
  constexpr std::uint32_t most_early_watches = 32;
  const auto number = setup.threads->count_election();
  return {.identity = options.identity,
          .timings = options.timings,
          .grace_period = options.grace_period,
          .campaign = options.campaign,
          .rejoin = options.rejoin,
          .releases = setup.policies.releases,
          .waits_for_work = setup.policies.waits,
          .can_watch = store.can_watch,
          .has_history = store.has_history,
          .wall_clock_skew = options.wall_clock_skew,
          .predecessor = options.resume ? options.resume->predecessor(lease) : std::nullopt,
          .stagger = stagger_of(number, options.timings.retry_period),
          .seed = random_bits(),
          .note = options.note,
          .allows_handover = options.allow_handover,
          .tries_before_watching = number >= most_early_watches};
}

TENURE_INLINE election::election(const std::string& lease, lock_abilities store, election_setup& setup)
    : machine_{settle_options(lease, store, setup)},
      inbox_{std::make_shared<inbox>()},
      parts_{std::make_shared<election_parts>(lease, machine_.settings(), setup)},
      release_margin_{(parts_->settings.timings.renew_deadline - parts_->settings.timings.retry_period) / 8},
      watchdog_{std::make_shared<watchdog>(
          setup.threads,
          overrun_notice(parts_->settings.timings, parts_->has_heartbeats() ? parts_->heartbeat.timeout : unbounded),
          parts_->on_overrun.weak())} {}

TENURE_INLINE election::~election() = default;

TENURE_INLINE std::exception_ptr election::start(std::stop_token stop, work_function work, bool work_on_caller) {
  parts_->progress.start();
  try {
    parts_->work = revocable{std::move(work)};
    parts_->work_on_caller = work_on_caller;
    inbox_->wake_with([threads = parts_->threads, weak = weak_from_this()] {
      if (const auto self = weak.lock()) threads->driver_thread().wake(*self);
    });
    parts_->commands.open(inbox_, std::move(stop));
    join_driver();
    return nullptr;
  } catch (const std::exception&) {
    parts_->reports->warn("the election cannot start, for want of a thread, a descriptor or memory: ",
                          std::current_exception());
    parts_->progress.note_error(std::current_exception());
    retry_for_memory([this] { end(end_reason::work_failed); });
    return std::current_exception();
  }
}

TENURE_INLINE void election::join_driver() {
  auto& threads = *parts_->threads;
  threads_kept_ = retry_briefly([&] { return threads.keep_running(); });
  const auto& settings = parts_->settings;
  auto introduction = settings.campaign ? "campaigning as " + in_quotes(settings.identity) + "; a term " +
                                              to_string(tolerances_of(settings.timings, parts_->heartbeat))
                                        : "following the leader";
  parts_->reports->report({.kind = event_kind::campaigning,
                           .message = std::move(introduction),
                           .fields = {{"lease_duration", settings.timings.lease_duration},
                                      {"renew_deadline", settings.timings.renew_deadline},
                                      {"retry_period", settings.timings.retry_period}}});
  if (settings.campaign && parts_->has_heartbeats()) open_beat_link();
  parts_->board.publish(machine_, nullptr);
  parts_->board.expect_turn(threads.now());
  threads.watchdog_thread().add(watchdog_);
  threads.driver_thread().add(shared_from_this());
}

TENURE_INLINE void election::open_beat_link() {
  try {
    beats_ = std::make_unique<beat_link>(parts_->heartbeat, [mail = inbox_] { mail->poke(); });
    machine_.enable_heartbeats(beats_->settings());
  } catch (const std::system_error&) {
    parts_->reports->warn("this replica can have no deputy, and be none: ", std::current_exception());
  }
}

/// A step off the renew path.
template <class Input>
void election::feed(const Input& happened) {
  const moment now = read_clock();
  carry_out(machine_.step(happened, now), now.steady);
}

/// What a turn posts goes out in the next, by when the other elections that were due have posted theirs.
TENURE_INLINE void election::exchange_messages() {
  beats_->flush();
  for (const auto& heard : beats_->take()) {
    if (beats_->may_hear(heard.message)) feed(input::message_heard{heard});
  }
}

TENURE_INLINE void election::obey_commands() {
  if (beats_) exchange_messages();
  const unsigned commands = parts_->commands.take();
  if (commands == 0) return;
  const auto has = [commands](command_box::command which) { return (commands & which) != 0; };
  // First, since it must not be lost if a step fails.
  if (has(command_box::ended_holding) || has(command_box::ended_releasing))
    drained_ = has(command_box::ended_releasing);
  if (has(command_box::revoked) && term_ && !term_->state()->valid()) lose_revoked_term();
  if (has(command_box::defer) && !has(command_box::stop)) feed(input::deference_set{parts_->commands.deference()});
  if (has(command_box::work_failed)) feed(input::work_returned{true});
  if (has(command_box::stop)) {
    feed(input::stop_requested{});
    if (machine_.current_phase() == phase::lost) alert_watchdog();  // The grace period may end before its deadline.
  }
  if (has(command_box::stand_back)) standing_back_ = true;
  if (has(command_box::step_down) || has(command_box::stand_back)) feed(input::step_down_requested{});
  if (has(command_box::work_done)) feed(input::work_returned{false});
  if (const auto text = has(command_box::publish_note) ? parts_->commands.take_note() : std::nullopt) {
    feed(input::note_set{*text});
    publish_changes();
  }
  const auto asked = has(command_box::hand_over) ? parts_->commands.take_wish() : std::nullopt;
  if (asked && asked->term == machine_.token()) feed(input::handover_asked{asked->to, asked->wait});
  if (has(command_box::fit) || has(command_box::unfit)) feed(input::fitness_checked{has(command_box::fit)});
}

TENURE_INLINE void election::check_fitness() {
  if (parts_->board.has_work_fault()) return parts_->commands.send(command_box::unfit);
  parts_->reports->ask_if_ready([weak = std::weak_ptr{parts_}](bool is_ready) {
    if (const auto parts = weak.lock()) parts->commands.send(is_ready ? command_box::fit : command_box::unfit);
  });
}

/// To the machine it is a lapse, so its words for that are replaced.
TENURE_INLINE void election::lose_revoked_term() {
  const moment now = read_clock();
  const auto todo = machine_.step(input::term_lapsed{}, now);
  for (auto& happened : machine_.events()) {
    if (happened.kind == event_kind::lost) happened.message = "the term was revoked";
  }
  carry_out(todo, now.steady);
}

TENURE_INLINE bool election::end_round() {
  if (drained_ && may_end_term()) end_term();
  if (ticket_.admitted() && machine_.current_phase() != phase::releasing) {
    parts_->threads->releases().leave(ticket_, parts_->threads->driver_thread());
  }
  if (recheck_at_ != never) recheck_threads();
  if (report_at_ != never) report_or_defer();
  if (machine_.current_phase() != phase::done) return true;
  end(machine_.reason());
  return false;
}

TENURE_INLINE instant election::next_turn() {
  const instant due = std::min({recheck_at_, report_at_, drained_ ? next_turn_before_release() : machine_.wake_at()});
  parts_->board.expect_turn(due);
  return beats_ && beats_->must_flush() ? parts_->threads->now() : due;
}

TENURE_INLINE bool election::update_term(const actions& todo, instant now) {
  parts_->board.expect_turn(now);
  if (todo.start_term) open_term();
  const bool lapsed = (todo.extend_term || todo.move_deadline) && !move_deadline();
  if (todo.extend_term && !lapsed) {
    parts_->board.count_renewal(machine_.last_round_trip());
    term_->note_renewal();
  }
  if (beats_) beats_->follow(machine_.interest());
  if (todo.send_message) beats_->post(machine_.outgoing_message());
  if (todo.lose && term_) term_->state()->lose();
  if (todo.finish) {
    if (machine_.handing_over()) parts_->commands.begin_handover();
    if (!term_->state()->lost()) alert_watchdog();
    term_->finish();
  }
  publish();
  if (todo.start_term && !todo.finish) term_->start();
  if (todo.check_fitness) check_fitness();
  return !lapsed;
}

TENURE_INLINE void election::publish() {
  // All that the board shows changes with an event, or while requests fail.
  const bool was_failing = std::exchange(failing_, machine_.fault().has_value());
  if (machine_.events().empty() && !failing_ && !was_failing && machine_.current_phase() == phase::leading) return;
  publish_changes();
}

TENURE_INLINE void election::publish_changes() {
  parts_->board.publish(machine_, term_ ? term_->state() : nullptr);
  report_or_defer();
}

TENURE_INLINE void election::report_or_defer() {
  report_at_ = had_memory_for([this] { report_changes(); }) ? never : parts_->threads->now() + shortage_pause;
}

/// If it throws `std::bad_alloc`, the next call goes on where this one stopped.
TENURE_INLINE void election::report_changes() {
  const auto report_note = [this](std::string_view note) {
    if (note == reported_note_) return;
    std::string text{note};
    parts_->reports->report_note(text);
    reported_note_ = std::move(text);
  };
  auto& events = machine_.events();
  // The last leader's note goes before the next leader is named.
  const auto names_leader = [](const event& happened) { return happened.kind == event_kind::new_leader; };
  if (std::ranges::any_of(events, names_leader)) report_note({});
  for (; !events.empty(); events.erase(events.begin())) parts_->reports->report(events.front());
  events = std::vector<event>{};  // The buffer goes too: events are rare, and there may be thousands of elections.
  // A step that was cut short may have changed the note without naming its leader.
  if (!out_of_memory_) report_note(machine_.leaders_note());
}

TENURE_INLINE void election::open_term() {
  auto state =
      parts_->threads->open_term(parts_->reports->lease(), machine_.token(), machine_.valid_until(), parts_->owners);
  state->set_id(machine_.term());
  if (parts_->settings.waits_for_work) state->set_grace_period(parts_->settings.grace_period);
  state->on_revoked([weak = std::weak_ptr{parts_}](const std::string& why) {
    const auto parts = weak.lock();
    if (!parts) return;
    parts->reports->warn(why);
    parts->commands.send(command_box::revoked);
  });
  term_ = std::make_shared<term_run>(parts_, std::move(state));
  parts_->commands.begin_term();
  parts_->board.set_work_fault({});
  standing_back_ = false;
  recheck_at_ = never;
  alert_watchdog();
}

/// False if the term has lapsed. The watchdog hears of an earlier deadline before the write that causes it is sent.
TENURE_INLINE bool election::move_deadline() {
  if (!term_) return false;
  auto& state = *term_->state();
  const bool is_earlier =
      machine_.valid_until() < state.valid_until() || machine_.work_deadline() < state.work_deadline();
  // First, so that the watchdog never finds an extended term with the old deadline.
  state.set_work_deadline(machine_.work_deadline());
  if (beats_) state.set_lease_valid_until(machine_.lease_valid_until());
  const bool is_valid = state.extend(machine_.valid_until());
  if (is_earlier) parts_->threads->watchdog_thread().wake(*watchdog_);
  return is_valid;
}

TENURE_INLINE void election::alert_watchdog() {
  if (term_) term_->state()->set_work_deadline(machine_.work_deadline());
  watchdog_->guard(term_ ? term_->state() : nullptr);
  parts_->threads->watchdog_thread().wake(*watchdog_);
}

/// A release stops waiting for its turn when the grace period ends, or when the term is about to be lost.
TENURE_INLINE instant election::latest_release() const {
  return std::min(machine_.work_deadline(), machine_.valid_until() - release_margin_);
}

/// With no work left, the term need only last until its release. Renewals would slow the releases of the others, so
/// they wait until half of it is gone.
TENURE_INLINE instant election::next_turn_before_release() const {
  const instant half_gone = machine_.valid_until() - parts_->settings.timings.renew_deadline / 2;
  return std::min(std::max(machine_.wake_at(), half_gone), latest_release());
}

TENURE_INLINE bool election::may_end_term() {
  auto& threads = *parts_->threads;
  const bool sends_release = *drained_ && machine_.current_phase() == phase::leading;
  if (sends_release && threads.releases().admit(ticket_)) return true;
  if (sends_release && threads.now() < latest_release()) return false;
  threads.releases().leave(ticket_, threads.driver_thread());
  return true;
}

TENURE_INLINE void election::end_term() {
  // The watchdog lets go first, or it would take the end for a loss. Both come before the release.
  const auto ended = std::exchange(term_, nullptr)->state();
  const bool release = *std::exchange(drained_, std::nullopt);
  alert_watchdog();
  const bool lapsed = !ended->valid();
  ended->invalidate();
  if (lapsed) {
    ended->lose();
    feed(input::term_lapsed{});
  }
  if (!standing_back_) return feed(input::work_ended{release});

  // However short the user's deference, the others get the time in which even client-go looks.
  const duration pause = std::max(parts_->commands.deference(), 3 * parts_->settings.timings.retry_period);
  feed(input::deference_set{pause});
  feed(input::work_ended{release});
  feed(input::deference_set{parts_->commands.deference()});
  recheck_at_ = after(parts_->threads->now(), 3 * parts_->settings.timings.retry_period);
}

/// A standby that could not start its work shows that in its status until it could.
TENURE_INLINE void election::recheck_threads() {
  const instant now = parts_->threads->now();
  if (now < recheck_at_) return;
  const bool recovered = parts_->threads->workers()->try_start({[] {}});
  if (recovered) parts_->board.set_work_fault({});
  recheck_at_ = recovered ? never : now + parts_->settings.timings.retry_period;
}

/// The machine may have been left halfway through a step, so it is not asked again: the term is lost, and the election
/// ends when the work has. The watchdog still has the deadline of the last renewal.
TENURE_INLINE std::optional<instant> election::give_up() {
  beats_.reset();
  if (term_) {
    parts_->board.expect_turn(parts_->threads->now());
    term_->state()->lose();
    term_->finish();
    if ((parts_->commands.take() & (command_box::ended_holding | command_box::ended_releasing)) != 0) drained_ = false;
    if (parts_->settings.waits_for_work && !drained_) return parts_->threads->now() + shortage_pause;
  }
  if (!end_reason_) {
    parts_->threads->releases().leave(ticket_, parts_->threads->driver_thread());
    parts_->progress.note_error(std::make_exception_ptr(std::bad_alloc{}));
    report_changes();
    parts_->reports->report(
        {.kind = event_kind::warning,
         .message = "the election ran out of memory and ends; a lease that it holds is left to expire"});
  }
  end(end_reason_.value_or(term_ ? end_reason::lost : end_reason::work_failed));
  return std::nullopt;
}

/// Only the reports need memory. If they throw `std::bad_alloc`, call it again.
TENURE_INLINE void election::end(end_reason reason) {
  end_reason_ = reason;
  term_.reset();
  beats_.reset();
  drop_lock();
  watchdog_->dismiss();
  parts_->threads->watchdog_thread().wake(*watchdog_);
  parts_->board.publish_end();
  parts_->commands.close();
  report_changes();
  parts_->progress.end(reason, machine_.released(), *parts_->reports);
  threads_kept_.reset();
}

}  // namespace tenure::detail
