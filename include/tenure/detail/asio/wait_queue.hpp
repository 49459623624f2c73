#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/append.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/cancellation_type.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/execution/context.hpp>
#include <boost/asio/execution_context.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/query.hpp>
#include <boost/system/error_code.hpp>

namespace tenure::detail {

/// What a `wait_service` knows of a `wait_queue`.
class any_wait_queue {
 public:
  virtual ~any_wait_queue() = default;

  /// Destroys the waiting handlers, and calls none.
  virtual void abandon() = 0;
};

/// Destroys the handlers that still wait when their execution context is destroyed, as Asio does with its own.
class wait_service final : public boost::asio::execution_context::service {
 public:
  using key_type = wait_service;
  // NOLINTNEXTLINE(bugprone-throwing-static-initialization): it is empty, and only its address counts.
  static inline boost::asio::execution_context::id id;

  explicit wait_service(boost::asio::execution_context& owner) : service{owner} {}

  void add(std::weak_ptr<any_wait_queue> queue) {
    const std::lock_guard lock{mutex_};
    std::erase_if(queues_, [](const auto& known) { return known.expired(); });
    queues_.push_back(std::move(queue));
  }

 private:
  void shutdown() override {
    std::unique_lock lock{mutex_};
    const auto queues = std::exchange(queues_, {});
    lock.unlock();
    for (const auto& known : queues) {
      if (const auto queue = known.lock()) queue->abandon();
    }
  }

  std::mutex mutex_;  // Guards `queues_`.
  std::vector<std::weak_ptr<any_wait_queue>> queues_;
};

/// Asio handlers that wait for something which the library's threads announce. Each is posted to its executor, as
/// `void(error_code, Results...)`. Thread-safe, and no member waits for an executor.
template <class... Results>
class wait_queue final : public any_wait_queue, public std::enable_shared_from_this<wait_queue<Results...>> {
 public:
  /// For `async_initiate`.
  struct initiation {
    using executor_type = boost::asio::any_io_executor;

    [[nodiscard]] executor_type get_executor() const noexcept { return executor; }

    template <class Handler>
    void operator()(Handler handler) const {
      queue->wait(executor, std::move(handler));
    }

    executor_type executor;
    std::shared_ptr<wait_queue> queue;
  };

  [[nodiscard]] static std::shared_ptr<wait_queue> make(const boost::asio::any_io_executor& executor) {
    auto made = std::make_shared<wait_queue>();
    boost::asio::use_service<wait_service>(boost::asio::query(executor, boost::asio::execution::context)).add(made);
    return made;
  }

  /// Ends every wait, now and later, with `verdict`, and drops the offers. Only the first call counts.
  void close(boost::system::error_code verdict) {
    const std::lock_guard lock{mutex_};
    if (!verdict_) verdict_ = verdict;
    serve();
  }

  /// Gives `results` to one wait, now or later. The number is for `withdraw`.
  std::uint64_t offer(Results... results) {
    const std::lock_guard lock{mutex_};
    const auto number = ++last_number_;
    offers_.try_emplace(number, std::move(results)...);
    serve();
    return number;
  }

  /// Does nothing if a wait has taken the offer.
  void withdraw(std::uint64_t number) {
    const std::lock_guard lock{mutex_};
    offers_.erase(number);
  }

  void abandon() override {
    std::unique_lock lock{mutex_};
    const auto abandoned = std::exchange(waiters_, {});
    lock.unlock();  // A handler may own an elector, whose destructor waits for a thread that comes here.
  }

 private:
  using result_tuple = std::tuple<Results...>;
  using waiter = std::function<void(boost::system::error_code, result_tuple)>;  // Posts its handler.

  /// The wait counts as outstanding work on the I/O object's executor, and on the handler's own.
  template <class Handler>
  void wait(const boost::asio::any_io_executor& executor, Handler handler) {
    const std::lock_guard lock{mutex_};
    const auto number = ++last_number_;
    if (auto slot = boost::asio::get_associated_cancellation_slot(handler); slot.is_connected()) {
      // A wait has no side effects, so it honours every type of cancellation.
      slot.assign([weak = this->weak_from_this(), number](boost::asio::cancellation_type type) {
        const auto self = weak.lock();
        if (self && type != boost::asio::cancellation_type::none) self->cancel(number);
      });
    }
    const auto io_work = boost::asio::make_work_guard(executor);
    const auto handler_work = boost::asio::make_work_guard(boost::asio::get_associated_executor(handler, executor));
    const auto held = std::make_shared<Handler>(std::move(handler));  // A `std::function` must be copyable.
    waiters_.emplace(number, [io_work, handler_work, held](boost::system::error_code verdict, result_tuple results) {
      const auto bind = [&](Results&... each) {
        return boost::asio::append(std::move(*held), verdict, std::move(each)...);
      };
      boost::asio::post(io_work.get_executor(), std::apply(bind, results));
    });
    serve();
  }

  void cancel(std::uint64_t number) {
    const std::lock_guard lock{mutex_};
    if (const auto found = waiters_.extract(number)) found.mapped()(boost::asio::error::operation_aborted, {});
  }

  void serve() {
    if (verdict_) offers_.clear();
    while (!waiters_.empty() && (verdict_ || !offers_.empty())) {
      const auto first = waiters_.extract(waiters_.begin());
      if (verdict_) {
        first.mapped()(*verdict_, {});
      } else {
        first.mapped()({}, std::move(offers_.extract(offers_.begin()).mapped()));
      }
    }
  }

  // Guards all below. It is held while posting, so that a context's destructor waits for a post that is under way.
  // The mutex is recursive because a strand that has been shut down destroys a handler inside the post, and with it
  // perhaps an object that closes this queue.
  std::recursive_mutex mutex_;
  std::map<std::uint64_t, waiter> waiters_;  // In order of arrival, as are the offers.
  std::map<std::uint64_t, result_tuple> offers_;
  std::optional<boost::system::error_code> verdict_;
  std::uint64_t last_number_ = 0;
};

}  // namespace tenure::detail
