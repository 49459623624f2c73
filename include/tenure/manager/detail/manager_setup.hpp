#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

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
  std::vector<stop_step> plan{};
};

// What a manager asks of its policies beyond what an elector does, checked in the same way.

template <class Locks>
concept makes_locks = std::move_constructible<Locks> &&
                      requires(const Locks& source, const std::string& text) { source.lease(text, text); };

template <class Locks>
struct lock_made_by {
  using type = void;
};

template <makes_locks Locks>
struct lock_made_by<Locks> {
  using type = std::remove_cvref_t<decltype(std::declval<const Locks&>().lease(std::declval<const std::string&>(),
                                                                               std::declval<const std::string&>()))>;
};

template <class Locks>
using lock_from = typename lock_made_by<Locks>::type;

template <class Locks, class Release, class Shutdown>
struct sharing_check {
  static constexpr int fault =
      first_unmet(makes_locks<Locks>, std::copy_constructible<Release>&& std::copy_constructible<Shutdown>);
  static_assert(fault != 1,
                "a manager's first policy makes locks, and this one cannot; "
                "pass a kubernetes::cluster, or add Lock lease(namespace_name, name) const");
  static_assert(fault != 2,
                "each of a manager's elections gets its own Release and Shutdown policy; make them copyable");
};

template <class Locks, class Release, class Shutdown>
concept shareable_policies =
    makes_locks<Locks> && std::copy_constructible<Release> && std::copy_constructible<Shutdown>;

template <class Locks, class Clock, class Release, class Shutdown, class Plan>
concept sound_manager_policies =
    shareable_policies<Locks, Release, Shutdown> && sound_policies<lock_from<Locks>, Clock, Release, Shutdown> &&
    plan_traits<Plan>::fault == 0;

/// The check that has something to say, if any has. Completing the type makes it speak.
template <class Locks, class Clock, class Release, class Shutdown, class Plan>
using manager_check =
    std::conditional_t<!shareable_policies<Locks, Release, Shutdown>, sharing_check<Locks, Release, Shutdown>,
                       std::conditional_t<sound_policies<lock_from<Locks>, Clock, Release, Shutdown>, plan_check<Plan>,
                                          policy_check<lock_from<Locks>, Clock, Release, Shutdown>>>;

}  // namespace tenure::detail
