// Fixed runs of the simulated world: exact times, and the bugs that the simulator has found. The world checks the
// safety rules at every move, so each scenario also fails if two terms overlap.

#include <algorithm>
#include <string>

#include "player.hpp"
#include "support/catch.hpp"

using namespace simulation;

namespace {

constexpr std::size_t a = 0;
constexpr std::size_t b = 1;
constexpr std::size_t c = 2;

/// A has led since time 0, and has just renewed at 2 s.
struct led_by_a {
  led_by_a() {
    w.launch(a, candidate("A", 1));
    pass(w, 2s);
  }

  void join(std::size_t slot, machine_settings settings, program kind = program::elector) {
    w.launch(slot, std::move(settings), kind);
    pass(w);
  }

  void hand_over(std::size_t slot) {
    w.stop(slot);
    w.end_work(slot);
    pass(w);
  }

  /// `slot` begins a term when exactly `span` has passed.
  void check_leads_after(std::size_t slot, duration span) {
    INFO(trace);
    pass(w, span - 1ns);
    CHECK_FALSE(w.leads(slot));
    pass(w, 1ns);
    CHECK(w.leads(slot));
  }

  /// Delivers the oldest message of `slot` that has this kind of body.
  template <class Body>
  void deliver(std::size_t slot) {
    const auto found = std::find_if(w.mail.begin(), w.mail.end(), [&](const message& letter) {
      return letter.slot == slot && letter.as<Body>() != nullptr;
    });
    REQUIRE(found != w.mail.end());
    w.deliver(static_cast<std::size_t>(found - w.mail.begin()));
  }

  /// A stops and releases, and B hears of it. B's bid is left in the mail.
  void release_until_b_bids() {
    w.stop(a);
    w.end_work(a);
    deliver<request>(a);
    deliver<watch_report>(b);
  }

  [[nodiscard]] machine_settings resuming(std::size_t slot) const {
    auto settings = candidate("heir", 9);
    settings.predecessor = w.hosts[slot].journal.back();
    return settings;
  }

  tally counts;
  std::string trace;
  world w{3, counts, &trace};
};

}  // namespace

TEST_CASE_METHOD(led_by_a, "a released lease is taken at once, and not while the work drains") {
  join(b, candidate("B", 2));
  w.stop(a);
  pass(w, 24s);
  CHECK(w.leads(a));
  w.end_work(a);
  pass(w);
  CHECK(w.leads(b));
}

TEST_CASE_METHOD(led_by_a, "a dead leader's lease is taken exactly one duration after its last renewal") {
  join(b, candidate("B", 2, scaled_timings(5s)));
  w.crash(a);
  check_leads_after(b, 15s);
}

TEST_CASE_METHOD(led_by_a, "a twin is waited for like any rival, and reported") {
  join(b, candidate("A", 2));
  CHECK_THAT(trace, support::contains("under the same identity"));
  w.crash(a);
  check_leads_after(b, 15s);
}

TEST_CASE_METHOD(led_by_a, "client-go and Tenure hand over to each other") {
  join(b, candidate("go", 2), program::client_go);
  hand_over(a);
  pass(w, 4400ms);
  REQUIRE(w.leads(b));
  join(c, candidate("C", 3));
  pass(w, 1min);
  CHECK(w.leads(b));
  hand_over(b);
  CHECK(w.leads(c));
}

TEST_CASE_METHOD(led_by_a, "a deleted lease is reserved for a full duration") {
  join(b, candidate("B", 2));
  w.crash(a);
  pass(w, 5s);
  w.tamper(edit::remove);
  check_leads_after(b, 15s);
}

TEST_CASE_METHOD(led_by_a, "a program that deletes each reservation gets two at once, and then one a second") {
  join(b, candidate("B", 2));
  w.crash(a);
  int reservations = 0;
  for (const auto end = w.now + 3500ms; w.now < end;) {
    w.tamper(edit::remove);
    pass(w, 10ms);
    reservations += w.store.value ? 1 : 0;
  }
  CHECK(reservations == 5);
}

