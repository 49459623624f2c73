// The work is every descendant of the command. A successor's command fails if any of them still runs.

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>

#include <filesystem>
#include <string>

#include "unit/command/host.hpp"

using namespace command;

namespace {

const std::string unruly = TENURE_BIN_DIR "/unruly";
const words short_grace = long_lease + words{"--grace-period=100ms"};

/// Starts an orphan in a session of its own, which heeds no SIGTERM, and waits until that has said its id.
const std::string deaf_daemon = R"(echo $(setsid -f sh -c 'trap "" TERM; echo daemon=$$; exec sleep 180 >&-'); )";

/// The same, but it says so when SIGTERM ends it.
const std::string polite_daemon =
    R"(exec 3>&1; echo $(setsid -f sh -c 'trap "echo daemon told; exit" TERM; trap "echo daemon reloads" HUP;)"
    R"( echo daemon=$$; exec >&3; for i in $(seq 3000); do sleep 0.05; done'); )";

/// Ends a process that a test expects to find running.
void end_daemon(const std::string& id) {
  REQUIRE_FALSE(is_dead(id));
  ::kill(std::stoi(id), SIGKILL);
}

}  // namespace

TEST_CASE_METHOD(host, "a stop reaches a step under timeout, and a daemon") {
  const process leader{shell(marked(polite_daemon + "timeout 180 sh -c '" + idle + "'; echo done"),
                             long_lease + words{"--grace-period=none"})};
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  const auto rival = successor();
  CHECK(leader.stop(SIGTERM) == 128 + SIGTERM);
  CHECK_THAT(leader.out(), contains("daemon told"));
  CHECK(rival.wait() == 0);
}

TEST_CASE_METHOD(host, "a daemon has ended before the successor starts") {
  const process leader{shell(marked(deaf_daemon + idle), short_grace)};
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  const auto rival = successor();
  const pid_t keeper = keeper_of(leader);
  SECTION("at a stop") { CHECK(leader.stop(SIGTERM) == 70); }
  SECTION("when tenure is killed") { leader.signal(SIGKILL); }
  SECTION("when tenure's own process group is killed") { ::kill(-leader.id(), SIGKILL); }
  SECTION("when the keeper is killed") {
    ::kill(keeper, SIGKILL);
    CHECK(leader.wait() == 1);
  }
  SECTION("when the keeper is frozen at a stop") {
    ::kill(keeper, SIGSTOP);
    CHECK(leader.stop(SIGTERM) == 70);
  }
  SECTION("when both are frozen, and then tenure is killed") {
    leader.freeze();
    ::kill(keeper, SIGSTOP);
    REQUIRE(eventually([&] { return state_of(std::to_string(keeper)) == 'T'; }));
    leader.signal(SIGKILL);
  }
  CHECK(rival.wait() == 0);
}

TEST_CASE_METHOD(host, "after a loss tenure kills in time although a debugger holds the keeper") {
  const process leader{shell(marked(deaf_daemon + idle), short_lease)};
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  const auto rival = successor(short_lease);
  const pid_t keeper = keeper_of(leader);
  if (::ptrace(PTRACE_SEIZE, keeper, nullptr, nullptr) != 0) {
    support::skip("this machine allows no ptrace");
    return;
  }
  ::ptrace(PTRACE_INTERRUPT, keeper, nullptr, nullptr);
  REQUIRE(::waitpid(keeper, nullptr, 0) == keeper);
  std::filesystem::remove(file);
  CHECK(rival.wait() == 0);
  CHECK(eventually([&] { return ::waitpid(keeper, nullptr, WNOHANG) == keeper; }));  // It is killed for its silence.
  CHECK(leader.wait() == 75);
}

TEST_CASE_METHOD(host, "renewals put the kill off") {
  const process leader{shell("sleep 5; exit 3", short_lease)};
  CHECK(leader.wait() == 3);
}

