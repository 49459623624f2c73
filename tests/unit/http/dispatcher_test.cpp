// Which request goes on which connection, in simulated time.

#include "simulated_link.hpp"
#include "support/catch.hpp"

namespace link_simulation {

using support::contains;

/// Requests by name, and how they ended.
struct requests {
  simulated_link& link;
  std::vector<std::string> answered{};
  std::map<std::string, tenure::failure> failed{};

  std::shared_ptr<http::exchange> add(const std::string& name, duration limit) {
    auto made = std::make_shared<http::exchange>();
    made->deadline = link.now() + limit;
    made->on_done = [this, name](const http::response& reply) {
      if (reply.fault) {
        CHECK(failed.emplace(name, *reply.fault).second);
      } else {
        answered.push_back(name);
      }
    };
    link.submit(made);
    return made;
  }

  /// A request in a sequence of its own.
  http::request_sequence& add_for_lock(const std::string& name, duration limit, http::lock_effect effect) {
    const auto made = add(name, limit);
    made->sequence = std::make_shared<http::request_sequence>();
    made->effect = effect;
    return *made->sequence;
  }

  /// Leaves `count` connections open and idle.
  void warm_up(int count) {
    for (int index = 0; index < count; ++index) add("warm", 1min);
    link.run_for(2s);
    answered.clear();
  }
};

using names = std::vector<std::string>;

TEST_CASE("the pool grows with the round trip, and no Lease is lost") {
  const auto [count, round_trip] = GENERATE(table<int, duration>({{1000, 50ms}, {1000, 200ms}, {100, 500ms}}));
  CAPTURE(count, round_trip.count());
  simulated_link link;
  const fleet all{link, count};
  CHECK(link.most_open <= 16);
  link.round_trip = round_trip;
  link.run_for(15s);
  CHECK(all.kept() == count);
  const auto needed = static_cast<std::size_t>(count * round_trip / 2s);
  CHECK(link.most_open >= needed);
  CHECK(link.opened == link.most_open);
  CHECK(link.closed == 0);
}

TEST_CASE("a burst on a near server opens no more than the base, and a surplus is closed again") {
  simulated_link link;
  requests sent{link};
  link.round_trip = 10ms;
  for (int index = 0; index < 1000; ++index) sent.add("near", 8s);
  link.run_for(2s);
  CHECK(link.opened == 16);

  link.round_trip = 100ms;
  for (int index = 0; index < 3000; ++index) sent.add("far", 8s);
  link.run_for(8s);
  CHECK(sent.answered.size() == 4000);
  CHECK(link.most_open >= 100);
  CHECK(link.most_handshakes <= link.most_open / 2);
  link.run_for(1min);
  CHECK(link.opened - link.closed == 16);
}

TEST_CASE("threads that wait for a far server soon get more connections, and those of a near one do not") {
  const auto [round_trip, least, most] =
      GENERATE(table<duration, std::size_t, std::size_t>({{50ms, 48, 64}, {10ms, 16, 16}}));
  CAPTURE(round_trip.count());
  simulated_link link;
  link.round_trip = round_trip;
  const std::function<void()> send_next = [&] {
    auto request = std::make_shared<http::exchange>();
    request->deadline = link.now() + 10s;
    request->on_done = [&](const http::response& /*reply*/) { send_next(); };
    link.submit(std::move(request));
  };
  for (int thread = 0; thread < 64; ++thread) send_next();
  link.run_for(8 * round_trip);
  CHECK(link.opened >= least);
  link.run_for(5s);
  CHECK(link.opened <= most);
}

TEST_CASE("a busy server is not taken for a far one") {
  const auto [service_time, most] = GENERATE(table<duration, std::size_t>({{1500us, 16}, {4ms, 64}}));
  CAPTURE(service_time.count());
  simulated_link link;
  link.service_time = service_time;
  requests sent{link};
  for (int index = 0; index < 2000; ++index) sent.add("busy", 20s);
  link.run_for(10s);
  CHECK(sent.answered.size() == 2000);
  CHECK(link.opened <= most);
}

TEST_CASE("a server that falls behind the renewals gets no storm of handshakes, and no Lease is lost") {
  simulated_link link;
  link.round_trip = 50ms;
  link.service_time = 1500us;
  const fleet all{link, 1000};
  link.run_for(5s);
  for (const duration service_time : {3ms, 6ms, 3ms, 1ms, 6ms, 3ms}) {
    link.service_time = service_time;
    link.run_for(service_time < 6ms ? 4s : 1s);
  }
  CHECK(all.kept() == 1000);
  CHECK(link.opened <= 100);
}

TEST_CASE("a server that stays too slow for all Leases carries those that fit") {
  simulated_link link;
  const fleet all{link, 1000};
  link.service_time = 8ms;  // 125 requests a second, and each Lease needs two in 10 s: 625 at the most.
  link.run_for(20s);
  const auto kept = all.kept();
  CHECK(kept >= 480);
  link.run_for(45s);
  CHECK(all.kept() == kept);
  CHECK(link.most_open <= 64);
  const auto says_why = [](const auto& each) { return each.last_fault.find("no faster") != std::string::npos; };
  CHECK(std::ranges::count_if(all.leases, says_why) >= 1000 - kept);

  link.service_time = {};
  link.round_trip = 200ms;
  link.run_for(1min);
  CHECK(std::ranges::all_of(all.leases, &simulated_lease::leads));
}

TEST_CASE("a pool that a saturated server keeps small replaces the connections that it loses") {
  simulated_link link;
  const fleet all{link, 1000};
  link.service_time = 8ms;
  link.run_for(20s);
  const auto open = link.opened - link.closed;
  REQUIRE(open > 16);
  link.follow({.identity = {.certificate = "new"}});
  link.run_for(3s);
  CHECK(link.opened - link.closed == open);
}

TEST_CASE("a pool that has met a busy server still follows a link that gets farther") {
  simulated_link link;
  const fleet all{link, 1000};
  link.service_time = 3ms;
  link.run_for(3s);
  link.service_time = {};
  link.round_trip = 200ms;
  link.run_for(20s);
  CHECK(all.kept() == 1000);
}

TEST_CASE("reads that can be tried again do not grow the pool of a busy server") {
  simulated_link link;
  link.service_time = 8ms;
  requests sent{link};
  const int at_once = GENERATE(1000, 100);
  for (int first = 0; first < 4000; first += at_once) {
    for (int index = first; index < first + at_once; ++index) sent.add_for_lock(std::to_string(index), 2660ms, {});
    link.run_for(at_once * 2700us);
  }
  CHECK(link.opened <= 32);
}

TEST_CASE("reads that can be tried again sit out a short stall, for which bids get more connections") {
  const auto effect = GENERATE(http::lock_effect::none, http::lock_effect::holds);
  simulated_link link;
  requests sent{link};
  sent.warm_up(16);
  link.store_delay = 1s;
  for (int index = 0; index < 100; ++index) sent.add_for_lock(std::to_string(index), 2660ms, effect);
  link.run_for(300ms);
  CHECK((link.opened == 16) == (effect == http::lock_effect::none));
}

TEST_CASE("the first reads of many Leases open no more than the base") {
  simulated_link link;
  link.service_time = 1800us;
  requests sent{link};
  for (int index = 0; index < 1000; ++index)
    sent.add("read", 2660ms)->sequence = std::make_shared<http::request_sequence>();
  link.run_for(3s);
  CHECK(sent.answered.size() == 1000);
  CHECK(link.opened == 16);
}

TEST_CASE("the pool follows a link that gets farther, step by step") {
  simulated_link link;
  const fleet all{link, 1000};
  for (const duration round_trip : {50ms, 200ms}) {
    link.round_trip = round_trip;
    link.run_for(10s);
    CHECK(link.most_open == static_cast<std::size_t>(round_trip / 1ms));
  }
  CHECK(all.kept() == 1000);
}

TEST_CASE("on a far link, the time of a handshake casts no doubt on the other connections") {
  const duration round_trip = GENERATE(400ms, 800ms, 1500ms);
  CAPTURE(round_trip.count());
  simulated_link link{40};
  link.round_trip = round_trip;
  requests sent{link};
  for (int index = 0; index < 400; ++index) sent.add("far", 1min);
  link.run_for(25s);
  CHECK(sent.answered.size() == 400);
  CHECK(link.opened == 40);
}

TEST_CASE("a store that becomes slow costs no term, and no further handshakes") {
  const int count = GENERATE(1, 100);
  simulated_link link;
  const fleet all{link, count};
  link.store_delay = 4400ms;
  link.run_for(20s);
  const auto opened = link.opened;
  link.run_for(40s);
  CHECK(all.kept() == count);
  CHECK(link.opened <= opened + 1);
}

TEST_CASE("connections that all die in silence cost no term") {
  const auto [count, most] = GENERATE(table<int, std::size_t>({{1, 256}, {10, 256}, {500, 256}, {1, 2}, {100, 8}}));
  CAPTURE(count, most);
  simulated_link link{most};
  link.round_trip = 50ms;
  requests{link}.warm_up(16);
  const fleet all{link, count};
  link.silence_open_connections();
  link.run_for(20s);
  CHECK(all.kept() == count);
  CHECK(link.most_open <= most);
}

TEST_CASE("handshakes that hang are few, and do not hold up those that follow an outage") {
  simulated_link link;
  const fleet all{link, 500};
  link.silence_open_connections();
  link.swallows = true;
  link.run_for(3s);
  CHECK(link.opened <= 5U * std::size_t{16});
  link.swallows = false;
  link.run_for(15s);
  CHECK(all.kept() == 500);
}

TEST_CASE("a request leaves a handshake that hangs for a connection that works") {
  simulated_link link;
  requests sent{link};
  sent.warm_up(1);
  link.swallows = true;
  sent.add("first", 8s);
  sent.add("second", 8s);
  link.run_for(3s);
  CHECK(sent.answered == names{"first", "second"});
}

TEST_CASE("a lost request takes only its own connection with it") {
  simulated_link link;
  link.round_trip = 20ms;
  requests sent{link};
  sent.warm_up(16);
  const fleet all{link, 100};
  link.requests_to_lose = 1;
  link.run_for(12s);
  CHECK(all.kept() == 100);
  CHECK(link.closed == 1);

  for (int index = 0; index < 12; ++index) {
    sent.add("first attempt", 8s)->sequence = std::make_shared<http::request_sequence>();
  }
  link.run_for(1s);
  CHECK(link.opened - link.closed <= 16);
  CHECK(link.closed == 1);
}

TEST_CASE("past what the link can carry, the Leases that fit are kept, and the others say why") {
  simulated_link link{8};
  const fleet all{link, 600};
  link.round_trip = 200ms;  // 40 requests a second, and each Lease needs two in 10 s: 200 at the most.
  link.run_for(25s);
  const auto kept = all.kept();
  CHECK(kept >= 160);
  CHECK(link.opened == 8);

  const auto terms = all.terms();
  link.run_for(30s);
  CHECK(all.kept() == kept);
  CHECK(all.terms() == terms);
  for (const auto& each : all.leases) {
    if (!each.leads()) REQUIRE_THAT(each.why_lost, contains("overloaded") && contains("max_connections"));
  }

  link.round_trip = 1ms;
  link.run_for(5s);
  CHECK(std::ranges::all_of(all.leases, &simulated_lease::leads));
}

TEST_CASE("the request nearest its deadline goes first") {
  simulated_link link{2};
  link.round_trip = 100ms;
  requests sent{link};
  sent.warm_up(2);
  for (const int seconds : {9, 3, 7, 5, 8, 4}) sent.add(std::to_string(seconds), seconds * 1s);
  sent.add("cancelled", 6s)->cancelled = true;
  link.run_for(1s);
  CHECK(sent.answered == names{"3", "4", "5", "7", "8", "9"});
}

TEST_CASE("the two writes of a handover go ahead of renewals that have time, and a first bid does not") {
  using enum http::lock_effect;
  simulated_link link{2};
  link.round_trip = 100ms;
  requests sent{link};
  sent.warm_up(2);
  sent.add_for_lock("first bid", 10s, holds);
  sent.add_for_lock("renewal", 8s, holds).renewed = link.now();
  sent.add_for_lock("late renewal", 2s, holds).renewed = link.now() - 8s;
  sent.add_for_lock("release", 10s, releases).renewed = link.now();
  sent.add_for_lock("takeover", 10s, holds).watched = true;
  link.run_for(1s);
  CHECK(sent.answered == names{"takeover", "late renewal", "release", "renewal", "first bid"});
}

TEST_CASE("a request that has run out behind a takeover is never sent") {
  simulated_link link{2};
  requests sent{link};
  sent.warm_up(2);
  link.store_delay = 3s;
  sent.add("ahead", 1min);
  sent.add("ahead", 1min);
  link.run_for(10ms);
  sent.add_for_lock("takeover", 1min, http::lock_effect::holds).watched = true;
  sent.add_for_lock("renewal", 2s, http::lock_effect::holds).renewed = link.now() - 8s;
  link.run_for(10s);
  CHECK_FALSE(sent.failed.at("renewal").may_have_committed);
}

TEST_CASE("a request that is cancelled behind another is never sent") {
  simulated_link link{2};
  requests sent{link};
  sent.warm_up(2);
  sent.add("wanted", 4s);
  const auto cancelled = sent.add("cancelled", 5s);
  cancelled->path = "untouched";
  cancelled->body = "0";
  cancelled->cancelled = true;
  link.run_for(2s);
  CHECK(sent.answered == names{"wanted"});
  CHECK(link.versions["untouched"] == 0);
  CHECK(link.closed == 0);
}

TEST_CASE("time in the queue is not held against a connection") {
  simulated_link link{2};
  link.round_trip = 400ms;
  requests sent{link};
  sent.warm_up(2);
  sent.add("ahead", 1min);
  sent.add("ahead", 1min);
  link.run_for(100ms);
  sent.add("sent too late", 680ms);
  sent.add("never sent", 400ms);
  link.run_for(5s);
  CHECK(sent.answered == names{"ahead", "ahead"});
  CHECK(sent.failed.at("sent too late").may_have_committed);
  CHECK_FALSE(sent.failed.at("never sent").may_have_committed);
  CHECK(link.closed == 0);
}

TEST_CASE("a request that waits is superseded by the next of its sequence") {
  simulated_link link{2};
  link.store_delay = 3s;
  requests sent{link};
  sent.add("ahead", 1min);
  sent.add("ahead", 1min);
  link.run_for(10ms);
  const auto sequence = std::make_shared<http::request_sequence>();
  const auto add = [&](const std::string& name, http::lock_effect effect) {
    const auto request = sent.add(name, 1min);
    request->sequence = sequence;
    request->effect = effect;
  };
  names expected{"ahead", "ahead", "later"};
  SECTION("a write at once") {
    add("earlier", http::lock_effect::holds);
    add("later", http::lock_effect::releases);
  }
  SECTION("a read once it has waited") {
    add("of a burst", http::lock_effect::none);
    add("earlier", http::lock_effect::none);
    link.run_for(2s);
    add("later", http::lock_effect::none);
    expected = {"ahead", "ahead", "of a burst", "later"};
  }
  link.run_for(10s);
  CHECK(sent.answered == expected);
  CHECK_FALSE(sent.failed.at("earlier").may_have_committed);
}

TEST_CASE("while no connection can be opened, those that are open carry on, and attempts are spaced") {
  simulated_link link;
  requests sent{link};
  SECTION("with one open") {
    sent.warm_up(1);
    link.refuses = true;
    const fleet all{link, 500};
    link.run_for(6s);
    CHECK(all.kept() == 500);
    CHECK(link.opened <= 40);
  }
  SECTION("with none, each request is told why") {
    link.refuses = true;
    const fleet all{link, 500};
    CHECK(link.opened <= 100);
    for (const auto& each : all.leases) REQUIRE(each.last_fault == "refused");
    link.refuses = false;
    link.run_for(2s);
    CHECK(all.kept() == 500);
  }
}

TEST_CASE("a new certificate gets new connections, and a new token does not") {
  simulated_link link;
  link.round_trip = 100ms;
  requests sent{link};
  sent.warm_up(3);
  link.follow({.identity = {.bearer_token = "new"}});
  sent.add("in flight", 1min);
  link.run_for(10ms);
  CHECK(link.opened == 3);
  link.follow({.identity = {.certificate = "new"}});
  link.run_for(1s);
  CHECK(sent.answered == names{"in flight"});
  CHECK(link.closed == 3);
}

}  // namespace link_simulation
