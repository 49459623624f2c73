#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/http/exchange.hpp>
#include <tenure/detail/http/pool_target.hpp>
#include <tenure/detail/http/request_queue.hpp>
#include <tenure/detail/http/route.hpp>
#include <tenure/election/failure.hpp>

namespace tenure::detail::http {

/// Numbered connections, each of which carries one request at a time.
///
///     std::optional<failure> start(number, request);     // opens the connection first, if it is closed
///     std::optional<clock::time_point> sent_at(number);  // unset until the request has begun to leave
///     void close(number);                                // its request, if unsent, is never sent
template <class Wire>
concept request_wire = requires(Wire& wire, std::size_t number, const std::shared_ptr<exchange>& request) {
  { wire.start(number, request) } -> std::same_as<std::optional<failure>>;
  { wire.sent_at(number) } -> std::same_as<std::optional<clock::time_point>>;
  wire.close(number);
};

/// Decides which request goes on which connection, and when connections are opened and closed. It reads no clock and
/// has no socket. For one thread at a time, on which it calls `on_done`. A turn looks once at each connection, and
/// otherwise costs the logarithm of the queue for each request.
///
/// A request is *late* once it has been out for longer than answers have lately taken. Its connection may have died
/// in silence, and others with it, so those that have not answered since are *in doubt*. They stay open, and other
/// connections are preferred.
template <class Wire>
class dispatcher {
 public:
  dispatcher(Wire& wire, std::size_t max_connections)
    requires request_wire<Wire>
      : wire_{wire}, max_connections_{max_connections} {
    connections_.reserve(max_connections);
    idle_.reserve(max_connections);
  }

  /// Call it before anything else. After a change of certificates, no open connection gets another request.
  void follow(std::shared_ptr<const route> next) {
    if (route_ && !next->has_same_tls(*route_)) {
      while (!idle_.empty()) close_longest_idle();
      for (auto& each : connections_) each.outdated = true;
    }
    route_ = std::move(next);
    opening_fault_.reset();
  }

  void add(std::shared_ptr<exchange> next, clock::time_point now) {
    note_if_caught_up(now);
    const bool saturated = open_ >= max_connections_ && idle_.empty();
    if (const auto superseded = queue_.push({std::move(next), now}, saturated)) fail(*superseded, why_unsent());
  }

  /// Ends what is overdue or cancelled, and starts what can be started.
  void turn(clock::time_point now) {
    survey(now);
    if (route_->obstacle && !route_->passing && !queue_.empty()) {
      if (route_->on_refused) route_->on_refused(false);
      fail_waiting(*route_->obstacle);
    }
    fail_hopeless(now);
    if (const auto& most = target_.saturation()) {
      queue_.balance(most->connections, most->pace * static_cast<duration::rep>(most->connections));
    } else {
      queue_.balance(max_connections_, typical_round_trip_);
    }
    while (!idle_.empty() && target_.is_too_many(census_.working + idle_.size())) close_longest_idle();
    while (!queue_.empty() && !route_->obstacle && start_next(now)) fail_hopeless(now);
    while (open_ > base_connections && !idle_.empty() && now >= end_of_longest_idle()) close_longest_idle();
  }

  /// The request on connection `number` has ended.
  void finish(std::size_t number, const response& reply, clock::time_point now) {
    auto& used = connections_[number];
    const auto sent = wire_.sent_at(number);
    const auto request = std::exchange(used.request, {});
    const bool wanted = !used.timed_out && !request.what->cancelled;
    if (!reply.fault) note_answer(used, request, reply.status, now - sent.value_or(used.started), now);
    if (reply.fault || used.outdated) {
      close(number);
    } else {
      idle_.push_back(number);
    }
    if (!wanted) return;
    if (reply.fault && !sent && !reply.withheld) return could_not_open(request, *reply.fault, now);
    request.what->on_done(reply);
  }

  /// When the next turn is due, unless something happens first.
  [[nodiscard]] clock::time_point next_turn(clock::time_point now) const noexcept {
    const bool is_idle = queue_.empty() && idle_.size() == open_;
    auto due = is_idle ? clock::time_point::max() : next_review_;
    if (!queue_.empty()) due = std::min(due, now + waiting_tick);
    if (open_ > base_connections && !idle_.empty()) due = std::min(due, end_of_longest_idle());
    return due;
  }

  /// When the latest request began that was never answered, so that its connection was given up.
  [[nodiscard]] clock::time_point last_lost() const noexcept { return last_lost_; }

