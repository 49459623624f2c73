// Signals, forks, overruns and resuming, in real processes. Their lease lasts an hour, so nothing here is a timeout.

#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include <tenure/resume.hpp>
#include <tenure/resume/detail/format.hpp>

#include "support/scratch.hpp"
#include "unit/core/rig.hpp"

namespace {

using support::stream;

constexpr const char* awkward = TENURE_BIN_DIR "/awkward-process";

support::process leading(std::vector<std::string> arguments) {
  support::process child{std::move(arguments)};
  REQUIRE(child.wait_for_text(stream::out, "started"));
  return child;
}

bool was_released(const support::process& child) { return child.err().find("released the lease") != std::string::npos; }

/// It reports another leader, which it would not do for a term that it is about to resume.
void check_waits(const std::string& lock, const std::string& resume) {
  const support::process successor{{awkward, "polite", lock, resume}};
  REQUIRE(successor.wait_for_text(stream::out, "leader "));
  CHECK(successor.stop(SIGTERM) == 0);
  CHECK_THAT(successor.err(), !support::contains("started_leading"));
}

}  // namespace

TEST_CASE("SIGTERM and SIGINT stop in good order, although a thread ran before main") {
  const support::scratch folder;
  const auto child = leading({awkward, "polite", folder / "lock"});
  CHECK(child.stop(GENERATE(SIGTERM, SIGINT)) == 0);
  CHECK(was_released(child));
  CHECK(child.err().ends_with("ended with code 0\n"));
}

TEST_CASE("SIGTERM stops PID 1") {
  // With a /proc of its own, as in a container. A leak checker would otherwise look for our threads in the real init.
  const std::vector<std::string> as_init{"unshare", "--user",       "--map-root-user", "--pid",
                                         "--fork",  "--kill-child", "--mount-proc"};
  auto command = as_init;
  command.emplace_back("true");
  if (!support::find_program("unshare") || support::run(command).code != 0) {
    support::skip("this machine allows no PID namespace");
    return;
  }
  const support::scratch folder;
  command = as_init;
  command.insert(command.end(), {awkward, "polite", folder / "lock"});
  const auto parent = leading(command);
  const auto id = std::to_string(parent.id());
  ::kill(std::stoi(support::read_file("/proc/" + id + "/task/" + id + "/children")), SIGTERM);
  CHECK(parent.wait() == 0);
  CHECK(was_released(parent));
}

TEST_CASE("a second signal exits at once, without releasing") {
  const support::scratch folder;
  const auto child = leading({awkward, "deaf", folder / "lock"});
  child.signal(SIGTERM);
  REQUIRE(child.wait_for_text(stream::out, "stopping"));
  CHECK(child.stop(SIGTERM) == 1);
  CHECK_FALSE(was_released(child));
}

TEST_CASE("work that ignores its stop ends the process with 70, even if the handler hangs") {
  const support::scratch folder;
  const auto child = leading({awkward, "overrun", folder / "lock"});
  CHECK(child.stop(SIGTERM) == 70);
  CHECK_THAT(child.err(), support::contains("\"the work function\" still running after the grace period"));
  CHECK_THAT(child.out(), support::contains("handler the work function"));
  CHECK_FALSE(was_released(child));
}

TEST_CASE("a program that work starts has no signal blocked") {
  const support::scratch folder;
  const support::process child{
      {awkward, "script", folder / "lock"},
      {.environment = {"SCRIPT=exec awk '/SigBlk/ {print; fflush(); system(\"sleep 600\")}' /proc/self/status"}}};
  CHECK(child.wait_for_text(stream::out, "SigBlk") == "SigBlk:\t0000000000000000");
}

TEST_CASE("an overrun ends the programs that work has started, orphans and the next one too") {
  const support::scratch folder;
  const auto marker = folder / "running";
  const auto script = "SCRIPT=exec 9>" + marker + "; flock -s 9; setsid -f sleep 120 >&- 2>&-; echo started; sleep 120";
  const support::process child{{awkward, "script", folder / "lock"}, {.environment = {script}}};
  REQUIRE(child.wait_for_text(stream::out, "started"));
  child.signal(SIGTERM);
  CHECK(support::run({"flock", "-w", "60", marker, "true"}).code == 0);
  CHECK(child.wait() == 70);
  CHECK(support::run({"flock", "-w", "60", marker, "true"}).code == 0);
}

