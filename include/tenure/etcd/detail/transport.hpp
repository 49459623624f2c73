#pragma once

#include <cstddef>
#include <memory>

#include <tenure/detail/http/exchange.hpp>

namespace tenure::detail::etcd {

/// All that the lock needs from outside itself: the time, and a way to each member of a cluster. It decides nothing,
/// so a simulation can take its place. Members are numbered from zero. Thread-safe; nothing blocks.
class transport {
 public:
  transport() = default;
  transport(const transport&) = delete;
  transport& operator=(const transport&) = delete;
  virtual ~transport() = default;

  [[nodiscard]] virtual std::size_t member_count() const noexcept = 0;

  /// `limit` from now, saturating.
  [[nodiscard]] virtual http::clock::time_point deadline_in(duration limit) const noexcept = 0;

  virtual void submit(std::size_t member, std::shared_ptr<http::exchange> next) = 0;

  /// Ends a submitted stream without a call.
  virtual void cancel(std::size_t member, http::exchange& stream) noexcept = 0;
};

}  // namespace tenure::detail::etcd
