// What only a whole process can show. `awkward-process MODE LOCK_FILE [RESUME_FILE]` leads on a file lock.

#include <sys/wait.h>
#include <unistd.h>
#include <csignal>

#include <chrono>
#include <cstdio>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <tenure/elector.hpp>
#include <tenure/lock/file_lock.hpp>
#include <tenure/resume.hpp>

namespace {

using namespace std::chrono_literals;

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

[[noreturn]] void hang() {
  while (true) ::pause();
}

// It takes signals, and runs before the library is asked for anything.
[[maybe_unused]] const bool thread_before_main = (std::thread{hang}.detach(), true);

using file_elector = tenure::elector<tenure::file_lock>;

int exit_status_of(const std::function<void()>& in_child) {
  const pid_t child = ::fork();
  if (child == 0) {
    in_child();
    ::_exit(0);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void fork_children(std::optional<file_elector>& elector, const tenure::term& term) {
  const int stopper = exit_status_of([&] {
    elector->step_down();
    elector->request_stop();
    elector.reset();
  });
  const int signalled = exit_status_of([] { std::raise(SIGTERM); });
  const auto renewals = elector->status().renewals;
  while (elector->status().renewals < renewals + 2 && term.sleep_for(20ms)) {
  }
  say("children " + std::to_string(stopper) + ' ' + std::to_string(signalled) +
      (term.finishing() ? " stopped us" : ""));
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments{argv + 1, argv + argc};
  const auto& mode = arguments.at(0);
  tenure::elector_options options{.timings = {1h, 50min, 100ms}};
  if (arguments.size() > 2) options.resume = tenure::open_resume_file(arguments[2]);
  if (mode == "overrun") {
    options.grace_period = 100ms;
    options.on_overrun = [](const tenure::overrun& late) {
      say("handler " + late.work.at(0));
      hang();
    };
  }
  options.on_new_leader = [](const std::string& leader) { say("leader " + leader); };

  std::optional<file_elector> elector;
  elector.emplace(tenure::file_lock{arguments.at(1)}, options);
  const auto work = [&](const tenure::term& term) {
    say("started " + term.token().to_string());
    if (mode == "fork") return fork_children(elector, term);
    term.wait();
    say("stopping");
    if (mode != "polite") hang();
  };
  return elector->run(tenure::shutdown_signal(), work).exit_code();
}
