// `tenure witness` beside real processes that compete for a lock file.

#include <unistd.h>
#include <csignal>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <list>
#include <sstream>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/fixture/history.hpp"
#include "support/scratch.hpp"

namespace {

using support::contains;
using support::expect_event;
using support::process;
using support::stream;
using flags = std::vector<std::string>;

constexpr const char* command = TENURE_BIN_DIR "/tenure";

/// Whatever happens under an hour's lease within a test's patience was no expiry.
struct host {
  support::scratch folder;
  std::string lock = folder / "lock";
  std::string resume = folder / "resume";
  std::string resume_flag = "--resume-file=" + resume;
  support::process_options surroundings{
      .environment = {"KUBECONFIG", "KUBERNETES_SERVICE_HOST", "HOME=" + folder / ""}};
  std::list<process> contenders;

  [[nodiscard]] flags contender(flags more) const {
    more.insert(more.begin(), {TENURE_BIN_DIR "/contender", "--name=x", "--lock-file", lock, "--lease-duration=1h"});
    return more;
  }

  const process& leader(const flags& more) {
    const auto& started = contenders.emplace_back(contender(more), surroundings);
    expect_event(started, "started");
    return started;
  }

  const process& standby(const flags& more = {}) {
    const auto& started = contenders.emplace_back(contender(more), surroundings);
    REQUIRE(started.wait_for_text(stream::err, "new_leader"));
    return started;
  }

  [[nodiscard]] process witness(const std::string& first_words = "following", flags more = {}) const {
    more.insert(more.begin(), {command, "witness", resume_flag, "--grace-period=2s"});
    process started{more, surroundings};
    REQUIRE(started.wait_for_text(stream::err, first_words));
    return started;
  }

  /// A stop looks at the file once more and finishes what is due, so afterwards nothing more would have come.
  void check_releases_nothing(const process& of) const {
    const auto before = support::read_file(lock);
    CHECK(of.stop(SIGTERM) == 0);
    CHECK_THAT(of.err(), !contains(" released: "));
    CHECK(support::read_file(lock) == before);
  }

