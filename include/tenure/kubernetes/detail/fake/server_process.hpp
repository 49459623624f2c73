#pragma once

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tenure/detail/os/read.hpp>
#include <tenure/detail/os/thread.hpp>
#include <tenure/detail/text/split.hpp>

namespace tenure::detail::kube {

/// A server that is killed with this object, or with this process. The kernel does that when the thread that started it
/// ends, so a thread of its own starts it and waits for it.
class server_process {
 public:
  /// Its output goes to a file in `folder`. Throws `std::runtime_error`.
  server_process(const std::string& name, std::vector<std::string> flags, const std::filesystem::path& folder)
      : name_{name}, log_{folder / (name + ".log")} {
    flags.insert(flags.begin(), find_program(name));
    std::promise<pid_t> started;
    auto id = started.get_future();
    waiter_ = start_thread("tenure-server", [this, flags, started = std::move(started)]() mutable {
      const pid_t child = launch(flags);
      started.set_value(child);
      // It stays a zombie, so that its id is its own until the destructor has used it.
      for (siginfo_t end{};
           child > 0 && ::waitid(P_PID, static_cast<id_t>(child), &end, WEXITED | WNOWAIT) != 0 && errno == EINTR;) {
      }
      has_ended_ = true;
    });
    id_ = id.get();
  }

  server_process(const server_process&) = delete;
  server_process& operator=(const server_process&) = delete;

  ~server_process() {
    if (id_ > 0) ::kill(id_, SIGKILL);
    waiter_.join();
    if (id_ > 0) ::waitpid(id_, nullptr, 0);
  }

  /// Throws `std::runtime_error`, with the end of its log, if it has ended.
  void check() const {
    if (!has_ended_) return;
    constexpr std::size_t shown = 2000;
    std::string log;
    static_cast<void>(read_file(log_, log, std::size_t{64} << 20U));
    throw std::runtime_error{name_ + " has ended. Its log ends:\n" +
                             log.substr(log.size() - std::min(log.size(), shown))};
  }

 private:
  static std::string find_program(const std::string& name) {
    for (const char* variable : {"KUBEBUILDER_ASSETS", "PATH"}) {
      const char* const folders = std::getenv(variable);
      for (std::string_view rest = folders != nullptr ? folders : ""; !rest.empty();) {
        auto path = std::string{take_field(rest, ':')} + '/' + name;
        if (::access(path.c_str(), X_OK) == 0) return path;
      }
    }
    throw std::runtime_error{"a control plane needs " + name + "; put it in PATH, or in the folder KUBEBUILDER_ASSETS"};
  }

  /// It gets none of our environment, in which a proxy or a setting of etcd's could lead it astray.
  pid_t launch(std::vector<std::string>& words) const {
    std::vector<char*> arguments(words.size() + 1);
    for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
    const descriptor log{::open(log_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
    const pid_t parent = ::getpid();
    const pid_t child = ::fork();
    if (child != 0) return child;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(log.get(), stream);
    if (::getppid() == parent) ::execve(arguments.front(), arguments.data(), &arguments.back());
    ::_exit(EXIT_FAILURE);
  }

  std::string name_;
  std::string log_;
  std::atomic<bool> has_ended_{false};
  std::thread waiter_;
  pid_t id_ = 0;
};

}  // namespace tenure::detail::kube
