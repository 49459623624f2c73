#pragma once

// Replicas with real state machines and real layouts, on a store whose messages are delayed and lost.

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include <tenure/election/detail/machine.hpp>
#include <tenure/lock/detail/lock_driver.hpp>
#include <tenure/lock/memory_lock.hpp>
#include <tenure/spread/detail/shard_layout.hpp>

namespace sharding {

using namespace std::chrono_literals;
using namespace tenure;
using namespace tenure::detail;

/// What a replica runs.
struct program {
  std::uint32_t shards = 0;
  bool is_released = false;  ///< It has no layout, and carries the annotation along.
  bool is_confined = false;  ///< It may use only the Lease without shards.
};

class network {
 public:
  explicit network(std::uint64_t seed) : random_{seed} {}

  instant now{1h};
  unsigned loss = 0;     ///< Per cent.
  unsigned to_lose = 0;  ///< So many of the next few messages.
  duration latency = 5ms;
  unsigned to_forbid = 0;  ///< So many of the next reads of the Lease without shards.
  std::map<std::string, memory_lock> store;

  [[nodiscard]] moment time() const {
    return {now, wall_time{500'000h} + std::chrono::floor<wall_time::duration>(now.time_since_epoch())};
  }
  [[nodiscard]] std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
  [[nodiscard]] duration up_to(duration most) { return duration{below(static_cast<std::uint64_t>(most.count()) + 1)}; }

  void at(instant due, std::function<void()> action) { agenda_.emplace(std::max(due, now), std::move(action)); }

  void send(const bool& is_cut_off, std::function<void()> arrive) {
    if (to_lose > 0 && below(4) == 0) return static_cast<void>(--to_lose);
    if (!is_cut_off && below(100) >= loss) at(now + up_to(latency), std::move(arrive));
  }

  void pass(duration span) {
    const instant end = now + span;
    while (!agenda_.empty() && agenda_.begin()->first <= end) {
      auto next = agenda_.extract(agenda_.begin());
      now = next.key();
      next.mapped()();
    }
    now = end;
  }

 private:
  std::mt19937_64 random_;
  std::multimap<instant, std::function<void()>> agenda_;
};

struct remote_lock {
  network* net;
  std::shared_ptr<bool> is_cut_off;
  memory_lock cell;
  bool carries_along;

  [[nodiscard]] std::string name() const { return cell.name(); }

  template <class Result, class Reply>
  [[nodiscard]] Reply back(const Reply& reply) const {
    return Reply{[*this, reply](const Result& result) { net->send(*is_cut_off, [=] { reply(result); }); }};
  }

  void read(duration limit, const read_reply& reply) const {
    if (!carries_along && name() == "job" && net->to_forbid > 0) {
      --net->to_forbid;
      return back<read_result>(reply)(failure{errc::forbidden, "no", false});
    }
    net->send(*is_cut_off, [*this, limit, reply] { cell.read(limit, back<read_result>(reply)); });
  }
  void create(const record& value, duration limit, const write_reply& reply) const {
    net->send(*is_cut_off, [*this, value, limit, reply] { cell.create(value, limit, back<write_result>(reply)); });
  }
  void replace(const store_version& expected, const record& value, duration limit, const write_reply& reply) const {
    net->send(*is_cut_off, [*this, expected, next = value, limit, reply]() mutable {
      cell.read(limit, read_reply{[&](const read_result& stored) {
                  const auto* found = std::get_if<snapshot>(&stored);
                  if (carries_along && found != nullptr) next.annotations.shards = found->value.annotations.shards;
                }});
      cell.replace(expected, next, limit, back<write_result>(reply));
    });
  }
  [[nodiscard]] std::shared_ptr<void> watch(const watch_sink& sink) const {
    return cell.watch(watch_sink{[net = net, cut = is_cut_off, sink](const read_result& state) {
      if (!*cut) net->at(net->now + net->latency, [=] { sink(state); });
    }});
  }
};

/// One election and its work, which takes as long to end as the rules let it.
class election : public std::enable_shared_from_this<election> {
 public:
  election(network& net, shard served, any_lock lock, const machine_settings& settings, std::function<void()> on_start)
      : part{std::move(served)},
        net_{net},
        machine_{settings},
        lock_{std::move(lock), inbox_},
        on_start_{std::move(on_start)} {}

  const shard part;
  std::uint64_t losses = 0;

  [[nodiscard]] bool works() const { return works_ && net_.now < machine_.work_deadline(); }
  [[nodiscard]] bool has_ended() const { return machine_.current_phase() == phase::done; }

  void start() {
    inbox_->wake_with([&net = net_, weak = weak_from_this()] {
      net.at(net.now, [weak] {
        const auto self = weak.lock();
        for (inbox::mail mail; self && self->inbox_->take(mail, false);) {
          mail.deliver([&](const auto& news) { self->step(news); });
        }
      });
    });
    step(input::tick{});
  }

  template <class Input>
  void step(const Input& happened) {
    const auto todo = machine_.step(happened, net_.time());
    machine_.events().clear();
    lock_.carry_out(machine_, todo);
    losses += todo.lose ? 1 : 0;
    if (todo.start_term) {
      works_ = true;
      on_start_();
    }
    if (todo.finish) {
      later(std::min(net_.now + net_.up_to(todo.lose ? 10s : 200ms), machine_.work_deadline()), [](election& self) {
        self.works_ = false;
        self.step(input::work_ended{true});
      });
    }
    if (machine_.wake_at() == never || std::exchange(wakes_at_, machine_.wake_at()) == machine_.wake_at()) return;
    later(wakes_at_, [due = wakes_at_](election& self) {
      if (self.wakes_at_ == due) self.step(input::tick{});
    });
  }

 private:
  void later(instant due, std::function<void(election&)> action) {
    net_.at(due, [weak = weak_from_this(), action = std::move(action)] {
      if (const auto self = weak.lock()) action(*self);
    });
  }

  network& net_;
  machine machine_;
  std::shared_ptr<inbox> inbox_ = std::make_shared<inbox>();
  lock_driver<any_lock> lock_;
  std::function<void()> on_start_;
  instant wakes_at_ = never;
  bool works_ = false;
};

struct replica {
  program runs;
  std::shared_ptr<bool> is_cut_off = std::make_shared<bool>(false);
  std::shared_ptr<const lock_maker> make_lock{};
  std::shared_ptr<shard_layout> layout{};
  std::vector<std::shared_ptr<election>> elections{};

  void stop() const {
    for (const auto& each : elections) each->step(input::stop_requested{});
  }

  void kill() {
    elections.clear();
    if (layout) layout->close();
  }

  [[nodiscard]] std::size_t load() const {
    return static_cast<std::size_t>(std::ranges::count_if(elections, &election::works));
  }
};

class world {
 public:
  static constexpr int keys = 64;

  explicit world(std::uint64_t seed) : net{seed} {}
  world(const world&) = delete;
  world& operator=(const world&) = delete;
  ~world() {
    for (auto& each : replicas) each.kill();
  }

  network net;
  std::list<replica> replicas;
  std::string overlap;  ///< The first.

  replica& launch(program runs) {
    replica& added = replicas.emplace_back(replica{runs});
    added.make_lock = std::make_shared<const lock_maker>([this, runs, cut = added.is_cut_off](const lease_id& id) {
      if (runs.is_confined && id.name != "job") throw std::runtime_error{"forbidden"};
      return any_lock{remote_lock{&net, cut, net.store.try_emplace(id.name, id.name).first->second, runs.is_released}};
    });
    if (!runs.is_released) {
      added.layout = std::make_shared<shard_layout>(added.make_lock, [this] { return net.time(); });
      added.layout->add({"", "job", runs.shards, "job"}, {});
    }
    for (const auto& part : runs.shards == 0 ? std::vector{shard{"job"}} : shards("job", runs.shards)) {
      const lease_id id{"", part.lease};
      const machine_settings settings{
          .identity = "replica-" + std::to_string(replicas.size()), .rejoin = true, .seed = net.below(1ULL << 60U)};
      added.elections.push_back(
          std::make_shared<election>(net, part, added.layout ? added.layout->lock_for(id) : (*added.make_lock)(id),
                                     settings, [this] { check(); }));
    }
    for (const auto& each : added.elections) each->start();
    return added;
  }

  [[nodiscard]] int owners_of(int key) const {
    int owners = 0;
    for (const auto& one : replicas) {
      for (const auto& each : one.elections) owners += each->works() && each->part.owns(std::to_string(key)) ? 1 : 0;
    }
    return owners;
  }

  [[nodiscard]] bool serves_all() const {
    for (int key = 0; key < keys; ++key) {
      if (owners_of(key) == 0) return false;
    }
    return true;
  }

  /// How long it takes, up to five minutes.
  duration await_service() {
    const instant began = net.now;
    while (!serves_all() && net.now < began + 5min) net.pass(10ms);
    return net.now - began;
  }

 private:
  void check() {
    for (int key = 0; key < keys && overlap.empty(); ++key) {
      if (owners_of(key) > 1) overlap = "key " + std::to_string(key) + " at " + format_duration(net.now - instant{1h});
    }
  }
};

}  // namespace sharding
