#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <tenure/detail/async/retry.hpp>
#include <tenure/detail/os/process.hpp>
#include <tenure/detail/os/process_wide.hpp>
#include <tenure/detail/os/thread.hpp>
#include <tenure/detail/os/udp_socket.hpp>
#include <tenure/detail/text/hash.hpp>
#include <tenure/election/detail/beat_message.hpp>
#include <tenure/election/detail/machine_io.hpp>
#include <tenure/election/detail/rate_limits.hpp>
#include <tenure/elector/options.hpp>
#include <tenure/policy/clock.hpp>

namespace tenure::detail {

/// One socket for the heartbeats of any number of elections. Its thread passes each message to those that listen for
/// its term, and drops all else, so garbage never reaches a driver. Thread-safe.
class beat_port {
 public:
  using listener = std::function<void(const addressed_message&)>;

  /// Throws `std::system_error`.
  explicit beat_port(const udp_address& address)
      : socket_{address}, thread_{start_thread("tenure-beats", [this] { receive(); })} {}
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

/// A port is opened and closed only under the mutex, so that its address is free whenever it is not here.
struct beat_ports {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<beat_port>> by_address;
};
TENURE_PROCESS_WIDE per_process<beat_ports> beat_ports_v1;

/// One election's use of the port that all with its address share in this process. For the driver's thread.
class beat_link {
 public:
  /// `wake` is called on the port's thread when there is something to take. Throws `std::system_error`.
  beat_link(const heartbeat_options& options, std::function<void()> wake)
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

  ~beat_link() {
    port_->forget(interest_.term, hear_);
    if (interest_.is_beating) --port_->beating;
    had_memory_for([this] { flush(); });
    const std::lock_guard lock{beat_ports_v1.get().mutex};
    port_.reset();
  }

  /// For the state machine.
  [[nodiscard]] const heartbeat_settings& settings() const { return settings_; }

  void follow(const beat_interest& next) {
    if (next.term != interest_.term) {
      port_->listen(next.term, hear_);
      port_->forget(interest_.term, hear_);
    }
    port_->beating += static_cast<int>(next.is_beating) - static_cast<int>(interest_.is_beating);
    interest_ = next;
    ticket_.store(next.ticket, std::memory_order_release);
  }

  /// False for a call while too many elections on the port have a deputy. If that dies, all of them must write at once.
  [[nodiscard]] bool may_hear(const beat_message& message) const {
    constexpr int most_deputies = 56;
    return message.kind != beat_kind::call || interest_.is_beating || port_->beating < most_deputies;
  }

  [[nodiscard]] std::vector<addressed_message> take() {
    const std::lock_guard lock{mutex_};
    return std::exchange(heard_, {});
  }

  /// It goes out with the next `flush` of any election on the port.
  void post(const addressed_message& outgoing) {
    port_->post(outgoing);
    must_flush_ = true;
  }

  [[nodiscard]] bool must_flush() const { return must_flush_; }

  void flush() {
    if (std::exchange(must_flush_, false)) port_->flush();
  }

 private:
  /// Whoever can read the record knows the term, so a flood may get this far. It crowds out nothing but calls.
  void put(const addressed_message& heard) {
    constexpr std::size_t most_waiting = 32;
    const bool is_call = heard.message.kind == beat_kind::call;
    std::unique_lock lock{mutex_};
    if ((!is_call && heard.message.ticket != ticket_) || heard_.size() >= (is_call ? 1 : 2) * most_waiting) return;
    if (!(is_call ? calls_ : others_).try_spend(steady_clock::now())) return;
    heard_.push_back(heard);
    lock.unlock();
    wake_();
  }

  std::shared_ptr<beat_port> port_;
  heartbeat_settings settings_;
  std::function<void()> wake_;
  std::function<void(const addressed_message&)> hear_;
  beat_interest interest_;
  bool must_flush_ = false;
  std::atomic<std::uint64_t> ticket_{0};  // That of `interest_`, for the port's thread.

  std::mutex mutex_;  // Guards all below.
  std::vector<addressed_message> heard_;
  token_bucket calls_{std::chrono::milliseconds{1}, 32};
  token_bucket others_ = calls_;
};

}  // namespace tenure::detail
