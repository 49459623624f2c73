#pragma once

#include <memory>
#include <new>
#include <optional>
#include <utility>

#include <tenure/elector/detail/election.hpp>
#include <tenure/elector/detail/runtime.hpp>
#include <tenure/lock/detail/lock_driver.hpp>

namespace tenure::detail {

/// An election with its lock and its clock. This is the renew path, on which every call is direct and nothing is
/// allocated. It runs on the driver's thread, and decides nothing.
template <lock Lock, clock_policy Clock>
class bound_election final : public election {
 public:
  bound_election(Lock& store, election_setup& setup)
      : election{store.name(), {tenure::can_watch(store), tenure::has_history(store)}, setup},
        clock_{static_cast<const clocked_runtime<Clock>&>(*setup.threads).clock()},
        lock_{std::in_place, std::move(store), inbox_} {}

  /// One turn of the driver: everything that is due, and whatever the lock answers meanwhile.
  std::optional<instant> run() override {
    if (out_of_memory_) return give_up();
    try {
      for (bool first = true; inbox_->take(mail_, first); first = false) {
        obey_commands();
        const bool had_mail = mail_.deliver([this](const auto& news) { this->step(news); });
        if (!had_mail && first) step(input::tick{});
        if (!end_round()) return std::nullopt;
      }
      return next_turn();
    } catch (const std::bad_alloc&) {
      out_of_memory_ = true;
    }
    return give_up();
  }

 private:
  [[nodiscard]] moment read_clock() const override { return {clock_.now(), clock_.wall_now()}; }

  template <class Input>
  void step(const Input& happened) {
    const moment now = read_clock();
    carry_out(machine_.step(happened, now), now.steady);
  }

  void carry_out(actions todo, instant now) override {
    const bool in_time = update_term(todo, now);
    lock_->carry_out(machine_, todo);
    if (!in_time) step(input::term_lapsed{});
  }

  void drop_lock() override { lock_.reset(); }

  [[no_unique_address]] Clock clock_;
  std::optional<lock_driver<Lock>> lock_;
  inbox::mail mail_;
};

/// Takes `store`, and the callbacks in `setup`, whose runtime must be on `Clock`. Throws `settings_error`.
/// Neither inline nor constrained, so that it can be `extern template` for a lock that is only declared.
template <class Lock, class Clock>
std::shared_ptr<election> make_election(Lock& store, election_setup& setup) {
  return std::make_shared<bound_election<Lock, Clock>>(store, setup);
}

}  // namespace tenure::detail