TEST_CASE_METHOD(led_by_a, "resume takes a dead predecessor's lease at once, with a new token") {
  const auto old_token = w.hosts[a].running->tenure()->token();
  w.crash(a);
  join(a, resuming(a));
  REQUIRE(w.leads(a));
  CHECK(w.hosts[a].running->tenure()->token() > old_token);
}

TEST_CASE_METHOD(led_by_a, "resume waits as usual once the lease has moved on") {
  join(b, candidate("A", 2));
  hand_over(a);
  w.crash(b);
  join(a, resuming(a));
  check_leads_after(a, 15s);
}

TEST_CASE_METHOD(led_by_a, "deference delays the taking of a vacant lease, and not of an expired one") {
  join(b, candidate("B", 2));
  w.defer(b, 2s);
  SECTION("released") {
    hand_over(a);
    check_leads_after(b, 2s);
  }
  SECTION("expired") {
    w.crash(a);
    check_leads_after(b, 15s);
  }
}

TEST_CASE_METHOD(led_by_a, "after a step-down, others have the deference or else three retry periods") {
  const duration deference = GENERATE(0s, 2s);
  w.defer(a, deference);
  w.step_down(a);
  w.end_work(a);
  check_leads_after(a, deference == 0s ? 6s : deference);
}

TEST_CASE_METHOD(led_by_a, "a step-down's pause ends once another has had a turn, even unseen") {
  join(b, candidate("B", 2));
  w.step_down(a);
  w.end_work(a);
  deliver<request>(a);
  const auto release_answer = w.mail.back();
  pass(w, {}, of(a));
  REQUIRE(w.leads(b));
  hand_over(b);
  w.mail.push_back(release_answer);
  pass(w);
  CHECK(w.leads(a));
}

TEST_CASE_METHOD(led_by_a, "a holder that the watch showed is waited for, though the first read came too late for it") {
  w.launch(b, candidate("B", 2));
  w.ring(b);
  deliver<watch_report>(b);
  w.tamper(edit::blank);
  w.crash(a);
  deliver<request>(b);
  deliver<read_answer>(b);
  check_leads_after(b, 15s);
}

TEST_CASE_METHOD(led_by_a, "a create begins no term if the watch showed a holder while it was under way") {
  w.crash(a);
  w.tamper(edit::remove);
  w.launch(b, candidate("B", 2));
  w.ring(b);
  deliver<request>(b);
  deliver<read_answer>(b);
  const auto late_create = std::exchange(w.mail, {});
  join(c, candidate("C", 3));
  REQUIRE(w.leads(c));
  w.tamper(edit::remove);
  w.crash(c);
  w.mail.push_back(late_create.at(0));
  check_leads_after(b, 15s);
}

TEST_CASE_METHOD(led_by_a, "a candidate that tries before it watches opens a watch only if it has to wait") {
  auto settings = candidate("B", 2);
  settings.tries_before_watching = true;
  const auto watches = [&] { return std::get<machine>(w.hosts[b].running->elector).watch_id(); };
  SECTION("a free lease") {
    hand_over(a);
    join(b, settings);
    CHECK(w.leads(b));
    CHECK(watches() == 0);
  }
  SECTION("a held one") {
    join(b, settings);
    hand_over(a);
    CHECK(w.leads(b));
    CHECK(watches() == 1);
  }
  SECTION("a read that is lost") {
    w.launch(b, settings);
    pass(w, 3s, of(b));
    CHECK(watches() == 1);
  }
}

TEST_CASE_METHOD(led_by_a, "a standby is catching up until it has read the record and heard from its watch") {
  w.launch(b, candidate("B", 2));
  w.ring(b);
  const auto& standby = std::get<machine>(w.hosts[b].running->elector);
  const bool watch_is_first = GENERATE(false, true);
  if (watch_is_first) deliver<watch_report>(b);
  deliver<request>(b);
  CHECK(standby.catching_up());
  deliver<read_answer>(b);
  CHECK(standby.catching_up() != watch_is_first);
  pass(w);
  CHECK_FALSE(standby.catching_up());
}