  void seem_to_be_on(const std::string& volume_type) {
    surroundings.environment = {"LD_PRELOAD=" TENURE_BIN_DIR "/volume_type.so", "VOLUME_TYPE=" + volume_type,
                                "ASAN_OPTIONS=verify_asan_link_order=0"};
  }
};

TEST_CASE_METHOD(host, "a standby leads as soon as the leader is killed, with no cluster, however many witness it") {
  const auto first = witness("does not exist");
  const auto second = witness("does not exist");
  for (int round = 0; round < 3; ++round) {
    const auto& doomed = leader({resume_flag});
    const auto& next = standby();
    if (round == 2) first.stop(SIGKILL);
    doomed.stop(SIGKILL);
    expect_event(next, "started");
    next.stop(SIGTERM);
  }
  CHECK(second.stop(SIGTERM) == 0);
}

TEST_CASE_METHOD(host, "a witness beside a living leader outlasts one signal, and not two") {
  leader({resume_flag});
  const process beside{{command, "witness", resume_flag, "--grace-period=none"}, surroundings};
  REQUIRE(beside.wait_for_text(stream::err, "following"));
  beside.signal(SIGTERM);
  CHECK_FALSE(support::eventually([&] { return !beside.running(); }, std::chrono::milliseconds{500}));
  CHECK(beside.stop(SIGTERM) == 1);
}

TEST_CASE_METHOD(host, "tenure run is witnessed, or resumes, once all of its work is dead") {
  // The work closes the descriptor that it inherits, so only the keeper speaks for it.
  const flags line{command,     "run", "--lock-file", lock, "--lease-duration=1h",
                   resume_flag, "--",  "bash",        "-c", "exec 64>&-; echo $PPID $$; exec sleep 600"};
  const process doomed{line};
  std::istringstream ids{doomed.wait_for_text(stream::out, "").value()};
  pid_t keeper = 0;
  pid_t work = 0;
  ids >> keeper >> work;
  const auto kill_all = [&] {
    doomed.freeze();
    for (const pid_t id : {keeper, work}) ::kill(id, SIGKILL);
    doomed.stop(SIGKILL);
  };
  SECTION("witnessed") {
    const auto beside = witness();
    const auto& next = standby();
    kill_all();
    expect_event(next, "started");
  }
  SECTION("resumed") {
    kill_all();
    REQUIRE(support::eventually([&] { return support::run({"flock", "-n", resume, "true"}).code == 0; }));
    const process again{line};
    CHECK(again.wait_for_text(stream::out, ""));
    again.stop(SIGTERM);
  }
}

TEST_CASE_METHOD(host, "a frozen leader is left alone") {
  leader({resume_flag}).freeze();
  check_releases_nothing(witness());
}

TEST_CASE_METHOD(host, "a term is released only once every process that holds the lock has died") {
  leader({resume_flag}).stop(SIGKILL);
  // A shell stands in for a leader, and its subshell for a child that was forked.
  const process parent{{"sh", "-c", R"(exec 9<"$0"; flock 9; sleep 1000 & echo $!; wait)", resume}};
  const auto child = parent.wait_for_text(stream::out, "");
  REQUIRE(child);
  const auto patient = witness();
  parent.signal(SIGKILL);
  check_releases_nothing(witness());
  ::kill(std::stoi(*child), SIGKILL);
  CHECK(patient.wait_for_text(stream::err, " released: "));
}

TEST_CASE_METHOD(host, "a witness that waits is never woken") {
  leader({resume_flag});
  const auto idle = witness();
  const auto wake_ups = [&] {
    std::string counts;
    for (const auto& thread : std::filesystem::directory_iterator{"/proc/" + std::to_string(idle.id()) + "/task"}) {
      if (!support::read_file(thread.path() / "comm").starts_with("tenure")) continue;
      const auto status = support::read_file(thread.path() / "status");
      counts += status.substr(std::min(status.find("\nvoluntary_ctxt_switches"), status.size()), 40);
    }
    return counts;
  };
  const auto rests = [&] {
    const auto before = wake_ups();
    return !idle.wait(std::chrono::milliseconds{2500}) && !before.empty() && wake_ups() == before;
  };
  CHECK(support::eventually(rests));
}

TEST_CASE_METHOD(host, "a restarted leader resumes during a witness's delay, and is witnessed in its turn") {
  const auto& first = leader({resume_flag});
  const auto slow = witness("following", {"--delay=1h"});
  first.stop(SIGKILL);
  REQUIRE(slow.wait_for_text(stream::err, "still holds in 1h"));
  const auto& second = leader({resume_flag});
  CHECK_THAT(second.err(), !contains("warning"));
  CHECK(slow.wait_for_text(stream::err, "the lease has moved on"));

  const auto prompt = witness();
  second.stop(SIGKILL);
  CHECK(prompt.wait_for_text(stream::err, " released: "));
}

TEST_CASE_METHOD(host, "a restarted leader can leave its predecessor's term to the witness") {
  leader({resume_flag}).stop(SIGKILL);
  const auto& second = standby({resume_flag, "--leave-to-witness"});
  const auto witness_started = support::monotonic_now();
  const auto late = witness("has ended", {"--delay=300ms"});
  CHECK(expect_event(second, "started").at - witness_started >= std::chrono::milliseconds{300});
}

TEST_CASE_METHOD(host, "a shared volume is refused") {
  const auto [type, name] = GENERATE(table<std::string, std::string>({{"6969", "NFS"},
                                                                      {"01021997", "gVisor"},
                                                                      {"19830326", "BeeGFS"},
                                                                      {"47504653", "GPFS"},
                                                                      {"73757245", "Coda"},
                                                                      {"FF534D42", "SMB"}}));
  leader({resume_flag}).stop(SIGKILL);
  seem_to_be_on(type);
  const auto refused = support::run(contender({resume_flag}), surroundings);
  CHECK(refused.code == 2);
  CHECK_THAT(refused.err, contains(name) && contains("trust-volume"));
  check_releases_nothing(witness(name));
}

TEST_CASE_METHOD(host, "a user can vouch for a volume") {
  seem_to_be_on("01021997");
  leader({resume_flag, "--trust-volume"}).stop(SIGKILL);
  leader({resume_flag, "--trust-volume"}).stop(SIGKILL);
  CHECK(witness(" released: ", {"--trust-volume"}).stop(SIGTERM) == 0);
}

TEST_CASE_METHOD(host, "a lock file on a shared volume is refused, unless the user vouches for it") {
  seem_to_be_on("6969");
  const auto refused = support::run({command, "acquire", "--holder=a", "--lock-file", lock}, surroundings);
  CHECK(refused.code == 2);
  CHECK_THAT(refused.err, contains("it is on NFS"));
  CHECK(support::run({command, "acquire", "--holder=a", "--lock-file", lock, "--trust-volume"}, surroundings).code ==
        0);
}

TEST_CASE_METHOD(host, "a leader that starts with its standard streams closed keeps its resume file intact") {
  auto line = contender({resume_flag});
  line.insert(line.begin(), {"sh", "-c", R"(exec "$@" <&- 2>&-)", "sh"});
  const process mute{line};
  expect_event(mute, "started");
  const auto noted = support::read_file(resume);
  CHECK(mute.stop(SIGTERM) == 0);
  CHECK(support::read_file(resume) == noted);
  CHECK(witness("released already").stop(SIGTERM) == 0);
}

TEST_CASE_METHOD(host, "a witness's bad flags exit with 2, and name the fault") {
  const auto refuses = [&](flags given, const std::string& named) {
    given.insert(given.begin(), {command, "witness"});
    const auto result = support::run(given);
    CHECK(result.code == 2);
    CHECK_THAT(result.err, contains(named));
  };
  refuses({}, "--resume-file");
  refuses({"--resume-file", ""}, "--resume-file");
  refuses({"--resume-file", folder.path()}, "not a regular file");
  refuses({resume_flag, "--delay=5"}, "--delay");
  refuses({resume_flag, "--delay=-1s"}, "--delay");
  refuses({resume_flag, "--delay=25h"}, "delay");
  refuses({resume_flag, "--preset=quick"}, "preset");
  refuses({resume_flag, "--delay=20s", "--lease-duration=15s"}, "shorter than the lease duration");
  refuses({resume_flag, "--kubeconfig", folder / "missing"}, "missing");
  refuses({resume_flag, "extra"}, "extra");
}

}  // namespace
