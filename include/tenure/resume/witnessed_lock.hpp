#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/lock/any_lock.hpp>

namespace tenure {

/// Asks a store, without changing anything, whether a write to one record would be allowed. It gives nothing if so,
/// and `errc::forbidden` if not. It may block until the token is stopped.
using rights_check = std::function<std::optional<failure>(const std::stop_token&)>;

/// A lock for a witness, and how to check the right to write it.
struct witnessed_lock {
  /// With a check, a missing right to write is reported while the leader lives, and not only after its death.
  template <class Lock>
    requires(!std::same_as<Lock, witnessed_lock> && lock<Lock>)
  witnessed_lock(Lock found, rights_check how = {})  // NOLINT(google-explicit-constructor)
      : store{std::move(found)}, check{std::move(how)} {}

  any_lock store;      ///< Copies share it.
  rights_check check;  ///< May be empty.
};

/// Gives the lock whose `name()` a leader has noted. It must not block. If there is none it throws, and the witness
/// reports the exception's text and asks again later.
using lock_finder = std::function<witnessed_lock(const std::string& name)>;

}  // namespace tenure
