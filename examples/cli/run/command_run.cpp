#include "cli/run/command_run.hpp"

#include <sys/wait.h>
#include <unistd.h>
#include <csignal>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include <tenure/election/outcome.hpp>

#include "cli/run/launch.hpp"

namespace cli::wrapper {
namespace {

/// A shell whose last step died of a signal exits with such a code too, and that is a crash just as well.
bool means_a_signal(int exit_code) { return exit_code > 128 && exit_code <= 128 + SIGRTMAX; }

bool ends_by_default(int signal) { return signal != SIGWINCH && signal != SIGCONT && signal != SIGURG; }

}  // namespace

command_run::command_run(surroundings& around, process_tree& tree, channel& to_tenure, const message& start)
    : around_{around},
      tree_{tree},
      to_tenure_{to_tenure},
      daemons_are_work_{around.options.wait_for_daemons},
      token_{start.text} {
  ::setenv("TENURE_IDENTITY", around_.options.identity.c_str(), 1);
  ::setenv("TENURE_TOKEN", start.text.c_str(), 1);
  const pid_t child = ::fork();
  if (child == 0) become_command(around_, to_tenure_, start.start_by);
  if (child < 0) {
    to_tenure_.send({message_kind::cannot_execute, errno});
    on_command_exit(tenure::exit_codes::failed);
    return;
  }
  command_ = child;
  ::setpgid(command_, command_);  // As the child does, since either may be first.
}

void command_run::obey(const message& order) {
  if (is_killing() || is_cleaning()) return;
  switch (order.kind) {
    case message_kind::pass_signal: return pass_signal(order.number);
    case message_kind::stop: return stop(order.number, around_.options.signal_command_only);
    case message_kind::cancel_check: return cancel_check();
    case message_kind::check:
      if (!stopping_) waiting_check_ = order.number;
      return;
    default: return;
  }
}

void command_run::kill() {
  if (is_killing() || is_cleaning()) return;
  killing_since_ = now();
  running_check_.reset();
  tree_.spare_none();
  to_tenure_.send({message_kind::killing});
}

bool command_run::advance() {
  wake_at_ = never;
  if (is_cleaning()) reap();
  if (is_cleaning()) {
    if (cleanup_code_) report_end();
    return cleanup_code_.has_value();
  }
  if (is_killing()) return advance_kill();
  reap();
  lend_terminal_if_wanted();
  if (exit_code_ && advance_after_exit()) return true;
  if (waiting_check_ && checker_ == 0 && !is_cleaning()) start_check();
  return false;
}

void command_run::reap() {
  tree_.reap([this](pid_t child, int status) { on_change(child, status); });
}

void command_run::on_change(pid_t child, int status) {
  if (WIFSTOPPED(status)) {
    if (!around_.tty.exists() || ::getpgid(child) != command_) return;
    wants_terminal_ = wants_terminal_ || WSTOPSIG(status) == SIGTTIN || WSTOPSIG(status) == SIGTTOU;
    // Ctrl-Z is undone: the shell would not get its terminal back, nor any rival the Lease.
    if (WSTOPSIG(status) == SIGTSTP) tree_.signal_group(command_, SIGCONT);
  } else if (child == cleaner_) {
    cleanup_code_ = exit_code_of(status);
    // Nothing would bound the line that a killed cleaner has left.
    if (WIFSIGNALED(status)) {
      cleaner_ = 0;
      killing_since_ = now();
    }
  } else if (child == checker_) {
    checker_ = 0;
    const int code = exit_code_of(status);
    if (const auto serial = std::exchange(running_check_, std::nullopt)) {
      to_tenure_.send({message_kind::checked, *serial}, code == 0 ? "" : "it exited with " + std::to_string(code));
    }
  } else if (child == command_ && !exit_code_) {
    on_command_exit(exit_code_of(status));
  }
}

void command_run::on_command_exit(int code) {
  exit_code_ = code;
  exited_at_ = now();
  if (stopping_ || is_killing() || !(was_signalled_ || means_a_signal(code))) return;
  // Nobody is left to end the rest, and a server's orphans would keep the Lease for ever.
  to_tenure_.send({message_kind::crashed});
  stop(SIGTERM, false);
}

void command_run::pass_signal(int number) {
  was_signalled_ = was_signalled_ || ends_by_default(number);
  const auto send = [this](int signal) {
    if (around_.options.signal_command_only) return signal_command(signal);
    tree_.signal_group(command_, signal);
    if (exit_code_ && around_.options.wait_for_daemons) tree_.signal_children_outside(command_, signal);
  };
  send(number);
  if (number == SIGHUP || number == SIGQUIT || number == SIGINT) send(SIGCONT);
}

/// A stopped process acts on no signal, so SIGCONT follows.
void command_run::stop(int number, bool command_only) {
  stopping_ = daemons_are_work_ = true;
  cancel_check();
  for (const int signal : {number, SIGCONT}) {
    command_only ? signal_command(signal) : tree_.signal_all(command_, signal);
  }
}

/// Once the command has exited, the processes that it left stand in for it.
void command_run::signal_command(int number) const {
  if (!exit_code_) {
    ::kill(command_, number);
  } else if (daemons_are_work_) {
    tree_.signal_children_outside(0, number);
  }
}

/// Nothing tells us when a shell brings `tenure` to the foreground, so until then this is tried again and again.
void command_run::lend_terminal_if_wanted() {
  if (!wants_terminal_) return;
  wants_terminal_ = !around_.tty.lend_to(command_);
  if (wants_terminal_) {
    wake_at_ = now() + 250ms;
  } else {
    tree_.signal_group(command_, SIGCONT);
  }
}

void command_run::start_check() {
  const int serial = *std::exchange(waiting_check_, std::nullopt);
  const pid_t keeper = ::getpid();
  const pid_t child = ::fork();
  if (child == 0) {
    to_tenure_.close();
    become_checker(around_, keeper);
  }
  if (child < 0) {
    return to_tenure_.send({message_kind::checked, serial},
                           "it cannot start: " + std::generic_category().message(errno));
  }
  checker_ = child;
  running_check_ = serial;
  tree_.spare(checker_);
}

void command_run::cancel_check() {
  waiting_check_.reset();
  running_check_.reset();
  if (checker_ == 0) return;
  for (const int signal : {SIGTERM, SIGCONT}) ::kill(checker_, signal);
}

bool command_run::advance_kill() {
  tree_.kill_all(command_);
  reap();
  const survey left = tree_.running();
  if (left.complete && left.processes.empty()) return finish({});
  if (now() >= *killing_since_ + 1s && !std::exchange(has_named_survivors_, true)) {
    to_tenure_.send({message_kind::survivors}, names_of(left.processes));
  }
  wake_at_ = next_look(*killing_since_);
  return false;
}

bool command_run::advance_after_exit() {
  const survey left = tree_.running();
  std::vector<process> work;
  std::vector<process> daemons;
  const pid_t session = ::getsid(0);
  for (const process& one : left.processes) {
    (daemons_are_work_ || one.session == session ? work : daemons).push_back(one);
  }
  if (left.complete && work.empty()) {
    cancel_check();
    return checker_ == 0 && finish(daemons);
  }
  // The last descendant to end is our child, so we hear of that. We do not hear of one that leaves the session.
  if (!daemons_are_work_ || !left.complete) wake_at_ = std::min(wake_at_, next_look(exited_at_));
  if (!work.empty() && !std::exchange(has_named_work_, true))
    to_tenure_.send({message_kind::lingering}, names_of(work));
  return false;
}

/// No work is left. False if a clean-up has yet to end.
bool command_run::finish(const std::vector<process>& daemons) {
  reap();
  around_.tty.take_back_from(command_);
  if (!daemons.empty()) daemons_ = names_of(daemons);
  if (!around_.options.cleanup_command.empty() && !cleanup_code_) {
    to_tenure_.send({message_kind::cleaning});  // First, or `tenure` might take the cleaner for work to kill.
    const pid_t child = ::fork();
    if (child == 0) {
      to_tenure_.close();
      become_cleaner(around_, token_, exit_code_.value_or(128 + SIGKILL));
    }
    cleaner_ = std::max(child, 0);
    if (is_cleaning()) return false;
    cleanup_code_ = tenure::exit_codes::failed;
  }
  report_end();
  return true;
}

void command_run::report_end() {
  if (cleanup_code_) to_tenure_.send({message_kind::cleaned, *cleanup_code_});
  to_tenure_.send({message_kind::ended, exit_code_.value_or(128 + SIGKILL)}, daemons_);
}

}  // namespace cli::wrapper