TEST_CASE_METHOD(host, "when the command crashes, what it left is stopped, and killed after the grace period") {
  const auto go_on = folder / "go-on";
  const auto [ending, code] =
      GENERATE(table<std::string, int>({{"kill -KILL $$", 137}, {"sh -c 'kill -KILL $$'; exit", 137}}));
  const process leader{
      shell(marked(deaf_daemon + "echo up; until [ -e " + go_on + " ]; do sleep 0.05; done; " + ending), short_grace)};
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  const auto rival = successor();
  folder.write("go-on", "");
  CHECK(leader.wait() == code);
  CHECK(rival.wait() == 0);
}

TEST_CASE_METHOD(host, "a command that exits on a signal leaves no daemon") {
  const process leader{shell(polite_daemon + "trap 'exit 0' HUP; " + idle)};
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  CHECK(leader.stop(SIGHUP) == 0);
  CHECK_THAT(leader.out(), contains("daemon told") && !contains("daemon reloads"));
}

TEST_CASE_METHOD(host, "a command may be allowed to leave its daemons, which are named, but not its other jobs") {
  const auto ended = support::run(
      shell(deaf_daemon + "timeout 180 sh -c 'sleep 0.3; echo job done' & exit 4", {"--wait-for-daemons=false"}));
  const auto id = std::to_string(std::stoi(ended.out.substr(ended.out.find('=') + 1)));
  CHECK(ended.code == 4);
  CHECK_THAT(ended.out, contains("job done"));
  CHECK_THAT(ended.err, contains("without the lease: " + id + R"( "sleep")"));
  CHECK(is_released());
  end_daemon(id);
}

TEST_CASE_METHOD(host, "a stop ends even the daemons that a command is allowed to leave") {
  const process leader{shell(marked(deaf_daemon + idle), short_grace + words{"--wait-for-daemons=false"})};
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  const auto rival = successor();
  CHECK(leader.stop(SIGTERM) == 70);
  CHECK(rival.wait() == 0);
}

TEST_CASE_METHOD(host, "a daemon is work, and takes the command's signals") {
  const words scope = GENERATE(words{}, words{"--signal-command-only"}, words{"--wait-for-daemons"});
  const process leader{shell(marked(polite_daemon), brisk_lease + scope)};
  const auto id = value_after(leader, "daemon=");
  REQUIRE(leader.wait_for_text(stream::err, "the rest of its processes"));
  const auto rival = successor();
  leader.signal(SIGHUP);
  REQUIRE(leader.wait_for_text(stream::out, "daemon reloads"));
  await_renewals();
  CHECK(rival.running());
  SECTION("until it ends") { end_daemon(id); }
  SECTION("until a stop") {
    leader.signal(SIGTERM);
    CHECK(leader.wait_for_text(stream::out, "daemon told"));
  }
  CHECK(leader.wait() == 0);
  CHECK(rival.wait() == 0);
}

TEST_CASE_METHOD(host, "a zombie is no work") {
  const auto ended = support::run(verb("run", long_lease + words{"--wait-for-daemons=false", "--", unruly, "zombie"}));
  CHECK(ended.code == 0);
  CHECK(is_released());
  const std::string before = "without the lease: ";
  REQUIRE_THAT(ended.err, contains(before));
  end_daemon(std::to_string(std::stoi(ended.err.substr(ended.err.find(before) + before.size()))));
}

TEST_CASE_METHOD(host, "fork loops are ended, and so is a process whose first thread has exited") {
  const std::string kind = GENERATE("hop", "regrow", "threads");
  CAPTURE(kind);
  const process leader{shell(marked("echo id=$$; exec " + unruly + ' ' + kind), short_grace)};
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  const auto rival = successor();
  if (kind != "threads") {
    ::kill(std::stoi(value_after(leader, "id=")), SIGUSR1);
    REQUIRE(leader.wait_for_text(stream::out, "forking"));
  }
  SECTION("at a stop") { CHECK(leader.stop(SIGTERM) == 70); }
  SECTION("when tenure is killed") { leader.signal(SIGKILL); }
  SECTION("when the keeper is killed") { ::kill(keeper_of(leader), SIGKILL); }
  CHECK(rival.wait() == 0);
  CHECK_THAT(leader.out(), !contains("spent"));
}

