#pragma once

#include <curl/curl.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/http/dispatcher.hpp>
#include <tenure/detail/http/exchange.hpp>
#include <tenure/detail/http/multi.hpp>
#include <tenure/detail/http/transfer.hpp>
#include <tenure/detail/os/doorbell.hpp>

namespace tenure::detail::http {

/// The loop of a lane for requests: it carries out the dispatcher's decisions with libcurl.
class request_loop {
 public:
  request_loop(const doorbell& bell, std::size_t max_connections)
      : runner_{bell}, dispatcher_{*this, max_connections} {}
  request_loop(const request_loop&) = delete;
  request_loop& operator=(const request_loop&) = delete;
  ~request_loop() {
    for (auto& each : transfers_) runner_.discard(std::move(each));
  }

  void follow(const std::shared_ptr<const route>& next) {
    route_ = next;
    dispatcher_.follow(next);
  }

  void add(std::shared_ptr<exchange> next) { dispatcher_.add(std::move(next), clock::now()); }

  /// The next turn sees the exchange's own flag.
  void revisit(const exchange* /*which*/) noexcept {}

  /// Does all that is due.
  void work() {
    dispatcher_.turn(clock::now());
    any_ended_ = false;
    drive();
  }

  /// Follows `work`. Waits until there is more to do, until the bell rings, or until `latest`.
  void wait(clock::time_point latest) {
    const auto now = clock::now();
    runner_.wait(any_ended_ ? now : std::min(latest, dispatcher_.next_turn(now)),
                 [this](curl_socket_t socket, int events) { drive(socket, events); });
  }

  /// When a connection that it has found dead was so at the latest.
  [[nodiscard]] clock::time_point dead_since() const noexcept { return dispatcher_.last_lost(); }

  void suspect(clock::time_point since) noexcept { dispatcher_.suspect(since); }

  // ---- As a `request_wire`. Each connection has a cache of its own, so libcurl cannot choose where a request goes.

  std::optional<failure> start(std::size_t number, const std::shared_ptr<exchange>& request) {
    try {
      if (number >= transfers_.size()) transfers_.resize(number + 1);
      auto& carrier = transfers_[number];
      if (!carrier || carrier->via() != route_) {  // A new token needs no new connection.
        carrier = std::make_unique<transfer>(carrier ? carrier->cache() : make_connection_cache(), route_, number);
      }
      return runner_.start(*carrier, request);
    } catch (const std::bad_alloc&) {
      return out_of_memory();
    }
  }

  [[nodiscard]] std::optional<clock::time_point> sent_at(std::size_t number) const noexcept {
    return transfers_[number]->sent_at();
  }

  void close(std::size_t number) {
    if (number < transfers_.size()) runner_.discard(std::move(transfers_[number]));
  }

 private:
  void drive(curl_socket_t socket = CURL_SOCKET_TIMEOUT, int events = 0) {
    runner_.drive([this](transfer& done, CURLcode result) { finish(done, result); }, socket, events);
  }

  void finish(transfer& done, CURLcode result) {
    any_ended_ = true;
    dispatcher_.finish(done.number(), done.take_response(result, body_), clock::now());
    if (body_.capacity() > 65536) std::string{}.swap(body_);
  }

  multi runner_;
  std::shared_ptr<const route> route_;
  std::vector<std::unique_ptr<transfer>> transfers_;
  dispatcher<request_loop> dispatcher_;
  std::string body_;        // Of the reply that is being delivered.
  bool any_ended_ = false;  // Since the dispatcher's last turn.
};

}  // namespace tenure::detail::http
