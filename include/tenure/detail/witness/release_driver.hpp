#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <tenure/detail/text/exception.hpp>
#include <tenure/detail/witness/erased_lock.hpp>
#include <tenure/detail/witness/term_releaser.hpp>
#include <tenure/election/event.hpp>
#include <tenure/policy/clock.hpp>

namespace tenure::detail {

/// Carries out what any number of `term_releaser`s decide, side by side. It runs on its owner's thread, and only
/// within its owner's calls. Times are those of `tenure::steady_clock`.
class release_driver {
 public:
  using key = std::uint64_t;

  struct hooks {
    /// Asks for a call of `advance`. Called on any thread, also after the driver is gone.
    std::function<void()> wake;
    observer report;
    /// The last word on a term.
    std::function<void(const term_releaser&)> on_done{};
  };

  explicit release_driver(hooks owner) : owner_{std::move(owner)} { mailbox_->wake = owner_.wake; }

  /// Starts to follow `term`, at the next `advance`.
  key follow(std::string lease, term_id term, erased_lock store) {
    const bool can_watch = store.watch != nullptr;
    terms_.emplace(++last_key_, followed{std::move(lease), std::move(store), {term, can_watch, term.nonce}});
    alarms_.emplace(long_ago, last_key_);
    return last_key_;
  }

  /// These two do nothing for a term that is done.
  void holder_died(key term, duration delay) { step(term, input::holder_died{delay}); }
  void forget(key term) {
    if (const auto gone = terms_.extract(term)) alarms_.erase({gone.mapped().releaser.wake_at(), term});
  }

  /// Delivers the locks' answers, and the ticks that are due.
  void advance() {
    for (const auto& item : mailbox_->take()) deliver(item);
    const instant now = steady_clock::now();
    while (wake_at() <= now) step(alarms_.begin()->second, input::tick{});
  }

  [[nodiscard]] instant wake_at() const { return alarms_.empty() ? never : alarms_.begin()->first; }

  /// Calls `visit(lease, releaser)` for each term that is not done.
  template <class Visitor>
  void for_each(const Visitor& visit) const {
    for (const auto& [unused, term] : terms_) visit(term.lease, term.releaser);
  }

 private:
  struct followed {
    std::string lease;
    erased_lock store;
    term_releaser releaser;
    std::shared_ptr<void> watch{};
  };

  struct letter {
    key term;
    std::uint64_t id;  // Of the request, or of the watch.
    bool from_watch;
    std::variant<read_result, write_result> result;
  };

  // Replies share it, so a late one never finds it destroyed.
  struct mailbox {
    void put(letter item) {
      std::unique_lock guard{mutex};
      letters.push_back(std::move(item));
      const bool is_first = letters.size() == 1;
      guard.unlock();
      if (is_first) wake();
    }

    std::vector<letter> take() {
      const std::lock_guard guard{mutex};
      return std::exchange(letters, {});
    }

    std::function<void()> wake;
    std::mutex mutex;  // Guards `letters`.
    std::vector<letter> letters;
  };

  void deliver(const letter& item) {
    if (const auto* write = std::get_if<write_result>(&item.result)) {
      step(item.term, input::write_answered{item.id, *write});
    } else if (item.from_watch) {
      step(item.term, input::watch_reported{item.id, std::get<read_result>(item.result)});
    } else {
      step(item.term, input::read_answered{item.id, std::get<read_result>(item.result)});
    }
  }

  template <class Input>
  void step(key term, const Input& happened) {
    const auto found = terms_.find(term);
    if (found == terms_.end()) return;
    term_releaser& releaser = found->second.releaser;
    alarms_.erase({releaser.wake_at(), term});
    perform(term, found->second, releaser.step(happened, {steady_clock::now(), steady_clock::wall_now()}));
    alarms_.emplace(releaser.wake_at(), term);
    for (auto& news : std::exchange(releaser.events(), {})) {
      news.lease = found->second.lease;
      owner_.report(news);
    }
    if (!releaser.done()) return;
    alarms_.erase({releaser.wake_at(), term});
    if (owner_.on_done) owner_.on_done(releaser);
    terms_.erase(found);
  }

  void perform(key term, followed& entry, const actions& asked) {
    const term_releaser& releaser = entry.releaser;
    if (asked.close_watch) entry.watch.reset();
    if (asked.open_watch) {
      ask(reply_to<watch_sink, read_result>(term, releaser.watch_id(), true),
          [&](const watch_sink& sink) { entry.watch = entry.store.watch(sink); });
    }
    if (asked.request == request_kind::read) {
      ask(reply_to<read_reply, read_result>(term, releaser.request_id(), false),
          [&](const read_reply& reply) { entry.store.read(releaser.request_limit(), reply); });
    }
    if (asked.request == request_kind::replace) {
      ask(reply_to<write_reply, write_result>(term, releaser.request_id(), false), [&](const write_reply& reply) {
        entry.store.replace(releaser.expected_version(), releaser.outgoing(), releaser.request_limit(), reply);
      });
    }
  }

  template <class Reply, class Result>
  [[nodiscard]] Reply reply_to(key term, std::uint64_t id, bool from_watch) const {
    return Reply{[=, box = mailbox_](Result result) { box->put({term, id, from_watch, std::move(result)}); }};
  }

  /// A lock that throws, as for want of a thread, has failed that one request.
  template <class Reply, class Request>
  static void ask(const Reply& reply, const Request& request) {
    try {
      request(reply);
    } catch (...) {
      reply(failure{errc::unavailable, "the lock threw: " + describe(std::current_exception())});
    }
  }

  hooks owner_;
  std::shared_ptr<mailbox> mailbox_ = std::make_shared<mailbox>();
  std::map<key, followed> terms_;
  std::set<std::pair<instant, key>> alarms_;  // Each term's `wake_at`.
  key last_key_ = 0;
};

}  // namespace tenure::detail
