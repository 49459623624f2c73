// Handovers and notes beside replicas of version 0.1, as in a rolling upgrade and its rollback.

#include <csignal>

#include <string>

#include "site.hpp"

namespace handover_test {

constexpr const char* released_contender = TENURE_BIN_DIR "/released-contender";

TEST_CASE("a released leader is undisturbed by a request, and a released standby does not come forward") {
  const std::string store = GENERATE("a lock file", "a Lease");
  CAPTURE(store);
  site here{store};
  const auto& old = here.start("old", {}, released_contender);
  const auto& fresh = here.start("new", {"--note=new's"});
  const auto ignored = support::run(here.command("handover"));
  CHECK(ignored.code == 1);
  CHECK_THAT(ignored.err, support::contains("it runs Tenure 0.1"));
  check_undisturbed(old);

  CHECK(old.stop(SIGTERM) == 0);
  support::expect_event(fresh, "started");
  here.start("old", {}, released_contender);
  const auto unanswered = support::run(here.command("handover", {"--to=old", "--wait=3s"}));
  CHECK(unanswered.code == 1);
  CHECK_THAT(unanswered.err, support::contains("no_successor"));
  check_undisturbed(fresh);
  here.check_terms(2);
}

TEST_CASE("a note that a released replica carries along is not shown for its term") {
  const std::string store = GENERATE("a lock file", "a Lease");
  CAPTURE(store);
  site here{store};
  const support::scratch folder;
  const auto resume = "--resume-file=" + folder / "resume";
  const auto& fresh = here.start("same", {"--note=of the first term", resume});
  support::expect_event(fresh, "started");
  CHECK(here.status()["note"] == "of the first term");
  fresh.stop(SIGKILL);

  support::expect_event(here.start("same", {resume}, released_contender), "started");
  CHECK(here.status()["holder"] == "same");
  CHECK(here.status()["note"] != "of the first term");
}

}  // namespace handover_test
