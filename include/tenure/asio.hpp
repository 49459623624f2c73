#pragma once

// Terms for programs that use Boost.Asio, of Boost 1.81 or later. The execution context must outlive the elector or
// manager, and go on running until that has ended. No renewal and no deadline depends on it.

#include <concepts>
#include <condition_variable>
#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <type_traits>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/error.hpp>
#include <boost/system/error_code.hpp>

#include <tenure/detail/asio/wait_queue.hpp>
#include <tenure/manager/runnable.hpp>
#include <tenure/term.hpp>

namespace tenure {
namespace detail {

/// What the copies of one `async_term` share: the guard, and the waits for the term's two signals.
struct term_waits {
  /// A stop callback. It has its own share of the queue, since ending a wait may destroy the `term_waits`.
  struct end_waits {
    void operator()() const { std::shared_ptr<wait_queue<>>(queue)->close({}); }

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

template <class F, class... Arguments>
concept coroutine_of = std::same_as<std::invoke_result_t<F&, const Arguments&...>, boost::asio::awaitable<void>>;

}  // namespace detail

/// A `term` whose signals can be awaited on an executor. It counts as work until its last copy is gone, so the lease
/// is not released before a coroutine or a handler that has a copy has ended. Copies are cheap, can be made after
/// *finish* too, and may be used on different threads.
///
/// A wait takes any completion token, and is outstanding work for the executor. It ends with `operation_aborted` if it
/// is cancelled, with any type of cancellation, or if the last copy goes. An empty `async_term` can only be tested,
/// assigned and reset; its other members throw `std::logic_error`.
class async_term {
 public:
  /// Where handlers run, unless they have an executor of their own.
  using executor_type = boost::asio::any_io_executor;

  /// An empty one.
  async_term() = default;

  /// Holds `current` as `term::hold` does, under `name`. It is empty if that is refused, as it is after *finish*.
  async_term(executor_type executor, const term& current, std::string name = "an async_term") {
    if (auto guard = current.hold(std::move(name))) {
      state_ = std::make_shared<detail::term_waits>(std::move(executor), current, std::move(guard));
    }
  }

  /// False if it is empty.
  explicit operator bool() const noexcept { return state_ != nullptr; }

  /// The term itself. A copy of that is not work.
  [[nodiscard]] const term& operator*() const { return state().current; }

  /// The term's members, as in `current->valid()`.
  const term* operator->() const { return &state().current; }

  /// The executor that it was made with.
  [[nodiscard]] executor_type get_executor() const { return state().executor; }

  /// Makes this copy empty.
  void reset() noexcept { state_.reset(); }

  /// Waits for *finish*, which a loss signals too. It completes as `void(boost::system::error_code)`.
  template <boost::asio::completion_token_for<void(boost::system::error_code)> Token =
                boost::asio::default_completion_token_t<executor_type>>
  auto async_wait_finish(Token&& token = {}) const {
    return boost::asio::async_initiate<Token, void(boost::system::error_code)>(
        detail::wait_queue<>::initiation{state().executor, state().finish}, token);
  }

  /// Waits for *lost*. It completes as `void(boost::system::error_code)`. A term that ends in good order is never
  /// lost, so a waiter that has a copy must cancel the wait when its work is done, as `||` does.
  template <boost::asio::completion_token_for<void(boost::system::error_code)> Token =
                boost::asio::default_completion_token_t<executor_type>>
  auto async_wait_loss(Token&& token = {}) const {
    return boost::asio::async_initiate<Token, void(boost::system::error_code)>(
        detail::wait_queue<>::initiation{state().executor, state().loss}, token);
  }

 private:
  friend class term_listener;

  [[nodiscard]] detail::term_waits& state() const {
    if (!state_) throw std::logic_error{"async_term: it is empty; test it before you use it"};
    return *state_;
  }

  std::shared_ptr<detail::term_waits> state_;
};

/// Hands the terms of an elector or a manager to code on an executor, as an acceptor hands out connections.
/// Every member is thread-safe.
class term_listener {
 public:
  /// Where handlers run, unless they have an executor of their own.
  using executor_type = boost::asio::any_io_executor;

  /// It hears of no term until an elector or a manager is given its `work()`.
  explicit term_listener(executor_type executor) : executor_{std::move(executor)}, waits_{queue::make(executor_)} {}
  term_listener(const term_listener&) = delete;
  term_listener& operator=(const term_listener&) = delete;

