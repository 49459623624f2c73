#pragma once

#include <csignal>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <future>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "bare_writer.hpp"
#include "probes.hpp"
#include "replica.hpp"
#include "report.hpp"

// How fast a witness passes a dead leader's Leases on, and what it costs meanwhile.

namespace bench {

/// Two pods, each with a resume file and a witness. Their leaders are killed in turn.
class witnessed_relay {
 public:
  witnessed_relay(const testbed& bed, contest rules, std::size_t leases = 1)
      : bed_{bed}, rules_{std::move(rules)}, leases_{leases}, witnesses_{start_witness(0), start_witness(1)} {
    const bool has_shards =
        std::ranges::any_of(rules_.flags, [](const auto& it) { return it.starts_with("--shards"); });
    if (leases > 1) rules_.flags.emplace_back("--manager");
    for (std::size_t more = 1; more < leases && !has_shards; ++more)
      rules_.flags.push_back("--name=" + unique_name("lease"));
    await_all_terms(leader_.emplace(bed_, rules_in(pod_)));
  }

  [[nodiscard]] const support::process& leaders_witness() const { return witnesses_.at(pod_); }

  /// Seconds from SIGKILL until the standby works under every Lease. `settle(leader)` is called once the standby is
  /// there.
  template <class Settle>
  double crash(Settle settle) {
    pod_ = 1 - pod_;
    replica standby{bed_, rules_in(pod_)};
    standby.await_campaign();
    settle(leader_->process());
    const auto killed = support::monotonic_now();
    leader_->process().signal(SIGKILL);
    const auto started = await_all_terms(standby);
    leader_->process().wait();
    leader_ = std::move(standby);
    return seconds(started - killed);
  }

 private:
  [[nodiscard]] std::string file_flag(std::size_t pod) const {
    return "--resume-file=" + volume_ / std::to_string(pod);
  }

  [[nodiscard]] support::process start_witness(std::size_t pod) const {
    return support::process{
        {program("tenure"), "witness", file_flag(pod), "--kubeconfig=" + bed_.kubeconfig(rules_.prize.space)}};
  }

  [[nodiscard]] contest rules_in(std::size_t pod) const {
    auto rules = rules_;
    rules.flags.push_back(file_flag(pod));
    return rules;
  }

  /// When the last of its terms began.
  std::chrono::nanoseconds await_all_terms(const replica& one) const {  // NOLINT(modernize-use-nodiscard)
    std::size_t terms = 0;
    std::chrono::nanoseconds latest{};
    const auto is_last = [&](std::string_view text) {
      const auto line = support::parse_line(text);
      if (!line || line->event != "started") return false;
      latest = std::max(latest, line->at);
      return ++terms == leases_;
    };
    if (one.process().wait_for_line(support::stream::out, is_last)) return latest;
    throw std::runtime_error{"a standby did not take over. A witness wrote:\n" + witnesses_.at(1 - pod_).err()};
  }

  const testbed& bed_;
  contest rules_;
  std::size_t leases_;
  support::scratch volume_;
  std::array<support::process, 2> witnesses_;
  std::size_t pod_ = 0;  // The leader's.
  std::optional<replica> leader_;
};

/// Seconds from SIGKILL until a second scheduler leads.
inline double scheduler_crash(const testbed& bed, const tenure::timings& timings) {
  const contest rules{.who = subject::scheduler, .timings = timings};
  const replica leader{bed, rules};
  leader.await_term();
  const replica standby{bed, rules};
  standby.await_campaign();
  const auto killed = support::monotonic_now();
  leader.process().stop(SIGKILL);
  std::this_thread::sleep_for(timings.lease_duration / 2);  // The whole wait would outlast `await_term`'s patience.
  return seconds(standby.await_term() - killed);
}

inline void measure_idle_witness(const testbed& bed, const plan& size, report& out) {
  const contest rules{.prize = {testbed::audited}, .timings = tenure::presets::tolerant};
  const witnessed_relay pods{bed, rules};
  const auto& witness = pods.leaders_witness();
  std::this_thread::sleep_for(2s);  // It checks its rights, and the thread that logged ends.
  const auto began = wall_now();
  const long woken_before = wake_ups(witness);
  std::this_thread::sleep_for(size.witness.idle_window);
  const long woken = wake_ups(witness) - woken_before;
  const auto asked = bed.requests(rules.prize, began, wall_now());
  const double memory = peak_resident_mib(witness);
  out.add({"An idle witness, in " + tenure::format_duration(size.witness.idle_window),
           fixed(memory, 1) + " MiB, " + std::to_string(asked.others + asked.watches) + " requests, " +
               std::to_string(woken) + " wake-ups"});
}

inline void measure_witness(const testbed& bed, const plan& size, report& out) {
  const auto& sizes = size.witness;
  auto scheduler = std::async(std::launch::async, [&] { return scheduler_crash(bed, sizes.scheduler_timings); });
  measure_idle_witness(bed, size, out);  // Meanwhile the schedulers start, which would disturb a timing.

  bare_writer floor{bed, {testbed::plain}};
  samples bare;
  const auto time_crashes = [&](std::vector<std::string> flags, std::size_t leases, int count, const auto& settle) {
    witnessed_relay pods{bed, {.timings = tenure::presets::tolerant, .flags = std::move(flags)}, leases};
    samples trials;
    for (int trial = 0; trial < count; ++trial) trials.add(pods.crash(settle));
    return trials;
  };
  const auto one = time_crashes({}, 1, sizes.crashes, [&](const support::process& /*leader*/) {
    std::this_thread::sleep_for(50ms);  // The standby and the witness open their watches.
    bare.add(floor.put());
    std::this_thread::sleep_for(25ms);
  });
  const auto settle = [](const support::process& /*leader*/) { std::this_thread::sleep_for(1s); };
  const auto many = time_crashes({}, sizes.leases, sizes.other_crashes, settle);
  const std::vector<std::string> spread{"--spread=" + unique_name("group")};
  const auto one_spread = time_crashes(spread, 1, 4 * sizes.other_crashes, settle);
  const auto many_spread =
      time_crashes({"--spread=" + unique_name("group")}, sizes.leases, sizes.other_crashes, settle);
  const auto one_shard = time_crashes({"--shards=1"}, 1, 4 * sizes.other_crashes, settle);
  const auto many_shards =
      time_crashes({"--shards=" + std::to_string(sizes.leases)}, sizes.leases, sizes.other_crashes, settle);
  const auto ballast = std::to_string(sizes.resident_mib);
  const auto large =
      time_crashes({"--leading-mib=" + ballast}, 1, sizes.other_crashes, [&](const support::process& leader) {
        if (!leader.wait_for_text(support::stream::err, "resident")) throw std::runtime_error{"a leader got no memory"};
        settle(leader);
      });

  const auto count = std::to_string(sizes.leases);
  out.add({"A crash with a witness", one.summary(),
           "bare write: " + time_text(bare.median()) + "; client-go, one trial: " + time_text(scheduler.get())});
  out.add({"With " + count + " Leases", many.summary()});
  out.add_detail({"In a spread, with one Lease", one_spread.summary()});
  out.add_detail({"In a spread, with " + count + " Leases", many_spread.summary()});
  out.add_detail({"With one shard", one_shard.summary()});
  out.add_detail({"With " + count + " shards", many_shards.summary()});
  out.add({"With " + ballast + " MiB resident", large.summary()});
}

}  // namespace bench
