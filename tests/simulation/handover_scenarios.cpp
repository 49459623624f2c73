// Fixed runs of planned handovers and notes, with exact times. The world checks the rules at every move.

#include <algorithm>
#include <optional>
#include <string>

#include "player.hpp"
#include "support/catch.hpp"

namespace {

using namespace simulation;

/// A has led since time 0 and renews at each even second. B and C stand by, and the time is 3 s.
struct three_replicas {
  static constexpr std::size_t old_leader = 0;
  static constexpr std::size_t chosen = 1;
  static constexpr std::size_t other = 2;
  static constexpr duration period = timings{}.retry_period;

  three_replicas() {
    w.launch(old_leader, candidate("A", 1));
    pass(w, 3s);
    w.launch(chosen, candidate("B", 2));
    w.launch(other, candidate("C", 3));
    pass(w);
  }

  [[nodiscard]] bool is_finishing() const { return w.hosts[old_leader].running->term->finishing; }
  [[nodiscard]] std::optional<handover_outcome> verdict(std::size_t index = 0) const {
    const auto& result = w.requesters.at(index).result;
    return result ? std::optional{result->outcome} : std::nullopt;
  }

  /// One move on an instant network, in which work ends as soon as it is told to.
  void move() {
    const auto& self = w.hosts[old_leader].running;
    if (self->term && self->term->finishing) return w.end_work(old_leader);
    if (!w.mail.empty()) return w.deliver(0);
    if (move_handover(w)) return;
    const auto [at, slot] = next_timer(w);
    fire(w, at, slot);
  }

  /// The leader's next request is applied at once, and answered after `takes`.
  void renew_slowly(duration takes) {
    if (w.mail.empty()) {
      w.now = w.wakes_at(old_leader);
      w.ring(old_leader);
    }
    w.deliver(0);
    const auto answer = *std::ranges::find_if(w.mail, of(old_leader));
    pass(w, takes, of(old_leader));
    w.mail.push_back(answer);
    w.deliver(w.mail.size() - 1);
  }

  [[nodiscard]] bool is_led() const { return w.leads(old_leader) || w.leads(chosen) || w.leads(other); }

  tally counts;
  std::string trace;
  world w{3, counts, &trace};
};

}  // namespace

TEST_CASE("the chosen standby's death, at any moment, leaves the lease without a leader for R at most") {
  const bool is_alone = GENERATE(false, true);
  for (int moves = 0;; ++moves) {
    three_replicas run;
    if (is_alone) run.w.crash(run.other);
    run.w.request_handover("B");
    REQUIRE(moves < 100);
    for (int made = 0; made < moves; ++made) run.move();
    if (run.w.store.value->holder == "B") {
      REQUIRE(moves > 15);  // From here on it is a leader's death, which costs L as ever.
      return;
    }
    run.w.crash(run.chosen);
    std::erase_if(run.w.mail, of(run.chosen));
    CAPTURE(moves, run.trace);
    for (auto led_at = run.w.now; run.w.now < 30s; run.move()) {
      if (run.is_led()) led_at = run.w.now;
      REQUIRE(run.w.now - led_at <= run.period);
    }
    CHECK(run.verdict() != handover_outcome::ok);
    CHECK(run.verdict().has_value());
  }
}

TEST_CASE_METHOD(three_replicas,
                 "neither a wish nor an offer, applied or lost, delays the takeover from a dead leader") {
  const bool offers_are_lost = GENERATE(false, true);
  const auto lost = [&](const message& letter) {
    return offers_are_lost && letter.as<request>() != nullptr && letter.as<request>()->is_offer;
  };
  w.crash(old_leader);
  w.crash(other);
  pass(w, 15s - 1ms);
  w.request_handover("B");
  pass(w, 1ms - 1ns, lost);
  INFO(trace);
  CHECK_FALSE(is_led());
  pass(w, 1ns, lost);
  CHECK(w.leads(chosen));
}

TEST_CASE_METHOD(three_replicas, "a chosen standby that polls still comes first") {
  auto polling = candidate("B", 2);
  polling.can_watch = false;
  w.launch(chosen, polling);
  w.request_handover("B");
  pass(w, 6s + GENERATE(0ms, 400ms, 800ms, 1200ms, 1600ms));
  REQUIRE(is_finishing());
  w.end_work(old_leader);
  pass(w, period / 4);
  CHECK(w.leads(chosen));
  CHECK(verdict() == handover_outcome::ok);
}

TEST_CASE_METHOD(three_replicas, "when any standby will do, one that defers lets another come forward") {
  w.defer(chosen, period);
  w.request_handover({});
  pass(w, period);
  w.end_work(old_leader);
  pass(w);
  CHECK(w.leads(other));
}

