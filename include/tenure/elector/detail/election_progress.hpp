#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <utility>

#include <tenure/election/outcome.hpp>
#include <tenure/elector/detail/reporter.hpp>

namespace tenure::detail {

class term_run;

/// How far an election has come, for the users' threads that wait in `run`, `join` and the destructor. Thread-safe.
class election_progress {
 public:
  /// Throws `std::logic_error` the second time.
  void start() {
    const std::lock_guard lock{mutex_};
    if (std::exchange(started_, true)) throw std::logic_error{"elector: started twice; make a new one"};
  }

  /// False if the elector has been destroyed, so that the term must call none of the user's code.
  [[nodiscard]] bool begin_term(std::weak_ptr<term_run> run, std::weak_ptr<term_state> state) {
    const std::lock_guard lock{mutex_};
    term_ = std::move(run);
    state_ = std::move(state);
    in_term_ = true;
    error_ = nullptr;
    return !destroyed_;
  }

  /// The term needs no more of the user's code.
  void end_term() {
    const std::lock_guard lock{mutex_};
    in_term_ = false;
    changed_.notify_all();
  }

  /// The latest term, while any of it runs.
  [[nodiscard]] std::shared_ptr<term_run> latest_term() const {
    const std::lock_guard lock{mutex_};
    return term_.lock();
  }

  /// The first error of the last term goes into the outcome.
  void note_error(const std::exception_ptr& error) {
    const std::lock_guard lock{mutex_};
    if (!error_) error_ = error;
  }

  /// Gives a term's work to the thread in `serve_work`.
  void hand_to_caller(std::function<void()> work) {
    const std::lock_guard lock{mutex_};
    next_work_ = std::move(work);
    changed_.notify_all();
  }

  /// Runs the work of each term on this thread, until the election ends.
  void serve_work() {
    std::unique_lock lock{mutex_};
    while (true) {
      changed_.wait(lock, [this] { return next_work_ || outcome_; });
      if (!next_work_) return;
      auto work = std::exchange(next_work_, nullptr);
      lock.unlock();
      std::exchange(work, nullptr)();
      lock.lock();
    }
  }

  /// Reports under the mutex, so that whoever sees the outcome finds its event queued, and the other way round.
  /// If it throws `std::bad_alloc`, it has changed nothing.
  void end(end_reason reason, bool released, reporter& reports) {
    const std::lock_guard lock{mutex_};
    const outcome result{reason, released, error_};
    reports.report_end(result);
    outcome_ = result;
    in_term_ = false;
    changed_.notify_all();
  }

  /// Throws `std::logic_error` where the wait would never end.
  [[nodiscard]] outcome await_outcome(bool from_callback) {
    std::unique_lock lock{mutex_};
    if (!started_) throw std::logic_error{"elector: join() before start()"};
    if (!outcome_ && from_callback) {
      throw std::logic_error{"elector: join() from its own work or callback; use request_stop() and on_ended"};
    }
    changed_.wait(lock, [this] { return outcome_.has_value(); });
    const auto last = state_.lock();
    lock.unlock();  // The outcome no longer changes.
    if (last) last->await_tokens();
    return *outcome_;
  }

  /// For the destructor, after it has requested a stop: waits until no term needs the user's code, or ever will.
  void await_last_term() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return !in_term_; });
    destroyed_ = true;
    // The process may be about to exit, so a release gets a moment. A lock that hangs gets no more.
    changed_.wait_for(lock, std::chrono::milliseconds{250}, [this] { return outcome_ || !started_; });
  }

 private:
  mutable std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  bool started_ = false;
  bool in_term_ = false;
  bool destroyed_ = false;
  std::weak_ptr<term_run> term_;
  std::weak_ptr<term_state> state_;
  std::function<void()> next_work_;
  std::exception_ptr error_;
  std::optional<outcome> outcome_;
};

}  // namespace tenure::detail
