#pragma once

#include <memory>

#include <tenure/resume.hpp>

#include "cli/run/kill_timer.hpp"
#include "cli/run/options.hpp"
#include "cli/run/signals.hpp"
#include "cli/run/terminal.hpp"
#include "cli/run/tripwire.hpp"

namespace cli::wrapper {

/// What `tenure` makes before it forks the keeper, so that both have it.
struct surroundings {
  explicit surroundings(const run_options& given)
      : options{given},
        timer{std::make_shared<kill_timer>(tolerances_of(given.timings, given.heartbeat).work_after_loss,
                                           given.cleanup_limit())} {
    if (given.resume_file.empty()) return;
    resume = tenure::open_resume_file(given.resume_file, {given.lock.trust_volume, given.leave_to_witness});
  }

  const run_options& options;
  signal_queue signals;
  terminal tty;
  tripwire last_resort;
  std::shared_ptr<kill_timer> timer;
  /// The keeper shares its lock, and outlives even those processes of the work that close their descriptors.
  tenure::resume_file resume;
};

}  // namespace cli::wrapper
