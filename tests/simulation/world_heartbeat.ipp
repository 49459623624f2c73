#pragma once

// Heartbeats: datagrams between the hosts. They go to whichever process is at the address when they arrive.

namespace simulation {

inline std::string address_of(std::size_t slot) { return {static_cast<char>('A' + slot)}; }

inline std::string text(const beat_message& said) {
  static constexpr std::array names{"a call", "a beat", "a promise", "a resignation"};
  const std::string name = names.at(static_cast<std::size_t>(said.kind) - static_cast<std::size_t>(beat_kind::call));
  return said.kind == beat_kind::call ? name : name + " in turn " + std::to_string(said.turn);
}

inline void world::enable_heartbeats(std::size_t slot, duration timeout, std::uint64_t node) {
  auto& self = *hosts[slot].running;
  note(slot, [&] { return "has heartbeats within " + format_duration(timeout) + ", on node " + std::to_string(node); });
  self.heartbeat = {address_of(slot), timeout, node, [drawn = mix(self.life)]() mutable { return ++drawn; }};
  self.rules.on_heartbeats(timeout);
  if (self.settings.campaign) std::get<machine>(self.elector).enable_heartbeats(*self.heartbeat);
}

inline void world::send_datagram(std::size_t slot, const addressed_message& outgoing) {
  note(slot, [&] { return "sends " + text(outgoing.message) + " to " + outgoing.peer; });
  datagrams.push_back({static_cast<std::size_t>(outgoing.peer.at(0) - 'A'), {address_of(slot), outgoing.message}});
}

inline void world::deliver_datagram(std::size_t index) {
  const auto arrived = std::move(datagrams[index]);
  datagrams.erase(datagrams.begin() + static_cast<std::ptrdiff_t>(index));
  const auto& self = hosts[arrived.to].running;
  if (!self || !self->heartbeat || self->tenure()->interest().term != arrived.heard.message.term) return;
  note(arrived.to, [&] { return "gets " + text(arrived.heard.message) + " from " + arrived.heard.peer; });
  step(arrived.to, input::message_heard{arrived.heard}, arrived.fingerprint());
}

}  // namespace simulation
