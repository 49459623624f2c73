#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "model.hpp"

namespace simulation {

/// The rules that one elector can break alone, checked from its inputs and actions at every step.
class conduct {
 public:
  explicit conduct(const machine_settings& settings)
      : timings_{settings.timings},
        grace_period_{settings.grace_period},
        campaigns_{settings.campaign},
        has_history_{settings.has_history} {}

  // What the coming step is told.

  void on_stop() { stopping_ = true; }
  void on_deference(duration wait) { deference_ = wait; }

  void on_heartbeats(duration timeout) { heartbeat_ = {"on", timeout}; }
  void on_fitness(bool fit) { is_fit_ = fit; }

  /// Whether the elector has to take note of this answer to a read.
  [[nodiscard]] bool awaits(std::uint64_t id, instant now) const { return id == awaited_ && now < answer_by_; }

  /// A watch report may replace the read that is awaited.
  void on_report() {
    if (kind_ == request_kind::read) awaited_ = 0;
  }

  /// Any answer but a failure shows how slow the store is.
  void on_answer(std::uint64_t id, instant now) {
    if (const auto* asked = find(id)) slowest_answer_ = std::max(slowest_answer_, now - asked->at);
  }

  void on_write_answer(std::uint64_t id, const write_result& result) {
    const auto* write = std::get_if<written>(&result);
    const auto* asked = find(id);
    if (write == nullptr || asked == nullptr) return;
    if (asked->kind == request_kind::replace && write->version == asked->expected) return;
    acknowledged_ = {*asked, write->version};
  }

  /// Whether an answer to this request can still be of use.
  [[nodiscard]] bool may_use(std::uint64_t id, instant now) const {
    const auto* asked = find(id);
    return asked != nullptr && is_write(asked->kind) && now < asked->limit;
  }

  /// The candidate knows the record at this version, so that an older one is no news.
  void on_version(const store_version& known) { newest_ = std::max(newest_, *known.to_integer()); }

  /// Returns whether `seen` is news that the elector has to take note of.
  bool on_state(const state& seen, bool heeded, instant now) {
    if (seen.vacant()) vacant_since_ = std::min(vacant_since_, now);
    if (!heeded) return false;
    if (phase_ == phase::leading && (!seen.value || seen.author != claim_)) must_lose_ = true;
    if (!seen.value || seen.version <= newest_) return false;
    if (!seen.vacant()) vacant_since_ = never;
    newest_ = seen.version;
    return true;
  }

  void check(const machine& elector, const actions& todo, instant now) {
    if (std::exchange(phase_, elector.current_phase()) != phase_) {
      phase_began_ = now;
      awaited_ = 0;
    }
    // An acknowledgement that the elector builds on is newer than the read that it awaited.
    const bool moved_on = version_ != elector.expected_version();
    version_ = elector.expected_version();
    if (acknowledged_ && acknowledged_->version == version_) {
      on_version(version_);
      if (moved_on) awaited_ = 0;
    }
    // A write that client-go cannot tell from an earlier one need not count as a renewal.
    if (acknowledged_ && acknowledged_->write.repeats_second && !todo.start_term && !todo.extend_term) {
      acknowledged_.reset();
    }
    check_term(elector, todo, now);
    if (sends_offer(elector, todo)) {
      require(campaigns_ && std::exchange(is_fit_, false), "rule 15: a standby came forward that was not found fit");
      spend_request(now);
    } else if (todo.request != request_kind::none) {
      check_request(elector, todo.request, now);
    }
    const auto note = elector.leaders_note();
    require(note.empty() || note.starts_with(elector.leader() + '#'), "rule 17: a note is shown for another leader");
    if (todo.open_watch) spend_request(now);
    require(elector.wake_at() > now, "rule 11: the elector spins");
    const auto to_release = std::clamp(3 * slowest_answer_, release_limit(timings_), timings_.renew_deadline);
    require(phase_ != phase::releasing || elector.wake_at() <= phase_began_ + to_release,
            "rule 6: a release outlasts its limit");
    require(!stopping_ || phase_ != phase::standby, "rule 6: a stopped elector campaigns");
    acknowledged_.reset();
  }

  [[nodiscard]] static bool sends_offer(const machine& elector, const actions& todo) {
    return todo.request == request_kind::replace && elector.current_phase() == phase::standby &&
           parse_wish(elector.outgoing().annotations.handover).has_value();
  }

  [[nodiscard]] bool has_deferred(instant now) const {
    return deference_ == duration::zero() || (vacant_since_ != never && now - vacant_since_ >= deference_);
  }

 private:
  struct sent {
    std::uint64_t id;
    request_kind kind;
    store_version expected;
    claim_id claim;
    instant at;
    instant limit;
    std::optional<std::chrono::sys_seconds> second{};
    bool repeats_second = false;
  };

  struct acknowledgement {
    sent write;
    store_version version;
  };

  [[nodiscard]] const sent* find(std::uint64_t id) const {
    const auto found = std::find_if(sent_.rbegin(), sent_.rend(), [&](const sent& s) { return s.id == id; });
    return found == sent_.rend() ? nullptr : &*found;
  }

