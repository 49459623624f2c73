// The label's planner alone: exact requests and pauses, and the cases that the simulation does not reach.

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include <tenure/kubernetes/detail/label/label_planner.hpp>

#include "support/catch.hpp"

namespace {

using namespace std::chrono_literals;
namespace kube = tenure::detail::kube;

struct switched_term {
  const bool* is_valid;

  [[nodiscard]] bool valid() const { return *is_valid; }
  [[nodiscard]] static bool finishing() { return false; }
  friend bool operator==(const switched_term&, const switched_term&) = default;
};

using requests = std::vector<std::string>;

/// The planner of the Pod "a", past its start-up.
struct bench {
  bool is_valid = true;
  switched_term term{&is_valid};
  kube::label_planner<switched_term> planner{"a"};
  tenure::instant now{};

  bench() { REQUIRE(serve({}) == requests{"list"}); }

  /// Lets every request that is due succeed. Lists give `bearers`.
  requests serve(const std::vector<kube::label_bearer>& bearers) {
    requests made;
    while (const auto request = planner.next(now)) {
      made.push_back(request->verb == kube::label_verb::list  ? "list"
                     : request->verb == kube::label_verb::put ? "put " + request->pod
                                                              : "remove " + request->pod + '@' + request->if_version);
      planner.take({.bearers = bearers}, now);
    }
    return made;
  }

  /// Answers the next request, which must be due.
  bool answer(kube::label_reply reply) {
    REQUIRE(planner.next(now).has_value());
    return planner.take(std::move(reply), now);
  }
};

}  // namespace

TEST_CASE_METHOD(bench, "a pass removes each other label at its listed version, and then puts ours") {
  planner.lead(term, true);
  CHECK_FALSE(planner.settled());
  auto copy = planner;
  CHECK(serve({{"b", "4"}, {"c", "7"}}) == requests{"list", "remove b@4", "remove c@7", "put a"});
  CHECK(planner.settled());
  CHECK(planner.wake_at() == tenure::never);

  planner = std::move(copy);
  CHECK(serve({{"a", "2"}, {"b", "4"}}) == requests{"list", "remove b@4"});
}

TEST_CASE_METHOD(bench, "a pass that is under way does not act on a wish that has been taken back") {
  planner.lead(term, true);
  answer({.bearers = {{"b", "4"}}});
  SECTION("by clear") {
    planner.lead(term, false);
    CHECK(serve({{"b", "4"}}) == requests{"list", "remove b@4"});
  }
  SECTION("by the destructor") {
    planner.withdraw();
    CHECK(serve({{"b", "4"}}) == requests{"list"});
  }
}

TEST_CASE_METHOD(bench, "calling show again does not hold up the pass that is under way") {
  planner.lead(term, true);
  answer({});
  planner.lead(term, true);
  CHECK(serve({{"a", "2"}}) == requests{"put a", "list"});
}

TEST_CASE_METHOD(bench, "a modified Pod calls for a pass only if it should not have the label") {
  CHECK(planner.hear(kube::label_news::modified, "b") == 0s);
  CHECK(planner.hear(kube::label_news::modified, "a") == 200ms);
  CHECK(serve({{"a", "2"}}) == requests{"list", "remove a@2"});

  planner.lead(term, true);
  serve({});
  CHECK(planner.hear(kube::label_news::modified, "a") == 0s);
  CHECK(planner.hear(kube::label_news::modified, "b") == 200ms);
  CHECK(serve({{"a", "3"}, {"b", "4"}}) == requests{"list", "remove b@4"});
}

TEST_CASE_METHOD(bench, "the labels are not settled once the term has lapsed, even before finish is signalled") {
  planner.lead(term, true);
  serve({});
  is_valid = false;
  CHECK_FALSE(planner.settled());
  CHECK(serve({{"a", "2"}}) == requests{"list", "remove a@2"});
  CHECK(planner.settled());
}

TEST_CASE_METHOD(bench, "a Pod that is gone counts as cleared, but not as labelled") {
  planner.lead(term, true);
  answer({.bearers = {{"b", "4"}}});
  CHECK(answer({kube::label_outcome::not_found}));
  CHECK_FALSE(answer({kube::label_outcome::not_found}));
  CHECK(serve({}).empty());
  CHECK_FALSE(planner.settled());
}

TEST_CASE_METHOD(bench, "the pause after a failure doubles up to two seconds, and starts again after a whole pass") {
  const auto pause_after_failure = [&](tenure::duration retry_after) {
    answer({.outcome = kube::label_outcome::failed, .retry_after = retry_after});
    const auto failed_at = std::exchange(now, planner.wake_at());
    return now - failed_at;
  };
  planner.lead(term, true);
  for (const auto expected : {50ms, 100ms, 200ms, 400ms, 800ms, 1600ms, 2000ms, 2000ms}) {
    CHECK(pause_after_failure(0s) == expected);
  }
  CHECK(pause_after_failure(9s) == 9s);
  serve({});
  planner.withdraw();
  CHECK(pause_after_failure(0s) == 50ms);
}
