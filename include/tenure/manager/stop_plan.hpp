#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <optional>

#include <tenure/manager/runnable.hpp>
#include <tenure/policy/checks.hpp>

namespace tenure {

/// The steps of a `stop_plan`.
namespace plan {

/// Signals *finish* to a stage's runnables, and waits for them.
template <stage Which>
struct stop {};

/// Concludes the Leases as the release policy says, and waits for that. Until then they are renewed.
/// Directly after `stop<stage::leader>`, each Lease is concluded as soon as its own work has ended.
struct release {};

}  // namespace plan

/// The order in which a manager stops: each stage once, and `plan::release` once. The manager checks it.
template <class... Steps>
struct stop_plan {};

/// Hands over first, so that the next leader does not wait for servers to drain. The rest stop in reverse.
using default_stop_plan = stop_plan<plan::stop<stage::leader>, plan::release, plan::stop<stage::tasks>,
                                    plan::stop<stage::caches>, plan::stop<stage::webhooks>, plan::stop<stage::probes>>;

namespace detail {

/// The stage to stop, or nothing for the release.
using stop_step = std::optional<stage>;

template <class Step>
inline constexpr stop_step stage_of{};
template <stage Which>
inline constexpr stop_step stage_of<plan::stop<Which>>{Which};

template <class Plan>
struct plan_traits {
  static constexpr int fault = 1;
};

template <class... Steps>
struct plan_traits<stop_plan<Steps...>> {
  static constexpr std::array<stop_step, sizeof...(Steps)> steps{stage_of<Steps>...};

  static constexpr int fault = [] {
    const auto has = [](stop_step step) { return std::ranges::count(steps, step) > 0; };
    const auto follows_leader = [](stop_step step) {
      return std::ranges::find(steps, step) > std::ranges::find(steps, stop_step{stage::leader});
    };
    return first_unmet(
        true, ((stage_of<Steps>.has_value() || std::same_as<Steps, plan::release>) && ...),
        ((std::ranges::count(steps, stage_of<Steps>) == 1) && ...), has(stage::leader), has(stage::tasks),
        has(stage::caches), has(stage::webhooks), has(stage::probes), has(std::nullopt), follows_leader(std::nullopt),
        follows_leader(stage::caches) && follows_leader(stage::webhooks) && follows_leader(stage::probes));
  }();
};

template <class Plan>
struct plan_check {
  static constexpr int fault = plan_traits<Plan>::fault;
  static_assert(fault != 1, "this Plan is not a stop plan; write tenure::stop_plan<steps...>");
  static_assert(fault != 2, "this stop plan has something that is not a step; use plan::stop<stage> and plan::release");
  static_assert(fault != 3, "this stop plan repeats a step; list each one once");
  static_assert(fault != 4, "this stop plan omits a stage; add plan::stop<stage::leader>");
  static_assert(fault != 5, "this stop plan omits a stage; add plan::stop<stage::tasks>");
  static_assert(fault != 6, "this stop plan omits a stage; add plan::stop<stage::caches>");
  static_assert(fault != 7, "this stop plan omits a stage; add plan::stop<stage::webhooks>");
  static_assert(fault != 8, "this stop plan omits a stage; add plan::stop<stage::probes>");
  static_assert(fault != 9, "this stop plan never ends its elections; add plan::release");
  static_assert(fault != 10,
                "this stop plan releases before leader work is waited for, so two leaders could overlap; "
                "put plan::release after plan::stop<stage::leader>");
  static_assert(fault != 11,
                "this stop plan first stops something that leader work depends on; "
                "put caches, webhooks and probes after plan::stop<stage::leader>");
};

}  // namespace detail
}  // namespace tenure
