// Heartbeats through the drivers and real sockets on loopback. The simulator has the rules.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <tenure/detail/os/udp_socket.hpp>
#include <tenure/detail/text/hash.hpp>
#include <tenure/kubernetes/detail/client/write_in_flight.hpp>
#include <tenure/manager.hpp>
#include <tenure/manager/metrics.hpp>
#include <tenure/resume.hpp>
#include <tenure/testing/fake_locks.hpp>

#include "support/scratch.hpp"
#include "unit/core/rig.hpp"

namespace rig {
namespace {

namespace detail = tenure::detail;
using support::contains;
using support::eventually;

constexpr auto timeout = tenure::constant_heartbeat_timeout<1200ms>;

tenure::elector_options beating(const std::string& address = "127.0.0.1:0") {
  return {.timings = tenure::presets::tolerant, .heartbeat = {address, timeout}};
}

bool has_ipv6() try {
  return !detail::udp_socket{detail::udp_address::parse("[::1]:0").value()}.address().text().empty();
} catch (const std::system_error&) {
  return false;
}

/// A standby that the test plays by hand.
struct played_standby {
  void send(const std::vector<detail::beat_message>& messages, const std::string& to) const {
    std::string datagram;
    for (const auto& each : messages) append_message(datagram, each);
    socket.send(datagram, detail::udp_address::parse(to).value());
  }

  void call(const tenure::record& seen) const {
    const auto notice = detail::notice_of(seen).value();
    send({{.term = notice.term, .ticket = 7, .identity = "played"}}, notice.address);
  }

  /// Waits for a datagram, answers each beat in it, and gives their number.
  [[nodiscard]] std::size_t promise() const {
    std::array<char, 1500> buffer{};
    detail::udp_address from;
    std::vector<detail::beat_message> replies;
    for (auto rest = socket.receive(buffer, from); auto beat = detail::take_message(rest);) {
      beat->kind = detail::beat_kind::promise;
      replies.push_back(*beat);
    }
    send(replies, from.text());
    return replies.size();
  }

  /// Returns once `leader` knows that the store names this standby.
  void become_deputy(const fake_lock& store, const replica& leader) const {
    call(store.peek().value().value);
    CHECK(promise() == 1);
    REQUIRE(eventually([&] { return leader.elector.status().deputy == "played"; }));
  }

  detail::udp_socket socket{detail::udp_address::parse("127.0.0.1:0").value()};
};

/// Holds up the driver in the write that names a deputy.
struct sticking_lock : fake_lock {
  void replace(const tenure::store_version& expected, const tenure::record& value, tenure::duration limit,
               const tenure::write_reply& reply) const {
    if (!tenure::deputy_of(value).empty()) unstuck->wait();
    fake_lock::replace(expected, value, limit, reply);
  }

