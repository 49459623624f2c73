#pragma once

#include <curl/curl.h>

#include <chrono>
#include <concepts>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <tenure/detail/async/scoped_thread.hpp>
#include <tenure/detail/config.hpp>
#include <tenure/detail/http/background_threads.hpp>
#include <tenure/detail/http/lane.hpp>
#include <tenure/detail/http/request_loop.hpp>
#include <tenure/detail/http/stream_loop.hpp>

namespace tenure::detail::http {

template <class Loop>
class lane_thread;

/// What other threads leave for a lane's, and what it lends them.
struct lane_mailbox : worker_signals {
  std::mutex mutex;  // Guards the next two.
  std::vector<std::shared_ptr<exchange>> submitted;
  std::vector<const exchange*> cancelled;

  std::mutex lending;                            // Guards the next, and is held by whoever borrows it.
  lane_thread<request_loop>* resting = nullptr;  // Set while the lane's thread has nothing to do.
};

/// A lane's thread: it hands its mail and the present route to a `request_loop` or a `stream_loop`, and turns that.
/// While it rests, a caller may turn the loop in its place.
template <class Loop>
class lane_thread {
 public:
  template <class... Settings>
  lane_thread(std::shared_ptr<lane_mailbox> mailbox, std::shared_ptr<route_slot> routes, Settings... settings)
      : mailbox_{std::move(mailbox)}, routes_{std::move(routes)}, loop_{mailbox_->bell, settings...} {}

  void run() {
    while (!mailbox_->stopping) {
      try {
        work();
        if (!rest_if_idle()) wait();
      } catch (const std::bad_alloc&) {
        // An exchange may go unanswered, which its caller's own deadline covers.
        std::this_thread::sleep_for(std::chrono::milliseconds{10});
      }
    }
  }

  /// On the borrower's thread. Whatever is left to do afterwards falls to the lane's thread again.
  void stand_in(std::shared_ptr<exchange> next, const std::function<bool()>& has_ended, const std::stop_token& stop) {
    const std::stop_callback on_stop{stop, [this] { mailbox_->bell.ring(); }};
    const auto is_over = [&] { return has_ended() || stop.stop_requested() || mailbox_->stopping; };
    try {
      follow_route();
      accept(std::move(next), clock::now());
      do {
        work();
        if (!is_over()) wait();
      } while (!is_over());
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): as in `run`.
    }
    // Waiting has cleared the bell, also where it rang for the lane's thread.
    const std::lock_guard lock{mailbox_->mutex};
    const bool has_mail = !mailbox_->submitted.empty() || mailbox_->stopping;
    if (has_mail || idle_until() < rests_until_) mailbox_->bell.ring();
  }

 private:
  [[nodiscard]] std::optional<clock::time_point> idle_until() const noexcept {
    return held_.empty() ? loop_.idle_until() : std::nullopt;
  }

  bool rest_if_idle() {
    if constexpr (std::same_as<Loop, request_loop>) {
      const auto until = idle_until();
      if (!until) return false;
      rests_until_ = *until;
      set_resting(this);
      mailbox_->bell.wait_until(*until);
      set_resting(nullptr);
      mailbox_->bell.clear();
      return true;
    } else {
      return false;
    }
  }

  void set_resting(lane_thread<request_loop>* self) {
    const std::lock_guard lock{mailbox_->lending};
    mailbox_->resting = self;
  }

  void work() {
    submitted_.clear();
    cancelled_.clear();
    {
      const std::lock_guard lock{mailbox_->mutex};
      submitted_.swap(mailbox_->submitted);
      cancelled_.swap(mailbox_->cancelled);
    }
    follow_route();
    const auto now = clock::now();
    while (!held_.empty() && held_.begin()->first <= now) add(std::move(held_.extract(held_.begin()).mapped()));
    for (auto& each : submitted_) accept(std::move(each), now);
    for (const auto* each : cancelled_) loop_.cancel(each);
    loop_.work();
  }

  void wait() { loop_.wait(held_.empty() ? clock::time_point::max() : held_.begin()->first); }

  void follow_route() {
    if (auto present = routes_->get(); present != route_) {
      loop_.follow(present);
      route_ = std::move(present);
    }
  }

