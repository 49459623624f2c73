#pragma once

#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>

#include "bare_writer.hpp"
#include "replica.hpp"
#include "report.hpp"

// What binding a client to a term costs, and what the fence costs.

namespace bench {

/// An account with its fence installed, and the ConfigMap `data`.
class fenced_account {
 public:
  explicit fenced_account(const testbed& bed) : cluster_{bed.cluster()} {
    static_cast<void>(
        cluster_.request("POST", "/api/v1/namespaces/" + space_ + "/configmaps", R"({"metadata":{"name":"data"}})")
            .json());
    cluster_.apply(
        support::run({program("tenure"), "fence", "--service-account=operator", "--namespace=" + space_}).out);
  }
  fenced_account(const fenced_account&) = delete;
  fenced_account& operator=(const fenced_account&) = delete;

  /// The policy would slow the writes of later groups.
  ~fenced_account() {
    const std::string policies = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
    cluster_.request("DELETE", policies + "/tenure-fence." + space_ + ".operator");
  }

  [[nodiscard]] const std::string& space() const { return space_; }
  [[nodiscard]] const std::string& token() const { return token_; }
  [[nodiscard]] std::string kubeconfig() const {
    return cluster_.kubeconfig({.token = token_, .namespace_name = space_});
  }

 private:
  const support::control_plane& cluster_;
  std::string space_ = cluster_.new_namespace();
  std::string token_ =
      cluster_.service_account(space_, "operator", {support::rbac_rule{}, {"", {"configmaps"}, {"patch"}}});
};

inline void measure_fenced_writes(const fenced_account& account, int leases, const plan& size, report& out) {
  const auto ran = support::run(
      {program("fenced-writes"), account.kubeconfig(), std::to_string(leases), std::to_string(size.fenced_writes)});
  if (ran.code != 0) throw std::runtime_error{ran.err};
  std::map<std::string, samples> times;
  std::istringstream lines{ran.out};
  std::string kind;
  for (double taken = 0; lines >> kind >> taken;) times[kind].add(taken);

  const auto median_of = [&](const std::string& way) { return time_text(times[way].median()); };
  const auto plain = "plain: " + median_of("plain");
  if (leases == 1) out.add({"A bound write", median_of("bound"), plain});
  out.add(
      {"A fenced write, " + std::to_string(leases) + (leases == 1 ? " Lease" : " Leases"), median_of("fenced"), plain});
}

inline void measure_fenced_handover(const testbed& bed, const fenced_account& account, const plan& size, report& out) {
  bare_writer writer{bed, {account.space()}};
  relay fenced{bed, {.prize = {account.space()}, .flags = {"--fence"}, .token = account.token()}};
  relay unfenced{bed, {.prize = {account.space()}, .token = account.token()}};
  samples floor;
  const auto settle = [&] {
    std::this_thread::sleep_for(50ms);
    floor.add(writer.put());
    std::this_thread::sleep_for(25ms);
  };
  samples with;
  samples without;
  for (int trial = 0; trial < size.handovers / 2; ++trial) {
    with.add(fenced.hand_over(settle));
    without.add(unfenced.hand_over(settle));
  }
  out.add({"A fenced stop", with.summary(),
           "unfenced: " + time_text(without.median()) + "; bare write: " + time_text(floor.median())});
}

inline void measure_fence(const testbed& bed, const plan& size, report& out) {
  measure_fenced_handover(bed, fenced_account{bed}, size, out);
  for (const int leases : {1, 64}) measure_fenced_writes(fenced_account{bed}, leases, size, out);
}

}  // namespace bench
