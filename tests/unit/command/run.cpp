// `tenure run` and the command line, on the file lock: none of this depends on the store.

#include <csignal>

#include <filesystem>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "unit/command/host.hpp"

using namespace command;

TEST_CASE_METHOD(host, "the command gets its identity, token and arguments, and its status is passed on") {
  const std::string show = R"(echo "$TENURE_IDENTITY|$*|$TENURE_TOKEN")";
  const auto echo = support::run(verb("run", {"--identity=a b", "--", "sh", "-c", show, "sh", "--help", "--", "$(x)"}),
                                 {.environment = {"TENURE_TOKEN=old"}});
  const auto token = echo.out.substr(echo.out.rfind('|') + 1);
  CHECK(echo.out == "a b|--help -- $(x)|" + token);
  CHECK_THAT(echo.err, contains("leading with token " + token));

  const auto [script, code] =
      GENERATE(table<std::string, int>({{"exit 0", 0}, {"exit 42", 42}, {"kill -KILL $$", 137}}));
  const auto quiet = support::run(shell(script, {"--quiet"}));
  CHECK(quiet.code == code);
  CHECK(quiet.err.empty());
  CHECK(is_released());
}

TEST_CASE_METHOD(host, "a command that cannot be executed gives 126 or 127, and releases") {
  const auto missing = support::run(verb("run", {"--", folder / "missing"}));
  CHECK(missing.code == 127);
  CHECK_THAT(missing.err, contains("cannot execute") && contains("No such file"));
  CHECK(is_released());
  CHECK(support::run(verb("run", {"--", folder.write("text", "")})).code == 126);
  CHECK(is_released());
}

TEST_CASE_METHOD(host, "the command inherits what tenure did, but no blocked signal and no descriptor of tenure's") {
  const words inspect{"sh", "-c", "ls /proc/$$/fd; exec grep -E '^Sig(Blk|Ign)' /proc/self/status"};
  const auto direct = support::run(words{"env", "--ignore-signal=HUP"} + inspect);
  const auto under = support::run(words{"env", "--ignore-signal=HUP,CHLD,TERM", "--block-signal=USR1"} +
                                  verb("run", {"--"}) + inspect);
  CHECK(under.code == 0);
  CHECK(under.out == direct.out);
  const words mask{"grep", "SigBlk", "/proc/self/status"};  // With no shell between, which would clear it.
  CHECK(support::run(verb("run", {"--"}) + mask).out == support::run(mask).out);
}

TEST_CASE_METHOD(host, "signals reach the whole group, and the Lease is renewed until the last of it has ended") {
  const auto go_on = folder / "go-on";
  const process leader{
      shell("trap : USR1; sh -c \"trap 'echo usr1' USR1; trap 'echo term' TERM; echo grandchild=\\$\\$; "
            "until [ -e " +
                go_on +
                " ]; do sleep 0.05; done\" & trap 'exit 9' TERM; "
                "echo up; while :; do sleep 0.05; done",
            {"--lease-duration=60s", "--retry-period=50ms", "--grace-period=none"})};
  const auto rival = successor_to(value_after(leader, "grandchild="));
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  leader.signal(SIGUSR1);
  REQUIRE(leader.wait_for_text(stream::out, "usr1"));
  leader.signal(SIGTERM);
  REQUIRE(leader.wait_for_text(stream::out, "term"));
  REQUIRE(leader.wait_for_text(stream::err, "the rest of its processes"));
  await_renewals();
  CHECK(rival.running());
  folder.write("go-on", "");
  CHECK(leader.wait() == 9);
  CHECK(rival.wait() == 0);
  CHECK_THAT(leader.err(), contains("released the lease"));
}

TEST_CASE_METHOD(host, "a command that outlasts the grace period is killed, and only then is the Lease released") {
  const process leader{shell(stubborn, long_lease + words{"--grace-period", "200ms"})};
  const auto rival = successor_to(value_after(leader, "grandchild="));
  CHECK(leader.stop(SIGTERM) == 70);
  CHECK(rival.wait() == 0);
}

TEST_CASE_METHOD(host, "after a loss the group gets SIGTERM, then SIGKILL before a rival starts") {
  const process leader{shell(stubborn, short_lease)};
  const auto rival = successor_to(value_after(leader, "grandchild="), short_lease);  // It reserves for that long.
  std::filesystem::remove(file);
  CHECK(leader.wait() == 75);
  CHECK_THAT(leader.out(), contains("told"));
  CHECK(rival.wait() == 0);
}

TEST_CASE_METHOD(host, "the grace period also bounds a stop that follows a loss") {
  const process leader{shell(stubborn, long_lease + words{"--retry-period=50ms", "--grace-period=100ms"})};
  const auto grandchild = value_after(leader, "grandchild=");
  std::filesystem::remove(file);
  REQUIRE(leader.wait_for_text(stream::out, "told"));
  CHECK(leader.stop(SIGTERM) == 75);
  CHECK(is_dead(grandchild));
}

