#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/election/event.hpp>
#include <tenure/election/outcome.hpp>
#include <tenure/lock/any_lock.hpp>
#include <tenure/log.hpp>

namespace tenure {

/// For a `witness`.
struct witness_options {
  /// From learning of a death until the release, for work whose last requests may still be on their way. At most 24 h.
  /// A restarted leader does not wait for it, unless it has `resume_options::leave_to_witness`.
  duration delay{};
  /// How long a stop may wait for a living leader's terms to end, and spend on releases. One whose delay would end
  /// later is left out. May be `unbounded`.
  duration grace_period = std::chrono::seconds{25};
  /// The longest that it waits for one answer. It waits for 2 s at first, and doubles that after each failure.
  duration request_limit = std::chrono::seconds{16};

  bool trust_volume = false;            ///< As in `resume_options`.
  observer on_event = log_to_stderr{};  ///< May be empty. It is not called once `run` has returned.
};

/// How a witness ended.
struct witness_outcome {
  std::size_t released = 0;    ///< The terms that it released.
  std::size_t unreleased = 0;  ///< Releases that were due at the stop, and that the store did not confirm in time.

  /// 69 if any release is unconfirmed, and otherwise 0.
  [[nodiscard]] int exit_code() const noexcept { return unreleased > 0 ? exit_codes::unavailable : exit_codes::ok; }
};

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

/// Releases a dead leader's terms, so that a standby starts at once. It runs in a second process, which shares the
/// leader's resume file, and learns of the death when the file's OS lock comes free. It releases only terms that are
/// noted there, by a conditional write, and never takes a lease.
class witness {
 public:
  /// For whichever locks the file names. The file need not exist yet, and is never written.
  /// Throws `settings_error` for bad options, or if `resume_path` cannot name a regular file.
  witness(const std::string& resume_path, lock_finder find, witness_options options = {});

  /// For one lock. Terms on any other are left alone.
  witness(const std::string& resume_path, const any_lock& store, witness_options options = {});

  /// Serves one leader after another, on the calling thread, until `stop` is requested. Then it finishes the releases
  /// that are due. Whatever goes wrong meanwhile is reported as an event, and tried again.
  /// Throws `std::system_error` if it cannot get two descriptors to start with.
  witness_outcome run(const std::stop_token& stop);

 private:
  std::string path_;
  lock_finder find_;
  witness_options options_;
};

}  // namespace tenure

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/detail/witness/witness.ipp>
#endif
