#pragma once

#include <csignal>

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <future>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "checker.hpp"
#include "dice.hpp"
#include "fleet.hpp"
#include "lease_padding.hpp"
#include "partitions.hpp"
#include "schedule.hpp"

namespace chaos {

/// Inflicts faults on a fleet, an episode at a time, and lets a leader emerge between episodes.
/// The seed fixes the order and lengths of the faults. Who leads, and so suffers them, is up to the race.
class director {
 public:
  director(support::control_plane& cluster, fleet& candidates_under_test, std::uint64_t seed)
      : cluster_{cluster}, fleet_{candidates_under_test}, dice_{seed} {}

  /// Goes on for `length`, and in any case until each kind of episode has been played.
  [[nodiscard]] history run(moment length) {
    using enum episode;
    std::array deck{stop,
                    stop,
                    stop,
                    kill,
                    pause,
                    partition,
                    latency,
                    servers,
                    favour_scheduler,
                    overrun,
                    witnessed_crash,
                    handover,
                    silence,
                    dead_node};
    for (bool first = true; first || fleet_.now() < length; first = false) {
      dice_.shuffle(deck);
      // A restart gives the operator more time, and its first edits are to be held to the shortest bound.
      while (first && std::ranges::find(deck, servers) < deck.begin() + deck.size() / 2) dice_.shuffle(deck);
      for (const episode next : deck) {
        if (!first && fleet_.now() >= length) break;
        pad_lease();
        play(next, settle(), first);
      }
    }
    settle();
    check_padding();
    auto recorded = fleet_.finish();
    recorded.faults = schedule_.faults();
    recorded.paddings = std::move(paddings_);
    recorded.requests = std::move(requests_);
    return recorded;
  }

 private:
  enum class episode {
    stop,
    kill,
    pause,
    partition,
    latency,
    servers,
    favour_scheduler,
    overrun,
    witnessed_crash,
    handover,
    silence,
    dead_node
  };

  std::function<bool()> after_a_while() { return schedule_.after(dice_.a_while(timings)); }

  /// Waits for a leader. If none comes, the checker will say so.
  lane settle() {
    const auto patience_is_over = schedule_.after(longest_recovery + 1s);
    schedule_.pass_time([&] { return fleet_.leader() || patience_is_over(); });
    schedule_.pass_time(timings.retry_period + dice_.up_to(1s));
    return fleet_.leader().value_or(dice_.below(candidates));
  }

  /// Gives the Lease its size for the next episode. The sizes come in turn, so that a short run has them all.
  void pad_lease() {
    check_padding();
    const auto size = lease_padding::sizes.at(episodes_++ % lease_padding::sizes.size());
    if (!padding_.set(dice_.letters(size)) || size == 0) return;
    paddings_.push_back({fleet_.now(), size});
    announce(fleet_.now(), servers_lane, "the Lease is padded with " + std::to_string(size) + " bytes");
  }

  void check_padding() {
    if (padding_.was_dropped()) paddings_.back().dropped = true;
  }

  void play(episode what, lane leader, bool first_round) {
    const lane bystander = (leader + 1 + dice_.below(candidates - 1)) % candidates;
    const auto meanwhile =
        std::array{episode::kill, episode::pause, episode::partition, episode::latency}.at(dice_.below(4));
    const bool doubled = dice_.below(what == episode::stop ? 4 : 2) == 0;
    if (what == episode::favour_scheduler) {
      favour(scheduler_lane, leader);
    } else if (what == episode::overrun) {
      favour(slow_lane, leader);
      schedule_.wait_until_healed();
      cut_off(slow_lane, support::fault::black_hole, "black hole", schedule_.after(timings.lease_duration + 500ms));
    } else if (what == episode::witnessed_crash) {
      crash_beside_witness(leader);
    } else if (what == episode::handover) {
      move_leader(leader);
    } else if (what == episode::silence) {
      stop_in_silence(leader);
    } else if (what == episode::dead_node) {
      kill_node(leader, first_round);
    } else if (what == episode::servers) {
      first_round || dice_.below(2) == 0 ? restart_server() : pause_etcd();
    } else {
      if (is_witnessed(leader) && dice_.below(2) == 0) {
        dice_.below(2) == 0 ? kill_witness(leader) : pause_witness(leader);
      }
      inflict(what, leader);
      if (doubled) inflict(meanwhile, bystander);
    }
    schedule_.wait_until_healed();
  }

