#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <latch>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <tenure/lock/concept.hpp>
#include <tenure/lock/detail/await.hpp>
#include <tenure/testing/detail/law_tools.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// The checks behind `check_lock_laws`. Each throws `law_broken`; all but the first need the record to exist.
template <class Lock>
class law_checker {
 public:
  law_checker(std::function<Lock()> make, duration limit) : make_{std::move(make)}, limit_{limit} {}

  void first_write() {
    auto store = make_();
    demand(!std::string{store.name()}.empty(), "the lock has no name");
    stays_absent(store, store_version{1});
    race("law 2", [&](Lock& rival, const record& value) { return await_create(rival, value, limit_); });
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
      demand(std::holds_alternative<conflict>(answered(await_replace(*late, old.version, fresh_record(), limit_))),
             "law 3: a replace of an old version was no conflict");
    }
    demand(present(store) == latest, "law 3: a refused replace changed the record");
    write(rival, old.value);
    demand(std::holds_alternative<conflict>(answered(await_replace(store, old.version, fresh_record(), limit_))),
           "law 3: an old version was accepted once the record had its old value again");
  }

  void racing_writes() {
    auto store = make_();
    for (int round = 0; round < 8; ++round) {
      race("law 3", [&, from = present(store).version](Lock& rival, const record& value) {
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
    const bool second_won =
        std::holds_alternative<written>(answered(await_replace(store, from, fresh_record(), limit_)));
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
    if constexpr (watchable_lock<Lock>) {
      auto writer = make_();
      auto watcher = make_();
      if (!tenure::can_watch(watcher)) return;
      const result_log<read_result> seen;
      std::vector<read_result> states{write(writer, fresh_record())};
      {
        auto opened = watcher.watch(watch_sink{seen.receiver()});
        [[maybe_unused]] const auto handle = std::move(opened);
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
      [[maybe_unused]] const auto handle = watcher.watch(watch_sink{later.receiver()});
      for (int change = 0; change < 20; ++change) states.emplace_back(write(writer, fresh_record()));
      demand(later.await(states.back(), limit_), "watch: a second watch did not report the latest write");
      const auto all = seen.results();
      demand(std::find(all.begin(), all.end(), states.back()) == all.end(), "watch: it went on without its handle");
    }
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
    const auto fence = answered(await_replace(store, before.version, fresh_record(), limit_));
    demand(std::holds_alternative<written>(fence) || present(store).value == value,
           "law 6: a write that outlived its lock stored something else than it was given");
  }

  void deletion(const std::function<void()>& erase) {
    auto store = make_();
    const auto before = write(store, fresh_record());
    if (!tenure::can_watch(store)) {
      erase();
    } else if constexpr (watchable_lock<Lock>) {
      const result_log<read_result> seen;
      [[maybe_unused]] const auto handle = store.watch(watch_sink{seen.receiver()});
      demand(seen.await(before, limit_), "watch: the present state was not reported");
      erase();
      demand(seen.await(absent{}, limit_), "watch: a deletion was not reported");
    }
    stays_absent(store, before.version);
    auto rival = make_();
    acknowledged(await_create(rival, fresh_record(), limit_), "law 2: a deleted record could not be created");
    demand(std::holds_alternative<conflict>(answered(await_replace(store, before.version, fresh_record(), limit_))),
           "law 3: a version of the deleted record was no conflict for the new one");
  }

 private:
  record fresh_record() {
    const wall_time time{std::chrono::seconds{1'700'000'000 + ++records_made_}};
    return {"holder-" + std::to_string(records_made_), std::chrono::seconds{15}, time, time, records_made_};
  }

  snapshot present(Lock& store) {
    const auto result = answered(await_read(store, limit_));
    demand(std::holds_alternative<snapshot>(result), "law 1: a record that was written reads as absent");
    return std::get<snapshot>(result);
  }

  void stays_absent(Lock& store, const store_version& guess) {
    const auto result = answered(await_replace(store, guess, fresh_record(), limit_));
    demand(!std::holds_alternative<written>(result), "law 3: a replace was applied though there was no record");
    demand(std::holds_alternative<absent>(answered(await_read(store, limit_))),
           "law 1: there should be no record, and a read found one");
  }

  store_version acknowledged(const write_result& result, const std::string& otherwise) {
    demand(std::holds_alternative<written>(answered(result)), otherwise);
    const auto& version = std::get<written>(result).version;
    demand(version > std::exchange(greatest_, version), "law 4: a write got no greater version than one before it");
    return version;
  }

  snapshot write(Lock& store, const record& value) {
    auto before = present(store);
    const auto result = answered(await_replace(store, before.version, value, limit_));
    if (value == before.value && result == write_result{written{before.version}}) return before;
    return {value, acknowledged(result, "law 3: a replace of the version just read was refused")};
  }

  /// Several objects, each on a thread of its own, make the same kind of write at once.
  void race(const std::string& law, const std::function<write_result(Lock&, const record&)>& attempt) {
    constexpr std::size_t count = 4;
    std::vector<std::pair<std::unique_ptr<Lock>, record>> rivals;
    while (rivals.size() < count) rivals.emplace_back(std::make_unique<Lock>(make_()), fresh_record());
    std::latch ready{count};
    std::vector<std::future<write_result>> results(count);
    for (std::size_t i = 0; i < count; ++i) {
      results[i] = std::async(std::launch::async, [&, i] {
        ready.arrive_and_wait();
        return attempt(*rivals[i].first, rivals[i].second);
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
    demand(present(*rivals.front().first) == winners.front(), "law 1: a read differs from the write that won a race");
  }

  std::function<Lock()> make_;
  duration limit_;
  store_version greatest_;
  std::int32_t records_made_ = 0;
};

}  // namespace tenure::detail