  /// Puts the connections in doubt that have answered no request since then.
  void suspect(clock::time_point since) noexcept { last_lost_ = std::max(last_lost_, since); }

 private:
  /// This many connections are opened as soon as they are wanted, and stay open. More are opened if that helps.
  static constexpr std::size_t base_connections = 16;
  /// While requests wait, many things fall due that no event announces.
  static constexpr duration waiting_tick = std::chrono::milliseconds{20};
  /// How long a connection beyond the base stays open unused.
  static constexpr duration surplus_life = std::chrono::seconds{30};

  struct connection {
    bool open = false;
    bool outdated = false;   // It was opened with other certificates.
    bool timed_out = false;  // Its request has been reported as failed.
    clock::time_point opened{};
    queued_request request{};                   // Empty while it is idle.
    clock::time_point started{};                // Of that request.
    std::optional<clock::time_point> proven{};  // When the last request that it answered was started.
    clock::time_point idle_since{};
  };

  /// What `survey` finds among the connections that have a request.
  struct census {
    std::size_t working = 0;     // Its request is on its way, and is not late.
    std::size_t handshakes = 0;  // It is being opened, and is not late.
    std::optional<std::size_t> oldest_stuck{};
  };

  // ---- Connections that have a request

  /// An answer is awaited from the sending. If the handshake counted too, each new connection of a far link would put
  /// the older ones in doubt, and they would be replaced for ever.
  [[nodiscard]] clock::time_point late_at(const connection& busy,
                                          std::optional<clock::time_point> sent) const noexcept {
    const auto longest = longest_round_trip_;
    const auto wait = std::max(busy.request.retry_time(), sent ? longest + longest / 4 : 3 * longest);
    return sent.value_or(busy.started) + wait;
  }

  [[nodiscard]] clock::time_point hung_at(const connection& opening) const noexcept {
    return opening.started + 2 * (late_at(opening, std::nullopt) - opening.started);
  }

  [[nodiscard]] bool has_better_connection_for(const connection& opening) const noexcept {
    return !idle_.empty() && !is_in_doubt(connections_[idle_.back()], *opening.request.what);
  }

  void survey(clock::time_point now) {
    census_ = {};
    next_review_ = clock::time_point::max();
    doubt_since_ = last_lost_;
    for (std::size_t number = 0; number < connections_.size(); ++number) {
      if (connections_[number].request.what) review(number, now);
    }
  }

  void review(std::size_t number, clock::time_point now) {
    auto& busy = connections_[number];
    const auto sent = wire_.sent_at(number);
    const auto deadline = busy.request.what->deadline;
    const auto late_from = late_at(busy, sent);
    const bool late = now >= late_from;
    if (sent && late) doubt_since_ = std::max(doubt_since_, busy.started);
    if (sent && !busy.proven && busy.started >= retry_opening_at_) opening_fault_.reset();

    if (busy.request.what->cancelled) return close(number);
    if (now >= deadline) {
      if (!sent || late) return give_up(number);
      // The request spent its time in the queue. The server is not at fault, and the connection is worth waiting for.
      if (!std::exchange(busy.timed_out, true)) fail(busy.request, route_->timeout(true));
    }
    next_review_ = std::min(next_review_, busy.timed_out ? late_from : deadline);

    if (!sent) {
      // A lookup or a handshake that hangs must not keep its request from a connection that is free.
      if (const auto hung_from = hung_at(busy); now < hung_from) {
        next_review_ = std::min(next_review_, hung_from);
      } else if (has_better_connection_for(busy)) {
        const auto request = busy.request;
        close(number);
        return put_back(request, route_->timeout(false), now);
      }
    }

    if (!late) {
      ++(sent ? census_.working : census_.handshakes);
    } else if (now - busy.started > busy.request.limit() / 2) {
      auto& oldest = census_.oldest_stuck;
      if (!oldest || busy.started < connections_[*oldest].started) oldest = number;
    }
  }

  /// Closes a connection whose request has had no answer.
  void give_up(std::size_t number) {
    const auto silent = connections_[number];
    const bool sent = wire_.sent_at(number).has_value();
    if (sent) last_lost_ = std::max(last_lost_, silent.started);
    close(number);
    if (!silent.timed_out) fail(silent.request, route_->timeout(sent));
  }