TEST_CASE_METHOD(three_replicas, "the wish of a requester that was killed expires with its wait, and within L") {
  const auto wait = GENERATE(duration{3s}, duration{24h});
  w.request_handover("late", wait);
  pass(w);
  w.requesters[0].killed = true;
  pass(w, std::min<duration>(wait, 15s) + period);
  CHECK(w.store.value->annotations.handover.empty());
  w.launch(other, candidate("late", 4));
  pass(w, 30s);
  CHECK_FALSE(is_finishing());
}

TEST_CASE_METHOD(three_replicas, "a wait that is longer than L, or shorter than R, is honoured") {
  const bool is_long = GENERATE(false, true);
  w.request_handover("late", is_long ? duration{1min} : 10ms);
  pass(w, is_long ? duration{50s} : 5ms);
  w.launch(other, candidate("late", 4));
  pass(w, 2 * period);
  INFO(trace);
  CHECK(is_finishing());
}

TEST_CASE_METHOD(three_replicas, "a leader whose store is slow is not asked, until the store has long been prompt") {
  w.expects_no_loss = true;
  const auto takes = GENERATE(duration{1001ms}, tolerances_of({}).slowest_store);
  renew_slowly(takes);
  renew_slowly(takes);
  w.request_handover("B", 10s);
  while (!verdict()) {
    renew_slowly(takes);
    CHECK(w.store.value->annotations.handover == "v1 slow nonce=" + std::to_string(w.store.value->mark->nonce));
  }
  CHECK(verdict() == handover_outcome::declined);
  CHECK_THAT(w.requesters[0].result->message, support::contains("its requests take so long"));
  w.hand_over(old_leader, "B", 1min);
  for (int renewal = 0; renewal < 3; ++renewal) renew_slowly(takes);
  CHECK_THAT(trace, support::contains("the store is too slow for the handover"));
  CHECK_THAT(trace, !support::contains("is annotated"));

  w.request_handover("B");
  pass(w, 2 * period);
  if (takes > 2s) CHECK_THAT(trace, !support::contains("is annotated"));
  pass(w, 5 * period);
  CHECK(is_finishing());
}

TEST_CASE_METHOD(three_replicas, "a leader whose store turns slow drops an open wish") {
  w.request_handover("absent", 1min);
  pass(w, period);
  REQUIRE(w.store.value->annotations.handover.starts_with("v1 asked"));
  renew_slowly(3s);
  renew_slowly(3s);
  CHECK(w.store.value->annotations.handover.starts_with("v1 slow"));
}

TEST_CASE_METHOD(three_replicas, "a wish that a successor of the last release carries along is not heeded") {
  w.crash(chosen);
  w.request_handover("B");
  pass(w);
  w.requesters[0].killed = true;
  w.hosts[other].running->of_last_release = true;
  w.crash(old_leader);
  pass(w, 15s);
  w.launch(chosen, candidate("B", 5));
  pass(w, period);
  REQUIRE(w.leads(other));
  CHECK_THAT(w.store.value->annotations.handover, support::contains("asked"));
}

TEST_CASE_METHOD(three_replicas, "a withdrawal that comes before the acceptance leaves the leader undisturbed") {
  w.request_handover("B");
  pass(w, 1s - 1ns);
  w.now += 1ns;
  w.ring(old_leader);
  for (int message = 0; message < 4; ++message) w.deliver(0);
  REQUIRE(w.mail.front().as<request>()->value.annotations.handover.starts_with("v1 accepted"));
  w.interrupt_requester(0);
  w.requester_looks(0);
  w.requester_writes(0);
  pass(w, 30s);
  CHECK(verdict() == handover_outcome::no_successor);
  CHECK_FALSE(is_finishing());
}

TEST_CASE_METHOD(three_replicas, "a note's write within the last renewal's second buys no time") {
  pass(w, 1300ms);
  w.change_note(old_leader);
  pass(w);
  CHECK(w.hosts[chosen].running->tenure()->leaders_note() == w.hosts[old_leader].running->note);
  pass(w, 9700ms - 1ns, of(old_leader));
  CHECK(w.leads(old_leader));
  pass(w, 1ns, of(old_leader));
  CHECK_FALSE(w.leads(old_leader));
}

TEST_CASE("a late acknowledgement still counts after that of a note's write which bought no time") {
  tally counts;
  world w{1, counts};
  w.launch(0, candidate("A", 1, {5s, 2500ms, 2s}));  // So tight that a write is overdue within its second.
  pass(w, 1s);
  const auto& elector = *w.hosts[0].running->tenure();

  w.change_note(0);
  w.deliver(0);
  const auto acknowledgement = *std::ranges::find_if(w.mail, [](const message& it) { return it.as<write_answer>(); });
  w.mail.clear();
  const auto first_write = w.store.version;
  pass(w, 950ms);
  REQUIRE(w.store.version > first_write);
  CHECK(elector.valid_until() == instant{2500ms});

  w.mail.push_back(acknowledgement);
  pass(w);
  CHECK(elector.valid_until() == instant{3500ms});
}
