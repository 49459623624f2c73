#pragma once

// What libcurl and the network do between one process's lock and the members.

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <tenure/etcd/detail/member_client.hpp>

#include "audit.hpp"
#include "cluster.hpp"

namespace simulation::etcd {

/// What all connections share.
struct network {
  stage on;
  agenda& plans;
  cluster& servers;
  std::function<void(operation*, bool is_echo)> on_commit;
  std::function<std::shared_ptr<operation>(std::size_t slot, const http::exchange&)> cause_of;
  std::shared_ptr<operation> cause{};  ///< For whose sake a lock's code is running; null for a watch.
  http::route route{.server = {"http", "", "etcd.invalid", "2379"}};

  /// An operation may need four round trips, and as many again for tokens. The climate allows for one.
  [[nodiscard]] true_time after_hop() const {
    return on.now() + on.roll.up_to(on.conditions.latency / (servers.accounts.in_use() ? 8 : 4));
  }
};

/// One exchange, from its submission to its end.
class call : public std::enable_shared_from_this<call> {
 public:
  call(network& net, std::size_t slot, std::size_t member, std::shared_ptr<http::exchange> carried)
      : net_{net}, slot_{slot}, member_{member}, exchange_{std::move(carried)} {}

  void begin() {
    note([&] { return "posts " + exchange_->path + ' ' + exchange_->body; });
    // The elector's own timer may come just before or just after this one.
    const auto deadline = host().clock.when(instant{exchange_->deadline.time_since_epoch()});
    const auto lateness = net_.on.roll.percent(50) ? net_.after_hop() - net_.on.now() : -1ns;
    net_.plans.at(deadline + lateness, [self = shared_from_this()] {
      if (!self->streaming_) self->fail(errc::timed_out, "no answer in time");
    });
    if (exchange_->not_before == http::clock::time_point{}) return send();
    const auto start = host().clock.when(instant{exchange_->not_before.time_since_epoch()});
    net_.plans.at(start, [self = shared_from_this()] {
      if (self->is_wanted()) self->send();
    });
  }

 private:
  /// One copy of the request, and the way back for its reply.
  class copy final : public connection {
   public:
    explicit copy(std::shared_ptr<call> of) : call_{std::move(of)}, number_{call_->sends_} {}

    [[nodiscard]] bool is_open() const override { return !silent_ && call_->awaits(number_); }
    void on_commit() override { call_->net_.on_commit(call_->cause_.get(), std::exchange(call_->committed_, true)); }
    void reset() override {
      travel([](call& to) { to.lose_connection(); });
    }
    void answer(http_reply reply) override {
      travel([reply = std::move(reply)](call& to) { to.take_reply(reply); });
    }
    void push(std::string line, bool is_last) override {
      travel([line = std::move(line), is_last](call& to) { to.take_line(line, is_last); });
    }

   private:
    /// A connection keeps its order, and carries nothing more once it has lost something.
    void travel(std::function<void(call&)> arrive) {
      if (!is_open()) return;
      auto& net = call_->net_;
      const auto [lost, refused, delayed] = net.on.faults.next_mishap(call_->slot_, false);
      silent_ = lost || refused;
      if (lost) return call_->note([] { return "LOST: the reply"; });
      if (refused) arrive = [](call& to) { to.spoil_reply(); };
      last_arrival_ = std::max({last_arrival_, net.after_hop(), delayed ? net.on.end_of_fault() : true_time{}});
      net.plans.at(last_arrival_, [to = call_, number = number_, arrive = std::move(arrive)] {
        if (to->awaits(number)) arrive(*to);
      });
    }

    std::shared_ptr<call> call_;
    int number_;
    bool silent_ = false;
    true_time last_arrival_{};
  };

  [[nodiscard]] const simulation::host& host() const { return net_.on.scene.hosts[slot_]; }

  [[nodiscard]] bool is_wanted() const {
    return !over_ && !exchange_->cancelled && host().running && host().running->life == life_;
  }
  [[nodiscard]] bool awaits(int number) const { return is_wanted() && number == sends_; }

  template <std::invocable Words>
  void note(const Words& words) const {
    net_.on.scene.note(slot_, [&] { return "  member " + std::to_string(member_) + ": " + words(); });
  }

