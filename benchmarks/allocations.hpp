#pragma once

#include <cstdint>

// Linking allocations.cpp replaces `operator new` with one that counts. C libraries' calls to `malloc` do not count.

namespace bench {

[[nodiscard]] std::uint64_t allocations_of_this_thread() noexcept;
[[nodiscard]] std::uint64_t allocations_of_other_threads() noexcept;

}  // namespace bench
