#pragma once

#include <functional>
#include <memory>

#include <tenure/lock/concept.hpp>

namespace tenure::detail {

/// What releasing a term needs of a lock, with the lock's type left out: one resume file may name locks of several
/// kinds. It has no `create`, so whoever holds it cannot make a record.
struct erased_lock {
  std::function<void(duration, const read_reply&)> read{};
  std::function<void(const store_version&, const record&, duration, const write_reply&)> replace{};
  std::function<std::shared_ptr<void>(const watch_sink&)> watch{};  ///< Empty if the lock cannot be watched.
};

/// `Pointer` is a plain or a shared pointer to `Lock`.
template <lock Lock, class Pointer>
erased_lock erase_lock(Pointer store) {
  erased_lock erased{.read = [store](duration limit, const read_reply& reply) { store->read(limit, reply); },
                     .replace = [store](const store_version& expected, const record& value, duration limit,
                                        const write_reply& reply) { store->replace(expected, value, limit, reply); }};
  if constexpr (watchable_lock<Lock>) {
    if (!tenure::can_watch(*store)) return erased;
    erased.watch = [store](const watch_sink& sink) -> std::shared_ptr<void> {
      return std::make_shared<decltype(store->watch(sink))>(store->watch(sink));
    };
  }
  return erased;
}

}  // namespace tenure::detail
