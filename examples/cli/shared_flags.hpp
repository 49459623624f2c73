#pragma once

// Flags that several verbs take. Each struct must stay where it is from `add_to` until the line is parsed.

#include <optional>

#include <tenure/election/timings.hpp>

#include "cli/command_line.hpp"
#include "common/timing_flags.hpp"

namespace cli {

/// `--grace-period` is among them only for a verb that has work to stop.
void add_timing_flags(command_line& line, common::timing_flags& target, bool has_work_to_stop = true);

/// For a verb that runs no elector: the timings, `--request-timeout` and `-o`.
struct request_flags {
  common::timing_flags timing{};
  std::optional<tenure::duration> request_timeout{};
  bool json = false;

  void add_to(command_line& line);

  /// These two throw `tenure::settings_error`.
  [[nodiscard]] tenure::timings timings() const;
  [[nodiscard]] tenure::duration request_limit() const;
};

/// How long to let a request take, unless the user says.
[[nodiscard]] tenure::duration default_request_limit(const tenure::timings& timings);

}  // namespace cli
