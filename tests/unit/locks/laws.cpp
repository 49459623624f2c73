// The lock laws: that they catch broken locks, and that the locks without a store of their own keep them.

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <tenure/lock/blocking_lock.hpp>
#include <tenure/lock/detail/await.hpp>
#include <tenure/lock/memory_lock.hpp>
#include <tenure/testing/fake_lock.hpp>
#include <tenure/testing/lock_laws.hpp>

#include "support/catch.hpp"
#include "support/fixture/process.hpp"

namespace {

using namespace tenure;
using namespace std::chrono_literals;
using detail::await_create;
using detail::result_log;
using support::patience;
using testing::check_lock_laws;

const std::vector<std::string> no_violations;

enum class flaw {
  none,
  create_overwrites,
  replace_creates,
  ignores_version,
  compares_before_locking,
  version_stands_still,
  versions_restart,
  drops_mark,
  drops_annotations,
  merges_annotations,
  cuts_holder,
  rounds_time,
  drops_extras,
  answers_twice,
  watch_is_silent,
  watch_goes_back,
  watch_never_ends,
};

struct table {
  explicit table(flaw with = flaw::none) : fault{with} {}

  void publish() {
    for (const auto& watch : watches) {
      if (const auto sink = watch.lock()) (*sink)(state());
    }
  }
  [[nodiscard]] read_result state() const { return row ? read_result{*row} : absent{}; }

  const flaw fault;
  std::mutex mutex;
  std::optional<snapshot> row;
  std::uint64_t writes = 0;
  bool extra = false;
  std::vector<std::weak_ptr<watch_sink>> watches;
  std::vector<std::shared_ptr<watch_sink>> leaked;
};

/// A blocking store with one flaw, or none.
struct table_store {
  [[nodiscard]] read_result read() const {
    const std::lock_guard guard{data->mutex};
    return data->state();
  }

  [[nodiscard]] write_result create(const record& value) const {
    const std::lock_guard guard{data->mutex};
    if (data->row && !has(flaw::create_overwrites)) return conflict{};
    if (has(flaw::versions_restart)) data->writes = 0;
    return put(value);
  }

  [[nodiscard]] write_result replace(const store_version& expected, const record& value) const {
    std::unique_lock guard{data->mutex};
    if (!data->row && !has(flaw::replace_creates)) return absent{};
    if (data->row && data->row->version != expected && !has(flaw::ignores_version)) return conflict{};
    if (has(flaw::compares_before_locking)) {
      guard.unlock();
      std::this_thread::sleep_for(10ms);
      guard.lock();
    }
    return put(value);
  }

  [[nodiscard]] bool has(flaw fault) const { return data->fault == fault; }

  [[nodiscard]] write_result put(record value) const {
    if (has(flaw::drops_mark)) value.mark.reset();
    if (has(flaw::drops_annotations)) value.annotations = {};
    if (has(flaw::merges_annotations) && data->row && value.annotations.note.empty()) {
      value.annotations.note = data->row->value.annotations.note;
    }
    if (has(flaw::cuts_holder)) value.holder = value.holder.substr(0, value.holder.find('\n'));
    if (has(flaw::rounds_time) && value.renew_time) value.renew_time = floor<std::chrono::seconds>(*value.renew_time);
    if (has(flaw::drops_extras)) data->extra = false;
    if (!has(flaw::version_stands_still) || data->writes == 0) ++data->writes;
    const snapshot next{value, store_version{data->writes}};
    const auto before = std::exchange(data->row, next);
    if (has(flaw::watch_is_silent)) return written{next.version};
    data->publish();
    if (has(flaw::watch_goes_back)) {
      data->row = before;
      data->publish();
      data->row = next;
    }
    return written{next.version};
  }

