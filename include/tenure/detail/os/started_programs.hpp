#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <utility>

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <tenure/detail/os/descriptor.hpp>
#include <tenure/detail/os/process.hpp>
#include <tenure/detail/os/process_wide.hpp>
#include <tenure/detail/os/thread.hpp>
#include <tenure/detail/text/split.hpp>

// The programs that this process starts must not outlive it when it exits under its work.
//
// Their parents do not tell who they are, since a script's `&` leaves an orphan. So the process sets RLIMIT_LOCKS,
// which Linux has long stopped enforcing, to a random number. Every descendant inherits that, and none heeds it.

namespace tenure::detail {

/// The process that has set the limit. A forked child that leads sets its own.
TENURE_PROCESS_WIDE std::atomic<pid_t> program_marker_v1{0};
/// The number. The limit itself may have been put back to that of every other process.
TENURE_PROCESS_WIDE std::atomic<rlim_t> program_mark_v1{0};

/// The descriptor by which programs share a resume file's lock, or -1. Those that the library starts are no work.
TENURE_PROCESS_WIDE std::atomic<int> resume_descriptor_v1{-1};

/// Marks all programs that are started from now on.
inline void mark_started_programs() {
  if (program_marker_v1.load() == ::getpid()) return;
  constexpr rlim_t high = RLIM_INFINITY >> 2U;
  const rlimit mark{high + (static_cast<rlim_t>(random_bits()) & high), RLIM_INFINITY};
  if (::setrlimit(RLIMIT_LOCKS, &mark) != 0) return;
  program_mark_v1 = mark.rlim_cur;
  program_marker_v1 = ::getpid();
}

/// Sends SIGKILL to every other process with this one's mark. Gives the sum of their ids. It allocates nothing.
inline std::size_t kill_marked_programs() noexcept {
  const descriptor processes{::open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (!processes) return 0;
  std::size_t sum = 0;
  std::array<char, 4096> entries{};
  for (long size = 0; (size = ::syscall(SYS_getdents64, processes.get(), entries.data(), entries.size())) > 0;) {
    for (const char* entry = entries.data(); entry < entries.data() + size;) {
      pid_t id = 0;
      rlimit theirs{};
      if (parse_number(entry + offsetof(dirent64, d_name), id) && id != ::getpid() &&
          ::prlimit(id, RLIMIT_LOCKS, nullptr, &theirs) == 0 && theirs.rlim_cur == program_mark_v1.load()) {
        ::kill(id, SIGKILL);
        sum += static_cast<std::size_t>(id);
      }
      decltype(dirent64::d_reclen) length = 0;
      std::memcpy(&length, entry + offsetof(dirent64, d_reclen), sizeof length);
      entry += length;
    }
  }
  return sum;
}

/// Ends the process and the programs that it has started. No destructor, no atexit handler and no flush run: any of
/// them could block. It may be called in a signal handler.
[[noreturn]] inline void exit_with_programs(int code) noexcept {
  const signals_blocked signals;  // A handler that came here too would wait for its own thread.
  static constinit std::atomic_flag is_exiting;
  while (is_exiting.test_and_set()) ::pause();

  const pid_t self = ::getpid();
  rusage children{};
  const bool starts_programs =
      program_marker_v1.load() == self &&
      (kill_marked_programs() != 0 || (::getrusage(RUSAGE_CHILDREN, &children) == 0 && children.ru_minflt > 0));
  // Work whose program has died may start the next, until the very end. So a child of ours goes on afterwards.
  // The bare system call runs no handler and takes no lock.
  if (starts_programs && ::syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
    while (::getppid() == self) ::poll(nullptr, 0, 1);
    constexpr int most_sweeps = 100;
    for (std::size_t sweeps = 0, last = 0; sweeps < most_sweeps; ++sweeps) {
      const auto found = kill_marked_programs();
      if (std::exchange(last, found) == found) break;
    }
    ::syscall(SYS_exit_group, 0);
  }
  std::_Exit(code);
}

}  // namespace tenure::detail
