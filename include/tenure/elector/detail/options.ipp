#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/detail/os/process.hpp>
#include <tenure/detail/os/udp_socket.hpp>
#include <tenure/elector/options.hpp>

namespace tenure {

TENURE_INLINE void detail::validate_identity(const std::string& identity, const std::string& setting) {
  constexpr std::size_t longest = 1024;
  if (identity.empty() || identity.size() > longest || !is_utf8(identity)) {
    throw settings_error{"the " + setting + " must be 1 to 1024 bytes of UTF-8"};
  }
}

TENURE_INLINE void detail::validate_skew(std::optional<duration> skew) {
  if (skew && (*skew < duration::zero() || *skew > std::chrono::hours{24})) {
    throw settings_error{"the wall clock skew (" + format_duration(*skew) + ") must be between 0s and 24h"};
  }
}

TENURE_INLINE void detail::validate_grace_period(duration grace) {
  if (grace <= duration::zero()) {
    throw settings_error{"the grace period (" + format_duration(grace) + ") must be longer than 0s"};
  }
}

TENURE_INLINE void detail::validate_handover(const handover_options& asked) {
  if (!asked.to.empty()) validate_identity(asked.to, "successor's identity");
  if (asked.wait && (*asked.wait <= duration::zero() || *asked.wait > std::chrono::hours{24})) {
    throw settings_error{"the wait (" + format_duration(*asked.wait) + ") must be longer than 0s, and at most 24h"};
  }
}

TENURE_INLINE void detail::validate_heartbeat(const heartbeat_options& options) {
  if (!is_heartbeat_timeout(options.timeout)) {
    throw settings_error{"the heartbeat timeout (" + format_duration(options.timeout) +
                         ") must be between 500ms and 1h"};
  }
  if (options.address.empty()) return;
  const auto address = udp_address::parse(options.address);
  if (!address || address->text().starts_with("0.0.0.0:") || address->text().starts_with("[::]:")) {
    throw settings_error{"the heartbeat address " + in_quotes(options.address) +
                         " must be this replica's own IP address and a port, like 10.1.2.3:7946 or [fd00::3]:7946"};
  }
}

TENURE_INLINE std::string default_identity() {
  std::string uuid = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx";
  for (char& c : uuid) {
    if (c == 'x') c = "0123456789abcdef"[detail::random_bits() % 16];
    if (c == 'y') c = "89ab"[detail::random_bits() % 4];
  }
  return printable(detail::host_name()) + '_' + uuid;
}

}  // namespace tenure