  std::shared_ptr<table> data;
};

/// The same store as a lock that answers at once, and watches.
struct table_lock {
  [[nodiscard]] std::string name() const { return "table"; }
  void read(duration, const read_reply& reply) const { reply(store.read()); }
  void create(const record& value, duration, const write_reply& reply) const { reply(store.create(value)); }
  void replace(const store_version& expected, const record& value, duration, const write_reply& reply) const {
    const auto result = store.replace(expected, value);
    reply(result);
    if (store.has(flaw::answers_twice)) reply(result);
  }
  [[nodiscard]] std::shared_ptr<watch_sink> watch(const watch_sink& sink) const {
    const std::lock_guard guard{store.data->mutex};
    auto handle = std::make_shared<watch_sink>(sink);
    store.data->watches.push_back(handle);
    if (store.has(flaw::watch_never_ends)) store.data->leaked.push_back(handle);
    sink(store.data->state());
    return handle;
  }

  table_store store;
};

testing::lock_law_settings settings_for(const std::shared_ptr<table>& data, duration limit) {
  const auto locked = [data](auto action) {
    return [data, action] {
      const std::lock_guard guard{data->mutex};
      return action(*data);
    };
  };
  const auto erase = [](table& rows) {
    rows.row.reset();
    rows.publish();
  };
  return {locked(erase), locked([](table& rows) { rows.extra = true; }), locked([](table& rows) { return rows.extra; }),
          limit};
}

std::string violations_of(flaw fault) {
  const auto data = std::make_shared<table>(fault);
  std::string all;
  // This lock answers before the wait begins, so a short limit cannot cut an answer off.
  for (const auto& line : check_lock_laws([&] { return table_lock{{data}}; }, settings_for(data, 20ms))) {
    all += line + '\n';
  }
  return all;
}

/// A store whose reads do what a test says.
struct scripted_store {
  [[nodiscard]] read_result read() const { return on_read(); }
  [[nodiscard]] write_result create(const record&) const { return written{store_version{++*creates}}; }
  [[noreturn]] static write_result replace(const store_version&, const record&) { throw std::runtime_error{"on fire"}; }

  std::function<read_result()> on_read;
  std::shared_ptr<std::atomic<std::uint64_t>> creates = std::make_shared<std::atomic<std::uint64_t>>();
};

/// A blocking lock whose thread is inside a read until `finish_read`.
struct stuck_lock {
  stuck_lock() {
    const auto entered = std::make_shared<std::promise<void>>();
    scripted_store store{[entered, finished = finish_read.get_future().share()] {
      entered->set_value();
      finished.wait();
      return absent{};
    }};
    creates = store.creates;
    subject.emplace(std::move(store));
    subject->read(patience, read_reply{reads.receiver()});
    entered->get_future().wait();
  }

  std::promise<void> finish_read;
  std::shared_ptr<std::atomic<std::uint64_t>> creates;
  std::optional<blocking_lock<scripted_store>> subject;
  result_log<read_result> reads;
};

static_assert(lock<blocking_lock<table_store>> && !watchable_lock<blocking_lock<table_store>>);
static_assert(!blocking_store<table_lock>);

}  // namespace

TEST_CASE("the laws pass a sound lock, and name the flaw of a broken one") {
  CHECK(violations_of(flaw::none).empty());
  const std::vector<std::pair<flaw, std::string>> cases{
      {flaw::create_overwrites, "law 2: 4 racing writes were applied"},
      {flaw::replace_creates, "law 3: a replace was applied though there was no record"},
      {flaw::ignores_version, "law 3: a replace of an old version"},
      {flaw::compares_before_locking, "racing writes were applied"},
      {flaw::version_stands_still, "law 4"},
      {flaw::versions_restart, "law 4"},
      {flaw::drops_mark, "law 1"},
      {flaw::drops_annotations, "law 1: a read differs from the write before it in its annotations"},
      {flaw::merges_annotations, "law 1: a read differs from the write before it in its annotations"},
      {flaw::cuts_holder, R"(law 1: a read differs from the write before it, whose holder was "two\x0alines)"},
      {flaw::rounds_time, "law 1"},
      {flaw::drops_extras, "law 5"},
      {flaw::answers_twice, "answered twice"},
      {flaw::watch_is_silent, "watch: the latest write was not reported"},
      {flaw::watch_goes_back, "watch: a state was reported out of order"},
      {flaw::watch_never_ends, "watch: it went on without its handle"},
  };
  for (const auto& [fault, sentence] : cases) CHECK_THAT(violations_of(fault), support::contains(sentence));
}

