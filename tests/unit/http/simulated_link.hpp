#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/http/dispatcher.hpp>

// A dispatcher on connections that exist only in simulated time, and Leases that renew through it.

namespace link_simulation {

using namespace std::chrono_literals;
namespace http = tenure::detail::http;
using tenure::duration;
using time_point = http::clock::time_point;

class simulated_link {
 public:
  explicit simulated_link(std::size_t max_connections = 256) : dispatcher_{*this, max_connections} { follow({}); }

  duration round_trip = 1ms;  ///< A handshake takes two.
  duration store_delay{};     ///< Added to each request.
  duration service_time{};    ///< The server takes this long for each request or handshake, one after another.
  bool refuses = false;       ///< No connection can be opened.
  bool swallows = false;      ///< New connections hang in their handshake.
  int requests_to_lose = 0;

  /// The store: a request whose body is its path's present version raises that, and any other is in conflict.
  std::map<std::string, int> versions;

  std::size_t opened = 0;
  std::size_t closed = 0;
  std::size_t most_open = 0;
  std::size_t most_handshakes = 0;

  [[nodiscard]] time_point now() const { return now_; }

  void follow(http::route next) { dispatcher_.follow(std::make_shared<http::route>(std::move(next))); }

  void submit(std::shared_ptr<http::exchange> request) {
    after({}, [this, next = std::move(request)] { dispatcher_.add(next, now_); });
  }

  void after(duration span, std::function<void()> action) { agenda_.emplace(now_ + span, std::move(action)); }

  /// The dispatcher gets a turn only when something happens, or when it has asked for one.
  void run_for(duration span) {
    for (const auto end = now_ + span; now_ < end;) {
      auto next = std::min(end, dispatcher_.next_turn(now_));
      if (!agenda_.empty()) next = std::min(next, agenda_.begin()->first);
      now_ = std::max(now_ + 1ms, next);
      while (!agenda_.empty() && agenda_.begin()->first <= now_) agenda_.extract(agenda_.begin()).mapped()();
      dispatcher_.turn(now_);
    }
  }

  void silence_open_connections() {
    for (const auto& each : connections_) each.second->silent = true;
  }

  // ---- What the dispatcher calls

  std::optional<tenure::failure> start(std::size_t number, const std::shared_ptr<http::exchange>& request) {
    if (const auto open = connections_.find(number); open != connections_.end()) {
      send(number, request);
      return std::nullopt;
    }
    connections_[number] = std::make_shared<connection>();
    ++opened;
    most_open = std::max(most_open, connections_.size());
    const auto unsent = std::ranges::count_if(connections_, [](const auto& each) { return !each.second->sent_at; });
    most_handshakes = std::max(most_handshakes, static_cast<std::size_t>(unsent));
    if (refuses) {
      const tenure::failure refusal{tenure::errc::unavailable, "refused", false};
      on_connection(number, round_trip, [=, this] { dispatcher_.finish(number, {.fault = refusal}, now_); });
    } else if (!swallows) {
      on_connection(number, 2 * round_trip + time_in_server(), [=, this] { send(number, request); });
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<time_point> sent_at(std::size_t number) const { return connections_.at(number)->sent_at; }

  void close(std::size_t number) { closed += connections_.erase(number); }

 private:
  struct connection {
    std::optional<time_point> sent_at;
    bool silent = false;
  };

  duration time_in_server() {
    busy_until_ = std::max(busy_until_, now_) + service_time;
    return busy_until_ - now_;
  }

  void send(std::size_t number, const std::shared_ptr<http::exchange>& request) {
    connections_.at(number)->sent_at = now_;
    if (requests_to_lose > 0) {
      --requests_to_lose;
      return;
    }
    on_connection(number, round_trip + store_delay + time_in_server(), [=, this] {
      const bool applies = request->body == std::to_string(versions[request->path]);
      versions[request->path] += applies ? 1 : 0;
      dispatcher_.finish(number, {.status = applies ? 200 : 409}, now_);
    });
  }

  void on_connection(std::size_t number, duration span, std::function<void()> action) {
    after(span, [which = std::weak_ptr{connections_.at(number)}, then = std::move(action)] {
      if (const auto open = which.lock(); open && !open->silent) then();
    });
  }

  time_point now_ = time_point{} + 1h;
  time_point busy_until_;
  std::multimap<time_point, std::function<void()>> agenda_;
  std::map<std::size_t, std::shared_ptr<connection>> connections_;
  http::dispatcher<simulated_link> dispatcher_;
};

/// Asks of a link what an elector with the default timings does, and campaigns again after a loss.
class simulated_lease {
 public:
  simulated_lease(simulated_link& on, std::string called, duration first_request)
      : link_{on}, name_{std::move(called)} {
    link_.after(first_request, [this] { attempt(); });
  }

  [[nodiscard]] bool leads() const { return link_.now() < valid_until_; }

  int terms = 0;
  std::string last_fault;
  std::string why_lost;

 private:
  void attempt() {
    const auto sent = link_.now();
    if (std::exchange(led_, leads()) && !leads()) why_lost = last_fault;
    auto write = std::make_shared<http::exchange>();
    write->path = name_;
    write->body = std::to_string(link_.versions[name_]);
    write->sequence = sequence_;
    write->effect = http::lock_effect::holds;
    write->deadline = leads() ? valid_until_ : sent + 10s;
    write->on_done = [this, sent, renews = leads()](const http::response& reply) {
      if (reply.fault) {
        last_fault = reply.fault->message;
        if (sent == last_sent_) attempt_at(sent + 250ms);
      } else if (reply.status == 200 && (leads() || !renews)) {
        terms += renews ? 0 : 1;
        led_ = true;
        valid_until_ = sent + 10s;
        attempt_at(sent + 2s);
      }
    };
    last_sent_ = sent;
    attempt_at(sent + std::max<duration>((write->deadline - sent) * 3 / 5, 250ms));
    link_.submit(std::move(write));
  }

  void attempt_at(time_point due) {
    link_.after(due - link_.now(), [this, plan = ++plans_] {
      if (plan == plans_) attempt();
    });
  }

  simulated_link& link_;
  std::string name_;
  std::shared_ptr<http::request_sequence> sequence_ = std::make_shared<http::request_sequence>();
  time_point valid_until_;
  time_point last_sent_;
  bool led_ = false;
  int plans_ = 0;
};

/// Leases that have been acquired on a quick link, and whose renewals are spread over the period.
class fleet {
 public:
  fleet(simulated_link& link, int count) {
    for (int index = 0; index < count; ++index)
      leases.emplace_back(link, std::to_string(index), duration{2s} * index / count);
    link.run_for(4s);
  }

  /// How many are still in their first term.
  [[nodiscard]] long kept() const {
    return std::ranges::count_if(leases, [](const auto& each) { return each.leads() && each.terms == 1; });
  }

  [[nodiscard]] long terms() const {
    long all = 0;
    for (const auto& each : leases) all += each.terms;
    return all;
  }

  std::deque<simulated_lease> leases;
};

}  // namespace link_simulation
