#pragma once

#include <csignal>

#include <functional>
#include <future>
#include <list>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "bare_writer.hpp"
#include "replica.hpp"
#include "report.hpp"
#include "support/fixture/network.hpp"
#include "support/fixture/proxy.hpp"

// What a dead node costs with heartbeats, and what they must not cost.

namespace bench {

using support::node;

inline constexpr duration heartbeat_timeout = 1s;

inline contest beating(contest rules, const std::string& address = "127.0.0.1") {
  rules.timings = tenure::presets::tolerant;
  rules.flags = {"--heartbeat-address=" + address + ":0",
                 "--heartbeat-timeout=" + tenure::format_duration(heartbeat_timeout)};
  return rules;
}

inline contest on_node(const node& home, contest rules) {
  rules.launcher = home.launcher();
  return rules.who == subject::tenure ? beating(std::move(rules), home.address()) : rules;
}

/// A leader, and the deputy that it last had.
class deputised {
 public:
  deputised(const testbed& bed, const contest& leading, contest standing_by)
      : bed_{bed}, standing_by_{std::move(standing_by)}, leader_{bed, leading} {
    leader_.await_term();
    replace_deputy();
  }

  [[nodiscard]] const replica& leader() const { return leader_; }
  [[nodiscard]] const replica& deputy() const { return deputy_.value(); }

  /// False once it has lost its term.
  [[nodiscard]] bool await(const std::string& text) const {
    return leader_.process().wait_for_text(support::stream::err, text).has_value();
  }
  [[nodiscard]] bool await_drop() const { return await(name_ + "\" is no longer the deputy"); }

  /// Returns at a random time between two beats.
  void replace_deputy() {
    auto rules = standing_by_;
    rules.flags.push_back("--identity=" + (name_ = unique_name("deputy")));
    deputy_.emplace(bed_, rules);
    if (!await(name_ + "\" is the deputy")) throw std::runtime_error{"no deputy came:\n" + leader_.process().err()};
    std::random_device random;
    std::this_thread::sleep_for(heartbeat_timeout * std::uniform_real_distribution{0.0, 1.0 / 5}(random));
  }

