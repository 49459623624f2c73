#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

#include <tenure/detail/os/descriptor.hpp>
#include <tenure/detail/text/split.hpp>

namespace tenure::detail {

/// An IP address and a port.
class udp_address {
 public:
  /// `10.1.2.3:80` or `[fd00::3]:80`. An IPv4 address may be in brackets too. No name is looked up.
  static std::optional<udp_address> parse(std::string_view text) {
    const auto colon = text.rfind(':');
    std::uint16_t port = 0;
    if (colon == std::string_view::npos || !parse_number(text.substr(colon + 1), port)) return std::nullopt;
    const bool is_bracketed = text.starts_with('[') && text[colon - 1] == ']';
    const std::string host{is_bracketed ? text.substr(1, colon - 2) : text.substr(0, colon)};
    udp_address found;
    if (::inet_pton(AF_INET, host.c_str(), &found.raw_.v4.sin_addr) == 1) {
      found.raw_.v4.sin_family = AF_INET;
    } else if (is_bracketed && ::inet_pton(AF_INET6, host.c_str(), &found.raw_.v6.sin6_addr) == 1) {
      found.raw_.v6.sin6_family = AF_INET6;
    } else {
      return std::nullopt;
    }
    found.raw_.v4.sin_port = htons(port);  // Both families keep it in the same place.
    return found;
  }

  [[nodiscard]] std::string text() const {
    std::array<char, INET6_ADDRSTRLEN> host{};
    const auto port = std::to_string(ntohs(raw_.v4.sin_port));
    if (raw_.any.sa_family == AF_INET)
      return ::inet_ntop(AF_INET, &raw_.v4.sin_addr, host.data(), host.size()) + (':' + port);
    return std::string{'['} + ::inet_ntop(AF_INET6, &raw_.v6.sin6_addr, host.data(), host.size()) + "]:" + port;
  }

 private:
  friend class udp_socket;

  union {
    sockaddr_in6 v6;
    sockaddr_in v4;
    sockaddr any;
  } raw_{};
};

/// Thread-safe.
class udp_socket {
 public:
  /// Throws `std::system_error`.
  explicit udp_socket(const udp_address& wanted)
      : socket_{::socket(wanted.raw_.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0)} {
    socklen_t size = sizeof bound_.raw_;
    if (!socket_ || ::bind(socket_.get(), &wanted.raw_.any, size) != 0 ||
        ::getsockname(socket_.get(), &bound_.raw_.any, &size) != 0) {
      throw std::system_error{errno, std::generic_category(), "cannot listen on " + wanted.text()};
    }
  }

  [[nodiscard]] const udp_address& address() const noexcept { return bound_; }

  /// Never blocks. A datagram that cannot be sent is lost, as it may be anyway.
  void send(std::string_view datagram, const udp_address& to) const noexcept {
    ::sendto(socket_.get(), datagram.data(), datagram.size(), MSG_DONTWAIT | MSG_NOSIGNAL, &to.raw_.any,
             sizeof to.raw_);
  }

  /// Waits for a datagram, and gives as much of it as fits. After `shut_down` it gives an empty one at once.
  [[nodiscard]] std::string_view receive(std::span<char> buffer, udp_address& from) const noexcept {
    socklen_t size = sizeof from.raw_;
    const auto count = ::recvfrom(socket_.get(), buffer.data(), buffer.size(), 0, &from.raw_.any, &size);
    return {buffer.data(), count > 0 ? static_cast<std::size_t>(count) : 0};
  }

  void shut_down() const noexcept { ::shutdown(socket_.get(), SHUT_RD); }

 private:
  descriptor socket_;
  udp_address bound_;
};

}  // namespace tenure::detail
