#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/detail/http/lane.hpp>
#include <tenure/kubernetes/detail/api/limits.hpp>
#include <tenure/kubernetes/detail/client/backend.hpp>
#include <tenure/kubernetes/detail/client/either_stop.hpp>

namespace tenure::detail::kube {

/// An exchange that the calling thread waits for. Destroying it cancels the exchange, unless that is left running.
class call {
 public:
  /// If `request` has an `on_done`, that hears of the end before the calling thread does.
  call(http::lane& lane, std::shared_ptr<http::exchange> request) : lane_{lane}, request_{std::move(request)} {
    request_->on_done = [box = box_, first = std::move(request_->on_done)](const http::response& answer) {
      if (first) first(answer);
      box->put(answer);
    };
  }
  call(const call&) = delete;
  call& operator=(const call&) = delete;
  ~call() {
    if (!left_running_ && !is_answered_) lane_.cancel(*request_);  // Cancelling wakes the lane's thread.
  }

  void send() { lane_.submit(request_); }
  void resume() { lane_.resume(*request_); }

  /// Lets the exchange go on to its answer or its deadline, though nobody waits for it.
  void leave_running() noexcept { left_running_ = true; }

  /// Valid while the call lives. From the *finish* of `during`, it waits only as long as that term allows.
  http::response answer(const std::stop_token& stop, const term* during = nullptr) {
    const either_stop stop_or_finish{stop, finish_of(during)};
    is_answered_ = await_answer(stop_or_finish.token(), give_up_time());
    if (is_answered_) return *box_->answer;
    auto end_of_grace = deadline_in(longest_wait(during));
    // A loss that follows leaves less time.
    const either_stop stop_or_loss{stop, during != nullptr ? during->lost_token() : std::stop_token{}};
    await_answer(stop_or_loss.token(), std::min(give_up_time(), end_of_grace));
    end_of_grace = std::min(end_of_grace, deadline_in(longest_wait(during)));
    is_answered_ = await_answer(stop, std::min(give_up_time(), end_of_grace));
    if (is_answered_) return *box_->answer;
    if (stop.stop_requested()) return {.fault = failure{errc::unavailable, "the call was stopped"}};
    const auto* const why =
        end_of_grace < give_up_time() ? "no answer in the time that the stop leaves" : "no answer in time";
    return {.fault = failure{errc::timed_out, why}};
  }

 private:
  struct mailbox {
    std::mutex mutex;  // Guards all that follows, between the lane's thread and the caller's.
    std::condition_variable changed;
    std::optional<http::response> answer;  // Points into the next.
    std::string body;

    void put(const http::response& reply) {
      std::unique_lock lock{mutex};
      answer = reply;
      answer->body = body = reply.body;
      lock.unlock();
      changed.notify_all();
    }
  };

  struct waker {
    mailbox& box;
    void operator()() const {
      const std::lock_guard lock{box.mutex};
      box.changed.notify_all();
    }
  };

  bool await_answer(const std::stop_token& stop, http::clock::time_point deadline) {
    const auto on_stop = waking(stop);
    std::unique_lock lock{box_->mutex};
    box_->changed.wait_until(lock, deadline, [&] { return box_->answer || stop.stop_requested(); });
    return box_->answer.has_value();
  }

  /// Take it before the mutex.
  [[nodiscard]] std::stop_callback<waker> waking(const std::stop_token& stop) const {
    return std::stop_callback{stop, waker{*box_}};
  }

  /// The lane keeps the deadline, and says more about it. This one is for a lane that is stuck in a resolver.
  [[nodiscard]] http::clock::time_point give_up_time() const noexcept {
    constexpr std::chrono::milliseconds grace{500};
    return std::min(std::max(request_->deadline, request_->stream_deadline), http::clock::time_point::max() - grace) +
           grace;
  }

  http::lane& lane_;
  std::shared_ptr<http::exchange> request_;
  std::shared_ptr<mailbox> box_ = std::make_shared<mailbox>();
  bool left_running_ = false;
  bool is_answered_ = false;
};

}  // namespace tenure::detail::kube