 private:
  const testbed& bed_;
  contest standing_by_;
  replica leader_;
  std::optional<replica> deputy_;
  std::string name_;
};

/// Seconds from the cut of a leading scheduler's link until another leads.
inline double scheduler_dead_node(const testbed& bed, const tenure::timings& timings, int number) {
  const node home{number};
  const contest rules{.who = subject::scheduler, .timings = timings};
  const replica leader{bed, on_node(home, rules)};
  leader.await_term();
  const replica standby{bed, rules};
  standby.await_campaign();
  home.cut();
  const auto cut = support::monotonic_now();
  if (!standby.process().wait_for_text(support::stream::err, "successfully acquired", 3 * timings.lease_duration))
    throw std::runtime_error{"the second scheduler never led"};
  return seconds(support::monotonic_now() - cut);
}

inline void measure_quiet_beats(const testbed& bed, const plan& size, report& out) {
  support::proxy failing{bed.cluster().port()};
  const auto rules = beating({.prize = {testbed::audited}});
  const contest plain{.prize = {testbed::audited}, .timings = rules.timings};
  const auto cut_off = beating({.port = failing.port()});
  const deputised quiet{bed, rules, rules};
  const replica plain_leader{bed, plain};
  plain_leader.await_term();
  const replica plain_standby{bed, plain};
  plain_standby.await_campaign();
  const deputised waiting{bed, cut_off, cut_off};

  std::this_thread::sleep_for(1s);
  const auto window = size.heartbeats.quiet_window;
  const auto from = wall_now();
  const std::pair before{cpu_time(quiet.leader().process()), cpu_time(quiet.deputy().process())};
  failing.set(support::fault::black_hole);
  std::this_thread::sleep_for(window);
  const double leading = 100 * seconds(cpu_time(quiet.leader().process()) - before.first) / seconds(window);
  const double standing = 100 * seconds(cpu_time(quiet.deputy().process()) - before.second) / seconds(window);
  const auto with = bed.requests(rules.prize, from, wall_now()).all();
  const auto without = bed.requests(plain.prize, from, wall_now()).all();
  const bool is_kept = waiting.leader().process().running();

  const auto span = tenure::format_duration(window);
  out.add({"The API server away for " + span, is_kept ? "no term lost" : "the term was lost"});
  out.add_detail({"Requests of two replicas in a quiet " + span, std::to_string(with),
                  "without heartbeats: " + std::to_string(without)});
  out.add({"CPU of the leader; of the deputy", fixed(leading, 3) + "%; " + fixed(standing, 3) + '%'});
}

inline void measure_silent_leaders(const testbed& bed, const plan& size, const node& first, const node& second,
                                   const std::function<std::string()>& peer, report& out) {
  bare_writer floor{bed, {testbed::plain}};
  samples writes;
  samples dead;
  samples frozen;
  for (int trial = 0; trial < 2 * size.heartbeats.silences; ++trial) {
    const contest rules;
    const deputised pair{bed, on_node(first, rules), on_node(second, rules)};
    const bool freezes = trial % 2 == 0;
    freezes ? pair.leader().process().freeze() : first.cut();
    const auto struck = support::monotonic_now();
    (freezes ? frozen : dead).add(seconds(pair.deputy().await_term() - struck));
    first.connect();
    writes.add(floor.put());
  }
  out.add({"A dead node", dead.summary(), peer()});
  out.add({"A frozen leader", frozen.summary(), "bare write: " + time_text(writes.median())});
}

inline void measure_silent_deputies(const testbed& bed, const plan& size, const node& first, const node& second,
                                    report& out) {
  std::optional<deputised> pair;
  int lost = 0;
  for (int strike = 0; strike < size.heartbeats.deputy_strikes; ++strike) {
    // After four in a row, a leader pauses before it takes another deputy.
    if (strike % 4 == 0 || !pair->leader().process().running()) {
      const contest rules;
      pair.emplace(bed, on_node(first, rules), on_node(second, rules));
    } else {
      pair->replace_deputy();
    }
    strike % 3 == 0 ? second.cut() : pair->deputy().process().signal(strike % 3 == 1 ? SIGKILL : SIGSTOP);
    lost += pair->await_drop() ? 0 : 1;
    pair->deputy().process().stop(SIGKILL);
    second.connect();
  }
  out.add({"The deputy cut off, killed or frozen, " + std::to_string(size.heartbeats.deputy_strikes) + " times",
           std::to_string(lost) + " terms lost"});
}

inline void measure_heartbeats(const testbed& bed, const plan& size, report& out) {
  const node first{2};
  const node second{3};
  auto standard = std::async(std::launch::async, scheduler_dead_node, std::cref(bed), size.steady, 4);
  auto tolerant = std::async(std::launch::async, scheduler_dead_node, std::cref(bed), tenure::presets::tolerant, 5);
  measure_quiet_beats(bed, size, out);
  measure_silent_deputies(bed, size, first, second, out);
  const auto peer = [&] {
    return "client-go, one trial each: " + time_text(tolerant.get()) + ", or " + time_text(standard.get()) +
           " at its default timings";
  };
  measure_silent_leaders(bed, size, first, second, peer, out);
}

inline void measure_lossy_link(const testbed& bed, const plan& size, report& out) {
  const auto rules = beating({.launcher = {"env", "LD_PRELOAD=" + program("lossy_link.so")}});
  const deputised pair{bed, rules, rules};
  std::list<support::process> spinners;
  while (spinners.size() < std::thread::hardware_concurrency())
    spinners.emplace_back(std::vector<std::string>{"sh", "-c", "while :; do :; done"});
  const bool is_kept = !pair.leader().process().wait(size.heartbeats.lossy_window);
  const auto log = pair.leader().process().err();
  int drops = 0;
  for (auto at = log.find("is no longer"); at != std::string::npos; at = log.find("is no longer", at + 1)) ++drops;
  out.add({tenure::format_duration(size.heartbeats.lossy_window) + " with 5% of datagrams lost and all cores busy",
           (is_kept ? "no term lost" : "the term was lost") + ("; " + std::to_string(drops)) + " deputies dropped"});
}

}  // namespace bench
