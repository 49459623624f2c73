// Two locks, a clock and two policies, as a user of version 0.1 would have written them. Never adapt this program to
// the library: if it no longer compiles or passes, the library has broken a promise.

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include <tenure/elector.hpp>
#include <tenure/lock/blocking_lock.hpp>
#include <tenure/manager.hpp>
#include <tenure/steps.hpp>
#include <tenure/testing/lock_laws.hpp>

namespace shop {

using namespace std::chrono_literals;

/// Stores the fields of the record one by one, as a table would. Copies share the row.
class row_store {
 public:
  tenure::read_result read() {
    const std::lock_guard lock{row_->mutex};
    if (row_->version == 0) return tenure::absent{};
    const tenure::record value{row_->holder,  row_->seconds,     row_->acquired,
                               row_->renewed, row_->transitions, tenure::parse_mark(row_->mark)};
    return tenure::snapshot{value, tenure::store_version{row_->version}};
  }

  tenure::write_result create(const tenure::record& value) { return write(std::nullopt, value); }
  tenure::write_result replace(const tenure::store_version& expected, const tenure::record& value) {
    return write(expected, value);
  }

 private:
  struct row {
    std::mutex mutex;
    std::uint64_t version = 0;
    std::string holder;
    std::chrono::seconds seconds{};
    std::optional<tenure::wall_time> acquired;
    std::optional<tenure::wall_time> renewed;
    std::int32_t transitions = 0;
    std::string mark;
  };

  tenure::write_result write(const std::optional<tenure::store_version>& expected, const tenure::record& value) {
    const std::lock_guard lock{row_->mutex};
    if (expected && row_->version == 0) return tenure::absent{};
    if (expected.value_or(tenure::store_version{}) != tenure::store_version{row_->version}) return tenure::conflict{};
    row_->holder = value.holder;
    row_->seconds = value.lease_duration;
    row_->acquired = value.acquire_time;
    row_->renewed = value.renew_time;
    row_->transitions = value.transitions;
    row_->mark = value.mark ? to_string(*value.mark) : "";
    return tenure::written{tenure::store_version{++row_->version}};
  }

  std::shared_ptr<row> row_ = std::make_shared<row>();
};

/// Models the concept directly. It can only be moved, and takes its replies by value.
class direct_lock {
 public:
  explicit direct_lock(row_store store) : store_{std::make_unique<row_store>(std::move(store))} {}

  [[nodiscard]] static std::string name() { return "row"; }
  void read(tenure::duration /*limit*/, tenure::read_reply reply) { reply(store_->read()); }
  void create(const tenure::record& value, tenure::duration /*limit*/, tenure::write_reply reply) {
    reply(store_->create(value));
  }
  void replace(const tenure::store_version& expected, const tenure::record& value, tenure::duration /*limit*/,
               tenure::write_reply reply) {
    reply(store_->replace(expected, value));
  }

 private:
  std::unique_ptr<row_store> store_;
};

struct one_row {
  row_store store;
  [[nodiscard]] direct_lock lease(const std::string& /*namespace_name*/, const std::string& /*name*/) const {
    return direct_lock{store};
  }
};

struct own_clock {
  static constexpr bool is_steady = true;
  [[nodiscard]] static tenure::instant now() { return tenure::instant{std::chrono::steady_clock::now() - origin}; }
  [[nodiscard]] static tenure::wall_time wall_now() {
    return std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
  }

  class alarm {
   public:
    explicit alarm(const own_clock& /*clock*/) {}
    void wait_until(tenure::instant deadline) {
      std::unique_lock lock{mutex_};
      rang_.wait_for(lock, std::min<tenure::duration>(deadline - now(), 1h), [this] { return rung_; });
      rung_ = false;
    }
    void ring() {
      const std::lock_guard lock{mutex_};
      rung_ = true;
      rang_.notify_one();
    }

   private:
    std::mutex mutex_;
    std::condition_variable rang_;
    bool rung_ = false;
  };

  static inline const auto origin = std::chrono::steady_clock::now();
};

std::atomic<int> waits_made{0};
std::atomic<int> releases_made{0};

struct counted_release {
  static constexpr bool releases = true;
  static void conclude(tenure::held_lease& lease, tenure::work_ended proof) {
    ++releases_made;
    lease.release(std::move(proof));
  }
};

struct counted_wait {
  static constexpr bool waits = true;
  static tenure::work_ended wind_down(tenure::running_work work) {
    ++waits_made;
    return work.wait();
  }
};

void check(bool holds, const char* what) {
  if (holds) return;
  std::printf("FAILED: %s\n", what);
  std::fflush(stdout);
  std::_Exit(1);
}

}  // namespace shop

int main() {
  using namespace shop;
  const row_store for_laws;
  check(tenure::testing::check_lock_laws([&] { return tenure::blocking_lock{for_laws}; }).empty(), "the lock laws");

  // Under an hour's lease, each leader can follow only a release.
  const row_store store;
  const tenure::timings hour{1h, 1min, 1s};
  tenure::elector first{direct_lock{store}, {.timings = hour}, own_clock{}, counted_release{}, counted_wait{}};
  tenure::fencing_token token;
  check(first.run({}, [&](tenure::term term) { token = term.token(); }).released, "the elector releases");

  tenure::manager second{
      one_row{store}, {.lease = "row", .timings = hour}, own_clock{}, counted_release{}, counted_wait{}};
  std::promise<tenure::fencing_token> next_token;
  second.add("work", [&](tenure::term term) {
    next_token.set_value(term.token());
    term.wait();
  });
  second.start();
  check(next_token.get_future().get() > token, "the manager follows with a greater token");
  second.request_stop();
  check(second.join().exit_code() == 0, "the manager stops");
  check(waits_made == 2 && releases_made == 2, "each term consults the policies once");

  check(static_cast<bool>(tenure::steps::acquire(direct_lock{store}, "script")), "a step follows");
}
