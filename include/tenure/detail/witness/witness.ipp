#pragma once

#include <algorithm>
#include <array>
#include <exception>
#include <filesystem>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <stdexcept>
#include <system_error>

#include <tenure/detail/async/repeating_task.hpp>
#include <tenure/detail/config.hpp>
#include <tenure/detail/log/event_log.hpp>
#include <tenure/detail/os/doorbell.hpp>
#include <tenure/detail/text/exception.hpp>
#include <tenure/detail/witness/path_watch.hpp>
#include <tenure/detail/witness/release_driver.hpp>
#include <tenure/detail/witness/watched_file.hpp>
#include <tenure/election/detail/jitter.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/policy/clock.hpp>
#include <tenure/text.hpp>
#include <tenure/witness.hpp>

namespace tenure {
namespace detail {

/// Runs locks' `rights_check`s one after another, on a thread of its own, and reports those that fail. A check that
/// the store does not answer is tried again. Its members are for one thread.
class rights_checker {
 public:
  /// `report` is called on the checker's thread.
  explicit rights_checker(observer report) : report_{std::move(report)} {}

  /// The check runs once `start` has succeeded.
  void add(const std::string& lease, rights_check check) {
    const std::lock_guard guard{mutex_};
    waiting_.insert_or_assign(lease, std::move(check));
    if (task_) task_->wake();
  }

  /// Starts the thread, if there is anything to check. Throws `std::system_error`.
  void start() {
    const std::lock_guard guard{mutex_};
    if (task_ || waiting_.empty()) return;
    task_.emplace([this](const std::stop_token& stop) { return check_next(stop); });
  }

 private:
  repeating_task::pause check_next(const std::stop_token& stop) {
    std::unique_lock guard{mutex_};
    if (waiting_.empty()) return {};
    auto next = waiting_.extract(waiting_.begin());
    guard.unlock();
    failures_ = perform(next.key(), next.mapped(), stop) ? 0 : failures_ + 1;
    if (failures_ == 0) return {duration::zero()};
    guard.lock();
    waiting_.insert(std::move(next));
    return {random_.backoff(failures_, std::chrono::seconds{1}, std::chrono::seconds{30})};
  }

  [[nodiscard]] bool perform(const std::string& lease, const rights_check& check, const std::stop_token& stop) const {
    std::optional<failure> fault;
    try {
      fault = check(stop);
    } catch (...) {
      fault = failure{errc::rejected, describe(std::current_exception())};
    }
    if (!fault) return true;
    if (fault->code != errc::forbidden && fault->code != errc::rejected && fault->code != errc::corrupt) return false;
    const std::string what = fault->code == errc::forbidden ? "a release would be refused: "
                                                            : "cannot tell whether a release would be allowed: ";
    report_({.kind = event_kind::error, .message = what + fault->message, .lease = lease, .error = fault});
    return true;
  }

  const observer report_;
  jitter random_{0};  // This and the next are only for the task.
  unsigned failures_ = 0;
  std::mutex mutex_;  // Guards `waiting_`.
  std::map<std::string, rights_check> waiting_;
  std::optional<repeating_task> task_;  // Last, so that it ends first.
};

/// One run of a witness, on its caller's thread. It keeps the release driver's terms in step with the resume file.
class witness_loop {
 public:
  /// The arguments must outlive the loop.
  witness_loop(const std::string& path, const lock_finder& find, const witness_options& options)
      : path_{path}, find_{find}, options_{options} {}

  witness_outcome run(const std::stop_token& stop) {
    const std::stop_callback on_stop{stop, [this] { mail_bell_->ring(); }};
    say(event_kind::info, "witnessing " + title());
    while (!stop.stop_requested()) take_turn(never);

    // When a Pod's grace period ends, its sidecar is told to stop as the leader is killed, or even before.
    const instant deadline = after(steady_clock::now(), options_.grace_period);
    look();
    while (has_work_before(deadline) && steady_clock::now() < deadline) take_turn(deadline);
    account_for_the_rest(deadline);
    return outcome_;
  }

 private:
  struct closing_log : event_log {
    using event_log::event_log;
    ~closing_log() { close(); }
  };

  struct noted_term {
    term_id id;
    std::optional<release_driver::key> key{};  // Nothing if its lock could not be found.
    bool dead = false;
    duration delay{};  // Once it is dead.
    unsigned failed_searches = 0;
    instant search_at = long_ago;  // When to look for its lock.
  };

  struct served_file {
    watched_file file;
    std::map<std::string, noted_term> terms{};  // By the lease's name, as noted.
  };

