#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <latch>
#include <limits>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/election/note.hpp>
#include <tenure/lock/any_lock.hpp>
#include <tenure/lock/detail/await.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// Ends a check that cannot go on.
struct law_broken {
  std::string sentence;
};

inline void demand(bool holds, const std::string& sentence) {
  if (!holds) throw law_broken{sentence};
}

/// `result`, unless it is a failure: the laws are checked on a healthy store.
template <class Result>
Result answered(Result result) {
  if (const auto* fault = std::get_if<failure>(&result)) throw law_broken{"a request failed: " + fault->message};
  return result;
}

/// All that a lock has passed to a reply or a sink.
template <class Result>
class result_log {
 public:
  [[nodiscard]] auto receiver() const {
    return [state = state_](Result result) {
      const std::lock_guard guard{state->mutex};
      state->results.push_back(std::move(result));
      state->grew.notify_all();
    };
  }

  [[nodiscard]] std::vector<Result> results() const {
    const std::lock_guard guard{state_->mutex};
    return state_->results;
  }

  /// Whether `wanted` or a failure came within `limit`.
  [[nodiscard]] bool await(const Result& wanted, duration limit) const {
    const auto ends_wait = [&](const Result& seen) { return seen == wanted || std::holds_alternative<failure>(seen); };
    std::unique_lock guard{state_->mutex};
    return state_->grew.wait_until(guard, deadline_in(limit), [&] {
      return std::any_of(state_->results.begin(), state_->results.end(), ends_wait);
    });
  }

 private:
  struct shared {
    std::mutex mutex;
    std::condition_variable grew;
    std::vector<Result> results;
  };
  std::shared_ptr<shared> state_ = std::make_shared<shared>();
};

