#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <tenure/manager.hpp>
#include <tenure/testing/fake_locks.hpp>

#include "unit/core/rig.hpp"

namespace bench {

using namespace std::chrono_literals;
using rig::gate;
using support::contains;
using support::eventually;
using tenure::ready_signal;
using tenure::stage;
using tenure::term;
using lines = std::vector<std::string>;

/// A manager on fake locks and a manual clock, with runnables that write down what happens to them.
/// Declare what those use before it.
template <class Plan = tenure::default_stop_plan, class Release = tenure::release_on_cancel,
          class Shutdown = tenure::stop_and_wait>
struct basic_pod {
  explicit basic_pod(tenure::manager_options options = {}, tenure::testing::fake_locks store = {},
                     rig::manual_clock time = {})
      : clock{std::move(time)}, locks{std::move(store)}, manager{locks, completed(std::move(options)), clock} {}

  /// Runs until *finish*, and then until `linger` opens.
  auto worker(const std::string& name, const gate* linger = nullptr) {
    return [this, name, linger](const term& current) {
      diary.add(name + " started");
      current.wait();
      if (linger != nullptr) {
        diary.add(name + " stopping");
        linger->wait();
      }
      diary.add(name + " stopped");
    };
  }

  tenure::runnable_group add(const std::string& name, tenure::placement where = {}, const gate* linger = nullptr) {
    return manager.add(name, worker(name, linger), std::move(where));
  }

  /// Returns when the stages are up, and the elections have done what they can.
  void start() {
    manager.start();
    REQUIRE(eventually([this] { return manager.health().ready(); }));
    clock.settle();
  }

  tenure::manager_outcome stop() {
    manager.request_stop();
    return manager.join();
  }

  void await(const std::string& line, std::ptrdiff_t nth = 1) const {
    diary.await([&](const std::string& written) { return written == line; }, nth);
    clock.settle();
  }

  void await_event(const std::string& part) const {
    events.await([&](const std::string& written) { return written.find(part) != std::string::npos; });
    clock.settle();
  }

  [[nodiscard]] bool saw(const std::string& line) const { return std::ranges::count(diary.all(), line) > 0; }

  /// The names whose lines end in `verb`, in order.
  [[nodiscard]] lines order_of(const std::string& verb) const {
    lines names;
    for (const auto& line : diary.all()) {
      if (line.ends_with(' ' + verb)) names.push_back(line.substr(0, line.size() - verb.size() - 1));
    }
    return names;
  }

  [[nodiscard]] std::string holder(const std::string& lease = "main") const { return locks.lease(lease).holder(); }

  [[nodiscard]] tenure::overrun await_overrun() const {
    REQUIRE(eventually([this] { return !clock.overruns().empty(); }));
    return clock.overruns().front();
  }

  tenure::manager_options completed(tenure::manager_options options) {
    if (options.lease.empty()) options.lease = "main";
    if (options.identity.empty()) options.identity = "a";
    options.on_event = [this, then = options.on_event](const tenure::event& happened) {
      events.add(to_string(happened));
      if (then.target<tenure::log_to_stderr>() == nullptr) then(happened);
    };
    return options;
  }

  rig::manual_clock clock;
  tenure::testing::fake_locks locks;
  rig::journal<std::string> diary;
  rig::journal<std::string> events;
  tenure::manager<tenure::testing::fake_locks, rig::manual_clock, Release, Shutdown, Plan> manager;
};

using pod = basic_pod<>;

inline tenure::placement own(std::string lease) { return {.lease = {.name = std::move(lease)}}; }

inline auto throwing_at_finish(const char* what) {
  return [what](const term& current) {
    current.wait();
    throw std::runtime_error{what};
  };
}

/// Signals ready when `when` opens, and runs until *finish*.
inline auto ready_after(const gate& when) {
  return [&when](const term& current, const ready_signal& ready) {
    when.wait();
    ready();
    current.wait();
  };
}

}  // namespace bench