  void inflict(episode what, lane whom) {
    if (what == episode::stop) return end_process(fault_kind::stop, whom, SIGTERM);
    if (what == episode::kill) return end_process(fault_kind::kill, whom, SIGKILL);
    if (what == episode::pause) {
      schedule_.begin({fault_kind::pause, whom}, after_a_while(), [this, whom] { fleet_.process(whom).thaw(); });
      return fleet_.process(whom).freeze();
    }
    if (what == episode::latency) {
      const moment one_way = 20ms + dice_.up_to(500ms);
      schedule_.begin({.kind = fault_kind::latency, .whom = whom, .detail = text_of(one_way)}, after_a_while(),
                      [this, whom] { fleet_.proxy(whom).set_latency({}); });
      return fleet_.proxy(whom).set_latency(one_way);
    }
    const auto [way, name] = dice_.one_of(partition_kinds);
    cut_off(whom, way, name, after_a_while());
  }

  void end_process(fault_kind kind, lane whom, int signal) {
    schedule_.begin({kind, whom}, [this, whom] { return !fleet_.ending(whom); });
    fleet_.signal(whom, signal);
  }

  /// Silences every candidate, so that the successor too has to find out that its connections are dead.
  void stop_in_silence(lane leader) {
    for (lane whom = 0; whom < candidates; ++whom) {
      // The connections stay dead, but the fault counts only for as long as a candidate may take to give them up.
      schedule_.begin({fault_kind::silence, whom}, schedule_.after(timings.lease_duration));
      fleet_.proxy(whom).silence_open_connections();
    }
    schedule_.pass_time(dice_.up_to(timings.renew_deadline));
    end_process(fault_kind::stop, leader, SIGTERM);
  }

  /// Cuts the leader's node off from the server and from its deputy alike. The first time, that is a leader with
  /// heartbeats, and the cut outlasts its lease.
  void kill_node(lane leader, bool first_round) {
    if (first_round) {
      favour(plain_lane, leader);
      schedule_.wait_until_healed();
      schedule_.pass_time(timings.lease_duration);  // The others come back, and one of them becomes its deputy.
      leader = settle();
    }
    schedule_.begin({fault_kind::dead_node, leader},
                    first_round ? schedule_.after(timings.lease_duration + 1s) : after_a_while(),
                    [this, leader] { fleet_.node(leader).connect(); });
    fleet_.node(leader).cut();
  }

  /// First the witness is killed, and is frozen over one crash. Then it has the next crash to itself.
  void crash_beside_witness(lane leader) {
    for (const bool frozen : {true, false}) {
      favour(relying_lane, leader);
      if (frozen) kill_witness(relying_lane);
      schedule_.wait_until_healed();
      settle();
      if (frozen) pause_witness(relying_lane);
      end_process(fault_kind::kill, relying_lane, SIGKILL);
      schedule_.wait_until_healed();
      leader = settle();
    }
  }

  /// First a handover is left alone. In the next, the chosen standby or the command is killed at some moment.
  void move_leader(lane leader) {
    // The scheduler refuses, and it may also take the released Lease before the chosen one does.
    for (int attempt = 0; attempt < 3 && !await_handover(leader, false); ++attempt) {
      leader = settle();
      if (leader != scheduler_lane) continue;
      favour(0, leader);
      schedule_.wait_until_healed();
      leader = settle();
    }
    await_handover(settle(), true);
  }

