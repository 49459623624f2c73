#pragma once

#include <csignal>

#include <chrono>
#include <cstdint>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "plan.hpp"
#include "samples.hpp"
#include "support/fixture/history.hpp"
#include "testbed.hpp"

namespace bench {

enum class subject { tenure, scheduler };

/// How the candidates for one Lease are started.
struct contest {
  subject who = subject::tenure;
  lease prize{testbed::plain};
  tenure::timings timings{};
  std::vector<std::string> flags{};
  std::uint16_t port = 0;               ///< A proxy's, or zero for the server's own.
  std::string token{};                  ///< A ServiceAccount's, or empty for the administrator's.
  std::vector<std::string> launcher{};  ///< A command that executes the rest of its line.
};

/// A `contender` or a stock `kube-scheduler`.
class replica {
 public:
  replica(const testbed& bed, const contest& rules) : who_{rules.who}, process_{command(bed, rules)} {}

  [[nodiscard]] const support::process& process() const { return process_; }

  /// Returns once it has looked at the Lease, or is about to.
  void await_campaign() const { await(who_ == subject::tenure ? " leads" : "attempting to acquire"); }

  /// When it began to lead, on the monotonic clock. For the scheduler that is when this call sees it say so.
  std::chrono::nanoseconds await_term() const {  // NOLINT(modernize-use-nodiscard)
    if (who_ == subject::tenure) return support::expect_event(process_, "started").at;
    await("successfully acquired lease");
    return support::monotonic_now();
  }

 private:
  static std::vector<std::string> command(const testbed& bed, const contest& rules) {
    std::vector<std::string> words{program("contender"), "--name=" + rules.prize.name};
    std::string prefix = "--";
    if (rules.who == subject::scheduler) {
      prefix = "--leader-elect-";
      words = {support::require_program("kube-scheduler"), "--secure-port=0", "--kube-api-qps=1000",
               prefix + "resource-namespace=" + rules.prize.space, prefix + "resource-name=" + rules.prize.name};
    }
    const auto kubeconfig =
        bed.cluster().kubeconfig({.token = rules.token, .port = rules.port, .namespace_name = rules.prize.space});
    words.insert(words.end(), {"--kubeconfig=" + kubeconfig,
                               prefix + "lease-duration=" + tenure::format_duration(rules.timings.lease_duration),
                               prefix + "renew-deadline=" + tenure::format_duration(rules.timings.renew_deadline),
                               prefix + "retry-period=" + tenure::format_duration(rules.timings.retry_period)});
    words.insert(words.end(), rules.flags.begin(), rules.flags.end());
    words.insert(words.begin(), rules.launcher.begin(), rules.launcher.end());
    return words;
  }

  void await(const std::string& text) const {
    // A scheduler at tolerant timings looks only once a minute.
    if (process_.wait_for_text(support::stream::err, text, 2 * support::patience)) return;
    throw std::runtime_error{"a replica never said \"" + text + "\". It wrote:\n" + process_.err()};
  }

  subject who_;
  support::process process_;
};

/// A Lease that is passed on from one fresh process to the next.
class relay {
 public:
  relay(const testbed& bed, contest rules) : bed_{bed}, rules_{std::move(rules)}, leader_{bed_, rules_} {
    leader_.await_term();
  }

  /// Seconds from SIGTERM until a standby leads. `settle` is called once the standby is there.
  template <class Settle>
  double hand_over(Settle settle) {
    auto standby = new_standby();
    settle();
    const auto signalled = support::monotonic_now();
    leader_.process().signal(SIGTERM);
    const auto started = standby.await_term();
    leader_.process().wait();
    leader_ = std::move(standby);
    return seconds(started - signalled);
  }

  /// Kills the leader. Seconds from the time in its last renewal until a standby leads, less the lease duration.
  double crash() {
    auto standby = new_standby();
    // First the leader renews, or the standby's wait would count from its own start.
    std::this_thread::sleep_for(rules_.timings.retry_period);
    sleep_to_a_random_phase();
    leader_.process().stop(SIGKILL);
    std::this_thread::sleep_for(rules_.timings.retry_period);  // A renewal in flight lands.
    const auto renewed = time_in(bed_.read(rules_.prize).at("spec").at("renewTime"));
    const auto renewed_monotonic = support::monotonic_now() - (wall_now() - renewed);
    const auto started = standby.await_term();
    leader_ = std::move(standby);
    return seconds(started - renewed_monotonic - rules_.timings.lease_duration);
  }

  /// client-go looks every 1 to 2.2 retry periods, so a fixed wait would decide the result.
  void sleep_to_a_random_phase() const {
    std::random_device random;
    std::this_thread::sleep_for(rules_.timings.retry_period * std::uniform_real_distribution{0.0, 2.2}(random));
  }

 private:
  [[nodiscard]] replica new_standby() const {
    replica standby{bed_, rules_};
    standby.await_campaign();
    return standby;
  }

  const testbed& bed_;
  contest rules_;
  replica leader_;
};

}  // namespace bench
