// `tenure acquire`, `renew`, `release`, `status` and `watch`.

#include <chrono>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include <tenure/election/duration_text.hpp>
#include <tenure/shutdown_signal.hpp>
#include <tenure/steps.hpp>

#include "cli/chosen_lock.hpp"
#include "cli/lease_view.hpp"
#include "cli/output.hpp"
#include "cli/shared_flags.hpp"
#include "cli/verbs.hpp"

namespace cli {
namespace {

namespace steps = tenure::steps;

constexpr const char* acquire_examples = R"(Examples:
  token=$(tenure acquire upgrade --holder job-42 --lease-duration 2m --wait 10m) || exit
  tenure acquire /locks/upgrade --holder job-42 --etcd https://10.0.0.1:2379)";

constexpr const char* renew_examples = R"(Examples:
  tenure renew upgrade --holder job-42 || exit
  tenure renew upgrade --holder job-42 -o json)";

constexpr const char* release_examples = R"(A rival starts at once, so release only when the work has ended.

Examples:
  tenure release upgrade --holder job-42)";

constexpr const char* status_examples = R"(A holder is stale if it has not renewed for its lease duration.
That is judged by this host's wall clock, and is only advice.

Examples:
  tenure status backup
  tenure status backup -o json | jq -r .note
  tenure status upgrade --holder job-42)";

constexpr const char* watch_examples = R"(Prints a line when the holder or its note changes, and when it becomes stale.
That is judged by this host's wall clock, and is only advice.

Examples:
  tenure watch backup
  tenure watch --lock-file /run/lock/backup.lease -o json)";

/// What the line of each of these verbs says.
struct step_request {
  lock_flags lock{};
  bool json = false;
  tenure::timings timings{};
  tenure::duration request_limit{};
  bool names_a_duration = false;  ///< The lease duration is the user's choice, and not the default.
};

/// Adds the flags that these verbs share to the verb's own, and parses the line.
step_request parse_step(command_line& line, const char* examples) {
  lock_flags lock;
  request_flags requests;
  lock.add_to(line);
  requests.add_to(line);
  line.parse(examples);
  const auto& choice = requests.timing.choice;
  return {lock, requests.json, requests.timings(), requests.request_limit(),
          choice.lease_duration || !choice.preset.empty()};
}

void add_holder(command_line& line, std::string& holder) {
  line.add_text({.names = "--holder", .value = "ID", .help = "The name that proves ownership", .required = true},
                holder);
}

/// `object` is what to say in JSON, beside the outcome.
int report(const step_request& asked, const chosen_lock& lock, const steps::result& step, nlohmann::json object) {
  const std::string outcome{to_string(step.outcome)};
  if (asked.json) {
    object["outcome"] = outcome;
    print_json(object);
  } else if (step) {
    print(step.token ? step.token->to_string() : step.message);
  } else {
    complain({.kind = tenure::event_kind::error,
              .message = outcome + ": " + step.message,
              .lease = lock.name(),
              .error = step.error,
              .fields = {{"outcome", outcome}}});
  }
  return step.exit_code();
}

int report(const step_request& asked, const chosen_lock& lock, const steps::result& step) {
  return report(asked, lock, step, step_as_json(lock.name(), step));
}

void print_state(const step_request& asked, const std::string& lease, const steps::result& view,
                 tenure::wall_time now) {
  if (asked.json) return print_json(status_as_json(lease, view, now));
  if (view.error) return complain(lease, view);
  print(status_as_text(lease, view, now));
}

/// A renewal keeps the duration of `acquire`, so a script that counted on another would outlast its Lease.
void refuse_another_duration(const step_request& asked, const tenure::record& held) {
  const auto wanted = std::chrono::ceil<std::chrono::seconds>(asked.timings.lease_duration);
  if (held.lease_duration == wanted) return;
  throw tenure::settings_error{"the lease was acquired for " + tenure::format_duration(held.lease_duration) +
                               ", and a renewal cannot make that " + tenure::format_duration(wanted) +
                               "; give acquire that duration, or give renew none"};
}

/// What a timely renewal leaves as it is.
auto term_of(const steps::result& view, tenure::wall_time now) {
  const auto seen = view.lease.value_or(tenure::snapshot{}).value;
  return std::tuple{state_of(view),      seen.holder,   seen.acquire_time, seen.transitions,
                    is_stale(view, now), note_of(view), deputy_of(view)};
}

}  // namespace

int acquire(command_line& line) {
  std::string holder;
  tenure::duration wait{};
  std::optional<tenure::duration> wall_clock_skew;
  add_holder(line, holder);
  line.add_duration("--wait", "How long to wait for a held Lease; default 0s", wait);
  line.add_duration("--wall-clock-skew", "Judge expiry by the wall clock, given that no two differ by more",
                    wall_clock_skew);
  const auto asked = parse_step(line, acquire_examples);

  chosen_lock lock{asked.lock, tenure::shutdown_signal()};
  const steps::acquire_options how{.lease_duration = asked.timings.lease_duration,
                                   .wait = wait,
                                   .wall_clock_skew = wall_clock_skew,
                                   .retry_period = asked.timings.retry_period,
                                   .request_limit = asked.request_limit,
                                   .stop = tenure::shutdown_signal(),
                                   .on_event = [](const tenure::event& news) { complain(news); }};
  return report(asked, lock, steps::acquire(lock, holder, how));
}

int renew(command_line& line) {
  std::string holder;
  add_holder(line, holder);
  const auto asked = parse_step(line, renew_examples);

  chosen_lock lock{asked.lock};
  if (asked.names_a_duration) {
    const auto standing = steps::inspect(lock, holder, {asked.request_limit});
    if (!standing) return report(asked, lock, standing);
    refuse_another_duration(asked, standing.lease->value);
  }
  return report(asked, lock, steps::renew(lock, holder, {asked.request_limit}));
}

int release(command_line& line) {
  std::string holder;
  add_holder(line, holder);
  const auto asked = parse_step(line, release_examples);

  chosen_lock lock{asked.lock};
  return report(asked, lock, steps::release(lock, holder, {asked.request_limit}));
}

int status(command_line& line) {
  std::optional<std::string> holder;
  line.add_text({"--holder", "ID", "Exit with 0 only if this holder could renew"}, holder);
  const auto asked = parse_step(line, status_examples);

  chosen_lock lock{asked.lock};
  const auto now = tenure::boot_clock::wall_now();
  if (holder) {
    const auto standing = steps::inspect(lock, *holder, {asked.request_limit});
    return report(asked, lock, standing, status_as_json(lock.name(), standing, now));
  }
  const auto view = steps::status(lock, {asked.request_limit});
  print_state(asked, lock.name(), view, now);
  return view.error ? tenure::exit_codes::unavailable : tenure::exit_codes::ok;
}

int watch(command_line& line) {
  const auto asked = parse_step(line, watch_examples);

  const auto stop = tenure::shutdown_signal();
  chosen_lock lock{asked.lock, tenure::shutdown_signal()};
  decltype(term_of({}, {})) shown;
  const auto show_changes = [&](const steps::result& view) {
    const auto now = tenure::boot_clock::wall_now();
    if (std::exchange(shown, term_of(view, now)) != term_of(view, now)) print_state(asked, lock.name(), view, now);
  };
  steps::follow(lock, show_changes,
                {.lease_duration = asked.timings.lease_duration,
                 .retry_period = asked.timings.retry_period,
                 .request_limit = asked.request_limit,
                 .stop = stop});
  return tenure::exit_codes::ok;
}

}  // namespace cli
