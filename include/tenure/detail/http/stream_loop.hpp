#pragma once

#include <curl/curl.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <tenure/detail/http/exchange.hpp>
#include <tenure/detail/http/multi.hpp>
#include <tenure/detail/http/transfer.hpp>
#include <tenure/detail/os/doorbell.hpp>

namespace tenure::detail::http {

/// The loop of a lane for streams: it opens them in order, drives libcurl, and keeps their deadlines.
/// Its own work for one stream takes logarithmic time.
class stream_loop {
 public:
  /// Unless it `shares` connections among streams, each has its own.
  stream_loop(const doorbell& bell, bool shares) : shares_{shares}, runner_{bell} {
    unanswered_.reserve(most_unanswered);
  }
  stream_loop(const stream_loop&) = delete;
  stream_loop& operator=(const stream_loop&) = delete;
  ~stream_loop() {
    for (auto& each : running_) runner_.discard(std::move(each.second.carrier));
  }

  void follow(const std::shared_ptr<const route>& next) {
    if (!route_ || !next->has_same_tls(*route_)) cache_.reset();
    multiplexed_ = asks_for_http2_ =
        shares_ && next->is_secure() && !has_huge_token(*next) && has_feature(CURL_VERSION_HTTP2);
    route_ = next;
  }

  void add(std::shared_ptr<exchange> next) {
    const auto deadline = next->deadline;
    const auto* const key = next.get();
    places_[key] = waiting_.emplace(deadline, stream{.what = std::move(next), .limit = deadline - clock::now()});
  }

  /// `which` has been cancelled, or its reader has room again. It may be gone, and its address may be another's by now.
  void revisit(const exchange* which) {
    const auto found = places_.find(which);
    if (found == places_.end()) return;
    if (const stream& it = found->second->second; it.what->cancelled) {
      remove(found->second);
    } else if (it.carrier) {
      it.carrier->resume();
    }
  }

  /// When a connection that it has found dead was so at the latest.
  [[nodiscard]] clock::time_point dead_since() const noexcept { return dead_since_; }

  /// Ends the streams, `in_doubt`, that were sent before then and whose connections have brought nothing since.
  void suspect(clock::time_point since) {
    cache_.reset();
    for (auto next = running_.begin(); next != running_.end();) {
      const auto current = next++;
      const auto& carrier = *current->second.carrier;
      const bool was_silent = std::max(carrier.sent_at().value_or(since), carrier.heard_at()) < since;
      if (was_silent && !carrier.is_paused()) end_in_doubt(current);
    }
  }

  /// Does all that is due.
  void work() {
    end_overdue(clock::now());
    drive();
    // Streams that are open get their turn between batches.
    for (int started = 0; started < 32 && can_start(); ++started) {
      start_first();
      drive();
    }
    if (std::exchange(may_be_paused_, false)) resume_connections();
  }

  /// Follows `work`. Waits until there is more to do, until the bell rings, or until `latest`.
  void wait(clock::time_point latest) {
    if (!running_.empty()) latest = std::min(latest, running_.begin()->first);
    if (!waiting_.empty()) latest = std::min({latest, end_of_wait(), clock::now() + longest_answer});
    runner_.wait(can_start() || may_be_paused_ ? clock::now() : latest,
                 [this](curl_socket_t socket, int events) { drive(socket, events); });
  }

 private:
  static constexpr std::size_t most_handshakes = 16;
  /// A server that got a thousand at once would answer little else for seconds, and Leases would be lost.
  static constexpr std::size_t most_unanswered = 64;
  /// A stream whose headers take longer no longer holds up the others.
  static constexpr duration longest_answer = std::chrono::seconds{1};

  struct stream {
    std::shared_ptr<exchange> what;
    duration limit{};  // For its headers.
    duration queued_for{};
    std::unique_ptr<transfer> carrier{};
    bool running = false;
    bool opened = false;  // Its headers have come.
  };
  using by_deadline = std::multimap<clock::time_point, stream>;
  using position = by_deadline::iterator;

  /// Over HTTP/2 streams are sent one at a time, because each of a burst would get a connection of its own.
  [[nodiscard]] bool can_start() {
    if (waiting_.empty() || route_->obstacle) return false;
    const auto now = clock::now();
    if (std::erase_if(unanswered_, [](const transfer* each) { return each->is_streaming(); }) > 0) last_opened_ = now;
    const auto recent = std::ranges::count_if(
        unanswered_, [&](const transfer* each) { return now - each->sent_at().value_or(now) <= longest_answer; });
    const auto unsent = std::ranges::count_if(unanswered_, [](const transfer* each) { return !each->sent_at(); });
    return std::cmp_less(recent, most_unanswered) && std::cmp_less(unsent, multiplexed_ ? 1 : most_handshakes);
  }

  /// When the first stream that waits is given up. It waits on for as long as those before it keep opening.
  [[nodiscard]] clock::time_point end_of_wait() const noexcept {
    const auto& [deadline, first] = *waiting_.begin();
    return std::max(deadline, last_opened_ + first.limit);
  }

  void start_first() {
    // Its time in the queue was not the server's.
    auto& [first_deadline, first] = *waiting_.begin();
    const auto deadline = clock::now() + first.limit;
    first.queued_for = std::max(deadline - first_deadline, duration::zero());
    const auto started = reschedule(waiting_, waiting_.begin(), deadline);
    auto& carrier = started->second.carrier;
    std::optional<failure> fault;
    try {
      if (!cache_) cache_ = make_connection_cache();
      carrier = std::make_unique<transfer>(cache_, route_, progress_, asks_for_http2_);
      fault = runner_.start(*carrier, started->second.what);
    } catch (const std::bad_alloc&) {
      fault = out_of_memory();
    }
    if (fault) return end(started, {.fault = fault});
    unanswered_.push_back(carrier.get());
  }

