#pragma once

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <concepts>
#include <filesystem>
#include <iterator>
#include <map>
#include <system_error>
#include <utility>

#include <tenure/detail/os/descriptor.hpp>
#include <tenure/detail/text/split.hpp>

namespace tenure::detail {

/// A socket that no program of ours inherits, and that is not on the number of a standard stream.
inline int open_private_socket(int family, int type, int protocol) noexcept {
  return descriptor{::socket(family, type | SOCK_CLOEXEC, protocol)}.release();
}

/// How many bytes wait in a pipe or a socket that programs would inherit. Negative for any other descriptor.
inline int backlog_if_inheritable(int number) noexcept {
  // Not fstat, for which ThreadSanitizer would report a race with whichever thread has just opened the descriptor.
  if (::fcntl(number, F_GETFD) != 0) return -1;
  int unread = 0;
  int unsent = 0;
  const bool is_socket = ::ioctl(number, TIOCOUTQ, &unsent) == 0;
  if ((!is_socket && ::fcntl(number, F_GETPIPE_SZ) < 0) || ::ioctl(number, FIONREAD, &unread) != 0) return -1;
  return unread + unsent;
}

/// Marks close-on-exec the two ends of a library's new wake-up channel, which it neither marks nor reveals. A
/// descriptor is changed only once it has shown itself to be one: it starts empty, and fills with each call of `wake`,
/// and only then.
template <std::invocable Wake>
void hide_wakeup_channel(Wake wake) {
  std::map<int, int> backlogs;
  std::error_code no_proc;
  for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd", no_proc}) {
    int number = 0;
    if (parse_number(entry.path().filename().native(), number) && backlog_if_inheritable(number) == 0) {
      backlogs[number] = 0;
    }
  }
  for (int round = 0; round < 16 && !backlogs.empty(); ++round) {
    const bool wakes = round % 2 == 0;
    if (wakes) wake();
    for (auto next = backlogs.begin(); next != backlogs.end();) {
      const int before = std::exchange(next->second, backlog_if_inheritable(next->first));
      const bool keeps_step = wakes ? next->second > before : next->second == before;
      next = keeps_step ? std::next(next) : backlogs.erase(next);
    }
  }
  for (const auto& [number, backlog] : backlogs) ::fcntl(number, F_SETFD, FD_CLOEXEC);
}

}  // namespace tenure::detail
