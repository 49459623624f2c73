// The second day on the fake API, and what takes a lagging cache or a rival.

#include <type_traits>

#include "second_day.hpp"
#include "support/scratch.hpp"

namespace widgets {

static_assert(!std::is_convertible_v<const char*, k8s::condition_status>, "\"False\" would be true");

TEST_CASE_METHOD(workshop, "children on the fake API") { check_children(server); }

TEST_CASE_METHOD(workshop, "a child is marked as in the sample") {
  const auto sample = json::parse(support::read_file(TENURE_SOURCE_DIR "/tests/formats/ensured-child-v1.json"));
  const k8s::resource maps{"v1", "configmaps"};
  json made;
  const auto reconcile = [&](k8s::request& r) {
    r.object["metadata"]["uid"] = sample["metadata"]["ownerReferences"][0]["uid"];  // It is part of the digest.
    made = r.ensure(maps, {{"metadata", {{"name", "child"}}}, {"data", sample["data"]}});
  };
  make({"a"});
  tenure::testing::controller_harness harness{server,
                                              {k8s::controller{cache, widget_kind, {.owns = {maps}}, reconcile}}};
  harness.settle();
  CHECK(made["metadata"]["annotations"] == sample["metadata"]["annotations"]);
}

TEST_CASE_METHOD(workshop, "calls on the fake API") { check_calls(server); }

TEST_CASE_METHOD(workshop, "a password that the reconciler has not seen is not replaced") {
  owner_site at{server};
  int made = 0;
  const auto keep_password = [&](k8s::request& r) {
    auto wanted = labelled(secret({{"password", std::to_string(++made)}}), {{"ours", "1"}});
    if (const auto found = r.cache.get(at.secrets, "child")) {
      wanted.erase("stringData");
      wanted["data"] = found->at("data");
    }
    r.ensure(at.secrets, wanted);
  };
  const std::vector<k8s::selection> owns{{at.secrets, "ours"}};
  using replica = decltype(at)::replica;
  bool leads = false;
  replica late{at, owns, [&](k8s::request& r) { leads ? keep_password(r) : void(); }};
  late.harness.settle();
  late.harness.end_term();
  replica{at, owns, keep_password}.harness.settle();

  SECTION("since its cache lags") { server.hold_watches(); }
  SECTION("since its label was removed") {
    must(api.patch(at.secrets, "child", {{"metadata", {{"labels", nullptr}}}}));
  }
  leads = true;
  late.harness.settle();
  CHECK(late.harness.take_errors().size() == 1);
  server.hold_watches(false);
  late.harness.advance(1h);
  CHECK(late.harness.take_errors().empty());
  CHECK(must(api.get(at.secrets, "child"))["data"] == json{{"password", "MQ=="}});
}

TEST_CASE_METHOD(workshop, "nor is one that its search did not find") {
  owner_site at{server};
  int made = 0;
  const auto keep_password = [&](k8s::request& r) {
    if (!must(r.api.list(at.secrets, {"ours"}))["items"].empty()) return;
    r.ensure(at.secrets, labelled(secret({{"password", std::to_string(++made)}}), {{"ours", "1"}}));
  };
  at.run(at.secrets, keep_password);
  must(api.patch(at.secrets, "child", {{"metadata", {{"labels", nullptr}}}}));
  decltype(at)::replica{at, {at.secrets}, keep_password}.harness.advance(1h);
  CHECK(must(api.get(at.secrets, "child"))["data"] == json{{"password", "MQ=="}});
}

TEST_CASE_METHOD(workshop, "nothing is pruned or adopted for an owner that has changed meanwhile") {
  owner_site at{server};
  at.ensure(at.maps, config_map("child"));
  must(api.create(at.maps, config_map("orphan")));
  const bool prunes = GENERATE(true, false);
  bool is_first = true;
  const auto writes = at.run(at.maps, [&](k8s::request& r) {
    if (!std::exchange(is_first, false)) return;
    must(api.patch(at.widgets, "a", {{"spec", {{"size", 2}}}}));
    prunes ? void(r.prune(at.maps)) : void(r.ensure(at.maps, config_map("orphan"), {.adopt = true}));
  });
  CHECK(writes.empty());
  CHECK_THAT(at.errors.at(0), contains("has changed since"));
}

TEST_CASE_METHOD(workshop, "a write that changes nothing does not hide another's edit from a failing call") {
  const owner_site at{server};
  decltype(at)::replica one{at, {}, [&](k8s::request& r) {
                              must(api.patch(at.widgets, "a", {{"spec", {{"size", 2}}}}));
                              must(r.api.patch_status(at.widgets, "a", json::object()));
                              throw k8s::lasting_error{"no"};
                            }};
  CHECK(one.harness.settle() == 2);
}

TEST_CASE_METHOD(workshop, "our own changes of a Secret are no fight") {
  const owner_site at{server};
  decltype(at)::replica one{at, {at.secrets}, [&](k8s::request& r) {
                              r.ensure(at.secrets, secret({{"size", r.object["spec"]["size"].dump()}}));
                            }};
  for (int size = 0; size < 20; ++size) {
    must(api.patch(at.widgets, "a", {{"spec", {{"size", size}}}}));
    one.harness.settle();
  }
  CHECK(one.harness.take_errors().empty());
}

TEST_CASE_METHOD(workshop, "a fight over a field backs off, and names the other writer") {
  const owner_site at{server};
  decltype(at)::replica one{at, {at.maps}, [&](k8s::request& r) { r.ensure(at.maps, config_map("child")); }};
  for (int round = 0; round < 600; ++round) {
    one.harness.advance(100ms);
    must(api.apply(at.maps, config_map("child", {{"a", "theirs"}}), {.field_manager = "rival", .force = true}));
  }
  CHECK(one.log->sent.take().size() < 16);
  CHECK_THAT(one.harness.take_errors().at(0), contains(R"("rival" keeps changing /data/a)"));
  one.harness.advance(1h);
  CHECK(must(api.get(at.maps, "child"))["data"] == json{{"a", "1"}});
}

TEST_CASE_METHOD(workshop, "each deletion between two terms gets its call, once") {
  constexpr std::size_t count = 1000;
  for (std::size_t i = 0; i < count; ++i) make({std::to_string(i)});
  make({"stays"});
  tenure::testing::controller_harness harness{server, {recorder()}};
  harness.settle();
  harness.end_term();
  for (std::size_t i = 0; i < count; ++i) must(api.remove(widget_kind, std::to_string(i)));
  for (int size = 2; size < 200; ++size) resize("stays", size);
  calls.take();
  harness.settle();
  CHECK(std::ranges::count_if(calls.take(), [](const auto& call) { return call.ends_with(" gone"); }) == count);
  harness.end_term();
  CHECK(harness.settle() == 1);
}

TEST_CASE_METHOD(workshop, "a child with a generated name is not made again by a successor whose cache lags") {
  const owner_site at{server};
  const auto make_one = [&](k8s::request& r) {
    if (!r.cache.list(at.maps).empty()) return;
    json child{{"metadata", {{"generateName", "child-"}}}};
    k8s::set_controller(child, r.object);
    must(r.api.create(at.maps, child));
  };
  using replica = decltype(at)::replica;
  bool leads = false;
  replica late{at, {at.maps}, [&](k8s::request& r) { leads ? make_one(r) : void(); }};
  late.harness.settle();
  late.harness.end_term();
  replica{at, {at.maps}, make_one}.harness.settle();
  server.hold_watches();
  leads = true;
  late.harness.advance(1min);
  CHECK(must(api.list(at.maps))["items"].size() == 1);
}

TEST_CASE_METHOD(workshop, "our deletion of a name that was made again takes the older object from the cache") {
  const owner_site at{server};
  must(api.create(at.maps, config_map("m")));
  std::optional<bool> is_cached;
  decltype(at)::replica one{at, {at.maps}, [&](k8s::request& r) {
                              must(api.remove(at.maps, "m"));
                              must(api.create(at.maps, config_map("m")));
                              must(r.api.remove(at.maps, "m"));
                              is_cached = r.cache.get(at.maps, "m").has_value();
                            }};
  one.harness.settle();
  CHECK(is_cached == false);
}

}  // namespace widgets
