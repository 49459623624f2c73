// `tenure run` with a note, and in planned handovers, on the file lock.

#include <csignal>

#include <chrono>
#include <filesystem>
#include <map>
#include <string>

#include "unit/command/host.hpp"

using namespace command;

namespace {

struct two_wrappers : host {
  /// Its command says `led` if no other copy's processes are left, and then runs `script` beside a daemon.
  [[nodiscard]] process wrapper(const std::string& identity, const std::string& script, const words& flags = {}) const {
    const std::string alone = "exec 9>" + folder / "work" + "; flock -n 9 || exit 99; setsid -f sleep 180; ";
    return process{shell(alone + "echo led >>" + folder / identity + "; " + script,
                         brisk_lease + words{"--identity", identity, "--note", identity + ".example:80"} + flags)};
  }

  [[nodiscard]] bool has_led(const std::string& identity, const std::string& terms) const {
    return eventually([&] { return support::read_file(folder / identity) == terms; });
  }

  [[nodiscard]] process hand_over(const std::string& wait) const { return process{verb("handover", {"--wait", wait})}; }
};

}  // namespace

TEST_CASE_METHOD(two_wrappers, "a planned handover moves the work and the note, and the old leader stays a standby") {
  const bool drains = GENERATE(true, false);
  const words grace{"--grace-period", drains ? "none" : "100ms"};
  const std::string script = (drains ? "" : "trap '' TERM; ") + idle;
  const auto a = wrapper("a", script, grace);
  REQUIRE(a.wait_for_text(stream::out, "up"));
  const auto b = wrapper("b", script, grace);
  REQUIRE(b.wait_for_text(stream::err, "waiting for"));
  CHECK_THAT(support::run(verb("status", {"-o", "json"})).out, contains(R"("note":"a.example:80")"));

  CHECK(hand_over("1m").wait() == 0);
  REQUIRE(b.wait_for_text(stream::out, "up"));
  CHECK_THAT(support::run(verb("status", {"-o", "json"})).out, contains(R"("note":"b.example:80")"));
  REQUIRE(a.wait_for_text(stream::err, "a standby again"));

  SECTION("that can be handed the work again") { CHECK(hand_over("1m").wait() == 0); }
  SECTION("that takes over from a successor that is killed") { b.signal(SIGKILL); }
  CHECK(has_led("a", "led\nled\n"));
}

TEST_CASE_METHOD(two_wrappers, "a standby whose command cannot be executed does not come forward") {
  const auto a = wrapper("a", idle);
  REQUIRE(a.wait_for_text(stream::out, "up"));
  const std::string kind = GENERATE("not in PATH", "no file", "a folder", "not executable");
  const std::map<std::string, std::string> programs{{"not in PATH", "no-such-program"},
                                                    {"no file", folder / "none"},
                                                    {"a folder", folder.path()},
                                                    {"not executable", folder.write("plain", "true")}};
  const process b{verb("run", brisk_lease + words{"--", programs.at(kind)})};
  REQUIRE(b.wait_for_text(stream::err, "waiting for"));
  CHECK(hand_over("1s").wait() == 1);
  CHECK(b.running());
  CHECK(support::read_file(folder / "a") == "led\n");
}

TEST_CASE_METHOD(two_wrappers, "a stop or a loss during a planned handover ends tenure") {
  const auto drained = folder / "drained";
  const auto a =
      wrapper("a", "trap 'echo told; until [ -e " + drained + " ]; do sleep 0.05; done; exit 6' TERM; " + idle,
              {"--grace-period=none"});
  REQUIRE(a.wait_for_text(stream::out, "up"));
  const auto b = wrapper("b", idle);
  const auto asker = hand_over("1m");
  REQUIRE(a.wait_for_text(stream::out, "told"));
  const bool is_lost = GENERATE(false, true);
  if (is_lost) {
    std::filesystem::remove(file);
    REQUIRE(a.wait_for_text(stream::err, " lost: "));
  } else {
    a.signal(SIGTERM);
    await_renewals();
  }
  CHECK_FALSE(std::filesystem::exists(folder / "b"));
  folder.write("drained", "");
  CHECK(a.wait() == (is_lost ? 75 : 6));
}

TEST_CASE_METHOD(two_wrappers, "with --refuse-handover on either side the command is undisturbed") {
  const bool leader_refuses = GENERATE(true, false);
  const auto refusing = [](bool it_does) { return it_does ? words{"--refuse-handover"} : words{}; };
  const auto a = wrapper("a", "trap 'echo told' TERM; " + idle, refusing(leader_refuses));
  REQUIRE(a.wait_for_text(stream::out, "up"));
  const auto b = wrapper("b", idle, refusing(!leader_refuses));
  REQUIRE(b.wait_for_text(stream::err, "waiting for"));
  CHECK(hand_over("2s").wait() == 1);
  await_renewals();
  CHECK(a.out() == "up\n");
  CHECK(b.out().empty());
}