  void note_answer(connection& used, const queued_request& request, int status, duration took,
                   clock::time_point now) noexcept {
    if (typical_round_trip_ == duration::zero()) typical_round_trip_ = took;
    typical_round_trip_ += (took - typical_round_trip_) / 8;
    longest_round_trip_ = std::max(took, longest_round_trip_ - (longest_round_trip_ - took) / 4);
    target_.note_answer(took);
    if (!used.proven) opening_fault_.reset();
    if (!used.outdated && used.proven) last_reuse_ = {used.opened, used.started};
    used.proven = used.started;
    used.idle_since = last_answer_ = now;
    newest_answered_ = std::max(newest_answered_, used.started);

    auto* const sequence = request.what->sequence.get();
    if (sequence == nullptr) return;
    sequence->unanswered = false;
    if (status / 100 != 2 || used.timed_out) return;
    if (request.what->effect == lock_effect::holds) sequence->renewed = request.submitted;
    if (request.what->effect == lock_effect::releases) sequence->renewed.reset();
  }

  // ---- Starting requests

  /// Before a request is queued.
  void note_if_caught_up(clock::time_point now) noexcept {
    if (!queue_.empty()) return;
    behind_since_ = now;
    target_.note_caught_up();
  }

  /// False if nothing can be started now.
  bool start_next(clock::time_point now) {
    if (queue_.first().what->cancelled) {
      static_cast<void>(queue_.take_first());
      return true;
    }
    if (idle_.empty() || is_in_doubt(connections_[idle_.back()], *queue_.first().what)) {
      if (may_open(now) && make_room(now)) {
        open_for(idle_.empty() && census_.working > 0 ? queue_.take_last() : queue_.take_first(), now);
        return true;
      }
      // While no new connection can be had, one that is in doubt is better than none.
      if (idle_.empty() || !opening_fault_) return false;
    }
    const auto number = idle_.back();
    idle_.pop_back();
    if (start(number, queue_.take_first(), now)) ++census_.working;
    return true;
  }

  /// A retry may be a term's last chance, so it needs a connection that has itself answered. For a first attempt it is
  /// enough that some connection from before the silence has: then that was one lost request, and no lost network.
  [[nodiscard]] bool is_in_doubt(const connection& idle, const exchange& next) const noexcept {
    if (*idle.proven > doubt_since_) return false;
    const bool is_retry = !next.sequence || next.sequence->unanswered;
    return is_retry || last_reuse_.opened > doubt_since_ || last_reuse_.started <= doubt_since_;
  }

  [[nodiscard]] bool may_open(clock::time_point now) noexcept {
    if (opening_fault_) return census_.handshakes == 0 && now >= retry_opening_at_ && wants_more(now);
    // The pool at most doubles in the time of one handshake.
    return census_.handshakes < std::max(base_connections, census_.working) && wants_more(now);
  }

  [[nodiscard]] bool wants_more(clock::time_point now) noexcept {
    const auto in_use = census_.working + census_.handshakes;
    if (in_use < base_connections) return true;
    const auto patience = queue_.first().patience();
    // No answer for a while: the server may have slowed down, so open another connection.
    if (!target_.saturation() && now - std::max(last_answer_, behind_since_) > patience / 16) return true;
    const auto pace = typical_round_trip_ / static_cast<duration::rep>(in_use);
    const bool at_risk = !queue_.first().can_wait() && pace * static_cast<duration::rep>(queue_.size()) > patience / 2;
    return target_.wants_more({in_use, census_.handshakes, at_risk, queue_.first().is_awaited()}, now);
  }

  /// Closes a connection that is of no use, if the pool is full or would only collect them. False if it stays full.
  bool make_room(clock::time_point now) {
    if (!idle_.empty() && (open_ >= max_connections_ ||
                           (open_ >= base_connections && *connections_[idle_.front()].proven <= last_lost_))) {
      close_longest_idle();
    }
    if (open_ < max_connections_) return true;
    if (!census_.oldest_stuck) return false;

    // If a request that started much later has been answered, this one is lost. Otherwise the store may only be slow,
    // and just one connection at a time is given up, to find out.
    const auto number = *census_.oldest_stuck;
    const auto& stuck = connections_[number];
    const auto retry_time = stuck.request.retry_time();
    if (newest_answered_ < stuck.started + retry_time) {
      if (now - last_probe_ < retry_time) return false;
      last_probe_ = now;
    }
    census_.oldest_stuck.reset();
    give_up(number);
    return true;
  }

  void open_for(queued_request request, clock::time_point now) {
    const auto unused = std::ranges::find(connections_, false, &connection::open);
    const auto number = static_cast<std::size_t>(unused - connections_.begin());
    if (number == connections_.size()) connections_.emplace_back();
    connections_[number] = {.open = true, .opened = now};
    ++open_;
    if (!start(number, std::move(request), now)) return;
    ++census_.handshakes;
    next_review_ = std::min(next_review_, hung_at(connections_[number]));
  }

