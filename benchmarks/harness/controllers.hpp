#pragma once

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstddef>
#include <list>
#include <mutex>
#include <sstream>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <tenure/kubernetes.hpp>
#include <tenure/kubernetes/reconcile.hpp>

#include "bare_writer.hpp"
#include "parallel.hpp"
#include "probes.hpp"
#include "report.hpp"

// `publisher` beside kube-controller-manager's root CA publisher. Each has one worker, and no rate limit.

namespace bench::publishing {

namespace k8s = tenure::kubernetes;
using steady = std::chrono::steady_clock;

/// Counts the ConfigMaps of one name as they are made, by a watch.
class arrivals {
 public:
  arrivals(const k8s::client& api, const std::string& name)
      : watch_{[this, api, name](const std::stop_token& stop) {
          api.watch({"v1", "configmaps"}, {.field_selector = "metadata.name=" + name}, stop,
                    [this](const k8s::change& it) { hear(it.kind); });
        }} {
    wait_for(0);
  }

  /// When the latest came, once there have been `count`.
  steady::time_point wait_for(std::size_t count) {
    std::unique_lock lock{mutex_};
    if (!changed_.wait_for(lock, 10min, [&] { return is_synced_ && count_ >= count; })) {
      throw std::runtime_error{"only " + std::to_string(count_) + " ConfigMaps were published"};
    }
    return latest_;
  }

 private:
  void hear(k8s::change_kind kind) {
    const std::lock_guard lock{mutex_};
    is_synced_ = is_synced_ || kind == k8s::change_kind::synced;
    if (kind == k8s::change_kind::added) {
      ++count_;
      latest_ = steady::now();
    }
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_synced_ = false;
  std::size_t count_ = 0;
  steady::time_point latest_;
  std::jthread watch_;
};

struct cost {
  double cpu = 0;
  double time = 0;
  double mebibytes = 0;
};

struct costs {
  samples cpu;
  samples time;
  samples mebibytes;

  void add(const cost& round) {
    cpu.add(round.cpu);
    time.add(round.time);
    mebibytes.add(round.mebibytes);
  }
  [[nodiscard]] cost median() const { return {cpu.median(), time.median(), mebibytes.median()}; }
};

/// A control plane of its own, so that no other group meets its Namespaces.
class arena {
 public:
  [[nodiscard]] std::vector<std::string> ours() const {
    return {program("publisher"), "--kubeconfig=" + bed_.kubeconfig("default"), root_ca()};
  }

  [[nodiscard]] std::vector<std::string> theirs() const {
    return {support::require_program("kube-controller-manager"),
            "--kubeconfig=" + bed_.kubeconfig("default"),
            "--controllers=root-ca-certificate-publisher-controller",
            "--leader-elect-resource-name=" + unique_name("peer"),
            "--secure-port=0",
            "--kube-api-qps=1000000",
            "--kube-api-burst=1000000",
            root_ca()};
  }

  void add_namespaces(std::size_t count) {
    in_parallel(count, [&](std::size_t /*number*/) {
      k8s::must(api_.create({"v1", "namespaces"}, {{"metadata", {{"name", unique_name("n")}}}}));
    });
  }

  /// From the start of `command` until every Namespace has the ConfigMap `name`. It is then left running.
  cost publish(const std::vector<std::string>& command, const std::string& name) {
    const auto count = namespaces().size();
    arrivals made{api_, name};
    const auto began = steady::now();
    const auto& process = running_.emplace_back(command);
    const auto ended = made.wait_for(count);
    return {seconds(cpu_time(process)), seconds(ended - began), peak_resident_mib(process)};
  }

  void unpublish(const std::string& name) {
    const auto all = namespaces();
    in_parallel(all.size(), [&](std::size_t number) {
      k8s::must(api_.remove({"v1", "configmaps", k8s::key_of(all[number]).name}, name));
    });
  }

  /// The memory of `command` with only a new cluster's Namespaces. It leaves nothing behind.
  double idle_mebibytes(const std::vector<std::string>& command, const std::string& name) {
    const auto idle = publish(command, name);
    stop();
    unpublish(name);
    return idle.mebibytes;
  }

  void stop() {
    for (const auto& each : running_) each.stop(SIGTERM);
    running_.clear();
  }

  /// Hands over from the running publisher `trials` times, and deletes a ConfigMap in between. Gives the times from
  /// the signal to the repair, and adds bare writes from the same seconds to `floor`.
  samples repairs(int trials, samples& floor) {
    const auto all = namespaces();
    const k8s::resource last{"v1", "configmaps", k8s::key_of(all.back()).name};  // The replay comes to it last.
    arrivals made{api_, "published"};
    bare_writer writer{bed_, {testbed::plain}};
    samples times;
    for (std::size_t trial = 1; std::cmp_less_equal(trial, trials); ++trial) {
      await(running_.emplace_back(ours()), "campaigning");
      rest();
      for (int write = 0; write < 10; ++write) floor.add(writer.put());
      const auto signalled = steady::now();
      running_.front().signal(SIGTERM);
      await(running_.front(), "finishing");  // Or the leader might repair it.
      k8s::must(api_.remove(last, "published"));
      times.add(seconds(made.wait_for(all.size() + trial) - signalled));
      running_.front().wait();
      running_.pop_front();
    }
    rest();
    return times;
  }

