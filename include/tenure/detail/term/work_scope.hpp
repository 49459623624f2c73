#pragma once

#include <utility>

#include <tenure/term.hpp>

namespace tenure::detail {

/// Marks this thread as doing a term's work, so that what it waits for in the library heeds that term's *finish*.
class work_scope {
 public:
  explicit work_scope(const term& during) noexcept : term_{during}, outer_{std::exchange(innermost, &term_)} {}
  work_scope(const work_scope&) = delete;
  work_scope& operator=(const work_scope&) = delete;
  ~work_scope() { innermost = outer_; }

  /// Null on a thread that works for no term.
  [[nodiscard]] static const term* current() noexcept { return innermost; }

 private:
  static inline constinit thread_local const term* innermost = nullptr;

  const term term_;
  const term* outer_;
};

}  // namespace tenure::detail