  /// Closes it.
  ~term_listener() { close(); }

  /// The executor that it was made with.
  [[nodiscard]] executor_type get_executor() const noexcept { return executor_; }

  /// The work function for `elector::start` or `elector::run`, or the runnable for `manager::add`. To drop the last
  /// copy of an `async_term` before *finish* is to return from that work, which ends the election.
  [[nodiscard]] std::function<void(const term&)> work() const {
    return [executor = executor_, waits = waits_](const term& begun) { hand_out(executor, *waits, begun); };
  }

  /// Waits for a term that no other wait has been given, and that has not been told to finish. It may have begun
  /// before the call. It completes as `void(boost::system::error_code, async_term)`: with `operation_aborted` if it is
  /// cancelled, with any type of cancellation, and with `boost::asio::error::eof` once the listener is closed.
  template <boost::asio::completion_token_for<void(boost::system::error_code, async_term)> Token =
                boost::asio::default_completion_token_t<executor_type>>
  auto async_wait_start(Token&& token = {}) const {
    return boost::asio::async_initiate<Token, void(boost::system::error_code, async_term)>(
        queue::initiation{executor_, waits_}, token);
  }

  /// Ends all waits, now and later. Call it when the elector or manager has ended. Terms that were handed out go on,
  /// and for any other the work returns at once.
  void close() const { waits_->close(boost::asio::error::eof); }

 private:
  using queue = detail::wait_queue<async_term>;

  /// Returns at *finish*, or when the term's last copy is gone.
  static void hand_out(const executor_type& executor, queue& waits, const term& begun) {
    async_term held{executor, begun};
    if (!held) return begun.wait();
    std::stop_source over = held.state().dropped;
    const std::stop_callback on_finish{begun.finish_token(), [&over] { over.request_stop(); }};
    const auto offered = waits.offer(std::move(held));
    std::mutex mutex;  // Guards nothing: the wait needs one.
    std::unique_lock lock{mutex};
    std::condition_variable_any{}.wait(lock, over.get_token(), [] { return false; });
    waits.withdraw(offered);
  }

  executor_type executor_;
  std::shared_ptr<queue> waits_;
};

/// A callable that takes `(async_term)`, or for a manager `(async_term, ready_signal)`, and gives
/// `boost::asio::awaitable<void>`.
template <class F>
concept term_coroutine = detail::coroutine_of<F, async_term> || detail::coroutine_of<F, async_term, ready_signal>;

/// Makes a coroutine the work function of an elector, or a runnable of a manager. In each term it spawns the
/// coroutine on an executor, and ends as that does: by returning, or with its exception. If the term is told to finish
/// before the executor comes to it, the coroutine is not called.
template <term_coroutine Coroutine>
class coroutine_work {
 public:
  /// Spawns nothing yet.
  coroutine_work(boost::asio::any_io_executor executor, Coroutine coroutine)
      : executor_{std::move(executor)}, coroutine_{std::move(coroutine)} {}

  /// Blocks until the coroutine has ended, so the executor must run on another thread than the caller's.
  void operator()(const term& during)
    requires detail::coroutine_of<Coroutine, async_term>
  {
    spawn_and_wait(during);
  }

  /// The same for a coroutine that says when it is ready.
  void operator()(const term& during, const ready_signal& ready)
    requires detail::coroutine_of<Coroutine, async_term, ready_signal>
  {
    spawn_and_wait(during, ready);
  }

 private:
  template <class... Extra>
  void spawn_and_wait(const term& during, const Extra&... extra) {
    std::promise<bool> promise;
    auto ran = promise.get_future();
    auto on_end = [ended = std::move(promise)](std::exception_ptr error, bool was_called) mutable {
      if (error) return ended.set_exception(std::move(error));
      ended.set_value(was_called);
    };
    boost::asio::co_spawn(executor_, call_if_in_time(during, extra...), std::move(on_end));
    if (!ran.get()) during.wait();  // The term is over, and its election says why: this is not work that is done.
  }

  template <class... Extra>
  boost::asio::awaitable<bool> call_if_in_time(term during, Extra... extra) {
    const async_term held{executor_, during, "a coroutine"};
    if (!held) co_return false;
    co_await std::invoke(coroutine_, held, std::as_const(extra)...);
    co_return true;
  }

  boost::asio::any_io_executor executor_;
  Coroutine coroutine_;
};

}  // namespace tenure