TEST_CASE_METHOD(host, "a child that tenure had before it started is no work") {
  const process leader{words{"sh", "-c", R"(sleep 180 & echo sidecar=$!; exec "$@")", "sh"} + shell(idle)};
  const auto sidecar = value_after(leader, "sidecar=");
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  const auto id = std::to_string(leader.id());
  const auto children = support::read_file("/proc/" + id + "/task/" + id + "/children");
  ::kill(std::stoi(children.substr(children.find(' '))), SIGKILL);  // The second child is the keeper.
  CHECK(leader.wait() == 1);
  CHECK(is_released());
  CHECK_FALSE(is_dead(sidecar));
}

TEST_CASE_METHOD(host, "a process that cannot be killed is named, and holds back the release") {
  const words powerless{"setpriv", "--bounding-set=-kill", "--inh-caps=-kill"};
  const std::string as_nobody = "setpriv --reuid=65534 ";
  if (::geteuid() != 0 || support::run(powerless + words{"sh", "-c", as_nobody + "true"}).code != 0) {
    support::skip("only root can start another user's process");
    return;
  }
  const process leader{powerless + shell(marked(as_nobody + "sh -c 'echo other=$$; exec sleep 180' & wait"),
                                         brisk_lease + words{"--grace-period=100ms"})};
  const auto other = value_after(leader, "other=");
  const auto rival = successor();
  leader.signal(SIGTERM);
  REQUIRE(leader.wait_for_text(stream::err, "SIGKILL has not ended " + other));
  await_renewals();
  CHECK(rival.running());
  SECTION("until it ends") {
    end_daemon(other);
    CHECK(leader.wait() == 70);
    CHECK(rival.wait() == 0);
  }
  SECTION("also once tenure is killed") {
    leader.stop(SIGKILL);
    CHECK_FALSE(rival.wait(std::chrono::seconds{1}));
    end_daemon(other);
    CHECK(rival.wait() == 0);
  }
  SECTION("but does not keep tenure after a loss") {
    std::filesystem::remove(file);
    CHECK(leader.wait() == 75);
    end_daemon(other);
  }
}

TEST_CASE_METHOD(host, "the keeper leaves alone a later term of the same identity") {
  const words flags{"--identity=twin"};
  const process first{shell(idle, flags + short_lease)};
  REQUIRE(first.wait_for_text(stream::out, "up"));
  const auto keeper = std::to_string(keeper_of(first));
  first.freeze();
  const process second{shell(idle, flags + long_lease)};
  REQUIRE(second.wait_for_text(stream::out, "up"));
  const auto before = support::read_file(file);
  first.signal(SIGKILL);
  REQUIRE(eventually([&] { return is_dead(keeper); }));
  CHECK(support::read_file(file) == before);
}

TEST_CASE_METHOD(host, "a script can still signal tenure as its parent") {
  CHECK(support::run(shell("trap 'exit 5' TERM; kill $PPID; " + idle)).code == 5);
}

TEST_CASE_METHOD(host, "with another namespace's /proc it warns, and still ends the command's group") {
  const words alone{"unshare", "--map-root-user", "--pid", "--fork", "--kill-child"};
  if (!support::find_program("unshare") || support::run(alone + words{"true"}).code != 0) {
    support::skip("this machine gives no PID namespace");
    return;
  }
  // A leak checker finds threads through /proc too, so here it would report what they still hold.
  const auto ended = support::run(alone + shell("trap '' TERM; sleep 180 & trap exit TERM; kill 1; wait", short_grace),
                                  {.environment = {"LSAN_OPTIONS=detect_leaks=0"}});
  INFO(ended.err);
  CHECK_THAT(ended.err, contains("/proc is missing or shows another PID namespace"));
  CHECK(ended.code == 70);
  CHECK(is_released());
}
