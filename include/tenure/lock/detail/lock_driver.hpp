#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include <tenure/detail/text/exception.hpp>
#include <tenure/election/detail/machine_io.hpp>
#include <tenure/lock/concept.hpp>

namespace tenure::detail {

/// A pure machine that has just asked for a request or a watch, and says which.
template <class Machine>
concept asks_of_a_lock = requires(const Machine& machine) {
  { machine.request_id() } -> std::same_as<std::uint64_t>;
  { machine.request_limit() } -> std::same_as<duration>;
  { machine.expected_version() } -> std::same_as<const store_version&>;
  { machine.outgoing() } -> std::same_as<const record&>;
  { machine.watch_id() } -> std::same_as<std::uint64_t>;
};

/// Makes the calls to a lock that a pure machine asks for. The answers go to an inbox, from which the owner feeds the
/// machine. Every call is direct, and no request allocates. `Lock` may be a reference. For one thread at a time.
///
/// A lock that throws, as it may for want of a thread, has failed that one request.
template <class Lock>
  requires lock<std::remove_reference_t<Lock>>
class lock_driver {
 public:
  lock_driver(Lock&& store, std::shared_ptr<inbox> answers)
      : lock_{std::forward<Lock>(store)}, inbox_{std::move(answers)} {}

  template <asks_of_a_lock Machine>
  void carry_out(const Machine& machine, const actions& todo) {
    if (todo.close_watch) close_watch();
    if (todo.open_watch) open_watch(machine.watch_id());
    if (todo.request != request_kind::none) send(machine, todo.request);
  }

  void open_watch(std::uint64_t id) {
    try {
      watch_ = detail::open_watch(lock_, watch_sink{inbox_, id});
    } catch (...) {
      inbox_->put_report(id, lock_threw());
    }
  }

  void close_watch() { watch_.reset(); }

 private:
  static failure lock_threw() { return {errc::unavailable, "the lock threw: " + describe(std::current_exception())}; }

  template <asks_of_a_lock Machine>
  void send(const Machine& machine, request_kind kind) {
    const auto id = machine.request_id();
    const auto limit = machine.request_limit();
    try {
      if (kind == request_kind::replace) {
        lock_.replace(machine.expected_version(), machine.outgoing(), limit, write_reply{inbox_, id});
      } else if (kind == request_kind::create) {
        lock_.create(machine.outgoing(), limit, write_reply{inbox_, id});
      } else if (kind == request_kind::history) {
        read_history(lock_, machine.expected_version(), limit, read_reply{inbox_, id});
      } else {
        lock_.read(limit, read_reply{inbox_, id});
      }
    } catch (...) {
      if (!is_write(kind)) {
        inbox_->put(id, read_result{lock_threw()});
      } else {
        inbox_->put(id, write_result{lock_threw()});
      }
    }
  }

  Lock lock_;
  std::shared_ptr<inbox> inbox_;
  std::shared_ptr<void> watch_;
};

}  // namespace tenure::detail
