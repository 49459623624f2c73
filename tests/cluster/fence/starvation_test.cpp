// The fence and Events, when no thread can be had.

#include <condition_variable>
#include <future>
#include <mutex>
#include <optional>

#include <tenure/kubernetes/object_events.hpp>
#include <tenure/manager.hpp>
#include <tenure/testing/fake_locks.hpp>

#include "common.hpp"
#include "support/shortage.hpp"

namespace kube_test {

TEST_CASE("a term passes the fence once there is a thread for its requests") {
  const fenced_shop here;
  const auto own = here.as_operator();
  std::optional<shortage::plan> no_threads{std::in_place, shortage::resource::threads, 1, shortage::for_good};
  const replica leader{here.own.lease("x"), [&](const tenure::term& term) {
                         const shortage::acting_as starved{true};
                         fenced_shop::fence_of(own)(term);
                       }};
  REQUIRE(eventually([] { return shortage::refusals() > 3; }));
  CHECK(leader.terms.size() == 0);
  no_threads.reset();
  body_of(here.write(k8s::client{own}.bound_to(leader.term()), "at last"));
}

TEST_CASE("a manager hears a stop though its terms wait for their work on every thread that it can have") {
  const collected<bool> heard;
  std::atomic<int> waiting{0};
  const auto await_finish = [&](const tenure::term& term) {
    ++waiting;
    std::mutex mutex;
    std::unique_lock lock{mutex};
    std::condition_variable_any{}.wait_for(lock, term.finish_token(), 20s, [] { return false; });
    heard(term.finish_token().stop_requested());
  };
  tenure::manager manager{tenure::testing::fake_locks{},
                          {.grace_period = patience, .on_event = {}, .before_work = await_finish}};
  for (char name = 'a'; name <= 'z'; ++name) {
    manager.add({name}, [](const tenure::term& term) { term.wait(); }, {.lease = {.name = {name}}});
  }
  const shortage::plan few_threads{shortage::resource::threads, 12, shortage::for_good};
  auto ended = std::async(std::launch::async, [&] {
    const shortage::acting_as starved{true};
    return manager.run({});
  });
  CHECK(eventually([&] { return shortage::refusals() > 0 && waiting > 0; }));
  manager.request_stop();
  CHECK(ended.get().exit_code() == 0);
  CHECK(std::ranges::count(heard.all(), false) == 0);
}

TEST_CASE("Events that found no thread are written once there is one") {
  const shop here;
  const auto object = body_of(here.admin.get(here.maps, "data"));
  const k8s::object_events events{here.admin, "shop"};
  const auto stored = [&] { return body_of(here.admin.list({"v1", "events", here.space}))["items"].size(); };
  {
    const shortage::acting_as starved{true};
    const shortage::plan no_threads{shortage::resource::threads, 1, shortage::for_good};
    events.normal(object, "Starved", "");
    CHECK_FALSE(events.flush(1ms));
  }
  SECTION("at the next Event") {
    events.normal(object, "Fed", "");
    CHECK(eventually([&] { return stored() == 2; }, 20s));
  }
  SECTION("at a flush") {
    CHECK(events.flush(20s));
    CHECK(stored() == 1);
  }
}

}  // namespace kube_test
