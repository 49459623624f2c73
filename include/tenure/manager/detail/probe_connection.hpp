#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <functional>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

// Only Beast's parser and serializer: its streams would double the time to compile.
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/write.hpp>

#include <tenure/detail/os/descriptor.hpp>
#include <tenure/manager/probes.hpp>

namespace tenure::detail {

/// One request and its reply, on a socket that never blocks.
class probe_connection {
 public:
  using handler = std::function<probe_reply(std::string_view target)>;

  probe_connection(descriptor socket, std::chrono::steady_clock::time_point deadline)
      : socket_{std::move(socket)}, deadline_{deadline} {
    parser_.header_limit(longest_header);
  }

  [[nodiscard]] std::chrono::steady_clock::time_point deadline() const { return deadline_; }
  [[nodiscard]] pollfd interest() const { return {socket_.get(), unsent_.empty() ? short{POLLIN} : short{POLLOUT}, 0}; }

  /// One read or write. False once the connection is over.
  bool advance(const handler& answer) {
    if (unsent_.empty() && !receive(answer)) return false;
    if (unsent_.empty()) return true;
    const auto sent = ::send(socket_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    if (sent < 0) return errno == EAGAIN || errno == EINTR;
    unsent_.erase(0, static_cast<std::size_t>(sent));
    // The client closes first: closing on unread input would reset the connection, and could destroy the reply.
    if (unsent_.empty()) ::shutdown(socket_.get(), SHUT_WR);
    return true;
  }

 private:
  static constexpr std::size_t longest_header = 16384;

  bool receive(const handler& answer) {
    namespace http = boost::beast::http;
    std::array<char, 4096> chunk{};
    const auto count = ::recv(socket_.get(), chunk.data(), chunk.size(), 0);
    if (count <= 0) return count < 0 && (errno == EAGAIN || errno == EINTR);
    if (answered_) return true;

    received_.append(chunk.data(), static_cast<std::size_t>(count));
    boost::beast::error_code fault;
    received_.erase(0, parser_.put(boost::asio::buffer(received_), fault));
    received_in_all_ += static_cast<std::size_t>(count);
    const auto& request = parser_.get();
    if (fault == http::error::need_more && received_in_all_ <= longest_header) return true;
    if (fault == http::error::need_more || fault == http::error::header_limit) {
      reply({431, "the request's header is too large\n"});
    } else if (fault == http::error::body_limit) {
      reply({413, "the request is too large\n"});
    } else if (fault) {
      reply({400, "bad request\n"});
    } else if (request.method() != http::verb::get && request.method() != http::verb::head) {
      reply({405, "only GET and HEAD are allowed\n"});
    } else {
      reply(answer({request.target().data(), request.target().size()}));
    }
    return true;
  }

  void reply(const probe_reply& given) {
    namespace http = boost::beast::http;
    http::response_header<> header;
    header.result(static_cast<unsigned>(given.status));
    header.set(http::field::content_type, given.content_type);
    header.set(http::field::content_length, std::to_string(given.body.size()));
    header.set(http::field::connection, "close");
    header.set("X-Content-Type-Options", "nosniff");
    if (header.result() == http::status::method_not_allowed) header.set(http::field::allow, "GET, HEAD");
    std::ostringstream text;
    text << header;
    if (parser_.get().method() != http::verb::head) text << given.body;
    unsent_ = std::move(text).str();
    answered_ = true;
  }

  descriptor socket_;
  std::chrono::steady_clock::time_point deadline_;
  boost::beast::http::request_parser<boost::beast::http::empty_body> parser_;
  std::string received_;
  std::size_t received_in_all_ = 0;
  std::string unsent_;
  bool answered_ = false;
};

}  // namespace tenure::detail
