#pragma once

#include <cstddef>
#include <list>
#include <mutex>
#include <optional>
#include <stop_token>
#include <system_error>

#include <tenure/detail/async/scoped_thread.hpp>
#include <tenure/kubernetes/detail/controller/controller_core.hpp>

namespace tenure::detail::kube {

/// A controller's threads: its workers, and one that turns changes into keys. All its shards share them, and they run
/// only while one is led. Thread-safe.
class controller_threads {
 public:
  /// Keeps the threads running. Throws `std::system_error` if they cannot all be had.
  class user {
   public:
    user(controller_threads& of, controller_core& core) : of_{of} {
      const std::lock_guard lock{of_.mutex_};
      if (of_.users_ == 0) of_.running_.emplace(core);
      ++of_.users_;
    }
    user(const user&) = delete;
    user& operator=(const user&) = delete;
    ~user() {
      const std::lock_guard lock{of_.mutex_};
      if (--of_.users_ == 0) of_.running_.reset();
    }

   private:
    controller_threads& of_;
  };

 private:
  /// The threads have one stop and are woken once, so that ending them takes linear time.
  class threads {
   public:
    explicit threads(controller_core& core) : core_{core} {
      try {
        all_.emplace_back("tenure-dispatch", [this](const auto&) { core_.dispatch_until(stop_.get_token()); });
        for (std::size_t i = 0; i < core.options().workers; ++i) {
          all_.emplace_back("tenure-control", [this](const auto&) { core_.work_until(stop_.get_token()); });
        }
      } catch (const std::system_error& refused) {
        end();
        throw std::system_error{refused.code(), "cannot start a thread for each of the controller's workers"};
      } catch (...) {
        end();
        throw;
      }
    }
    threads(const threads&) = delete;
    threads& operator=(const threads&) = delete;
    ~threads() { end(); }

   private:
    void end() {
      stop_.request_stop();
      core_.wake_threads();
    }

    controller_core& core_;
    std::stop_source stop_;
    std::list<scoped_thread> all_;
  };

  std::mutex mutex_;  // Guards the rest, and is held while threads start and end.
  std::size_t users_ = 0;
  std::optional<threads> running_;
};

}  // namespace tenure::detail::kube
