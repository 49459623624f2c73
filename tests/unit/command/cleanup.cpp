// The clean-up command. The work makes a file that only the clean-up removes, and a successor fails if it finds that.

#include <csignal>

#include <filesystem>
#include <string>

#include "unit/command/host.hpp"

using namespace command;

namespace {

struct cleaned_host : host {
  std::string address = folder / "address";
  words cleanup{"--cleanup-command", "sleep 0.2; rm " + address + "; echo cleaned $TENURE_TOKEN $TENURE_EXIT_CODE >&2"};

  [[nodiscard]] process lead(const words& flags) const {
    process leader{shell("touch " + address + "; " + stubborn, flags + cleanup)};
    REQUIRE(leader.wait_for_text(stream::out, "grandchild="));
    return leader;
  }

  [[nodiscard]] process follow(const words& flags) const {
    process rival{shell("test ! -e " + address, flags)};
    REQUIRE(rival.wait_for_text(stream::err, "waiting for"));
    return rival;
  }
};

}  // namespace

TEST_CASE_METHOD(cleaned_host, "the clean-up runs before the release, however the work is ended") {
  const auto leader = lead(long_lease + words{"--grace-period=100ms"});
  const auto rival = follow(long_lease);
  SECTION("past the grace period") {
    CHECK(leader.stop(SIGTERM) == 70);
    CHECK_THAT(leader.err(), contains(" 137\n"));
  }
  SECTION("with tenure") { leader.signal(SIGKILL); }
  SECTION("with the keeper") {
    ::kill(keeper_of(leader), SIGKILL);
    CHECK(leader.wait() == 1);
  }
  CHECK(rival.wait() == 0);
}

TEST_CASE_METHOD(cleaned_host, "the clean-up of a frozen leader ends before a rival may start") {
  const words timings{"--lease-duration=8s", "--renew-deadline=2s", "--retry-period=1s"};
  const auto leader = lead(timings);
  const auto rival = follow(timings);
  leader.freeze();
  CHECK(rival.wait() == 0);
  leader.thaw();
  CHECK(leader.wait() == 75);
}

TEST_CASE_METHOD(host, "a clean-up that hangs is killed before a rival may start") {
  const words timings{"--lease-duration=5s", "--renew-deadline=2s", "--retry-period=1s"};
  const process leader{shell(idle, timings + words{"--cleanup-timeout=1h", "--cleanup-command", marked("sleep 600")})};
  REQUIRE(leader.wait_for_text(stream::out, "up"));
  const auto rival = successor(timings);
  leader.freeze();
  CHECK(rival.wait() == 0);
  leader.thaw();
  CHECK(leader.wait() == 75);
  CHECK_THAT(leader.err(), contains("the clean-up ran out of time"));
}

TEST_CASE_METHOD(host, "a clean-up that fails or overruns is no success, and hides no failure of the command") {
  const auto code_of = [&](const std::string& script, const words& flags) {
    return support::run(shell(script, long_lease + words{"--cleanup-command"} + flags)).code;
  };
  CHECK(code_of("true", {"test $TENURE_EXIT_CODE = 0"}) == 0);
  CHECK(code_of("true", {"false"}) == 1);
  CHECK(code_of("exit 3", {"false"}) == 3);
  CHECK(code_of("true", {"sleep 600", "--cleanup-timeout=50ms"}) == 1);
  CHECK(is_released());
}

TEST_CASE_METHOD(host, "a clean-up whose supervisor is killed ends before the release") {
  const auto line = marked("echo $PPID is the cleaner >&2; sleep 600");
  const process leader{shell("true", long_lease + words{"--cleanup-timeout=1h", "--cleanup-command", line})};
  const auto cleaner = std::stoi(leader.wait_for_text(stream::err, "is the cleaner").value());
  const auto rival = successor();
  ::kill(cleaner, SIGKILL);
  CHECK(rival.wait() == 0);
  CHECK(leader.wait() == 1);
}