TEST_CASE_METHOD(led_by_a, "a twin's bid of the same microsecond is not taken for ours once its mark is gone") {
  join(b, candidate("twin", 2));
  join(c, candidate("twin", 3));
  release_until_b_bids();
  deliver<watch_report>(c);
  deliver<request>(b);
  deliver<write_answer>(b);
  w.tamper(edit::strip_mark);
  std::erase_if(w.mail, [](const message& letter) { return letter.slot == c; });
  w.now += 3s;
  w.ring(c);
  deliver<request>(c);
  deliver<read_answer>(c);
  pass(w, 1min);
  CHECK(w.leads(b));
  CHECK_FALSE(w.leads(c));
}

TEST_CASE_METHOD(led_by_a, "a leader remembers the rival whose record ended its term") {
  w.tamper(edit::remove);
  join(b, candidate("B", 2, {60s, 40s, 8s}));
  pass(w, 2s);
  REQUIRE_FALSE(w.leads(a));
  w.tamper(edit::remove);
  w.crash(b);
  w.end_work(a);
  check_leads_after(a, 60s);
}

TEST_CASE_METHOD(led_by_a, "an ended term that is put back does not cut short the wait for a client-go holder") {
  const auto backup = *w.store.value;
  hand_over(a);
  join(b, candidate("go", 2), program::client_go);
  join(a, resuming(a));
  w.tamper(edit::restore, backup);
  w.crash(b);
  check_leads_after(a, 15s);
}

TEST_CASE_METHOD(led_by_a, "the empty record that follows an unseen deletion is no release by a client-go holder") {
  join(b, candidate("go", 2), program::client_go);
  hand_over(a);
  pass(w, 4400ms);
  REQUIRE(w.leads(b));
  w.tamper(edit::strip_mark);  // As if client-go had created the record. A mark that vanishes is waited for anyway.
  join(c, candidate("C", 3));
  w.crash(b);
  w.tamper(edit::blank);
  check_leads_after(c, 15s);
}

TEST_CASE_METHOD(led_by_a, "a client-go holder's duration survives being shortened twice") {
  hand_over(a);
  join(b, candidate("go", 2), program::client_go);
  join(c, candidate("C", 3));
  w.tamper(edit::shorten);
  pass(w);
  pass(w, 6s, of(c));
  w.tamper(edit::shorten);
  w.crash(b);
  check_leads_after(c, 15s);
}

TEST_CASE_METHOD(led_by_a, "an absurd duration over a marked term is waited for only while it stands") {
  join(b, candidate("B", 2));
  w.crash(a);
  const auto sound = *w.store.value;
  auto absurd = sound;
  absurd.lease_duration = 1000h;
  w.tamper(edit::restore, absurd);
  pass(w, 1min);
  CHECK_FALSE(w.leads(b));
  CHECK_THAT(trace, support::contains("absurd duration"));
  GENERATE(true, false) ? w.tamper(edit::remove) : w.tamper(edit::restore, sound);
  check_leads_after(b, 15s);
}

TEST_CASE_METHOD(led_by_a, "a step's holder is waited for by the record's duration, which is what it renews") {
  hand_over(a);
  auto held = first_record({mark_state::step, 7, 1, 15s, "script"}, {});
  held.lease_duration = 40s;
  w.tamper(edit::restore, held);
  join(b, candidate("B", 2));
  w.tamper(edit::remove);
  check_leads_after(b, 40s);
}

TEST_CASE_METHOD(led_by_a, "a backlog of watch reports causes one read, not one each") {
  join(b, candidate("B", 2));
  for (int i = 0; i < 10; ++i) w.tamper(edit::annotate);
  w.crash(a);
  const auto before = w.hosts[b].running->latest_request;
  w.now += 8s;
  w.ring(b);
  for (int i = 0; i < 10; ++i) deliver<watch_report>(b);
  CHECK(w.hosts[b].running->latest_request == before + 1);
}

