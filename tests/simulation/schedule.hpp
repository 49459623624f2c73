#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "climate.hpp"
#include "remote_store.hpp"
#include "world.hpp"

namespace simulation {

/// One run of a world, with every choice made by a seed: faults for a while, then calm until a leader is established.
class schedule final : private forecast {
 public:
  /// Without `make_store`, the store is the world's own register.
  schedule(std::uint64_t seed, tally& counts, std::string* trace = nullptr, store_maker make_store = nullptr)
      : roll_{seed},
        handover_roll_{~seed},
        beat_roll_{mix(seed, 1)},
        climate_{roll_},
        world_{climate_.cast.size(), counts, trace},
        fates_(climate_.cast.size()),
        witness_fates_(fates_.size()) {
    world_.expects_no_loss = climate_.mild();
    if (make_store != nullptr && climate_.kind == weather::slow_store) {
      climate_.kind = weather::single_faults;  // A remote store has its own network, which is not slowed.
      climate_.slow = {};
    }
    world_.expects_release =
        climate_.kind == weather::single_faults || (climate_.kind == weather::slow_store && !climate_.slow.varies);
    world_.slow_since = climate_.slow.since;
    for (auto& planned : fates_) planned.launch_at = roll_.any_scale(2 * lease());
    next_incident_ = roll_.up_to(2 * climate_.between_incidents);
    plan_handovers(make_store == nullptr);
    if (make_store == nullptr) {
      world_.has_history = seed % 4 != 0;
      plan_heartbeats();
      give_witnesses();
      return;
    }
    for (auto& member : climate_.cast) {
      if (member.kind == program::client_go) member.kind = program::elector;  // It speaks only to Kubernetes.
    }
    world_.store_is_remote = true;
    if (!climate_.mild()) plan_heartbeats();
    remote_ = make_store({world_, roll_, climate_, *this});
  }

  /// Throws `violation`.
  void run() {
    // At worst: a delayed write, hung work, a wait for its holder, a reservation, and a candidate that holds back.
    const auto& longest = climate_.longest;
    const auto hand_made = climate_.edits.empty() ? 0s : longest_edited_duration;
    const auto wait = std::max<duration>(lease(), hand_made) * 103 / 100;
    const auto give_up = climate_.faults_end + lease() + 2 * wait + 6 * longest.retry_period + longest.renew_deadline +
                         8 * climate_.slow.takes;
    while (!established()) {
      move();
      plan();
      require(world_.now <= give_up || has_leader(), "rules 10 to 12: no leader came after the faults had ended");
      require(world_.now <= give_up + 2 * lease(), "rule 11: no term lasted after the faults had ended");
    }
    check_note();
  }

 private:
  /// What is planned for one host.
  struct fate {
    true_time launch_at = forever;  // For a witness, when it next looks at the resume file.
    true_time work_ends_at = forever;
    bool work_planned = false;
    true_time stalled_until{};  // The driver does not run.
    true_time frozen_until{};   // Neither do the work and the watchdog.
    true_time cut_until{};
    true_time deaf_until{};  // Datagrams do not reach it, though its own get out.
    true_time last_report{};
    true_time lock_busy_until{};
    std::uint64_t silent_watch = 0;
    std::uint64_t launches = 0;
    true_time fitness_known_at = forever;
  };

  /// Percentages.
  struct mishap_rates {
    std::size_t loss = 0;
    std::size_t delay = 0;
    std::size_t repetition = 0;
    std::size_t deafness = 0;
  };

  fate& fate_of(const message& letter) { return (world_.is_of_witness(letter) ? witness_fates_ : fates_)[letter.slot]; }

  [[nodiscard]] duration lease() const { return climate_.longest.lease_duration; }
  [[nodiscard]] bool calm() const { return world_.now >= climate_.faults_end; }

  /// A fault ends with the faults, if not before.
  [[nodiscard]] true_time lasting(duration span) const { return std::min(world_.now + span, climate_.faults_end); }

