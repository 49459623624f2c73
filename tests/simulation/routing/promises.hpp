#pragma once

// What docs/servers.md promises, judged from the users' calls, the terms and the store, never from a planner's state.

#include <algorithm>
#include <cstddef>

#include "simulation/model.hpp"
#include "simulation/routing/pods.hpp"

namespace routing {

using namespace std::chrono_literals;
using simulation::require;
using simulation::true_time;
using tenure::duration;

/// What a replica has asked for in a valid, unfinished term. Outside one, it is `standby`.
enum class stance { standby, clears, shows };

/// The promises of one `leader_label`.
class promises {
 public:
  promises(std::size_t slot, const pod_store& store) : slot_{slot}, store_{&store}, changed_at_{store.version()} {}

  [[nodiscard]] stance current() const { return stance_; }

  void on_stance(stance next) {
    if (next != stance_) changed_at_ = store_->version();
    if (stance_ == stance::standby) leading_since_ = store_->version();
    stance_ = next;
    on_news();
  }

  /// Something has happened that may be worth a pass at once.
  void on_news() {
    has_news_ = true;
    stay_away_until_ = {};
  }

  void on_retry_after(true_time until) {
    if (!has_news_) stay_away_until_ = until;
  }

  void on_request(const label_request& request, true_time now) {
    require(now >= stay_away_until_, "a Retry-After was not waited out");
    if (request.verb == label_verb::list) {
      has_news_ = false;
      // A pass that fails and one that then succeeds come 50 ms apart; anything that lasts must be slower.
      paid_until_ = std::max(paid_until_, now) + 100ms;
      require(paid_until_ - now <= 20 * 100ms, "a request storm");
    } else if (request.verb == label_verb::put) {
      require(slot_of(request.pod) == slot_, "the label was requested for another Pod");
      require(stance_ == stance::shows, "the label was requested outside a term that shows it");
      require(!another_has_borne_since(leading_since_), "the label was requested before a predecessor's was cleared");
    } else {
      require(slot_of(request.pod) == slot_ || stance_ != stance::standby, "a standby took another Pod's label");
    }
  }

  /// `wait` would return true.
  void on_settled() const {
    const pod& own = store_->pods()[slot_];
    require(stance_ == stance::shows ? own.bears || own.since > changed_at_ : !own.has_borne_since(changed_at_),
            "wait() returned before this Pod's label was right");
    require(stance_ == stance::standby || !another_has_borne_since(leading_since_),
            "wait() returned before a predecessor's label was cleared");
  }

  /// There has been time to put everything right.
  void at_rest() const {
    const bool bears = store_->pods()[slot_].bears;
    require(bears || stance_ != stance::shows, "the leader's Pod lacks the label");
    require(!bears || stance_ == stance::shows, "a Pod that does not show the label keeps it");
    require(stance_ == stance::standby || !another_has_borne_since(store_->version()),
            "the leader leaves the label on another Pod");
  }

 private:
  [[nodiscard]] bool another_has_borne_since(revision then) const {
    const auto& pods = store_->pods();
    return std::any_of(pods.begin(), pods.end(),
                       [&](const pod& one) { return &one != &pods[slot_] && one.has_borne_since(then); });
  }

  std::size_t slot_;
  const pod_store* store_;
  stance stance_ = stance::standby;
  revision changed_at_;
  revision leading_since_ = 0;
  bool has_news_ = false;  // Since the last pass began.
  true_time paid_until_{};
  true_time stay_away_until_{};
};

}  // namespace routing
