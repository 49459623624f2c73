#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <ctime>
#include <filesystem>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <system_error>

#include "../cpu_time.hpp"
#include "support/fixture/process.hpp"
#include "support/scratch.hpp"

// What Linux tells of a child process.

namespace bench {

inline std::filesystem::path proc_of(const support::process& child) { return "/proc/" + std::to_string(child.id()); }

/// The rest of the first line of `file` that has `name`, after its colon.
inline std::string field_of(const std::filesystem::path& file, const std::string& name) {
  const auto text = '\n' + support::read_file(file);
  const auto colon = text.find(':', text.find('\n' + name));
  if (colon == std::string::npos) return {};
  const auto from = text.find_first_not_of(" \t", colon + 1);
  return text.substr(from, text.find('\n', from) - from);
}

inline double peak_resident_mib(const support::process& child) {
  return std::stod(field_of(proc_of(child) / "status", "VmHWM")) / 1024;
}

/// How often its present threads have gone to sleep, which is how often they have woken.
inline long wake_ups(const support::process& child) {
  long total = 0;
  for (const auto& thread : std::filesystem::directory_iterator{proc_of(child) / "task"}) {
    total += std::stol('0' + field_of(thread.path() / "status", "voluntary_ctxt_switches"));
  }
  return total;
}

inline std::chrono::nanoseconds cpu_time(const support::process& child) {
  clockid_t clock{};
  if (::clock_getcpuclockid(child.id(), &clock) != 0) throw std::runtime_error{"a process ended:\n" + child.err()};
  return cpu_time(clock);
}

inline std::chrono::microseconds cpu_time_of_ended_children() {
  rusage used{};
  ::getrusage(RUSAGE_CHILDREN, &used);
  return std::chrono::seconds{used.ru_utime.tv_sec + used.ru_stime.tv_sec} +
         std::chrono::microseconds{used.ru_utime.tv_usec + used.ru_stime.tv_usec};
}

inline std::size_t tcp_connections(const support::process& child) {
  std::set<std::string> open;
  std::error_code gone;
  for (const auto& descriptor : std::filesystem::directory_iterator{proc_of(child) / "fd"}) {
    open.insert(std::filesystem::read_symlink(descriptor, gone));
  }
  std::size_t count = 0;
  std::istringstream table{support::read_file(proc_of(child) / "net/tcp")};
  for (std::string line; std::getline(table, line);) {
    std::istringstream words{line};
    std::string inode;  // The tenth column.
    for (int column = 0; column < 10; ++column) words >> inode;
    count += open.erase("socket:[" + inode + ']');
  }
  return count;
}

}  // namespace bench
