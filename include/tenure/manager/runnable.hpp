#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/election/timings.hpp>
#include <tenure/spread/shard.hpp>

namespace tenure {

/// When a runnable starts and stops. Stages start in this order, each once the one before is ready.
enum class stage {
  probes,    ///< Health and metrics servers.
  webhooks,  ///< Servers that the API server, or anyone else, calls.
  caches,    ///< What the work reads. A standby fills them before it campaigns.
  tasks,     ///< Work for every replica.
  leader,    ///< Work under a Lease.
};

/// The value's name.
[[nodiscard]] constexpr std::string_view to_string(stage which) noexcept {
  switch (which) {
    case stage::probes: return "probes";
    case stage::webhooks: return "webhooks";
    case stage::caches: return "caches";
    case stage::tasks: return "tasks";
    case stage::leader: return "leader";
  }
  return "unknown";
}

struct election_handle;

namespace detail {
struct fault_signal;
}  // namespace detail

/// How a runnable says that it is ready: a server listens, a cache is filled, leader work has recovered its state.
/// Copyable, thread-safe, and harmless to call again or late.
class ready_signal {
 public:
  /// The manager makes these. Make your own to test a runnable alone.
  explicit ready_signal(std::function<void()> on_ready) noexcept : on_ready_{std::move(on_ready)} {}

  /// Says that the runnable is ready.
  void operator()() const {
    if (on_ready_) on_ready_();
  }

 private:
  friend detail::fault_signal;

  std::function<void()> on_ready_;
  std::function<void(const std::string&)> on_fault_;
};

namespace detail {

/// How a runnable that was ready tells its manager why this replica is unfit to lead for now.
struct fault_signal {
  static void listen(ready_signal& signal, std::function<void(const std::string&)> on_fault) {
    signal.on_fault_ = std::move(on_fault);
  }

  /// Repeat it about once a second. Empty text means that the fault is over.
  static void report(const ready_signal& signal, const std::string& why) {
    if (signal.on_fault_) signal.on_fault_(why);
  }
};

}  // namespace detail

/// A Lease of a controller's own. Left wholly empty, it means the manager's Lease.
struct lease_spec {
  std::string name{};                        ///< The Lease's name.
  std::string namespace_name{};              ///< Empty means the manager's.
  std::optional<tenure::timings> timings{};  ///< Nothing means the manager's.

  friend bool operator==(const lease_spec&, const lease_spec&) = default;
};

/// Where a runnable belongs. It must agree with what the runnable's own members say.
struct placement {
  /// Nothing means `leader`, or `tasks` for an object whose `need_leader_election()` is false.
  std::optional<tenure::stage> stage{};
  lease_spec lease{};  ///< Only for leader work.
  /// A `tenure::steering` for that Lease's election, if the manager has none and this is the Lease's first runnable.
  std::function<std::shared_ptr<void>(election_handle)> steering{};
  /// Makes this one shard of a job, under that shard's Lease. `lease` then gives the namespace, the timings, and the
  /// Lease that the job has when it runs without shards. No shard starts while replicas with other shards lead.
  /// `{NAME, 0, 0}` says that the job with the shards of that name runs without them now.
  std::optional<tenure::shard> shard{};
};

}  // namespace tenure