/// Records that a careless encoding would change. A Kubernetes Lease can hold each of them.
inline std::vector<record> awkward_records() {
  using std::chrono::seconds;
  constexpr auto most = std::numeric_limits<std::int32_t>::max();
  const wall_time time{std::chrono::microseconds{1'700'000'000'000'001}};
  const std::vector<std::string> holders{" a \"quoted\\\" name: {x}, 'y' #z %s %41 \\x41 ", "two\nlines\r\n\tand a tab",
                                         "\xC3\xA9\xE2\x80\xA8\xF0\x9F\x94\x92", "null", std::string(1000, 'h')};
  std::vector<record> records;
  for (const auto& holder : holders) {
    const auto state = static_cast<mark_state>(records.size() % mark_state_names.size());
    const term_mark mark{state, ~std::uint64_t{}, most, seconds{most}, holder};
    records.push_back({holder, seconds{most}, wall_time{}, time, most, mark});
  }
  records.emplace_back();                                                 // Every field has to be cleared, not merged.
  records.push_back({.mark = term_mark{.state = mark_state::released}});  // Only the mark changes.
  return records;
}

/// The same for annotations: each is set, changed and removed, alone and with another.
inline std::vector<term_annotations> awkward_annotations() {
  const std::string awkward = " \"quoted\\\" \\x41 #: two\nlines\r\n\t\xC3\xA9\xE2\x80\xA8 ";
  return {
      {awkward, ""}, {std::string(max_note_bytes + 64, 'n'), awkward}, {"", "none"}, {"", "", awkward, "beats"}, {}};
}

/// The checks behind `check_lock_laws`. Each throws `law_broken`; all but the first need the record to exist.
class law_checker {
 public:
  law_checker(std::function<any_lock()> make, duration limit) : make_{std::move(make)}, limit_{limit} {}

  void first_write() {
    auto store = make_();
    demand(!store.name().empty(), "the lock has no name");
    stays_absent(store, store_version{1});
    race("law 2", [&](any_lock& rival, const record& value) { return await_create(rival, value, limit_); });
    demand(std::holds_alternative<conflict>(answered(await_create(store, fresh_record(), limit_))),
           "law 2: creating a record that exists was no conflict");
  }

  void round_trips() {
    auto writer = make_();
    auto reader = make_();
    for (const auto& value : awkward_records()) {
      const auto stored = write(writer, value);
      demand(present(reader) == stored, "law 1: a read differs from the write before it, whose holder was " +
                                            in_quotes(value.holder.substr(0, 60)));
    }
  }

  /// Nothing else changes from one write to the next, as when somebody asks for a handover.
  void annotations() {
    auto writer = make_();
    auto reader = make_();
    auto value = fresh_record();
    for (const auto& next : awkward_annotations()) {
      value.annotations = next;
      const auto stored = write(writer, value);
      demand(present(reader) == stored, "law 1: a read differs from the write before it in its annotations");
    }
  }

  void stale_writes() {
    auto store = make_();
    auto rival = make_();
    const auto old = write(store, fresh_record());
    const auto latest = write(rival, fresh_record());
    for (auto* late : {&store, &rival}) {
      demand(conflicts(*late, old.version), "law 3: a replace of an old version was no conflict");
    }
    demand(present(store) == latest, "law 3: a refused replace changed the record");
    write(rival, old.value);
    demand(conflicts(store, old.version), "law 3: an old version was accepted once the record had its old value again");
  }

  void racing_writes() {
    auto store = make_();
    for (int round = 0; round < 8; ++round) {
      race("law 3", [&, from = present(store).version](any_lock& rival, const record& value) {
        return await_replace(rival, from, value, limit_);
      });
    }
  }

  /// A request is made while another on the same object is open.
  void overlapping_requests() {
    auto store = make_();
    const auto from = present(store).version;
    const result_log<write_result> first;
    store.replace(from, fresh_record(), limit_, write_reply{first.receiver()});
    const bool second_won = replaces(store, from);
    const auto expected = second_won ? write_result{conflict{}} : write_result{written{present(store).version}};
    demand(first.await(expected, limit_) && answered(first.results().front()) == expected,
           "law 3: of two open requests on one object, not exactly one was applied and both answered");
    write(store, fresh_record());
    demand(first.results().size() == 1, "a request was answered twice");
  }

  void keeps_extras(const std::function<void()>& add, const std::function<bool()>& still_there) {
    auto store = make_();
    write(store, fresh_record());
    add();
    write(store, write(store, fresh_record()).value);
    write(store, record{});
    demand(still_there(), "law 5: a write removed what else the store kept with the record");
  }

  void watching() {
    auto writer = make_();
    auto watcher = make_();
    if (!watcher.can_watch()) return;
    const result_log<read_result> seen;
    std::vector<read_result> states{write(writer, fresh_record())};
    {
      const auto handle = watcher.watch(watch_sink{seen.receiver()});
      demand(seen.await(states.back(), limit_), "watch: the present state was not reported");
      for (int change = 0; change < 5; ++change) states.emplace_back(write(writer, fresh_record()));
      demand(seen.await(states.back(), limit_), "watch: the latest write was not reported");
    }
    auto from = states.begin();
    const auto reports = seen.results();
    for (auto report = std::find(reports.begin(), reports.end() - 1, *from); report != reports.end(); ++report) {
      from = std::find(from, states.end(), answered(*report));
      demand(from != states.end(), "watch: a state was reported out of order, or was never written");
    }
    // A second watch shows when the first would have reported.
    const result_log<read_result> later;
    const auto handle = watcher.watch(watch_sink{later.receiver()});
    for (int change = 0; change < 20; ++change) states.emplace_back(write(writer, fresh_record()));
    demand(later.await(states.back(), limit_), "watch: a second watch did not report the latest write");
    const auto all = seen.results();
    demand(std::find(all.begin(), all.end(), states.back()) == all.end(), "watch: it went on without its handle");
  }

  /// A sanitizer sees more of what goes wrong here than the check itself can.
  void late_replies() {
    auto store = make_();
    const auto before = write(store, fresh_record());
    const auto value = fresh_record();
    {
      auto doomed = make_();
      auto argument = value;
      doomed.read(limit_, read_reply{result_log<read_result>{}.receiver()});
      doomed.replace(before.version, argument, limit_, write_reply{result_log<write_result>{}.receiver()});
      argument = {};
    }
    demand(replaces(store, before.version) || present(store).value == value,
           "law 6: a write that outlived its lock stored something else than it was given");
  }

  void deletion(const std::function<void()>& erase) {
    auto store = make_();
    const auto before = write(store, fresh_record());
    if (!store.can_watch()) {
      erase();
    } else {
      const result_log<read_result> seen;
      const auto handle = store.watch(watch_sink{seen.receiver()});
      demand(seen.await(before, limit_), "watch: the present state was not reported");
      erase();
      demand(seen.await(absent{}, limit_), "watch: a deletion was not reported");
    }
    stays_absent(store, before.version);
    auto rival = make_();
    acknowledged(await_create(rival, fresh_record(), limit_), "law 2: a deleted record could not be created");
    demand(conflicts(store, before.version), "law 3: a version of the deleted record was no conflict for the new one");
  }

 private:
  record fresh_record() {
    const wall_time time{std::chrono::seconds{1'700'000'000 + ++records_made_}};
    return {"holder-" + std::to_string(records_made_), std::chrono::seconds{15}, time, time, records_made_};
  }

  snapshot present(any_lock& store) {
    const auto result = answered(await_read(store, limit_));
    demand(std::holds_alternative<snapshot>(result), "law 1: a record that was written reads as absent");
    return std::get<snapshot>(result);
  }

  bool replaces(any_lock& store, const store_version& expected) {
    return std::holds_alternative<written>(answered(await_replace(store, expected, fresh_record(), limit_)));
  }

  bool conflicts(any_lock& store, const store_version& expected) {
    return std::holds_alternative<conflict>(answered(await_replace(store, expected, fresh_record(), limit_)));
  }

  void stays_absent(any_lock& store, const store_version& guess) {
    demand(!replaces(store, guess), "law 3: a replace was applied though there was no record");
    demand(std::holds_alternative<absent>(answered(await_read(store, limit_))),
           "law 1: there should be no record, and a read found one");
  }

  store_version acknowledged(const write_result& result, const std::string& otherwise) {
    demand(std::holds_alternative<written>(answered(result)), otherwise);
    const auto& version = std::get<written>(result).version;
    demand(version > std::exchange(greatest_, version), "law 4: a write got no greater version than one before it");
    return version;
  }

  snapshot write(any_lock& store, const record& value) {
    auto before = present(store);
    const auto result = answered(await_replace(store, before.version, value, limit_));
    if (value == before.value && result == write_result{written{before.version}}) return before;
    return {value, acknowledged(result, "law 3: a replace of the version just read was refused")};
  }

  /// Several objects, each on a thread of its own, make the same kind of write at once.
  void race(const std::string& law, const std::function<write_result(any_lock&, const record&)>& attempt) {
    constexpr std::size_t count = 4;
    std::vector<std::pair<any_lock, record>> rivals;
    while (rivals.size() < count) rivals.emplace_back(make_(), fresh_record());
    std::latch ready{count};
    std::vector<std::future<write_result>> results(count);
    for (std::size_t i = 0; i < count; ++i) {
      results[i] = std::async(std::launch::async, [&, i] {
        ready.arrive_and_wait();
        return attempt(rivals[i].first, rivals[i].second);
      });
    }
    std::vector<snapshot> winners;
    for (std::size_t i = 0; i < count; ++i) {
      const auto result = answered(results[i].get());
      demand(!std::holds_alternative<absent>(result), law + ": a lost race was no conflict");
      if (const auto* won = std::get_if<written>(&result)) winners.push_back({rivals[i].second, won->version});
    }
    demand(winners.size() == 1, law + ": " + std::to_string(winners.size()) + " racing writes were applied, not one");
    acknowledged(written{winners.front().version}, law);
    demand(present(rivals.front().first) == winners.front(), "law 1: a read differs from the write that won a race");
  }

  std::function<any_lock()> make_;
  duration limit_;
  store_version greatest_;
  std::int32_t records_made_ = 0;
};

}  // namespace tenure::detail
