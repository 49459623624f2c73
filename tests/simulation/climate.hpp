#pragma once

// What a seed chooses before its run begins: the candidates, and which faults occur how often.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "edits.hpp"
#include "model.hpp"

namespace simulation {

/// The same numbers from a seed with every compiler and standard library.
class dice {
 public:
  explicit dice(std::uint64_t seed) : random_{mix(seed)} {}

  std::uint64_t bits() { return random_.next(); }
  std::size_t below(std::size_t limit) { return bits() % limit; }
  bool percent(std::size_t chance) { return chance > 0 && below(100) < chance; }
  duration up_to(duration most) { return random_.between({}, most); }

  /// Up to `most`, with every order of magnitude down to a thousandth as likely.
  duration any_scale(duration most) { return up_to(most / (1 << below(11))); }

  template <class Range>
  const auto& one_of(const Range& choices) {
    return choices[below(choices.size())];
  }

 private:
  jitter random_;
};

enum class weather {
  single_faults,  ///< One failed request or metadata edit at a time. No term is lost and every release arrives.
  short_outages,  ///< Outages within the stated tolerance. No term is lost.
  slow_store,     ///< Requests take up to the stated tolerance. No term is lost, and releases arrive.
  storm,          ///< Anything but edits of the spec and deletion.
  tampering,      ///< Anything.
};

enum class incident {
  stop,
  step_down,
  work_returns,
  crash,
  defer,
  wall_jump,
  break_watch,
  silence_watch,
  stale_report,  // In any weather.
  freeze,
  stall,
  partition,
  outage,
  lapse,
  annotate
};
inline constexpr std::size_t mild_incidents = 9;
inline constexpr std::size_t all_incidents = 15;

struct cast_member {
  machine_settings settings;
  program kind = program::elector;
};

/// How a slow store behaves.
struct slowness {
  true_time since = forever;
  duration takes{};  ///< From a request's sending to its answer.
  std::size_t percent_before_commit = 0;
  bool slows_reads = false;
  bool varies = false;         ///< Each request takes any time up to `takes`.
  bool one_at_a_time = false;  ///< The lock begins a request only when it has answered the last.
};

/// Each run leaves out a random part of the faults, since some bugs show only when other faults keep out of the way.
struct climate {
  weather kind;
  std::vector<cast_member> cast;
  std::vector<incident> incidents;
  std::vector<edit> edits;
  std::optional<duration> wall_clock_skew;
  timings longest{0s, 0s, 0s};  ///< Each period's greatest value in the cast.
  duration latency = 1h;        ///< One way, when nothing is wrong.
  duration outage = 1h;         ///< The longest that every candidate must ride out.
  slowness slow;
  duration between_incidents{};
  duration faults_end{};
  std::size_t loss = 0;  // These are percentages.
  std::size_t delay = 0;
  std::size_t refusal = 0;
  std::size_t hung_work = 0;
  std::size_t haste = 0;  ///< How often an incident strikes just as a write is sent.

  [[nodiscard]] bool mild() const { return kind != weather::storm && kind != weather::tampering; }

  explicit climate(dice& roll) {
    using enum weather;
    kind = roll.one_of(
        std::array{single_faults, short_outages, slow_store, storm, storm, storm, tampering, tampering, tampering});
    if (roll.percent(10)) wall_clock_skew = roll.up_to(1s);
    choose_cast(roll);
    choose_faults(roll);
    if (kind == slow_store) choose_slowness(roll);
  }

