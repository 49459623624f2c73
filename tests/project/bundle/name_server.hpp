#pragma once

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstddef>
#include <stop_token>
#include <string>
#include <system_error>
#include <thread>

#include <tenure/detail/os/descriptor.hpp>

namespace shipping {

/// A DNS server on `address`, port 53, which gives 127.0.0.1 for every name.
class name_server {
 public:
  static constexpr const char* address = "127.0.0.53";

  name_server() {
    sockaddr_in own{.sin_family = AF_INET, .sin_port = htons(53), .sin_addr = {::inet_addr(address)}, .sin_zero = {}};
    if (::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&own), sizeof own) != 0) {
      throw std::system_error{errno, std::generic_category(), "cannot serve DNS"};
    }
    thread_ = std::jthread{[this](const std::stop_token& stop) {
      while (!stop.stop_requested()) answer_one();
    }};
  }

 private:
  void answer_one() const {
    pollfd waiting{.fd = socket_.get(), .events = POLLIN, .revents = 0};
    if (::poll(&waiting, 1, 50) != 1) return;
    std::string query(512, '\0');
    sockaddr client{};
    socklen_t size = sizeof client;
    if (::recvfrom(socket_.get(), query.data(), query.size(), 0, &client, &size) <= 0) return;
    const auto reply = reply_to(query);
    ::sendto(socket_.get(), reply.data(), reply.size(), 0, &client, size);
  }

  /// RFC 1035: a header, the question's name, type and class, and then the answers.
  static std::string reply_to(const std::string& query) {
    using namespace std::string_literals;
    constexpr std::size_t header = 12;
    const auto question = query.substr(header, query.find('\0', header) + 5 - header);
    const bool asks_for_ipv4 = question.ends_with("\0\1\0\1"s);
    const auto counts = asks_for_ipv4 ? "\0\1\0\1\0\0\0\0"s : "\0\1\0\0\0\0\0\0"s;
    const auto answer = asks_for_ipv4 ? "\xC0\x0C\0\1\0\1\0\0\0\0\0\4\x7F\0\0\1"s : ""s;
    return query.substr(0, 2) + "\x81\x80" + counts + question + answer;
  }

  tenure::detail::descriptor socket_{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  std::jthread thread_;
};

}  // namespace shipping
