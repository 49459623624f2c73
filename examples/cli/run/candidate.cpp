#include "cli/run/candidate.hpp"
#include "cli/run/launch.hpp"

#include <atomic>
#include <memory>
#include <utility>

#include <tenure/elector.hpp>

namespace cli::wrapper {
namespace {

/// A shutdown policy. While it waits the elector renews, if it can, and neither releases nor campaigns again.
struct wait_for_command {
  static constexpr bool waits = true;
  std::shared_ptr<std::atomic<bool>> command_runs;

  [[nodiscard]] tenure::work_ended wind_down(const tenure::running_work& work) const {
    command_runs->wait(true);
    return work.wait();
  }
};

tenure::elector_options elector_options_for(const surroundings& around, tenure::observer on_event) {
  const auto& options = around.options;
  return {.identity = options.identity,
          .timings = options.timings,
          .grace_period = tenure::unbounded,
          .rejoin = options.rejoin,
          .wall_clock_skew = options.wall_clock_skew,
          .resume = around.resume,
          .on_started_leading = [](const tenure::term& /*term*/) { signal_queue::wake(); },
          .on_ended = [](const tenure::outcome& /*end*/) { signal_queue::wake(); },
          .on_event = std::move(on_event),
          .note = options.note,
          .allow_handover = !options.refuse_handover,
          .ready_to_lead = [program = options.command.front()] { return can_execute(program); },
          .heartbeat = options.heartbeat};
}

}  // namespace

struct candidate::state {
  state(const surroundings& around, tenure::any_lock chosen, tenure::observer on_event)
      : elector{std::move(chosen), elector_options_for(around, std::move(on_event)), renewal_clock{{}, around.timer},
                tenure::release_on_cancel{}, wait_for_command{command_runs}} {}

  std::shared_ptr<std::atomic<bool>> command_runs = std::make_shared<std::atomic<bool>>(false);
  tenure::elector<tenure::any_lock, renewal_clock, tenure::release_on_cancel, wait_for_command> elector;
};

candidate::candidate(const surroundings& around, tenure::any_lock lock, tenure::observer on_event)
    : state_{std::make_unique<state>(around, std::move(lock), std::move(on_event))} {}

candidate::~candidate() = default;

void candidate::start() { state_->elector.start(); }
void candidate::request_stop() { state_->elector.request_stop(); }
void candidate::step_down() { state_->elector.step_down(); }
void candidate::join() { state_->elector.join(); }

std::optional<tenure::term> candidate::current_term() const { return state_->elector.current_term(); }
tenure::election_status candidate::status() const { return state_->elector.status(); }

bool candidate::begin_work(const tenure::term& current) {
  // In this order: the policy is asked only after *finish*, so either it sees the flag or we see *finish*.
  state_->command_runs->store(true);
  if (!current.finishing()) return true;
  end_work();
  return false;
}

void candidate::end_work() {
  state_->command_runs->store(false);
  state_->command_runs->notify_all();
}

}  // namespace cli::wrapper
