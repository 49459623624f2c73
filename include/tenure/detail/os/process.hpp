#pragma once

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <new>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace tenure::detail {

/// Remembers the process that made it. A forked child has none of the library's threads, and must leave their
/// mutexes and descriptors alone.
class home_process {
 public:
  [[nodiscard]] bool is_current() const noexcept { return id_ == ::getpid(); }

 private:
  pid_t id_ = ::getpid();
};

/// Never destroys `owner`: in a forked child, its mutexes and descriptors are the parent's.
template <class Owner>
void leave_to_parent(Owner owner) noexcept {
  alignas(Owner) std::array<std::byte, sizeof(Owner)> parked{};
  ::new (static_cast<void*>(parked.data())) Owner{std::move(owner)};
}

inline std::uint64_t random_bits() {
  std::uint64_t bits = 0;
  if (::getentropy(&bits, sizeof bits) != 0) throw std::system_error{errno, std::generic_category(), "getentropy"};
  return bits;
}

inline std::string host_name() {
  std::array<char, 256> name{};
  return ::gethostname(name.data(), name.size() - 1) == 0 && name[0] != '\0' ? name.data() : "localhost";
}

/// Writes past stdio, whose lock another thread may hold. May block.
inline void write_stderr(std::string_view text) noexcept {
  while (!text.empty()) {
    const auto count = ::write(STDERR_FILENO, text.data(), text.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return;
    text.remove_prefix(static_cast<std::size_t>(count));
  }
}

}  // namespace tenure::detail
