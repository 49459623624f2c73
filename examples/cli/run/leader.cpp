// `tenure run` while it leads.

#include <csignal>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <stop_token>
#include <string>
#include <system_error>
#include <utility>

#include <tenure/election/duration_text.hpp>
#include <tenure/election/outcome.hpp>
#include <tenure/text.hpp>

#include "cli/run/health_monitor.hpp"
#include "cli/run/replica.hpp"
#include "launch.hpp"

namespace cli::wrapper {
namespace {

using tenure::event_kind;

/// One term, on the main thread: it decides when the work is told to stop and when it is killed, and what follows.
class leader {
 public:
  leader(replica& self, const tenure::term& current)
      : self_{self}, options_{self.options}, term_{current}, health_{self.options.health, now()} {}

  /// The exit code, or nothing to be a standby again.
  std::optional<int> run(const tenure::term_id& for_release) {
    const std::stop_callback on_finish{term_.finish_token(), &signal_queue::wake};
    const std::stop_callback on_loss{term_.lost_token(), &signal_queue::wake};
    self_.around.timer->follow(term_);
    const instant before = now();
    self_.keeper.send({.kind = message_kind::start, .start_by = before + term_.time_left(), .term = for_release},
                      term_.token().to_string());
    route_traffic();
    while (true) {
      self_.keeper.wait(wake_at());
      while (const auto signal = self_.around.signals.take()) on_signal(signal->number);
      for (const message& report : self_.keeper.reports()) on_report(report);
      if (command_code_) return conclude();
      if (cleaning_) continue;  // It keeps its own time.
      follow_term();
      if (!stopping_ && !killed_) check_health();
      if (now() >= grace_ends_ && !killed_) kill_after_grace();
      if (now() >= abandon_at_) abandon();
    }
  }

 private:
  [[nodiscard]] instant wake_at() const {
    if (cleaning_) return never;
    if (killed_) return abandon_at_;
    return stopping_ ? grace_ends_ : health_.wake_at();
  }

  void on_signal(int number) {
    if (number == options_.step_down_signal) return step_down();
    if (signal_queue::asks_to_stop(number)) {
      self_.leave_election();
      start_grace_period();
      return send_stop(options_.stop_signal.value_or(number));
    }
    const bool suspends = number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
    if (!suspends) self_.keeper.send({message_kind::pass_signal, number});
  }

  void on_report(const message& report) {
    switch (report.kind) {
      case message_kind::cannot_execute:
        return self_.say(event_kind::error, "cannot execute " + tenure::in_quotes(options_.command.front()) + ": " +
                                                std::generic_category().message(report.number));
      case message_kind::got_signal: return on_signal(report.number);
      case message_kind::checked: return on_checked(report);
      case message_kind::lingering:
        return self_.say(event_kind::info,
                         "the command has exited; leading until the rest of its processes have too: " + report.text);
      case message_kind::crashed: return on_crash();
      case message_kind::killing: return on_killing();
      case message_kind::survivors:
        has_survivors_ = true;
        return self_.say(event_kind::error,
                         "SIGKILL has not ended " + report.text + "; the lease is not released while they run");
      case message_kind::cleaning: return on_cleaning();
      case message_kind::cleaned: return on_cleaned(report.number);
      case message_kind::ended: return on_ended(report);
      default: return;
    }
  }

  /// The keeper has sent SIGTERM to what the command left.
  void on_crash() {
    if (std::exchange(stopping_, true)) return;
    crashed_ = true;
    self_.leave_election();
    start_grace_period();
  }

  /// The kill timer has run out without our asking, or the keeper has died.
  void on_killing() {
    if (std::exchange(killed_, true)) return;
    const bool keeper_died = !self_.keeper.is_alive();
    lost_ = lost_ || !keeper_died;  // Even if a renewal has kept the term after all.
    say_killed(keeper_died ? "the keeper process is gone" : "a rival may soon take over");
  }

  void on_cleaning() {
    cleaning_ = true;
    self_.serving = false;
    self_.label.keep(term_, false);
  }

  void on_cleaned(int code) {
    cleanup_failed_ = code != 0;
    if (!cleanup_failed_) return;
    self_.say(event_kind::error, code == cleanup_timed_out ? "the clean-up ran out of time"
                                                           : "the clean-up exited with " + std::to_string(code));
  }

  void on_ended(const message& report) {
    command_code_ = report.number;
    if (report.text.empty()) return;
    self_.leave_election();  // A later term would run a second copy beside them.
    self_.say(event_kind::warning,
              "the command has left processes in other sessions, which run on without the lease: " + report.text);
  }

