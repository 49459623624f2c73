#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include <tenure/manager/detail/group_registry.hpp>
#include <tenure/manager/stop_plan.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// Stops a manager's groups as its plan says, in time that is linear in their number. But for `halt`, it runs on the
/// manager's own thread. Its caller holds the manager's mutex.
class stop_sequence {
 public:
  stop_sequence(manager_context& context, const group_registry& groups, stop_order plan)
      : context_{context}, groups_{groups}, plan_{std::move(plan)} {}

  /// At the moment of the stop, on whichever thread causes it: nothing more starts, and standbys withdraw.
  void halt() const {
    const instant deadline = after(*context_.stop.began_at(), context_.options.grace_period);
    for (const auto& one : groups_.all()) {
      one->expect_limit(deadline);
      if (!one->working() || (plan_.leader_first && one->which() == stage::leader)) one->stop();
    }
    context_.changed.notify_all();
  }

  /// Returns when every group has ended. A replica that was never ready has no traffic to wait out.
  void run(manager_lock& lock, bool was_ready) const {
    const instant began = *context_.stop.began_at();
    const instant servers_stop_at = was_ready ? after(began, context_.options.shutdown_delay) : long_ago;
    instant deadline = after(began, context_.options.grace_period);
    for (const auto& step : plan_.steps) {
      if (step) {
        if (*step != stage::leader) context_.wait_until(lock, servers_stop_at, [] { return false; });
        stop_stage(lock, *step, deadline);
      } else {
        // The releases' time is not charged to the stages that come after them.
        const instant before = context_.threads->now();
        release(lock);
        deadline = after(deadline, context_.threads->now() - before);
      }
    }
  }

 private:
  void stop_stage(manager_lock& lock, stage which, instant deadline) const {
    const auto& groups = groups_.of(which);
    for (const auto& one : groups) {
      // An elector counts the grace period from its own stop, which is too late if others went first.
      if (!one->has_election() || !plan_.leader_first) one->limit(deadline);
      one->stop();
    }
    for (const auto& one : groups) context_.changed.wait(lock, [&] { return !one->working(); });
    if (which != stage::leader || groups.empty()) return;
    context_.log->say(event_kind::info, [] { return "no leader work runs"; });
  }

  void release(manager_lock& lock) const {
    const auto& groups = groups_.of(stage::leader);
    context_.may_release = true;
    for (const auto& one : groups) one->release();
    for (const auto& one : groups) context_.changed.wait(lock, [&] { return one->current() == group::state::ended; });
    if (context_.stop.result().unreleased.empty()) return;
    context_.log->say(event_kind::warning, [this] { return unreleased_text(); });
  }

  [[nodiscard]] std::string unreleased_text() const {
    const auto& leases = context_.stop.result().unreleased;
    const std::size_t named = std::min<std::size_t>(leases.size(), 5);
    std::string text = leases.size() == 1 ? "1 Lease was" : std::to_string(leases.size()) + " Leases were";
    text += " not released, so the next leader must wait for expiry: ";
    for (std::size_t i = 0; i < named; ++i) text += (i == 0 ? "" : ", ") + in_quotes(leases[i]);
    return named == leases.size() ? text : text + " and " + std::to_string(leases.size() - named) + " more";
  }

  manager_context& context_;
  const group_registry& groups_;
  const stop_order plan_;
};

}  // namespace tenure::detail
