#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <tenure/etcd/detail/member_client.hpp>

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

}  // namespace tenure::detail::etcd