  position reschedule(by_deadline& from, position which, clock::time_point deadline) {
    auto node = from.extract(which);
    node.key() = deadline;
    const auto* const key = node.mapped().what.get();
    node.mapped().running = true;
    return places_.at(key) = running_.insert(std::move(node));
  }

  void end_overdue(clock::time_point now) {
    const bool blocked = route_->obstacle && !route_->passing;
    if (blocked && !waiting_.empty() && route_->on_refused) route_->on_refused(false);
    while (!waiting_.empty() && (blocked || end_of_wait() <= now)) {
      end(waiting_.begin(), {.fault = route_->obstacle.value_or(route_->timeout(false))});
    }
    while (!running_.empty()) {
      const auto nearest = running_.begin();
      auto& [deadline, each] = *nearest;
      const bool has_just_opened = !each.opened && each.carrier->is_streaming();
      if (has_just_opened) {
        each.opened = true;
        multiplexed_ = each.carrier->is_multiplexed();
      }
      if (!has_just_opened && deadline > now) return;
      if (const auto due = each.opened ? end_of_life(each) : deadline; due > now) {
        reschedule(running_, nearest, due);
      } else {
        give_up(nearest, now);
      }
    }
  }

  /// Of an open stream, unless its connection brings something first.
  [[nodiscard]] static clock::time_point end_of_life(const stream& open) noexcept {
    const auto planned = std::min(open.what->stream_deadline, clock::time_point::max() - open.queued_for);
    const auto heard_at = open.carrier->is_paused() ? clock::now() : open.carrier->heard_at();
    return std::min(planned + open.queued_for, heard_at + open.what->silence_limit.value_or(longest_quiet));
  }

  void give_up(position overdue, clock::time_point now) {
    const stream& silent = overdue->second;
    // libcurl would go on using a connection that died in silence. Streams that are open keep theirs.
    if (silent.carrier->cache() == cache_) cache_.reset();
    const bool was_only_quiet = silent.opened && !silent.what->silence_limit && now < silent.what->stream_deadline;
    if (was_only_quiet) return end_in_doubt(overdue);
    // The server's word was due a moment ago, so it is known no more exactly when the connection died.
    if (silent.carrier->sent_at()) dead_since_ = now - std::chrono::seconds{2};
    finish(overdue, CURLE_OPERATION_TIMEDOUT);
  }

  void end_in_doubt(position which) {
    const failure doubt{errc::timed_out, "the connection to " + route_->describe() + " may have died", false};
    end(which, {.fault = doubt, .in_doubt = true});
  }

  void drive(curl_socket_t socket = CURL_SOCKET_TIMEOUT, int events = 0) {
    const auto before = progress_.bytes;
    runner_.drive([&](transfer& done, CURLcode result) { finish(places_.at(&done.carried()), result); }, socket,
                  events);
    if (asks_for_http2_ && progress_.bytes - before >= CURL_MAX_WRITE_SIZE) may_be_paused_ = true;
  }

  /// Before version 8.1, libcurl pauses a whole HTTP/2 connection when one stream's data fills that stream's buffer, of
  /// whatever size. The rest then lies in libcurl's own buffers, where no poll finds it, and libcurl sets no timer for
  /// it. It moves on by one step each time that it is told to read, and a step may only pass data from one stream's
  /// turn to another's. So once a buffer's worth has come, each connection is read until that twice brings nothing.
  void resume_connections() {
    constexpr int most_rounds = 64;  // Then deadlines and other streams get their turn.
    for (const curl_socket_t socket : runner_.sockets()) {
      int idle_rounds = 0;
      for (int round = 0; round < most_rounds && idle_rounds < 2; ++round) {
        const auto before = progress_.bytes;
        drive(socket, CURL_CSELECT_IN);
        drive();
        idle_rounds = progress_.bytes == before ? idle_rounds + 1 : 0;
      }
      if (idle_rounds < 2) may_be_paused_ = true;
    }
  }

  void finish(position ended, CURLcode result) {
    std::string body;
    end(ended, ended->second.carrier->take_response(result, body));
  }

  void end(position which, const response& reply) {
    if (const auto what = remove(which); !what->cancelled) what->on_done(reply);
  }

  std::shared_ptr<exchange> remove(position which) {
    auto removed = std::move(which->second);
    (removed.running ? running_ : waiting_).erase(which);
    places_.erase(removed.what.get());
    std::erase(unanswered_, removed.carrier.get());
    // The stream may have paused its connection, with a full buffer that libcurl was about to hand over.
    if (asks_for_http2_ && removed.running && runner_.is_due()) may_be_paused_ = true;
    runner_.discard(std::move(removed.carrier));
    return std::move(removed.what);
  }

  const bool shares_;
  stream_progress progress_;
  multi runner_;
  std::shared_ptr<const route> route_;
  connection_cache cache_;  // For the streams that open next.
  bool asks_for_http2_ = false;
  bool multiplexed_ = false;  // Whether those will probably share connections.
  bool may_be_paused_ = false;
  clock::time_point dead_since_;
  by_deadline waiting_;
  by_deadline running_;
  std::unordered_map<const exchange*, position> places_;
  std::vector<const transfer*> unanswered_;  // They have started, and their headers have yet to come.
  clock::time_point last_opened_;
};

}  // namespace tenure::detail::http