 private:
  void choose_cast(dice& roll) {
    static constexpr std::array brisk{timings{3s, 1700ms, 500ms}, timings{2500ms, 1300ms, 400ms},
                                      timings{5s, 3600ms, 900ms}, timings{6s, 4s, 1s}, scaled_timings(4s)};
    static constexpr std::array leisurely{presets::standard, timings{8s, 5s, 2s}, timings{10s, 9300ms, 7s},
                                          timings{30s, 20s, 4s}, timings{7500ms, 7s, 1500ms}};
    const auto& family = roll.percent(50) ? brisk : leisurely;
    const auto common = roll.one_of(family);
    const bool mixed = roll.percent(50);
    const bool shared_identity = kind != weather::single_faults && kind != weather::slow_store && roll.percent(20);

    cast.resize(2 + roll.below(4));
    for (std::size_t slot = 0; slot < cast.size(); ++slot) {
      auto& [s, runs] = cast[slot];
      // A step reads before each renewal, so it needs a store twice as fast as an elector does.
      if (slot > 0 && kind != weather::slow_store && roll.percent(20)) runs = program::steps;
      if (slot == 1 && roll.percent(40)) runs = program::client_go;
      s.identity = shared_identity && runs == program::elector ? "twin" : std::string{static_cast<char>('A' + slot)};
      s.timings = mixed ? roll.one_of(family) : common;
      s.grace_period = roll.percent(50) ? unbounded : roll.up_to(3 * s.timings.lease_duration);
      s.campaign = slot == 0 || runs != program::elector || !roll.percent(10);
      s.waits_for_work = !roll.percent(4);
      s.releases = s.waits_for_work && roll.percent(80);
      s.rejoin = s.waits_for_work && roll.percent(60);
      s.can_watch = roll.percent(75);
      s.wall_clock_skew = wall_clock_skew;
      s.stagger = roll.up_to(s.timings.retry_period - 1ns);
      s.tries_before_watching = s.stagger.count() % 3 == 0;
      validate(s.timings);

      longest.lease_duration = std::max<duration>(longest.lease_duration, published_duration(s.timings));
      longest.renew_deadline = std::max(longest.renew_deadline, s.timings.renew_deadline);
      longest.retry_period = std::max(longest.retry_period, s.timings.retry_period);
      latency = std::min(latency, longest_pause(s.timings) / 16);
      outage = std::min(outage, tolerances_of(s.timings).api_outage);
    }
    latency = 10us + roll.any_scale(latency);
    // The tolerance is by the leader's clock, and given prompt answers: three round trips, and one under way.
    outage = outage * 1000 / 1020 - 8 * latency;
  }

  void choose_slowness(dice& roll) {
    duration bound = 1h;
    for (const auto& member : cast) bound = std::min(bound, tolerances_of(member.settings.timings).slowest_store);
    bound = bound * 1000 / 1020;  // By the fastest clock.
    slow.takes = roll.percent(50) ? bound : roll.up_to(bound);
    slow.percent_before_commit = roll.one_of(std::array{0U, 50U, 100U});
    slow.slows_reads = roll.percent(50);
    slow.one_at_a_time = roll.percent(30);
    slow.varies = !slow.one_at_a_time && roll.percent(30);
    // The guarantees say what more a lock that serves one request at a time needs.
    const bool is_slow_from_the_start = roll.percent(30) || (slow.one_at_a_time && slow.slows_reads);
    slow.since = is_slow_from_the_start ? true_time{} : roll.up_to(faults_end);
    if (slow.one_at_a_time) latency /= 8;
  }

  void choose_faults(dice& roll) {
    const auto lease = longest.lease_duration;
    faults_end = 2 * lease + roll.up_to(6 * lease);
    between_incidents = lease / 4 + roll.up_to(2 * lease);
    haste = roll.one_of(std::array{0U, 2U, 10U});
    hung_work = roll.one_of(std::array{0U, 30U, 100U});
    for (std::size_t i = 0; i < (mild() ? mild_incidents : all_incidents); ++i) {
      const bool ruled_out = wall_clock_skew && static_cast<incident>(i) == incident::wall_jump;
      if (roll.percent(50) && !ruled_out) incidents.push_back(static_cast<incident>(i));
    }
    if (mild()) return;
    for (auto* rate : {&loss, &delay, &refusal}) *rate = roll.one_of(std::array{0U, 0U, 3U, 10U, 30U});
    if (roll.percent(3)) refusal = 95;
    while (kind == weather::tampering && edits.empty()) {
      for (std::size_t i = 0; i < edit_names.size(); ++i) {
        const bool ruled_out = wall_clock_skew && static_cast<edit>(i) == edit::backdate;
        if (roll.percent(25) && !ruled_out) edits.push_back(static_cast<edit>(i));
      }
    }
  }
};

}  // namespace simulation