TEST_CASE_METHOD(host, "a loss gives 75 even if the command then exits with 0") {
  const process leader{shell("trap 'exit 0' TERM; " + idle, {"--lease-duration=60s", "--retry-period=50ms"})};
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  std::filesystem::remove(file);
  CHECK(leader.wait() == 75);
}

TEST_CASE_METHOD(host, "the group dies in time although tenure is frozen") {
  const process leader{shell(stubborn, short_lease)};
  const auto rival = successor_to(value_after(leader, "grandchild="));
  leader.freeze();
  CHECK(rival.wait() == 0);
  leader.thaw();
  CHECK(leader.wait() == 75);
}

TEST_CASE_METHOD(host, "with heartbeats, the group of a frozen tenure dies before the deputy's command starts") {
  const auto beating =
      long_lease + words{"--heartbeat-address=127.0.0.1:0", "--heartbeat-timeout=4s", "--retry-period=1s"};
  const process leader{shell(stubborn, beating)};
  const auto rival = successor_to(value_after(leader, "grandchild="), beating);
  REQUIRE(leader.wait_for_text(stream::err, "is the deputy"));
  leader.freeze();
  CHECK(rival.wait() == 0);
  leader.thaw();
  CHECK(leader.wait() == 75);
  CHECK(support::run(shell("true", {"--heartbeat-timeout=1s"})).code == 2);
  CHECK_THAT(support::run(shell("true", beating + words{"--resume-file", folder / "resume", "--leave-to-witness"})).err,
             contains("heartbeats rule out"));
}

TEST_CASE_METHOD(host, "nothing in the group outlives kill -9") {
  const process leader{shell(stubborn)};
  const auto grandchild = value_after(leader, "grandchild=");
  const pid_t keeper = keeper_of(leader);
  SECTION("of tenure") { leader.signal(SIGKILL); }
  SECTION("of tenure's own process group") { ::kill(-leader.id(), SIGKILL); }
  SECTION("of the keeper") {
    ::kill(keeper, SIGKILL);
    CHECK(leader.wait() == 1);
  }
  SECTION("of both at once") {
    leader.freeze();
    ::kill(keeper, SIGKILL);
    REQUIRE(eventually([&] { return is_dead(std::to_string(keeper)); }));
    leader.signal(SIGKILL);
  }
  CHECK(eventually([&] { return is_dead(grandchild) && is_dead(std::to_string(keeper)); }));
}

TEST_CASE_METHOD(host, "a standby that is stopped, or whose wait is up, runs nothing") {
  REQUIRE(support::run(verb("acquire", long_lease + words{"--holder", "script"})).code == 0);
  const auto before = support::read_file(file);
  const process standby{shell("echo ran")};
  REQUIRE(standby.wait_for_text(stream::err, R"(waiting for "script")"));
  CHECK(standby.stop(SIGTERM) == 128 + SIGTERM);
  CHECK(standby.out().empty());
  for (const char* wait : {"0s", "100ms"}) {
    const auto impatient = support::run(shell("echo ran", {"--wait", wait}));
    CHECK(impatient.code == 1);
    CHECK(impatient.out.empty());
    CHECK_THAT(impatient.err, contains(R"(gave up waiting for the lease: "script" leads)"));
  }
  CHECK(support::read_file(file) == before);
  REQUIRE(support::run(verb("release", {"--holder", "script"})).code == 0);
  CHECK(support::run(shell("echo ran", {"--wait", "0s"})).out == "ran\n");
}

TEST_CASE_METHOD(host, "as PID 1 it reaps orphans and passes signals on") {
  const words alone{"unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child"};
  if (!support::find_program("unshare") || support::run(alone + words{"true"}).code != 0) {
    support::skip("this machine gives no PID namespace");
    return;
  }
  const auto ended =
      support::run(alone + shell("echo init=$(cat /proc/1/comm); orphan=$(setsid sh -c 'sleep 0.05 & echo $!'); "
                                 "while [ -e /proc/$orphan ]; do sleep 0.05; done; "
                                 "trap 'exit 7' TERM; kill 1; " +
                                 idle));
  CHECK_THAT(ended.out, contains("init=tenure\n"));
  CHECK(ended.code == 7);
  CHECK(is_released());
}

TEST_CASE_METHOD(host, "a command can read the terminal, which is handed back afterwards") {
  const std::string pipeline = GENERATE("", " | cat");
  const auto session = folder.write("session", "\"" + path + "\" run -q --lock-file " + file +
                                                   " -- sh -c 'read a; kill -TSTP $$; echo inner=$a'" + pipeline +
                                                   "\nread b; echo outer=$b\n");
  const auto typed = support::run({"sh", "-c", "printf 'one\\ntwo\\n' | script -qec 'sh " + session + "' /dev/null"});
  CHECK_THAT(typed.out, contains("inner=one") && contains("outer=two"));
}

