// Notes and planned handovers between real electors, on the fake lock and the manual clock.

#include <atomic>
#include <future>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <vector>

#include <tenure/handover.hpp>
#include <tenure/lock/blocking_lock.hpp>

#include "unit/core/rig.hpp"

namespace {

using namespace rig;
using support::contains;
using support::eventually;
using tenure::handover_outcome;
using texts = std::vector<std::string>;

constexpr tenure::duration period = tenure::timings{}.retry_period;
constexpr tenure::duration lease = tenure::timings{}.lease_duration;

std::string stored_note(const world& in) { return tenure::note_of(in.store.peek().value().value); }

/// Waits until the stored wish has come this far.
void await_wish(const world& in, const std::string& state) {
  REQUIRE(eventually([&] { return in.store.peek().value().value.annotations.handover.starts_with("v1 " + state); }));
  in.clock.settle();
}

template <class Replica>
void await_message(const Replica& from, const std::string& part) {
  from.events.await([&](const tenure::event& said) { return said.message.find(part) != std::string::npos; });
  from.clock.settle();
}

/// `request_handover` on a thread of its own. Returns once it has acted on what it found.
class request {
 public:
  request(const world& in, tenure::handover_request how) {
    how.stop = stop_.get_token();
    result_ = std::async(std::launch::async, [how, via = lock_ = in.store.peer(), clock = in.clock] {
      return tenure::request_handover(via, how, clock);
    });
    REQUIRE(eventually([&] { return lock_.count() > 0; }));
    in.clock.settle();
  }
  request(const request&) = delete;
  request& operator=(const request&) = delete;
  ~request() { interrupt(); }

  void interrupt() { stop_.request_stop(); }

  tenure::handover_result get() {
    REQUIRE(result_.wait_for(support::patience) == std::future_status::ready);
    return result_.get();
  }

 private:
  fake_lock lock_;
  std::stop_source stop_;
  std::future<tenure::handover_result> result_;
};

}  // namespace

TEST_CASE("a note comes with its term, changes at once, and goes before the next leader is named") {
  const world w;
  journal<std::string> heard;
  replica a{w, "a", {.note = "here"}};
  replica b{w, "b"};
  replica onlooker{w,
                   "onlooker",
                   {.campaign = false,
                    .on_new_leader = [&](const std::string& name) { heard.add("leader " + name); },
                    .on_new_note = [&](const std::string& note) { heard.add("note " + note); }}};
  a.lead();
  CHECK(stored_note(w) == "here");
  CHECK(a.lock.count(requests::writes) == 1);
  b.elector.set_note("b's");
  b.start();
  onlooker.start();
  CHECK(b.elector.status().note == "here");

  const std::string longest(tenure::max_note_bytes, 'x');
  a.elector.set_note(longest);
  w.clock.settle();
  CHECK(a.elector.status().note == longest);
  CHECK(onlooker.elector.status().note == longest);
  CHECK_THROWS_WITH(a.elector.set_note(longest + 'x'), contains("4097 bytes"));
  CHECK_THROWS_WITH(a.elector.set_note("\xFF"), contains("UTF-8"));
  a.elector.set_note(longest);
  w.clock.advance(3 * period);
  CHECK(a.lock.count(requests::writes) == 5);
  CHECK(stored_note(w) == longest);

  a.lock.block();
  w.clock.advance(lease);
  REQUIRE(b.leads());
  heard.await(6);
  CHECK(heard.all() == texts{"leader a", "note here", "note " + longest, "note ", "leader b", "note b's"});
  CHECK(onlooker.lock.count(requests::writes) == 0);

  b.elector.set_note({});
  w.clock.settle();
  CHECK(w.store.peek()->value.annotations == tenure::term_annotations{});
}

