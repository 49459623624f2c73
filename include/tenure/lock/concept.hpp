#pragma once

#include <concepts>
#include <memory>
#include <string>

#include <tenure/election/record.hpp>
#include <tenure/election/time.hpp>
#include <tenure/lock/reply.hpp>

namespace tenure {
namespace detail {

template <class L>
concept has_name = requires(const L& store) {
  { store.name() } -> std::convertible_to<std::string>;
};
template <class L>
concept has_read = requires(L& store, duration limit, const read_reply& reply) { store.read(limit, reply); };
template <class L>
concept has_create = requires(L& store, const record& value, duration limit, const write_reply& reply) {
  store.create(value, limit, reply);
};
template <class L>
concept has_replace = requires(L& store, const store_version& expected, const record& value, duration limit,
                               const write_reply& reply) { store.replace(expected, value, limit, reply); };

}  // namespace detail

/// A versioned compare-and-swap register that holds one `record`.
///
///     std::string name() const;
///     void read(duration limit, read_reply);
///     void create(const record&, duration limit, write_reply);
///     void replace(const store_version& expected, const record&, duration limit, write_reply);
///
/// No member blocks, the destructor included. Each copies what it needs from its arguments and answers through the
/// reply. After `limit` the answer is of no use. The next request may arrive sooner, while this one is still open: then
/// the elector suspects that this one is lost, so let the next pass it if you can, and still answer both.
/// Calls on one object come one at a time, though not always from one thread.
///
/// Laws, which `tenure/testing/lock_laws.hpp` checks:
/// 1. A read returns the latest applied write, field for field and with its annotations, or `absent`.
/// 2. Of several creates, at most one is applied; the rest get `conflict`.
/// 3. A replace is applied only if the record still has version `expected`. It never creates a record.
/// 4. Each applied write that changes the record gets a greater version than all before it.
/// 5. A write leaves alone whatever else the store keeps with the record.
/// 6. A request outlives the lock object safely: it is answered or dropped.
template <class L>
concept lock = std::move_constructible<L> && detail::has_name<L> && detail::has_read<L> && detail::has_create<L> &&
               detail::has_replace<L>;

/// A lock that can wake standbys.
///
///     Handle watch(watch_sink);
///
/// The sink gets the present state (for an absent record that is optional), then later states in order; some may be
/// skipped or stale. A failure ends the watch, and the elector polls until it opens another. Destroying the movable
/// handle ends the watch without blocking.
///
/// A lock that knows only at run time whether it can watch also has `bool can_watch() const`, whose answer never
/// changes.
template <class L>
concept watchable_lock = lock<L> && requires(L& store, const watch_sink& sink) {
  { store.watch(sink) } -> std::move_constructible;
};

/// Whether `store` can be watched. A lock that wraps another gives `tenure::can_watch(inner)`.
template <class Lock>
[[nodiscard]] constexpr bool can_watch([[maybe_unused]] const Lock& store) {
  if constexpr (watchable_lock<Lock> && requires { store.can_watch(); }) {
    return store.can_watch();
  } else {
    return watchable_lock<Lock>;
  }
}

/// A lock that can tell a new candidate whether the record was deleted or replaced under a holder.
///
///     void read_history(const store_version& before, duration limit, read_reply);
///
/// `before` is the version of a record that the lock has shown. The answer is the last earlier record whose mark is
/// that of a term, or `absent` if the store remembers none. If that term was released, or there is none, the answer may
/// be a later record. A failure that is `forbidden` or `rejected` counts as `absent`, and any other is retried.
///
/// A lock that knows only at run time whether it has a history also has `bool has_history() const`.
template <class L>
concept lock_with_history = lock<L> && requires(L& store, const store_version& before, duration limit,
                                                const read_reply& reply) { store.read_history(before, limit, reply); };

/// Whether `store` has a history. A lock that wraps another gives `tenure::has_history(inner)`.
template <class Lock>
[[nodiscard]] constexpr bool has_history([[maybe_unused]] const Lock& store) {
  if constexpr (lock_with_history<Lock> && requires { store.has_history(); }) {
    return store.has_history();
  } else {
    return lock_with_history<Lock>;
  }
}

namespace detail {

/// `read_history` on any lock: one that has no history remembers nothing.
template <lock Lock>
void read_history([[maybe_unused]] Lock& store, [[maybe_unused]] const store_version& before,
                  [[maybe_unused]] duration limit, const read_reply& reply) {
  if constexpr (lock_with_history<Lock>) {
    store.read_history(before, limit, reply);
  } else {
    reply(absent{});
  }
}

/// `watch` on any lock, with the handle's type erased: one that cannot be watched gives the sink a failure.
template <lock Lock>
[[nodiscard]] std::shared_ptr<void> open_watch([[maybe_unused]] Lock& store, const watch_sink& sink) {
  if constexpr (watchable_lock<Lock>) {
    return std::make_shared<decltype(store.watch(sink))>(store.watch(sink));
  } else {
    sink(failure{errc::rejected, "this kind of lock cannot be watched", false});
    return nullptr;
  }
}

}  // namespace detail

}  // namespace tenure
