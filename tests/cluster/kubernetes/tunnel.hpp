#pragma once

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <thread>

#include "common.hpp"

namespace kube_test {

/// Passes connections on loopback to one port there, whatever they ask for, after a proxy's greeting.
class tunnel {
 public:
  enum class greeting {
    none_on_ipv6,  ///< Listens on ::1. It has no port if the machine has no such address.
    connect,
    socks5,
    plain_server,  ///< Answers an HTTP request with 418.
  };

  tunnel(greeting kind, std::uint16_t server_port) : kind_{kind}, server_port_{server_port} {
    if (kind == greeting::none_on_ipv6) listen_on_ipv6();
    acceptor_ = std::thread{[this] {
      while (descriptor client{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
        threads_.emplace_back([this, &open = clients_.emplace_back(std::move(client))] {
          if (greet(open)) relay(open, support::connect_to(server_port_));
          ::shutdown(open.get(), SHUT_RDWR);
        });
      }
    }};
  }
  tunnel(const tunnel&) = delete;
  tunnel& operator=(const tunnel&) = delete;
  ~tunnel() {
    ::shutdown(listener_.get(), SHUT_RDWR);
    acceptor_.join();
    for (const auto& client : clients_) ::shutdown(client.get(), SHUT_RDWR);
    threads_.clear();
  }

  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] std::string address() const { return reserved_.address(); }

  const collected<std::string> greetings;

 private:
  using descriptor = tenure::detail::descriptor;

  void listen_on_ipv6() {
    listener_ = descriptor{::socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    sockaddr_in6 where{};
    where.sin6_family = AF_INET6;
    where.sin6_addr = in6addr_loopback;
    socklen_t size = sizeof where;
    auto* const generic = reinterpret_cast<sockaddr*>(&where);
    const int socket = listener_.get();
    if (::bind(socket, generic, size) == 0 && ::listen(socket, 16) == 0) ::getsockname(socket, generic, &size);
    port_ = ntohs(where.sin6_port);
  }

  static std::string receive(const descriptor& from) {
    std::array<char, 16384> bytes{};
    const auto count = ::recv(from.get(), bytes.data(), bytes.size(), 0);
    return {bytes.data(), count > 0 ? static_cast<std::size_t>(count) : 0};
  }

  static bool send(const descriptor& to, std::string_view bytes) {
    return !bytes.empty() && ::send(to.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) > 0;
  }

  [[nodiscard]] bool greet(const descriptor& client) const {
    using namespace std::string_view_literals;
    if (kind_ == greeting::none_on_ipv6) return true;
    auto asked = receive(client);
    if (kind_ == greeting::socks5) {
      send(client, "\5\0"sv);
      greetings(receive(client));
      return send(client, "\5\0\0\1\0\0\0\0\0\0"sv);
    }
    greetings(asked);
    if (kind_ == greeting::connect && server_port_ != 0) return send(client, "HTTP/1.1 200 OK\r\n\r\n");
    send(client, kind_ == greeting::connect ? "HTTP/1.1 407 No\r\n\r\n" : "HTTP/1.1 418 No\r\n\r\n");
    return false;
  }

  static void relay(const descriptor& client, const descriptor& server) {
    for (;;) {
      std::array<pollfd, 2> ready{{{client.get(), POLLIN, 0}, {server.get(), POLLIN, 0}}};
      ::poll(ready.data(), ready.size(), -1);
      if (ready[0].revents != 0 && !send(server, receive(client))) return;
      if (ready[1].revents != 0 && !send(client, receive(server))) return;
    }
  }

  greeting kind_;
  std::uint16_t server_port_;
  support::reserved_port reserved_;
  std::uint16_t port_ = reserved_.number();
  descriptor listener_ = reserved_.listen();
  std::list<descriptor> clients_;
  std::list<std::jthread> threads_;
  std::thread acceptor_;
};

}  // namespace kube_test
