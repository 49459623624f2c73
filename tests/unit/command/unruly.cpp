// Work that is hard to end: `unruly KIND`. It heeds no SIGTERM, and says "up" once it is in place.
// The fork loops begin at SIGTERM or SIGUSR1. They are bounded in count and time, and say "spent" if they get that far.

#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <new>
#include <string_view>
#include <thread>

namespace {

using namespace std::chrono_literals;

void say(const char* line) {
  std::puts(line);
  std::fflush(stdout);
}

[[noreturn]] void linger() {
  std::this_thread::sleep_for(3min);
  ::_exit(0);
}

/// Shared by all processes of a fork loop.
class budget {
 public:
  /// Call it before each fork.
  void spend() {
    const int count = ++forks_;
    if (count == 20) say("forking");
    if (count < 20'000 && std::chrono::steady_clock::now() < deadline_) return;
    say("spent");
    ::_exit(0);
  }

 private:
  std::atomic<int> forks_{0};
  std::chrono::steady_clock::time_point deadline_ = std::chrono::steady_clock::now() + 20s;
};

budget& await_start(const sigset_t& signals) {
  say("up");
  const timespec limit{180, 0};
  if (::sigtimedwait(&signals, nullptr, &limit) < 0) ::_exit(0);
  return *::new (::mmap(nullptr, sizeof(budget), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) budget;
}

/// Never the same process, group or session for long.
[[noreturn]] void hop(budget& left) {
  while (true) {
    left.spend();
    if (::fork() > 0) ::_exit(0);
    ::setsid();
  }
}

/// Up to 31 processes, each of which replaces a child that has ended.
[[noreturn]] void regrow(budget& left) {
  for (int depth = 0, children = 0; depth < 4;) {
    if (children == 2 && ::wait(nullptr) > 0) --children;
    left.spend();
    if (::fork() == 0) {
      ::setsid();
      ++depth;
      children = 0;
    } else {
      ++children;
    }
  }
  linger();
}

/// The first thread exits, so the process shows as a zombie. Only the second thread's file lists the child.
[[noreturn]] void hide_in_threads() {
  std::thread{[first = ::pthread_self()] {
    ::pthread_join(first, nullptr);
    if (::fork() == 0) {
      ::setsid();
      say("up");
    }
    linger();
  }}.detach();
  ::pthread_exit(nullptr);
}

/// Exits, and leaves a zombie in its group. The zombie's parent is in another session, and never reaps it.
[[noreturn]] void leave_zombie() {
  if (::fork() > 0) ::_exit(0);
  if (::fork() == 0) ::_exit(0);
  ::setsid();
  linger();
}

}  // namespace

int main(int argc, char** argv) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGUSR1}) sigaddset(&signals, number);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  const std::string_view kind = argc == 2 ? argv[1] : "";
  if (kind == "hop") hop(await_start(signals));
  if (kind == "regrow") regrow(await_start(signals));
  if (kind == "threads") hide_in_threads();
  if (kind == "zombie") leave_zombie();
  return 2;
}
