#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <tenure/election/detail/machine.hpp>
#include <tenure/spread/detail/spreader.hpp>

namespace spread_simulation {

using namespace std::chrono_literals;
namespace core = tenure::detail;
namespace spreading = core::spreading;
namespace input = core::input;
using tenure::duration;
using tenure::instant;

/// Replicas made of real election machines and a real spreader, around one store, in simulated time at the default
/// timings. The seed decides every delay, so a run can be repeated. It throws if two terms' work ever overlaps.
class world {
 public:
  static constexpr tenure::timings timings{};

  struct election {
    core::machine machine;
    std::uint64_t terms = 0;
    std::uint64_t watch = 0;
    instant alarm = tenure::never;
    bool ours = false;
  };

  struct replica {
    std::string id;
    spreading::spreader spreader;
    std::map<std::string, election> elections{};
    bool alive = true;
    bool stopping = false;
    bool cut_off = false;  ///< Every message to and from it is lost.
    instant alarm = tenure::never;
    instant inbound{};  ///< Messages keep their order, each way.
    instant outbound{};
  };

  struct lease {
    std::optional<tenure::snapshot> stored;
    const replica* worker = nullptr;
    std::vector<std::string> leaders;  ///< One for each term.
    instant idle_since{};
  };

  duration longest_delay = 5ms;
  duration longest_drain = 50ms;
  duration longest_gap = 0s;  ///< Between two terms of one lease.
  std::size_t step_downs = 0;

  explicit world(std::uint64_t seed) : random_{seed} {}

  [[nodiscard]] std::uint64_t pick(std::uint64_t choices) { return random_.next() % choices; }
  [[nodiscard]] const std::map<std::string, lease>& leases() const { return leases_; }
  [[nodiscard]] std::size_t member_records() const { return records_.size(); }

  [[nodiscard]] std::size_t terms() const {
    std::size_t sum = 0;
    for (const auto& [name, one] : leases_) sum += one.leaders.size();
    return sum;
  }

  [[nodiscard]] std::size_t load(const replica& r) const {
    const auto works = [&](const auto& entry) { return entry.second.worker == &r; };
    return static_cast<std::size_t>(std::count_if(leases_.begin(), leases_.end(), works));
  }

  /// With `campaigns` false it announces the leases, and never comes for one.
  replica& join(const std::set<std::string>& runs, bool campaigns = true) {
    const auto id = spreading::member_id("replica", random_.next());
    auto& r = replicas_.emplace_back(replica{id, spreading::spreader{{id, id, timings, timings.retry_period}}});
    for (const auto& name : runs) {
      leases_.try_emplace(name);
      const core::machine_settings settings{.identity = id,
                                            .campaign = campaigns,
                                            .rejoin = true,
                                            .stagger = random_.between(0s, timings.retry_period - 1ms),
                                            .seed = random_.next()};
      r.elections.emplace(name, election{core::machine{settings}});
      step(r, name, input::deference_set{timings.retry_period});
    }
    list_members(r);
    turn(r);
    return r;
  }

  /// As on SIGTERM: it offers nothing more, finishes its terms, and then removes its record.
  void leave(replica& r) {
    r.stopping = true;
    for (const auto& [name, one] : r.elections) step(r, name, input::stop_requested{});
    turn(r);
  }

  void crash(replica& r) {
    r.alive = false;
    for (auto& [name, one] : leases_) {
      if (one.worker == &r) end_work(one);
    }
  }

  void reconnect(replica& r) {
    r.cut_off = false;
    list_members(r);
  }

  void run_for(duration span) {
    const instant end = now_ + span;
    while (!agenda_.empty() && agenda_.begin()->first <= end) {
      const auto next = agenda_.extract(agenda_.begin());
      now_ = next.key();
      next.mapped()();
    }
    now_ = end;
  }

 private:
  using task = std::function<void()>;

  void at(instant when, task what) { agenda_.emplace(std::max(when, now_), std::move(what)); }

  void to_store(replica& r, task what) {
    if (!r.cut_off) at(r.outbound = std::max(r.outbound, now_ + random_.between(0s, longest_delay)), std::move(what));
  }

  void to_replica(replica& r, task what) {
    if (!r.alive || r.cut_off) return;
    at(r.inbound = std::max(r.inbound, now_ + random_.between(0s, longest_delay)), std::move(what));
  }

  template <class Input>
  void step(replica& r, const std::string& name, const Input& happened) {
    if (!r.alive) return;
    auto& e = r.elections.at(name);
    const tenure::wall_time wall{std::chrono::floor<std::chrono::microseconds>(now_.time_since_epoch())};
    const auto todo = e.machine.step(happened, {now_, wall});
    e.machine.events().clear();
    if (todo.close_watch) e.watch = 0;
    if (todo.start_term) start_work(r, name);
    if (todo.finish) at(now_ + random_.between(0s, longest_drain), [this, &r, name] { drained(r, name); });
    if (todo.open_watch) {
      e.watch = e.machine.watch_id();
      to_store(r, [this, &r, name] { report(r, name); });
    }
    if (todo.request != core::request_kind::none) send(r, name, todo.request);
    if (e.machine.wake_at() >= e.alarm) return;
    at(e.alarm = e.machine.wake_at(), [this, &r, &e, name] {
      if (e.alarm > now_) return;
      e.alarm = tenure::never;
      step(r, name, input::tick{});
    });
  }