  /// Waits until the publishers, and the server with them, have nothing left to do.
  void rest() const {
    const auto spent = [&] {
      auto sum = cpu_time(bed_.cluster().server());
      for (const auto& each : running_) sum += 10 * cpu_time(each);
      return sum;
    };
    const auto is_calm = [&] {
      const auto before = spent();
      std::this_thread::sleep_for(200ms);
      return spent() - before < 20ms;
    };
    if (!support::eventually(is_calm)) throw std::runtime_error{"the publisher does not come to rest"};
  }

  /// As the server counts them, without its own in kube-system's ConfigMaps, which come only at its start.
  [[nodiscard]] long config_map_writes() const {
    long total = 0;
    std::istringstream lines{bed_.cluster().request("GET", "/metrics").body};
    for (std::string line; std::getline(lines, line);) {
      const auto has = [&](const char* part) { return line.find(part) != std::string::npos; };
      if (line.starts_with("apiserver_request_total{") && has(R"(,resource="configmaps")") &&
          (has(R"("POST")") || has(R"("PUT")") || has(R"("PATCH")") || has(R"("APPLY")"))) {
        total += std::stol(line.substr(line.rfind(' ')));
      }
    }
    return total;
  }

  [[nodiscard]] json namespaces() const { return k8s::must(api_.list({"v1", "namespaces"}))["items"]; }

 private:
  [[nodiscard]] std::string root_ca() const {
    return "--root-ca-file=" + std::string{bed_.cluster().server_ca().file()};
  }

  static void await(const support::process& publisher, const std::string& text) {
    if (!publisher.wait_for_text(support::stream::err, text)) {
      throw std::runtime_error{"the publisher did not say " + text + ":\n" + publisher.err()};
    }
  }

  testbed bed_;
  k8s::client api_{k8s::connect({.kubeconfig = bed_.kubeconfig("default")})};
  std::list<support::process> running_;
};

inline void compare(std::size_t count, int rounds, int trials, bool is_for_manual, report& out) {
  const std::string their_name = "kube-root-ca.crt";
  arena site;
  const double their_idle = site.idle_mebibytes(site.theirs(), their_name);
  const double our_idle = site.idle_mebibytes(site.ours(), "published");
  site.add_namespaces(count);
  costs their_rounds;
  costs our_rounds;
  long writes_before = 0;
  for (int round = 0; round < rounds; ++round) {
    if (round > 0) {
      site.stop();
      site.unpublish(their_name);
      site.unpublish("published");
      site.rest();
    }
    // The peer goes first, since it would cache our ConfigMaps too.
    their_rounds.add(site.publish(site.theirs(), their_name));
    site.stop();
    site.rest();
    writes_before = site.config_map_writes();
    our_rounds.add(site.publish(site.ours(), "published"));
  }
  const auto theirs = their_rounds.median();
  const auto ours = our_rounds.median();
  samples floor;
  const auto repairs = site.repairs(trials, floor);
  const auto needless = site.config_map_writes() - writes_before - static_cast<long>(site.namespaces().size()) - trials;
  site.stop();

  const auto add = [&](const row& next) { is_for_manual ? out.add(next) : out.add_detail(next); };
  const auto beside = [](const std::string& value) { return "client-go: " + value; };
  add({"CPU for " + std::to_string(count) + " Namespaces", time_text(ours.cpu) + our_rounds.cpu.count_text(),
       beside(time_text(theirs.cpu))});
  add({"Time", time_text(ours.time), beside(time_text(theirs.time))});
  add({"Added memory", fixed(ours.mebibytes - our_idle, 1) + " MiB",
       beside(fixed(theirs.mebibytes - their_idle, 1) + " MiB")});
  add({"From SIGTERM to the standby's first repair", repairs.summary(), "bare write: " + time_text(floor.median())});
  out.require(needless == 0, "the publisher wrote though all was in order");
}

}  // namespace bench::publishing

namespace bench {

inline void measure_controllers(const testbed& /*shared*/, const plan& size, report& out) {
  publishing::compare(size.namespaces / 10, size.short_rounds, size.repairs, /*is_for_manual=*/false, out);
  publishing::compare(size.namespaces, size.long_rounds, size.repairs, /*is_for_manual=*/true, out);
}

}  // namespace bench
