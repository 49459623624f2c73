#pragma once

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstdint>
#include <memory>
#include <string>
#include <system_error>

#include <tenure/detail/os/descriptor.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// A listening socket. It and its connections never block, and are close-on-exec from birth.
class tcp_listener {
 public:
  tcp_listener() = default;

  /// `host:port`, `[v6]:port`, or `:port` for every interface. Throws `settings_error` or `std::system_error`.
  explicit tcp_listener(const std::string& address) {
    const auto colon = address.rfind(':');
    std::string host = address.substr(0, colon);
    const std::string service = colon == std::string::npos ? "" : address.substr(colon + 1);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    if (bracketed) host = host.substr(1, host.size() - 2);
    if (!parse_number(service, port_) || (!bracketed && host.find(':') != std::string::npos)) {
      throw settings_error{"the bind address " + in_quotes(address) + " is not like :8081, HOST:8081 or [::1]:8081"};
    }
    int error = listen_on(host.empty() ? "::" : host, service);
    if (host.empty() && error != 0 && error != EADDRINUSE) error = listen_on("0.0.0.0", service);  // No IPv6 here.
    if (error != 0) throw std::system_error{error, std::generic_category(), "cannot listen on " + in_quotes(address)};
  }

  [[nodiscard]] int get() const noexcept { return socket_.get(); }
  [[nodiscard]] std::uint16_t port() const noexcept { return port_; }

  /// None if `errno` says why.
  [[nodiscard]] descriptor accept() const noexcept {
    return descriptor{::accept4(get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
  }

 private:
  /// Gives an `errno`, or 0.
  int listen_on(const std::string& host, const std::string& service) {
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    hints.ai_flags = AI_NUMERICSERV;
    addrinfo* first = nullptr;
    if (const int fault = ::getaddrinfo(host.c_str(), service.c_str(), &hints, &first); fault != 0) {
      throw settings_error{"the bind address names the host " + in_quotes(host) + ": " + ::gai_strerror(fault)};
    }
    const std::shared_ptr<addrinfo> found{first, ::freeaddrinfo};
    const addrinfo* at = first;  // As Go does, a name means its IPv4 address if it has one.
    while (at != nullptr && at->ai_family != AF_INET) at = at->ai_next;
    if (at == nullptr) at = first;

    socket_ = descriptor{::socket(at->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    if (!socket_) return errno;
    const int on = 1;
    const int off = 0;
    ::setsockopt(get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (at->ai_family == AF_INET6) ::setsockopt(get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    sockaddr_in6 bound{};  // Both families keep the port in the same place.
    socklen_t size = sizeof bound;
    if (::bind(get(), at->ai_addr, at->ai_addrlen) != 0 || ::listen(get(), SOMAXCONN) != 0 ||
        ::getsockname(get(), reinterpret_cast<sockaddr*>(&bound), &size) != 0) {
      return errno;
    }
    port_ = ntohs(bound.sin6_port);
    return 0;
  }

  descriptor socket_;
  std::uint16_t port_ = 0;
};

}  // namespace tenure::detail
