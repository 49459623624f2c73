// Releasing one term for its dead holder: the decisions, step by step, and the blocking call.

#include <chrono>
#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/witness/term_releaser.hpp>
#include <tenure/resume/release_term.hpp>
#include <tenure/testing/fake_lock.hpp>

#include "support/catch.hpp"

namespace {

using namespace std::chrono_literals;
using tenure::detail::request_kind;
namespace input = tenure::detail::input;

constexpr tenure::wall_time term_began{1'767'323'045s};
constexpr tenure::term_id dead_term{81, term_began};

tenure::record held_record(tenure::duration renewed_after = {}) {
  const auto renewed = term_began + std::chrono::floor<std::chrono::microseconds>(renewed_after);
  return {"a", 15s, term_began, renewed, 3, tenure::term_mark{tenure::mark_state::held, 81, 3, 15s, "a"}};
}

tenure::snapshot at_version(std::uint64_t version, tenure::record value = held_record()) {
  return {std::move(value), tenure::store_version{version}};
}

/// A releaser, and the time and the answers that a test gives it. Each call gives the request that followed.
struct stepped_releaser {
  tenure::detail::term_releaser releaser{{dead_term.nonce, dead_term.began}, true, 1, std::chrono::seconds{16}};
  tenure::detail::moment now{tenure::instant{1h}, term_began + 1h};
  tenure::detail::actions last{};

  template <class Input>
  request_kind step(const Input& happened) {
    last = releaser.step(happened, now);
    return last.request;
  }
  request_kind wait(tenure::duration span) {
    now.steady += span;
    return step(input::tick{});
  }
  request_kind wake() { return wait(releaser.wake_at() - now.steady); }
  request_kind die(tenure::duration delay = {}) { return step(input::holder_died{delay}); }
  request_kind read(const tenure::read_result& got) { return step(input::read_answered{releaser.request_id(), got}); }
  request_kind wrote(const tenure::write_result& got) {
    return step(input::write_answered{releaser.request_id(), got});
  }
  request_kind report(const tenure::read_result& got) { return step(input::watch_reported{releaser.watch_id(), got}); }

  void follow_living_holder() {
    REQUIRE(wait(0s) == request_kind::read);
    REQUIRE(read(at_version(10)) == request_kind::none);
    REQUIRE(last.open_watch);
    REQUIRE(report(at_version(10)) == request_kind::none);
  }
};

TEST_CASE_METHOD(stepped_releaser, "a living holder costs one read and a watch, however long it is silent") {
  follow_living_holder();
  CHECK(releaser.wake_at() == tenure::never);
  CHECK(wait(24h) == request_kind::none);
  CHECK(report(at_version(11, held_record(24h))) == request_kind::none);
  CHECK_FALSE(releaser.done());
}

TEST_CASE_METHOD(stepped_releaser, "a watched term is released by one write, which says that its holder is dead") {
  follow_living_holder();
  report(at_version(12, held_record(2s)));
  REQUIRE(die() == request_kind::replace);
  CHECK(releaser.expected_version() == tenure::store_version{12});
  CHECK(releaser.outgoing() == tenure::record{"",
                                              1s,
                                              now.wall,
                                              now.wall,
                                              3,
                                              tenure::term_mark{tenure::mark_state::released, 81, 3, 15s, "a"},
                                              {.handover = "v1 dead nonce=81"}});
  wrote(tenure::written{tenure::store_version{13}});
  CHECK(releaser.released());
  CHECK(last.close_watch);
}

TEST_CASE_METHOD(stepped_releaser, "a release waits for its delay, and is dropped if the lease moves on meanwhile") {
  follow_living_holder();
  CHECK(die(5s) == request_kind::none);
  CHECK(wait(5s - 1ns) == request_kind::none);
  SECTION("nothing happens") { CHECK(wake() == request_kind::replace); }
  SECTION("a restarted leader resumes") {
    auto resumed = held_record(4s);
    resumed.mark->nonce = 82;
    report(at_version(11, resumed));
    CHECK(wait(1s) == request_kind::none);
    CHECK(releaser.done());
    CHECK_FALSE(releaser.released());
  }
}

TEST_CASE_METHOD(stepped_releaser, "a renewal that lands after the death is released too") {
  follow_living_holder();
  REQUIRE(die() == request_kind::replace);
  SECTION("the watch shows it") {
    report(at_version(11, held_record(2s)));
    CHECK(wrote(tenure::conflict{}) == request_kind::replace);
  }
  SECTION("the watch is silent") {
    REQUIRE(wrote(tenure::conflict{}) == request_kind::read);
    CHECK(read(at_version(11, held_record(2s))) == request_kind::replace);
  }
  CHECK(releaser.expected_version() == tenure::store_version{11});
}

TEST_CASE_METHOD(stepped_releaser, "a watch that shows a time before the term does not end the following") {
  follow_living_holder();
  auto earlier = held_record();
  earlier.mark->nonce = 80;
  report(at_version(9, earlier));
  REQUIRE(report(tenure::absent{}) == request_kind::read);
  read(at_version(10));
  CHECK(die() == request_kind::replace);
}

TEST_CASE_METHOD(stepped_releaser, "a removed mark is released only if the holder has put it back") {
  follow_living_holder();
  auto unmarked = held_record();
  unmarked.mark.reset();
  report(at_version(11, unmarked));
  REQUIRE(die() == request_kind::read);
  SECTION("it has") { CHECK(read(at_version(12, held_record(2s))) == request_kind::replace); }
  SECTION("it has not") {
    CHECK(read(at_version(11, unmarked)) == request_kind::none);
    CHECK(releaser.done());
  }
}

TEST_CASE_METHOD(stepped_releaser, "a release is retried through an outage of any length, at a bounded rate") {
  follow_living_holder();
  REQUIRE(die() == request_kind::replace);
  const auto began = now.steady;
  int attempts = 0;
  for (; now.steady < began + 1h; ++attempts) {
    REQUIRE(wrote(tenure::failure{tenure::errc::unavailable, "refused"}) == request_kind::none);
    REQUIRE(releaser.wake_at() - now.steady <= 2s);
    REQUIRE(wake() == request_kind::replace);
  }
  CHECK(attempts < 3610);
}

TEST_CASE_METHOD(stepped_releaser, "a request that gets no answer is sent again, and its late answer still counts") {
  follow_living_holder();
  REQUIRE(die() == request_kind::replace);
  const auto first = releaser.request_id();
  CHECK(releaser.wake_at() < now.steady + releaser.request_limit());
  CHECK(wake() == request_kind::replace);
  step(input::write_answered{first, tenure::written{tenure::store_version{11}}});
  CHECK(releaser.released());
}

TEST_CASE_METHOD(stepped_releaser, "a death ends the long pause that an outage had earned") {
  REQUIRE(wait(0s) == request_kind::read);
  for (int failures = 0; failures < 20; ++failures) {
    read(tenure::failure{tenure::errc::unavailable, "refused"});
    REQUIRE(wake() == request_kind::read);
  }
  read(tenure::failure{tenure::errc::unavailable, "refused"});
  CHECK(die() == request_kind::read);
}

TEST_CASE("release_term releases its term through faults, and a second call is harmless") {
  const tenure::testing::fake_lock lock;
  lock.overwrite(held_record(2s));
  lock.fail(tenure::testing::requests::all, 2);
  lock.conflict();
  CHECK(tenure::release_term(lock, dead_term, {.limit = tenure::unbounded}).outcome ==
        tenure::release_outcome::released);
  const auto released = lock.peek();
  CHECK(released->value.holder.empty());
  CHECK(tenure::release_term(lock.peer(), dead_term, {.limit = tenure::unbounded}).outcome ==
        tenure::release_outcome::released);
  CHECK(lock.peek() == released);
}

TEST_CASE("release_term leaves every other record alone") {
  using edit = std::function<void(tenure::record&)>;
  const std::vector<std::pair<std::string, edit>> others{
      {"another term of the same identity", [](auto& r) { r.mark->nonce = 82; }},
      {"a late attempt to begin the term", [](auto& r) { r.renew_time = term_began - 1us; }},
      {"no renew time", [](auto& r) { r.renew_time.reset(); }},
      {"a takeover by client-go under the same name", [](auto& r) { ++r.transitions; }},
      {"another holder", [](auto& r) { r.holder = "b"; }},
      {"a cleared holder", [](auto& r) { r.holder.clear(); }},
      {"no mark", [](auto& r) { r.mark.reset(); }},
      {"a step", [](auto& r) { r.mark->state = tenure::mark_state::step; }},
      {"a reservation", [](auto& r) { r.mark->state = tenure::mark_state::reserved; }}};
  for (const auto& [what, change] : others) {
    INFO(what);
    const tenure::testing::fake_lock lock;
    auto other = held_record();
    change(other);
    lock.overwrite(other);
    const auto result = tenure::release_term(lock, dead_term, {.limit = tenure::unbounded});
    CHECK(result.outcome == tenure::release_outcome::moved_on);
    CHECK_THAT(result.message, support::contains("moved on"));
    CHECK(lock.count(tenure::testing::requests::writes) == 0);
  }
  const tenure::testing::fake_lock deleted;
  CHECK(tenure::release_term(deleted, dead_term, {.limit = tenure::unbounded}).outcome ==
        tenure::release_outcome::moved_on);
  CHECK_FALSE(deleted.peek());
}

TEST_CASE("release_term gives up at its limit or at a stop, and names the fault") {
  const tenure::testing::fake_lock lock;
  lock.overwrite(held_record());
  lock.fail(tenure::testing::requests::writes);
  CHECK(tenure::release_term(lock, dead_term, {.limit = 20ms}).outcome == tenure::release_outcome::gave_up);

  std::stop_source stop;
  const auto stop_at_fault = [&](const tenure::event& /*fault*/) { stop.request_stop(); };
  const auto result = tenure::release_term(lock, dead_term, {tenure::unbounded, stop.get_token(), stop_at_fault});
  CHECK(result.outcome == tenure::release_outcome::gave_up);
  CHECK_THAT(result.message, support::contains("told to fail"));
}

}  // namespace
