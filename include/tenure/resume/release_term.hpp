#pragma once

#include <chrono>
#include <functional>
#include <stop_token>
#include <string>
#include <type_traits>

#include <tenure/election/event.hpp>
#include <tenure/election/mark.hpp>
#include <tenure/election/time.hpp>
#include <tenure/lock/any_lock.hpp>

namespace tenure {

/// For `release_term`.
struct release_options {
  duration limit = std::chrono::seconds{4};  ///< For the whole call, in real time. May be `unbounded`.
  std::stop_token stop{};                    ///< Ends the call, as if its time were up.
  observer on_event{};                       ///< Hears of faults and of the outcome, on the caller's thread.
};

/// How `release_term` ended.
enum class release_outcome {
  released,  ///< The term is released, by this call or before it.
  moved_on,  ///< The record is gone, or is not that term's, and was left alone.
  gave_up,   ///< The store did not answer in time. The term may have been released, and otherwise expires.
};

/// What `release_term` gives.
struct release_result {
  release_outcome outcome = release_outcome::gave_up;  ///< How it ended.
  std::string message{};                               ///< For people.
};

namespace detail {
release_result release_through(const any_lock& store, term_id term, const release_options& how);
}  // namespace detail

/// Releases the term with that `term::id()` in its holder's place, by a conditional write, and leaves any other record
/// alone. A rival starts at once, so call it only with proof that the holder and all of its work have ended.
/// `tenure::witness` has such a proof.
///
/// It blocks, retries until its time is up, starts no thread, and needs `store` to itself while it runs.
template <class Lock>
  requires lock<std::remove_reference_t<Lock>>
release_result release_term(Lock&& store, term_id term, const release_options& how = {}) {
  return detail::release_through(any_lock{std::ref(store)}, term, how);
}

}  // namespace tenure

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/detail/witness/release_term.ipp>
#endif