TEST_CASE("an overrun spares a stranger, although the process's limit on locks has become the same as that one's") {
  const support::scratch folder;
  const support::process stranger{{"sleep", "600"}};
  const auto child = leading({awkward, "overrun", folder / "lock"});
  // No other process has this limit, so a fault here kills only the stranger.
  const rlimit shared{1'000'000'000 + static_cast<rlim_t>(stranger.id()), RLIM_INFINITY};
  for (const pid_t id : {stranger.id(), child.id()}) REQUIRE(::prlimit(id, RLIMIT_LOCKS, &shared, nullptr) == 0);
  CHECK(child.stop(SIGTERM) == 70);
  CHECK(stranger.stop(SIGTERM) == 128 + SIGTERM);
}

TEST_CASE("a second signal in the midst of an overrun's exit does not hold it up") {
  const support::scratch folder;
  const auto child = leading({awkward, "signalled-exit", folder / "lock"});
  CHECK(child.stop(SIGTERM, std::chrono::seconds{30}) == 70);
  CHECK_THAT(child.out(), support::contains("signalling the exit"));
}

TEST_CASE("nobody resumes a term while a program that its work started lives") {
  const support::scratch folder;
  const support::process first{{awkward, "script", folder / "lock", folder / "resume"},
                               {.environment = {"SCRIPT=echo started $$; exec sleep 120 >&- 2>&-"}}};
  const auto started = first.wait_for_text(stream::out, "started ");
  REQUIRE(started);
  first.signal(SIGKILL);
  REQUIRE(
      support::eventually([&] { return !std::filesystem::exists("/proc/" + std::to_string(first.id()) + "/fd/0"); }));
  check_waits(folder / "lock", folder / "resume");
}

TEST_CASE("shared libraries with hidden symbols and their program all see one signal") {
  CHECK(leading({awkward, "libraries"}).stop(SIGTERM) == 0);
}

TEST_CASE("a full stderr holds up no exit, whatever observer writes to it") {
  const support::scratch folder;
  CHECK(leading({awkward, "full-stderr", folder / "lock"}).stop(SIGTERM) == 0);
  CHECK_THAT(support::read_file(folder / "lock"), support::contains("holder: \"\""));
}

TEST_CASE("a stderr whose reader has gone ends no process") {
  const support::scratch folder;
  CHECK(leading({awkward, "broken-stderr", folder / "lock"}).stop(SIGTERM) == 0);
}

TEST_CASE("with stderr closed, no log line lands in a file of ours") {
  const support::scratch folder;
  CHECK(leading({awkward, "closed-stderr", folder / "lock", folder / "resume"}).stop(SIGTERM) == 0);
  CHECK(tenure::detail::parse_resume_notes(support::read_file(folder / "resume")));
  CHECK_THAT(support::read_file(folder / "lock"), support::contains("holder: \"\""));
}

TEST_CASE("a forked child neither stops nor releases its parent") {
  const support::scratch folder;
  const auto result = support::run({awkward, "fork", folder / "lock"});
  CHECK(result.code == 0);
  CHECK_THAT(result.out, support::contains("children 0 "));
  CHECK_THAT(result.out, !support::contains("stopped us"));
  // ThreadSanitizer runs no signal handler in the child of a process that has threads.
  if (std::getenv("TSAN_OPTIONS") == nullptr) CHECK_THAT(result.out, support::contains("children 0 143\n"));
}

TEST_CASE("a successor resumes only with proof that its predecessor is dead") {
  const support::scratch folder;
  const auto lock = folder / "lock";
  const auto resume = folder / "resume";
  const auto first = leading({awkward, "polite", lock, resume});

  SECTION("dead, again and again") {
    first.stop(SIGKILL);
    for (int i = 0; i < 3; ++i) leading({awkward, "polite", lock, resume}).stop(SIGKILL);
  }
  SECTION("alive") { check_waits(lock, resume); }
  SECTION("frozen") {
    first.freeze();
    check_waits(lock, resume);
  }
  SECTION("a copy") {
    std::filesystem::copy(resume, folder / "copy");
    SECTION("beside it") { check_waits(lock, folder / "copy"); }
    SECTION("in its place") {
      std::filesystem::rename(folder / "copy", resume);
      check_waits(lock, resume);
    }
  }
  SECTION("missing") {
    first.stop(SIGKILL);
    std::filesystem::remove(resume);
    check_waits(lock, resume);
  }
  SECTION("cut short") {
    first.stop(SIGKILL);
    std::filesystem::resize_file(resume, std::filesystem::file_size(resume) - 3);
    check_waits(lock, resume);
  }
  SECTION("the lease has moved on") {
    first.stop(SIGTERM);
    const auto second = leading({awkward, "polite", lock});
    check_waits(lock, resume);
  }
}

TEST_CASE("a resume file that is something else is left alone, and one that cannot be opened is refused") {
  const support::scratch folder;
  const auto child = leading({awkward, "polite", folder / "lock", folder.write("data", "precious")});
  CHECK(child.wait_for_text(stream::err, "it holds something else"));
  CHECK(support::read_file(folder / "data") == "precious");
  CHECK_THROWS_WITH(tenure::open_resume_file(folder / "no/such"),
                    support::contains("no/such\" cannot be used: No such"));
  CHECK_THROWS_AS(tenure::open_resume_file("/dev/null"), tenure::settings_error);
}
