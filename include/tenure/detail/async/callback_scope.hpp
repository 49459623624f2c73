#pragma once

#include <array>
#include <csignal>
#include <optional>
#include <utility>

#include <tenure/detail/os/process_wide.hpp>
#include <tenure/detail/os/thread.hpp>

namespace tenure::detail {

/// The objects that wait for a piece of the user's code: an election, a group and a manager at the most.
/// The pointers are only compared.
using callback_owners = std::array<const void*, 3>;

class callback_scope;
TENURE_PROCESS_WIDE thread_local const callback_scope* innermost_scope_v1 = nullptr;

/// Marks this thread as running a user's code for its owners, which therefore must not wait on this thread.
/// Meanwhile a library thread has the program's signal mask, since a child process inherits the mask.
class callback_scope {
 public:
  explicit callback_scope(const callback_owners& owners = {}) noexcept
      : owners_{owners}, outer_{std::exchange(innermost_scope_v1, this)} {
    if (program_mask_) pthread_sigmask(SIG_SETMASK, &*program_mask_, &library_mask_);
  }
  callback_scope(const callback_scope&) = delete;
  callback_scope& operator=(const callback_scope&) = delete;
  ~callback_scope() {
    innermost_scope_v1 = outer_;
    if (program_mask_) pthread_sigmask(SIG_SETMASK, &library_mask_, nullptr);
    program_signal_mask_v1 = program_mask_;
  }

  [[nodiscard]] static bool inside(const void* owner) noexcept {
    for (const auto* scope = innermost_scope_v1; scope != nullptr; scope = scope->outer_) {
      for (const void* one : scope->owners_) {
        if (one == owner) return true;
      }
    }
    return false;
  }

 private:
  callback_owners owners_;
  const callback_scope* outer_;
  // Taken, so that the thread counts as the program's own.
  std::optional<sigset_t> program_mask_ = std::exchange(program_signal_mask_v1, std::nullopt);
  sigset_t library_mask_{};
};

}  // namespace tenure::detail
