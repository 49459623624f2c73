#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "simulation/agenda.hpp"
#include "simulation/climate.hpp"
#include "simulation/routing/promises.hpp"
#include "simulation/world.hpp"

namespace routing {

using simulation::forever;

/// A term of the simulated election, as its work sees it.
struct simulated_term {
  const simulation::world* election;
  std::size_t slot;
  true_time began;

  [[nodiscard]] bool is_running() const {
    const auto& self = election->hosts[slot].running;
    return self && self->term && self->term->began == began;
  }
  [[nodiscard]] bool valid() const { return is_running() && election->leads(slot); }
  [[nodiscard]] bool finishing() const { return !is_running() || election->hosts[slot].running->term->finishing; }

  friend bool operator==(const simulated_term&, const simulated_term&) = default;
};

enum class incident {
  label_by_hand,
  unlabel_by_hand,
  touch,
  step_down,
  stop,
  crash,
  destroy_label,
  expire_watch,  // Up to here, in the calm too.
  break_watch,
  freeze,
  partition,
  meddle
};
inline constexpr std::size_t calm_incidents = 8;
inline constexpr std::size_t all_incidents = 12;

/// How often each situation arose, so that a run that never meets one cannot pass.
struct tally {
  simulation::tally election{};
  std::size_t late_puts = 0;
  std::size_t late_removals = 0;
  std::size_t conflicts = 0;
  std::size_t predecessors_cleared = 0;
  std::size_t stale_calls = 0;
  std::array<std::size_t, 3> rests{};  ///< Checks at rest, by stance.
};

/// Two to four replicas, each a real election machine and a real `label_planner`. The seed makes every choice: a storm
/// of faults, a bounded time to recover, and then incidents one at a time, each of which must be put right promptly.
class world {
 public:
  world(std::uint64_t seed, tally& counts, std::string* trace = nullptr)
      : roll_{seed},
        replicas_(2 + roll_.below(3)),
        election_{replicas_.size(), counts.election},
        store_{replicas_.size()},
        counts_{&counts},
        trace_{trace} {}

  /// Throws `simulation::violation`.
  void run() {
    for (std::size_t slot = 0; slot < replicas_.size(); ++slot) {
      store_.set_label(slot, roll_.percent(30));
      at(roll_.any_scale(2s), [this, slot] { launch(slot); });
    }
    at(roll_.up_to(between_incidents_), [this] { strike_in_storm(); });
    at(storm_ends_, [this] { begin_calm(); });
    while (agenda_.next() <= ends_) {
      election_.now = agenda_.next();
      follow_terms();
      check_promises();
      agenda_.do_next();
      follow_election();
    }
  }

 private:
  using task = std::function<void()>;

  static constexpr tenure::timings timings{6s, 4s, 1s};
  static constexpr duration latency = 10ms;  ///< One way, at most, when nothing is wrong.
  static constexpr duration prompt = 1s;     ///< How soon a healthy group puts one thing right.

  /// A container, and what `label_keeper`'s two threads would hold.
  struct process {
    std::uint64_t life;
    tenure::detail::kube::label_planner<simulated_term> planner;
    promises promised;
    pod_watch watch;
    std::optional<simulated_term> term{};
    std::uint64_t awaited = 0;  ///< The request in flight, if any.
    bool watch_is_busy = false;
    bool finish_signalled = false;
    bool exiting = false;
    true_time frozen_until{};
    true_time watch_down_until{};
    true_time planner_alarm = forever;
    true_time election_alarm = forever;
  };

  struct replica {
    std::optional<process> running{};
    true_time cut_until{};
  };

  [[nodiscard]] true_time now() const { return election_.now; }
  [[nodiscard]] bool calm() const { return now() >= storm_ends_; }
  [[nodiscard]] bool is_at_rest() const { return now() > rests_from_; }

  /// A fault ends with the storm, if not before.
  [[nodiscard]] true_time lasting(duration span) const { return std::max(now(), std::min(now() + span, storm_ends_)); }

  void disturb() { rests_from_ = std::max(rests_from_, now() + prompt); }

