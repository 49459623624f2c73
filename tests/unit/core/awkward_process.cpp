// What only a whole process can show. `awkward-process MODE LOCK_FILE [RESUME_FILE]` leads on a file lock.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <tenure/elector.hpp>
#include <tenure/lock/file_lock.hpp>
#include <tenure/resume.hpp>

std::stop_token token_of_first_library();
std::stop_token token_of_second_library();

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

std::atomic<bool> signals_the_exit{false};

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

/// Makes stderr a pipe that is full, and that nobody reads.
void clog_stderr() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_NONBLOCK) != 0) std::abort();
  const std::string filler(4096, 'x');
  while (::write(ends[1], filler.data(), filler.size()) > 0) {
  }
  ::fcntl(ends[1], F_SETFL, 0);
  ::dup2(ends[1], STDERR_FILENO);
}

/// Makes stderr a pipe whose reader has gone, and logs on this thread, which takes SIGPIPE.
void break_stderr() {
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0) std::abort();
  ::close(ends[0]);
  ::dup2(ends[1], STDERR_FILENO);
  static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
  tenure::write_to_stderr("nobody reads this\n");
}

int share_the_signal() {
  const auto first = token_of_first_library();
  const auto second = token_of_second_library();
  const auto own = tenure::shutdown_signal();
  say("started");
  while (!own.stop_requested()) std::this_thread::sleep_for(1ms);
  return first.stop_requested() && second.stop_requested() ? 0 : 3;
}

}  // namespace

// The linker sends calls of `getrusage` here. An overrun's exit makes one after it has shut other threads out.
extern "C" int __real_getrusage(int who, rusage* usage);
extern "C" int __wrap_getrusage(int who, rusage* usage) {
  if (signals_the_exit.exchange(false)) {
    say("signalling the exit");
    std::raise(SIGTERM);
  }
  return __real_getrusage(who, usage);
}

int main(int argc, char** argv) {
  const std::vector<std::string> arguments{argv + 1, argv + argc};
  const auto& mode = arguments.at(0);
  tenure::elector_options options{.timings = {1h, 50min, 100ms}};
  if (mode == "libraries") return share_the_signal();
  if (mode == "closed-stderr") ::close(STDERR_FILENO);
  if (mode == "broken-stderr") break_stderr();
  if (mode == "full-stderr") {
    clog_stderr();
    options.on_event = [](const tenure::event& happened) { tenure::log_to_stderr{}(happened); };
  }
  if (arguments.size() > 2) options.resume = tenure::open_resume_file(arguments[2]);
  if (mode == "script") options.grace_period = 100ms;
  if (mode == "overrun") {
    options.grace_period = 100ms;
    options.on_overrun = [](const tenure::overrun& late) {
      say("handler " + late.work.at(0));
      hang();
    };
  }
  if (mode == "signalled-exit") {
    options.grace_period = 100ms;
    signals_the_exit = true;
    // So that a worker exits, which takes signals, and not the watchdog.
    options.on_overrun = [](const tenure::overrun& /*late*/) { std::this_thread::sleep_for(100ms); };
  }
  options.on_new_leader = [](const std::string& leader) { say("leader " + leader); };

  std::optional<file_elector> elector;
  elector.emplace(tenure::file_lock{arguments.at(1)}, options);
  const auto work = [&](const tenure::term& term) {
    say("started " + term.token().to_string());
    if (mode == "fork") return fork_children(elector, term);
    term.wait();
    say("stopping");
    if (mode == "deaf" || mode == "overrun" || mode == "signalled-exit") hang();
  };
  if (mode == "script") {
    elector->start(tenure::shutdown_signal(), [](const tenure::term& /*term*/) {
      // NOLINTNEXTLINE(cert-env33-c,concurrency-mt-unsafe): work that runs programs is what is tested.
      // NOLINTNEXTLINE(bugprone-command-processor): work that runs a script is what is tested.
      while (true) static_cast<void>(std::system(std::getenv("SCRIPT")) == 0);
    });
    return elector->join().exit_code();
  }
  return elector->run(tenure::shutdown_signal(), work).exit_code();
}
