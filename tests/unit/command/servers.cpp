// What `tenure run` offers servers and scheduled jobs, on the file lock.

#include <unistd.h>
#include <csignal>

#include <chrono>
#include <filesystem>
#include <string>

#include "unit/command/host.hpp"

using namespace command;

namespace {

/// Says `start N` in its Nth term.
std::string counting(const host& on) {
  return "echo >>" + on.folder / "terms" + "; echo start $(wc -l <" + on.folder / "terms" + "); " + idle;
}

}  // namespace

TEST_CASE_METHOD(host, "a standby survives the signals that mean reload or step down") {
  const process leader{shell(idle)};
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  const process standby{shell("echo ran", long_lease + words{"--step-down-signal=QUIT"})};
  REQUIRE(standby.wait_for_text(stream::err, "waiting for"));
  for (const int number : {SIGHUP, SIGUSR1, SIGUSR2, SIGWINCH, SIGQUIT}) standby.signal(number);
  leader.stop(SIGTERM);
  CHECK(standby.wait() == 0);
  CHECK(standby.out() == "ran\n");
}

TEST_CASE_METHOD(host, "the stop signal can be chosen, also if tenure was started ignoring it") {
  const process leader{words{"env", "--ignore-signal=INT"} +
                       shell("trap 'echo fast; exit 0' INT; " + idle, brisk_lease + words{"--stop-signal=sigint"})};
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  SECTION("at a stop") { CHECK(leader.stop(SIGTERM) == 0); }
  SECTION("at a loss") {
    std::filesystem::remove(file);
    CHECK(leader.wait() == 75);
  }
  CHECK_THAT(leader.out(), contains("fast"));
}

TEST_CASE_METHOD(host, "with --signal-command-only a pool drains its workers, and SIGKILL is still for all") {
  const auto go_on = folder / "go-on";
  const std::string pool = "sh -c 'echo worker; until [ -e " + go_on + " ]; do sleep 0.05; done; echo task done' & " +
                           "trap 'echo draining; wait; exit 0' TERM; trap 'echo reloads' HUP; " + idle;
  const bool drains = GENERATE(true, false);
  const process leader{
      shell(marked(pool), long_lease + words{"--signal-command-only", "--grace-period", drains ? "none" : "100ms"})};
  REQUIRE((leader.wait_for_text(stream::out, "up") && leader.wait_for_text(stream::out, "worker")));
  const auto rival = successor();
  leader.signal(SIGHUP);
  REQUIRE(leader.wait_for_text(stream::out, "reloads"));
  leader.signal(SIGTERM);
  if (drains) {
    REQUIRE(leader.wait_for_text(stream::out, "draining"));
    folder.write("go-on", "");
    CHECK(leader.wait_for_text(stream::out, "task done"));
  }
  CHECK(leader.wait() == (drains ? 0 : 70));
  CHECK(rival.wait() == 0);
}

TEST_CASE_METHOD(host, "three failed checks stop the command and hand over") {
  const auto checks = folder / "checks";
  const std::string check = "[ ! -e " + folder / "sick" + " ] || { echo $TENURE_IDENTITY >>" + checks + "; exit 3; }";
  const process leader{shell(marked("trap 'echo told; exit 0' TERM; " + idle),
                             brisk_lease + words{"--identity=a", "--health-command", check, "--health-timeout=1m"})};
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  const auto rival = successor();
  await_renewals();
  CHECK(rival.running());
  folder.write("sick", "");
  CHECK(leader.wait() == 1);
  CHECK(rival.wait() == 0);
  CHECK(support::read_file(checks) == "a\na\na\n");
  CHECK_THAT(leader.out(), contains("told"));
  CHECK_THAT(leader.err(), contains("failed (3 of 3): it exited with 3"));
}

TEST_CASE_METHOD(host, "a check that hangs has failed, and is killed with all that it started") {
  const std::string hang = marked("setsid -f sleep 180; timeout 180 sleep 180");
  const auto ended = support::run(
      shell(idle, brisk_lease + words{"--health-command", hang, "--health-timeout=300ms", "--health-failures=2"}));
  CHECK(ended.code == 1);
  CHECK_THAT(ended.err, contains("failed (2 of 2): it took longer than 300ms"));
  CHECK(work_has_ended());
  CHECK(is_released());
}

