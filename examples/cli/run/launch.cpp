#include "cli/run/launch.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <sstream>
#include <string>
#include <system_error>
#include <vector>

#include <tenure/election/outcome.hpp>

#include "cli/run/process_tree.hpp"

namespace cli::wrapper {
namespace {

// As a shell's.
constexpr int not_executable = 126;
constexpr int not_found = 127;

/// The keeper needs the password for a release, and nothing that it starts does.
void forget_password() noexcept { ::unsetenv("TENURE_ETCD_PASSWORD"); }

bool is_executable(const std::filesystem::path& file) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(file, ignored) && ::access(file.c_str(), X_OK) == 0;
}

[[noreturn]] void become_shell(const std::string& line) noexcept {
  ::setpgid(0, 0);
  const int nowhere = ::open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) ::dup2(nowhere, stream);
  static_cast<void>(::signal(SIGTTOU, SIG_IGN));  // It is in the background, and may have something to say.
  signal_queue::unblock_all();
  forget_password();
  ::execl("/bin/sh", "sh", "-c", line.c_str(), nullptr);
  ::_exit(not_found);
}

/// Runs `line` until it ends, or `timer` or `deadline` runs out. Then it kills all that is left, and exits.
[[noreturn]] void run_to_its_end(surroundings& around, const std::string& line, pollfd timer, instant deadline,
                                 bool heeds_sigterm) noexcept {
  process_tree below;
  const auto time_is_up = [&] { return now() >= deadline || ::poll(&timer, 1, 0) == 1; };
  if (time_is_up()) ::_exit(cleanup_timed_out);
  const pid_t shell = ::fork();
  if (shell < 0) ::_exit(not_executable);
  if (shell == 0) become_shell(line);

  std::optional<int> code;
  for (std::array sources{around.signals.interest(), timer}; !code;) {
    wait_for_any(sources, deadline);
    while (const auto signal = around.signals.take()) {
      if (signal->number == SIGTERM && heeds_sigterm) code = 128 + SIGTERM;
    }
    if (time_is_up()) code = cleanup_timed_out;
    below.reap([&](pid_t child, int status) {
      if (child == shell && !WIFSTOPPED(status)) code = exit_code_of(status);
    });
  }
  std::array sources{around.signals.interest()};
  for (const instant since = now(); !below.has_ended(); below.reap()) {
    below.kill_all(shell);
    wait_for_any(sources, next_look(since));
    while (around.signals.take()) {
    }
  }
  ::_exit(*code);
}

}  // namespace

bool can_execute(const std::string& program) {
  if (program.find('/') != std::string::npos) return is_executable(program);
  const char* const path = std::getenv("PATH");
  std::istringstream folders{std::string{path != nullptr ? path : "/bin:/usr/bin"} + ':'};
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (is_executable(std::filesystem::path{folder} / program)) return true;
  }
  return false;
}

void become_command(const surroundings& around, const channel& to_tenure, instant start_by) noexcept {
  const pid_t self = ::getpid();
  ::setpgid(0, 0);
  around.last_resort.aim_at(self);
  to_tenure.send_past_queue({message_kind::started, self});
  if (around.tty.is_ours_alone()) around.tty.lend_to(self);

  auto words = around.options.command;
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  if (const auto stop = around.options.stop_signal) static_cast<void>(::signal(*stop, SIG_DFL));
  signal_queue::unblock_all();
  forget_password();

  // Any of the three processes may have been frozen since the term was last found valid.
  if (now() >= start_by) ::_exit(tenure::exit_codes::lost);
  ::execvp(arguments[0], arguments.data());
  const int error = errno;
  to_tenure.send_past_queue({message_kind::cannot_execute, error});
  ::_exit(error == ENOENT ? not_found : not_executable);
}

void become_checker(surroundings& around, pid_t keeper) noexcept {
  around.last_resort.let_go();
  ::prctl(PR_SET_NAME, "lease-checker");
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (::getppid() != keeper) ::_exit(not_executable);
  run_to_its_end(around, around.options.health.command, descriptor{}.readable(), never, true);
}

void become_cleaner(surroundings& around, const std::string& token, int work_code) noexcept {
  around.last_resort.let_go();
  ::setpgid(0, 0);
  ::prctl(PR_SET_NAME, "lease-cleaner");
  const auto& options = around.options;
  ::setenv("TENURE_IDENTITY", options.identity.c_str(), 1);
  ::setenv("TENURE_TOKEN", token.c_str(), 1);
  ::setenv("TENURE_EXIT_CODE", std::to_string(work_code).c_str(), 1);
  run_to_its_end(around, options.cleanup_command, around.timer->cleanup_interest(), from_now(options.cleanup_limit()),
                 false);
}

}  // namespace cli::wrapper
