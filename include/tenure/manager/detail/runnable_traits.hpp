#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include <tenure/elector/options.hpp>
#include <tenure/manager/runnable.hpp>
#include <tenure/policy/checks.hpp>
#include <tenure/term.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// A runnable of any type, with its place decided.
struct runnable {
  using body_type = std::function<void(const term&, const ready_signal&)>;

  std::string name;
  tenure::stage stage = tenure::stage::leader;
  lease_spec lease;
  std::shared_ptr<body_type> body;
  bool signals_ready = false;
  std::weak_ptr<const decltype(placement::steering)> steering{};  ///< The body keeps it.
  std::optional<tenure::shard> shard{};
  std::string unsharded_lease{};  ///< For a shard. Empty means the manager's.
};

template <class T>
concept points_to_object = requires(T& pointer) {
  requires std::is_class_v<std::remove_reference_t<decltype(*pointer)>>;
  pointer == nullptr;
};

/// The runnable itself, behind any pointer or `std::ref`.
template <class Held>
auto& object_in(Held& held) {
  if constexpr (points_to_object<Held>) {
    return *held;
  } else if constexpr (!std::is_same_v<std::unwrap_reference_t<Held>, Held>) {
    return held.get();
  } else {
    return held;
  }
}

// A name that is in both bases is ambiguous, whatever its signature, overloads or access.
struct election_names {
  int need_leader_election;
  int leader_election_lease;
};
template <class T>
struct name_probe : T, election_names {};

// A final class cannot be probed so, and is tried with calls.
template <class T>
concept names_need = (std::is_class_v<T> && !std::is_final_v<T> &&
                      !requires { &name_probe<std::remove_cv_t<T>>::need_leader_election; }) ||
                     requires { &T::need_leader_election; } || requires(T& object) { object.need_leader_election(); } ||
                     requires(T& object) { object.need_leader_election(any_argument{}); };

template <class T>
concept names_lease = (std::is_class_v<T> && !std::is_final_v<T> && !requires {
                        &name_probe<std::remove_cv_t<T>>::leader_election_lease;
                      }) || requires { &T::leader_election_lease; } || requires(T& object) {
  object.leader_election_lease();
} || requires(T& object) { object.leader_election_lease(any_argument{}); };

template <class Given, class Wanted>
concept decays_to = std::same_as<std::remove_cvref_t<Given>, Wanted>;

template <class T>
concept tells_need = requires(T& object) {
  { object.need_leader_election() } -> decays_to<bool>;
};

template <class T>
concept tells_lease = requires(T& object) {
  { object.leader_election_lease() } -> decays_to<lease_spec>;
};

template <class T, class... Arguments>
concept runs_with = requires(T& object, const Arguments&... arguments) {
  { object.run(arguments...) } -> std::same_as<void>;
};

template <class T, class... Arguments>
concept called_with = std::is_void_v<std::invoke_result_t<T&, const Arguments&...>>;

template <class T>
concept runnable_object = runs_with<T, term> || runs_with<T, term, ready_signal> || called_with<T, term> ||
                          called_with<T, term, ready_signal>;

template <class T>
struct runnable_check {
  static constexpr int fault =
      first_unmet(runnable_object<T>, tells_need<T> || !names_need<T>, tells_lease<T> || !names_lease<T>);
  static_assert(fault != 1,
                "this is not a runnable; make it callable as void(term) or void(term, ready_signal), "
                "or give it such a member run, and report errors by throwing");
  static_assert(fault != 2,
                "this runnable's need_leader_election would be ignored; make it public, as "
                "bool need_leader_election() const");
  static_assert(fault != 3,
                "this runnable's leader_election_lease would be ignored; make it public, as "
                "lease_spec leader_election_lease() const");
};

[[noreturn]] inline void refuse_runnable(const std::string& name, const std::string& why) {
  throw settings_error{"the runnable " + in_quotes(name) + ' ' + why};
}

/// Reconciles what `add` was told with what the object says of itself.
inline runnable place(std::string name, placement where, std::optional<bool> needs_election, lease_spec own) {
  validate_identity(name, "name of a runnable");
  const stage chosen = where.stage.value_or(needs_election.value_or(true) ? stage::leader : stage::tasks);
  if (needs_election && *needs_election != (chosen == stage::leader)) {
    refuse_runnable(name, "is placed in the stage " + in_quotes(to_string(chosen)) +
                              ", but its need_leader_election() is " + (*needs_election ? "true" : "false"));
  }
  const lease_spec none;
  if (own != none && where.lease != none && own != where.lease) {
    refuse_runnable(name, "is placed under another Lease than its leader_election_lease()");
  }
  lease_spec lease = own != none ? std::move(own) : std::move(where.lease);
  std::string unsharded = lease.name;
  if (where.shard && where.shard->count > 0 && std::exchange(lease.name, where.shard->lease) == where.shard->lease)
    unsharded.clear();
  if (lease != none && chosen != stage::leader) refuse_runnable(name, "needs no election, but names a Lease");
  if (lease != none && lease.name.empty()) refuse_runnable(name, "describes a Lease of its own, but gives it no name");
  return {std::move(name), chosen, std::move(lease), nullptr, false, {}, std::move(where.shard), std::move(unsharded)};
}

template <class Held>
void check_not_null([[maybe_unused]] const std::string& name, [[maybe_unused]] const Held& given) {
  if constexpr (points_to_object<Held> || std::is_pointer_v<Held>) {
    if (given == nullptr) refuse_runnable(name, "is null");
  }
}

template <class Held>
runnable make_runnable(std::string name, Held given, placement where) {
  using type = std::remove_reference_t<decltype(object_in(given))>;
  static_assert(sizeof(runnable_check<type>) > 0);
  check_not_null(name, given);
  std::optional<bool> needs_election;
  lease_spec own;
  if constexpr (tells_need<type>) needs_election = object_in(given).need_leader_election();
  if constexpr (tells_lease<type>) own = object_in(given).leader_election_lease();

  const auto steer = where.steering ? std::make_shared<const decltype(where.steering)>(where.steering) : nullptr;
  runnable made = place(std::move(name), std::move(where), needs_election, std::move(own));
  made.steering = steer;
  // A callable that takes either, as std::bind's do, is not going to signal.
  made.signals_ready = runs_with<type, term, ready_signal> || !(runs_with<type, term> || called_with<type, term>);
  made.body = std::make_shared<runnable::body_type>([held = std::make_shared<Held>(std::move(given)), steer](
                                                        const term& now, [[maybe_unused]] const ready_signal& ready) {
    if constexpr (runs_with<type, term, ready_signal>) {
      object_in(*held).run(now, ready);
    } else if constexpr (runs_with<type, term>) {
      object_in(*held).run(now);
    } else if constexpr (called_with<type, term>) {
      object_in (*held)(now);
    } else if constexpr (called_with<type, term, ready_signal>) {
      object_in (*held)(now, ready);
    }
  });
  return made;
}

}  // namespace tenure::detail
