#pragma once

// Needs Boost.Beast, which is slow to compile: include this in one unit only.

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <iterator>
#include <list>
#include <sstream>
#include <stop_token>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

// Only Beast's parser and serializer: its streams would double the time to compile.
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/write.hpp>

#include <tenure/detail/os/doorbell.hpp>
#include <tenure/detail/text/exception.hpp>
#include <tenure/manager/detail/tcp_listener.hpp>
#include <tenure/manager/probes.hpp>
#include <tenure/manager/runnable.hpp>
#include <tenure/term.hpp>
#include <tenure/text.hpp>

namespace tenure {
namespace detail {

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

}  // namespace detail

/// Serves `answer_probe` over plain HTTP, on the one thread that runs it. Add it to a manager in `stage::probes`, or
/// call `run_until` beside a bare elector.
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
  void run_until(const std::stop_token& stop) {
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
  void run(const term& current) { run_until(current.finish_token()); }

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