  /// Waits for one piece of news, until `deadline` at the latest, and acts on it.
  void take_turn(instant deadline) {
    std::array interests{mail_bell_->interest(), death_bell_->interest(), path_watch_.interest()};
    const instant until = std::min({deadline, look_at_, driver_.wake_at()});
    poll_until(interests, std::chrono::steady_clock::time_point{until.time_since_epoch()});
    mail_bell_->clear();
    driver_.advance();  // First, so that a release builds on the last renewal that the watch has reported.
    if (interests[1].revents != 0 || interests[2].revents != 0 || steady_clock::now() >= look_at_) look();
  }

  /// Catches up with the path, and with each file that it names or has named.
  void look() {
    death_bell_->clear();
    look_at_ = never;
    said_before_ = std::exchange(said_, {});
    attempt("cannot be watched, so it is looked at once a second", [this] { path_watch_.rearm(); });
    attempt("cannot be used", [this] { open_present_file(); });
    for (auto& served : files_) {
      bool was_read = false;
      attempt("cannot be read", [&] {
        if (served.file.look()) take_notes(served);
        was_read = true;
      });
      for (auto& [lease, term] : served.terms) follow(lease, term);
      if (!was_read) continue;  // A wait for its lock would fail too, and bring us back at once.
      attempt("is looked at once a second, for want of a thread", [&] { served.file.await_death(); });
    }
    attempt("names locks whose rights cannot be checked", [this] { rights_.start(); });
    // A leader goes on using a file that was deleted or replaced under it, so that file is kept until it has died.
    files_.remove_if([this](const served_file& served) {
      return served.file.identity() != present_identity_ && !served.file.verdict().needs_lock();
    });
  }

  template <class Step>
  void attempt(const char* trouble, const Step& step) {
    try {
      step();
    } catch (const std::runtime_error& error) {
      say_once(event_kind::warning, title() + ' ' + trouble + ": " + error.what());
      // The system's refusals may pass without any event. Ours stand until the file changes.
      if (dynamic_cast<const std::system_error*>(&error) != nullptr) {
        look_at_ = std::min(look_at_, steady_clock::now() + std::chrono::seconds{1});
      }
    }
  }

  void open_present_file() {
    present_identity_.clear();
    try {
      locked_file file{path_, locked_file::role::witness, options_.trust_volume};
      present_identity_ = file.identity();
      const auto is_present = [this](const served_file& served) { return served.file.identity() == present_identity_; };
      if (std::ranges::none_of(files_, is_present)) files_.push_back({watched_file{std::move(file), death_bell_}});
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::no_such_file_or_directory) throw;
      say_once(event_kind::info, title() + " does not exist; waiting for a leader to make it");
    }
  }

  void take_notes(served_file& served) {
    const file_verdict& verdict = served.file.verdict();
    if (verdict.is_undecided()) return;
    if (!verdict.flaw.empty()) {
      say(event_kind::warning, title() + " proves nothing, so nothing is released: " + std::string{verdict.flaw});
    }

    const auto& noted = verdict.notes.terms;
    std::erase_if(served.terms, [&](const auto& entry) {
      const auto& [lease, term] = entry;
      const auto still = noted.find(lease);
      if (still != noted.end() && still->second == term.id) return false;
      if (term.key && !term.dead) driver_.forget(*term.key);  // Once proved, a death stays proved.
      return true;
    });

    std::optional<duration> delay;
    for (const auto& [lease, id] : noted) {
      noted_term& term = served.terms.try_emplace(lease, noted_term{id}).first->second;
      if (term.dead || !verdict.proves_dead(id)) continue;
      if (!delay) delay = std::max(options_.delay, served.file.writes_left());
      term = {.id = id, .key = term.key, .dead = true, .delay = *delay};
      if (term.key) driver_.holder_died(*term.key, *delay);
    }
    if (!delay) return;
    const char* const why = *delay > options_.delay ? ", since a write of its own may still land" : "";
    say(event_kind::info, "the leader's process has ended; releasing whatever it still holds" +
                              (*delay > duration::zero() ? " in " + format_rounded(*delay) + why : ""));
  }

  /// Gives the term to the driver, unless it has it. A lock that cannot be had may be missing for good, or only for
  /// want of a descriptor, so it is looked for ever less often, for a quarter of an hour.
  void follow(const std::string& noted, noted_term& term) {
    if (term.key) return;
    if (steady_clock::now() >= term.search_at) {
      const auto lease = noted_name(noted);
      try {
        return follow(lease, term, find_(lease));
      } catch (...) {
        const auto why = describe(std::current_exception());
        if (term.failed_searches == 0) say(event_kind::warning, "this lease cannot be released: " + why, lease);
        constexpr unsigned most_searches = 10;
        const std::chrono::seconds pause{1U << term.failed_searches};
        term.search_at = ++term.failed_searches <= most_searches ? steady_clock::now() + pause : never;
      }
    }
    look_at_ = std::min(look_at_, term.search_at);
  }

