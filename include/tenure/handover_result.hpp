#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <tenure/election/failure.hpp>
#include <tenure/election/outcome.hpp>

namespace tenure {

/// How a request for a handover ended. Later releases may add values.
enum class handover_outcome {
  ok,            ///< The standby that was asked for leads, or any if none was named.
  no_leader,     ///< Nobody held the lease.
  no_successor,  ///< No fit standby came forward. The leader is undisturbed.
  declined,      ///< The leader cannot step down. It is undisturbed.
  busy,          ///< Somebody else's request is under way, and this one changed nothing.
  missed,        ///< The term ended, but another leads than was asked for, or the same again, or nobody.
  unreadable,    ///< The store failed, and nothing was changed.
  unknown,       ///< The store failed, or the caller stopped waiting, while the handover could still happen.
};

/// The name of the value.
[[nodiscard]] constexpr std::string_view to_string(handover_outcome end) noexcept {
  switch (end) {
    case handover_outcome::ok: return "ok";
    case handover_outcome::no_leader: return "no_leader";
    case handover_outcome::no_successor: return "no_successor";
    case handover_outcome::declined: return "declined";
    case handover_outcome::busy: return "busy";
    case handover_outcome::missed: return "missed";
    case handover_outcome::unreadable: return "unreadable";
    case handover_outcome::unknown: break;
  }
  return "unknown";
}

/// What `request_handover` gives.
struct [[nodiscard]] handover_result {
  handover_outcome outcome = handover_outcome::unknown;  ///< How it ended.
  std::string message{};                                 ///< For people. Names in it are quoted and safe to print.
  std::string previous_leader{};                         ///< The holder when the request began.
  std::string leader{};                                  ///< The holder when last seen; empty for none.
  std::optional<failure> error{};                        ///< The store's fault, if that ended the request.

  /// Whether the outcome is `ok`.
  explicit operator bool() const noexcept { return outcome == handover_outcome::ok; }

  /// 0 for `ok`, 75 for `missed`, 69 for `unreadable` and `unknown`, and otherwise 1.
  [[nodiscard]] int exit_code() const noexcept {
    if (outcome == handover_outcome::unreadable || outcome == handover_outcome::unknown) return exit_codes::unavailable;
    if (outcome == handover_outcome::missed) return exit_codes::lost;
    return outcome == handover_outcome::ok ? exit_codes::ok : exit_codes::failed;
  }
};

}  // namespace tenure