TEST_CASE("the memory lock keeps the laws") {
  CHECK(check_lock_laws([shared = memory_lock{}] { return shared; }) == no_violations);
}

TEST_CASE("the fake lock keeps the laws") {
  const testing::fake_lock fake;
  CHECK(check_lock_laws([&] { return fake.peer(); }, {.erase = [&] { fake.erase(); }}) == no_violations);
}

TEST_CASE("a blocking store behind the adapter keeps the laws") {
  const auto data = std::make_shared<table>();
  CHECK(check_lock_laws([&] { return blocking_lock{table_store{data}}; }, settings_for(data, patience)) ==
        no_violations);
}

TEST_CASE("an exception from a blocking store is a failure that may have committed") {
  blocking_lock subject{scripted_store{}};
  CHECK(detail::await_replace(subject, store_version{1}, {}, unbounded) ==
        write_result{failure{errc::unavailable, "on fire", true}});
  CHECK(await_create(subject, {}, patience) == write_result{written{store_version{1}}});
}

TEST_CASE_METHOD(stuck_lock, "a request whose limit passes behind a stuck call never reaches the store") {
  const auto late = await_create(*subject, {}, 1ms);
  CHECK(std::get<failure>(late).code == errc::timed_out);
  finish_read.set_value();
  CHECK(await_create(*subject, {}, patience) == write_result{written{store_version{1}}});
}

TEST_CASE_METHOD(stuck_lock, "the queue behind a stuck call is bounded, and keeps the newest requests") {
  const result_log<write_result> oldest;
  const result_log<write_result> newest;
  for (int i = 0; i < 100; ++i) subject->create({}, patience, write_reply{(i < 84 ? oldest : newest).receiver()});
  REQUIRE(oldest.results().size() == 84);
  CHECK_FALSE(std::get<failure>(oldest.results().back()).may_have_committed);
  finish_read.set_value();
  CHECK(newest.await(written{store_version{16}}, patience));
  CHECK(*creates == 16);
}

TEST_CASE_METHOD(stuck_lock, "a blocking lock is destroyed without waiting for a stuck call") {
  subject->create({}, patience, write_reply{[](const write_result&) {}});
  subject.reset();
  CHECK(creates.use_count() == 2);  // The store lives on.
  finish_read.set_value();
  CHECK(reads.await(absent{}, patience));
  CHECK(support::eventually([&] { return creates.use_count() == 1; }));
  CHECK(*creates == 0);
}

TEST_CASE("a replace that was doomed while it waited never reaches the store") {
  struct slow_store {
    std::shared_future<void> finished;
    std::shared_ptr<std::atomic<int>> replaces = std::make_shared<std::atomic<int>>(0);

    static read_result read() { return absent{}; }
    static write_result create(const record& /*value*/) { return conflict{}; }
    [[nodiscard]] write_result replace(const store_version& expected, const record& /*value*/) const {
      finished.wait();
      ++*replaces;
      return written{store_version{*expected.to_integer() + 1}};
    }
  };
  std::promise<void> finish;
  const slow_store store{finish.get_future().share()};
  blocking_lock subject{store};
  const result_log<write_result> answers;
  for (const unsigned expected : {1U, 1U, 2U}) {
    subject.replace(store_version{expected}, {}, patience, write_reply{answers.receiver()});
  }
  finish.set_value();
  REQUIRE(answers.await(written{store_version{3}}, patience));
  CHECK(answers.results().at(1) == write_result{conflict{}});
  CHECK(*store.replaces == 2);
}