  /// Whether the command reported success.
  bool await_handover(lane leader, bool with_a_kill) {
    const lane chosen = (leader + 1 + dice_.below(slow_lane - 1)) % slow_lane;
    const bool leads = fleet_.leader() == leader;  // Otherwise the scheduler may, which declines.
    const support::process command{
        {TENURE_COMMAND, "handover", "chaos", "--to=" + name_of(chosen), "--kubeconfig=" + cluster_.kubeconfig()}};
    const moment from = fleet_.now();
    schedule_.begin({.kind = fault_kind::handover, .whom = leader, .detail = "to " + name_of(chosen)},
                    [&command] { return !command.running(); });
    if (with_a_kill) {
      schedule_.pass_time(dice_.up_to(3 * timings.retry_period));
      dice_.below(3) == 0 ? command.signal(SIGKILL) : end_process(fault_kind::kill, chosen, SIGKILL);
    }
    schedule_.wait_until_healed();
    const int code = command.wait().value();
    if (!with_a_kill && (leads || code == tenure::exit_codes::ok))
      requests_.push_back({leader, from, fleet_.now(), code});
    std::cout << command.out() << command.err() << std::flush;
    return code == tenure::exit_codes::ok;
  }

  void kill_witness(lane beside) {
    schedule_.begin({.kind = fault_kind::kill, .whom = witnesses_lane, .detail = name_of(beside)},
                    [this, beside] { return !fleet_.sidecars().ending(beside); });
    fleet_.sidecars().kill(beside);
  }

  void pause_witness(lane beside) {
    schedule_.begin({.kind = fault_kind::pause, .whom = witnesses_lane, .detail = name_of(beside)}, after_a_while(),
                    [this, beside] { fleet_.sidecars().process(beside).thaw(); });
    fleet_.sidecars().process(beside).freeze();
  }

  void cut_off(lane whom, support::fault way, const char* name, std::function<bool()> is_over) {
    schedule_.begin({.kind = fault_kind::partition, .whom = whom, .detail = name}, std::move(is_over),
                    [this, whom] { fleet_.proxy(whom).set(support::fault::none); });
    fleet_.proxy(whom).set(way);
  }

  /// Stops the leader, and keeps the others away until `chosen` leads. The scheduler polls, so it seldom wins unaided.
  void favour(lane chosen, lane leader) {
    if (leader == chosen) return;
    // client-go keeps a connection that an earlier partition silenced for 45 seconds.
    fleet_.proxy(chosen).reset_open_connections();
    const auto it_leads = [this, chosen, too_late = schedule_.after(support::patience)] {
      return fleet_.leader() == chosen || too_late();
    };
    for (lane whom = 0; whom < candidates; ++whom) {
      if (whom != leader && whom != chosen) cut_off(whom, support::fault::refuse, "refused", it_leads);
    }
    end_process(fault_kind::stop, leader, SIGTERM);
    schedule_.pass_time([&] { return !fleet_.ending(leader); });
    cut_off(leader, support::fault::refuse, "refused", it_leads);
  }

  void restart_server() {
    const auto restarted = std::async(std::launch::async, [this] { cluster_.restart_server(); }).share();
    schedule_.begin(
        {fault_kind::restart, servers_lane},
        [restarted] { return restarted.wait_for(0s) == std::future_status::ready; }, [restarted] { restarted.get(); });
  }

  void pause_etcd() {
    schedule_.begin({.kind = fault_kind::pause, .whom = servers_lane, .detail = "etcd"}, after_a_while(),
                    [this] { cluster_.thaw_etcd(); });
    cluster_.freeze_etcd();
  }

  support::control_plane& cluster_;
  fleet& fleet_;
  dice dice_;
  fault_schedule schedule_{[this] { return fleet_.now(); }, [this] { fleet_.supervise(); }};
  lease_padding padding_{cluster_};
  std::size_t episodes_ = 0;
  std::vector<padding> paddings_;
  std::vector<handover_request> requests_;
};

}  // namespace chaos
