#pragma once

#include <functional>
#include <memory>
#include <string>

#include <tenure/elector/detail/election.hpp>
#include <tenure/manager/options.hpp>
#include <tenure/manager/stop_plan.hpp>
#include <tenure/spread/detail/shard_layout.hpp>

namespace tenure::detail {

/// Gives `setup` the manager's policies, and makes an election for that Lease, on `wrapped` if that is not null. Sends
/// nothing. Throws `settings_error`.
using election_factory =
    std::function<std::shared_ptr<election>(const lease_id&, any_lock* wrapped, election_setup& setup)>;

/// All that a manager is made of, whatever its policies.
struct manager_setup {
  std::shared_ptr<runtime> threads{};
  manager_options options{};
  election_factory make_election{};
  lock_maker make_lock{};
  std::function<moment()> clock{};
  bool waits = true;  ///< As the shutdown policy says.
  stop_order plan{};
};

}  // namespace tenure::detail
