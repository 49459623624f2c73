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

/// Where a lock's answers wait for whoever drives it. Replies share it, so a late one never finds it destroyed.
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
      clear();
      return any;
    }

    void clear() noexcept;
  };

  /// `wake` is called when mail arrives and the reader is not already at work.
  explicit inbox(std::function<void()> wake = nullptr) : wake_{std::move(wake)} {}

  /// For a reader that did not exist when the inbox was made. Call it before anything is put.
  void wake_with(std::function<void()> wake) { wake_ = std::move(wake); }

  void put(std::uint64_t request_id, read_result&& result);

  void put(std::uint64_t request_id, write_result&& result);

  void put_report(std::uint64_t watch_id, read_result&& result);

  /// Asks for a turn, with nothing to deliver.
  void poke();

  /// Moves the mail into `out`, which must be empty. The reader is at work until a call returns false.
  bool take(mail& out, bool even_if_empty);

 private:
  // A watch is a hint, so reports may be dropped as long as the newest is kept.
  static constexpr std::size_t most_reports = 256;

  void announce(std::unique_lock<std::mutex>& lock);

  std::function<void()> wake_;
  std::mutex mutex_;  // Guards all that follows.
  mail mail_;
  bool has_news_ = false;
  bool reader_awake_ = false;
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/lock/detail/inbox.ipp>
#endif
