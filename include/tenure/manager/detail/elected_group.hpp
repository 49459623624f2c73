#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include <tenure/manager/detail/group.hpp>
#include <tenure/manager/detail/unfit_leader.hpp>

namespace tenure::detail {

/// The leader work of one Lease, with the election that gives it its terms. The election calls it on workers.
/// Unless `group` says otherwise, a member's caller holds the manager's mutex.
class elected_group final : public group {
 public:
  elected_group(std::shared_ptr<manager_context> shared, std::string key)
      : group{std::move(shared), stage::leader, std::move(key)} {}

  /// Makes an election for `adopt`, within `layout` if that is not null. Without the mutex. Throws `settings_error`.
  [[nodiscard]] std::shared_ptr<election> prepare(const lease_spec& lease, const election_factory& make_election,
                                                  shard_layout* layout) {
    const auto& settings = context().options;
    const auto ready_to_lead = [this, weak = weak_from_this()] {
      const auto self = weak.lock();
      return self && is_ready_to_lead();
    };
    election_setup setup{.threads = context().threads,
                         .options = {.identity = settings.identity,
                                     .timings = *lease.timings,
                                     .grace_period = settings.grace_period,
                                     .rejoin = settings.rejoin,
                                     .wall_clock_skew = settings.wall_clock_skew,
                                     .resume = settings.resume,
                                     .on_started_leading = guarded([this](const term& begun) { begin_term(begun); }),
                                     .on_ended = guarded([this](const outcome& result) { election_ended(result); }),
                                     .on_overrun = relay_to(context().on_overrun),
                                     .on_event = nullptr,
                                     .before_work = relay_to(context().before_work),
                                     .allow_handover = settings.allow_handover,
                                     .ready_to_lead = ready_to_lead,
                                     .heartbeat = settings.heartbeat},
                         .shared_log = context().log,
                         .owners = {static_cast<group*>(this), &context()},
                         .start_is_brief = !context().before_work.given(),
                         .on_lost = guarded([this] { lost(); }),
                         .on_drained = guarded([this](std::function<void()>& conclude) { drained(conclude); })};
    const lease_id id{lease.namespace_name, lease.name};
    if (layout == nullptr) return make_election(id, nullptr, setup);
    auto wrapped = layout->lock_for(id);
    return make_election(id, &wrapped, setup);
  }

  /// Before the group starts.
  void adopt(std::shared_ptr<election> prepared, const timings& periods, std::shared_ptr<shard_layout> layout) {
    lease_duration_ = periods.lease_duration;
    layout_ = std::move(layout);
    elector_.emplace(std::move(prepared));
  }

  [[nodiscard]] election_handle handle() const override {
    auto made = make_handle(*elector_);
    made.status = [this] {
      auto status = elector_->status();
      if (status.work_fault.empty() && context().has_faults) status.work_fault = "a cache is not current";
      return status;
    };
    return layout_ ? layout_->steered(std::move(made)) : made;
  }

  void release() override {
    if (conclude_) context().threads->workers()->post(std::exchange(conclude_, nullptr));
  }

 private:
  /// All elections share the manager's one callback, for as long as the manager keeps it.
  template <class Callback>
  [[nodiscard]] static Callback relay_to(const revocable<Callback>& callback) {
    if (!callback.given()) return nullptr;
    return [weak = callback.weak()](const auto& argument) {
      if (const auto call = weak.lock()) (*call)(argument);
    };
  }

  /// Without the mutex.
  [[nodiscard]] bool is_ready_to_lead() const {
    {
      const std::lock_guard lock{context().mutex};
      if (stopped() || context().stop.requested() || !context().stages_ready()) return false;
      if (!context().faults.empty()) return false;
    }
    if (!context().ready_to_lead.given()) return true;
    const callback_scope scope{owners()};
    const auto users = context().ready_to_lead.borrow();
    return users && (*users)();
  }

  [[nodiscard]] const any_elector* elector() const override { return &*elector_; }
  void open() override { elector_->start({}, nullptr); }
  void close() override { elector_->request_stop(); }

  /// No Lease is held without its work: if any runnable can get no thread, the term ends.
  void start_members(member_iterator first) override {
    if (launch(first)) return;
    constexpr auto why = "no thread can be had for the work";
    if (context().waits) return elector_->stand_back(why);
    // This policy allows no second term.
    const auto error = retry_for_memory([] { return std::make_exception_ptr(std::runtime_error{why}); });
    context().stop.note_error(first->what.name, error, false);
  }

  [[nodiscard]] bool counts_against_us(bool has_fault) override {
    const auto verdict = unfit_.weigh(has_fault, elector_->status(), lease_duration_, context().threads->now());
    try {
      if (verdict.asks_for_handover) static_cast<void>(elector_->hand_over({}));
    } catch (const settings_error&) {  // NOLINT(bugprone-empty-catch): the user has ruled handovers out.
    }
    return verdict.fails_readiness;
  }

  void lost() {
    if (!context().options.rejoin || context().stop.requested()) context().stop.note_loss(name());
  }

  /// Takes `conclude` if the stop plan puts the release off.
  void drained(std::function<void()>& conclude) {
    end_term();
    if (context().stop.began_at() && !context().may_release && !stopped_alone()) conclude_.swap(conclude);
  }

  void election_ended(const outcome& result) {
    if (current() == state::ended) return;  // The election could not start.
    if (result.reason == end_reason::lost) lost();
    if (result.reason == end_reason::work_failed && result.error) context().stop.note_error({}, result.error, false);
    if (context().stop.requested() && elector_->left_held()) context().stop.note_unreleased(name());
    end();
  }

  std::function<void()> conclude_;
  unfit_leader unfit_;
  duration lease_duration_{};
  std::shared_ptr<shard_layout> layout_;
  std::optional<any_elector> elector_;
};

}  // namespace tenure::detail
