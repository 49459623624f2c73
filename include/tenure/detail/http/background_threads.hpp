#pragma once

#include <curl/curl.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

#include <tenure/detail/os/doorbell.hpp>
#include <tenure/detail/os/process_wide.hpp>
#include <tenure/detail/os/thread.hpp>

namespace tenure::detail::http {

/// How a background thread is woken and told to end.
struct worker_signals {
  doorbell bell;
  std::atomic<bool> stopping{false};

  void stop() noexcept {
    stopping = true;
    bell.ring();
  }
};

class background_threads;

// Not `TENURE_PROCESS_WIDE`: a shared library runs its exit handler when it is unloaded, and must then stop the threads
// that run its own code, and no others. Nothing else depends on there being one list.
inline constinit per_process<background_threads> running_threads;

/// The threads that outlive their owners, because no destructor may wait for one. Thread-safe.
///
/// The TLS library frees its globals at exit, and a thread that is using it then, or is just ending, would crash.
/// So an exit handler that runs before the library's own stops these threads and joins them.
class background_threads {
 public:
  /// Initialises libcurl on first use. Throws `std::runtime_error` if that fails, and tries again on the next call.
  static background_threads& of_this_process() {
    [[maybe_unused]] static const bool prepared = [] {
      if (const auto result = curl_global_init(CURL_GLOBAL_DEFAULT); result != CURLE_OK) {
        throw std::runtime_error{std::string{"cannot initialise libcurl: "} + curl_easy_strerror(result)};
      }
      if (std::atexit(stop_at_exit) != 0) throw std::runtime_error{"cannot register an exit handler"};
      return true;
    }();
    return running_threads.get();
  }

  /// Runs `body`, which ends soon after `signals` says so. Once the process is exiting, only stops `signals`.
  /// Throws `std::system_error` if there is no thread to be had.
  void start(const char* name, const std::shared_ptr<worker_signals>& signals, std::function<void()> body) {
    const std::lock_guard lock{mutex_};
    if (exiting_) return signals->stop();
    threads_.remove_if([](entry& each) {
      if (each.finished) each.thread.join();
      return each.finished;
    });
    std::list<entry> added(1);
    added.front().signals = signals;
    added.front().thread = start_thread(name, [this, &self = added.front(), body = std::move(body)]() mutable {
      std::exchange(body, nullptr)();
      const std::lock_guard finishing{mutex_};
      self.finished = true;
      finished_.notify_all();
    });
    threads_.splice(threads_.end(), added);
  }

 private:
  struct entry {
    std::weak_ptr<worker_signals> signals;
    std::thread thread;
    bool finished = false;
  };

  static void stop_at_exit() {
    if (auto* const threads = running_threads.find()) threads->stop_all();
  }

  void stop_all() {
    const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds{1};
    std::unique_lock lock{mutex_};
    exiting_ = true;
    for (const auto& each : threads_) {
      if (const auto signals = each.signals.lock()) signals->stop();
    }
    for (auto& each : threads_) {
      if (each.thread.get_id() == std::this_thread::get_id()) continue;
      if (finished_.wait_until(lock, give_up, [&] { return each.finished; })) each.thread.join();
    }
  }

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable finished_;
  std::list<entry> threads_;
  bool exiting_ = false;
};

}  // namespace tenure::detail::http