TEST_CASE_METHOD(led_by_a, "a stop after a refused bid writes nothing") {
  join(b, candidate("B", 2));
  release_until_b_bids();
  w.tamper(edit::annotate);
  deliver<request>(b);
  deliver<write_answer>(b);
  w.stop(b);
  CHECK_FALSE(w.hosts[b].running.has_value());
}

TEST_CASE_METHOD(led_by_a, "the late refusal of an earlier bid does not keep a stop from releasing the next") {
  join(b, candidate("B", 2));
  release_until_b_bids();
  w.tamper(edit::annotate);
  deliver<request>(b);
  w.now += 4s;
  w.ring(b);
  const auto late_refusal = std::exchange(w.mail, {w.mail.back()});
  deliver<request>(b);
  deliver<read_answer>(b);
  deliver<request>(b);
  REQUIRE_FALSE(w.store.vacant());
  w.mail = late_refusal;
  deliver<write_answer>(b);
  w.mail.clear();
  w.stop(b);
  pass(w, 5s);
  CHECK(w.store.vacant());
}

TEST_CASE_METHOD(led_by_a, "a silent watch delays a takeover by at most half a duration") {
  join(b, candidate("B", 2));
  w.stop(a);
  w.end_work(a);
  pass(w, 7500ms, [](const message& letter) { return letter.as<watch_report>() != nullptr; });
  CHECK(w.leads(b));
}

TEST_CASE_METHOD(led_by_a, "a late acknowledgement counts from its own sending") {
  w.now = 4s;
  w.ring(a);
  w.now = w.wakes_at(a);
  w.ring(a);
  REQUIRE(w.mail.size() == 2);
  const auto& elector = *w.hosts[a].running->tenure();
  deliver<request>(a);
  SECTION("before the second write's conflict") {}
  SECTION("after a read has shown it") {
    const auto acknowledgement = w.mail.back();
    w.mail.pop_back();
    for (int message = 0; message < 4; ++message) w.deliver(0);
    REQUIRE(w.mail.size() == 1);
    w.mail.push_back(acknowledgement);
  }
  CHECK(elector.valid_until() == instant{12s});
  deliver<write_answer>(a);
  CHECK(elector.valid_until() == instant{14s});
  w.expects_no_loss = true;
  pass(w, 1min);
}

TEST_CASE_METHOD(led_by_a, "nothing is sent beside a renewal until it is later than the slowest store") {
  w.now = 4s;
  w.ring(a);
  CHECK(w.mail.at(0).as<request>()->limit == 8s);
  CHECK(w.wakes_at(a) > w.now + tolerances_of({}).slowest_store);
  w.mail.clear();
  int more = 0;
  pass(w, 8s, [&](const message&) { return ++more > 0; });
  CHECK(more == 3);
}

TEST_CASE_METHOD(led_by_a, "a lost reply costs no term on a store that takes a second and a half") {
  w.expects_no_loss = true;
  const auto exchange = [&] {
    if (w.mail.empty()) w.now = w.wakes_at(a);
    w.ring(a);
    deliver<request>(a);
    w.now += 1500ms;
  };
  exchange();
  w.deliver(0);
  exchange();
  w.mail.clear();
  for (int answered = 0; answered < 6; ++answered) {
    exchange();
    w.deliver(0);
  }
  CHECK(w.leads(a));
}

TEST_CASE_METHOD(led_by_a, "a late acknowledgement of a bid starts the term") {
  join(b, candidate("B", 2));
  release_until_b_bids();
  deliver<request>(b);
  w.now += 4s;
  w.ring(b);
  deliver<write_answer>(b);
  REQUIRE(w.leads(b));
  CHECK(w.hosts[b].running->tenure()->valid_until() == instant{12s});
}