TEST_CASE("a note that changes without pause is paced, and takes the renew time no further ahead") {
  const world w;
  replica a{w, "a"};
  a.lead();
  for (int change = 1; change <= 1000; ++change) {
    a.elector.set_note(std::to_string(change));
    w.clock.advance(10ms);
  }
  CHECK(a.lock.count(requests::writes) <= 125);
  w.clock.advance(100ms);
  CHECK(stored_note(w) == "1000");
  CHECK(*w.store.peek()->value.renew_time <= w.clock.wall_now() + 1ms);
  CHECK(a.leads());
}

TEST_CASE("bad handover settings are refused before any request") {
  const world w;
  replica a{w, "a"};
  CHECK_THROWS_WITH(tenure::request_handover(w.store, {.wait = 0s}), contains("the wait (0s)"));
  CHECK_THROWS_WITH(tenure::request_handover(w.store, {.wait = tenure::unbounded}), contains("at most 24h"));
  CHECK_THROWS_WITH(tenure::request_handover(w.store, {.to = "\xFF"}), contains("successor's identity"));
  CHECK_THROWS_WITH(a.elector.hand_over({.to = "a"}), contains("its own identity"));
  CHECK_THROWS_WITH((replica{w, "c", {.allow_handover = false}}.elector.hand_over()), contains("allow_handover"));
  CHECK_THROWS_WITH((replica{w, "c", {.note = std::string(5000, 'x')}}), contains("5000 bytes"));
  CHECK_FALSE(a.elector.hand_over());
  CHECK(w.store.count() == 0);
}

TEST_CASE("the chosen standby leads once the work has ended, and the old leader stands by") {
  const world w;
  replica a{w, "a", {.on_stopped_leading = [] { throw std::runtime_error{"cancelled"}; }}};
  replica b{w, "b"};
  replica c{w, "c"};
  const auto first = a.lead();
  auto guard = first.hold("the drain");
  b.start();
  c.elector.set_deference(1h);
  c.start();

  journal<std::string> accepted;
  request moving{w, {.to = "c", .on_accepted = [&](const std::string& name) { accepted.add(name); }}};
  await_wish(w, "offered");
  CHECK_FALSE(first.finishing());
  w.clock.advance(period);
  CHECK(first.finishing());
  CHECK(accepted.await() == "c");
  CHECK_THAT(a.await(event_kind::work_failed).message, contains("no failure"));
  w.clock.advance(20s);
  CHECK(w.store.holder() == "a");

  guard.reset();
  const auto result = moving.get();
  CHECK(result.exit_code() == 0);
  CHECK(result.previous_leader == "a");
  CHECK(result.leader == "c");
  CHECK(c.terms.await().token() > first.token());
  CHECK(c.elector.status().handed_over);
  CHECK(b.lock.count(requests::writes) == 0);
  w.clock.advance(lease);
  CHECK(a.elector.status().role == tenure::role::standby);
  CHECK(a.elector.status().leader == "c");
  CHECK(w.store.peek()->value.annotations.handover.empty());
  CHECK(request{w, {.to = "c"}}.get().message == "\"c\" leads already");
}

TEST_CASE("a standby that is not ready does not come forward, until it is") {
  const world w;
  std::atomic<bool> is_ready = false;
  const bool throws = GENERATE(false, true);
  replica a{w, "a"};
  replica b{w, "b", {.ready_to_lead = [&] {
              return throws && !is_ready ? throw std::runtime_error{"cold"} : is_ready.load();
            }}};
  replica onlooker{w, "onlooker", {.campaign = false}};
  replica unwilling{w, "unwilling", {.allow_handover = false}};
  const auto first = a.lead();
  for (auto* standby : {&b, &onlooker, &unwilling}) standby->start();

  request refused{w, {.wait = 5s}};
  await_message(b, "not ready to lead");
  w.clock.advance(5s);
  const auto result = refused.get();
  CHECK(result.outcome == handover_outcome::no_successor);
  CHECK(result.exit_code() == 1);
  CHECK_THAT(result.message, contains("no standby came forward within 5s"));
  CHECK(w.store.peek()->value.annotations.handover.empty());
  is_ready = true;
  w.clock.advance(2 * lease);
  CHECK_FALSE(first.finishing());

  request granted{w, {}};
  await_wish(w, "offered");
  w.clock.advance(period);
  CHECK(granted.get().leader == "b");
}

