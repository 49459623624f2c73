#pragma once

#include <memory>
#include <stop_token>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/error.hpp>

#include <tenure/detail/asio/wait_queue.hpp>
#include <tenure/term.hpp>

namespace tenure::detail {

/// What the copies of one `async_term` share: the guard, and the waits for the term's two signals.
struct term_waits {
  /// A stop callback. It has its own share of the queue, since ending a wait may destroy the `term_waits`.
  struct end_waits {
    void operator()() const {
      std::shared_ptr { queue } -> close({});
    }

    std::shared_ptr<wait_queue<>> queue;
  };

  term_waits(boost::asio::any_io_executor on, const term& of, work_guard held)
      : guard{std::move(held)}, current{of}, executor{std::move(on)} {}
  term_waits(const term_waits&) = delete;
  term_waits& operator=(const term_waits&) = delete;

  ~term_waits() {
    finish->close(boost::asio::error::operation_aborted);
    loss->close(boost::asio::error::operation_aborted);
    dropped.request_stop();
  }

  work_guard guard;  // First, so that it is dropped last.
  term current;
  boost::asio::any_io_executor executor;
  std::stop_source dropped;
  std::shared_ptr<wait_queue<>> finish = wait_queue<>::make(executor);
  std::shared_ptr<wait_queue<>> loss = wait_queue<>::make(executor);
  std::stop_callback<end_waits> on_finish{current.finish_token(), end_waits{finish}};
  std::stop_callback<end_waits> on_loss{current.lost_token(), end_waits{loss}};
};

}  // namespace tenure::detail
