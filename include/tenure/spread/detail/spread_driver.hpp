#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/log/event_log.hpp>
#include <tenure/detail/os/process.hpp>
#include <tenure/elector/detail/timer_thread.hpp>
#include <tenure/elector/steering.hpp>
#include <tenure/spread/detail/spreader.hpp>
#include <tenure/spread/options.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::spreading {

/// Feeds a `spreader` and carries out its actions. It has a thread of its own, so that planning delays no renewal.
template <membership Members, clock_policy Clock>
class spread_driver final : public timed_job, public std::enable_shared_from_this<spread_driver<Members, Clock>> {
 public:
  spread_driver(Members group, const spread_options& options, Clock time)
      : group_{std::move(group)},
        clock_{std::move(time)},
        name_{group_.name()},
        identity_{options.identity},
        log_{options.on_event},
        spreader_{{.id = member_id(options.identity, random_bits()),
                   .identity = options.identity,
                   .timings = options.timings,
                   .move_delay = options.move_delay.value_or(options.timings.retry_period),
                   .handover_hold = options.handover_hold}} {}

  std::shared_ptr<void> steer(election_handle election) {
    if (!election.status || !election.step_down || !election.set_deference) {
      throw settings_error{"the election handle of " + in_quotes(election.lease) + " lacks a function; use handle_of"};
    }
    // If the token cannot be allocated, this is called at once.
    auto drop_lease = [self = this->shared_from_this(), lease = election.lease](void* /*token*/) { self->drop(lease); };
    enrol(std::move(election));
    return {this, std::move(drop_lease)};
  }

  /// Afterwards no handle and no observer is called, but for the caller's own.
  void leave() {
    if (!home_.is_current()) return;
    std::unique_lock lock{mutex_};
    left_ = true;
    auto link = std::move(link_);
    lock.unlock();
    link.reset();
    thread_->wake(*this);
    log_.close();
  }

  [[nodiscard]] spread_status status() const {
    const std::lock_guard lock{mutex_};
    spread_status seen;
    if (left_) return seen;
    for (const auto& [id, one] : spreader_.members()) seen.members.push_back(one.identity);
    for (const auto& [lease, id] : spreader_.plan()) seen.assignees[lease] = spreader_.members().at(id).identity;
    return seen;
  }

  std::optional<instant> run() override {
    // Held while handles are called, which is how a token's destructor knows that they no longer are.
    const std::lock_guard lock{mutex_};
    if (left_) return std::nullopt;
    auto reports = take_reports();
    const instant now = clock_.now();
    for (auto& report : reports) spreader_.hear(std::move(report), now);
    spreader::statuses statuses;
    for (const auto& [lease, election] : elections_) statuses.emplace(lease, election.handle.status());

    const auto todo = spreader_.step(statuses, now);
    for (auto& [lease, election] : elections_) {
      const bool ours = spreader_.is_ours(lease);
      if (std::exchange(election.ours, ours) == ours) continue;
      election.handle.set_deference(ours ? duration::zero() : election.handle.retry_period);
    }
    for (const auto& lease : todo.step_down) elections_.at(lease).handle.step_down();
    if (todo.announce) link_->announce(*todo.announce);
    for (const auto& dead : todo.evict) link_->evict(dead.value.id, dead.version);
    for (auto& happened : std::exchange(spreader_.events(), {})) {
      happened.lease = name_;
      happened.identity = identity_;
      log_.report(happened);
    }
    return todo.wake_at;
  }

 private:
  struct steered {
    election_handle handle;
    bool ours = false;
  };

  void enrol(election_handle election) {
    const std::lock_guard lock{mutex_};
    if (left_) return;
    if (elections_.contains(election.lease)) {
      throw settings_error{"the lease " + in_quotes(election.lease) + " is already steered by this spread"};
    }
    if (!link_) join();
    election.set_deference(election.retry_period);  // Until the plan is known, it may be another's.
    const auto lease = election.lease;
    elections_.emplace(lease, steered{std::move(election)});
    thread_->wake(*this);
  }

  void join() {
    // `leave` destroys the link, so its sink never outlives this.
    auto link = group_.join([this](member_report report) {
      const std::lock_guard lock{reports_mutex_};
      reports_.push_back(std::move(report));
      thread_->wake(*this);
    });
    thread_->add(this->shared_from_this());
    link_ = std::move(link);
  }

  void drop(const std::string& lease) {
    if (!home_.is_current()) return;
    std::unique_lock lock{mutex_};
    const auto dropped = elections_.extract(lease);
    lock.unlock();
    thread_->wake(*this);
  }

  std::vector<member_report> take_reports() {
    const std::lock_guard lock{reports_mutex_};
    return std::exchange(reports_, {});
  }

  Members group_;
  Clock clock_;
  // While it has this job it owns it, so a forked child never destroys a driver that has joined.
  std::shared_ptr<timer_thread<Clock>> thread_ = std::make_shared<timer_thread<Clock>>("tenure-spread", clock_);
  const std::string name_;
  const std::string identity_;
  event_log log_;
  home_process home_;

  std::mutex reports_mutex_;  // Guards the reports, which come on the link's threads.
  std::vector<member_report> reports_;

  mutable std::mutex mutex_;  // Guards the members below.
  spreader spreader_;
  std::map<std::string, steered> elections_;
  std::unique_ptr<member_link> link_;
  bool left_ = false;
};

}  // namespace tenure::detail::spreading
