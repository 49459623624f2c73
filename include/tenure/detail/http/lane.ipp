#pragma once

#include <chrono>
#include <concepts>
#include <exception>
#include <map>
#include <new>
#include <thread>
#include <vector>

#include <tenure/detail/config.hpp>
#include <tenure/detail/http/background_threads.hpp>
#include <tenure/detail/http/lane.hpp>
#include <tenure/detail/http/request_loop.hpp>
#include <tenure/detail/http/stream_loop.hpp>

namespace tenure::detail::http {

/// What other threads leave for a lane's.
struct lane_mailbox : worker_signals {
  std::mutex mutex;  // Guards the next two.
  std::vector<std::shared_ptr<exchange>> submitted;
  std::vector<const exchange*> changed;  // Cancelled, or to be resumed.
};

/// A lane's thread: it hands its mail and the present route to a `request_loop` or a `stream_loop`, and turns that.
template <class Loop>
  requires std::same_as<Loop, request_loop> || std::same_as<Loop, stream_loop>
class lane_thread {
 public:
  /// `setting` is for the loop.
  lane_thread(traffic kind, std::shared_ptr<lane_mailbox> mailbox, std::shared_ptr<route_slot> routes,
              std::integral auto setting)
      : kind_{kind}, mailbox_{std::move(mailbox)}, routes_{std::move(routes)}, loop_{mailbox_->bell, setting} {}

  void run() {
    while (!mailbox_->stopping) {
      try {
        work();
        loop_.wait(held_.empty() ? clock::time_point::max() : held_.begin()->first);
      } catch (const std::bad_alloc&) {
        // An exchange may go unanswered, which its caller's own deadline covers.
        std::this_thread::sleep_for(std::chrono::milliseconds{10});
      }
    }
  }

 private:
  void work() {
    submitted_.clear();
    changed_.clear();
    {
      const std::lock_guard lock{mailbox_->mutex};
      submitted_.swap(mailbox_->submitted);
      changed_.swap(mailbox_->changed);
    }
    if (auto present = routes_->get(); present != route_) {
      loop_.follow(present);
      route_ = std::move(present);
    }
    const auto now = clock::now();
    while (!held_.empty() && held_.begin()->first <= now) accept(std::move(held_.extract(held_.begin()).mapped()), now);
    for (auto& each : submitted_) accept(std::move(each), now);
    for (const auto* each : changed_) loop_.revisit(each);
    follow_suspicion();  // Before new exchanges are started, which may be the retries after a dead connection.
    loop_.work();
    routes_->suspect(loop_.dead_since());
  }

  void follow_suspicion() {
    if (kind_ == traffic::lock_requests) return;
    if (const auto since = routes_->suspect_since(); std::exchange(suspect_since_, since) != since)
      loop_.suspect(since);
  }

  void accept(std::shared_ptr<exchange> next, clock::time_point now) {
    if (const auto due = next->not_before; due > now) {
      held_.emplace(due, std::move(next));
    } else if (!next->cancelled) {
      loop_.add(std::move(next));
    }
  }

  traffic kind_;
  std::shared_ptr<lane_mailbox> mailbox_;
  std::shared_ptr<route_slot> routes_;
  std::shared_ptr<const route> route_;
  Loop loop_;
  std::vector<std::shared_ptr<exchange>> submitted_;
  std::vector<const exchange*> changed_;
  std::multimap<clock::time_point, std::shared_ptr<exchange>> held_;
  clock::time_point suspect_since_;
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

TENURE_INLINE void lane::cancel(exchange& open) noexcept {
  open.cancelled = true;
  resume(open);
}

TENURE_INLINE void lane::resume(const exchange& open) noexcept {
  if (!home_.is_current()) return;
  std::unique_lock starting{starting_};
  auto* const mailbox = mailbox_.get();
  starting.unlock();
  if (mailbox == nullptr) return;
  try {
    const std::lock_guard lock{mailbox->mutex};
    mailbox->changed.push_back(&open);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
    // Then the exchange ends at its deadline, still without a call.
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
  if (kind_ == traffic::requests || kind_ == traffic::lock_requests) {
    start(std::make_shared<lane_thread<request_loop>>(kind_, mailbox, routes_, max_connections_));
  } else {
    start(std::make_shared<lane_thread<stream_loop>>(kind_, mailbox, routes_, kind_ == traffic::streams));
  }
  mailbox_ = std::move(mailbox);
  return *mailbox_;
}

}  // namespace tenure::detail::http
