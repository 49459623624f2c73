#pragma once

// Needs Boost.Beast, which is slow to compile: include this in one unit only.

#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <iterator>
#include <list>
#include <stop_token>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <tenure/detail/os/doorbell.hpp>
#include <tenure/detail/text/exception.hpp>
#include <tenure/manager/detail/probe_connection.hpp>
#include <tenure/manager/detail/tcp_listener.hpp>
#include <tenure/manager/probes.hpp>
#include <tenure/manager/runnable.hpp>
#include <tenure/term.hpp>
#include <tenure/text.hpp>

namespace tenure {

/// Serves `answer_probe` over plain HTTP, on the one thread that runs it. Add it to a manager in `stage::probes`, or
/// call `serve` beside a bare elector.
///
/// No client can hold it up: a connection gets one request of at most 16 KiB and five seconds, and of more than 64
/// connections the oldest is closed.
class probe_server {
 public:
  /// Listens on `address`: `:8081`, `127.0.0.1:0` or `[::1]:8081`. With `0` or no text, it serves nothing.
  /// `source` is called for each request and should not block; if it throws, the reply is 500.
  /// Throws `settings_error` for a bad address, and `std::system_error` if it cannot listen there.
  probe_server(const std::string& address, std::function<health()> source, probe_endpoints served = {})
      : source_{std::move(source)}, served_{std::move(served)} {
    if (!source_) throw settings_error{"the probe server's source of health is empty"};
    if (!address.empty() && address != "0") listener_ = detail::tcp_listener{address};
    port_ = listener_.port();
  }

  /// 0 if it serves nothing.
  [[nodiscard]] std::uint16_t port() const noexcept { return port_; }

  /// Answers until `stop`, and then closes the port. Call it once.
  void serve(const std::stop_token& stop) {
    const auto listener = std::exchange(listener_, {});
    if (listener.get() < 0) return;
    const detail::doorbell stopped;
    const std::stop_callback on_stop{stop, [&stopped] { stopped.ring(); }};
    connections open;
    while (!stop.stop_requested()) {
      std::vector<pollfd> polled{stopped.interest(), {listener.get(), POLLIN, 0}};
      for (const auto& one : open) polled.push_back(one.interest());
      if (::poll(polled.data(), polled.size(), milliseconds_left(open)) < 0 && errno != EINTR) {
        throw std::system_error{errno, std::generic_category(), "the probe server cannot poll"};
      }
      advance(open, polled.begin() + 2);
      if (polled[1].revents != 0) admit(listener, open);
    }
  }

  /// Serves until *finish*, as a runnable. The port is open already, so it is ready at once.
  void run(const term& current) { serve(current.finish_token()); }

  /// False, since every replica answers probes.
  [[nodiscard]] static bool need_leader_election() noexcept { return false; }

 private:
  using connections = std::list<detail::probe_connection>;  // Oldest first.
  static constexpr std::size_t most_connections = 64;
  static constexpr std::chrono::seconds time_limit{5};

  static int milliseconds_left(const connections& open) {
    if (open.empty()) return -1;
    const auto left = open.front().deadline() - std::chrono::steady_clock::now();
    return std::max(0, static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count()));
  }

  void advance(connections& open, std::vector<pollfd>::const_iterator polled) const {
    const detail::probe_connection::handler answer = [this](std::string_view target) -> probe_reply {
      try {
        return answer_probe(source_(), target, served_);
      } catch (...) {
        return {500, "internal server error: " + printable(detail::describe(std::current_exception())) + '\n'};
      }
    };
    const auto now = std::chrono::steady_clock::now();
    for (auto one = open.begin(); one != open.end(); ++polled) {
      const bool goes_on = (polled->revents == 0 || one->advance(answer)) && now < one->deadline();
      one = goes_on ? std::next(one) : open.erase(one);
    }
  }

  /// One in each round, so that a request is read long before a crowd can push it out.
  static void admit(const detail::tcp_listener& listener, connections& open) {
    auto socket = listener.accept();
    const bool starved = !socket && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM);
    if (socket) open.emplace_back(std::move(socket), std::chrono::steady_clock::now() + time_limit);
    if (starved && open.empty()) return std::this_thread::sleep_for(std::chrono::milliseconds{50});
    if (starved || open.size() > most_connections) open.pop_front();
  }

  std::function<health()> source_;
  probe_endpoints served_;
  detail::tcp_listener listener_;
  std::uint16_t port_ = 0;
};

}  // namespace tenure
