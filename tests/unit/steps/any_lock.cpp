// A lock that is chosen at run time.

#include <atomic>
#include <chrono>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/elector.hpp>
#include <tenure/lock/any_lock.hpp>
#include <tenure/lock/file_lock.hpp>
#include <tenure/lock/memory_lock.hpp>
#include <tenure/steps.hpp>
#include <tenure/testing/lock_laws.hpp>

#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace any_lock_test {
namespace {

using namespace std::chrono_literals;
using tenure::any_lock;

/// Cannot be watched, cannot be copied, and is made from an `any_lock` in its turn.
class plain_lock {
 public:
  explicit plain_lock(any_lock inner) : inner_{std::make_unique<any_lock>(std::move(inner))} {}

  [[nodiscard]] std::string name() const { return "plain " + inner_->name(); }
  void read(tenure::duration limit, const tenure::read_reply& reply) { inner_->read(limit, reply); }
  void create(const tenure::record& value, tenure::duration limit, const tenure::write_reply& reply) {
    inner_->create(value, limit, reply);
  }
  void replace(const tenure::store_version& expected, const tenure::record& value, tenure::duration limit,
               const tenure::write_reply& reply) {
    inner_->replace(expected, value, limit, reply);
  }

 private:
  std::unique_ptr<any_lock> inner_;
};

static_assert(tenure::watchable_lock<any_lock>);
static_assert(!std::constructible_from<any_lock, std::string>);

}  // namespace

TEST_CASE("an any_lock keeps the laws, and has just the abilities of the lock that it holds") {
  const support::scratch folder;
  const tenure::memory_lock in_memory;
  const std::string kind = GENERATE("memory", "file", "plain");
  const auto make = [&]() -> any_lock {
    if (kind == "memory") return in_memory;
    if (kind == "file") return tenure::file_lock{folder / "lock"};
    return plain_lock{in_memory};
  };
  CAPTURE(kind);
  const auto violations = tenure::testing::check_lock_laws(make);
  CAPTURE(violations);
  CHECK(violations.empty());
  CHECK(make().can_watch() == (kind != "plain"));
  CHECK((make().name() == folder / "lock") == (kind == "file"));
}

TEST_CASE("an any_lock that is made from a reference uses that very lock") {
  plain_lock only{tenure::memory_lock{}};
  any_lock borrowed{std::ref(only)};
  CHECK(tenure::steps::acquire(borrowed, "first", {.lease_duration = 1h}));
  CHECK_FALSE(tenure::steps::acquire(only, "second", {.lease_duration = 1h}));
}

TEST_CASE("an elector polls an any_lock that cannot be watched, and reports no fault") {
  tenure::memory_lock store;
  REQUIRE(tenure::steps::acquire(store, "first", {.lease_duration = 1h}));
  std::atomic<int> faults{0};
  const auto release_first = [&](const std::string& leader) {
    if (leader == "first") static_cast<void>(tenure::steps::release(store, "first"));
  };
  tenure::elector<any_lock> standby{plain_lock{store},
                                    {.timings = {1h, 30min, 10ms},
                                     .on_new_leader = release_first,
                                     .on_error = [&](const tenure::failure&) { ++faults; },
                                     .on_event = {}}};
  CHECK(standby.run({}, [](const tenure::term&) {}).released);
  CHECK(faults == 0);
}

}  // namespace any_lock_test
