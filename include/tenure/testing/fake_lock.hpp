#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <limits>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include <tenure/elector/detail/precompiled.hpp>
#include <tenure/lock/memory_lock.hpp>
#include <tenure/testing/manual_clock.hpp>

namespace tenure::testing {

/// Which of a fake lock's requests are meant.
enum class requests : unsigned {
  reads = 1,   ///< Calls of `read`.
  writes = 2,  ///< Calls of `create` and `replace`.
  all = 3,     ///< Both. Watches are not requests.
};

/// A lock in memory, whose connection misbehaves on demand. Copies share the record and the faults; a `peer` shares
/// only the record. Thread-safe. Faults apply to the next `times` requests, in the order in which they were asked for.
class fake_lock {
 public:
  /// For `times`: until `heal`.
  static constexpr std::size_t always = std::numeric_limits<std::size_t>::max();

  /// A new lock, with no record and no fault.
  explicit fake_lock(std::string name = "fake") : name_{std::move(name)} {}

  /// Another, healthy connection to the same record, for a rival.
  [[nodiscard]] fake_lock peer() const {
    fake_lock other{name_};
    other.cell_ = cell_;
    return other;
  }

  /// Requests hang, unapplied, until `heal`.
  void block(requests which = requests::all, std::size_t times = always) const { add({effect::hang, which, times}); }

  /// Requests are refused with `why`.
  void fail(requests which = requests::all, std::size_t times = always,
            failure why = {errc::unavailable, "the fake lock was told to fail", false}) const {
    add({effect::fail, which, times, std::move(why)});
  }

  /// Writes are refused with a conflict.
  void conflict(std::size_t times = 1) const { add({effect::conflict, requests::writes, times}); }

  /// Writes are applied, and never answered.
  void lose_reply(std::size_t times = 1) const { add({effect::lose_reply, requests::writes, times}); }

  /// Writes are applied, and answered only on `heal`.
  void delay_reply(std::size_t times = 1) const { add({effect::delay_reply, requests::writes, times}); }

  /// Watches report nothing until `heal`.
  void silence_watches() const {
    const std::lock_guard lock{link_->mutex};
    link_->silent = true;
  }

  /// Open watches end with `why`, as do new ones until `heal`.
  void fail_watches(failure why = {errc::forbidden, "the fake lock was told to refuse watches"}) const {
    std::unique_lock lock{link_->mutex};
    link_->watch_fault = why;
    const auto open = std::exchange(link_->watches, {});
    lock.unlock();
    for (const auto& watcher : open) {
      if (const auto handle = watcher.lock()) handle->end(why);
    }
  }

  /// Ends all faults. Requests that hang are applied and answered now, in order, however late that is.
  void heal() const {
    std::unique_lock lock{link_->mutex};
    link_->faults.clear();
    link_->silent = false;
    link_->watch_fault.reset();
    const auto late = std::exchange(link_->hanging, {});
    lock.unlock();
    for (const auto& request : late) request();
  }

  /// How many requests this connection was asked for.
  [[nodiscard]] std::size_t count(requests which = requests::all) const {
    const std::lock_guard lock{link_->mutex};
    return (covers(which, requests::reads) ? link_->reads : 0) + (covers(which, requests::writes) ? link_->writes : 0);
  }

  /// The record, past all faults, as an administrator would see and change it.
  [[nodiscard]] std::optional<snapshot> peek() const {
    auto state = cell_->read();
    auto* stored = std::get_if<snapshot>(&state);
    return stored != nullptr ? std::optional{std::move(*stored)} : std::nullopt;
  }

  /// Stores a record past all faults, as an administrator would.
  void overwrite(const record& value) const { cell_->overwrite(value); }

  /// Deletes the record in the same way.
  void erase() const { cell_->erase(); }

  /// Empty if the record is absent or vacant.
  [[nodiscard]] std::string holder() const { return peek().value_or(snapshot{}).value.holder; }

  // The lock concept.

  /// As it was given.
  [[nodiscard]] const std::string& name() const noexcept { return name_; }

  /// Answers before it returns, unless a fault applies.
  void read(duration /*limit*/, const read_reply& reply) const {
    std::unique_lock lock{link_->mutex};
    ++link_->reads;
    const auto applied = next_fault(requests::reads);
    if (applied && applied->what == effect::hang) {
      link_->hanging.emplace_back([cell = cell_, reply] { reply(cell->read()); });
      return;
    }
    lock.unlock();
    reply(applied ? read_result{applied->why} : cell_->read());
  }

