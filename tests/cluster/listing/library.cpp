// Staleness, and the listing of lock files and of the fake API's Leases.

#include <sys/stat.h>

#include <chrono>
#include <string>

#include <tenure/kubernetes/fake_api.hpp>
#include <tenure/kubernetes/listing.hpp>
#include <tenure/lock/file_lock.hpp>
#include <tenure/steps.hpp>
#include <tenure/steps/file_listing.hpp>
#include <tenure/testing/fake_locks.hpp>

#include "cluster/listing/common.hpp"

namespace listing_test {

using namespace std::chrono_literals;

TEST_CASE("a holder is stale once its duration has passed, if the record tells") {
  using tenure::steps::is_stale;
  const tenure::wall_time then{1000s};
  CHECK_FALSE(is_stale({"a", 15s, then - 1h, then}, then + 15s - 1us));
  CHECK(is_stale({"a", 15s, then - 1h, then}, then + 15s));
  CHECK(is_stale({"never renewed", 15s, then}, then + 15s));
  CHECK_FALSE(is_stale({"", 15s, then, then}, then + 1h));
  CHECK_FALSE(is_stale({"no duration", 0s, then, then}, then + 1h));
  CHECK_FALSE(is_stale({"no time", 15s}, then + 1h));
}

TEST_CASE("a folder's listing has its locks, damaged ones too, and names the other files") {
  const support::scratch folder;
  for (const std::string name : {"b", "a", ".hidden"})
    REQUIRE(tenure::steps::acquire(tenure::file_lock{folder / name}, name));
  REQUIRE(tenure::steps::release(tenure::file_lock{folder / "b"}, "b"));
  const auto whole = support::read_file(folder / "a");
  folder.write("cut short", whole.substr(0, whole.size() / 2));
  folder.write(".a.tenure-0123456789abcdef", whole);
  folder.write("below/c", whole);
  folder.write("server.pid", "42\n");
  REQUIRE(::mkfifo((folder / "pipe").c_str(), 0600) == 0);

  const auto found = tenure::steps::list_lock_files(folder.path());
  CHECK(summary(found) ==
        words{folder / ".hidden .hidden", folder / "a a", folder / "b released", folder / "cut short unreadable"});
  CHECK(found.others == words{folder / "server.pid"});
  CHECK_FALSE(tenure::steps::is_stale(found.leases.at(1).status.lease->value, found.began - 1min));
  CHECK(tenure::steps::is_stale(found.leases.at(1).status.lease->value, found.began + 1min));

  const auto missing = tenure::steps::list_lock_files(folder / "missing");
  REQUIRE(missing.error);
  CHECK_THAT(missing.error->message, contains("missing\" cannot be listed: No such file"));
}

TEST_CASE("the fake locks list those that have a record, whoever wrote it") {
  const tenure::testing::fake_locks locks;
  REQUIRE(tenure::steps::acquire(locks.lease("shop", "b"), "one"));
  REQUIRE(tenure::steps::acquire(locks.peer().lease("a"), "two"));
  CHECK(locks.lease("never written").holder().empty());
  CHECK(summary(locks.list()) == words{"default/a two", "shop/b one"});
}

TEST_CASE("Leases that cannot be decoded hide no others") {
  const auto api = tenure::testing::fake_api{}.client();
  const tenure::kubernetes::resource leases{"coordination.k8s.io/v1", "leases", "default"};
  const auto add = [&](const std::string& name, const json& spec) {
    REQUIRE(api.create(
        leases,
        {{"apiVersion", leases.api_version}, {"kind", "Lease"}, {"metadata", {{"name", name}}}, {"spec", spec}}));
  };
  add("a", {{"holderIdentity", "x"}});
  add("b", {{"holderIdentity", "y"}, {"renewTime", "yesterday"}});
  add("c", json::object());
  const auto found = tenure::kubernetes::list_leases(api, {.page_size = 2});
  CHECK(summary(found) == words{"default/a x", "default/b unreadable", "default/c released"});
  CHECK_THAT(found.leases.at(1).status.message, contains("spec.renewTime"));
}

}  // namespace listing_test
