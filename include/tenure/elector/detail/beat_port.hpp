#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include <tenure/detail/async/retry.hpp>
#include <tenure/detail/os/thread.hpp>
#include <tenure/detail/os/udp_socket.hpp>
#include <tenure/election/detail/beat_message.hpp>

namespace tenure::detail {

/// One socket for the heartbeats of any number of elections. Its thread passes each message to those that listen for
/// its term, and drops all else, so garbage never reaches a driver. Thread-safe.
class beat_port {
 public:
  using listener = std::function<void(const addressed_message&)>;

  /// Throws `std::system_error`.
  explicit beat_port(const udp_address& address)
      : socket_{address}, thread_{start_thread("tenure-beats", [this] { receive(); })} {}
  beat_port(const beat_port&) = delete;
  beat_port& operator=(const beat_port&) = delete;
  ~beat_port() {
    is_closing_.store(true);
    socket_.shut_down();
    thread_.join();
  }

  [[nodiscard]] std::string address() const { return socket_.address().text(); }

  /// `hear` must not block. Once `forget` has returned, it is not called.
  void listen(std::uint64_t term, const listener& hear) {
    const std::lock_guard lock{listeners_mutex_};
    listeners_.emplace(term, &hear);
  }

  void forget(std::uint64_t term, const listener& hear) noexcept {
    const std::lock_guard lock{listeners_mutex_};
    for (auto [next, end] = listeners_.equal_range(term); next != end; ++next) {
      if (next->second == &hear) return void(listeners_.erase(next));
    }
  }

  /// Keeps the message until `flush`, so that those for one peer share a datagram.
  void post(const addressed_message& outgoing) {
    std::string encoded;
    append_message(encoded, outgoing.message);
    const std::lock_guard lock{outbox_mutex_};
    auto& datagram = outbox_[outgoing.peer];
    if (datagram.size() + encoded.size() > largest_datagram) send(outgoing.peer, std::exchange(datagram, {}));
    datagram += encoded;
  }

  void flush() {
    const std::lock_guard lock{outbox_mutex_};
    for (const auto& [peer, datagram] : std::exchange(outbox_, {})) send(peer, datagram);
  }

  std::atomic<int> beating{0};  ///< How many of the elections lead and have a deputy.

 private:
  static constexpr std::size_t largest_datagram = 1200;  // No link splits it. It holds 28 beats.

  void send(const std::string& peer, const std::string& datagram) const {
    if (const auto to = udp_address::parse(peer)) socket_.send(datagram, *to);
  }

  void receive() {
    std::array<char, largest_datagram> buffer{};
    for (udp_address from; !is_closing_.load();) {
      const auto datagram = socket_.receive(buffer, from);
      had_memory_for([&] { deliver(datagram, from); });
    }
  }

  void deliver(std::string_view datagram, const udp_address& from) {
    while (const auto message = take_message(datagram)) {
      const std::lock_guard lock{listeners_mutex_};
      for (auto [next, end] = listeners_.equal_range(message->term); next != end; ++next)
        (*next->second)({from.text(), *message});
    }
  }

  const udp_socket socket_;
  std::atomic<bool> is_closing_{false};
  std::mutex listeners_mutex_;
  std::multimap<std::uint64_t, const listener*> listeners_;
  std::mutex outbox_mutex_;
  std::map<std::string, std::string> outbox_;
  std::thread thread_;
};

}  // namespace tenure::detail