  void start_work(replica& r, const std::string& name) {
    auto& one = leases_.at(name);
    if (one.worker != nullptr) throw std::logic_error{name + " is led by " + one.worker->id + " and " + r.id};
    if (!one.leaders.empty()) longest_gap = std::max(longest_gap, now_ - one.idle_since);
    one.worker = &r;
    one.leaders.push_back(r.id);
    ++r.elections.at(name).terms;
  }

  void end_work(lease& one) const {
    one.worker = nullptr;
    one.idle_since = now_;
  }

  void drained(replica& r, const std::string& name) {
    if (!r.alive) return;
    end_work(leases_.at(name));
    step(r, name, input::work_ended{true});
  }

  [[nodiscard]] tenure::read_result read(const std::string& name) const {
    const auto& stored = leases_.at(name).stored;
    return stored ? tenure::read_result{*stored} : tenure::absent{};
  }

  void report(replica& r, const std::string& name) {
    const auto found = r.elections.find(name);
    if (found == r.elections.end() || found->second.watch == 0) return;
    to_replica(r, [this, &r, name, id = found->second.watch, seen = read(name)] {
      step(r, name, input::watch_reported{id, seen});
    });
  }

  void send(replica& r, const std::string& name, core::request_kind kind) {
    const auto& m = r.elections.at(name).machine;
    const auto id = m.request_id();
    if (kind == core::request_kind::read) {
      return to_store(r, [this, &r, name, id] {
        to_replica(r, [this, &r, name, id, seen = read(name)] { step(r, name, input::read_answered{id, seen}); });
      });
    }
    const auto expected = kind == core::request_kind::replace ? m.expected_version() : tenure::store_version{};
    to_store(r, [this, &r, name, id, expected, value = m.outgoing()] {
      to_replica(r, [this, &r, name, id, result = write(name, expected, value)] {
        step(r, name, input::write_answered{id, result});
      });
    });
  }

  tenure::write_result write(const std::string& name, const tenure::store_version& expected,
                             const tenure::record& value) {
    auto& stored = leases_.at(name).stored;
    if (expected != (stored ? stored->version : tenure::store_version{})) return tenure::conflict{};
    stored = {value, tenure::store_version{++writes_}};
    for (auto& r : replicas_) report(r, name);
    return tenure::written{stored->version};
  }

  [[nodiscard]] tenure::election_status status_of(const election& e) const {
    const auto phase = e.machine.current_phase();
    const bool leads = phase == core::phase::leading && !e.machine.finishing();
    const auto idle = phase == core::phase::standby ? tenure::role::standby : tenure::role::finishing;
    return {.role = leads ? tenure::role::leader : idle,
            .leader = e.machine.leader(),
            .token = leads ? std::optional{e.machine.token()} : std::nullopt,
            .time_left = leads ? e.machine.valid_until() - now_ : 0s,
            .terms = e.terms,
            .request_failures = e.machine.request_failures(),
            .fault = e.machine.fault(),
            .catching_up = e.machine.catching_up()};
  }

  void turn(replica& r) {
    if (!r.alive) return;
    const auto has_ended = [](const auto& entry) { return entry.second.machine.current_phase() == core::phase::done; };
    if (r.stopping && std::all_of(r.elections.begin(), r.elections.end(), has_ended)) {
      r.alive = false;
      return to_store(r, [this, &r] { erase(r.id); });
    }
    std::map<std::string, tenure::election_status> statuses;
    for (const auto& [name, e] : r.elections) {
      if (!r.stopping) statuses.emplace(name, status_of(e));
    }
    carry_out(r, r.spreader.step(statuses, now_));
  }

  void carry_out(replica& r, const spreading::spread_actions& todo) {
    r.spreader.events().clear();
    for (auto& [name, e] : r.elections) {
      const bool ours = r.spreader.is_ours(name);
      if (std::exchange(e.ours, ours) != ours) step(r, name, input::deference_set{ours ? 0s : timings.retry_period});
    }
    step_downs += todo.step_down.size();
    for (const auto& name : todo.step_down) step(r, name, input::step_down_requested{});
    if (todo.announce) {
      to_store(r,
               [this, self = *todo.announce] { tell(records_[self.id] = {self, tenure::store_version{++writes_}}); });
    }
    for (const auto& dead : todo.evict) {
      to_store(r, [this, dead] {
        if (records_.contains(dead.value.id) && records_.at(dead.value.id).version == dead.version)
          erase(dead.value.id);
      });
    }
    if (todo.wake_at >= r.alarm) return;
    at(r.alarm = todo.wake_at, [this, &r] {
      if (r.alarm > now_) return;
      r.alarm = tenure::never;
      turn(r);
    });
  }

  void erase(const std::string& id) {
    if (records_.erase(id) != 0) tell(spreading::member_gone{id});
  }

  void tell(const spreading::member_report& news) {
    for (auto& r : replicas_) tell(r, news);
  }

  void tell(replica& r, const spreading::member_report& news) {
    to_replica(r, [this, &r, news] {
      r.spreader.hear(news, now_);
      turn(r);
    });
  }

  void list_members(replica& r) {
    to_store(r, [this, &r] {
      for (const auto& other : replicas_) {
        const auto found = records_.find(other.id);
        tell(r, found != records_.end() ? spreading::member_report{found->second} : spreading::member_gone{other.id});
      }
      tell(r, spreading::members_listed{});
    });
  }

  core::jitter random_;
  instant now_{1h};
  std::multimap<instant, task> agenda_;
  std::list<replica> replicas_;
  std::map<std::string, lease> leases_;
  std::map<std::string, spreading::member_seen> records_;
  std::uint64_t writes_ = 0;
};

}  // namespace spread_simulation
