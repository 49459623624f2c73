#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include <tenure/detail/os/descriptor.hpp>
#include <tenure/detail/os/doorbell.hpp>
#include <tenure/detail/os/read.hpp>
#include <tenure/detail/os/started_programs.hpp>
#include <tenure/election/duration_text.hpp>

namespace tenure::detail {

inline std::vector<std::string> environment_entries() {
  std::vector<std::string> entries;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

/// A program that runs with no shell and no input, in a process group of its own, and shares our stderr.
/// Errors are `std::runtime_error`s whose text continues a sentence that starts with the program's name.
class captured_program {
 public:
  /// The first argument is the program, which is looked for on PATH unless it holds a slash.
  captured_program(std::vector<std::string> arguments, std::vector<std::string> environment) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0)
      throw std::system_error{errno, std::generic_category(), "cannot be started"};
    output_ = descriptor{ends[0]};
    const descriptor childs_end{ends[1]};
    ::fcntl(output_.get(), F_SETFL, O_NONBLOCK);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, childs_end.get(), STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    // A browser that a plugin opens is no work, and must not hold a resume file's lock.
    if (const int resume = resume_descriptor_v1; resume >= 0) posix_spawn_file_actions_addclose(&files, resume);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
    const int error = ::posix_spawnp(&id_, arguments.front().c_str(), &files, &attributes, pointers(arguments).data(),
                                     pointers(environment).data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error != 0) throw std::system_error{error, std::generic_category(), "cannot be started"};
  }
  captured_program(const captured_program&) = delete;
  captured_program& operator=(const captured_program&) = delete;

  /// Kills the group if the program still runs.
  ~captured_program() {
    if (has_ended()) return;
    ::kill(-id_, SIGKILL);
    ::kill(id_, SIGKILL);  // It may have left its group.
    ::waitpid(id_, nullptr, 0);
  }

  /// Waits for a successful end, and gives what the program printed.
  std::string output(duration limit, std::size_t max_bytes, const std::atomic<bool>& abandoned) {
    using clock = std::chrono::steady_clock;
    const auto started = clock::now();
    std::string text;
    // The end of the output proves nothing: the program may close it early, or leave a daemon holding it open.
    for (;;) {
      const bool ended = has_ended();
      const int stopped_by = read_bounded(output_, text, max_bytes);
      if (stopped_by == EFBIG) throw std::runtime_error{"printed more than " + std::to_string(max_bytes) + " bytes"};
      if (ended) break;
      if (abandoned || clock::now() - started > limit) {
        throw std::runtime_error{"did not finish within " + format_duration(limit) +
                                 "; run it by hand, in case it waits for a login"};
      }
      std::array more{pollfd{.fd = stopped_by == EAGAIN ? output_.get() : -1, .events = POLLIN, .revents = 0}};
      poll_until(more, clock::now() + std::chrono::milliseconds{10});
    }
    const int status = *status_;
    if (WIFSIGNALED(status)) throw std::runtime_error{"was ended by signal " + std::to_string(WTERMSIG(status))};
    if (status != 0)
      throw std::runtime_error{"exited with code " + std::to_string(WEXITSTATUS(status)) +
                               "; see what it wrote to stderr"};
    return text;
  }

 private:
  static std::vector<char*> pointers(std::vector<std::string>& texts) {
    std::vector<char*> list(texts.size() + 1, nullptr);
    std::transform(texts.begin(), texts.end(), list.begin(), [](std::string& text) { return text.data(); });
    return list;
  }

  /// A program that the application reaped for us counts as successful, so that its output decides.
  bool has_ended() noexcept {
    int status = 0;
    if (!status_ && ::waitpid(id_, &status, WNOHANG) != 0) status_ = status;
    return status_.has_value();
  }

  descriptor output_;
  pid_t id_ = 0;
  std::optional<int> status_;
};

}  // namespace tenure::detail