  bool start(std::size_t number, queued_request request, clock::time_point now) {
    if (const auto fault = wire_.start(number, request.what)) {
      close(number);
      fail(request, *fault);
      return false;
    }
    if (const auto& sequence = request.what->sequence) sequence->unanswered = true;
    next_review_ = std::min(next_review_, request.what->deadline);
    auto& used = connections_[number];
    used.request = std::move(request);
    used.started = now;
    used.timed_out = false;
    return true;
  }

  /// From now on connections are opened one at a time, with pauses, until one works.
  void could_not_open(const queued_request& request, const failure& fault, clock::time_point now) {
    using std::chrono::milliseconds;
    opening_fault_ = fault;
    const auto is_working = [&](const connection& each) {
      return each.open && each.proven && (!each.request.what || now < late_at(each, each.started));
    };
    if (std::ranges::none_of(connections_, is_working)) {
      retry_opening_at_ = now + milliseconds{50};
      fail(request, fault);
      return fail_waiting(fault);
    }
    // There may be no descriptor or no name server, and the connections that we have can still carry it.
    retry_opening_at_ = now + milliseconds{500};
    put_back(request, fault, now);
  }

  /// Queues a request again that was never sent. If a later one of its sequence waits, it fails with `fault` instead.
  void put_back(const queued_request& request, const failure& fault, clock::time_point now) {
    if (const auto& sequence = request.what->sequence; sequence && sequence->waiting) return fail(request, fault);
    note_if_caught_up(now);
    static_cast<void>(queue_.push(request, false));
  }

  // ---- Closing and failing

  void close(std::size_t number) {
    wire_.close(number);
    connections_[number] = {};
    --open_;
  }

  [[nodiscard]] clock::time_point end_of_longest_idle() const noexcept {
    return connections_[idle_.front()].idle_since + surplus_life;
  }

  void close_longest_idle() {
    close(idle_.front());
    idle_.erase(idle_.begin());
  }

  static void fail(const queued_request& request, const failure& fault) {
    if (!request.what->cancelled) request.what->on_done({.fault = fault});
  }

  /// Those at the front of the queue. One that is behind a request that goes early is found when that has gone.
  void fail_hopeless(clock::time_point now) {
    while (const auto hopeless = queue_.take_hopeless(now, typical_round_trip_)) {
      if (const auto& sequence = hopeless->what->sequence) sequence->renewed.reset();
      fail(*hopeless, why_unsent());
    }
  }

  void fail_waiting(const failure& fault) {
    while (!queue_.empty()) fail(queue_.take_first(), fault);
  }

  [[nodiscard]] failure why_unsent() const {
    if (route_->obstacle) return *route_->obstacle;
    if (opening_fault_) return *opening_fault_;
    const auto overloaded = [this](const std::string& what, const std::string& why) -> failure {
      const auto cause = what + route_->describe() + " is overloaded: the request was never sent, because " + why;
      return {errc::timed_out, cause + " hold fewer locks, or lengthen the timings", false};
    };
    if (target_.saturation()) return overloaded("the server ", "it answers no faster on more connections;");
    if (open_ < max_connections_) return route_->timeout(false);
    return overloaded("the link to ",
                      "all " + std::to_string(max_connections_) + " connections stayed busy; raise max_connections,");
  }

  Wire& wire_;
  std::size_t max_connections_;
  std::shared_ptr<const route> route_;
  request_queue queue_;
  pool_target target_;
  duration typical_round_trip_{};  // A moving average of the time from sending to answer. Zero before the first.
  duration longest_round_trip_{};  // Rises at once to a slow answer, and fades over the next few.

  std::vector<connection> connections_;
  std::vector<std::size_t> idle_;  // The one that answered last is at the back, and is used first.
  std::size_t open_ = 0;
  census census_;
  clock::time_point next_review_ = clock::time_point::max();

  clock::time_point behind_since_;     // The queue has not been empty since.
  clock::time_point last_answer_;      // When it came.
  clock::time_point newest_answered_;  // These three are the starts of requests.
  clock::time_point last_lost_;
  clock::time_point doubt_since_;
  struct {
    clock::time_point opened, started;
  } last_reuse_;  // The last answer on a connection that had answered before.
  clock::time_point last_probe_;

  std::optional<failure> opening_fault_;  // Why the last connection could not be opened.
  clock::time_point retry_opening_at_;
};

}  // namespace tenure::detail::http