  void accept(std::shared_ptr<exchange> next, clock::time_point now) {
    if (const auto due = next->not_before; due > now) {
      held_.emplace(due, std::move(next));
    } else {
      add(std::move(next));
    }
  }

  void add(std::shared_ptr<exchange> next) {
    if (!next->cancelled) loop_.add(std::move(next));
  }

  std::shared_ptr<lane_mailbox> mailbox_;
  std::shared_ptr<route_slot> routes_;
  std::shared_ptr<const route> route_;
  Loop loop_;
  std::vector<std::shared_ptr<exchange>> submitted_;
  std::vector<const exchange*> cancelled_;
  std::multimap<clock::time_point, std::shared_ptr<exchange>> held_;
  clock::time_point rests_until_;
};

TENURE_INLINE lane::~lane() {
  if (home_.is_current() && mailbox_) mailbox_->stop();
}

TENURE_INLINE void lane::submit(std::shared_ptr<exchange> next) {
  const auto refuse = [&](const std::string& why) { next->on_done({.fault = failure{errc::unavailable, why, false}}); };
  if (!home_.is_current()) return refuse("the connection belongs to the parent process; connect again after fork");
  lane_mailbox* mailbox = nullptr;
  try {
    mailbox = &started();
  } catch (const std::exception& error) {
    return refuse(std::string{"cannot start a thread for requests: "} + error.what());
  }
  if (mailbox->stopping) return refuse("the process is exiting");
  {
    const std::lock_guard lock{mailbox->mutex};
    mailbox->submitted.push_back(std::move(next));
  }
  mailbox->bell.ring();
}

/// A scoped thread takes no SIGPIPE, and is joined, so it does not end while the TLS library is being freed at exit. A
/// libcurl that looks names up on the calling thread could keep it past a stop.
TENURE_INLINE void lane::submit_and_help(std::shared_ptr<exchange> next, const std::function<bool()>& has_ended,
                                         const std::stop_token& stop) {
  if (auto* const mailbox = is_scoped_thread && home_.is_current() ? mailbox_if_started() : nullptr) {
    static const bool never_blocks = (curl_version_info(CURLVERSION_NOW)->features & CURL_VERSION_ASYNCHDNS) != 0;
    const std::unique_lock borrowed{mailbox->lending, std::try_to_lock};
    if (borrowed && mailbox->resting != nullptr && !mailbox->stopping && never_blocks) {
      return mailbox->resting->stand_in(std::move(next), has_ended, stop);
    }
  }
  submit(std::move(next));
}

TENURE_INLINE lane_mailbox* lane::mailbox_if_started() noexcept {
  const std::lock_guard lock{starting_};
  return mailbox_.get();
}

TENURE_INLINE void lane::cancel(exchange& open) noexcept {
  if (!home_.is_current()) return;
  open.cancelled = true;
  auto* const mailbox = mailbox_if_started();
  if (mailbox == nullptr) return;
  try {
    const std::lock_guard lock{mailbox->mutex};
    mailbox->cancelled.push_back(&open);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
    // Then it ends at its deadline, still without a call.
  }
  mailbox->bell.ring();
}

TENURE_INLINE lane_mailbox& lane::started() {
  const std::lock_guard lock{starting_};
  if (mailbox_) return *mailbox_;
  auto& threads = background_threads::of_this_process();
  auto mailbox = std::make_shared<lane_mailbox>();
  routes_->wake_on_change(mailbox);
  const auto start = [&](auto thread) {
    threads.start(thread_name_, mailbox, [body = std::move(thread)] { body->run(); });
  };
  if (kind_ == traffic::requests) {
    start(std::make_shared<lane_thread<request_loop>>(mailbox, routes_, max_connections_));
  } else {
    const auto pacer = kind_ == traffic::bulk_streams ? std::optional{read_pacer{}} : std::nullopt;
    start(std::make_shared<lane_thread<stream_loop>>(mailbox, routes_, pacer));
  }
  mailbox_ = std::move(mailbox);
  return *mailbox_;
}

}  // namespace tenure::detail::http
