#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <tenure/election/detail/machine_io.hpp>
#include <tenure/election/result.hpp>

namespace tenure::detail {

/// Where a lock's answers wait for the driver. Replies share it, so a late one never finds it destroyed.
/// Any thread may put, and one at a time takes.
class inbox {
 public:
  struct mail {
    struct write_answer {
      std::uint64_t request_id;
      write_result result;
    };

    std::vector<write_answer> writes;  ///< Several, since a late acknowledgement still counts.
    std::uint64_t read_id = 0;
    std::optional<read_result> read;  ///< Only the latest read is awaited.
    std::uint64_t watch_id = 0;
    std::vector<read_result> reports;

    /// Passes each item to `take` as an input of the state machine, and empties the mail. False if it was empty.
    template <class Receiver>
    bool deliver(const Receiver& take) {
      const bool any = !writes.empty() || read || !reports.empty();
      for (const auto& write : writes) take(input::write_answered{write.request_id, write.result});
      if (read) take(input::read_answered{read_id, *read});
      for (const auto& report : reports) take(input::watch_reported{watch_id, report});
      writes.clear();
      read.reset();
      reports.clear();
      return any;
    }
  };

  /// `wake` is called when mail arrives and the reader is not already at work.
  explicit inbox(std::function<void()> wake) : wake_{std::move(wake)} {}

  void put(std::uint64_t request_id, read_result&& result) {
    std::unique_lock lock{mutex_};
    if (request_id <= mail_.read_id) return;
    mail_.read_id = request_id;
    mail_.read = std::move(result);
    announce(lock);
  }

  void put(std::uint64_t request_id, write_result&& result) {
    std::unique_lock lock{mutex_};
    mail_.writes.push_back({request_id, std::move(result)});
    announce(lock);
  }

  void put_report(std::uint64_t watch_id, read_result&& result) {
    std::unique_lock lock{mutex_};
    if (watch_id < mail_.watch_id) return;
    if (std::exchange(mail_.watch_id, watch_id) != watch_id) mail_.reports.clear();
    if (mail_.reports.size() == most_reports) mail_.reports.pop_back();
    mail_.reports.push_back(std::move(result));
    announce(lock);
  }

  /// Asks for a turn, with nothing to deliver.
  void poke() {
    std::unique_lock lock{mutex_};
    announce(lock);
  }

  /// Moves the mail into `out`, which must be empty. The reader is at work until a call returns false.
  bool take(mail& out, bool even_if_empty) {
    const std::lock_guard lock{mutex_};
    reader_awake_ = has_news_ || even_if_empty;
    if (!std::exchange(has_news_, false)) return reader_awake_;
    out.read_id = mail_.read_id;
    out.watch_id = mail_.watch_id;
    out.read.swap(mail_.read);
    out.writes.swap(mail_.writes);
    out.reports.swap(mail_.reports);
    return true;
  }

 private:
  // A watch is a hint, so reports may be dropped as long as the newest is kept.
  static constexpr std::size_t most_reports = 64;

  void announce(std::unique_lock<std::mutex>& lock) {
    has_news_ = true;
    if (std::exchange(reader_awake_, true)) return;
    lock.unlock();
    wake_();
  }

  const std::function<void()> wake_;
  std::mutex mutex_;  // Guards all that follows.
  mail mail_;
  bool has_news_ = false;
  bool reader_awake_ = false;
};

}  // namespace tenure::detail
