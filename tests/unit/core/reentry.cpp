// Every public call of an elector, from inside every callback.

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "unit/core/rig.hpp"

namespace reentry {

using namespace rig;

using visitor = std::function<void(const std::string&)>;

struct visiting_release {
  static constexpr bool releases = true;
  visitor visit;
  void conclude(tenure::held_lease& lease, tenure::work_ended proof) const {
    visit("conclude");
    lease.release(std::move(proof));
  }
};

struct visiting_shutdown {
  static constexpr bool waits = true;
  visitor visit;
  [[nodiscard]] tenure::work_ended wind_down(const tenure::running_work& work) const {
    visit("wind_down");
    return work.wait();
  }
};

using subject = tenure::elector<fake_lock, manual_clock, visiting_release, visiting_shutdown>;

/// Shared with the callbacks, which outlive an elector that one of them destroys.
struct scene {
  std::string place;
  std::string call;
  world w;
  std::optional<subject> elector;
  gate armed;
  gate called;
  journal<std::string> log;
  std::atomic<bool> visited{false};

  void make_call() {
    if (call == "request_stop") elector->request_stop();
    if (call == "step_down") elector->step_down();
    if (call == "set_deference") elector->set_deference(1s);
    if (call == "queries") log.add(elector->status().identity + elector->identity());
    if (call == "current_term") log.add(elector->current_term() ? "in a term" : "in none");
    if (call == "start") elector->start();
    if (call == "join") elector->join();
    if (call == "destroy") elector.reset();
  }

  void visit(const std::string& here) {
    log.add(here == "on_stopped_leading" ? "stop under " + w.store.holder() : here);
    if (here != place || visited.exchange(true)) return;
    armed.wait();
    try {
      make_call();
      log.add("returned");
    } catch (const std::logic_error&) {
      log.add("refused");
    }
    called.open();
  }
};

TEST_CASE("each call from each callback returns, and each start has one stop before the release") {
  const auto s = std::make_shared<scene>();
  s->place = GENERATE(as<std::string>{}, "on_started_leading", "work", "on_new_leader", "on_error", "on_event",
                      "stop callback", "on_stopped_leading", "wind_down", "conclude", "on_ended");
  s->call = GENERATE(as<std::string>{}, "request_stop", "step_down", "set_deference", "queries", "current_term",
                     "start", "join", "destroy");
  CAPTURE(s->place, s->call);
  const auto at = [s](const char* here) { return [s, here](const auto&...) { s->visit(here); }; };
  const visitor anywhere = [s](const std::string& here) { s->visit(here); };
  const auto lock = s->w.store.peer();
  lock.fail_watches();
  s->elector.emplace(lock,
                     tenure::elector_options{.identity = "a",
                                             .on_started_leading = at("on_started_leading"),
                                             .on_stopped_leading = at("on_stopped_leading"),
                                             .on_new_leader = at("on_new_leader"),
                                             .on_error = at("on_error"),
                                             .on_ended = at("on_ended"),
                                             .on_event = at("on_event")},
                     s->w.clock, visiting_release{anywhere}, visiting_shutdown{anywhere});
  lock.fail(requests::writes, 1);
  std::stop_source stop;
  s->elector->start(stop.get_token(), [s](const tenure::term& term) {
    const std::stop_callback on_finish{term.finish_token(), [&] { s->visit("stop callback"); }};
    s->visit("work");
    term.wait();
    s->log.await([](const std::string& line) { return line == "stop callback"; });
  });
  s->w.clock.advance(2s);
  const auto await = [&](const std::string& wanted) { s->log.await([&](const auto& line) { return line == wanted; }); };
  await(s->place == "on_started_leading" ? s->place : "work");

  const bool comes_at_the_end = !s->visited && s->place != "on_new_leader" && s->place != "on_error" &&
                                s->place != "on_event" && s->place != "on_started_leading" && s->place != "work";
  if (comes_at_the_end) stop.request_stop();
  s->armed.open();
  s->called.wait();
  stop.request_stop();
  REQUIRE(support::eventually([&] { return s->w.store.holder().empty(); }));
  s->elector.reset();

  const auto log = s->log.all();
  CHECK(std::ranges::count(log, "stop under a") == 1);
  CHECK(std::ranges::count(log, "stop under ") == 0);
  const bool refused = s->call == "start" || (s->call == "join" && s->place != "on_ended");
  CHECK(std::ranges::count(log, refused ? "refused" : "returned") == 1);
  if (s->call != "destroy") return;
  for (auto line = std::ranges::find(log, "returned"); line != log.end(); ++line) {
    CHECK_FALSE((line->starts_with("on_") || line->starts_with("stop under")));
  }
}

TEST_CASE("a destructor inside the work destroys the other callbacks before it returns") {
  const world w;
  gate started;
  journal<long> holders;
  const auto captured = std::make_shared<int>();
  const auto capture = [&] { return [captured](const auto&...) {}; };
  std::optional<tenure::elector<fake_lock, manual_clock>> elector;
  const auto destroy = [&](const tenure::term&) {
    started.wait();
    elector.reset();
    holders.add(captured.use_count());
  };
  elector.emplace(w.store,
                  tenure::elector_options{.on_started_leading = destroy,
                                          .on_stopped_leading = capture(),
                                          .on_new_leader = capture(),
                                          .on_ended = capture(),
                                          .on_overrun = capture(),
                                          .on_event = capture()},
                  w.clock);
  elector->start({}, capture());
  started.open();
  CHECK(holders.await() == 1);
  CHECK(support::eventually([&] { return w.store.holder().empty(); }));
}

TEST_CASE("under stop_and_detach, work that outlives its elector has had its stop") {
  const world w;
  const auto finish = std::make_shared<gate>();
  journal<int> stops;
  {
    basic_replica<tenure::let_expire, tenure::stop_and_detach> a{w, "a", {.on_stopped_leading = [&] { stops.add(1); }}};
    const auto began = std::make_shared<gate>();
    a.elector.start({}, [began, finish](const tenure::term&) {
      began->open();
      finish->wait();
    });
    began->wait();
  }
  CHECK(stops.all().size() == 1);
  finish->open();
}

}  // namespace reentry
