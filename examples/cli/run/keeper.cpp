#include "cli/run/keeper.hpp"

#include <sys/wait.h>
#include <unistd.h>
#include <csignal>

#include <algorithm>
#include <array>
#include <utility>

#include "cli/run/keeper_process.hpp"
#include "launch.hpp"

namespace cli::wrapper {

keeper::keeper(surroundings& around) : around_{around} {
  auto [ours, theirs] = channel::make_pair();
  id_ = checked(::fork(), "cannot start a process");
  if (id_ == 0) {
    ours.close();
    become_keeper(around_, std::move(theirs));
  }
  ::setpgid(id_, id_);  // As the child does, since either may be first.
  channel_ = std::move(ours);
}

keeper::~keeper() {
  if (!is_alive()) return;
  ::kill(id_, SIGKILL);
  ::waitpid(id_, nullptr, 0);
}

void keeper::send(const message_head& order, const std::string& text) {
  if (order.kind == message_kind::start) run_ = run{.token = text};
  channel_->send(order, text);
}

void keeper::kill_work() {
  if (!run_ || run_->killing_since) return;
  run_->killing_since = now();
  around_.timer->run_out();
  if (is_alive()) help_to_kill();
}

void keeper::wait(instant deadline) const {
  const bool cleaning = run_ && ((run_->keeper_cleans && is_alive()) || run_->own_cleaner != 0);
  const bool killing = run_ && run_->killing_since && !cleaning;
  std::array sources{around_.signals.interest(), channel_->interest(),
                     run_ && !killing && !cleaning ? around_.timer->interest() : pollfd{-1, 0, 0}};
  wait_for_any(sources, killing ? std::min(deadline, next_look(*run_->killing_since)) : deadline);
}

std::vector<message> keeper::reports() {
  orphans_.reap([this](pid_t child, int status) { on_change(child, status); });
  std::vector<message> news = channel_->receive();
  for (const message& report : news) note(report);
  if (!run_ || (run_->keeper_cleans && is_alive())) return news;
  if (!run_->killing_since && (!is_alive() || around_.timer->has_run_out())) {
    news.push_back({{message_kind::killing}});
    kill_work();
  }
  if (!is_alive()) {
    kill_in_its_place(news);
  } else if (run_->killing_since && !run_->survivors_named) {
    help_to_kill();
  }
  return news;
}

void keeper::on_change(pid_t child, int status) {
  if (run_ && child == run_->own_cleaner && !WIFSTOPPED(status)) run_->cleanup_code = exit_code_of(status);
  if (child != id_) return;
  if (WIFSTOPPED(status)) {
    ::kill(id_, SIGCONT);
  } else {
    id_ = 0;
  }
}

void keeper::note(const message& report) {
  if (!run_) return;
  if (report.kind == message_kind::started) run_->command = report.number;
  if (report.kind == message_kind::killing && !run_->killing_since) kill_work();
  if (report.kind == message_kind::survivors) run_->survivors_named = true;
  if (report.kind == message_kind::cleaning) run_->keeper_cleans = true;
  if (report.kind == message_kind::ended) run_.reset();
}

/// The keeper may be starved, or held by a debugger. Within a second it should report the end or the survivors. If it
/// stays silent for much longer it is killed, which makes the work ours.
void keeper::help_to_kill() {
  // A keeper that has spoken since needs no help, and the process may be its cleaner.
  const auto kill_one = [this](const process& one) {
    if (!run_->keeper_cleans && !channel_->has_news()) signal_process(one, SIGKILL);
  };
  static_cast<void>(survey_below(id_, {.visit = kill_one}));
  if (now() >= *run_->killing_since + 5s) ::kill(id_, SIGKILL);
}

void keeper::kill_in_its_place(std::vector<message>& news) {
  if (run_->own_cleaner != 0 && !run_->cleanup_code) return;
  orphans_.kill_all(run_->command);
  orphans_.reap();
  const survey left = orphans_.running();
  if (left.complete && left.processes.empty()) {
    orphans_.reap();
    around_.tty.take_back_from(run_->command);
    if (!clean_in_its_place()) return;
    if (run_->cleanup_code) news.push_back({{message_kind::cleaned, *run_->cleanup_code}});
    news.push_back({{message_kind::ended, 128 + SIGKILL}});
    run_.reset();
  } else if (now() >= *run_->killing_since + 1s && !std::exchange(run_->survivors_named, true)) {
    news.push_back({{message_kind::survivors}, names_of(left.processes)});
  }
}

/// False until the clean-up has ended. One that the keeper had begun has been killed, and is run again.
bool keeper::clean_in_its_place() {
  if (around_.options.cleanup_command.empty() || run_->cleanup_code) return true;
  const pid_t child = ::fork();
  if (child == 0) become_cleaner(around_, run_->token, 128 + SIGKILL);
  run_->own_cleaner = std::max(child, 0);
  if (child < 0) run_->cleanup_code = tenure::exit_codes::failed;
  return child < 0;
}

}  // namespace cli::wrapper
