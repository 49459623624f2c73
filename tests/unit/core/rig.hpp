#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <tenure/elector.hpp>
#include <tenure/testing/fake_lock.hpp>
#include <tenure/testing/manual_clock.hpp>

#include "support/catch.hpp"
#include "support/fixture/process.hpp"

namespace rig {

using namespace std::chrono_literals;
using tenure::event_kind;
using tenure::testing::fake_lock;
using tenure::testing::manual_clock;
using tenure::testing::requests;

/// Values that other threads add, and that a test waits for.
template <class Value>
class journal {
 public:
  void add(Value value) {
    const std::lock_guard lock{mutex_};
    values_.push_back(std::move(value));
    added_.notify_all();
  }

  /// The `nth` value that passes `test`, counting from 1.
  template <std::predicate<const Value&> Test>
  Value await(Test test, std::ptrdiff_t nth = 1) const {
    std::unique_lock lock{mutex_};
    const auto enough = [&] { return std::count_if(values_.begin(), values_.end(), test) >= nth; };
    if (!added_.wait_for(lock, support::patience, enough)) throw std::runtime_error{"it never happened"};
    return *std::find_if(values_.begin(), values_.end(), [&](const Value& value) { return test(value) && --nth == 0; });
  }
  Value await(std::ptrdiff_t nth = 1) const {
    return await([](const Value&) { return true; }, nth);
  }

  [[nodiscard]] std::vector<Value> all() const {
    const std::lock_guard lock{mutex_};
    return values_;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable added_;
  std::vector<Value> values_;
};

class gate {
 public:
  void open() { opened_.add(true); }
  void wait() const { opened_.await(); }

 private:
  journal<bool> opened_;
};

struct world {
  manual_clock clock;
  fake_lock store;

  void edit(const std::function<void(tenure::record&)>& change) const {
    auto value = store.peek().value().value;
    change(value);
    store.overwrite(value);
    clock.settle();
  }
};

/// An elector in the background, with a connection of its own, that records what it is told.
template <class Release = tenure::release_on_cancel, class Shutdown = tenure::stop_and_wait>
struct basic_replica {
  basic_replica(const world& in, std::string identity, tenure::elector_options options = {})
      : clock{in.clock},
        lock{in.store.peer()},
        elector{lock, recording(std::move(identity), std::move(options)), clock} {}

  void start() {
    elector.start();
    clock.settle();
  }

  /// Starts, and gives the term that must follow at once.
  tenure::term lead() {
    start();
    REQUIRE(leads());
    return terms.await();
  }

  [[nodiscard]] bool leads() const {
    clock.settle();
    return elector.current_term().has_value();
  }

  tenure::outcome stop() {
    elector.request_stop();
    return elector.join();
  }

  tenure::event await(event_kind kind, std::ptrdiff_t nth = 1) const {
    auto found = events.await([kind](const tenure::event& e) { return e.kind == kind; }, nth);
    clock.settle();
    return found;
  }

  tenure::elector_options recording(std::string identity, tenure::elector_options options) {
    options.identity = std::move(identity);
    if (options.on_event.target<tenure::log_to_stderr>() != nullptr) {
      options.on_event = [this](const tenure::event& e) { events.add(e); };
    }
    options.on_started_leading = [this, then = options.on_started_leading](const tenure::term& term) {
      terms.add(term);
      if (then) then(term);
    };
    return options;
  }

  manual_clock clock;
  fake_lock lock;
  journal<tenure::event> events;
  journal<tenure::term> terms;
  tenure::elector<fake_lock, manual_clock, Release, Shutdown> elector;
};

using replica = basic_replica<>;

/// `candidate` takes over after exactly `wait`.
inline void check_takes_over_after(const replica& candidate, tenure::duration wait) {
  candidate.clock.advance(wait - 1ns);
  CHECK_FALSE(candidate.leads());
  candidate.clock.advance(1ns);
  CHECK(candidate.leads());
}

/// What client-go, or a person, would write.
inline tenure::record foreign(const world& in, std::string holder, std::chrono::seconds duration) {
  return {std::move(holder), duration, in.clock.wall_now(), in.clock.wall_now()};
}

}  // namespace rig
