#pragma once

#include <sys/wait.h>
#include <unistd.h>
#include <csignal>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <functional>
#include <stdexcept>
#include <string>
#include <system_error>

namespace fencing {

/// A child process, and the pipe from its standard output that stands in for a network.
class replica {
 public:
  /// Call it while this process has one thread.
  explicit replica(const std::function<int()>& body) {
    std::array<int, 2> ends{};
    std::fflush(stdout);
    id_ = ::pipe(ends.data()) == 0 ? ::fork() : -1;
    if (id_ < 0) throw std::system_error{errno, std::generic_category(), "cannot start a replica"};
    if (id_ == 0) {
      ::close(ends[0]);
      ::dup2(ends[1], STDOUT_FILENO);
      std::_Exit(run(body));
    }
    ::close(ends[1]);
    output_ = ends[0];
  }
  replica(const replica&) = delete;
  replica& operator=(const replica&) = delete;

  ~replica() {
    ::kill(id_, SIGKILL);
    ::waitpid(id_, nullptr, 0);
    ::close(output_);
  }

  /// Waits for the next line that it sends.
  [[nodiscard]] std::string receive() const {
    std::string line;
    for (char c = 0; ::read(output_, &c, 1) == 1; line += c) {
      if (c == '\n') return line;
    }
    throw std::runtime_error{"a replica ended early"};
  }

  /// Returns once it has stopped.
  void freeze() const {
    ::kill(id_, SIGSTOP);
    siginfo_t change{};
    ::waitid(P_PID, static_cast<id_t>(id_), &change, WSTOPPED | WEXITED | WNOWAIT);
  }

 private:
  static int run(const std::function<int()>& body) noexcept {
    try {
      return body();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "replica: %s\n", error.what());
      return EXIT_FAILURE;
    }
  }

  pid_t id_ = 0;
  int output_ = -1;
};

}  // namespace fencing