  void send() {
    auto& roll = net_.on.roll;
    const auto [lost, refused, delayed] = net_.on.faults.next_mishap(slot_, exchange_->path == "/v3/kv/txn");
    if (lost) {
      sends_ += roll.percent(70) ? 1 : 0;  // Or not even a connection is made.
      return note([] { return "LOST: the request"; });
    }
    if (!net_.servers.listens(member_) || (refused && roll.percent(30))) {
      return soon([](call& self) { self.fail(errc::unavailable, "cannot connect"); });
    }
    ++sends_;
    if (refused && roll.percent(50)) return soon([](call& self) { self.take_reply(self.rebuff()); });
    // The connection breaks with the request under way, which arrives all the same.
    if (refused) soon([](call& self) { self.lose_connection(); });
    const bool is_late = delayed || (refused && roll.percent(50));
    // Braces fix the order of the rolls, for every compiler.
    const auto arrival = std::max({net_.after_hop(), is_late ? net_.on.end_of_fault() : true_time{}});
    net_.plans.at(arrival, [self = shared_from_this(), client = std::make_shared<copy>(shared_from_this())] {
      self->net_.servers.accept(self->member_, self->exchange_->path, self->exchange_->body,
                                self->exchange_->authorization, client);
    });
  }

  void soon(void (*happen)(call&)) {
    net_.plans.at(net_.after_hop(), [self = shared_from_this(), number = sends_, happen] {
      if (self->awaits(number)) happen(*self);
    });
  }

  /// An error for a request that was not even proposed.
  [[nodiscard]] http_reply rebuff() const {
    if (net_.on.roll.percent(50)) return errors::too_many_requests;
    return errors::permission_denied;
  }

  /// What may come in place of the reply to a request that was carried out.
  void spoil_reply() {
    switch (exchange_->on_line ? 0 : net_.on.roll.below(5)) {
      case 1: return take_reply(errors::timed_out);
      case 2: return take_reply(errors::database_full);
      case 3: return take_reply({200, "<html>A proxy's page</html>"});
      default: return lose_connection();
    }
  }

  /// libcurl sends a request again if a connection that it reused dies before any reply.
  void lose_connection() {
    if (streaming_ || sends_ > 1 || net_.on.roll.percent(40)) return fail(errc::unavailable, "lost the connection");
    note([] { return "lost the connection, and posts again"; });
    send();
  }

  void take_reply(const http_reply& reply) {
    note([&] { return "HTTP " + std::to_string(reply.status) + ' ' + reply.body; });
    finish({.status = reply.status, .body = reply.body});
  }

  void take_line(const std::string& line, bool is_last) {
    note([&] { return "streams " + line; });
    streaming_ = true;
    net_.cause = cause_;
    if (!exchange_->on_line(line)) return fail(errc::unavailable, "the reader ended the stream");
    require(!is_last, "a watch waits on, though etcd has cancelled it");
  }

  void fail(errc code, const char* why) {
    if (!is_wanted()) return;
    note([&] { return why; });
    finish({.fault = failure{code, why, sends_ > 0}});
  }

  void finish(http::response reply) {
    over_ = true;
    reply.resent = sends_ > 1;
    reply.via = &net_.route;
    net_.cause = cause_;
    exchange_->on_done(reply);
  }

  network& net_;
  std::size_t slot_;
  std::size_t member_;
  std::shared_ptr<http::exchange> exchange_;
  std::uint64_t life_ = host().running->life;
  std::shared_ptr<operation> cause_ = net_.cause_of(slot_, *exchange_);
  int sends_ = 0;
  bool streaming_ = false;
  bool committed_ = false;
  bool over_ = false;
};

class simulated_transport final : public detail::etcd::transport {
 public:
  simulated_transport(network& net, std::size_t slot) : net_{net}, slot_{slot} {}

  [[nodiscard]] std::size_t member_count() const noexcept override { return cluster::size; }

  [[nodiscard]] http::clock::time_point deadline_in(duration limit) const noexcept override {
    return http::clock::time_point{net_.on.scene.hosts[slot_].clock.steady(net_.on.now()).time_since_epoch() + limit};
  }

  void submit(std::size_t member, std::shared_ptr<http::exchange> next) override {
    std::make_shared<call>(net_, slot_, member, std::move(next))->begin();
  }

  void cancel(std::size_t /*member*/, http::exchange& stream) noexcept override { stream.cancelled = true; }

 private:
  network& net_;
  std::size_t slot_;
};

}  // namespace simulation::etcd
