#pragma once

namespace tenure::detail {

/// The library's way into its own public classes.
struct access {
  template <class Handle>
  static const auto& state(const Handle& handle) noexcept {
    return handle.state_;
  }
};

}  // namespace tenure::detail
