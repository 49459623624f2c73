#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/detail/http/exchange.hpp>
#include <tenure/etcd/detail/transport.hpp>
#include <tenure/etcd/detail/wire.hpp>

namespace tenure::detail::etcd {

inline std::shared_ptr<http::exchange> make_post(std::string path, std::string body, http::clock::time_point deadline) {
  auto post = std::make_shared<http::exchange>();
  post->method = "POST";
  post->path = std::move(path);
  post->body = std::move(body);
  post->deadline = deadline;
  return post;
}

/// Sends requests to whichever member of a cluster works. Thread-safe.
///
/// It stays with one member until that fails. Then it asks all at once for a read, which only a member with a quorum
/// can answer, and takes the first that does: trying them in turn could spend a whole term on one that is silent.
class gateway : public std::enable_shared_from_this<gateway> {
 public:
  struct answer {
    std::optional<failure> fault;
    std::string_view body{};
    bool resent = false;   ///< An earlier copy of the request may have been applied.
    std::size_t from = 0;  ///< The member that sent `body`.
  };

  struct call {
    std::string body;
    bool writes = false;  ///< A transaction, not a range.
    http::clock::time_point deadline;
    std::function<void(const answer&)> done;
  };

  explicit gateway(std::unique_ptr<transport> carrier) noexcept : carrier_{std::move(carrier)} {}

  [[nodiscard]] transport& carrier() const noexcept { return *carrier_; }

  /// `in_doubt` looks for a member afresh, though none has failed yet.
  void send(call request, bool in_doubt) {
    const auto shared = std::make_shared<const call>(std::move(request));
    if (carrier_->member_count() == 1) return send_to(0, shared, false);
    if (const std::size_t member = chosen_; member != nobody && !in_doubt) return send_to(member, shared, true);
    choose_and_send(shared);
  }

  /// The next request looks for a member afresh, unless another has been chosen already.
  void distrust(std::size_t member) noexcept { chosen_.compare_exchange_strong(member, nobody); }

 private:
  static constexpr std::size_t nobody = std::numeric_limits<std::size_t>::max();
  static constexpr const char* range_path = "/v3/kv/range";
  static constexpr std::size_t most_reply_bytes = std::size_t{4} << 20U;

  [[nodiscard]] bool has_time_for(const call& request) const { return carrier_->deadline_in({}) < request.deadline; }

  void send_to(std::size_t member, const std::shared_ptr<const call>& request, bool may_retry) {
    auto post = make_post(request->writes ? "/v3/kv/txn" : range_path, request->body, request->deadline);
    post->max_bytes = most_reply_bytes;
    post->on_done = [self = shared_from_this(), member, request, may_retry](const http::response& reply) {
      const auto fault = fault_of_call(reply);
      if (fault) self->distrust(member);
      const bool repeatable = fault && !(request->writes && fault->may_have_committed);
      if (may_retry && repeatable && fault->code != errc::throttled && self->has_time_for(*request)) {
        return self->choose_and_send(request);
      }
      request->done({fault, reply.body, reply.resent, member});
    };
    carrier_->submit(member, std::move(post));
  }

  void choose_and_send(const std::shared_ptr<const call>& request) {
    struct round {
      std::vector<failure> faults;
      std::atomic<std::size_t> failed{0};
      std::atomic<bool> won{false};
    };
    const auto tally = std::make_shared<round>();
    tally->faults.resize(carrier_->member_count());
    const auto deadline = std::min(request->deadline, carrier_->deadline_in(std::chrono::minutes{1}));
    for (std::size_t i = 0; i < carrier_->member_count(); ++i) {
      auto probe = make_post(range_path, R"({"key":"AA==","count_only":true})", deadline);
      probe->max_bytes = most_reply_bytes;
      probe->on_done = [self = shared_from_this(), i, request, tally](const http::response& reply) {
        if (auto fault = fault_of_call(reply)) {
          tally->faults[i] = std::move(*fault);
          if (++tally->failed == tally->faults.size()) request->done({combined(tally->faults)});
        } else if (!tally->won.exchange(true)) {
          self->chosen_ = i;
          self->send_to(i, request, false);
        }
      };
      carrier_->submit(i, std::move(probe));
    }
  }

  static failure combined(const std::vector<failure>& faults) {
    failure all{faults.front().code, "no etcd endpoint works", false};
    for (const auto& fault : faults) {
      all.message += "; " + fault.message;
      all.retry_after = std::max(all.retry_after, fault.retry_after);
      if (fault.code != all.code) all.code = errc::unavailable;
    }
    return all;
  }

  std::unique_ptr<transport> carrier_;
  std::atomic<std::size_t> chosen_{nobody};
};

}  // namespace tenure::detail::etcd
