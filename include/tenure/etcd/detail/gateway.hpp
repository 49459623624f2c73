#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <tenure/etcd/detail/member_client.hpp>
#include <tenure/etcd/detail/member_search.hpp>
#include <tenure/etcd/detail/token_keeper.hpp>

namespace tenure::detail::etcd {

/// Sends requests to whichever member of a cluster works, with a valid token. It stays with one member until that
/// fails. It sends a write again only if that was certainly not applied. Thread-safe.
class gateway : public std::enable_shared_from_this<gateway> {
 public:
  struct call {
    std::string body;
    bool writes = false;  ///< A transaction, not a range.
    time_point deadline;
    std::function<void(const answer&)> done;
  };

  explicit gateway(std::unique_ptr<transport> carrier, std::optional<account> user = std::nullopt)
      : members_{std::make_shared<member_client>(std::move(carrier))},
        tokens_{std::make_shared<token_keeper>(members_, std::move(user))} {}

  [[nodiscard]] transport& carrier() const noexcept { return members_->carrier(); }
  [[nodiscard]] token_keeper& tokens() const noexcept { return *tokens_; }

  /// `in_doubt` looks for a member afresh, though none has failed yet.
  void send(call request, bool in_doubt) {
    attempt first{std::make_shared<const call>(std::move(request))};
    if (members_->size() == 1) return send_with_token(first);
    first.member = chosen_;
    if (first.member == nobody || in_doubt || members_->mixed_clusters()) return search_and_send(first);
    first.may_search = true;
    send_with_token(first);
  }

  /// The next request looks for a member afresh, unless another has been chosen already.
  void distrust(std::size_t member) noexcept { chosen_.compare_exchange_strong(member, nobody); }

 private:
  static constexpr std::size_t nobody = std::numeric_limits<std::size_t>::max();

  struct attempt {
    std::shared_ptr<const call> request;
    std::size_t member = 0;
    bool may_search = false;  ///< If this member fails.
    int new_tokens_left = new_tokens_for_a_request;
  };

  void search_and_send(attempt next) {
    const auto deadline = next.request->deadline;
    next.may_search = false;
    auto take = [self = shared_from_this(), next](const answer& found) mutable {
      if (found.fault) {
        self->distrust(next.member);
        return next.request->done(found);
      }
      self->has_found_a_member_ = true;
      self->chosen_ = next.member = found.from;
      self->send_with_token(next);
    };
    std::make_shared<member_search>(members_, deadline, !has_found_a_member_, std::move(take))->start();
  }

  void send_with_token(const attempt& next) {
    tokens_->get(
        next.member, next.request->deadline, [self = shared_from_this(), next](const token_keeper::grant& given) {
          if (given.fault) return self->retry_or_report(next, {.fault = given.fault});
          const call& request = *next.request;
          auto post = make_post(request.writes ? transaction_path : range_path, request.body, request.deadline);
          post->authorization = given.token;
          self->members_->send(next.member, std::move(post), [self, next, token = given.token](const answer& reply) {
            self->take_answer(next, token, reply);
          });
        });
  }

  void take_answer(attempt last, const std::string& token, const answer& reply) {
    if (!reply.fault) return last.request->done(reply);
    // After a restore from a snapshot, etcd holds back a request whose token is from the lost future.
    const bool hangs = reply.fault->code == errc::timed_out && !last.request->writes;
    if (reply.why == refusal::needs_token || hangs) tokens_->forget(token);
    if (reply.why == refusal::needs_token && tokens_->has_account() && last.new_tokens_left > 0 &&
        may_repeat(last, *reply.fault)) {
      --last.new_tokens_left;
      return send_with_token(last);
    }
    retry_or_report(last, reply);
  }

  void retry_or_report(const attempt& last, const answer& failed) {
    const failure& fault = *failed.fault;
    if (fault.code == errc::unauthenticated) return last.request->done(failed);  // Any member would say the same.
    distrust(last.member);
    if (last.may_search && fault.code != errc::throttled && may_repeat(last, fault)) return search_and_send(last);
    last.request->done(failed);
  }

  [[nodiscard]] bool may_repeat(const attempt& last, const failure& fault) const {
    return !(last.request->writes && fault.may_have_committed) && members_->now() < last.request->deadline;
  }

  std::shared_ptr<member_client> members_;
  std::shared_ptr<token_keeper> tokens_;
  std::atomic<std::size_t> chosen_{nobody};
  std::atomic<bool> has_found_a_member_{false};
};

}  // namespace tenure::detail::etcd
