#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <tenure/detail/text/utf8.hpp>
#include <tenure/election/time.hpp>

namespace tenure::detail {

/// The values are those of version 1 on the wire.
enum class beat_kind : std::uint8_t {
  call = 0x11,  ///< A standby offers itself.
  beat,         ///< The leader asks for a promise.
  promise,      ///< Not to bid early until `timeout` after the beat arrived.
  resignation,  ///< Never to bid early in that turn.
};

/// What a leader and a standby tell each other about one term. A datagram is one or more of these.
struct beat_message {
  static constexpr std::size_t longest_identity = 255;

  beat_kind kind = beat_kind::call;
  std::uint64_t term = 0;  ///< The nonce of its mark.
  /// A secret that the standby tells only the leader. Nobody without it can speak for either of them to the other.
  std::uint64_t ticket = 0;
  std::uint64_t turn = 0;  ///< In a call: a hash of the standby's node.
  instant sent{};          ///< Of the beat, by the leader's clock. A reply echoes it, as it does the timeout.
  duration timeout{};
  std::string identity{};  ///< In a call.

  friend bool operator==(const beat_message&, const beat_message&) = default;
};

/// Gives a ticket that cannot be told from any earlier one, since a dead leader's address may pass to a stranger.
using ticket_source = std::function<std::uint64_t()>;

/// A message, and the address that it came from or goes to.
struct addressed_message {
  std::string peer;
  beat_message message;
};

/// The kind, five numbers of eight bytes with the lowest first, and the identity after a byte for its length.
inline void append_message(std::string& datagram, const beat_message& message) {
  datagram += static_cast<char>(message.kind);
  for (const std::uint64_t number :
       {message.term, message.ticket, message.turn, static_cast<std::uint64_t>(message.sent.time_since_epoch().count()),
        static_cast<std::uint64_t>(message.timeout.count())}) {
    for (unsigned shift = 0; shift < 64; shift += 8) datagram += static_cast<char>(number >> shift);
  }
  datagram += static_cast<char>(message.identity.size());
  datagram += message.identity;
}

/// Removes the first message from `datagram`. Nothing if it does not begin with one.
inline std::optional<beat_message> take_message(std::string_view& datagram) {
  constexpr std::size_t fixed_size = 42;
  if (datagram.size() < fixed_size) return std::nullopt;
  const auto take = [&](unsigned bytes) {
    std::uint64_t number = 0;
    for (unsigned i = 0; i < bytes; ++i) number |= std::uint64_t{static_cast<unsigned char>(datagram[i])} << (8 * i);
    datagram.remove_prefix(bytes);
    return number;
  };
  const auto take_span = [&] { return duration{static_cast<duration::rep>(take(8))}; };
  beat_message message{static_cast<beat_kind>(take(1)), take(8), take(8), take(8), instant{take_span()}, take_span()};
  const auto size = static_cast<std::size_t>(take(1));
  if (message.kind < beat_kind::call || message.kind > beat_kind::resignation || size > datagram.size())
    return std::nullopt;
  message.identity = datagram.substr(0, size);
  datagram.remove_prefix(size);
  // The leader will write a caller's identity into its record.
  if (!is_utf8(message.identity) || (message.kind == beat_kind::call) != (size > 0)) return std::nullopt;
  return message;
}

}  // namespace tenure::detail