  [[nodiscard]] std::optional<std::size_t> leader() const {
    for (std::size_t slot = 0; slot < fates_.size(); ++slot) {
      if (world_.leads(slot)) return slot;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool has_leader() const { return leader().has_value(); }

  /// A term has outlived its deadline in the calm, so it is being renewed.
  [[nodiscard]] bool established() const {
    const auto slot = calm() ? leader() : std::nullopt;
    if (!slot) return false;
    const auto& self = *world_.hosts[*slot].running;
    const auto& t = self.settings.timings;
    return !self.term->finishing &&
           world_.now > std::max(self.term->began, climate_.faults_end) + t.renew_deadline + 2 * t.retry_period;
  }

  /// Makes the earliest move.
  void move() {
    enum class kind { incident, deliver, ring, end_work, launch, remote, ring_witness, look, handover, datagram };
    struct {
      true_time at;
      kind what;
      std::size_t index;
    } next{next_incident_ < climate_.faults_end ? next_incident_ : forever, kind::incident, 0};
    const auto consider = [&](true_time at, kind what, std::size_t index) {
      if (at < next.at) next = {at, what, index};
    };
    for (std::size_t i = 0; i < world_.mail.size(); ++i) {
      const auto& letter = world_.mail[i];
      const auto held = letter.as<request>() != nullptr ? true_time{} : fate_of(letter).stalled_until;
      consider(std::max(*letter.due, held), kind::deliver, i);
    }
    for (std::size_t slot = 0; slot < fates_.size(); ++slot) {
      const auto& planned = fates_[slot];
      consider(std::max(world_.wakes_at(slot), planned.stalled_until), kind::ring, slot);
      consider(std::max(world_.killed_at(slot), planned.frozen_until), kind::ring, slot);
      consider(std::max(planned.work_ends_at, planned.stalled_until), kind::end_work, slot);
      consider(planned.launch_at, kind::launch, slot);
      const auto& beside = witness_fates_[slot];
      consider(std::max(world_.witness_wakes_at(slot), beside.stalled_until), kind::ring_witness, slot);
      consider(std::max(beside.launch_at, beside.stalled_until), kind::look, slot);
    }
    for (std::size_t i = 0; i < world_.datagrams.size(); ++i) {
      const auto& each = world_.datagrams[i];
      consider(std::max(*each.due, fates_[each.to].stalled_until), kind::datagram, i);
    }
    consider(next_handover_move(), kind::handover, 0);
    if (remote_) consider(remote_->next_move(), kind::remote, 0);
    require(next.at != forever, "rule 12: every candidate sleeps for ever");
    world_.now = std::max(world_.now, next.at);
    switch (next.what) {
      case kind::incident: return strike();
      case kind::deliver: return deliver(next.index);
      case kind::ring: return world_.ring(next.index);
      case kind::end_work: return world_.end_work(next.index);
      case kind::launch: return launch(next.index);
      case kind::handover: return move_handover();
      case kind::datagram: return world_.deliver_datagram(next.index);
      case kind::remote: return remote_->move();
      case kind::ring_witness: return world_.ring_witness(next.index);
      case kind::look: witness_fates_[next.index].launch_at = forever; return world_.witness_looks(next.index);
    }
  }

  /// Chooses when whatever the last move began will end.
  void plan() {
    if (remote_) remote_->follow_world();
    for (std::size_t i = 0; i < world_.mail.size();) {
      if (world_.mail[i].due || route(world_.mail[i])) {
        ++i;
      } else {
        world_.note(world_.mail[i].slot, [&] { return "LOST: " + text(world_.mail[i]); });
        world_.mail.erase(world_.mail.begin() + static_cast<std::ptrdiff_t>(i));
      }
    }
    for (std::size_t slot = 0; slot < fates_.size(); ++slot) {
      auto& planned = fates_[slot];
      const auto& self = world_.hosts[slot].running;
      plan_witness(slot);
      if (!self && planned.launch_at == forever) planned.launch_at = lasting(roll_.any_scale(2 * lease()));
      if (!self || !self->term || !self->term->finishing) {
        planned.work_planned = false;
        planned.work_ends_at = forever;
      } else if (!std::exchange(planned.work_planned, true)) {
        // Hung work in a term that is still renewed would be nobody's fault but its own.
        const auto hangs_until = std::max(world_.now + 2 * lease(), climate_.faults_end);
        planned.work_ends_at = roll_.percent(climate_.hung_work) ? hangs_until : world_.now + roll_.any_scale(lease());
        if (world_.leads(slot)) planned.work_ends_at = std::min(planned.work_ends_at, climate_.faults_end);
      }
    }
    route_datagrams();
    if (has_handovers_) follow_handovers();
    if (past_.back().version != world_.store.version) past_.push_back(world_.store);
  }

  void launch(std::size_t slot) {
    auto& [clock, self, journal] = world_.hosts[slot];
    auto& planned = fates_[slot];
    planned = {.cut_until = planned.cut_until, .launches = planned.launches + 1};
    // Two clocks differ by at most the stated 4%, and often by just that.
    clock.drift = roll_.one_of(std::array{-20, -20, -7, 0, 20, 20});
    clock.origin = roll_.up_to(100h);
    clock.wall_offset = roll_.up_to(climate_.wall_clock_skew.value_or(2h));

    auto [settings, kind] = climate_.cast[slot];
    settings.seed = roll_.bits();
    if (kind != program::elector || (world_.expects_release && planned.launches > 1)) {
      settings.identity += std::to_string(planned.launches);
    }
    if (!journal.empty() && roll_.percent(60)) {
      settings.predecessor = roll_.percent(75) ? journal.back() : roll_.one_of(journal);
    }
    has_handovers_ ? launch_with_handovers(slot, std::move(settings), kind)
                   : world_.launch(slot, std::move(settings), kind);
    give_heartbeats(slot);
  }

  // schedule_faults.ipp
  bool route(message& letter);
  void slow_down(message& letter, const request& asked);
  bool route_report(message& letter);
  mishap next_mishap(std::size_t slot, bool is_write) override;
  bool reserve_fault(duration felt_for) override;
  bool single_fault();
  void refuse(message& letter, bool may_have_committed);
  void deliver(std::size_t index);
  void strike();
  void strike(incident kind, std::size_t slot);
  void tamper();

  // schedule_witness.ipp
  void give_witnesses();
  void launch_witness(std::size_t slot);
  void plan_witness(std::size_t slot);
  void strike_witness(std::size_t slot);

  // schedule_heartbeat.ipp
  void plan_heartbeats();
  void give_heartbeats(std::size_t slot);
  void crash(std::size_t slot);
  void route_datagrams();
  [[nodiscard]] bool route(datagram& one);

  // schedule_handover.ipp
  void plan_handovers(bool with_released_replicas);
  void launch_with_handovers(std::size_t slot, machine_settings settings, program kind);
  [[nodiscard]] bool store_has_time_to_spare() const;
  [[nodiscard]] bool leader_has_shown_its_pace() const;
  void follow_handovers();
  [[nodiscard]] true_time next_handover_move() const;
  void move_handover();
  void strike_handover();
  void check_note() const;

  dice roll_;
  dice handover_roll_;  // Of its own, so that most seeds run as they would without handovers.
  dice beat_roll_;      // Likewise.
  climate climate_;
  world world_;
  std::vector<fate> fates_;
  std::vector<fate> witness_fates_;
  std::vector<state> past_{state{}};
  true_time next_incident_;
  true_time next_single_fault_{};
  true_time outage_until_{};
  std::unique_ptr<remote_store> remote_;
  bool has_heartbeats_ = false;
  bool spares_deputy_ = false;
  mishap_rates datagram_faults_;
  bool has_handovers_ = false;
  bool has_released_replicas_ = false;
  true_time next_handover_incident_ = forever;
  std::vector<true_time> requester_moves_at_;
};

}  // namespace simulation

#include "schedule_faults.ipp"
#include "schedule_handover.ipp"
#include "schedule_heartbeat.ipp"
#include "schedule_witness.ipp"