  void check_term(const machine& elector, const actions& todo, instant now) {
    const auto buys_until = acknowledged_ ? acknowledged_->write.at + timings_.renew_deadline : long_ago;
    if (todo.start_term) {
      require(acknowledged_.has_value(), "rule 1: a term began without an acknowledged write");
      require(now < buys_until, "rule 1: a term began after its time was over");
      require(!stopping_, "rule 6: a term began after a stop");
      require(elector.token() == acknowledged_->version, "rule 9: the token is not the acquiring write's version");
      claim_ = elector.term().nonce;
      grace_ends_ = never;
    } else if (todo.extend_term) {
      require(acknowledged_.has_value(), "rule 2: a term was extended without a write that moved the version");
      require(now < bought_until_, "rule 2: a lapsed term was revived");
      require(acknowledged_->write.kind == request_kind::replace, "rule 7: a term was extended by a create");
      require(buys_until >= bought_until_, "rule 2: a late acknowledgement cut a term short");
    }
    if (todo.start_term || todo.extend_term) {
      require(acknowledged_->write.claim == claim_, "rule 1: a term counts on the write of another");
      bought_until_ = buys_until;
    }
    const bool winds_down = stopping_ || (todo.finish && !todo.lose);
    if (winds_down) grace_ends_ = std::min(grace_ends_, after(now, grace_period_));
    const bool has_work = phase_ == phase::leading || phase_ == phase::lost;
    require(!has_work || elector.work_deadline() <= grace_ends_, "rule 5: work may outlast the grace period");
    require(!std::exchange(must_lose_, false) || todo.lose, "rule 7: a term outlived a read of a foreign record");
    if (phase_ != phase::leading) return;

    require(elector.lease_valid_until() == bought_until_ && elector.valid_until() <= bought_until_,
            "rule 2: the term is not counted from the send");
    const bool renewed =
        acknowledged_ && acknowledged_->write.kind == request_kind::replace && acknowledged_->write.claim == claim_;
    require(!renewed || buys_until <= bought_until_, "rule 11: a late acknowledgement was thrown away");
    require(!heartbeat_.address.empty() || elector.valid_until() == bought_until_, "rule 2: the term is cut short");
    require(now < elector.valid_until() && elector.wake_at() <= elector.valid_until(),
            "rule 2: the term outlasts its deadline");
    require(!stopping_ || elector.finishing(), "rule 5: a stop did not signal finish");
    require(elector.work_deadline() >=
                std::min(grace_ends_, elector.valid_until() + tolerances_of(timings_, heartbeat_).work_after_loss),
            "rule 3: lost work gets less time than promised");
  }

  void check_request(const machine& elector, request_kind kind, instant now) {
    kind_ = kind;
    awaited_ = elector.request_id();
    answer_by_ = now + elector.request_limit();
    const auto& mark = elector.outgoing().mark;
    sent_.push_back({awaited_, kind, elector.expected_version(), mark ? mark->nonce : by_hand, now, answer_by_});
    spend_request(now);
    if (!is_write(kind)) return;

    const auto& value = elector.outgoing();
    require(campaigns_, "a follower wrote");
    if (kind == request_kind::create && has_history_ && newest_ == 0 && value == record{}) return;
    require(value.mark.has_value(), "rule 7: a write carries no mark");
    const auto second = std::chrono::floor<std::chrono::seconds>(*value.renew_time);
    const bool is_early =
        phase_ == phase::leading && now < bought_until_ - timings_.renew_deadline + timings_.retry_period;
    sent_.back().repeats_second = is_early && std::any_of(sent_.begin(), sent_.end(), [&](const sent& earlier) {
                                    return earlier.second == second;
                                  });
    sent_.back().second = second;
    if (value.mark->state == mark_state::released) {
      vacant_since_ = std::min(vacant_since_, now);
      return;
    }
    require(value.lease_duration >= timings_.lease_duration, "rule 13: the published duration is under L");
    require(
        kind != request_kind::create || (newest_ == 0 && !has_history_) || value.mark->state == mark_state::reserved,
        "rule 7: a candidate that had seen a record, or could read the history, bid by creating one");
  }

  /// A leaky bucket: a burst, and then a few requests for each of the longest pauses.
  void spend_request(instant now) {
    constexpr int burst = 16;
    const duration cost = longest_pause(timings_) / 6;
    paid_until_ = std::max(paid_until_, now) + cost;
    require(paid_until_ - now <= burst * cost, "rule 11: a request storm");
  }

  timings timings_;
  heartbeat_options heartbeat_;
  duration grace_period_;
  bool campaigns_;
  bool has_history_;
  bool stopping_ = false;
  bool is_fit_ = false;
  duration deference_{};
  phase phase_ = phase::standby;
  instant phase_began_;

  std::vector<sent> sent_;

  // The latest request.
  request_kind kind_ = request_kind::none;
  std::uint64_t awaited_ = 0;
  instant answer_by_;
  instant paid_until_ = long_ago;

  // What the elector has been told.
  std::optional<acknowledgement> acknowledged_;
  store_version version_;
  duration slowest_answer_{};
  bool must_lose_ = false;
  std::uint64_t newest_ = 0;
  instant vacant_since_ = never;

  claim_id claim_ = by_hand;
  instant bought_until_ = long_ago;
  instant grace_ends_ = never;
};

}  // namespace simulation
