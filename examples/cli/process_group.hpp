#pragma once

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/election/outcome.hpp>

#include "cli/keeper.hpp"
#include "cli/terminal.hpp"

namespace cli {

struct launch {
  std::vector<std::string> command;
  std::vector<std::string> variables;  ///< Each `NAME=value`, on top of our own environment.
  tenure::instant start_by;            ///< After this the command is not executed.
  tenure::instant kill_at;             ///< The keeper's first deadline.
};

/// The command and all that it starts, as one process group. Use it on the main thread only, with signals blocked.
class process_group {
 public:
  /// Orphans become our children, so that we learn of their end, and no zombie keeps the group alive.
  process_group() { checked(::prctl(PR_SET_CHILD_SUBREAPER, 1), "cannot adopt orphans"); }

  /// Gives the errno if the command could not be executed. Its process then exits with 126 or 127, as a shell's would.
  int start(launch what) {
    const auto arguments = pointers_to(what.command);
    auto variables = environment_with(std::move(what.variables));
    const auto environment = pointers_to(variables);
    const bool in_foreground = terminal_.is_ours_alone();
    pipe_ends report;
    id_ = checked(::fork(), "cannot start a process");
    if (id_ == 0) {
      ::setpgid(0, 0);
      if (in_foreground) terminal_.lend_to(::getpid());
      // We may have been frozen since the term was last found valid.
      if (!keeper_.enlist(::getpid(), what.kill_at) || tenure::detail::boot_time() >= what.start_by) {
        ::_exit(tenure::exit_codes::lost);
      }
      execute(arguments.data(), environment.data(), report.writer.get());
    }
    ::setpgid(id_, id_);
    if (in_foreground) terminal_.lend_to(id_);
    report.writer = {};
    int error = 0;
    return ::read(report.reader.get(), &error, sizeof error) == sizeof error ? error : 0;
  }

  /// A stopped process acts on no signal, so one that asks for an end is followed by SIGCONT.
  void signal(int number) const {
    ::kill(-id_, number);
    if (number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT) ::kill(-id_, SIGCONT);
  }

  /// SIGKILL at `deadline`, whatever has become of this process by then. False if that can no longer be promised.
  [[nodiscard]] bool kill_at(tenure::instant deadline) const { return keeper_.kill_at(id_, deadline); }

  /// Collects children that have ended or stopped. Other threads' children, such as credential plugins, are theirs.
  void reap() {
    int status = 0;
    for (pid_t child = 0; (child = ::waitpid(-1, &status, WNOHANG | WUNTRACED | __WNOTHREAD)) > 0;) {
      if (!WIFSTOPPED(status)) {
        if (child == id_) exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
      } else if (terminal_.exists() && ::getpgid(child) == id_) {
        wants_terminal_ = wants_terminal_ || WSTOPSIG(status) == SIGTTIN || WSTOPSIG(status) == SIGTTOU;
        // Ctrl-Z is undone: the shell would not get its terminal back, nor any rival the Lease.
        if (WSTOPSIG(status) == SIGTSTP) signal(SIGCONT);
      }
    }
    if (wants_terminal_ && terminal_.lend_to(id_)) {
      wants_terminal_ = false;
      signal(SIGCONT);
    }
  }

  /// The command's own, or 128 plus its signal, once it has ended. Others of the group may still run.
  [[nodiscard]] std::optional<int> exit_code() const { return exit_code_; }

  /// Whether the whole group is gone. After that, signal it no more.
  [[nodiscard]] bool has_ended() {
    reap();
    if (!exit_code_ || ::kill(-id_, 0) == 0 || errno != ESRCH) return false;
    keeper_.stand_down();
    terminal_.take_back();
    return true;
  }

 private:
  [[noreturn]] static void execute(char* const* arguments, char* const* environment, int report) noexcept {
    sigset_t none;
    sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    ::execvpe(arguments[0], arguments, environment);
    const int error = errno;
    [[maybe_unused]] const auto reported = ::write(report, &error, sizeof error);
    ::_exit(error == ENOENT ? 127 : 126);
  }

  static std::vector<std::string> environment_with(std::vector<std::string> added) {
    std::vector<std::string> all = added;
    for (char** entry = ::environ; *entry != nullptr; ++entry) {
      const auto replaces = [old = std::string_view{*entry}](std::string_view ours) {
        return old.starts_with(ours.substr(0, ours.find('=') + 1));
      };
      if (std::none_of(added.begin(), added.end(), replaces)) all.emplace_back(*entry);
    }
    return all;
  }

  static std::vector<char*> pointers_to(std::vector<std::string>& texts) {
    std::vector<char*> pointers(texts.size() + 1);
    std::transform(texts.begin(), texts.end(), pointers.begin(), [](std::string& text) { return text.data(); });
    return pointers;
  }

  keeper keeper_;
  terminal terminal_;
  pid_t id_ = 0;
  std::optional<int> exit_code_;
  bool wants_terminal_ = false;
};

}  // namespace cli