  const gate* unstuck = nullptr;
};

}  // namespace

TEST_CASE_METHOD(world, "a standby becomes the deputy, over IPv4 and IPv6, and resigns when it stops") {
  const std::string address = GENERATE("127.0.0.1:0", "[127.0.0.1]:0", "[::1]:0");
  if (address == "[::1]:0" && !has_ipv6()) return support::skip("this machine has no IPv6");
  replica leader{*this, "a", beating(address)};
  const auto term = leader.lead();
  CHECK((leader.elector.status().deputy == std::string{} && term.time_left() == 107s));
  replica standby{*this, "b", beating(address)};
  standby.start();
  REQUIRE(eventually([&] { return leader.elector.status().deputy == "b" && standby.elector.status().deputy == "b"; }));
  CHECK((term.time_left() == 800ms && term.time_to_overrun() == 1128ms));
  CHECK(tolerances_of(tenure::presets::tolerant, beating().heartbeat).work_after_loss == 328ms);
  CHECK((detail::kube::room_for_write(term) > 20s && leader.elector.status().time_left == 107s));

  leader.lock.block();
  standby.stop();
  CHECK(eventually([&] { return term.time_left() == 107s; }));
  leader.lock.heal();
}

TEST_CASE_METHOD(world, "a leader that loses its deputy and the store at once stops in time, and then releases") {
  replica leader{*this, "a", beating()};
  const auto term = leader.lead();
  const played_standby standby;
  standby.become_deputy(store, leader);
  auto work = term.hold();
  leader.lock.fail();
  clock.advance(800ms - 1ns);
  CHECK(term.valid());
  clock.advance(1ns);
  CHECK_THAT(leader.await(event_kind::lost).message, contains("deputy's promise"));
  leader.lock.heal();
  work.reset();
  const auto ended = leader.elector.join();
  CHECK((ended.reason == tenure::end_reason::lost && ended.released && store.holder().empty()));
}

TEST_CASE("a leader whose driver is stuck is told of its loss by the watchdog, at the end of the promise") {
  gate unstuck;
  sticking_lock lock;
  lock.unstuck = &unstuck;
  journal<tenure::term> terms;
  tenure::elector leader{lock,
                         {.timings = {1h, 30min, 10min},
                          .on_started_leading = [&](const tenure::term& begun) { terms.add(begun); },
                          .on_event = {},
                          .heartbeat = {"127.0.0.1:0", 2s}}};
  leader.start();
  const auto term = terms.await();
  tenure::elector standby{lock.peer(),
                          {.timings = {1h, 30min, 10min}, .on_event = {}, .heartbeat = {"127.0.0.1:0", 2s}}};
  standby.start();
  CHECK(eventually([&] { return term.lost(); }, 30s));
  unstuck.open();
}

TEST_CASE_METHOD(world, "garbage and a flood of calls end no term") {
  replica leader{*this, "a", beating()};
  const auto term = leader.lead();
  const auto notice = detail::notice_of(store.peek().value().value).value();
  const played_standby stranger;
  const auto writes = leader.lock.count();
  for (std::uint64_t i = 0; i < 20'000; ++i) {
    const auto kind = static_cast<detail::beat_kind>(0x10 + i % 6);
    stranger.send({{kind, notice.term, i, i % 3, clock.now(), timeout, i % 5 == 0 ? "\xFF" : "x"}}, notice.address);
    stranger.socket.send(std::string(i % 2000, '\x11'), detail::udp_address::parse(notice.address).value());
  }
  clock.advance(5s);
  CHECK((term.valid() && leader.lock.count() == writes));
}

TEST_CASE_METHOD(world, "a flood of wrong tickets does not crowd out the deputy") {
  replica leader{*this, "a", beating()};
  const auto term = leader.lead();
  const played_standby standby;
  standby.become_deputy(store, leader);
  const auto notice = detail::notice_of(store.peek().value().value).value();
  for (int beat = 0; beat < 5; ++beat) {
    clock.jump(timeout / 5);
    for (int flood = 0; flood < 8; ++flood)
      standby.send({28, {detail::beat_kind::promise, notice.term, 8}}, notice.address);
    CHECK(standby.promise() == 1);
    REQUIRE(eventually([&] { return term.time_left() == 800ms; }, 20s));
  }
}

TEST_CASE("one datagram holds the beats of 28 Leases, at most 56 have a deputy, and the metrics show which") {
  const manual_clock clock;
  const tenure::testing::fake_locks locks;
  tenure::manager manager{locks.peer(), {.on_event = {}, .heartbeat = beating().heartbeat}, clock};
  constexpr std::size_t count = 57;
  for (std::size_t i = 0; i < count; ++i) {
    const auto name = std::to_string(i);
    manager.add(name, [](const tenure::term& term) { term.wait(); }, {.lease = {.name = name}});
  }
  manager.start();
  const played_standby standby;
  for (std::size_t i = 0; i < count; ++i) {
    const auto lease = locks.lease(std::to_string(i));
    REQUIRE(eventually([&] { return !lease.holder().empty(); }));
    clock.settle();
    standby.call(lease.peek().value().value);
    if (i == 56) break;
    CHECK(standby.promise() == 1);
    REQUIRE(eventually([&] { return tenure::deputy_of(lease.peek().value().value) == "played"; }));
  }
  clock.settle();
  CHECK_THAT(tenure::metrics_text(manager.health()),
             contains(R"(leader_election_has_deputy{name="29",lease_namespace="default"} 1)"));
  clock.jump(timeout / 5);
  CHECK(standby.promise() == 28);
  CHECK(standby.promise() == 28);
  CHECK_THAT(tenure::metrics_text(manager.health()), contains(R"(has_deputy{name="56",lease_namespace="default"} 0)"));
}

TEST_CASE_METHOD(world,
                 "an address that is not this host's leaves an ordinary election, and one that is none is refused") {
  replica leader{*this, "a", beating("192.0.2.1:7946")};
  CHECK(leader.lead().time_left() == 107s);
  CHECK_THAT(leader.await(event_kind::warning).message, contains("no deputy") && contains("192.0.2.1:7946"));
  CHECK(leader.elector.status().deputy == std::string{});
  for (const char* address : {":7946", "0.0.0.0:1", "[::]:1", "host:1", "::1:1", "10.0.0.1", "10.0.0.1:65536", "[:1"})
    CHECK_THROWS_WITH((replica{*this, "b", beating(address)}), contains("heartbeat address"));
  CHECK_THROWS_WITH((replica{*this, "b", {.heartbeat = {.timeout = 499ms}}}), contains("between 500ms and 1h"));
  CHECK_THROWS_WITH((basic_replica<tenure::let_expire>{*this, "b", beating()}), contains("release_on_cancel"));
}

TEST_CASE_METHOD(world, "heartbeats are refused beside a resume file that is left to a witness") {
  const support::scratch folder;
  auto options = beating();
  options.resume = tenure::open_resume_file(folder / "resumed");
  CHECK_NOTHROW((replica{*this, "a", options}));
  options.resume = tenure::open_resume_file(folder / "witnessed", {.leave_to_witness = true});
  CHECK_THROWS_WITH((replica{*this, "a", options}), contains("heartbeats rule out a witness's delay"));
  options.heartbeat = {};
  CHECK_NOTHROW((replica{*this, "a", options}));
}

TEST_CASE("a datagram is read and written as in the sample") {
  const auto sample = support::read_file(TENURE_SOURCE_DIR "/tests/formats/heartbeat-datagram-v1.bin");
  constexpr std::uint64_t ticket = 0x0102030405060708;
  std::vector<detail::beat_message> messages{
      {detail::beat_kind::call, 81, ticket, detail::fnv1a("node-2"), {}, {}, "db-2"}};
  for (const auto kind : {detail::beat_kind::beat, detail::beat_kind::promise, detail::beat_kind::resignation})
    messages.push_back({kind, 81, ticket, 3, tenure::instant{7s + 1ns}, 2s});
  std::string written;
  std::string_view unread = sample;
  for (const auto& each : messages) {
    CHECK((detail::take_message(unread) == each));
    append_message(written, each);
  }
  CHECK(written == sample);
}

}  // namespace rig
