#pragma once

#include <csignal>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "plan.hpp"
#include "probes.hpp"
#include "report.hpp"
#include "support/fixture/proxy.hpp"
#include "testbed.hpp"

// Many Leases under one manager, each with running work: on a slow link, in a spread, and at a stop.

namespace bench {

/// Leases in a namespace of their own.
struct lease_set {
  const testbed& bed;
  int count = 0;
  tenure::timings timings{};
  std::string space = bed.cluster().new_namespace();

  [[nodiscard]] long still_held() const {
    const auto list = bed.read({space, ""});
    return std::ranges::count_if(list.at("items"),
                                 [](const json& each) { return !each.at("spec").value("holderIdentity", "").empty(); });
  }
};

/// One run of `manager-load`.
class managed_load {
 public:
  /// `port` is a proxy's, or zero for the server's own.
  managed_load(const lease_set& leases, std::uint16_t port, const std::vector<std::string>& more_arguments = {})
      : child_{command(leases, port, more_arguments)} {}

  [[nodiscard]] const support::process& process() const { return child_; }

  /// Each time that it has said `what`, by Lease.
  [[nodiscard]] std::map<int, std::vector<std::chrono::nanoseconds>> said(const std::string& what) const {
    std::map<int, std::vector<std::chrono::nanoseconds>> times;
    std::istringstream words{child_.out()};
    std::string kind;
    int lease = 0;
    for (long long at = 0; words >> kind >> lease >> at;) {
      if (kind == what) times[lease].emplace_back(at);
    }
    return times;
  }

  void await_terms(int count) const {
    const auto give_up = std::chrono::steady_clock::now() + 2 * support::patience;
    while (std::ssize(said("started")) < count) {
      if (!child_.running() || std::chrono::steady_clock::now() > give_up) {
        throw std::runtime_error{"manager-load did not get its Leases. It wrote:\n" + child_.err().substr(0, 4000)};
      }
      std::this_thread::sleep_for(250ms);
    }
  }

  /// Gives the CPU time that the stop took, in seconds.
  double stop() const {  // NOLINT(modernize-use-nodiscard)
    const std::string label = "stop-cpu ";
    child_.stop(SIGTERM);
    const auto text = child_.out();
    const auto at = text.rfind(label);
    if (at == std::string::npos)
      throw std::runtime_error{"manager-load did not stop:\n" + child_.err().substr(0, 4000)};
    return std::stod(text.substr(at + label.size())) / 1e9;
  }

 private:
  static std::vector<std::string> command(const lease_set& leases, std::uint16_t port,
                                          const std::vector<std::string>& more_arguments) {
    std::vector<std::string> words{program("manager-load"),
                                   leases.bed.cluster().kubeconfig({.port = port, .namespace_name = leases.space}),
                                   "work-", std::to_string(leases.count)};
    const auto& t = leases.timings;
    for (const auto span : {t.lease_duration, t.renew_deadline, t.retry_period}) {
      words.push_back(tenure::format_duration(span));
    }
    words.insert(words.end(), more_arguments.begin(), more_arguments.end());
    return words;
  }

  support::process child_;
};

inline void measure_memory_with_work(const testbed& bed, const plan& size, report& out) {
  const lease_set leases{bed, size.many_leases, size.steady};
  const managed_load run{leases, 0};
  run.await_terms(leases.count);
  std::this_thread::sleep_for(size.link_window / 4);
  const double memory = peak_resident_mib(run.process());
  out.add({std::to_string(leases.count) + " Leases with work", fixed(memory, 1) + " MiB"});
}

/// The round trip grows once all the Leases are held.
inline void measure_round_trip(const lease_set& leases, duration round_trip, const plan& size, report& out) {
  support::proxy link{leases.bed.cluster().port()};
  const managed_load run{leases, link.port()};
  run.await_terms(leases.count);
  link.set_latency(round_trip / 2);
  std::this_thread::sleep_for(size.link_window);
  const double memory = peak_resident_mib(run.process());
  run.stop();
  const auto lost = run.said("lost").size();
  const auto held = leases.still_held();
  out.add({std::to_string(leases.count) + " at a round trip of " + tenure::format_duration(round_trip),
           std::to_string(lost) + " lost, " + std::to_string(held) + " unreleased, " +
               std::to_string(link.counts().connections) + " connections, " + fixed(memory, 1) + " MiB"});
}

inline void measure_join(const testbed& bed, const plan& size, report& out) {
  constexpr duration round_trip = 50ms;
  const lease_set leases{bed, size.many_leases, size.steady};
  support::proxy link{leases.bed.cluster().port()};
  link.set_latency(round_trip / 2);
  const managed_load first{leases, link.port(), {"group"}};
  first.await_terms(leases.count);
  const managed_load second{leases, link.port(), {"group"}};
  second.await_terms(leases.count / 2);

  // Whether work starts or ends, by Lease and time.
  std::map<int, std::map<std::chrono::nanoseconds, bool>> changes;
  for (const auto* replica : {&first, &second}) {
    for (const std::string what : {"started", "stopped", "lost"}) {
      for (const auto& [lease, times] : replica->said(what)) {
        for (const auto time : times) changes[lease][time] = what == "started";
      }
    }
  }
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  samples gaps;
  for (const auto& [lease, in_order] : changes) {
    std::optional<std::chrono::nanoseconds> ended;
    bool works = false;
    for (const auto& [time, starts] : in_order) {
      out.require(std::exchange(works, starts) != starts, "a Lease's work ran on two replicas at once");
      if (starts && ended) gaps.add(seconds(time - *ended));
      ended = time;
    }
    if (!works && ended) gaps.add(seconds(now - *ended));
  }
  const auto lost = first.said("lost").size() + second.said("lost").size();
  out.add({"Time without a leader, in a spread of " + std::to_string(leases.count),
           "p50 " + time_text(gaps.median()) + ", max " + time_text(gaps.percentile(100)) + gaps.count_text() + "; " +
               std::to_string(lost) + " lost"});
}

inline void measure_link(const testbed& bed, const plan& size, report& out) {
  measure_memory_with_work(bed, size, out);
  measure_round_trip({bed, size.many_leases, size.steady}, 50ms, size, out);
  measure_round_trip({bed, size.many_leases, size.steady}, 200ms, size, out);
  measure_round_trip({bed, size.many_leases / 10, size.steady}, 500ms, size, out);
}

inline void measure_stop(const testbed& bed, const plan& size, report& out) {
  long held = 0;
  const auto cpu_of_stop = [&](int count) {
    const lease_set leases{bed, count, tenure::presets::tolerant};
    const managed_load run{leases, 0};
    run.await_terms(count);
    const double cpu = run.stop();
    held += leases.still_held();
    return cpu;
  };
  const int few = size.many_leases, many = 10 * few;
  const double small = cpu_of_stop(few), large = cpu_of_stop(many);
  out.add({"CPU to stop with " + std::to_string(many) + " Leases",
           time_text(large) + "; " + std::to_string(held) + " unreleased",
           std::to_string(few) + " Leases: " + time_text(small)});
}

}  // namespace bench
