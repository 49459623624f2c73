#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/detail/witness/erased_lock.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/lock/concept.hpp>

namespace tenure {
namespace detail {
class witness_loop;
}  // namespace detail

/// Asks a store, without changing anything, whether a write to one record would be allowed. It gives nothing if so,
/// and `errc::forbidden` if not. It may block until the token is stopped.
using rights_check = std::function<std::optional<failure>(const std::stop_token&)>;

/// Any lock, as a witness keeps it. Copies share the lock.
class witnessed_lock {
 public:
  /// With a `check`, a missing right to write is reported while the leader lives, and not only after its death.
  template <class Lock>
    requires(!std::same_as<Lock, witnessed_lock> && lock<Lock>)
  witnessed_lock(Lock store, rights_check check = {})  // NOLINT(google-explicit-constructor)
      : store_{detail::erase_lock<Lock>(std::make_shared<Lock>(std::move(store)))}, check_{std::move(check)} {}

 private:
  friend detail::witness_loop;

  detail::erased_lock store_;
  rights_check check_;
};

/// Gives the lock whose `name()` a leader has noted. It must not block. If there is none it throws, and the witness
/// reports the exception's text and asks again later.
using lock_finder = std::function<witnessed_lock(const std::string& name)>;

}  // namespace tenure
