#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include <tenure/election/time.hpp>
#include <tenure/elector/status.hpp>

namespace tenure::detail {

/// Decides what a leader does while a runnable that it relies on, such as its cache, has a fault. Pure.
///
/// The fault counts only while the Lease is being renewed, since an outage of the store is nobody's fault. The leader
/// never just steps down: it asks for a handover, for which a standby that has the fault too does not come forward.
class unfit_leader {
 public:
  /// Long enough for a cause that all replicas share to have reached the standbys, and for a cache to recover from an
  /// outage.
  static constexpr duration patience = std::chrono::seconds{20};
  /// After a handover for this reason. A fault that comes with leading would otherwise pass the Lease round for ever.
  static constexpr duration rest = std::chrono::minutes{10};

  struct verdict {
    bool fails_readiness = false;
    bool asks_for_handover = false;
  };

  /// Call it about once a second while there is a fault, and once afterwards. A wish lasts for `lease_duration`.
  [[nodiscard]] verdict weigh(bool has_fault, const election_status& election, duration lease_duration, instant now) {
    const bool leads = election.role == role::leader;
    if (ask_at_ > now && (!leads || election.terms != term_)) rests_until_ = now + rest;
    if (!has_fault || !leads || election.fault || election.terms != term_) {
      term_ = election.terms;
      renewals_at_fault_.reset();
      counts_from_ = never;
      ask_at_ = long_ago;
      if (!has_fault || !leads || election.fault) return {};
    }
    if (!renewals_at_fault_) renewals_at_fault_ = election.renewals;
    if (counts_from_ == never && election.renewals > *renewals_at_fault_) counts_from_ = now;
    if (now < after(counts_from_, patience)) return {};
    const bool asks = now >= ask_at_ && now >= rests_until_;
    if (asks) ask_at_ = now + 2 * lease_duration;
    return {.fails_readiness = true, .asks_for_handover = asks};
  }

 private:
  std::uint64_t term_ = 0;
  std::optional<std::uint64_t> renewals_at_fault_;
  instant counts_from_ = never;  // The first renewal that was acknowledged during the fault.
  instant ask_at_ = long_ago;    // Until then the last wish may be open.
  instant rests_until_ = long_ago;
};

}  // namespace tenure::detail
