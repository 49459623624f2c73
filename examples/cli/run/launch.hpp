#pragma once

// The keeper's three kinds of child. Each `become_` function runs in a child that has just been forked, and never
// returns.

#include <sys/types.h>

#include <string>

#include "cli/run/channel.hpp"
#include "cli/run/surroundings.hpp"

namespace cli::wrapper {

/// Whether `execvp` would find a file to execute now.
[[nodiscard]] bool can_execute(const std::string& program);

/// Executes the command in a process group of its own, unless it is past `start_by`.
[[noreturn]] void become_command(const surroundings& around, const channel& to_tenure, instant start_by) noexcept;

/// Runs one health check, and exits with its code once all that it started has been killed. SIGTERM cuts it short.
/// Being the check's subreaper, this process keeps the check's descendants apart from the command's.
[[noreturn]] void become_checker(surroundings& around, pid_t keeper) noexcept;

/// Runs the clean-up in the same way, and exits with its code. No signal cuts it short, but its timeout and the
/// term's end do. `work_code` is the command's exit code.
[[noreturn]] void become_cleaner(surroundings& around, const std::string& token, int work_code) noexcept;

/// What a cleaner exits with if it ran out of time, as `timeout` does.
inline constexpr int cleanup_timed_out = 124;

}  // namespace cli::wrapper