TEST_CASE_METHOD(led_by_a, "a bid that was too slow to be renewed is written again, and then starts the term") {
  join(b, candidate("B", 2));
  release_until_b_bids();
  const auto [slow_bids, last_takes] =
      GENERATE(std::pair{1, 4500ms}, std::pair{2, 4500ms}, std::pair{3, 4500ms}, std::pair{3, 9000ms});
  for (int i = 0; i < slow_bids; ++i) {
    deliver<request>(b);
    w.now += 9s;  // A handshake and a write.
    deliver<write_answer>(b);
    REQUIRE_FALSE(w.leads(b));
  }
  deliver<request>(b);
  w.now += last_takes;
  deliver<write_answer>(b);
  REQUIRE(w.leads(b));
  CHECK(w.hosts[b].running->tenure()->valid_until() == instant{12s + slow_bids * 9s});
}

TEST_CASE_METHOD(led_by_a, "on a slow store, a release waits for the renewal in flight and takes one write") {
  const auto takes = tolerances_of({}).slowest_store;
  const auto answer = [&] {
    w.now += takes;
    REQUIRE(w.mail.size() == 1);
    w.deliver(0);
    w.deliver(0);
  };
  w.now = 4s;
  w.ring(a);
  answer();
  w.stop(a);
  w.end_work(a);
  answer();
  answer();
  CHECK(w.store.vacant());
  CHECK_FALSE(w.hosts[a].running.has_value());
  CHECK_THAT(trace, support::contains("released the lease"));
}

TEST_CASE_METHOD(led_by_a, "quick reads as a standby do not cut short a release on a store whose writes are slow") {
  w.step_down(a);
  w.end_work(a);
  deliver<request>(a);
  w.now += 1900ms;
  deliver<write_answer>(a);
  while (w.store.vacant()) pass(w, 100ms, [](const message& letter) { return letter.as<write_answer>() != nullptr; });
  w.stop(a);
  pass(w, 4200ms, [](const message&) { return true; });
  pass(w, 2s);
  CHECK(w.store.vacant());
}

TEST_CASE("a candidate does not ask the history about its own reservation") {
  const moment now{};
  bidder standby{15s, std::nullopt, true};
  standby.observe({record{}, store_version{2}}, now);
  REQUIRE(standby.doubt_until() > now.steady);
  const auto displaced = first_record({mark_state::held, 1, 0, 15s, "A"}, now.wall);
  standby.recall(snapshot{displaced, store_version{1}}, now);
  standby.prepare({mark_state::held, 2, 0, 15s, "B"}, {}, now.wall);
  const snapshot reservation{standby.outgoing(), store_version{3}};
  REQUIRE(reservation.value.mark->state == mark_state::reserved);
  REQUIRE_FALSE(standby.confirm(reservation, false, now));
  standby.observe(reservation, now);
  CHECK(standby.doubt_until() == long_ago);
}

TEST_CASE("a standby whose read has failed reads again, but no more often than it would poll") {
  machine standby{candidate("B", 2)};
  moment now{instant{1h}, {}};
  std::uint64_t version = 1;
  const auto renewed = [&] {
    const tenure::wall_time time{std::chrono::seconds{++version}};
    return tenure::read_result{tenure::snapshot{{"A", 15s, {}, time}, tenure::store_version{version}}};
  };
  int reads = 0;
  const auto give = [&](const auto& what) { reads += standby.step(what, now).request == request_kind::read ? 1 : 0; };
  const auto follow_leader = [&](duration span, const auto& is_done) {
    for (const auto end = now.steady + span; now.steady < end && !is_done(); now.steady += 100ms) {
      give(input::watch_reported{standby.watch_id(), renewed()});
      give(input::tick{});
    }
  };
  give(input::tick{});
  give(input::read_answered{standby.request_id(), renewed()});
  follow_leader(2min, [&] { return reads == 2; });
  give(input::read_answered{standby.request_id(), tenure::failure{tenure::errc::unavailable, "down"}});
  REQUIRE(standby.fault());

  // Each read is overtaken by the watch.
  reads = 0;
  follow_leader(20s, [] { return false; });
  CHECK((reads > 0 && reads <= 11));
  reads = 0;
  follow_leader(3s, [&] { return reads == 1; });
  give(input::read_answered{standby.request_id(), renewed()});
  CHECK_FALSE(standby.fault());
}