TEST_CASE_METHOD(host, "an interactive shell's jobs get the terminal, and the one that is killed gives it back") {
  const auto inner = folder.write("inner", "set -m; sh -c 'read a; echo job=$a; kill -KILL $PPID; exec sleep 600'; :");
  const auto session = folder.write(
      "session", "\"" + path + "\" run -q --lock-file " + file + " -- bash " + inner + "\nread b; echo outer=$b\n");
  const auto typed = support::run({"sh", "-c", "printf 'one\\ntwo\\n' | script -qec 'sh " + session + "' /dev/null"});
  CHECK_THAT(typed.out, contains("job=one") && contains("outer=two"));
}

TEST_CASE_METHOD(host, "a standby ends when its terminal hangs up") {
  REQUIRE(support::run(verb("acquire", long_lease + words{"--holder", "script"})).code == 0);
  const process window{
      {"script", "-qefc", "echo id=$$.; exec '" + path + "' run --lock-file " + file + " -- true", "/dev/null"}};
  const auto standby = std::to_string(std::stoi(value_after(window, "id=")));
  REQUIRE(window.wait_for_text(stream::out, "waiting for"));
  window.stop(SIGKILL);
  CHECK(eventually([&] { return is_dead(standby); }));
}

TEST_CASE_METHOD(host, "a full or closed stderr does not keep tenure from killing, releasing or exiting") {
  const auto pipe = folder / "pipe";
  const std::string fill = "mkfifo " + pipe + "; exec 8<>" + pipe + "; dd if=/dev/zero of=" + pipe +
                           " bs=4096 count=1024 oflag=nonblock 2>/dev/null; ";
  const bool is_full = GENERATE(true, false);
  const words blocked{"sh", "-c", is_full ? fill + R"(exec "$@" 2>&8)" : R"(exec "$@" 2>&-)", "sh"};
  const process leader{blocked +
                       shell(marked("exec 2>/dev/null; " + stubborn), long_lease + words{"--grace-period=100ms"})};
  value_after(leader, "grandchild=");
  const auto rival = successor();
  SECTION("at a stop") { CHECK(leader.stop(SIGTERM) == 70); }
  SECTION("when it is killed") {
    const auto keeper = std::to_string(keeper_of(leader));
    leader.signal(SIGKILL);
    CHECK(eventually([&] { return is_dead(keeper); }));
  }
  CHECK(rival.wait() == 0);
}

TEST_CASE_METHOD(host, "variables stand in for flags, and a nested tenure heeds none that it inherits") {
  const std::string nested =
      "'" + path + "' run --lock-file " + folder / "inner" + " -- sh -c 'echo inner=$TENURE_IDENTITY'";
  const auto ended = support::run(
      {path, "run", "--lease-duration=7m", "--", "sh", "-c",
       "echo outer=$TENURE_IDENTITY service=$TENURE_RUN_PORT; cat " + file + "; " + nested},
      {.environment = {"TENURE_RUN_LOCK_FILE=" + file, "TENURE_RUN_IDENTITY=first", "TENURE_RUN_QUIET=true",
                       "TENURE_RUN_LEASE_DURATION=9m", "TENURE_RUN_WAIT=", "TENURE_RUN_PORT=tcp://127.0.0.1:80",
                       "TENURE_RUN_SERVICE_HOST=127.0.0.1", "TENURE_PORT=tcp://127.0.0.1:80"}});
  CHECK(ended.code == 0);
  CHECK_THAT(ended.out, contains("outer=first service=tcp:") && contains("duration=420") && contains("inner=") &&
                            !contains("inner=first"));
  CHECK_THAT(ended.err, !contains("_PORT") && !contains("_HOST"));
  CHECK_THAT(ended.err, contains("inner started_leading") && !contains("lock started_leading"));
}

TEST_CASE_METHOD(host, "a variable that stands for no flag is refused") {
  const auto ended = support::run(shell("echo ran"), {.environment = {"TENURE_RUN_NAMSPACE=shop"}});
  CHECK(ended.code == 2);
  CHECK(ended.out.empty());
  CHECK_THAT(ended.err, contains("TENURE_RUN_NAMSPACE stands for no flag"));
}

