#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include <tenure/lock/concept.hpp>

namespace tenure {
namespace detail {

/// A versioned record in memory, and its watchers. Thread-safe.
class memory_cell {
 public:
  [[nodiscard]] read_result read() const {
    const std::lock_guard lock{mutex_};
    return state();
  }

  /// Creates the record if `expected` is null, and otherwise replaces that version.
  write_result write(const store_version* expected, const record& value) {
    std::unique_lock lock{mutex_};
    if (expected != nullptr && !stored_) return absent{};
    if (stored_ && (expected == nullptr || *expected != stored_->version)) return conflict{};
    return written{store(value, lock)};
  }

  store_version overwrite(const record& value) {
    std::unique_lock lock{mutex_};
    return store(value, lock);
  }

  void erase() {
    std::unique_lock lock{mutex_};
    stored_.reset();
    announce(lock);
  }

  /// The watch lasts as long as the handle.
  [[nodiscard]] std::shared_ptr<void> watch(watch_sink sink) {
    auto handle = std::make_shared<watch_sink>(std::move(sink));
    std::unique_lock lock{mutex_};
    watchers_.remove_if([](const auto& watcher) { return watcher.expired(); });
    watchers_.emplace_back(handle);
    reports_.emplace_back(handle, state());
    deliver(lock);
    return handle;
  }

 private:
  [[nodiscard]] read_result state() const { return stored_ ? read_result{*stored_} : read_result{absent{}}; }

  store_version store(const record& value, std::unique_lock<std::mutex>& lock) {
    if (!stored_) stored_.emplace();
    stored_->value = value;
    auto version = stored_->version = store_version{++writes_};
    announce(lock);
    return version;
  }

  void announce(std::unique_lock<std::mutex>& lock) {
    for (const auto& watcher : watchers_) {
      if (!watcher.expired()) reports_.emplace_back(watcher, state());
    }
    deliver(lock);
  }

  /// One thread at a time delivers, so reports stay in order although no mutex is held around a sink.
  void deliver(std::unique_lock<std::mutex>& lock) {
    if (std::exchange(delivering_, true)) return;
    while (!reports_.empty()) {
      auto [watcher, report] = std::move(reports_.front());
      reports_.pop_front();
      lock.unlock();
      if (const auto sink = watcher.lock()) (*sink)(std::move(report));
      lock.lock();
    }
    delivering_ = false;
  }

  mutable std::mutex mutex_;  // Guards all below.
  std::optional<snapshot> stored_;
  std::uint64_t writes_ = 0;
  std::list<std::weak_ptr<watch_sink>> watchers_;
  std::list<std::pair<std::weak_ptr<watch_sink>, read_result>> reports_;
  bool delivering_ = false;
};

}  // namespace detail

/// A lock for electors within one process. Copies share one record, and are thread-safe.
class memory_lock {
 public:
  /// A new lock, with no record. `name` is only for logs: it joins no two locks.
  explicit memory_lock(std::string name = "memory") : name_{std::move(name)} {}

  /// As it was given.
  [[nodiscard]] const std::string& name() const noexcept { return name_; }

  /// Answers with the record, before it returns.
  void read(duration /*limit*/, const read_reply& reply) const { reply(cell_->read()); }

  /// Stores the record unless there is one, and answers before it returns.
  void create(const record& value, duration /*limit*/, const write_reply& reply) const {
    reply(cell_->write(nullptr, value));
  }

  /// Replaces version `expected`, and answers before it returns.
  void replace(const store_version& expected, const record& value, duration /*limit*/, const write_reply& reply) const {
    reply(cell_->write(&expected, value));
  }

  /// Reports the present state and each change, until the handle is destroyed.
  [[nodiscard]] std::shared_ptr<void> watch(const watch_sink& sink) const { return cell_->watch(sink); }

 private:
  std::string name_;
  std::shared_ptr<detail::memory_cell> cell_ = std::make_shared<detail::memory_cell>();
};

}  // namespace tenure