TEST_CASE("a leader that cannot step down says so, and goes on") {
  const world w;
  const auto check = [&](auto& leader) {
    const auto first = leader.lead();
    replica b{w, "b"};
    b.start();
    const auto before = w.store.peek();
    const auto refused = request{w, {}}.get();
    CHECK(refused.outcome == handover_outcome::declined);
    CHECK(refused.exit_code() == 1);
    CHECK_THAT(refused.message, contains("its settings allow no handover"));
    CHECK(w.store.peek() == before);

    // Nor does it heed an offer that somebody has written by hand.
    auto forged = before.value().value;
    forged.annotations.handover =
        "v1 offered nonce=" + std::to_string(forged.mark->nonce) + " until=2999-01-01T00:00:00Z to=b";
    w.store.overwrite(forged);
    w.clock.advance(lease);
    CHECK_FALSE(first.finishing());
  };
  SECTION("by its options") {
    replica a{w, "a", {.allow_handover = false}};
    check(a);
  }
  SECTION("as it would not release") {
    basic_replica<tenure::let_expire> a{w, "a"};
    check(a);
  }
}

TEST_CASE("a request writes nothing where no elector leads") {
  const world w;
  CHECK(request{w, {}}.get().outcome == handover_outcome::no_leader);
  w.store.overwrite(foreign(w, "client-go", 15s));
  const auto before = w.store.peek();
  CHECK(request{w, {}}.get().outcome == handover_outcome::declined);
  CHECK(w.store.peek() == before);
}

TEST_CASE("a request that the store refuses changes nothing, and says why") {
  const world w;
  replica a{w, "a"};
  a.lead();
  const auto link = w.store.peer();
  link.fail(GENERATE(requests::reads, requests::writes), fake_lock::always,
            {tenure::errc::forbidden, "no right", false});
  const auto result = tenure::request_handover(link, {}, w.clock);
  CHECK(result.outcome == handover_outcome::unreadable);
  CHECK(result.exit_code() == 69);
  CHECK_THAT(result.message, contains("no right"));
}

TEST_CASE("of two requests at once, the same one joins and another is refused") {
  const world w;
  replica a{w, "a"};
  replica b{w, "b"};
  a.lead();
  request first{w, {.to = "b"}};
  request same{w, {.to = "b"}};
  CHECK(request{w, {.to = "c"}}.get().outcome == handover_outcome::busy);

  first.interrupt();
  CHECK_THAT(first.get().message, contains("withdrawn"));
  await_wish(w, "asked");
  b.start();
  await_wish(w, "offered");
  w.clock.advance(period);
  CHECK(same.get().leader == "b");
}

TEST_CASE("when the chosen standby has gone, the request names who leads instead") {
  const world w;
  replica a{w, "a"};
  replica b{w, "b"};
  replica c{w, "c"};
  a.lead();
  b.start();
  c.start();
  request moving{w, {.to = "b"}};
  await_wish(w, "offered");
  b.stop();
  w.clock.advance(period);
  a.await(event_kind::released);
  check_takes_over_after(c, period * 7 / 8);
  const auto result = moving.get();
  CHECK(result.exit_code() == 75);
  CHECK(result.leader == "c");
}

TEST_CASE("a leader hands over by itself, but only to a standby that comes forward") {
  const world w;
  replica a{w, "a"};
  replica b{w, "b"};
  const auto first = a.lead();
  REQUIRE(a.elector.hand_over({.to = "b", .wait = 3s}));
  w.clock.advance(3 * period);
  await_message(a, "no standby came forward");
  b.start();
  w.clock.advance(lease);
  CHECK_FALSE(first.finishing());

  REQUIRE(a.elector.hand_over());
  await_wish(w, "offered");
  w.clock.advance(period / 8);
  CHECK(first.finishing());
  b.terms.await();
  a.await(event_kind::released);
  CHECK_FALSE(a.elector.hand_over());
}
