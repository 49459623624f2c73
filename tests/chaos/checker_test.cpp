// The chaos run's checker must refuse bad histories, and the fencing example must show a refusal.

#include <csignal>

#include <cstdint>
#include <string>
#include <vector>

#include "checker.hpp"
#include "convergence.hpp"
#include "logs.hpp"
#include "support/catch.hpp"
#include "timeline.hpp"
#include "writes.hpp"

namespace chaos {
namespace {

using support::contains;

term led(lane who, std::uint64_t token, moment from, moment to, moment lingers = {}) {
  return {who, from, to, to + lingers, tenure::fencing_token{token}};
}

term scheduler_led(moment from, moment to) { return {scheduler_lane, from, to, to}; }

std::string violations(const history& run) {
  std::string all;
  for (const auto& one : checker::judge(run).violations) all += one.text + '\n';
  return all;
}

std::string late_edits(const operator_history& run, const std::vector<fault>& election_faults = {}) {
  std::string all;
  for (const auto& one : judge_convergence(run, election_faults).violations) all += one.text + '\n';
  return all;
}

/// One edit, made at 100 s.
operator_history shown_at(moment shown, const std::vector<fault>& faults = {}) {
  return {.edits = {{"shop", edit_kind::website, 5000, 100s, shown, true}}, .faults = faults};
}

std::string klog(const std::string& time, const std::string& words) {
  return "I1231 " + time + "     123 leaderelection.go:271] " + words + " lease default/chaos\n";
}

}  // namespace

TEST_CASE("the checker refuses terms that overlap by a nanosecond") {
  CHECK(violations({9s, {led(0, 1, 0s, 5s), led(1, 2, 5s, 9s)}}).empty());
  CHECK_THAT(violations({9s, {led(0, 1, 0s, 5s + 1ns), led(1, 2, 5s, 9s)}}), contains("authority of a's term 1"));
  CHECK_THAT(violations({9s, {led(0, 1, 0s, 5s, 1ns), led(1, 2, 5s, 9s)}}), contains("work of a's term 1"));
  CHECK_THAT(violations({9s, {led(0, 1, 0s, 9s), scheduler_led(2s, 3s)}}), contains("scheduler's term began"));
  CHECK_THAT(violations({9s, {scheduler_led(0s, 9s), led(0, 1, 2s, 3s)}}), contains("authority of scheduler's"));
}

TEST_CASE("the checker refuses a token that does not rise, also across the scheduler's term") {
  for (const std::uint64_t token : {6U, 7U}) {
    CHECK_THAT(violations({9s, {led(0, 7, 0s, 1s), scheduler_led(2s, 3s), led(1, token, 4s, 9s)}}),
               contains("no greater token"));
  }
}

TEST_CASE("the checker holds a planned handover to its gap, and to its exit code") {
  history run{20s, {led(0, 1, 0s, 5s), led(1, 2, 5100ms, 20s)}, {{fault_kind::handover, 0, 4s, 5200ms}}};
  run.requests = {{0, 4s, 5200ms, 0}};
  CHECK(violations(run).empty());
  SECTION("a gap as long as an expiry") { run.terms[1].start = 9500ms; }
  SECTION("a refusal that ended the term") { run.requests[0].code = 1; }
  SECTION("a success that moved nothing") { run.terms = {led(0, 1, 0s, 20s)}; }
  CHECK_FALSE(violations(run).empty());
}

TEST_CASE("a pause excuses its own process's work for a moment, and never its authority") {
  history run{12s, {led(0, 1, 0s, 1s, 7s + 10ms), led(1, 2, 6s, 12s)}, {{fault_kind::pause, 0, 1s, 8s}}};
  CHECK(violations(run).empty());
  CHECK(checker::judge(run).excused.size() == 1);
  SECTION("a tick on waking") { run.terms[0].valid_until = 8s; }
  SECTION("work that goes on") { run.terms[0].end = 9s; }
  SECTION("another's pause") { run.faults[0].whom = 2; }
  SECTION("a pause that came after the overlap began") { run.faults[0].from = 7s; }
  SECTION("a partition") { run.faults[0].kind = fault_kind::partition; }
  CHECK_THAT(violations(run), contains("b's term 2 began"));
}

TEST_CASE("only a deposed scheduler's clearing excuses a scheduler that starts early") {
  history run{20s, {led(0, 1, 6s, 10s), scheduler_led(9s, 20s)}, {}, {{scheduler_lane, 8s, 1, 0, true}}};
  CHECK(violations(run).empty());
  SECTION("it was not deposed") { run.exits[0].deposed = false; }
  SECTION("it was killed") { run.exits[0].signal_sent = SIGKILL; }
  SECTION("it exited long before") { run.exits[0].at = 1s; }
  SECTION("a contender starts early") { run.terms[1] = led(1, 2, 9s, 20s); }
  CHECK_THAT(violations(run), contains("authority of a's term 1"));
}

TEST_CASE("a gap is excused only while a fault lasts") {
  history run{60s, {led(0, 1, 0s, 10s), led(1, 2, 40s, 60s)}, {{fault_kind::restart, servers_lane, 10s, 25s}}};
  CHECK(violations(run).empty());
  SECTION("after the fault") { run.faults[0].to = 24s; }
  SECTION("before the fault") { run.faults[0] = {fault_kind::restart, servers_lane, 26s, 39s}; }
  SECTION("at the end") { run.length = 76s; }
  SECTION("at the beginning") { run = {16s}; }
  CHECK_THAT(violations(run), contains("nobody led for 16s without any fault"));
}

TEST_CASE("a graceful stop must not be followed by a wait for expiry") {
  history run{20s, {led(0, 1, 0s, 10s), led(1, 2, 15s, 20s)}, {{fault_kind::stop, 0, 9s, 10s}}};
  CHECK_THAT(violations(run), contains("nobody led for 5s after a graceful stop"));
  SECTION("a prompt successor") {
    run.terms[1].start = 10s + 3ms;
    CHECK(checker::judge(run).handovers == std::vector<moment>{3ms});
  }
  SECTION("another fault") { run.faults.push_back({fault_kind::partition, 1, 9s, 12s}); }
  SECTION("a loss while draining") { run.exits.push_back({0, 10s, 75, SIGTERM}); }
  CHECK(violations(run).empty());
}

TEST_CASE("a crash beside a witness must not be followed by a wait for expiry") {
  history run{20s, {led(relying_lane, 1, 0s, 10s), led(2, 2, 15s, 20s)}, {{fault_kind::kill, relying_lane, 10s, 10s}}};
  CHECK_THAT(violations(run), contains("nobody led for 5s after a crash with a witness"));
  SECTION("a prompt successor") {
    run.terms[1].start = 10s + 3ms;
    CHECK(checker::judge(run).witnessed == std::vector<moment>{3ms});
  }
  SECTION("the witness is frozen") { run.faults.push_back({fault_kind::pause, witnesses_lane, 9s, 12s}); }
  SECTION("it has no witness") { run.terms[0].who = run.faults[0].whom = 3; }
  CHECK(violations(run).empty());
}

TEST_CASE("a witness's fault excuses no overlap, no slow handover and no gap") {
  const fault frozen{fault_kind::pause, witnesses_lane, 0s, 60s};
  CHECK_THAT(violations({9s, {led(0, 1, 0s, 5s, 1s), led(1, 2, 5s, 9s)}, {frozen}}), contains("work of a's term 1"));
  CHECK_THAT(violations({20s, {led(0, 1, 0s, 10s), led(1, 2, 15s, 20s)}, {frozen, {fault_kind::stop, 0, 9s, 10s}}}),
             contains("after a graceful stop"));
  CHECK_THAT(violations({60s, {led(0, 1, 0s, 10s), led(1, 2, 40s, 60s)}, {frozen}}), contains("without any fault"));
}

TEST_CASE("the checker refuses a crash, and an exit that nobody asked for") {
  const auto exit_with = [](int code, int signal) { return violations({1s, {}, {}, {{0, 1s, code, signal}}}); };
  CHECK((exit_with(0, SIGTERM) + exit_with(137, SIGKILL) + exit_with(70, 0) + exit_with(75, 0)).empty());
  CHECK_THAT(exit_with(139, SIGTERM), contains("code 139"));
  CHECK_THAT(exit_with(0, 0), contains("code 0"));
}

TEST_CASE("a contender's work that never said stopped lasts as long as its process") {
  const auto terms = contender_terms(
      2, "started x 7 110\ntick x 7 120\nstopping x 7 130\nstopped x 7 140\nstarted x 9 150\ntick x 9 160\n", 100ns,
      99ns);
  REQUIRE(terms.size() == 2);
  CHECK((terms[0].start == 10ns && terms[0].valid_until == 20ns && terms[0].end == 40ns));
  CHECK((terms[1].valid_until == 60ns && terms[1].end == 99ns && terms[1].token == tenure::fencing_token{9}));
}

TEST_CASE("the scheduler's term lasts while its writes cover it, also across midnight") {
  const auto origin = *tenure::parse_timestamp("2030-12-31T23:59:58Z");
  auto log = klog("23:59:58.500000", "failed to acquire") + klog("23:59:59.000000", "successfully acquired") +
             "noise\n" + klog("00:00:00.000000", "Successfully renewed");
  moment until = 60s;
  moment end = 6s;
  SECTION("paused") {}
  SECTION("woken by an old reply") { log += klog("00:00:09.000000", "successfully renewed"); }
  SECTION("stopped") { end = until = 3s; }
  SECTION("gave up") {
    log += klog("00:00:02.000000", "failed to renew");
    end = 4s;
    until = 5s;
  }
  const auto life = scheduler_terms(log, origin, 0s, until);
  REQUIRE(life.terms.size() == 1);
  CHECK(life.terms[0].start == 1s);
  CHECK(life.terms[0].end == end);
  CHECK(life.deposed == (until == 60s));
}

TEST_CASE("the timeline continues a term in the next minute, and marks a violation") {
  const history run{70s, {led(0, 41, 1s, 70s), led(1, 42, 65s, 66s)}};
  const auto svg = timeline::draw(run, checker::judge(run), "title");
  CHECK(svg.find(">41</text>") != svg.rfind(">41</text>"));
  CHECK_THAT(svg, contains("<title>b's term 42 began 5s before"));
}

TEST_CASE("the fencing example's store refuses the frozen ex-leader") {
  const auto shown = support::run({TENURE_BIN_DIR "/fencing"});
  INFO(shown.out << shown.err);
  CHECK(shown.code == 0);
  const auto first = shown.out.find("store: accepted alice's write");
  const auto second = shown.out.find("store: accepted bob's write", first);
  CHECK(shown.out.find("store: REFUSED alice's write", second) != std::string::npos);
  CHECK(shown.out.ends_with("The store holds bob's value.\n"));
}

TEST_CASE("a write that lands after a later term's is a violation") {
  const tenure::fencing_token first{9};
  const tenure::fencing_token second{10};
  const written_state before{1s, {{first, "1"}}};
  const written_state after{2s, {{first, "2"}, {second, "1"}}};
  CHECK(late_writes({{}, before, after, {3s, {{first, "2"}, {second, "2"}}}}).empty());
  CHECK(late_writes({before, after, {3s, {{first, "3"}, {second, "1"}}}}).size() == 1);
  CHECK(late_writes({{1s, {{second, "1"}}}, after}).size() == 1);
}

TEST_CASE("the checker refuses a Lease that lost another's annotation") {
  history run{9s, {led(0, 1, 0s, 9s)}};
  run.paddings = {{1s, 5000}};
  CHECK(violations(run).empty());
  run.paddings[0].dropped = true;
  CHECK_THAT(violations(run), contains("lost an annotation of 5000 bytes"));
}

TEST_CASE("without a fault, an edit must show within ten seconds") {
  CHECK(late_edits(shown_at(110s)).empty());
  CHECK_THAT(late_edits(shown_at(111s)), contains("an edit of 5000 bytes to Website shop took 11s; 10s is allowed"));
}

TEST_CASE("a fault gives an edit more time, by its kind and from its end") {
  const lane whom = operator_lanes[0];
  fault suffered;
  moment last{};
  SECTION("a kill") {
    suffered = {fault_kind::kill, whom, 99s, 99s};
    last = 125s;
  }
  SECTION("a pause that begins after the edit") {
    suffered = {fault_kind::pause, whom, 105s, 110s};
    last = 136s;
  }
  SECTION("a silence") {
    suffered = {fault_kind::silence, whom, 99s, 99s};
    last = 139s;
  }
  SECTION("a partition") {
    suffered = {fault_kind::partition, whom, 95s, 105s};
    last = 145s;
  }
  SECTION("none if it is long past") {
    suffered = {fault_kind::silence, whom, 60s, 60s};
    last = 110s;
  }
  SECTION("none if the edit was already late") {
    suffered = {fault_kind::silence, whom, 111s, 111s};
    last = 110s;
  }
  CHECK(late_edits(shown_at(last, {suffered})).empty());
  CHECK_THAT(late_edits(shown_at(last + 1ns, {suffered})), contains("is allowed"));
}

TEST_CASE("a fault during the recovery from another gives more time, in whatever order they are listed") {
  const std::vector<fault> faults{{fault_kind::kill, operator_lanes[1], 130s, 130s},
                                  {fault_kind::silence, operator_lanes[0], 99s, 99s}};
  CHECK(late_edits(shown_at(156s, faults)).empty());
  CHECK_FALSE(late_edits(shown_at(157s, faults)).empty());
}

TEST_CASE("of the election's faults, only those of the servers give an edit more time") {
  CHECK(late_edits(shown_at(130s), {{fault_kind::restart, servers_lane, 100s, 105s}}).empty());
  CHECK_FALSE(late_edits(shown_at(130s), {{fault_kind::partition, 0, 100s, 105s}}).empty());
}

TEST_CASE("no fault excuses an edit that never shows, a wrong ConfigMap at the end, or an operator's crash") {
  auto run = shown_at(101s, {{fault_kind::partition, operator_lanes[0], 0s, 200s}});
  CHECK(late_edits(run).empty());
  std::string expected;
  SECTION("never shown") {
    run.edits[0].shown = false;
    expected = "had not converged after 1s";
  }
  SECTION("wrong at the end") {
    run.wrong_at_end = {"shop"};
    expected = "shop's ConfigMap was wrong";
  }
  SECTION("a crash") {
    run.exits = {{operator_lanes[0], 1s, 139}};
    expected = "operator 1 exited with code 139";
  }
  SECTION("nothing was tried") {
    run.edits.clear();
    expected = "no Website was ever edited";
  }
  CHECK_THAT(late_edits(run), contains(expected));
}

TEST_CASE("the times to converge are told apart by whether a fault gave more time") {
  auto run = shown_at(120s, {{fault_kind::silence, operator_lanes[0], 99s, 99s}});
  run.edits.push_back({"shop", edit_kind::config_map, 100, 200s, 201s, true});
  run.faults.push_back({fault_kind::kill, operator_lanes[0], 202s, 202s});
  const auto judged = judge_convergence(run, {});
  CHECK(judged.times == std::vector<moment>{20s, 1s});
  CHECK(judged.undisturbed_times == std::vector<moment>{1s});
}

}  // namespace chaos
