#pragma once

#include <algorithm>
#include <chrono>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/detail/config.hpp>
#include <tenure/election/detail/bidder.hpp>
#include <tenure/election/detail/jitter.hpp>
#include <tenure/election/detail/machine_io.hpp>

namespace tenure::detail {

struct lease_id {
  std::string namespace_name;
  std::string name;

  friend auto operator<=>(const lease_id&, const lease_id&) = default;
};

struct sharded_job {
  std::string namespace_name;
  std::string name;             ///< Its shards' Leases are `<name>-<index>`.
  std::uint32_t count;          ///< 0 if it runs without shards.
  std::string unsharded_lease;  ///< May be empty.
};

/// Decides when a replica with shards may lead, so that no key has two owners while the number of shards changes.
///
/// A replica with other shards needs one of the same Leases, or the unsharded one, or a *surplus* one past the last
/// shard. So a layout keeps them all (`layout_tag.hpp`), and a replica bids and renews only while each is kept for
/// longer than a term could last. Replicas that know nothing of this wait, as for any holder. Those of another layout
/// take all the Leases, each once it is released or has expired, before they lead any.
///
/// Renewals keep most Leases. For the rest it works in rounds: it reads them, and if no outsider has any, writes them.
/// It reads no clock and asks no store.
class layout_keeper {
 public:
  struct request {
    lease_id lease;
    request_kind kind;
    store_version version{};
    record value{};
  };

  explicit layout_keeper(std::uint64_t seed) : random_{seed} {}

  /// Before all else.
  void add(const sharded_job& job, const timings& periods);

  // For the electors.

  /// Takes note of a state, and gives it as an elector of this layout is to see it.
  [[nodiscard]] read_result see(const lease_id& id, read_result state, moment now);
  /// What to store for an elector's record.
  [[nodiscard]] record stored_form(const lease_id& id, record plain) const;
  /// Takes the answer to a write of a stored form.
  void on_written(const request& write, const write_result& result, instant sent, moment now);
  /// Whether a term may be begun or renewed by a write that is sent now.
  [[nodiscard]] bool admits(instant now);

  // The rounds.

  /// False if none is due.
  [[nodiscard]] bool begin_round(instant now);
  /// What to send, once all before it has been answered. Nothing ends the round.
  [[nodiscard]] std::vector<request> next(moment now);
  void on_read(const request& read, const read_result& result, moment now);
  void on_round_written(const request& write, const write_result& result, instant sent, moment now);
  [[nodiscard]] const timings& longest() const { return longest_; }
  /// Why the last round failed. Empty if it did not.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }

 private:
  enum class role : std::uint8_t { shard, unsharded, surplus };
  enum class progress : std::uint8_t { unread, read, recalled, done };

  struct lease {
    role is;
    bidder judge;
    std::optional<std::pair<std::string, std::uint32_t>> surplus_of{};  // The job's name, and the index.
    record stored{};
    instant seen_at = long_ago;
    instant changed_at = long_ago;
    instant kept_until = long_ago;
    bool is_ours = false;          // Its record is of this layout.
    bool had_outsider = false;     // Since it was last ours.
    bool holder_is_alive = false;  // It has been seen to write.
    bool is_left_out = false;      // It does not exist, or this account could not lead by it either.
    bool was_read = false;
    request_kind refused = request_kind::none;  // What the store has kept forbidding since `refused_at`.
    instant refused_at = never;
    progress step = progress::done;
    int conflicts = 0;

    [[nodiscard]] bool has_untagged_holder() const;
  };

  lease& add_lease(const lease_id& id, role is);
  void add_surplus(const std::string& namespace_name, const std::string& job, std::uint32_t index);
  void forget_keeping();
  void on_allowed(lease& used, request_kind kind);
  void on_failure(lease& failed, request_kind kind, const failure& fault, instant now);
  [[nodiscard]] bool is_kept_until(instant time);
  [[nodiscard]] bool shares_with_untagged() const;
  [[nodiscard]] bool untagged_have_same_shards() const;
  [[nodiscard]] bool can_take_all_of(std::string_view layout) const;
  [[nodiscard]] bool is_blocked(const lease& wanted, instant now) const;
  [[nodiscard]] request write_for(const lease_id& id, lease& wanted, moment now);
  /// How long a write keeps a Lease beyond a term. A round begins when only D of that is left, so an outage that
  /// outlasts it has ended the terms anyway.
  [[nodiscard]] duration slack() const { return 4 * longest_.retry_period + longest_.renew_deadline; }

  jitter random_;
  std::map<lease_id, sharded_job> jobs_;
  std::string name_;
  timings longest_{{}, {}, {}};
  std::map<lease_id, lease> leases_;
  instant all_kept_until_ = long_ago;  // It may be too early.
  bool is_beside_untagged_ = false;    // Replicas that write no tag have proved to have the same shards.
  bool is_dormant_ = false;            // No job has shards, or has had any.
  instant next_round_at_ = long_ago;
  instant ask_refused_at_ = never;  // When the Leases that are left out for a refusal are tried again.
  std::string obstacle_;
  std::string fault_;  // In this round.
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/spread/detail/layout_keeper.ipp>
#endif
