#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/async/retry.hpp>
#include <tenure/detail/async/thread_pool.hpp>
#include <tenure/detail/log/event_log.hpp>
#include <tenure/detail/text/exception.hpp>
#include <tenure/detail/text/utf8.hpp>
#include <tenure/kubernetes/client.hpp>
#include <tenure/kubernetes/detail/events/event_aggregator.hpp>
#include <tenure/policy/clock.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

/// Carries out an `event_aggregator`'s writes, one at a time, on a worker. Thread-safe.
class event_writer : public std::enable_shared_from_this<event_writer> {
 public:
  /// Gets an Event's ObjectReference on the worker, just before the write, and may add to it.
  using subject_lookup = std::function<void(json& subject, const kubernetes::call_options&)>;

  event_writer(kubernetes::client api, observer on_event, event_aggregator events, subject_lookup look_up = {})
      : api_{std::move(api)},
        look_up_{std::move(look_up)},
        log_{std::move(on_event), pool_},
        events_{std::move(events)} {}

  void record(const json& object, event_text text) {
    const auto subject = reference_to(object);
    if (!subject.contains("kind") || !subject.contains("name")) {
      return warn(text.reason, "its object has no kind or no metadata.name");
    }
    constexpr std::size_t longest_reason = 128;
    constexpr std::size_t longest_message = 1024;
    text.reason = valid_text(text.reason, longest_reason);
    text.message = valid_text(text.message, longest_message);
    text.component = valid_text(text.component, longest_reason);
    const std::lock_guard lock{mutex_};
    events_.add(subject, std::move(text), steady_clock::now(), std::chrono::system_clock::now());
    if (is_writing_) {
      pool_->retry();  // The worker may still be waiting for a thread.
      return;
    }
    pool_->post([weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->write_all();
    });
    is_writing_ = true;
  }

  bool flush(std::chrono::steady_clock::time_point deadline) {
    std::unique_lock lock{mutex_};
    for (auto now = std::chrono::steady_clock::now(); is_writing_ && now < deadline;
         now = std::chrono::steady_clock::now()) {
      idle_.wait_until(lock, pool_->retry() ? deadline : std::min(deadline, now + shortage_pause));
    }
    const bool is_done = !is_writing_;
    lock.unlock();
    log_.flush(deadline);
    return is_done;
  }

  /// Gives the queue a second, and drops what is left.
  void close() {
    const auto deadline = deadline_in(std::chrono::seconds{1});
    flush(deadline);
    log_.close(deadline);
    closed_.request_stop();
  }

 private:
  static json reference_to(const json& object) {
    json subject = json::object();
    const auto copy = [&subject](const json& from, const char* field) {
      if (auto text = text_member(from, field); !text.empty()) subject[field] = std::move(text);
    };
    for (const char* field : {"apiVersion", "kind"}) copy(object, field);
    for (const char* field : {"namespace", "name", "uid", "resourceVersion"}) copy(member(object, "metadata"), field);
    return subject;
  }

  void write_all() {
    std::unique_lock lock{mutex_};
    while (auto next = events_.take()) {
      if (closed_.stop_requested()) break;
      lock.unlock();
      const auto reason = text_member(next->document, "reason");
      try {
        if (const auto reply = write(*next); !reply && !closed_.stop_requested()) warn(reason, reply.error->message);
      } catch (...) {
        warn(reason, describe(std::current_exception()));
      }
      lock.lock();
    }
    is_writing_ = false;
    idle_.notify_all();
  }

  [[nodiscard]] kubernetes::response write(event_aggregator::write& next) const {
    const kubernetes::call_options briefly{closed_.get_token(), std::chrono::seconds{5}};
    if (look_up_) look_up_(next.document["involvedObject"], briefly);
    const json& body = next.document;
    const auto namespace_name = text_member(member(body, "involvedObject"), "namespace");
    const kubernetes::resource events{"v1", "events", namespace_name.empty() ? "default" : namespace_name};
    if (next.is_repeat) {
      json changes;
      for (const char* field : {"count", "lastTimestamp", "message"}) changes[field] = member(body, field);
      const auto name = text_member(member(body, "metadata"), "name");
      auto reply = api_.patch(events, name, changes, kubernetes::patch_type::merge, briefly);
      if (!reply.not_found()) return reply;  // The server keeps an Event for an hour.
    }
    return api_.create(events, body, briefly);
  }

  void warn(std::string_view reason, const std::string& cause) {
    std::unique_lock lock{mutex_};
    if (!warnings_.allows(steady_clock::now())) return;
    lock.unlock();
    log_.report(
        {.kind = event_kind::warning, .message = "cannot record the Event " + in_quotes(reason) + ": " + cause});
  }

  const kubernetes::client api_;
  const subject_lookup look_up_;
  const std::shared_ptr<thread_pool> pool_ = std::make_shared<thread_pool>();
  event_log log_;
  std::stop_source closed_;
  std::mutex mutex_;  // Guards all that follows.
  std::condition_variable idle_;
  event_aggregator events_;
  bool is_writing_ = false;
  once_a_minute<> warnings_;
};

}  // namespace tenure::detail::kube
