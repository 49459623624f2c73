#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include <tenure/detail/http/exchange.hpp>
#include <tenure/detail/http/route.hpp>
#include <tenure/detail/os/home_process.hpp>
#include <tenure/election/failure.hpp>

namespace tenure::detail::http {

enum class traffic {
  /// HTTP/1.1, so that a request that stalls takes no other with it.
  requests,
  /// As `requests`, but no other lane's loss puts its connections in doubt. New ones may hang while these work.
  lock_requests,
  /// Many quiet streams: HTTP/2 where libcurl and the server have it, so that a connection carries a hundred.
  streams,
  /// A few streams that may be busy: HTTP/1.1, so that none waits behind another's large lines.
  bulk_streams,
};

/// Throws `settings_error`. A retry needs a second connection, beside the one that may be dead.
inline void check_max_connections(std::size_t count) {
  if (count < 2 || count > 1024) {
    throw settings_error{"max_connections (" + std::to_string(count) + ") must be from 2 to 1024"};
  }
}

struct lane_mailbox;

/// A thread and connections of its own for one kind of traffic, so that it waits for no other kind. The thread
/// starts with the first exchange. Thread-safe, and never blocks. Redirects are never followed.
class lane {
 public:
  /// `thread_name` is a literal of at most 15 characters. `max_connections` is for requests alone.
  lane(const char* thread_name, traffic kind, std::shared_ptr<route_slot> routes, std::size_t max_connections = 256)
      : thread_name_{thread_name}, kind_{kind}, max_connections_{max_connections}, routes_{std::move(routes)} {}
  lane(const lane&) = delete;
  lane& operator=(const lane&) = delete;

  /// Drops the exchanges that are open. In a forked child it touches nothing of the parent's.
  ~lane();

  /// If the exchange cannot even be queued, `on_done` is called at once, on this thread. The next one tries afresh.
  void submit(std::shared_ptr<exchange> next);

  /// Ends a submitted exchange without a call. One that is already under way on the lane's thread may finish.
  void cancel(exchange& open) noexcept;

  /// The reader of a stream has room again.
  void resume(const exchange& open) noexcept;

  /// False in a forked child, which must not take a mutex that a lane's thread uses.
  [[nodiscard]] bool is_usable() const noexcept { return home_.is_current(); }

 private:
  lane_mailbox& started();

  const char* thread_name_;
  traffic kind_;
  std::size_t max_connections_;
  std::shared_ptr<route_slot> routes_;
  home_process home_;
  std::mutex starting_;  // Guards `mailbox_`, which is set once.
  std::shared_ptr<lane_mailbox> mailbox_;
};

}  // namespace tenure::detail::http

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/detail/http/lane.ipp>
#endif
