// The parts of `tenure run` that can be tested alone. This program becomes a subreaper, so it has no other tests.

#include <spawn.h>
#include <unistd.h>
#include <csignal>

#include <algorithm>
#include <array>
#include <chrono>
#include <string>

#include "cli/run/health_monitor.hpp"
#include "cli/run/process_tree.hpp"
#include "support/catch.hpp"
#include "support/fixture/process.hpp"
#include "support/scratch.hpp"

using namespace cli::wrapper;
using namespace std::chrono_literals;

namespace {

using action = health_monitor::action;
constexpr tenure::instant start{100s};

/// Runs the next check, and gives its time.
tenure::duration check(health_monitor& monitor, bool passes) {
  const auto due = monitor.wake_at();
  REQUIRE(monitor.tick(due - 1ns) == action::none);
  REQUIRE(monitor.tick(due) == action::start_check);
  monitor.finish(passes);
  return due - start;
}

/// A child of this thread.
pid_t spawn_shell(std::string script) {
  std::string name = "sh";
  std::string flag = "-c";
  const std::array<char*, 4> arguments{name.data(), flag.data(), script.data(), nullptr};
  pid_t id = 0;
  REQUIRE(::posix_spawnp(&id, "sh", nullptr, nullptr, arguments.data(), ::environ) == 0);
  return id;
}

auto count_named(const process_tree& tree, const std::string& name) {
  return std::ranges::count(tree.running().processes, name, &process::name);
}

bool kill_tree(process_tree& tree) {
  return support::eventually([&] {
    tree.kill_all();
    tree.reap();
    return tree.has_ended();
  });
}

}  // namespace

TEST_CASE("only failures in a row are unhealthy") {
  health_monitor monitor{{.command = "x", .period = 2s, .timeout = 1s}, start};
  CHECK(check(monitor, false) == 2s);
  CHECK(check(monitor, false) == 4s);
  CHECK_FALSE(monitor.is_up());
  CHECK(check(monitor, true) == 6s);
  CHECK(monitor.is_up());
  for (int failure = 0; failure < 3; ++failure) {
    CHECK_FALSE(monitor.is_unhealthy());
    check(monitor, false);
  }
  CHECK(monitor.is_unhealthy());
}

TEST_CASE("a check has failed at its timeout, and the next is a period after its start") {
  health_monitor monitor{{.command = "x", .period = 2s, .timeout = 1s}, start};
  REQUIRE(monitor.tick(start + 2s) == action::start_check);
  CHECK(monitor.wake_at() == start + 3s);
  CHECK(monitor.tick(start + 3s) == action::cancel_check);
  CHECK(monitor.failures() == 1);
  CHECK(monitor.wake_at() == start + 4s);
}

TEST_CASE("the start period excuses failures until it is over or a check has passed") {
  health_monitor monitor{{.command = "x", .period = 20s, .timeout = 1s, .failures = 1, .start_period = 2s}, start};
  CHECK(check(monitor, false) == 500ms);
  CHECK(check(monitor, false) == 1s);
  const bool passes = GENERATE(true, false);
  check(monitor, passes);
  CHECK_FALSE(monitor.is_unhealthy());
  CHECK(check(monitor, false) == (passes ? 21500ms : 2s));
  CHECK(monitor.is_unhealthy());
}

TEST_CASE("without a health command nothing is ever due") {
  const health_monitor monitor{{}, start};
  CHECK(monitor.wake_at() == tenure::never);
  CHECK(monitor.is_up());
}

TEST_CASE("every descendant is found and killed, with or without the kernel's lists of children") {
  const auto source = GENERATE(best_child_source(), child_source::whole_table);
  const support::scratch folder;
  const pid_t earlier = spawn_shell("exec sleep 180");
  process_tree tree{source};
  const support::process other_threads_child{{"sleep", "180"}};
  if (source == child_source::whole_table) tree.spare(other_threads_child.id());  // The table names no thread.

  const auto odd = folder / "a) Z 1 (b";
  spawn_shell("cp $(command -v sleep) '" + odd + "'; setsid -f '" + odd + "' 180; " +
              "setsid " TENURE_BIN_DIR "/unruly threads >/dev/null & timeout 180 sh -c 'sleep 180; :'; :");
  CHECK(support::eventually([&] {
    return count_named(tree, "a) Z 1 (b") == 1 && count_named(tree, "unruly") == 2 && count_named(tree, "sleep") == 1;
  }));
  CHECK(kill_tree(tree));
  CHECK(other_threads_child.running());
  CHECK(is_own_child(earlier));

  ::kill(earlier, SIGKILL);
  CHECK(support::eventually([&] {
    tree.reap();
    return !is_own_child(earlier);
  }));
}

TEST_CASE("a process that has been given a descendant's id gets no signal") {
  process_tree tree;
  spawn_shell("sleep 180; :");
  REQUIRE(support::eventually([&] { return count_named(tree, "sleep") == 1; }));
  const process present = tree.running().processes.back();
  process predecessor = present;
  --predecessor.began;
  signal_process(predecessor, SIGKILL);
  signal_process(present, SIGSTOP);
  const auto status = "/proc/" + std::to_string(present.id) + "/status";
  CHECK(support::eventually([&] { return support::read_file(status).find("(stopped)") != std::string::npos; }));
  CHECK(kill_tree(tree));
}
