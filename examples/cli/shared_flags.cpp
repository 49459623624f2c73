#include "cli/shared_flags.hpp"

#include <algorithm>
#include <string>

namespace cli {

using namespace std::chrono_literals;

void add_timing_flags(command_line& line, common::timing_flags& target, bool has_work_to_stop) {
  for (const auto& each : target.flags()) {
    if (each.name == "--grace-period" && !has_work_to_stop) continue;
    line.add({.names = each.name, .value = each.value, .help = each.help, .may_be_empty = each.name == "--preset"},
             each.read);
  }
}

void request_flags::add_to(command_line& line) {
  add_timing_flags(line, timing, false);
  line.add({"-o,--output", "text|json", "Default: text"}, [this](const std::string& text) { json = names_json(text); });
  line.add_duration("--request-timeout", "Default: the renew deadline, within 2s to 10s", request_timeout);
}

/// A step has no renew deadline to fit in, so its Lease may be as short as the one second that a record can state.
tenure::timings request_flags::timings() const {
  const auto& choice = timing.choice;
  const bool alone = choice.lease_duration && choice.preset.empty() && !choice.renew_deadline && !choice.retry_period;
  if (alone && *choice.lease_duration >= 1s && *choice.lease_duration <= 24h) {
    return tenure::scaled_timings(*choice.lease_duration);
  }
  return tenure::resolve(choice);
}

tenure::duration request_flags::request_limit() const {
  if (request_timeout && (*request_timeout < 1ms || *request_timeout > 24h)) {
    throw tenure::settings_error{"--request-timeout must be between 1ms and 24h"};
  }
  return request_timeout.value_or(default_request_limit(timings()));
}

tenure::duration default_request_limit(const tenure::timings& timings) {
  return std::clamp<tenure::duration>(timings.renew_deadline, 2s, 10s);
}

}  // namespace cli
