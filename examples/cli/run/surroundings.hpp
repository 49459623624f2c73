#pragma once

#include <memory>

#include "cli/run/kill_timer.hpp"
#include "cli/run/options.hpp"
#include "cli/run/signals.hpp"
#include "cli/run/terminal.hpp"
#include "cli/run/tripwire.hpp"

namespace cli::wrapper {

/// What `tenure` makes before it forks the keeper, so that both have it.
struct surroundings {
  explicit surroundings(const run_options& given)
      : options{given}, timer{std::make_shared<kill_timer>(given.timings, given.cleanup_limit())} {}

  const run_options& options;
  signal_queue signals;
  terminal tty;
  tripwire last_resort;
  std::shared_ptr<kill_timer> timer;
};

}  // namespace cli::wrapper
