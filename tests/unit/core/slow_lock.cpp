// The threaded elector on a slow lock, as a user might have written one.

#include <chrono>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include <tenure/elector.hpp>
#include <tenure/testing/fake_lock.hpp>
#include <tenure/testing/manual_clock.hpp>

#include "support/catch.hpp"
#include "support/fixture/process.hpp"

namespace {

/// Serves its requests one at a time, in order, and only when it is told to. It ignores their limits.
class queueing_lock {
 public:
  explicit queueing_lock(tenure::testing::fake_lock store) : store_{std::move(store)} {}

  [[nodiscard]] std::string name() const { return store_.name(); }
  void read(tenure::duration limit, const tenure::read_reply& reply) const {
    add([=, to = store_] { to.read(limit, reply); });
  }
  void create(const tenure::record& value, tenure::duration limit, const tenure::write_reply& reply) const {
    add([=, to = store_] { to.create(value, limit, reply); });
  }
  void replace(const tenure::store_version& expected, const tenure::record& value, tenure::duration limit,
               const tenure::write_reply& reply) const {
    add([=, to = store_] { to.replace(expected, value, limit, reply); });
  }

  [[nodiscard]] std::size_t waiting() const {
    const std::lock_guard guard{queue_->mutex};
    return queue_->requests.size();
  }

  void serve_one() const {
    std::unique_lock guard{queue_->mutex};
    REQUIRE_FALSE(queue_->requests.empty());
    const auto first = std::move(queue_->requests.front());
    queue_->requests.pop_front();
    guard.unlock();
    first();
  }

 private:
  struct queue {
    std::mutex mutex;
    std::deque<std::function<void()>> requests;
  };

  void add(std::function<void()> request) const {
    const std::lock_guard guard{queue_->mutex};
    queue_->requests.push_back(std::move(request));
  }

  tenure::testing::fake_lock store_;
  std::shared_ptr<queue> queue_ = std::make_shared<queue>();
};

struct slow_election {
  slow_election() {
    elector.start();
    time.settle();
  }

  void answer_after(tenure::duration wait) const {
    time.advance(wait);
    lock.serve_one();
    time.settle();
  }

  const tenure::timings periods{};
  const tenure::duration slowest = tolerances_of(periods).slowest_store;
  tenure::testing::fake_lock store;
  tenure::testing::manual_clock time;
  queueing_lock lock{store};
  tenure::elector<queueing_lock, tenure::testing::manual_clock> elector{lock, {.identity = "a", .on_event = {}}, time};
};

}  // namespace

TEST_CASE_METHOD(slow_election, "a term lasts, and is released, on a lock that serves one slow request at a time") {
  answer_after({});
  answer_after({});
  time.advance(periods.retry_period);
  for (int renewal = 0; renewal < 10; ++renewal) {
    CHECK(lock.waiting() == 1);
    answer_after(slowest);
  }
  CHECK(elector.status().renewals == 10);
  elector.request_stop();
  REQUIRE(support::eventually([&] { return !elector.current_term(); }));  // A worker ends it, which no clock waits for.
  time.settle();
  answer_after(slowest);
  answer_after(slowest);
  CHECK(elector.join().released);
  CHECK(store.holder().empty());
}

TEST_CASE_METHOD(slow_election, "the answer to an overdue renewal reaches the elector, whatever follows it") {
  answer_after({});
  answer_after({});
  time.advance(periods.renew_deadline - std::chrono::seconds{3});
  REQUIRE(lock.waiting() == 2);
  lock.serve_one();
  lock.serve_one();
  time.settle();
  CHECK(elector.status().renewals == 1);
  time.advance(std::chrono::seconds{4});
  CHECK(elector.current_term());
  answer_after({});
  elector.request_stop();
  time.advance(periods.renew_deadline);
}