  void follow_term() {
    if (!term_.valid()) {
      if (!std::exchange(lost_, true)) ask_to_stop();
      // With the term gone, staying on protects nobody from what cannot be killed.
      if (has_survivors_ && abandon_at_ == never) abandon_at_ = now() + 4s;
    } else if (term_.finishing() && !stopping_) {
      // Whenever we end a term ourselves, the work is stopping already.
      self_.say(event_kind::info, "stopping the command for a planned handover");
      planned_handover_ = true;
      stop_work();
    }
  }

  void step_down() {
    if (stopping_) return;
    self_.say(event_kind::info, "stepping down");
    give_up_term();
    stop_work();
  }

  /// Stops the command as at SIGTERM. The Lease is released once the work has ended.
  void stop_work() {
    start_grace_period();
    ask_to_stop();
  }

  void give_up_term() {
    if (!options_.rejoin) return self_.leave_election();
    if (term_.valid() && !term_.finishing()) self_.election.step_down();
  }

  void ask_to_stop() {
    if (!stopping_) send_stop(options_.stop_signal.value_or(SIGTERM));
  }

  void send_stop(int number) {
    stopping_ = true;
    self_.keeper.send({message_kind::stop, number});
  }

  void start_grace_period() { grace_ends_ = std::min(grace_ends_, from_now(options_.grace_period)); }

  void kill_after_grace() {
    killed_ = overran_ = true;
    self_.keeper.kill_work();
    say_killed("they outlasted the grace period");
  }

  void say_killed(const std::string& why) const {
    self_.say(event_kind::warning, "killed the command's processes: " + why);
  }

  void check_health() {
    const auto action = health_.tick(now());
    if (action == health_monitor::action::start_check) {
      self_.keeper.send({message_kind::check, ++check_serial_});
    } else if (action == health_monitor::action::cancel_check) {
      self_.keeper.send({message_kind::cancel_check});
      judge_health("it took longer than " + tenure::format_rounded(options_.health.timeout));
    }
  }

  void on_checked(const message& report) {
    if (stopping_ || killed_ || report.number != check_serial_ || !health_.awaits_result()) return;
    const bool was_up = health_.is_up();
    health_.finish(report.text.empty());
    if (health_.is_up() != was_up) route_traffic();
    judge_health(report.text);
  }

  void judge_health(const std::string& fault) {
    if (health_.failures() == 0) return;
    self_.say(event_kind::warning, "the health check failed (" + std::to_string(health_.failures()) + " of " +
                                       std::to_string(options_.health.failures) + "): " + fault);
    if (!health_.is_unhealthy()) return;
    self_.say(event_kind::error, "the command is unhealthy, so it is stopped");
    give_up_term();
    stop_work();
  }

  void route_traffic() {
    self_.serving = health_.is_up();
    self_.label.keep(term_, health_.is_up());
  }

  /// No work is left.
  std::optional<int> conclude() {
    lost_ = lost_ || !term_.valid();
    const bool cut_short = lost_ || stopping_;
    const bool stays = options_.rejoin ? cut_short : planned_handover_ && !lost_;
    const bool rejoins = stays && !self_.leaving && self_.keeper.is_alive();
    self_.serving = false;
    if (!rejoins) {
      self_.leave_election();
    } else if (!planned_handover_) {
      give_up_term();
    }
    self_.election.end_work();
    return rejoins ? std::nullopt : std::optional{exit_code()};
  }

  [[nodiscard]] int exit_code() const {
    if (lost_) return tenure::exit_codes::lost;
    if (overran_ && !crashed_) return tenure::exit_codes::overrun;
    const bool keeper_died = killed_ && !overran_;
    const bool hides_failure = cleanup_failed_ && command_code_ == 0;
    return keeper_died || health_.is_unhealthy() || hides_failure ? tenure::exit_codes::failed : *command_code_;
  }

  /// No destructor runs, so nothing is released, and the keeper lives on to kill what it can.
  [[noreturn]] void abandon() const {
    self_.say(event_kind::error, "exiting, although some of the command's processes still run");
    self_.log.flush();
    std::_Exit(tenure::exit_codes::lost);
  }

  replica& self_;
  const run_options& options_;
  tenure::term term_;
  health_monitor health_;
  int check_serial_ = 0;

  bool stopping_ = false;  // The work has been told to stop.
  bool planned_handover_ = false;
  instant grace_ends_ = never;
  bool killed_ = false;
  bool has_survivors_ = false;
  bool cleaning_ = false;
  instant abandon_at_ = never;

  // What the exit code depends on.
  bool lost_ = false;
  bool overran_ = false;
  bool crashed_ = false;
  bool cleanup_failed_ = false;
  std::optional<int> command_code_;  // Set when no work is left.
};

}  // namespace

std::optional<int> lead(replica& self, const tenure::term& current) noexcept {
  // If the term's end has ended the election too, the standby finds out.
  if (!self.election.begin_work(current)) return std::nullopt;
  return leader{self, current}.run(current.id());
}

}  // namespace cli::wrapper
