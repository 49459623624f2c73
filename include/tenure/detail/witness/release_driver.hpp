#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/witness/term_releaser.hpp>
#include <tenure/election/event.hpp>
#include <tenure/lock/any_lock.hpp>
#include <tenure/lock/detail/lock_driver.hpp>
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

  struct followed {
    std::string lease;
    term_releaser releaser;
    std::shared_ptr<inbox> answers;
    lock_driver<any_lock> store;
  };

  explicit release_driver(hooks owner) : owner_{std::move(owner)} {}

  /// Starts to follow `term`, at the next `advance`.
  key follow(std::string lease, term_id term, any_lock store, duration longest_request) {
    const term_releaser releaser{term, store.can_watch(), term.nonce, longest_request};
    const auto answers = std::make_shared<inbox>([with_mail = with_mail_, wake = owner_.wake, id = ++last_key_] {
      with_mail->add(id);
      wake();
    });
    terms_.emplace(last_key_, followed{std::move(lease), releaser, answers, {std::move(store), answers}});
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
    for (const key term : with_mail_->take()) deliver(term);
    const instant now = steady_clock::now();
    while (wake_at() <= now) step(alarms_.begin()->second, input::tick{});
  }

  [[nodiscard]] instant wake_at() const { return alarms_.empty() ? never : alarms_.begin()->first; }

  /// Those that are not done.
  [[nodiscard]] const std::map<key, followed>& terms() const { return terms_; }

 private:
  /// The terms whose inboxes have mail. Replies share it, so a late one never finds it destroyed.
  class key_list {
   public:
    void add(key term) {
      const std::lock_guard lock{mutex_};
      keys_.push_back(term);
    }

    [[nodiscard]] std::vector<key> take() {
      const std::lock_guard lock{mutex_};
      return std::exchange(keys_, {});
    }

   private:
    std::mutex mutex_;
    std::vector<key> keys_;
  };

  void deliver(key term) {
    const auto found = terms_.find(term);
    if (found == terms_.end()) return;
    const auto answers = found->second.answers;  // A step may end the term.
    for (inbox::mail mail; answers->take(mail, false);) mail.deliver([&](const auto& news) { step(term, news); });
  }

  template <class Input>
  void step(key term, const Input& happened) {
    const auto found = terms_.find(term);
    if (found == terms_.end()) return;
    term_releaser& releaser = found->second.releaser;
    alarms_.erase({releaser.wake_at(), term});
    found->second.store.carry_out(releaser, releaser.step(happened, {steady_clock::now(), steady_clock::wall_now()}));
    if (!releaser.done()) alarms_.emplace(releaser.wake_at(), term);
    for (auto& news : std::exchange(releaser.events(), {})) {
      news.lease = found->second.lease;
      owner_.report(news);
    }
    if (!releaser.done()) return;
    if (owner_.on_done) owner_.on_done(releaser);
    terms_.erase(found);
  }

  hooks owner_;
  std::shared_ptr<key_list> with_mail_ = std::make_shared<key_list>();
  std::map<key, followed> terms_;
  std::set<std::pair<instant, key>> alarms_;  // Each term's `wake_at`.
  key last_key_ = 0;
};

}  // namespace tenure::detail
