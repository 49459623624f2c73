#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tenure/etcd/detail/member_client.hpp>
#include <tenure/etcd/detail/token_keeper.hpp>

namespace tenure::detail::etcd {

/// Looks for a member that works. It asks all at once for a read, which only a member with a quorum can answer, and
/// takes the first that does: trying them in turn could spend a whole term on one that is silent.
///
/// It fails once every member has failed. While it waits for a silent one it asks the others again, since they refuse
/// only until they have elected a leader in that one's place. Its open requests keep it alive.
///
/// The first search gives all members a moment to answer, so that endpoints of two clusters are refused before a write.
class member_search : public std::enable_shared_from_this<member_search> {
 public:
  /// Gets the fault, or else the member in `answer::from`.
  using callback = std::function<void(const answer&)>;

  member_search(std::shared_ptr<member_client> members, time_point deadline, bool is_first, callback done)
      : members_{std::move(members)},
        deadline_{std::min(deadline, members_->now() + std::chrono::minutes{1})},
        others_awaited_until_{
            is_first ? members_->now() + std::min<duration>((deadline_ - members_->now()) / 4, std::chrono::seconds{1})
                     : time_point{}},
        done_{std::move(done)},
        faults_(members_->size()),
        has_answered_(members_->size()) {}

  void start() {
    for (std::size_t member = 0; member < members_->size(); ++member) probe(member, {});
  }

 private:
  void probe(std::size_t member, time_point not_before) {
    auto post = make_post(range_path, R"({"key":"AA==","count_only":true})", deadline_);
    post->not_before = not_before;
    members_->send(member, std::move(post), [self = shared_from_this()](const answer& reply) {
      // A probe has no token. etcd makes sure of its quorum before it objects to that, but names no cluster.
      if (reply.why != refusal::needs_token) return self->take(reply);
      if (self->members_->knows_cluster_of(reply.from)) return self->take({.from = reply.from});
      self->members_->send(reply.from, make_post(status_path, "{}", self->deadline_),
                           [self](const answer& status) { self->take({.from = status.from}); });
    });
  }

  void take(answer reply) {
    if (!reply.fault) reply.fault = members_->mixed_clusters();
    const bool works = !reply.fault;
    std::unique_lock lock{mutex_};
    if (is_over_) return;
    faults_[reply.from] = reply.fault;
    has_answered_[reply.from] = true;
    if (working_ == reply.from && !works) working_.reset();
    if (!working_ && works) working_ = reply.from;
    const bool awaits_others = members_->now() < others_awaited_until_ && std::ranges::count(has_answered_, false) > 0;
    is_over_ = (working_ && !awaits_others) || std::find(faults_.begin(), faults_.end(), std::nullopt) == faults_.end();
    const bool must_wait = !is_over_;
    lock.unlock();

    if (!must_wait && working_) return done_({.fault = members_->mixed_clusters(), .from = *working_});
    if (must_wait && works) return probe(reply.from, others_awaited_until_);
    if (!must_wait) return done_({.fault = combined_fault()});
    const auto again_at = members_->now() + std::max(pause_, reply.fault->retry_after);
    if (again_at < deadline_) probe(reply.from, again_at);
  }

  [[nodiscard]] failure combined_fault() const {
    failure all{faults_.front()->code, "no etcd endpoint works", false};
    for (const auto& fault : faults_) {
      all.message += "; " + fault->message;
      all.retry_after = std::max(all.retry_after, fault->retry_after);
      if (fault->code != all.code) all.code = errc::unavailable;
    }
    return all;
  }

  std::shared_ptr<member_client> members_;
  time_point deadline_;
  duration pause_ = std::clamp<duration>((deadline_ - members_->now()) / 16, std::chrono::milliseconds{10},
                                         std::chrono::milliseconds{500});
  time_point others_awaited_until_;
  callback done_;
  std::mutex mutex_;  // Guards all below, which no longer change once it is over.
  std::vector<std::optional<failure>> faults_;
  std::vector<bool> has_answered_;
  std::optional<std::size_t> working_;
  bool is_over_ = false;
};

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
    const bool can_log_in = reply.why == refusal::needs_token && tokens_->has_account();
    if (can_log_in && last.new_tokens_left > 0 && may_repeat(last, *reply.fault)) {
      --last.new_tokens_left;
      return send_with_token(last);
    }
    // The account is not at fault if there was only no time to log in again.
    if (can_log_in && members_->now() >= last.request->deadline) {
      answer late = reply;
      late.fault->code = errc::timed_out;
      return last.request->done(late);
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