TEST_CASE_METHOD(host, "a check that hangs delays neither a renewal nor the command's exit") {
  const auto go_on = folder / "go-on";
  const process leader{shell("until [ -e " + go_on + " ]; do sleep 0.05; done",
                             brisk_lease + words{"--health-command", marked("echo checking >&2; setsid sleep 180; :"),
                                                 "--health-timeout=10m", "--health-failures=1"})};
  REQUIRE(leader.wait_for_text(stream::err, "checking"));
  await_renewals();
  folder.write("go-on", "");
  CHECK(leader.wait() == 0);
  CHECK(work_has_ended());
}

TEST_CASE_METHOD(host, "with --rejoin it leads again, and never runs two copies") {
  const std::string alone = "exec 9>" + folder / "work" + "; flock -n 9 || exit 99; setsid -f sleep 180; ";
  const process replica{
      shell(alone + counting(*this),
            {"--lease-duration=4s", "--retry-period=50ms", "--rejoin", "--step-down-signal=USR2", "--health-timeout=1m",
             "--health-failures=1", "--health-command", "! rm " + folder / "sick" + " 2>/dev/null"})};
  REQUIRE(replica.wait_for_text(stream::out, "start 1"));
  SECTION("after a loss") { std::filesystem::remove(file); }
  SECTION("after a failed check") { folder.write("sick", ""); }
  SECTION("after a step-down") { replica.signal(SIGUSR2); }
  SECTION("after a freeze") {
    replica.freeze();
    CHECK(eventually([&] { return work_has_ended(); }));
    replica.thaw();
  }
  INFO(replica.err());
  REQUIRE(replica.wait_for_text(stream::out, "start 2"));
  replica.signal(SIGKILL);  // The keeper knows of the second term.
  CHECK(eventually([&] { return is_released(); }));
}

TEST_CASE_METHOD(host, "with --rejoin it does not campaign while a lost term's work still runs") {
  const process replica{shell(stubborn, brisk_lease + words{"--rejoin"})};
  const auto grandchild = value_after(replica, "grandchild=");
  std::filesystem::remove(file);
  REQUIRE(replica.wait_for_text(stream::out, "told"));
  const auto has_written = [&] { return std::filesystem::exists(file); };
  CHECK_FALSE(eventually(has_written, std::chrono::seconds{1}));
  const pid_t group = ::getpgid(std::stoi(grandchild));
  REQUIRE(group > 1);
  ::kill(-group, SIGKILL);
  CHECK(eventually(has_written));
}

TEST_CASE_METHOD(host, "a step-down hands over, and a stop then ends the replica that rejoined") {
  const bool rejoins = GENERATE(true, false);
  const process leader{shell(marked("trap 'exit 6' TERM; " + idle),
                             long_lease + words{"--step-down-signal=USR2", rejoins ? "--rejoin" : "--rejoin=false"})};
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  const process rival{verb("run", long_lease + words{"--", "flock", "-n", folder / "work", "sh", "-c", idle})};
  REQUIRE(rival.wait_for_text(stream::err, "waiting for"));
  leader.signal(SIGUSR2);
  REQUIRE(rival.wait_for_text(stream::out, "up"));  // It goes on leading, so the other cannot lead again.
  if (rejoins) {
    REQUIRE(leader.wait_for_text(stream::err, "a standby again"));
    leader.signal(SIGTERM);
  }
  CHECK(leader.wait() == (rejoins ? 128 + SIGTERM : 6));
}

TEST_CASE_METHOD(host, "--rejoin does not restart a command that has ended, crashed or been stopped") {
  const auto [script, code] = GENERATE(
      table<std::string, int>({{"exit 0", 0}, {"kill -KILL $$", 137}, {"trap 'exit 5' TERM; kill $PPID; " + idle, 5}}));
  CHECK(support::run(shell(script, brisk_lease + words{"--rejoin"})).code == code);
}

TEST_CASE_METHOD(host, "with --wall-clock-skew, a scheduled job takes over from a dead holder at once") {
  const words trusting{"--wait=0s", "--wall-clock-skew=1m"};
  REQUIRE(support::run(verb("acquire", long_lease + words{"--holder=dead"})).code == 0);
  CHECK(support::run(shell("echo ran", trusting)).code == 1);

  const std::string an_hour_ago = "$(date -u -d '1 hour ago' +%FT%T.000000Z)";
  REQUIRE(support::run({"sh", "-c", "sed -i \"s/^renew-time: .*/renew-time: " + an_hour_ago + "/\" " + file}).code ==
          0);
  CHECK(support::run(shell("echo ran", trusting)).out == "ran\n");
}