  /// Stores the record unless there is one. Faults of `requests::writes` apply.
  void create(const record& value, duration /*limit*/, const write_reply& reply) const { write(nullptr, value, reply); }

  /// Replaces version `expected`. Faults of `requests::writes` apply.
  void replace(const store_version& expected, const record& value, duration /*limit*/, const write_reply& reply) const {
    write(&expected, value, reply);
  }

  /// Reports the present state and each change, until the handle is destroyed.
  [[nodiscard]] std::shared_ptr<void> watch(const watch_sink& sink) const {
    auto handle = std::make_shared<open_watch>(sink);
    std::unique_lock lock{link_->mutex};
    const auto refusal = link_->watch_fault;
    link_->watches.remove_if([](const auto& watcher) { return watcher.expired(); });
    link_->watches.emplace_back(handle);
    lock.unlock();
    if (refusal) handle->end(*refusal);
    handle->upstream = cell_->watch(watch_sink{[via = link_, watcher = std::weak_ptr{handle}](read_result report) {
      const auto open = watcher.lock();
      if (open && !via->is_silent() && !open->ended) open->sink(std::move(report));
    }});
    return handle;
  }

 private:
  enum class effect { hang, fail, conflict, lose_reply, delay_reply };

  struct fault {
    effect what;
    requests which;
    std::size_t times;
    failure why{};
  };

  struct open_watch {
    explicit open_watch(watch_sink to) : sink{std::move(to)} {}
    void end(const failure& why) {
      if (!ended.exchange(true)) sink(why);
    }
    watch_sink sink;
    std::atomic<bool> ended{false};
    std::shared_ptr<void> upstream;
  };

  struct link {
    bool is_silent() {
      const std::lock_guard lock{mutex};
      return silent;
    }
    std::mutex mutex;
    std::list<fault> faults;
    std::list<std::function<void()>> hanging;
    std::list<std::weak_ptr<open_watch>> watches;
    std::optional<failure> watch_fault;
    bool silent = false;
    std::size_t reads = 0;
    std::size_t writes = 0;
  };

  static bool covers(requests set, requests kind) {
    return (static_cast<unsigned>(set) & static_cast<unsigned>(kind)) != 0;
  }

  void add(fault next) const {
    const std::lock_guard lock{link_->mutex};
    link_->faults.push_back(std::move(next));
  }

  [[nodiscard]] std::optional<fault> next_fault(requests kind) const {
    for (auto& candidate : link_->faults) {
      if (candidate.times == 0 || !covers(candidate.which, kind)) continue;
      --candidate.times;
      return candidate;
    }
    return std::nullopt;
  }

  void write(const store_version* expected, const record& value, const write_reply& reply) const {
    std::unique_lock lock{link_->mutex};
    ++link_->writes;
    const auto applied = next_fault(requests::writes);
    if (applied && applied->what == effect::hang) {
      const auto version = expected != nullptr ? std::optional{*expected} : std::nullopt;
      link_->hanging.emplace_back(
          [cell = cell_, version, value, reply] { reply(cell->write(version ? &*version : nullptr, value)); });
      return;
    }
    lock.unlock();
    if (!applied) return reply(cell_->write(expected, value));
    if (applied->what == effect::fail) return reply(applied->why);
    if (applied->what == effect::conflict) return reply(tenure::conflict{});
    auto result = cell_->write(expected, value);
    lock.lock();
    if (applied->what == effect::delay_reply) link_->hanging.emplace_back([reply, result] { reply(result); });
  }

  std::string name_;
  std::shared_ptr<detail::memory_cell> cell_ = std::make_shared<detail::memory_cell>();
  std::shared_ptr<link> link_ = std::make_shared<link>();
};

}  // namespace tenure::testing

#ifdef TENURE_SEPARATE_COMPILATION
extern template std::shared_ptr<tenure::detail::election>
tenure::detail::make_election<tenure::testing::fake_lock, tenure::boot_clock>(tenure::testing::fake_lock&,
                                                                              election_setup&);
extern template std::shared_ptr<tenure::detail::election>
tenure::detail::make_election<tenure::testing::fake_lock, tenure::testing::manual_clock>(tenure::testing::fake_lock&,
                                                                                         election_setup&);
#endif
