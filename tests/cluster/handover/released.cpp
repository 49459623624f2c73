// Handovers and notes beside replicas of the last release, as in a rolling upgrade and its rollback.

#include <csignal>

#include <string>

#include "rivals.hpp"

namespace handover_test {

constexpr const char* released_contender = TENURE_BIN_DIR "/released-contender";

TEST_CASE("a released leader hands over on request, and a released standby comes forward") {
  const std::string store = GENERATE("a lock file", "a Lease");
  CAPTURE(store);
  rivals here{store};
  const auto& old = here.start("old", {}, released_contender);
  const auto& fresh = here.start("new", {"--note=new's"});
  const auto unanswered = support::run(here.command("handover", {"--to=absent", "--wait=3s"}));
  CHECK(unanswered.code == 1);
  CHECK_THAT(unanswered.err, support::contains("no_successor"));
  check_undisturbed(old);

  CHECK(support::run(here.command("handover")).code == 0);
  support::expect_event(fresh, "started");
  CHECK(here.status()["note"] == "new's");

  const auto asked_at = support::monotonic_now();
  CHECK(support::run(here.command("handover", {"--to=old"})).code == 0);
  support::expect_event(old, "started", {.after = asked_at});
  CHECK(here.status()["note"] != "new's");

  CHECK(old.stop(SIGTERM) == 0);
  support::expect_event(fresh, "started", {.after = asked_at});
  here.check_terms(4);
}

TEST_CASE("a note is shown only for its own term, whichever version resumes") {
  const std::string store = GENERATE("a lock file", "a Lease");
  const bool released_first = GENERATE(false, true);
  CAPTURE(store, released_first);
  rivals here{store};
  const support::scratch folder;
  const auto resume = "--resume-file=" + folder / "resume";
  const auto& first =
      here.start("same", {"--note=of the first term", resume}, released_first ? released_contender : todays_contender);
  support::expect_event(first, "started");
  CHECK(here.status()["note"] == "of the first term");
  first.stop(SIGKILL);

  support::expect_event(here.start("same", {resume}, released_first ? todays_contender : released_contender),
                        "started");
  CHECK(here.status()["holder"] == "same");
  CHECK(here.status()["note"] != "of the first term");
}

}  // namespace handover_test
