#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/election/timings.hpp>

namespace tenure {

TENURE_INLINE void validate(const timings& t) {
  // What a person has chosen is shown as it is, and what was scaled from that is rounded.
  const auto shown = [](duration span) {
    return span % std::chrono::milliseconds{1} == duration::zero() ? format_duration(span) : format_rounded(span);
  };
  const auto lease = "lease duration (" + shown(t.lease_duration) + ")";
  const auto deadline = "renew deadline (" + shown(t.renew_deadline) + ")";
  const auto period = "retry period (" + shown(t.retry_period) + ")";
  using enum detail::timings_fault;
  switch (detail::find_fault(t)) {
    case none: return;
    case out_of_range:
      throw settings_error{"the " + lease + ", " + deadline + " and " + period + " must each be between 1ms and 24h"};
    case deadline_too_long: throw settings_error{"the " + lease + " must be longer than the " + deadline};
    case period_too_long: throw settings_error{"the " + deadline + " must be longer than 1.2 times the " + period};
    case no_time_after_loss:
      throw settings_error{"the " + lease + " leaves lost work no time to end after the " + deadline +
                           ": the renew deadline must be under 94% of the lease duration, less 1s if the " + period +
                           " is under 1s"};
  }
}

TENURE_INLINE timings resolve(const timings_choice& choice) {
  timings t;
  if (choice.preset == "tolerant") {
    t = presets::tolerant;
  } else if (choice.preset == "single-node") {
    t = presets::single_node;
  } else if (!choice.preset.empty() && choice.preset != "standard" && choice.preset != "default") {
    throw settings_error{"the preset " + in_quotes(choice.preset) +
                         " is unknown; use standard, tolerant or single-node"};
  }
  if (choice.lease_duration) t = scaled_timings(*choice.lease_duration);
  t.renew_deadline = choice.renew_deadline.value_or(t.renew_deadline);
  t.retry_period = choice.retry_period.value_or(t.retry_period);
  validate(t);
  return t;
}

TENURE_INLINE std::string to_string(const tolerances& t) {
  const auto per_mille = static_cast<std::uint64_t>(t.clock_drift * 1000 + 0.001);
  return "rides out an API outage of " + format_rounded(t.api_outage) + ", requests that take " +
         format_rounded(t.slowest_store) + " and " + detail::decimal_text(per_mille, 10) +
         "% clock drift, and gives work " + format_rounded(t.work_after_loss) + " to end after a loss";
}

}  // namespace tenure