TEST_CASE_METHOD(host, "renew refuses a lease duration that it would not give") {
  REQUIRE(support::run(verb("acquire", {"--holder=job", "--lease-duration=2m"})).code == 0);
  const auto before = support::read_file(file);
  for (const char* flag : {"--lease-duration=10m", "--preset=standard"}) {
    const auto refused = support::run(verb("renew", {"--holder=job", flag}));
    CHECK(refused.code == 2);
    CHECK_THAT(refused.err, contains("was acquired for 2m"));
  }
  CHECK(support::read_file(file) == before);
  CHECK(support::run(verb("renew", {"--holder=job", "--lease-duration=2m"})).code == 0);
  CHECK(support::run(verb("renew", {"--holder=job"})).code == 0);
}

TEST_CASE_METHOD(host, "neither the command nor its health check inherits etcd's password") {
  const auto seen = folder / "seen";
  const std::string check = "echo check=$TENURE_ETCD_PASSWORD. >" + seen;
  const auto ended = support::run(shell("until [ -s " + seen + " ]; do sleep 0.05; done; cat " + seen + "; env",
                                        {"--health-command", check, "--health-period=100ms"}),
                                  {.environment = {"TENURE_ETCD_PASSWORD=SECRET"}});
  CHECK_THAT(ended.out, contains("TENURE_TOKEN=") && !contains("SECRET"));
}

TEST_CASE_METHOD(host, "bad usage gives 2 and one line that names the cause") {
  const std::vector<std::pair<words, std::string>> cases{
      {{path}, "subcommand"},
      {{path, "seize"}, R"("seize" is no verb)"},
      {{path, "status"}, "NAME"},
      {{path, "status", "job", "--lock-file", ""}, "--lock-file"},
      {{path, "voters"}, "--target"},
      {verb("run"), "give a command"},
      {verb("run", {"--lease-duration=5s", "--renew-deadline=6s", "--", "true"}), "renew deadline"},
      {verb("run", {"--lease-duration=10s", "--retry-period=6001ms", "--", "true"}),
       "(6.67s) must be longer than 1.2 times the retry period (6.001s)"},
      {verb("run", {"--grace-period=soon", "--", "true"}), "--grace-period"},
      {verb("run", {"--wall-clock-skew=25h", "--", "true"}), "--wall-clock-skew"},
      {verb("run", {"--stop-signal=KILL", "--", "true"}), "--stop-signal"},
      {verb("run", {"--step-down-signal=TERM", "--", "true"}), "--step-down-signal"},
      {verb("run", {"--health-command=", "--", "true"}), "--health-command"},
      {verb("run", {"--health-period=0s", "--", "true"}), "--health-period"},
      {verb("run", {"--health-timeout=0s", "--", "true"}), "--health-timeout"},
      {verb("run", {"--health-failures=0", "--", "true"}), "--health-failures"},
      {verb("run", {"--health-failures=-1", "--", "true"}), "--health-failures"},
      {verb("run", {"--health-start-period=-1s", "--", "true"}), "--health-start-period"},
      {verb("run", {"--health-probe-bind-address=127.0.0.1:x", "--", "true"}), "--health-probe-bind-address"},
      {verb("run", {"--metrics-bind-address=127.0.0.1:70000", "--", "true"}), "--metrics-bind-address"},
      {verb("run", {"--note", std::string(4097, 'x'), "--", "true"}), "--note"},
      {verb("run", {"--events", "--", "true"}), "--events"},
      {verb("run", {"--leader-label=a", "--", "true"}), "--leader-label"},
      {words{"env", "TENURE_RUN_WAIT=soon"} + verb("run", {"--", "true"}), "TENURE_RUN_WAIT"},
      {words{"env", "TENURE_RUN_REJOIN=perhaps"} + verb("run", {"--", "true"}), "TENURE_RUN_REJOIN"},
      {verb("renew"), "--holder"},
      {verb("acquire", {"--holder", ""}), "--holder"},
      {verb("acquire", {"--holder=a", "--wait=5"}), "--wait"},
      {verb("acquire", {"--holder=a", "--lease-duration=0s"}), "lease duration"},
      {verb("status", {"-o", "\x1b[2J"}), R"(\x1b[2J)"},
  };
  for (const auto& [line, cause] : cases) {
    const auto refused = support::run(line);
    CHECK(refused.code == 2);
    CHECK_THAT(refused.err, contains(cause));
    CHECK(refused.err.find('\n') == refused.err.size() - 1);
  }
  CHECK(std::filesystem::is_empty(folder.path()));
}

TEST_CASE("each verb's help has examples") {
  for (const std::string name : {"run", "acquire", "renew", "release", "status", "watch", "voters"}) {
    const auto help = support::run({path, name, "--help"});
    CHECK(help.code == 0);
    CHECK_THAT(help.out, contains("Examples:") && contains("tenure " + name));
    CHECK((help.out.find("--grace-period") != std::string::npos) == (name == "run"));
  }
  CHECK_THAT(support::run({path, "--help"}).out, contains("Examples:"));
}
