#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/kubernetes/detail/api/limits.hpp>
#include <tenure/kubernetes/resource.hpp>

// Replies that are read as they arrive, many of them by one thread.

namespace tenure::detail::kube {

/// What the streams of one reader have brought. It holds about a mebibyte, and then they have to wait. Thread-safe.
class stream_inbox {
 public:
  using stream_id = std::uint64_t;

  struct piece {
    stream_id of;
    std::string bytes;  ///< Empty for the stream's end.
  };

  struct mail {
    std::vector<piece> pieces{};
    std::set<stream_id> waiting{};  ///< They were refused, and must be resumed.
  };

  /// False if there is no room.
  bool offer(stream_id of, std::string_view bytes) {
    std::unique_lock lock{mutex_};
    if (bytes_ >= mebibyte) {
      mail_.waiting.insert(of);
      return false;
    }
    lock.unlock();
    if (!bytes.empty()) put(of, bytes);
    return true;
  }

  /// Whether or not there is room. No bytes are the stream's end.
  void put(stream_id of, std::string_view bytes) {
    std::unique_lock lock{mutex_};
    mail_.pieces.push_back({of, std::string{bytes}});
    bytes_ += bytes.size();
    lock.unlock();
    changed_.notify_one();
  }

  /// Ends the present `take`, or else the next.
  void wake() {
    const std::lock_guard lock{mutex_};
    is_woken_ = true;
    changed_.notify_one();
  }

  /// Waits until there is mail, or until `latest`.
  [[nodiscard]] mail take(std::chrono::steady_clock::time_point latest) {
    std::unique_lock lock{mutex_};
    changed_.wait_until(lock, latest, [this] { return is_woken_ || !mail_.pieces.empty(); });
    is_woken_ = false;
    bytes_ = 0;
    return std::exchange(mail_, {});
  }

 private:
  std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  mail mail_;
  std::size_t bytes_ = 0;
  bool is_woken_ = false;
};

/// Where a backend puts the body of a reply with the status 200, and the end of any reply.
struct stream_address {
  std::shared_ptr<stream_inbox> inbox;
  stream_inbox::stream_id id;
};

/// An open list or watch, for its reader's thread. Destroying it closes it.
class stream {
 public:
  stream() = default;
  stream(const stream&) = delete;
  stream& operator=(const stream&) = delete;
  virtual ~stream() = default;

  /// The inbox has room again.
  virtual void resume() {}

  /// Once its end has come. It has an error only if the stream could not be opened, or broke. It has no status if the
  /// stream was ended on our side, to be opened anew.
  [[nodiscard]] virtual kubernetes::response outcome() = 0;
};

}  // namespace tenure::detail::kube