  void check_promises() {
    for (const auto& [self, cut_until] : replicas_) {
      if (self && self->planner.settled()) self->promised.on_settled();
      if (!self || !is_at_rest()) continue;
      self->promised.at_rest();
      ++counts_->rests.at(static_cast<std::size_t>(self->promised.current()));
    }
  }

  void at(true_time when, task what) { agenda_.at(std::max(when, now()), std::move(what)); }

  /// Something that happens in a process: late if that is frozen, and never if it has ended.
  void in(std::size_t slot, std::uint64_t life, true_time when, std::function<void(process&)> what) {
    at(when, [this, slot, life, what = std::move(what)] {
      auto& self = replicas_[slot].running;
      if (!self || self->life != life) return;
      now() < self->frozen_until ? in(slot, life, self->frozen_until, what) : what(*self);
    });
  }

  /// Adds a line to the trace. `words` is called only if there is one.
  void note(std::size_t slot, const std::invocable auto& words) const {
    if (trace_ != nullptr) *trace_ += simulation::seconds_text(now()) + "  " + pod_name(slot) + "  " + words() + '\n';
  }

  // world_election.ipp
  void launch(std::size_t slot);
  void end_process(std::size_t slot, const char* how);
  void follow_election();
  void follow_terms();
  void route(simulation::message letter);
  void set_election_alarm(std::size_t slot, process& self);
  void start_work(std::size_t slot, process& self);

  // world_label.ipp
  void call_lead(std::size_t slot, process& self, const simulated_term& term, bool shown);
  void destroy_label(std::size_t slot, process& self);
  void take_stance(std::size_t slot, process& self, stance next);
  void keep(std::size_t slot, process& self);
  void send(std::size_t slot, process& self, const label_request& request);
  label_reply serve(std::size_t slot, const label_request& request, revision sent_at, bool is_late);
  void answer(std::size_t slot, std::uint64_t life, std::uint64_t id, true_time when, const label_reply& reply);
  void watch(std::size_t slot, process& self);
  void wake_watches();

  // world_faults.ipp
  std::optional<true_time> arrival(std::size_t slot);
  std::optional<label_reply> refusal();
  void edit_by_hand(std::size_t slot, bool bears);
  void meddle(std::size_t slot, true_time until);
  std::size_t victim();
  void strike_in_storm();
  void begin_calm();
  void strike_in_calm();
  void strike(std::size_t slot, incident kind);
  std::size_t some_rate() { return roll_.one_of(std::array{0U, 0U, 5U, 15U, 40U}); }

  simulation::dice roll_;
  std::vector<replica> replicas_;
  simulation::world election_;
  pod_store store_;
  tally* counts_;
  std::string* trace_;
  simulation::agenda agenda_;
  std::uint64_t serial_ = 0;  // Numbers processes and requests.

  // This seed's climate. The rates are percentages.
  true_time storm_ends_ = 5s + roll_.up_to(25s);
  duration between_incidents_ = 100ms + roll_.up_to(1500ms);
  std::uint64_t allowed_incidents_ = roll_.bits();  // Some races show only when other faults keep out of the way.
  std::size_t loss_ = some_rate();
  std::size_t delay_ = some_rate();
  std::size_t refusals_ = some_rate();
  std::size_t blind_starts_ = some_rate();     // Processes that have no watch until the storm ends.
  std::size_t stalled_patches_ = some_rate();  // Applied after their timeout.
  std::size_t followers_ = roll_.one_of(std::array{0U, 0U, 30U, 100U});  // Processes that never campaign.
  std::size_t slow_work_ = roll_.one_of(std::array{0U, 30U, 100U});      // Terms that never come to `show`.
  bool spares_election_ = roll_.percent(50);                             // Only messages about Pods go astray.

  true_time rests_from_ = forever;
  true_time ends_ = forever;
};

}  // namespace routing

#include "simulation/routing/world_election.ipp"
#include "simulation/routing/world_faults.ipp"
#include "simulation/routing/world_label.ipp"
