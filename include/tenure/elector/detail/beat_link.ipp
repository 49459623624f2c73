#pragma once

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/config.hpp>
#include <tenure/detail/os/process.hpp>
#include <tenure/detail/os/process_wide.hpp>
#include <tenure/detail/text/hash.hpp>
#include <tenure/elector/detail/beat_link.hpp>
#include <tenure/elector/detail/beat_port.hpp>
#include <tenure/policy/clock.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// A port is opened and closed only under the mutex, so that its address is free whenever it is not here.
struct beat_ports {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<beat_port>> by_address;
};
TENURE_PROCESS_WIDE per_process<beat_ports> beat_ports_v1;

TENURE_INLINE void validate_heartbeat(const heartbeat_options& options) {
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

TENURE_INLINE beat_link::beat_link(const heartbeat_options& options, std::function<void()> wake)
    : wake_{std::move(wake)}, hear_{[this](const addressed_message& heard) { put(heard); }} {
  const char* const named = std::getenv("NODE_NAME");
  const auto node = !options.node.empty() ? options.node : named != nullptr ? named : host_name();
  const auto address = udp_address::parse(options.address).value();
  auto& ports = beat_ports_v1.get();
  const std::lock_guard lock{ports.mutex};
  auto& known = ports.by_address[address.text()];
  auto port = known.lock();
  if (!port) known = port = std::make_shared<beat_port>(address);
  settings_ = {port->address(), options.timeout, fnv1a(node), random_bits};
  port_ = std::move(port);
}

TENURE_INLINE beat_link::~beat_link() {
  port_->forget(interest_.term, hear_);
  if (interest_.is_beating) --port_->beating;
  had_memory_for([this] { flush(); });
  const std::lock_guard lock{beat_ports_v1.get().mutex};
  port_.reset();
}

TENURE_INLINE void beat_link::follow(const beat_interest& next) {
  if (next.term != interest_.term) {
    port_->listen(next.term, hear_);
    port_->forget(interest_.term, hear_);
  }
  port_->beating += static_cast<int>(next.is_beating) - static_cast<int>(interest_.is_beating);
  interest_ = next;
  const std::lock_guard lock{mutex_};
  ticket_ = next.ticket;
}

TENURE_INLINE bool beat_link::may_hear(const beat_message& message) const {
  constexpr int most_deputies = 56;
  return message.kind != beat_kind::call || interest_.is_beating || port_->beating < most_deputies;
}

/// Whoever can read the record knows the term, so a flood may get this far. It crowds out nothing but calls.
TENURE_INLINE void beat_link::put(const addressed_message& heard) {
  constexpr std::size_t most_waiting = 32;
  const bool is_call = heard.message.kind == beat_kind::call;
  std::unique_lock lock{mutex_};
  if ((!is_call && heard.message.ticket != ticket_) || heard_.size() >= (is_call ? 1 : 2) * most_waiting) return;
  if (!(is_call ? calls_ : others_).try_spend(steady_clock::now())) return;
  heard_.push_back(heard);
  lock.unlock();
  wake_();
}

TENURE_INLINE std::vector<addressed_message> beat_link::take() {
  const std::lock_guard lock{mutex_};
  return std::exchange(heard_, {});
}

TENURE_INLINE void beat_link::post(const addressed_message& outgoing) {
  port_->post(outgoing);
  must_flush_ = true;
}

TENURE_INLINE void beat_link::flush() {
  if (std::exchange(must_flush_, false)) port_->flush();
}

}  // namespace tenure::detail
