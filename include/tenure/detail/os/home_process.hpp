#pragma once

#include <unistd.h>

#include <array>
#include <cstddef>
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

}  // namespace tenure::detail
