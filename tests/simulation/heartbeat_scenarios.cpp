// Fixed runs of the simulated world with heartbeats: exact times, and each race of the rules.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "player.hpp"
#include "support/catch.hpp"

namespace simulation {
namespace {

constexpr duration timeout = 1200ms;

/// A leads at tolerant timings, and B is its deputy.
struct deputised {
  tally counts;
  std::string trace;
  world w{3, counts, &trace};

  deputised() {
    join(0);
    join(1);
    REQUIRE(deputy() == "B");
  }

  /// Each is on a node of its own unless told otherwise.
  void join(std::size_t slot, std::optional<std::uint64_t> node = {}, bool can_watch = true) {
    auto settings = candidate(address_of(slot), ++launches, presets::tolerant);
    settings.can_watch = can_watch;
    w.launch(slot, settings);
    w.enable_heartbeats(slot, timeout, node.value_or(slot));
    pass(w, timeout);
  }

  [[nodiscard]] std::string deputy() const { return deputy_of(*w.store.value); }

  std::uint64_t launches = 0;
};

const auto store_is_away = [](const message&) { return true; };
const auto link_is_down = [](const datagram&) { return true; };

}  // namespace

TEST_CASE_METHOD(deputised, "the deputy leads exactly T after the last beat, and no other standby does") {
  join(2);
  SECTION("though it does not watch") {
    w.stop(1);
    w.stop(2);
    pass(w);
    join(1, {}, false);
  }
  SECTION("as it watches") {}
  pass(w, timeout - 1ns, cut_off_host{0});
  INFO(trace);
  CHECK((!w.hosts[0].running && !w.leads(1)));
  pass(w, 1ns);
  CHECK((w.leads(1) && counts.deputy_takeovers == 1 && counts.overruns == 1));
}

TEST_CASE_METHOD(deputised, "an outage of the store costs no term, and beats cost it no request") {
  const auto before = w.store.version;
  pass(w, 2 * presets::tolerant.retry_period);
  CHECK(w.store.version == before + 2);
  pass(w, 60s, store_is_away);
  pass(w, 60s);
  CHECK((w.leads(0) && counts.terms == 1 && deputy() == "B"));
}

TEST_CASE_METHOD(deputised, "a deputy that dies is dropped by one write, and another is chosen") {
  const auto before = w.store.version;
  w.crash(1);
  pass(w, timeout);
  CHECK((deputy().empty() && w.store.version == before + 1));
  pass(w, 10 * timeout);
  CHECK_THAT(trace, support::contains("there is no deputy"));
  join(2);
  CHECK((deputy() == "C" && counts.losses == 0));
}

TEST_CASE_METHOD(deputised, "a deputy that stops resigns, so the leader needs no store to be free") {
  w.stop(1);
  pass(w, 10 * timeout, store_is_away);
  CHECK(counts.losses == 0);
}

TEST_CASE_METHOD(deputised, "a deputy that has seen itself dropped resigns, in case that write's answer is lost") {
  const auto is_answer = [](const message& letter) { return letter.slot == 0 && letter.as<write_answer>() != nullptr; };
  pass(w, timeout / 3, [&]<class Sent>(const Sent& sent) {
    if constexpr (std::same_as<Sent, message>) return is_answer(sent);
    return true;
  });
  pass(w, 10 * timeout, is_answer);
  CHECK(counts.losses == 0);
}

TEST_CASE_METHOD(deputised,
                 "a leader that has lost its deputy and the store at once releases when its work has ended") {
  w.crash(1);
  pass(w, 2 * timeout / 3, store_is_away);
  REQUIRE(counts.losses == 1);
  w.end_work(0);
  pass(w);
  CHECK(counts.releases == 1);
}

TEST_CASE_METHOD(deputised, "a store that turns too slow to drop a deputy in time ends the binding") {
  while (w.mail.empty()) {
    pass(w);
    fire(w, w.wakes_at(0), 0);
  }
  w.now += timeout / 11;
  pass(w);
  CHECK_THAT(trace, support::contains("is no longer the deputy"));
}

TEST_CASE_METHOD(deputised, "a deputy on another node is preferred") {
  w.stop(1);
  pass(w);
  join(1, 0);
  CHECK(deputy() == "B");
  join(2);
  pass(w, 20 * timeout);
  CHECK((deputy() == "C" && counts.losses == 0));
}

TEST_CASE_METHOD(deputised, "a flapping link costs about one write for each timeout") {
  const auto before = w.store.version;
  for (int flap = 0; flap < 200; ++flap) {
    pass(w, timeout / 3, link_is_down);
    pass(w, timeout / 6);
  }
  CHECK(w.store.version - before <= 112);
  CHECK(counts.losses == 0);
}

TEST_CASE_METHOD(deputised, "whoever can read the record but no datagram cannot speak for either side") {
  const auto notice = notice_of(*w.store.value).value();
  const auto forge = [&](std::size_t to, beat_kind kind, std::uint64_t turn) {
    const beat_message said{kind, notice.term, 0, turn, w.hosts[0].clock.steady(w.now), timeout, "B"};
    w.datagrams.push_back({to, {"C", said}});
    w.deliver_datagram(w.datagrams.size() - 1);
  };
  for (int round = 0; round < 12; ++round) {
    for (const auto kind : {beat_kind::call, beat_kind::promise, beat_kind::resignation}) forge(0, kind, notice.turn);
    forge(1, beat_kind::beat, notice.turn + 1);
    pass(w, timeout / 12, cut_off_host{0});
  }
  CHECK((counts.losses == 1 && w.leads(1)));
}

TEST_CASE_METHOD(deputised, "a deputy whose bid is in flight neither promises nor resigns") {
  std::vector<message> bid;
  const auto beat = [&] {
    while (w.datagrams.empty()) fire(w, next_timer(w).first, next_timer(w).second);
    return w.datagrams.front();
  }();
  pass(w, timeout, [&]<class Sent>(const Sent& sent) {
    if constexpr (std::same_as<Sent, message>) {
      if (sent.slot == 1) bid.push_back(sent);
    }
    return true;
  });
  REQUIRE(bid.size() == 1);
  w.datagrams = {beat};
  w.deliver_datagram(0);
  w.stop(1);
  CHECK(w.datagrams.empty());
}

TEST_CASE_METHOD(deputised, "a record that is put back does not make a dropped deputy bid") {
  const auto naming = *w.store.value;
  pass(w, timeout / 2, link_is_down);
  REQUIRE(deputy().empty());
  w.tamper(edit::restore, naming);
  pass(w, 10 * timeout, cut_off_host{0});
  CHECK((w.leads(0) && !w.leads(1)));
}

TEST_CASE_METHOD(deputised, "a deputy still waits for a holder whose record was taken from it") {
  const auto naming = *w.store.value;
  w.tamper(edit::rename, {.holder = "stranger"});
  pass(w);
  w.tamper(edit::restore, naming);
  pass(w);
  pass(w, presets::tolerant.lease_duration - 1ns, cut_off_host{0});
  INFO(trace);
  CHECK(counts.terms == 1);
  pass(w, 1ns, cut_off_host{0});
  CHECK(w.leads(1));
}

}  // namespace simulation
