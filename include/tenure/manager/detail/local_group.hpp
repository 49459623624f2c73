#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include <tenure/manager/detail/group.hpp>
#include <tenure/manager/detail/unfit_leader.hpp>

namespace tenure::detail {

/// A group under no Lease. It has one term, which is never lost. Its callers hold the manager's mutex.
class local_group final : public group {
 public:
  using group::group;

 private:
  void open() override {
    auto opened = context().threads->open_term(name(), {}, never, owners());
    opened->set_grace_period(context().options.grace_period);
    begin_term(term{std::move(opened)});
  }

  void close() override {
    retry_.reset();
    if (!working()) return end();
    const auto& ending = access::state(present_term());
    ending->finish();
    retry_for_memory([&] {
      // The callback keeps the group, which may have outlived its manager.
      ending->when_drained([this, self = shared_from_this(), ending] {
        ending->writes().close_and_wait();
        drained();
      });
    });
  }

  /// On a worker, without the mutex.
  void drained() {
    const std::lock_guard lock{context().mutex};
    if (!empty()) context().log->say(event_kind::info, [this] { return "stopped " + name(); });
    const auto ended = access::state(present_term());
    end();
    ended->invalidate();
  }

  /// Nobody else can run this work, so what gets no thread waits for one, and counts as not ready meanwhile.
  void start_members(member_iterator first) override {
    const bool waited = unlaunched_.has_value();
    if (!waited) unlaunched_ = first;
    if (launch(*unlaunched_)) return unlaunched_.reset();
    if (!waited) {
      context().log->say(event_kind::warning, [&] {
        return "no thread can be had for " + in_quotes(first->what.name) + ", which will start once there is one";
      });
    }
    retry_ = retry_for_memory([this] {
      return context().threads->call_at(context().threads->now() + shortage_pause, guarded([this] {
                                          if (unlaunched_ && !stopped()) start_members(*unlaunched_);
                                        }));
    });
  }

  [[nodiscard]] bool counts_against_us(bool has_fault) override {
    const instant now = context().threads->now();
    fault_counts_at_ = has_fault && working() ? std::min(fault_counts_at_, after(now, unfit_leader::patience)) : never;
    return now >= fault_counts_at_;
  }

  [[nodiscard]] bool has_unlaunched() const override { return unlaunched_.has_value(); }

  std::optional<member_iterator> unlaunched_;  // The first of those that wait for a thread.
  std::shared_ptr<void> retry_;
  instant fault_counts_at_ = never;
};

}  // namespace tenure::detail
