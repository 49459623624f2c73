#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tenure/election/record.hpp>
#include <tenure/election/timings.hpp>

namespace tenure {

/// Lets one standby, the *deputy*, take over from a leader that has fallen silent for T, long before its lease ends.
struct heartbeat_options {
  /// Where the other replicas reach this one by UDP, such as `10.1.2.3:7946` or `[fd00::3]:7946`. The port 0 means any.
  /// Empty means that there are no heartbeats.
  std::string address{};
  duration timeout = std::chrono::seconds{2};  ///< T, from 500 ms to an hour.
  /// A deputy on another node is preferred. Empty means `$NODE_NAME`, or else the host's name.
  std::string node{};

  friend bool operator==(const heartbeat_options&, const heartbeat_options&) = default;
};

namespace detail {

constexpr bool is_heartbeat_timeout(duration timeout) {
  return timeout >= std::chrono::milliseconds{500} && timeout <= std::chrono::hours{1};
}

/// T is to a promise what L is to a lease: the leader relies on it for two thirds, and its watchdog acts before the
/// end.
constexpr timings promise_timings(duration timeout) { return {timeout, timeout - timeout / 3, timeout / 5}; }

/// How long work may run, from the sending of the last beat that was answered.
constexpr duration promised_work(duration timeout) {
  return timeout - safety_margin(promise_timings(timeout)) - overrun_notice(promise_timings(timeout));
}

/// The watchdog must have ended the process before a deputy may bid. `timeout` is `unbounded` without heartbeats.
constexpr duration overrun_notice(const timings& t, duration timeout) {
  return std::min(overrun_notice(t), overrun_notice(promise_timings(timeout)));
}

template <constant_duration T>
consteval duration checked_heartbeat_timeout() {
  static_assert(is_heartbeat_timeout(duration{T.count}), "heartbeats: the timeout must be between 500ms and 1h");
  return duration{T.count};
}

/// What a leader with heartbeats publishes with its term.
struct heartbeat_notice {
  std::uint64_t term = 0;  ///< The nonce of its mark.
  std::uint64_t turn = 0;  ///< It rises whenever a deputy is named or dropped. Each is offered to one standby at most.
  std::string address{};
  std::string deputy{};  ///< The identity of the standby whose turn it is, for people. Empty if it is nobody's.
};

/// The stored form: `v1 nonce=81 turn=3 address=10.1.2.3:7946 deputy=<the rest>`.
[[nodiscard]] inline std::string to_string(const heartbeat_notice& notice) {
  return "v1 nonce=" + std::to_string(notice.term) + " turn=" + std::to_string(notice.turn) +
         " address=" + notice.address + " deputy=" + notice.deputy;
}

/// Nothing unless it is of the term that the record shows.
[[nodiscard]] inline std::optional<heartbeat_notice> notice_of(const record& seen) {
  std::string_view text = seen.annotations.heartbeat;
  heartbeat_notice notice;
  if (take_word(text) != "v1" || !take_number(text, "nonce=", notice.term) || !take_number(text, "turn=", notice.turn))
    return std::nullopt;
  auto address = take_word(text);
  if (!take_key(address, "address=") || !take_key(text, "deputy=")) return std::nullopt;
  if (!shows_elector(seen) || notice.term != seen.mark->nonce) return std::nullopt;
  notice.address = address;
  notice.deputy = text;
  return notice;
}

}  // namespace detail

/// A heartbeat timeout that the compiler checks: `constant_heartbeat_timeout<1s>`.
template <detail::constant_duration T>
inline constexpr duration constant_heartbeat_timeout = detail::checked_heartbeat_timeout<T>();

/// Heartbeats only leave work less time to end after a loss.
[[nodiscard]] constexpr tolerances tolerances_of(const timings& t, const heartbeat_options& heartbeat) {
  auto all = tolerances_of(t);
  if (heartbeat.address.empty()) return all;
  const auto relied_on = detail::promise_timings(heartbeat.timeout).renew_deadline;
  all.work_after_loss = std::min(all.work_after_loss, detail::promised_work(heartbeat.timeout) - relied_on);
  return all;
}

/// The identity of the deputy that the record names, or empty. The text is raw: escape it for wherever it goes.
[[nodiscard]] inline std::string deputy_of(const record& seen) {
  return detail::notice_of(seen).value_or(detail::heartbeat_notice{}).deputy;
}

}  // namespace tenure
