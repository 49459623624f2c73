#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/detail/async/callback_scope.hpp>
#include <tenure/detail/async/revocable.hpp>
#include <tenure/election/detail/machine_io.hpp>
#include <tenure/elector/detail/command_box.hpp>
#include <tenure/elector/detail/election_progress.hpp>
#include <tenure/elector/detail/election_setup.hpp>
#include <tenure/elector/detail/reporter.hpp>
#include <tenure/elector/detail/runtime.hpp>
#include <tenure/elector/detail/status_board.hpp>

namespace tenure::detail {

/// The parts of one election through which the driver, the workers and users' threads meet. Each is thread-safe.
struct election_parts {
  /// Takes the callbacks out of `setup`.
  election_parts(const std::string& lease, machine_settings settled, election_setup& setup)
      : threads{setup.threads},
        owners{this, setup.owners[0], setup.owners[1]},
        start_is_brief{setup.start_is_brief},
        on_lost{setup.on_lost},
        on_drained{setup.on_drained},
        settings{std::move(settled)},
        heartbeat{setup.options.heartbeat},
        journal{setup.options.resume},
        before_work{std::exchange(setup.options.before_work, nullptr)},
        on_started_leading{std::exchange(setup.options.on_started_leading, nullptr)},
        on_stopped_leading{std::exchange(setup.options.on_stopped_leading, nullptr)},
        on_overrun{std::exchange(setup.options.on_overrun, nullptr)},
        wind_down{std::exchange(setup.policies.wind_down, nullptr)},
        conclude{std::exchange(setup.policies.conclude, nullptr)},
        board{lease, settings.identity, settings.timings.renew_deadline, has_heartbeats()},
        reports{std::make_shared<reporter>(lease, std::move(setup.options), threads->workers(), setup.shared_log)} {}

  [[nodiscard]] bool has_heartbeats() const { return !heartbeat.address.empty(); }

  /// Ends a term whose work cannot be started, and says so in the log and the status. May throw `std::bad_alloc`.
  void stand_back(std::string_view why) {
    board.set_work_fault(std::string{why});
    reports->report(
        {.kind = event_kind::warning, .message = std::string{why} + ", so the lease is left to another replica"});
    commands.send(settings.waits_for_work ? command_box::stand_back : command_box::work_failed);
  }

  const std::shared_ptr<runtime> threads;
  const callback_owners owners;
  const bool start_is_brief;
  const std::function<void()> on_lost;
  const decltype(election_setup::on_drained) on_drained;
  const machine_settings settings;
  const heartbeat_options heartbeat;
  const resume_file journal;

  bool work_on_caller = false;  // Set as the election starts, as `work` is.

  // The user's code, which the elector's destructor revokes.
  revocable<work_function> work;
  revocable<decltype(elector_options::before_work)> before_work;
  revocable<std::function<void(term)>> on_started_leading;
  revocable<std::function<void()>> on_stopped_leading;
  revocable<overrun_handler> on_overrun;
  revocable<decltype(ending_policies::wind_down)> wind_down;
  revocable<decltype(ending_policies::conclude)> conclude;

  command_box commands;
  status_board board;
  election_progress progress;
  const std::shared_ptr<reporter> reports;
};

}  // namespace tenure::detail
