#pragma once

#include <csignal>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include "convergence.hpp"
#include "dice.hpp"
#include "operator_replicas.hpp"
#include "partitions.hpp"
#include "schedule.hpp"
#include "websites.hpp"

namespace chaos {

/// Edits Websites while it inflicts faults on the operator, an episode at a time. It does nothing more until the edits
/// have shown: a later change could push out one that a watch withholds, and a later fault would excuse the delay.
class operator_director {
 public:
  operator_director(operator_replicas& replicas, websites& sites, std::function<moment()> now, std::uint64_t seed)
      : replicas_{replicas}, sites_{sites}, now_{std::move(now)}, dice_{seed} {}

  /// Goes on until `stop`, and in any case until each kind of episode has been played. An edit that never shows ends
  /// it.
  [[nodiscard]] operator_history run(const std::stop_token& stop) {
    using enum episode;
    std::array deck{graceful_stop, kill, pause, partition, latency, silence};
    await_holder();
    for (const auto* site : site_names) sites_.set_page(site, dice_.letters(sizes.front()));
    await_edits();
    for (bool first = true; goes_on(first, stop); first = false) {
      await_recovery(stop);
      for (const auto size : sizes) {
        if (goes_on(first, stop)) edit_undisturbed(size);
      }
      dice_.shuffle(deck);
      for (const episode next : deck) {
        if (goes_on(first, stop)) play(next, await_holder(), first);
      }
    }
    // The servers' last fault may have come after the last edit.
    if (sites_.all_shown()) edit_undisturbed(sizes.front());
    if (sites_.all_shown()) poll([this] { return sites_.wrong_sites().empty(); });
    return {now_(), sites_.edits(), schedule_.faults(), replicas_.exits(), sites_.wrong_sites()};
  }

 private:
  enum class episode { graceful_stop, kill, pause, partition, latency, silence };

  static constexpr std::array site_names{"shop", "blog"};

  /// On both sides of the sizes of buffers, TLS records and HTTP/2 windows, up to nearly the most that a ConfigMap
  /// holds.
  static constexpr std::array<std::size_t, 7> sizes{100, 3'000, 5'000, 20'000, 70'000, 300'000, 1'000'000};

  [[nodiscard]] bool goes_on(bool first_round, const std::stop_token& stop) const {
    return sites_.all_shown() && (first_round || !stop.stop_requested());
  }

  /// For a condition that costs a request. Gives up in the end, and the checker will say what that led to.
  void poll(const std::function<bool()>& done) {
    const auto too_late = schedule_.after(support::patience);
    while (!done() && !too_late()) schedule_.pass_time(200ms);
  }

  lane await_holder() {
    std::optional<lane> holder;
    poll([&] { return (holder = replicas_.holder()).has_value(); });
    return holder.value_or(operator_lanes.front());
  }

  /// Waits until none of the operator's faults would give an edit more time.
  void await_recovery(const std::stop_token& stop) {
    schedule_.pass_time([&] {
      const moment now = now_();
      return stop.stop_requested() || deadline_of(now, schedule_.faults()) == now + longest_reaction;
    });
  }

  /// Ends with a quiet gap, so that the next change finds the connections idle.
  void await_edits() {
    schedule_.wait_until_healed();
    schedule_.pass_time(
        [this, too_late = schedule_.after(support::patience)] { return sites_.all_shown() || too_late(); });
    schedule_.pass_time(100ms + dice_.up_to(300ms));
  }

  /// A change of this size for the watch of Websites, and then one for the watch of ConfigMaps.
  void edit_undisturbed(std::size_t size) {
    const auto* const site = dice_.one_of(site_names);
    sites_.set_page(site, dice_.letters(size));
    await_edits();
    if (!sites_.all_shown()) return;
    sites_.overwrite_config_map(site, dice_.letters(size));
    await_edits();
  }

  /// The fault comes while one edit may be under way, and before another.
  void play(episode what, lane leader, bool first_round) {
    sites_.set_page(site_names[0], dice_.letters(dice_.one_of(sizes)));
    schedule_.pass_time(dice_.up_to(100ms));
    inflict(what, leader, first_round);
    sites_.set_page(site_names[1], dice_.letters(dice_.one_of(sizes)));
    await_edits();
  }

  void inflict(episode what, lane leader, bool first_round) {
    switch (what) {
      case episode::graceful_stop: return end_process(fault_kind::stop, leader, SIGTERM);
      case episode::kill: return end_process(fault_kind::kill, leader, SIGKILL);
      case episode::pause: return freeze(leader, dice_.a_while(operator_timings));
      case episode::partition: return cut_off(leader);
      case episode::latency: return delay(leader);
      case episode::silence:
        return first_round || dice_.below(2) == 0 ? silence(leader) : stop_before_silent_standbys(leader);
    }
  }

  std::function<bool()> after_a_while() { return schedule_.after(dice_.a_while(operator_timings)); }

  void end_process(fault_kind kind, lane whom, int signal) {
    schedule_.begin({kind, whom}, [this, whom] { return !replicas_.ending(whom); });
    replicas_.signal(whom, signal);
  }

  void freeze(lane whom, moment span) {
    schedule_.begin({fault_kind::pause, whom}, schedule_.after(span), [this, whom] { replicas_.process(whom).thaw(); });
    replicas_.process(whom).freeze();
  }

  void cut_off(lane whom) {
    const auto [way, name] = dice_.one_of(partition_kinds);
    schedule_.begin({.kind = fault_kind::partition, .whom = whom, .detail = name}, after_a_while(),
                    [this, whom] { replicas_.proxy(whom).set(support::fault::none); });
    replicas_.proxy(whom).set(way);
  }

  void delay(lane whom) {
    const moment one_way = 20ms + dice_.up_to(500ms);
    schedule_.begin({.kind = fault_kind::latency, .whom = whom, .detail = text_of(one_way)}, after_a_while(),
                    [this, whom] { replicas_.proxy(whom).set_latency({}); });
    replicas_.proxy(whom).set_latency(one_way);
  }

  /// Nothing heals it: the replica has to give its connections up.
  void silence(lane whom) {
    schedule_.begin({fault_kind::silence, whom}, [] { return true; });
    replicas_.proxy(whom).silence_open_connections();
  }

  /// The leader's new process is kept away for a lease duration, so that a standby with dead watches takes over.
  void stop_before_silent_standbys(lane leader) {
    for (const lane whom : operator_lanes) {
      if (whom != leader) silence(whom);
    }
    end_process(fault_kind::stop, leader, SIGTERM);
    schedule_.wait_until_healed();
    freeze(leader, operator_timings.lease_duration);
  }

  operator_replicas& replicas_;
  websites& sites_;
  std::function<moment()> now_;
  dice dice_;
  fault_schedule schedule_{now_, [this] {
                             replicas_.supervise();
                             sites_.look();
                           }};
};

}  // namespace chaos
