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
#include <tenure/detail/http/read_pacer.hpp>
#include <tenure/detail/http/transfer.hpp>
#include <tenure/detail/os/doorbell.hpp>

namespace tenure::detail::http {

/// The loop of a lane for streams: it opens them in order, drives libcurl, and keeps their deadlines.
/// Its own work for one stream takes logarithmic time.
class stream_loop {
 public:
  /// With a `pacer`, the lines of busy streams are left to gather.
  stream_loop(const doorbell& bell, std::optional<read_pacer> pacer) : bell_{bell}, pacer_{pacer}, runner_{bell} {
    unanswered_.reserve(most_unanswered);
  }
  stream_loop(const stream_loop&) = delete;
  stream_loop& operator=(const stream_loop&) = delete;
  ~stream_loop() {
    for (auto& each : running_) runner_.discard(std::move(each.second.carrier));
  }

  void follow(const std::shared_ptr<const route>& next) {
    if (!route_ || !next->has_same_tls(*route_)) cache_.reset();
    multiplexed_ = can_multiplex(*next);
    route_ = next;
  }

  void add(std::shared_ptr<exchange> next) {
    const auto deadline = next->deadline;
    const auto* const key = next.get();
    places_[key] = waiting_.emplace(deadline, stream{.what = std::move(next), .limit = deadline - clock::now()});
  }

  /// `which` may be gone, and its address may be another's by now.
  void cancel(const exchange* which) {
    if (const auto found = places_.find(which); found != places_.end() && found->second->second.what->cancelled) {
      remove(found->second);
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
  }

  /// Follows `work`. Waits until there is more to do, until the bell rings, or until `latest`.
  void wait(clock::time_point latest) {
    if (!running_.empty()) latest = std::min(latest, running_.begin()->first);
    if (!waiting_.empty()) latest = std::min({latest, end_of_wait(), clock::now() + longest_answer});
    const auto bytes_before = progress_.bytes;
    receive(can_start() ? clock::now() : latest);
    if (pacer_ && waiting_.empty()) let_lines_gather(*pacer_, bytes_before, latest);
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
      carrier = std::make_unique<transfer>(cache_, route_, progress_);
      fault = runner_.start(*carrier, started->second.what);
    } catch (const std::bad_alloc&) {
      fault = out_of_memory();
    }
    if (fault) return fail(started, *fault);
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
      const failure unsent{errc::timed_out, "no connection in time to " + route_->describe(), false};
      fail(waiting_.begin(), route_->obstacle.value_or(unsent));
    }
    while (!running_.empty()) {
      const auto nearest = running_.begin();
      auto& [deadline, each] = *nearest;
      if (!each.opened && each.carrier->is_streaming()) {  // From now on it has its longer deadline.
        each.opened = true;
        multiplexed_ = each.carrier->is_multiplexed();
        const auto end = std::min(each.what->stream_deadline, clock::time_point::max() - each.queued_for);
        reschedule(running_, nearest, end + each.queued_for);
      } else if (deadline <= now) {
        // libcurl would go on using an HTTP/2 connection that died in silence. Streams that are open keep theirs.
        if (each.carrier->cache() == cache_) cache_.reset();
        finish(nearest, CURLE_OPERATION_TIMEDOUT);
      } else {
        return;
      }
    }
  }

  void drive(curl_socket_t socket = CURL_SOCKET_TIMEOUT, int events = 0) {
    runner_.drive([&](transfer& done, CURLcode result) { finish(places_.at(&done.carried()), result); }, socket,
                  events);
  }

  void receive(clock::time_point latest) {
    runner_.wait(latest, [&](curl_socket_t socket, int events) {
      drive(socket, events);
      drain(socket);
    });
  }

  /// Reads whatever else has come, and then waits for the bell alone, for as long as the pacer says.
  void let_lines_gather(read_pacer& pacer, std::size_t bytes_before, clock::time_point latest) {
    drive();  // On a shared connection, one stream reads another's bytes, which that one gets only now.
    for (auto seen = bytes_before; progress_.bytes != seen && seen - bytes_before < read_pacer::flood_bytes;) {
      seen = progress_.bytes;
      drive();
      receive(clock::now());
    }
    const auto now = clock::now();
    const auto next_read = std::min(latest, pacer.next_read(progress_.bytes - bytes_before, now));
    if (next_read > now) bell_.wait_until(next_read);
  }

  /// libcurl 7 can leave the rest of a long line in its HTTP/2 buffers, where no poll would find it.
  void drain(curl_socket_t socket) {
    while (progress_.unfinished_lines > 0) {
      const auto before = progress_.bytes;
      drive(socket, CURL_CSELECT_IN);
      if (progress_.bytes == before) return;
    }
  }

  void finish(position ended, CURLcode result) {
    auto& carrier = *ended->second.carrier;
    std::string body;
    const auto reply = carrier.take_response(result, body);
    if (const auto what = remove(ended); !what->cancelled) what->on_done(reply);
  }

  void fail(position which, const failure& fault) {
    if (const auto what = remove(which); !what->cancelled) what->on_done({.fault = fault});
  }

  std::shared_ptr<exchange> remove(position which) {
    auto removed = std::move(which->second);
    (removed.running ? running_ : waiting_).erase(which);
    places_.erase(removed.what.get());
    std::erase(unanswered_, removed.carrier.get());
    runner_.discard(std::move(removed.carrier));
    return std::move(removed.what);
  }

  const doorbell& bell_;
  std::optional<read_pacer> pacer_;
  stream_progress progress_;
  multi runner_;
  std::shared_ptr<const route> route_;
  connection_cache cache_;   // For the streams that open next.
  bool multiplexed_ = true;  // Whether those will probably share connections.
  by_deadline waiting_;
  by_deadline running_;
  std::unordered_map<const exchange*, position> places_;
  std::vector<const transfer*> unanswered_;  // They have started, and their headers have yet to come.
  clock::time_point last_opened_;
};

}  // namespace tenure::detail::http
