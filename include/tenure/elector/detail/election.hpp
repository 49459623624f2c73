#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include <tenure/election/detail/machine.hpp>
#include <tenure/elector/detail/election_setup.hpp>
#include <tenure/elector/detail/release_queue.hpp>
#include <tenure/elector/detail/timer_thread.hpp>
#include <tenure/lock/detail/inbox.hpp>

namespace tenure::detail {

class beat_link;
struct election_parts;
class term_run;
class watchdog;

/// One election on the driver's thread: feeds the state machine its commands, and carries out what it decides about
/// the term. `bound_election` adds the calls to the lock and the clock.
class election : public timed_job, public std::enable_shared_from_this<election> {
 public:
  ~election() override;

  /// On any thread.
  [[nodiscard]] const std::shared_ptr<election_parts>& parts() const noexcept { return parts_; }

  /// On the starting thread. Gives why the driver's threads could not be had, in which case the election has ended.
  /// Throws `std::logic_error` the second time.
  [[nodiscard]] std::exception_ptr start(std::stop_token stop, work_function work, bool work_on_caller);

 protected:
  /// Throws `settings_error`.
  election(const std::string& lease, lock_abilities store, election_setup& setup);

  [[nodiscard]] virtual moment read_clock() const = 0;

  /// Does all that a step of the machine at `now` asked for.
  virtual void carry_out(actions todo, instant now) = 0;

  /// Destroys the watch and the lock.
  virtual void drop_lock() = 0;

  // A turn is: `obey_commands`, the lock's answers, `end_round`; again while there is mail; then `next_turn`.
  void obey_commands();
  /// False once the election has ended.
  [[nodiscard]] bool end_round();
  [[nodiscard]] instant next_turn();

  /// The part of `carry_out` that needs no lock. False if the term lapsed before it could be extended.
  [[nodiscard]] bool update_term(const actions& todo, instant now);

  /// Takes the place of each turn, once one has been cut short for want of memory. May throw `std::bad_alloc`.
  [[nodiscard]] std::optional<instant> give_up();

  machine machine_;
  const std::shared_ptr<inbox> inbox_;
  bool out_of_memory_ = false;

 private:
  template <class Input>
  void feed(const Input& happened);
  void join_driver();
  void open_beat_link();
  void exchange_messages();
  [[nodiscard]] bool move_deadline();
  void publish();
  void publish_changes();
  void report_changes();
  void report_or_defer();
  void check_fitness();
  void open_term();
  void lose_revoked_term();
  void alert_watchdog();
  [[nodiscard]] instant latest_release() const;
  [[nodiscard]] instant next_turn_before_release() const;
  [[nodiscard]] bool may_end_term();
  void end_term();
  void recheck_threads();
  void end(end_reason reason);

  const std::shared_ptr<election_parts> parts_;
  const duration release_margin_;  // A release waits for its turn no nearer than this to the end of the term.
  const std::shared_ptr<watchdog> watchdog_;
  std::shared_ptr<void> threads_kept_;
  std::unique_ptr<beat_link> beats_;  // Null without heartbeats.
  std::shared_ptr<term_run> term_;
  std::optional<bool> drained_;  // Set from the end of the work until the machine is told: whether to release.
  release_queue::ticket ticket_{*this};
  bool standing_back_ = false;  // In this term.
  instant recheck_at_ = never;  // When to see whether work could get a thread again.
  instant report_at_ = never;   // When to try again with the reports that found no memory.
  std::optional<end_reason> end_reason_;
  bool failing_ = false;
  std::string reported_note_;
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/elector/detail/election.ipp>
#endif