  void follow(const std::string& lease, noted_term& term, witnessed_lock found) {
    term.key = driver_.follow(lease, term.id, std::move(found.store), options_.request_limit);
    if (term.dead) return driver_.holder_died(*term.key, term.delay);
    say(event_kind::info, "following a living leader's term", lease);
    if (found.check) rights_.add(lease, std::move(found.check));
  }

  /// A release that is due in time, or a living leader's term.
  [[nodiscard]] bool has_work_before(instant deadline) const {
    return std::ranges::any_of(driver_.terms(), [&](const auto& entry) {
      const instant release_at = entry.second.releaser.release_at();
      return release_at < deadline || release_at == never;
    });
  }

  void account_for_the_rest(instant deadline) {
    for (const auto& [key, term] : driver_.terms()) {
      if (term.releaser.release_at() == never) continue;
      const bool was_due = term.releaser.release_at() < deadline;
      outcome_.unreleased += was_due ? 1 : 0;
      const std::string why = was_due ? "no release was confirmed within" : "the delay is longer than";
      say(event_kind::warning, why + " the grace period, so the lease is left to expire", term.lease);
    }
    const int code = outcome_.exit_code();
    events_.report({.kind = event_kind::ended,
                    .message = "ended with code " + std::to_string(code),
                    .fields = {{"exit_code", code}}});
  }

  [[nodiscard]] std::string title() const { return "the resume file " + in_quotes(path_); }

  void say(event_kind kind, std::string message, std::string lease = {}) {
    events_.report({.kind = kind, .message = std::move(message), .lease = std::move(lease)});
  }

  /// Says what the last look did not say.
  void say_once(event_kind kind, const std::string& message) {
    if (said_.insert(message).second && !said_before_.contains(message)) say(kind, message);
  }

  void report(const event& news) {
    outcome_.released += news.kind == event_kind::released ? 1 : 0;
    events_.report(news);
  }

  const std::string& path_;
  const lock_finder& find_;
  const witness_options& options_;
  witness_outcome outcome_;

  closing_log events_{options_.on_event};
  std::set<std::string> said_;
  std::set<std::string> said_before_;

  std::shared_ptr<const doorbell> mail_bell_ = std::make_shared<doorbell>();
  std::shared_ptr<const doorbell> death_bell_ = std::make_shared<doorbell>();
  path_watch path_watch_{path_};
  instant look_at_{};  // Besides whenever there is news.
  std::list<served_file> files_;
  std::string present_identity_;  // Of the file that the path names, if any.

  release_driver driver_{
      {.wake = [bell = mail_bell_] { bell->ring(); }, .report = [this](const event& news) { report(news); }}};
  rights_checker rights_{[this](const event& news) { events_.report(news); }};
};

}  // namespace detail

TENURE_INLINE witness::witness(const std::string& resume_path, lock_finder find, witness_options options)
    : find_{std::move(find)}, options_{std::move(options)} {
  namespace fs = std::filesystem;
  const auto refusal = [&](const std::string& why) {
    return settings_error{"the resume file " + in_quotes(resume_path) + " cannot be used: " + why};
  };
  if (!fs::path{resume_path}.has_filename()) throw refusal("its path has no file name");
  if (resume_path.find('\0') != std::string::npos) throw refusal("its path holds a null character");
  std::error_code error;
  path_ = fs::absolute(resume_path, error);
  if (error) throw refusal(error.message());
  const auto found = fs::status(path_, error);
  if (fs::exists(found) && !fs::is_regular_file(found)) throw refusal("it is not a regular file");
  if (error == std::errc::not_a_directory || error == std::errc::filename_too_long) throw refusal(error.message());

  if (!find_) throw settings_error{"a witness needs a lock, or a function that finds locks"};
  if (options_.delay < duration::zero() || options_.delay > std::chrono::hours{24}) {
    throw settings_error{"the witness's delay (" + format_duration(options_.delay) + ") must be between 0s and 24h"};
  }
  if (options_.request_limit <= duration::zero()) throw settings_error{"request_limit must be longer than 0s"};
  if (options_.grace_period <= duration::zero()) {
    throw settings_error{"the grace period (" + format_duration(options_.grace_period) + ") must be longer than 0s"};
  }
}

TENURE_INLINE witness_outcome witness::run(const std::stop_token& stop) {
  return detail::witness_loop{path_, find_, options_}.run(stop);
}

TENURE_INLINE witness::witness(const std::string& resume_path, const any_lock& store, witness_options options)
    : witness{resume_path,
              [store](const std::string& noted) {
                if (noted != store.name()) throw settings_error{"this witness serves only " + in_quotes(store.name())};
                return store;
              },
              std::move(options)} {}

}  // namespace tenure
